package sim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
)

var (
	seeds = flag.Uint64("seeds", 5000, "how many schedules to run")
	seed  = flag.Uint64("seed", 0, "run only this schedule, and print its trace")
)

func TestSimulation(t *testing.T) {
	if *seed != 0 {
		trace, broken := traced(*seed)
		t.Logf("trace:\n%s", trace)
		if broken != "" {
			t.Fatal(broken)
		}
		return
	}
	for s := uint64(1); s <= *seeds; s++ {
		if broken := run(s, nil); broken != "" {
			trace, _ := traced(s)
			t.Fatalf("trace:\n%s\nseed %d: %s\nreplay with: go test ./test/sim -run TestSimulation -v -seed %d",
				trace, s, broken, s)
		}
	}
}

func TestSchedulesReplay(t *testing.T) {
	for s := uint64(1); s <= 100; s++ {
		first, _ := traced(s)
		if second, _ := traced(s); first != second {
			t.Fatalf("seed %d gave two different traces", s)
		}
	}
}

func traced(seed uint64) (string, violation) {
	var trace strings.Builder
	broken := run(seed, &trace)
	return trace.String(), broken
}

// run plays one schedule, and returns the first promise that it broke, if any.
func run(seed uint64, trace *strings.Builder) (broken violation) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case violation:
			broken = r
		default:
			broken = violation(fmt.Sprintf("panic: %v\n%s", r, debug.Stack()))
		}
	}()
	w := newWorld(seed, trace)
	w.play()
	w.finish()
	return ""
}

// violation ends a schedule.
type violation string

func violate(format string, args ...any) {
	panic(violation(fmt.Sprintf(format, args...)))
}
