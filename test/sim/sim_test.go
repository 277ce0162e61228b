package sim

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	seeds = flag.Uint64("seeds", 0, "how many schedules to run, if not a few seconds' worth")
	first = flag.Uint64("first", 1, "the seed to begin with")
	limit = flag.Int("failures", 5, "how many schedules may fail before the run ends")
	seed  = flag.Uint64("seed", 0, "run only this schedule, and print its trace")
)

// simulation makes the world of a seed.
type simulation func(seed uint64, trace *strings.Builder, reached tally) *world

func TestSimulation(t *testing.T) {
	simulation(newWorld).check(t, 1500,
		"waits as MassDeletion", "waits as Removal", "waits as Drift", "waits as PossibleSecret", "waits as UnknownWriter",
		"waits as Refused", "waits as Rejected", "several documents are removed at once",
		"a change is approved", "a change is discarded", "an outdated id is refused", "a journal's edit is committed")
}

func TestSimulationWithAppliers(t *testing.T) {
	simulation(newGitOpsWorld).check(t, 6000,
		"an edit is overwritten", "an edit is put back", "a deleted object is brought back",
		"asked to refresh", "asked to repair", "asked to catch_up", "left to a person",
		"held for initial_snapshots", "held for folder_missing", "a missing folder stalls",
		"waits as Removal", "waits as ApplierMismatch", "waits as Conflict", "waits as UnknownActor", "waits as Refused", "waits as Rejected",
		"a change is approved", "a change is discarded", "an outdated id is refused", "a journal's edit is committed")
}

// TestSimulationOfEverydayUse has the same appliers and faults, and people who mostly change values.
// Where the webhook names them, it also keeps their edits.
// Doubts are rare and come in clusters, so their rate takes more schedules to measure.
func TestSimulationOfEverydayUse(t *testing.T) {
	simulation(newEverydayWorld).check(t, 10000, "an edit is kept", "an edit is overwritten", "an edit is put back", "waits as UnknownActor")
}

// TestSimulationWithPullRequests has a branch that takes nothing else, with and without appliers.
func TestSimulationWithPullRequests(t *testing.T) {
	simulation(newReviewedWorld).check(t, 2000,
		"a pull request is opened", "a pull request is merged", "a pull request is closed", "an empty pull request is closed",
		"a reviewer amends a pull request", "an answer about a pull request is lost", "a push comes too late for a review",
		"an edit is live in review", "an edit is put back")
}

// TestRareSchedules has seeds that once broke a promise, in orders that the usual runs are too short to reach.
func TestRareSchedules(t *testing.T) {
	for _, rare := range []struct {
		world simulation
		seeds []uint64
	}{
		{newWorld, []uint64{
			3008348, 3036794, 3055187, 3057342, 3079190, 5004926, 5023020, 5030032, 5034418, 5053536, 5057430, 6011692, 6028411,
			6036288, 6044800, 6056508, 6068421, 6069021, 6079995, 6123330, 6140528, 7035133, 8033536, 10291018, 10294352, 10379669,
			10578273, 10652673, 10690325, 11414736,
		}},
		{newGitOpsWorld, []uint64{
			81659, 176279, 177884, 3004702, 3006076, 3007552, 3024562, 3047157, 3074097, 5004535, 7007922, 9074363, 9144693,
			9179301, 9185667, 10024821, 10060385, 10163417, 10202867, 10306703, 10420008, 10542405, 10588624, 10600093, 10605154,
			10648196, 10701105, 10783492, 11021371, 11021929, 11149195, 11384193, 11483143,
		}},
		{newEverydayWorld, []uint64{108040, 8009198, 10232361, 10557133, 10750447, 11113972, 11279106}},
		{newReviewedWorld, []uint64{
			2484, 6080, 8384, 11258, 58596, 401153, 402204, 404515, 404768, 407071, 414916, 5001009, 5001848, 5005646, 5009284,
			5009846, 6022938, 6025660, 6028416, 6029076, 6029302, 6029406, 6033723, 7003414, 7003712, 7004117, 7008318, 7011020,
			7014464, 7015619, 7019472, 7022389, 7023892, 7028899, 7029423, 8000125, 8001807, 8003171, 8004997, 8008883, 8011548,
			8011851, 8012685, 8013889, 8018363, 8019617, 8020303, 20005433, 20020477, 21000963, 21004733, 30002539, 30006803,
			30028467, 30034538, 30042211, 30050557, 30061630, 30085474, 30108124, 40016580, 40026705, 40030170, 40049620, 40050747,
			40069354,
		}},
	} {
		for _, s := range rare.seeds {
			if trace, broken := rare.world.traced(s); broken != "" {
				t.Errorf("seed %d: %s\n%s", s, broken, trace)
			}
		}
	}
}

func TestSchedulesReplay(t *testing.T) {
	for _, sim := range []simulation{newWorld, newGitOpsWorld, newReviewedWorld} {
		for s := uint64(1); s <= 50; s++ {
			first, _ := sim.traced(s)
			if second, _ := sim.traced(s); first != second {
				t.Fatalf("seed %d gave two different traces", s)
			}
		}
	}
}

// check runs the schedules that the flags name, or the usual number. Those must reach each of the cases.
func (sim simulation) check(t *testing.T, usually uint64, cases ...string) {
	if *seed != 0 {
		trace, broken := sim.traced(*seed)
		t.Logf("trace:\n%s", trace)
		if broken != "" {
			t.Fatal(broken)
		}
		return
	}
	count := cmp.Or(*seeds, usually)
	reached, failures := sim.runAll(*first, count)
	for _, s := range slices.Sorted(maps.Keys(failures)) {
		t.Errorf("seed %d: %s\nreplay with: go test ./test/sim -run '%s$' -v -seed %d", s, failures[s], t.Name(), s)
	}
	if len(failures) >= *limit {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%8d %s", reached[name], name)
	}
	if count < usually {
		return // too few to judge a rate by
	}
	checkRates(t, reached)
	for _, name := range cases {
		if reached[name] == 0 {
			t.Errorf("no schedule reached the case %q", name)
		}
	}
}

// runAll shares the schedules out among all cores, and stops early once enough have failed.
func (sim simulation) runAll(first, count uint64) (tally, map[uint64]violation) {
	// A schedule keeps little and allocates much, so most collections can be saved.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	var (
		mu       sync.Mutex
		workers  sync.WaitGroup
		next     = first
		total    = tally{}
		failures = map[uint64]violation{}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			reached := tally{}
			mu.Lock()
			defer mu.Unlock()
			for next < first+count && len(failures) < *limit {
				s := next
				next++
				mu.Unlock()
				broken := sim.run(s, nil, reached)
				mu.Lock()
				if broken != "" {
					failures[s] = broken
				}
			}
			for name, n := range reached {
				total[name] += n
			}
		})
	}
	workers.Wait()
	return total, failures
}

func (sim simulation) traced(seed uint64) (string, violation) {
	var trace strings.Builder
	broken := sim.run(seed, &trace, tally{})
	return trace.String(), broken
}

// run returns the first promise that a schedule broke, if any.
func (sim simulation) run(seed uint64, trace *strings.Builder, reached tally) (broken violation) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case violation:
			broken = r
		default:
			broken = violation(fmt.Sprintf("panic: %v\n%s", r, debug.Stack()))
		}
	}()
	w := sim(seed, trace, reached)
	w.play()
	w.finish()
	return ""
}

// tally counts the schedules' cases by name.
type tally map[string]int

// violation ends a schedule.
type violation string

func violate(format string, args ...any) {
	panic(violation(fmt.Sprintf(format, args...)))
}
