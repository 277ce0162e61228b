package sim

import (
	"slices"
	"strconv"
	"time"

	"backflow.dev/backflow/internal/model"
)

// oracle judges the machine by what went in and what came out.
type oracle struct {
	w *world
	// edits are those that the machine was given. Each carries its index in
	// the place of a field manager.
	edits   []*seenEdit
	ledgers [numTargets]ledger
	slots   [numSlots]slotFacts
	things  [numObjects]thingFacts

	// job is the fetch or push whose answer counts.
	job        model.Job
	recovering bool
	// fetching is set while the machine takes in the answer to a fetch.
	fetching bool
	attempts []*attempt
	// flying is the size of the edits whose push has no known outcome.
	flying int64
}

type seenEdit struct {
	thing           thing
	version, serial int
	deletion        bool
	at              time.Time
	// life is the one of its target that it arrived in.
	life int
	// gated edits arrived during a list, and the target has been listing since.
	gated  bool
	landed bool
}

type slotFacts struct {
	// awaited is the generation of the snapshot that the machine waits for.
	awaited          model.Generation
	listing, failing bool
	last             model.Contents
	// reached is the latest position that the machine was told of.
	reached int
	// covered is the latest version that any commit has claimed to hold.
	covered int
	// documents and empty describe the last snapshot that landed.
	documents int
	empty     bool
}

// attempt is a push as the machine asked for it.
type attempt struct {
	*push
	never [numTargets]bool
	// seen is how many edits had arrived, and lives what each target's was.
	seen  int
	lives [numTargets]int
	// recalled is set once the machine has had reason to think that it failed.
	recalled bool
}

func (o *oracle) restarted() {
	o.job, o.attempts, o.flying = 0, nil, 0
	for s := range o.slots {
		o.slots[s].listing = false
	}
	for t := range tenant(numTargets) {
		o.ledgers[t] = ledger{life: o.ledgers[t].life}
		o.reborn(t)
	}
}

// reborn is for a target that starts again from its stored cursor.
func (o *oracle) reborn(t tenant) {
	o.ledgers[t].life++
	o.ledgers[t].retired = false
	for _, s := range t.slots() {
		for _, thing := range s.things() {
			o.things[thing].inherit()
		}
	}
}

// before takes note of an input, and returns it with its edit numbered.
func (o *oracle) before(input model.Input) model.Input {
	_, o.fetching = input.(model.Fetched)
	switch in := input.(type) {
	case model.Edited:
		in.Edit.Manager = strconv.Itoa(len(o.edits))
		o.edited(in)
		return in
	case model.Overflowed:
		o.ledgers[tenantOf(in.Target)].add(in.Edits, in.Edits)
		for _, d := range in.Deletions {
			o.deleted(thingOf(d.Object), number(d.Version), true)
		}
	case model.Progressed:
		o.slots[slotOf(in.Collection)].reached = number(in.Position.Version)
	case model.Relisting:
		o.slots[slotOf(in.Collection)].listing = true
	case model.StreamHealth:
		o.slots[slotOf(in.Collection)].failing = in.Err != nil
	case model.Listed:
		o.listed(in)
	case model.Confirmed:
		for _, id := range in.Gone {
			o.things[thingOf(id)].readAsGone = true
		}
	case model.Fetched:
		if in.Job == o.job && in.Err == nil {
			o.fetched(in)
		}
	case model.Published:
		if in.Job == o.job && in.Outcome != model.PushUnknown {
			if o.flying = 0; in.Outcome == model.PushAccepted {
				o.landed(o.attempts[len(o.attempts)-1])
			}
			o.attempts = o.attempts[:len(o.attempts)-1]
		}
	case model.Repoint:
		o.job = 0
		o.recall()
	}
	return input
}

func (o *oracle) edited(in model.Edited) {
	thing := thingOf(in.Edit.ID)
	l, s := &o.ledgers[thing.tenant()], &o.slots[thing.slot()]
	s.failing = false
	e := &seenEdit{
		thing: thing, version: number(in.Edit.ResourceVersion), serial: len(o.edits), deletion: in.Edit.After == nil,
		at: o.w.now, life: l.life, gated: o.listing(thing.tenant()),
	}
	o.edits, l.open = append(o.edits, e), append(l.open, e)
	if e.version <= s.covered {
		l.add(0, 1) // a replay may skip it
	} else {
		l.add(1, 1)
	}
	if e.deletion && len(o.w.appliers) > 0 {
		l.add(-1, 0) // it may repeat one that an applier undid
		o.excuse(thing)
	}
	if e.deletion {
		o.deleted(thing, e.version, true)
	} else {
		o.things[thing].readAsGone = false
	}
	s.reached = e.version
}

