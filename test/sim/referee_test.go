package sim

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
)

// referee judges the machine by what went in and what came out. It knows who
// made each write, which the machine has to work out. This file keeps track of
// what the machine has been told; the checks have their own.
type referee struct {
	w       *world
	reached tally
	targets [numTargets]targetFacts
	slots   [numSlots]slotFacts
	things  [numObjects]thingFacts
	// pushing is set while a push has no known outcome, and limitThen is the byte limit that it began under.
	pushing   bool
	pushJob   model.Job
	limitThen int64
	// pushedSnapshot is set if the last push had one.
	pushedSnapshot bool
	// lostAnswer is set once a push of this process has had an unknown outcome.
	lostAnswer bool
	// stopping is set once the process has been told to shut down.
	stopping bool
	// deciding are the changes that the decision under way names.
	deciding []model.Change
}

type targetFacts struct {
	// life counts the target's starts from its journal.
	life    int
	retired bool
	// arrivals has the time of each edit that it was given in this process, and restored counts those from its journal.
	arrivals []time.Time
	restored int
	// dropped counts the edits that it has reported as dropped.
	dropped int
	// neverUntil is the cluster's version when its last spell under Never ended.
	neverUntil int
	// saved is the journal that it last asked to save, or started from. reasonToSave is set once it has one.
	saved        model.Journal
	savedAt      time.Time
	reasonToSave bool
	// wasListing is set if it was waiting for a list after the last step.
	wasListing bool
	// asked is set while a request to its applier is under way.
	asked bool
}

type slotFacts struct {
	// awaited is the generation of the snapshot that the machine waits for.
	awaited          model.Generation
	listing, failing bool
	// unlanded is set from a stream's start until its snapshot is on the branch.
	unlanded bool
	// maySweepOne is set by a snapshot that has objects, and ends with a sweep that relies on it.
	maySweepOne bool
	// replacedAt is the cluster's version when the collection was last changed in the spec.
	replacedAt int
}

type thingFacts struct {
	// last has the write in which a person had the last word on each part, or nil.
	last [numParts]*event
	// foreign is set for each part that a foreign commit has ever changed.
	foreign [numParts]bool
	// told is the latest state that this process has been given.
	told   state
	toldBy model.CollectionID
	// hidden is set if the last list had it as not mirrored.
	hidden bool
	decisions
	// closed has the version of the write that each part had in the last pull request that was closed.
	// turnedDownUntil has that of the last one that a reviewer closed or amended.
	closed, turnedDownUntil [numParts]int
	// driftAt has the version in which a snapshot last found each part to have drifted.
	driftAt [numParts]int
	// winsUntil is its version in the last first snapshot that had it without a stamp. With
	// no applier, wonAt is the commit that the last first snapshot of its collection began with.
	winsUntil, wonAt int
	// agreedAt has the last commit in which a snapshot found each part as it was listed.
	agreedAt [numParts]int
	removal  removal
	// cleared is set once a password in it was approved.
	cleared bool
	// baseless is set once a snapshot has doubted it with no commit at which the two had agreed.
	baseless bool
	// waitedUntil is the cluster's version when one of its changes last began to wait.
	waitedUntil int
	// rejectable is set once the host has had a reason of its own to reject a commit of the object.
	rejectable bool

	// vanishedAt is the version of the last deletion that a list has shown.
	vanishedAt int
	// These are the evidence for removing its document.
	reportedGone, readAsGone, sweepable, sweepApproved bool
}

