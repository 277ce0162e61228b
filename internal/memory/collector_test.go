package memory

import (
	"runtime"
	"testing"
)

func TestTheCollectorFollowsTheHeap(t *testing.T) {
	await := func(least, most int64) {
		t.Helper()
		for range 1000 {
			if runtime.GC(); read("/gc/gogc:percent") >= least && read("/gc/gogc:percent") <= most {
				return
			}
		}
		t.Fatalf("GOGC is %d, want %d to %d", read("/gc/gogc:percent"), least, most)
	}
	PaceCollector()
	held := make([]byte, 16*doubling)
	await(20, 25)
	runtime.KeepAlive(held)
	await(100, 100)
}
