package memory

import (
	"math"
	"runtime"
	"runtime/debug"
)

// doubling is the live heap that may grow by its own size, as Go lets any heap.
const doubling = 9 << 20

// PaceCollector sets GOGC anew after each collection, for the life of the process, so that the room for
// garbage grows with the square root of the live heap. A small heap is then not collected
// all the time. A large one is mostly the bytes of objects and files, which cost a collection little.
func PaceCollector() {
	debug.SetGCPercent(gcPercent(read("/gc/heap/live:bytes")))
	// A value this large shares its block with no other, so the next collection frees it.
	runtime.AddCleanup(new([64]byte), func(struct{}) { PaceCollector() }, struct{}{})
}

func gcPercent(live int64) int {
	const least = 15
	return max(least, int(100*math.Sqrt(doubling/float64(max(live, doubling)))))
}