// history is what has become of one write, as far as the machine has shown.
type history struct {
	// life is the one of its target in which the machine was last given it, or zero.
	life    int
	arrived time.Time
	actor   model.Actor
	// seen is set while the machine must account for it, and named while it must know its author.
	seen, named bool
	// repeated is set if it was delivered more than once.
	repeated bool
	// nameless is set once it was delivered without its author. The machine may go on with that delivery.
	nameless bool
	// gated is set if it arrived during a list, and the target has been listing since.
	gated bool
	// overflowed is set if a stream only counted it, and inferred if it is a deletion that only a list showed.
	overflowed, inferred bool
	// journaled is set once a stored journal has had it, and written once an accepted push has.
	journaled, written bool
	// leftOut is set once its target has started from a journal that had no room for it.
	leftOut bool
	// standsFor has the earlier words that it took over, when a replay made it look like a creation.
	standsFor [numParts]*event
	// takenOver is set once a later write has looked like that.
	takenOver bool
	// ended has the words that a deletion put an end to. The machine may take it and the next creation
	// for one update, in which the kept parts are no new word.
	ended  [numParts]*event
	remade bool
	kept   [numParts]bool
	// beforeItsCreation is set for a deletion that arrived while the machine had yet to hear that the creation was written.
	beforeItsCreation bool
	// unconfirmed is set once a deletion has waited as Removal.
	unconfirmed bool
	// droppable is set if a drop was counted that it can be a part of.
	droppable bool
	// doubted is set once it has waited as UnknownActor, and rejected once as Rejected.
	doubted, rejected bool
	inRejectedPush    bool
}

// restarted is for a new process.
func (r *referee) restarted() {
	r.pushing, r.lostAnswer, r.stopping = false, false, false
	for s := range r.slots {
		r.slots[s].listing = false
	}
	for t := range tenant(numTargets) {
		r.targets[t].arrivals, r.targets[t].restored = nil, 0
		r.reborn(t)
	}
}

// reborn is for a target that starts again from its stored journal. The machine need not remember an edit
// that this lacks and that lies after the cursor: it can only hope that a replay finds it again.
func (r *referee) reborn(t tenant) {
	journal, facts := r.w.loadJournal(t), &r.targets[t]
	facts.life++
	facts.retired, facts.restored = !r.w.specs[t].present, facts.restored+len(journal.Entries)
	facts.saved, facts.savedAt, facts.reasonToSave = journal, r.w.now, true
	for _, o := range t.things() {
		cursor := journal.Cursors[o.slot().collection(r.w.specs[t].renamed[o.slot()%perTarget])]
		// A journal that still has an earlier edit of the object knows nothing of what was pushed after it.
		outdated := slices.ContainsFunc(journal.Entries, func(entry model.Entry) bool { return entry.Object == o.id() })
		for _, e := range r.w.cluster.eventsOf[o] {
			e.seen = e.seen && (e.journaled || e.written && !outdated || e.version() <= number(cursor.Version))
			e.named, e.gated, e.rejected = false, false, false
		}
		// What a write took over is forgotten with the delivery that made it look like a creation.
		for p, word := range r.things[o].last {
			if word != nil && word.standsFor[p] != nil && !word.journaled && !word.written {
				r.things[o].last[p] = word.standsFor[p]
			}
		}
		r.things[o].told = state{}
		r.things[o].forgetUnstored(r.w.journals[t].stored)
	}
	if stored := r.w.journals[t].stored; stored != nil && len(stored.leftOut) > 0 {
		// A replay adds nothing to a record before its last entry.
		for _, entry := range slices.Concat(stored.leftOut, stored.Entries) {
			for _, e := range r.w.cluster.eventsOf[thingOf(entry.Object)] {
				e.leftOut = e.leftOut || (!e.journaled || e.takenOver) && !e.written && e.version() <= number(entry.Version)
			}
		}
	}
	for _, entry := range journal.Entries {
		if e := r.eventIn(entry); e != nil && entry.Stage != model.StagePushed {
			e.named, e.rejected = e.named || entry.Author.User != "", entry.Reason == model.ReasonRejected
		}
	}
}

// eventIn returns the write that an entry of a journal stands for, or nil if it came from a snapshot.
func (r *referee) eventIn(entry model.Entry) *event {
	if entry.Op == model.Restate || entry.Op == model.Sweep || entry.Version == "" && entry.Op != model.Delete {
		return nil
	}
	return r.w.eventOf(entry.Object, entry.Version, entry.Op == model.Delete)
}