func (o *oracle) listed(in model.Listed) {
	slot := slotOf(in.Collection)
	s := &o.slots[slot]
	for _, id := range in.Vanished {
		o.deleted(thingOf(id), number(in.Position.Version), false)
	}
	s.failing, s.reached = false, number(in.Position.Version)
	if in.Generation != s.awaited {
		return
	}
	s.listing, s.last = false, in.Contents
	for _, thing := range slot.things() {
		if f := &o.things[thing]; exists(&in.Contents, thing) {
			f.readAsGone, f.lackedAt = false, 0
		} else {
			f.lackedAt = s.reached
		}
	}
}

func (o *oracle) listing(t tenant) bool {
	slots := t.slots()
	return slices.ContainsFunc(slots[:], func(s slot) bool { return o.slots[s].listing && !o.slots[s].failing })
}

func (o *oracle) fetched(in model.Fetched) {
	for _, a := range o.attempts {
		if a.head != a.base && a.head == number(in.Landed) {
			o.landed(a)
		}
	}
	o.recall()
	for t := range o.ledgers {
		if o.recovering {
			o.ledgers[t].mayLose(func(e *seenEdit) bool { return e.version <= o.slots[e.thing.slot()].covered })
		}
	}
}

func (o *oracle) recall() {
	o.flying = 0
	for _, a := range o.attempts {
		a.recalled = true
	}
}

func (o *oracle) effect(effect model.Effect) {
	switch e := effect.(type) {
	case model.Watch:
		s := &o.slots[slotOf(e.Collection)]
		s.awaited, s.listing, s.failing, s.reached = e.Generation, true, false, number(e.From.Version)
	case model.TakeSnapshot:
		s := &o.slots[slotOf(e.Collection)]
		s.awaited, s.listing = e.Generation, true
	case model.Unwatch:
		o.slots[slotOf(e.Collection)].listing = false
	case model.Fetch:
		o.job, o.recovering = e.Job, len(e.Recover) > 0
	case model.Publish:
		o.job = e.Job
		o.published(o.w.job.push)
	case model.Dropped:
		if e.Edits <= 0 || e.Deletions > e.Edits {
			violate("a drop has %d edits and %d deletions", e.Edits, e.Deletions)
		}
		o.ledgerOf(e.Target).add(-e.Edits, -e.Edits)
	case model.Withheld:
		if o.ledgerOf(e.Target).add(-1, -1); o.fetching {
			o.ledgerOf(e.Target).add(0, 1) // a deletion that a cursor named is no edit of this life
		}
		o.excuse(thingOf(e.Object))
	case model.Committed:
		o.ledgerOf(e.Target)
		if !o.w.remote.commits[number(e.Revision)].pushed {
			violate("commit %s was reported, and never pushed", e.Revision)
		}
	case model.Retired:
		o.expectOutstanding(tenantOf(e.Target), 0)
		o.ledgerOf(e.Target).retired = true
	}
}

// after checks the status at the end of a step.
func (o *oracle) after() {
	w := o.w
	branch := w.machine.Branch()
	if branch.RetainedBytes < 0 || branch.RetainedBytes > w.settings.ByteLimit+o.flying {
		violate("%d bytes are retained, with a limit of %d and %d in a push", branch.RetainedBytes, w.settings.ByteLimit, o.flying)
	}
	if !w.remote.commits[number(branch.Head)].pushed {
		violate("the status names the unpushed commit %s", branch.Head)
	}
	for t := range tenant(w.tenants) {
		status, mirrored := w.machine.Target(t.id())
		if !mirrored {
			continue
		}
		o.expectOutstanding(t, status.Held+status.Unpushed)
		listing, recent := o.listing(t), 0
		for _, e := range o.ledgers[t].open {
			e.gated = e.gated && listing
			if w.now.Sub(e.at) < w.specs[t].policy.HoldTimeout {
				recent++
			}
		}
		if status.Held > recent {
			violate("%s holds an edit past its timeout", t.id())
		}
		if listing && status.Gate == model.GateOpen {
			violate("the gate of %s is open during a list", t.id())
		}
	}
}
