package memory

import (
	"runtime"
	"runtime/debug"
)

const (
	// doubling is the live heap that may grow by its own size, as Go lets any heap.
	doubling = 14 << 20
	// maxRoom holds for a large heap, until that is less than leastPercent of it.
	maxRoom      = 56 << 20
	leastPercent = 15
)

// PaceCollector sets GOGC anew after each collection, for the life of the process, so that the room for
// garbage grows far slower than the live heap. A small heap is then not collected
// all the time. A large one is mostly the bytes of objects and files, which cost a collection little.
func PaceCollector() {
	debug.SetGCPercent(gcPercent(read("/gc/heap/live:bytes")))
	// A value this large shares its block with no other, so the next collection frees it.
	runtime.AddCleanup(new([64]byte), func(struct{}) { PaceCollector() }, struct{}{})
}

func gcPercent(live int64) int {
	heap := max(live, doubling)
	room := doubling + (heap-doubling)*leastPercent/100
	return max(leastPercent, int(100*min(room, maxRoom)/heap))
}