// stored is for a journal that the next process will find.
func (r *referee) stored(journal *savedJournal) {
	for _, entry := range journal.Entries {
		if e := r.eventIn(entry); e != nil && e.seen {
			e.journaled, e.unconfirmed = true, e.unconfirmed || entry.Reason == model.ReasonRemoval
		}
	}
	for _, entry := range journal.leftOut {
		if e := r.eventIn(entry); e != nil {
			e.journaled = false
		}
	}
}

func (r *referee) input(input model.Input) {
	switch in := input.(type) {
	case model.Edited:
		r.edited(in)
	case model.Overflowed:
		for _, d := range in.Deletions {
			r.arrived(r.w.cluster.events[number(d.Version)]).actor = model.Unknown
		}
	case model.Listed:
		r.listed(in)
	case model.Relisting:
		r.slots[slotOf(in.Collection)].listing = true
	case model.StreamHealth:
		r.slots[slotOf(in.Collection)].failing = in.Err != nil
	case model.Confirmed:
		for _, id := range in.Gone {
			r.things[thingOf(id)].readAsGone = true
		}
	case model.Published:
		if in.Job != r.pushJob {
			return // it answers an earlier process, or a push to another branch
		}
		r.lostAnswer = r.lostAnswer || in.Outcome == model.PushUnknown
		r.pushing = r.pushing && (in.Outcome == model.PushUnknown || r.w.job.push != nil)
	case model.Answered:
		r.targets[r.w.applierNamed(in.Applier).tenants[0]].asked = false
	case model.Decide:
		r.deciding = r.named(in)
	}
}

// arrived is for a write that the machine is told of.
func (r *referee) arrived(e *event) *event {
	t := &r.targets[e.thing.tenant()]
	e.repeated = e.life != 0
	e.life, e.arrived, e.seen, e.inferred = t.life, r.w.now, true, false
	t.arrivals = append(t.arrivals, r.w.now)
	r.things[e.thing].reportedGone = r.things[e.thing].reportedGone || !e.after.exists
	return e
}

func (r *referee) edited(in model.Edited) {
	e := r.w.cluster.events[number(in.Edit.ResourceVersion)]
	if e.run == nil && e.life == 0 && len(r.w.appliers) > 0 && !r.w.named {
		r.reached[namelessEdits]++
		if !e.after.exists || e.before.exists && (e.changes(0) && e.after.fields[0] == 0 || e.changes(1) && e.after.fields[1] == 0) {
			r.reached[removingEdits]++
		}
	}
	seen, gated := e.seen, e.life == 0 && r.listing(e.thing.tenant())
	r.slots[e.thing.slot()].failing = false
	r.arrived(e)
	e.nameless = e.nameless || !e.named && in.Edit.Author.User == ""
	e.actor, e.named, e.gated = in.Actor, e.named || in.Edit.Author.User != "" && !e.nameless, gated
	if !e.after.exists {
		e.beforeItsCreation = slices.ContainsFunc(r.w.machine.Pending(in.Target), func(c model.Change) bool { return c.Object == in.Edit.ID && c.Op != model.Update })
	}
	if deletion := e.previous(&r.w.cluster); !e.before.exists && deletion != nil && !deletion.written {
		e.remade = true
		for p := range existence {
			e.kept[p] = deletion.before.at(p) == e.after.at(p)
		}
	}
	// A replay that does not know the state before cannot tell a person's edit of what an applier manages.
	if in.Edit.Before == nil && e.before.exists && !e.after.entries[tool].empty() {
		e.seen = seen
	}
	// Nor can it tell an update from a creation, which is a person's word on every field.
	if in.Edit.Before == nil && in.Actor == model.Person {
		r.things[e.thing].discarded = [numParts]discard{}
		for p, last := range r.things[e.thing].last {
			if last != nil && !e.journaled && !e.written && !last.written && last.version() < e.version() && last.after.at(part(p)) == e.after.at(part(p)) {
				r.things[e.thing].last[p], e.standsFor[p] = e, last
			}
		}
		for _, earlier := range r.w.cluster.eventsOf[e.thing] {
			earlier.rejected = earlier.rejected && earlier == e
			earlier.takenOver = earlier.takenOver || earlier.version() < e.version()
		}
	}
	if f := &r.things[e.thing]; e.version() > f.told.version {
		// A stream that lags may still deliver writes from before the deletion that a direct read found.
		f.told, f.toldBy, f.readAsGone = e.after, in.Collection, f.readAsGone && (!e.after.exists || e.version() < r.w.foundGone[e.thing])
	}
}

