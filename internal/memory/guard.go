// Package memory keeps the process within its memory limit.
package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Step is how much a guard admits between two looks at the heap. Work that
// needs less is never refused, so that what works goes on when memory is short.
const Step = 16 << 20

// Limit is GOMEMLIMIT, or the largest number if that is not set.
func Limit() int64 { return debug.SetMemoryLimit(-1) }

// Guard stops a download that would get the process killed. Each may be
// within its own limit while together they are not.
type Guard struct {
	// Heap is the most that the whole process may have in use.
	Heap      int64
	unchecked int64
}

// Admits comes before an allocation.
func (g *Guard) Admits(size int64) bool {
	if g.unchecked += size; g.unchecked < Step {
		return true
	}
	if g.unchecked = 0; InUse()+size <= g.Heap {
		return true
	}
	runtime.GC()
	return InUse()+size <= g.Heap
}

// InUse is the size of the heap, with its garbage.
func InUse() int64 { return read("/memory/classes/heap/objects:bytes") }

// Held is all that the process has from the system for its data, with what is free and not yet given back.
func Held() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

func read(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
