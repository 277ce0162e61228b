package source

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// InParallel calls do for each number below n, on as many cores as there are.
// A panic reaches the caller, who can contain it.
func InParallel(n int, do func(i int)) {
	var (
		lanes sync.WaitGroup
		next  atomic.Int64
		fault atomic.Value
	)
	lane := func() {
		defer func() {
			if cause := recover(); cause != nil {
				fault.Store(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			}
		}()
		for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
			do(i - 1)
		}
	}
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		lanes.Go(lane)
	}
	lane()
	lanes.Wait()
	if cause := fault.Load(); cause != nil {
		panic(cause)
	}
}
