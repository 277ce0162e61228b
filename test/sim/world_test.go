package sim

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const pollInterval = 45 * time.Second

// world is everything around the machine.
type world struct {
	rand  *rand.Rand
	trace *strings.Builder
	now   time.Time

	// The share of the world that this schedule uses, and its faults in percent.
	tenants, slots, things, authors int
	gitFaults, readFaults           int
	editsWhileDown                  int

	// named schedules know the user behind each write, as the webhook tells it.
	named bool
	// In some, people type a password now and then, and with names and no applier a controller writes too.
	passwords, controller bool
	// roomy schedules keep their bounds wide, so that few edits are dropped.
	roomy bool
	// crampedJournal has a journal leave out some of the edits that it is given.
	crampedJournal bool
	// foldersMove is set if a folder that does not render is one that has been moved away.
	foldersMove bool
	// In a paced schedule time passes after a write to the cluster, which was last at pacedAt.
	// In the others a dozen writes may share one instant, and the machine may never catch up.
	paced   bool
	pacedAt int
	// In everyday use one edit in seven removes a field or an object. Otherwise two in five do.
	// Only those can leave it unknown who made them.
	everyday bool

	cluster cluster
	rules   *object.Rules
	failing [numSlots]bool
	// foundGone has the version of the deletion that a direct read last found.
	foundGone [numObjects]int
	remote    remote
	outage    bool
	// rewrites counts the force-pushes and the repoints.
	repoints, rewrites int

	reconciled bool
	settings   model.Settings
	specs      [numTargets]spec
	journals   [numTargets]journalStore
	// namesSeen are those of the waiting changes that people have looked at.
	namesSeen [numTargets][]string

	// forge is nil unless the branch takes only pull requests. addOnly has the side branches that were not to be planned again at some time.
	forge     *forge
	proposing model.Proposing
	addOnly   map[string]bool

	gitOps
	process
	// steps counts the inputs to every machine so far.
	steps   int
	referee referee
}

func emptyWorld(seed uint64, trace *strings.Builder, reached tally) *world {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), trace: trace, now: time.Unix(0, 0), addOnly: map[string]bool{}}
	w.referee.w, w.referee.reached = w, reached
	var err error
	if w.rules, err = object.NewRules(object.Ignore{}); err != nil {
		violate("%v", err)
	}
	w.tenants, w.slots = 1+w.rand.IntN(numTargets), 1+w.rand.IntN(perTarget)
	w.things, w.authors = 1+w.rand.IntN(perSlot), 1+w.rand.IntN(3)
	w.gitFaults, w.readFaults = oneOf(w, 0, 10, 30), oneOf(w, 0, 30)
	w.named, w.roomy, w.remote.hook = seed%2 == 0, w.chance(60), w.chance(15)
	w.paced, w.crampedJournal, w.foldersMove = w.chance(25), seed%16 < 2, seed%6 < 2
	w.passwords, w.controller = w.chance(15), w.named && w.chance(20)
	w.editsWhileDown, w.settings = oneOf(w, 0, 3), w.someSettings()
	w.note("names: %t, hook: %t, %+v", w.named, w.remote.hook, w.settings)

	// A cluster's first version belongs to no object that is mirrored.
	w.cluster.events = make([]*event, 2, 64)
	w.remote.commits = []*commit{{pushed: true}}
	return w
}

func newWorld(seed uint64, trace *strings.Builder, reached tally) *world {
	return emptyWorld(seed, trace, reached).withoutAppliers()
}

func (w *world) withoutAppliers() *world {
	for range w.rand.IntN(8) {
		w.editObject()
	}
	for range w.rand.IntN(3) {
		w.foreignEdit()
	}
	for t := range w.tenants {
		w.specs[t] = w.someSpec()
	}
	w.start()
	return w
}

type action struct {
	weight int
	do     func()
}

