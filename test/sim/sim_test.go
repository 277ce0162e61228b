package sim

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

var (
	seeds = flag.Uint64("seeds", 0, "how many schedules to run, if not a few seconds' worth")
	first = flag.Uint64("first", 1, "the seed to begin with")
	limit = flag.Int("failures", 5, "how many schedules may fail before the run ends")
	seed  = flag.Uint64("seed", 0, "run only this schedule, and print its trace")
)

// simulation plays the schedule of a seed.
type simulation func(seed uint64, trace *strings.Builder)

func withoutAppliers(seed uint64, trace *strings.Builder) {
	w := newWorld(seed, trace)
	w.play()
	w.finish()
}

func withAppliers(t *testing.T, reached tally) simulation {
	rules, err := object.NewRules(object.Ignore{})
	if err != nil {
		t.Fatal(err)
	}
	return func(seed uint64, trace *strings.Builder) {
		w := newGitOpsWorld(seed, trace, rules, reached)
		w.play()
		w.finishApplied()
	}
}

func TestSimulation(t *testing.T) { simulation(withoutAppliers).check(t, 5000) }

func TestSimulationWithAppliers(t *testing.T) {
	reached := tally{}
	withAppliers(t, reached).check(t, 600)
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%7d %s", reached[name], name)
	}
	if *seed != 0 || *seeds != 0 {
		return
	}
	for _, name := range []string{
		"an edit is overwritten", "an edit is put back", "an undo is mirrored", "an edit is removed without a trace",
		"a new object is adopted", "a new object is pruned", "a deleted object is brought back", "brought back for good",
		"asked to refresh", "asked to repair", "asked to catch_up", "left to a person",
		"withheld as applied", "withheld as overwrite", "withheld as ambiguous",
		"held for initial_snapshots", "held for folder_missing", "a missing folder stalls",
	} {
		if reached[name] == 0 {
			t.Errorf("no schedule reached the case %q", name)
		}
	}
}

func TestSchedulesReplay(t *testing.T) {
	for _, sim := range []simulation{withoutAppliers, withAppliers(t, tally{})} {
		for s := uint64(1); s <= 50; s++ {
			first, _ := sim.traced(s)
			if second, _ := sim.traced(s); first != second {
				t.Fatalf("seed %d gave two different traces", s)
			}
		}
	}
}

func (sim simulation) check(t *testing.T, usually uint64) {
	if *seed != 0 {
		trace, broken := sim.traced(*seed)
		t.Logf("trace:\n%s", trace)
		if broken != "" {
			t.Fatal(broken)
		}
		return
	}
	for s, failures := *first, 0; s < *first+cmp.Or(*seeds, usually) && failures < *limit; s++ {
		if broken := sim.run(s, nil); broken != "" {
			failures++
			t.Errorf("seed %d: %s\nreplay with: go test ./test/sim -run '%s$' -v -seed %d", s, broken, t.Name(), s)
		}
	}
}

func (sim simulation) traced(seed uint64) (string, violation) {
	var trace strings.Builder
	broken := sim.run(seed, &trace)
	return trace.String(), broken
}

// run returns the first promise that a schedule broke, if any.
func (sim simulation) run(seed uint64, trace *strings.Builder) (broken violation) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case violation:
			broken = r
		default:
			broken = violation(fmt.Sprintf("panic: %v\n%s", r, debug.Stack()))
		}
	}()
	sim(seed, trace)
	return ""
}

// violation ends a schedule.
type violation string

func violate(format string, args ...any) {
	panic(violation(fmt.Sprintf(format, args...)))
}