func (r *referee) listed(in model.Listed) {
	c, s, version := &r.w.cluster, slotOf(in.Collection), number(in.Position.Version)
	for _, id := range in.Vanished {
		e := c.events[c.lastDeletion(thingOf(id), version)]
		inferred := !e.seen || e.inferred
		r.arrived(e)
		e.inferred, e.actor, r.things[e.thing].vanishedAt = inferred, model.Unknown, e.version()
	}
	r.slots[s].failing, r.slots[s].listing = false, r.slots[s].listing && in.Generation != r.slots[s].awaited
	for _, o := range s.things() {
		f := &r.things[o]
		// A list says nothing of an object that is not mirrored, or that only another collection was known to have.
		now := c.at(o, version)
		if f.hidden = now.hidden; now.hidden {
			f.discarded = [numParts]discard{}
		}
		if f.readAsGone = f.readAsGone && !now.exists; !now.hidden && (now.exists || f.toldBy == in.Collection) {
			f.told, f.toldBy = now, in.Collection
		}
	}
}

func (r *referee) listing(t tenant) bool {
	slots := t.slots()
	return slices.ContainsFunc(slots[:], func(s slot) bool { return r.slots[s].listing && !r.slots[s].failing })
}

// output checks what the machine did with an input, and its status afterwards.
func (r *referee) output(in model.Input, effects []model.Effect) {
	if decision, ok := in.(model.Decide); ok {
		r.decided(decision, effects)
	}
	r.noteReasonsToSave(in, effects)
	for _, e := range effects {
		r.effect(e)
	}
	r.checkStatus()
}

func (r *referee) effect(effect model.Effect) {
	switch e := effect.(type) {
	case model.Watch:
		s := &r.slots[slotOf(e.Collection)]
		s.awaited, s.listing, s.failing, s.unlanded = e.Generation, true, false, true
	case model.TakeSnapshot:
		s := &r.slots[slotOf(e.Collection)]
		s.awaited, s.listing = e.Generation, true
	case model.Unwatch:
		r.slots[slotOf(e.Collection)].listing = false
	case model.Publish:
		r.followGates() // a later effect of the same step may close one again
		r.pushing, r.pushJob, r.limitThen = true, e.Job, r.w.settings.ByteLimit
		r.pushedSnapshot = slices.ContainsFunc(e.Commits, func(c model.Commit) bool { return c.Writes[0].Snapshot != nil })
		r.planned(r.w.job.push)
	case model.Committed:
		r.reportedOn(e.Target)
		if !r.w.remote.commits[number(e.Revision)].pushed {
			violate("commit %s was reported, and never pushed", e.Revision)
		}
	case model.Dropped:
		r.dropped(e)
	case model.Waiting:
		r.waits(e)
	case model.SaveJournal:
		r.checkSave(e)
	case model.Retired:
		r.reportedOn(e.Target).retired = true
	case model.Follow:
		r.targets[r.w.applierNamed(e.Applier).tenants[0]].asked = false
	case model.Held:
		if e.Reason != "" {
			r.reached["held for "+string(e.Reason)]++
		}
	case model.Ask:
		r.checkAsk(e)
	}
}

// reportedOn is for an effect, which must not name a target that has retired.
func (r *referee) reportedOn(id model.TargetID) *targetFacts {
	t := &r.targets[tenantOf(id)]
	if t.retired {
		violate("%s is reported on after it has retired", id)
	}
	return t
}