// actions leaves out about half of the faults, so that the others meet more often.
func (w *world) actions() []action {
	edits, deletions := oneOf(w, 10, 30), oneOf(w, 3, 12)
	if w.everyday {
		edits, deletions = oneOf(w, 20, 40), oneOf(w, 1, 2)
	}
	actions := []action{
		{oneOf(w, 40, 100, 200), func() { w.advanceAny() }},
		{oneOf(w, 10, 30), func() { w.advanceStream(w.someSlot()) }},
		{edits, w.editObject},
		{deletions, w.deleteObject},
		{oneOf(w, 5, 15), w.passTime},
		{oneOf(w, 1, 6), func() { w.bookmark(w.someSlot()) }},
		{oneOf(w, 0, 3, 10), w.decide},
	}
	// These leave open pull requests to people, or stand for a branch that has none.
	withoutReviews := func(weight int) int {
		if w.forge != nil {
			return 0
		}
		return weight
	}
	faults := []action{
		{2, w.compact}, {2, w.expireWatch}, {3, w.toggleFailure}, {4, w.overflow},
		{2, w.toggleOutage}, {5, w.completeLatePush}, {3, w.foreignEdit}, {3, w.toggleLock},
		{1, w.breakFolder}, {2, w.fixFolders},
		{2, w.crash}, {1, w.restart}, {2, w.reconcile}, {1, w.refresh}, {1, w.configure}, {2, w.togglePause},
		{2, w.toggleSuspension}, {1, w.changePolicy}, {withoutReviews(2), w.toggleTarget}, {2, w.confirmPrune},
		{withoutReviews(1), w.forcePush}, {withoutReviews(1), w.repoint}, {2, w.changeCollections}, {withoutReviews(1), w.toggleProtection}, {1, w.removeHook},
	}
	if w.forge != nil {
		faults = slices.DeleteFunc(faults, func(fault action) bool { return fault.weight == 0 })
		actions = append(actions, action{oneOf(w, 1, 5, 15), w.review})
	}
	if len(w.appliers) > 0 {
		usual, more := w.applierActions()
		actions, faults = append(actions, usual...), append(faults, more...)
	} else {
		faults = append(faults, []action{{3, w.relabelObject}, {3, w.toggleToken}}...)
	}
	for _, fault := range faults {
		if fault.weight *= oneOf(w, 0, 0, 1, 2); fault.weight > 0 {
			actions = append(actions, fault)
		}
	}
	return actions
}

func (w *world) play() {
	actions, total := w.actions(), 0
	for _, a := range actions {
		total += a.weight
	}
	for range 20 + w.rand.IntN(280+200*len(w.appliers)) {
		n := w.rand.IntN(total)
		for _, a := range actions {
			if n -= a.weight; n < 0 {
				a.do()
				break
			}
		}
		w.keepUp()
	}
}

// keepUp has a paced schedule get on with what is under way, as a real system does between two people's actions.
func (w *world) keepUp() {
	if !w.paced || w.cluster.version() == w.pacedAt {
		return
	}
	for moved := true; moved; {
		moved = w.chance(95) && (w.advanceAny() || w.finishStreams())
	}
	w.waitUntil(w.now.Add(oneOf(w, 0, time.Second, 2*time.Second)))
	w.pacedAt = w.cluster.version()
}

// advanceAny moves one of the things that are under way, and reports false if
// there is none.
func (w *world) advanceAny() bool {
	const own = numSlots + 5
	kinds := own + 4*len(w.appliers)
	first := w.rand.IntN(kinds)
	for i := range kinds {
		var moved bool
		switch kind := (first + i) % kinds; kind {
		case numSlots:
			moved = w.advanceRead()
		case numSlots + 1:
			moved = w.storeJournal(w.someTenant()) || w.deliverVoid()
		case numSlots + 2, numSlots + 3, numSlots + 4:
			moved = w.advanceJob()
		default:
			if kind < numSlots {
				moved = w.advanceStream(slot(kind))
			} else if a := w.appliers[(kind-own)/4]; kind%2 == 0 {
				moved = a.advance()
			} else {
				moved = a.advanceLink()
			}
		}
		if moved {
			return true
		}
	}
	return false
}

func (w *world) passTime() {
	w.waitUntil(w.now.Add(oneOf(w, 100*time.Millisecond, 700*time.Millisecond, 2*time.Second, 3*time.Second, time.Minute)))
}

// waitUntil ticks at each deadline on the way, and checks just before it that
// the machine was not sitting on work.
func (w *world) waitUntil(end time.Time) {
	for _, a := range w.appliers {
		a.due, a.backsOff = a.due || a.backsOff && !a.flux(), false
	}
	for w.now.Before(end) {
		next := w.machine.Deadline()
		if !next.IsZero() && !next.After(w.now) {
			violate("the deadline is not in the future")
		}
		if next.IsZero() || next.After(end) {
			w.now = end
			w.expectIdle()
			return
		}
		w.now = next.Add(-time.Nanosecond)
		w.expectIdle()
		w.now = next
		w.step(model.Tick{})
	}
}

func (w *world) expectIdle() {
	if effects := w.machine.Step(w.now, model.Tick{}); len(effects) > 0 {
		violate("the machine had work and no deadline for it: %s", describe(effects[0]))
	}
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

func (w *world) chance(percent int) bool { return percent > 0 && w.rand.IntN(100) < percent }
func (w *world) someTenant() tenant      { return tenant(w.rand.IntN(w.tenants)) }
func (w *world) someSlot() slot          { return w.someTenant().slots()[w.rand.IntN(w.slots)] }
func (w *world) someThing() thing        { return w.someSlot().things()[w.rand.IntN(w.things)] }
func (w *world) someFields() fields      { return fields{uint8(w.rand.IntN(3)), uint8(w.rand.IntN(3))} }
