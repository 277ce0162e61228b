package gitrepo

import (
	"runtime"
	"runtime/metrics"
)

// heapStep is how much a fetch allocates between two looks at the heap. One that
// needs less is never refused, so that working branches go on when memory is short.
const heapStep = 16 << 20

// heapGuard stops a fetch that would get the process killed. Each branch may be
// within its own limit while together they are not.
type heapGuard struct {
	limit     int64
	unchecked int64
}

// admit comes before an allocation.
func (g *heapGuard) admit(size int64) error {
	if g.unchecked += size; g.unchecked < heapStep {
		return nil
	}
	if g.unchecked = 0; heapInUse()+size <= g.limit {
		return nil
	}
	if runtime.GC(); heapInUse()+size <= g.limit {
		return nil
	}
	return failf(errNoMemory, "the branch does not fit in memory beside the operator's other work; raise its memory limit, or move the branch to another shard")
}

// heapInUse includes garbage.
func heapInUse() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
