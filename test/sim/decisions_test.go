package sim

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// decisions are what people have approved and discarded of one object.
type decisions struct {
	// approvedUntil and discardedUntil have the cluster's version at the last such decision about each part.
	approvedUntil, discardedUntil [numParts]int
	// toldOver has the documents that each ID stands against: the one in which the last conflict
	// was found, and that on the branch when the ID was told. approvedOver has those
	// of the approved ones, by the cluster's version at the time.
	conflictedWith document
	lastToldOver   document
	toldOver       map[string][]document
	approvedOver   map[int][]document
	// discarded has the values that must stay out of Git.
	discarded [numParts]discard
}

// discard is the version of the write that a person discarded, and the step in which they did.
type discard struct{ version, step int }

// forgetUnstored is for a start from a journal, which may be nil, that is older than some decisions.
func (d *decisions) forgetUnstored(journal *savedJournal) {
	for p, made := range d.discarded {
		if journal == nil || journal.step < made.step {
			d.discarded[p] = discard{}
		}
	}
}

// wasApprovedOver reports whether an approval since a write stood against a document that passes a test.
func (d *decisions) wasApprovedOver(version int, test func(document) bool) bool {
	for at, over := range d.approvedOver {
		if at >= version && slices.ContainsFunc(over, test) {
			return true
		}
	}
	return false
}

// named returns the changes that a decision names, which are none if its name is outdated.
func (r *referee) named(in model.Decide) []model.Change {
	status, _ := r.w.machine.Target(in.Target)
	name := in.Names[0]
	changes := r.w.machine.Pending(in.Target)
	if name == status.Pending.Digest {
		changes = onlyWaiting(status.Pending.Changes)
	}
	return slices.DeleteFunc(changes, func(c model.Change) bool {
		switch {
		case name == status.Pending.Digest:
			return !in.Discard && c.Reason == model.ReasonRefused
		case in.Discard:
			return name != c.ID && name != "thing/"+c.Object.Name
		}
		return name != c.ID
	})
}

// decided checks the answer to a decision, and notes what it allows and forbids.
func (r *referee) decided(in model.Decide, effects []model.Effect) {
	i := slices.IndexFunc(effects, func(e model.Effect) bool { _, is := e.(model.Decided); return is })
	if i < 0 {
		violate("a decision has no answer")
	}
	answer, changes := effects[i].(model.Decided), r.deciding
	undecidable := !in.Discard && slices.ContainsFunc(changes, func(c model.Change) bool { return c.Reason == model.ReasonRefused || !c.Reason.Waits() })
	// A change that is being tried again may be in a push that can still land.
	undecidable = undecidable || in.Discard && (r.pushing || r.lostAnswer || slices.ContainsFunc(changes, func(c model.Change) bool { return c.URL != "" }))
	switch refused := len(answer.Refusals) > 0; {
	case refused && (answer.Changes > 0 || !strings.Contains(answer.Refusals[0], in.Names[0]) && !undecidable):
		violate("the refusal of %s is %+v", in.Names[0], answer)
	case len(changes) == 0 && !refused:
		violate("the outdated name %s is not refused", in.Names[0])
	case len(changes) == 0:
		r.reached["an outdated id is refused"]++
	case refused && !undecidable:
		violate("a decision about what is shown is refused: %s", answer.Refusals[0])
	case refused:
	case in.Discard:
		r.reached["a change is discarded"]++
		for _, c := range changes {
			r.discard(c)
		}
	default:
		r.reached["a change is approved"]++
		for _, c := range changes {
			r.approve(c)
		}
	}
}

func (r *referee) approve(c model.Change) {
	f := &r.things[thingOf(c.Object)]
	over := f.toldOver[c.ID]
	if over == nil {
		// A further edit gives a change another ID, which status shows before Git has been asked again.
		over = []document{r.w.remote.tree().documents[thingOf(c.Object)], f.lastToldOver}
	}
	if c.Reason == model.ReasonConflict && f.toldOver[c.ID] == nil && f.conflictedWith.exists {
		over = append(over, f.conflictedWith) // status showed it before it was told
	}
	if f.approvedOver == nil {
		f.approvedOver = map[int][]document{}
	}
	f.approvedOver[r.w.cluster.version()] = append(f.approvedOver[r.w.cluster.version()], over...)
	f.waitedUntil = r.w.cluster.version() // status may show a wait before it is told
	f.cleared = f.cleared || c.Reason == model.ReasonPossibleSecret
	f.sweepApproved = f.sweepApproved || c.Op == model.Sweep
	for p := range numParts {
		// Whoever approves a deletion gives up what was said of its object so far, and so a deletion if it is a doubted update.
		if last := f.last[p]; last != nil && (c.Op == model.Delete && last.after.exists ||
			c.Op == model.Update && c.Reason == model.ReasonUnknownActor && !last.after.exists && !last.written) {
			f.last[p] = nil
		}
		if p.in(c) {
			f.approvedUntil[p], f.discarded[p] = r.w.cluster.version(), discard{}
		}
	}
}

func (r *referee) discard(c model.Change) {
	o := thingOf(c.Object)
	f := &r.things[o]
	// Where another change of the object remains, the live value may be that one's.
	alone := !slices.ContainsFunc(r.w.machine.Pending(o.tenant().id()), func(other model.Change) bool { return other.Object == c.Object })
	for p := range numParts {
		if !p.in(c) {
			continue
		}
		f.discardedUntil[p] = r.w.cluster.version()
		if e := r.w.cluster.events[f.told.by[p]]; alone && !f.hidden && e != nil && r.isPartOf(e, p, c) {
			f.discarded[p] = discard{e.version(), r.w.steps}
		}
	}
}

// isPartOf reports whether the write that gave a part its live value is surely in a waiting change about that part.
func (r *referee) isPartOf(e *event, p part, c model.Change) bool {
	if c.Reason == model.ReasonDrift {
		return p != existence && e.version() <= r.things[e.thing].driftAt[p]
	}
	if c.Op == model.Create && e.version() < r.w.cluster.lastDeletion(e.thing, r.things[e.thing].told.version) {
		return false
	}
	stored := slices.ContainsFunc(r.targets[e.thing.tenant()].saved.Entries, func(entry model.Entry) bool { return r.eventIn(entry) == e })
	return (stored || !e.journaled) && e.seen && !e.written && !e.droppable && e.changes(p) && !e.arrived.Before(c.Since) && (c.Op == model.Delete) == !e.after.exists &&
		(c.Op != model.Update || !e.kept[p]) && c.Op != model.Restate && c.Op != model.Sweep
}

// noteDrift takes the doubts of a snapshot, or of some restated objects.
func (r *referee) noteDrift(w model.Write, doubts []model.Doubt, baseless bool) {
	states := model.Contents{Objects: w.Restate}
	if w.Snapshot != nil {
		states = *w.Snapshot
	}
	for _, doubt := range doubts {
		o := thingOf(doubt.Problem.Object)
		r.things[o].baseless = r.things[o].baseless || baseless || w.Unproven.Has(o.id(), nil)
		for p := range existence {
			if live := listed(&states, o); live != nil && slices.ContainsFunc(doubt.Deltas, func(d object.Delta) bool { return d.Path.Overlaps(fieldPaths[p]) }) {
				r.things[o].driftAt[p] = number(live.ResourceVersion)
			}
		}
	}
}

// waits checks a change that has begun to wait.
func (r *referee) waits(waiting model.Waiting) {
	c := waiting.Change
	o := thingOf(c.Object)
	r.reportedOn(waiting.Target)
	r.reached["waits as "+string(c.Reason)]++
	f := &r.things[o]
	if f.waitedUntil = r.w.cluster.version(); f.toldOver == nil {
		f.toldOver = map[string][]document{}
	}
	f.lastToldOver = r.w.remote.commits[r.w.known].tree.documents[o]
	f.toldOver[c.ID] = []document{f.lastToldOver}
	if c.Reason == model.ReasonConflict && f.conflictedWith.exists {
		f.toldOver[c.ID] = append(f.toldOver[c.ID], f.conflictedWith)
	}
	if c.Reason == model.ReasonRejected && !r.things[o].rejectable {
		violate("%v waits as Rejected for a value of another object", o)
	}
	if c.Reason == model.ReasonUnknownActor && c.Author.User != "" && !strings.HasPrefix(c.Author.User, "system:") {
		violate("an edit of %v by %s waits as UnknownActor", o, c.Author.User)
	}
	var named, nameless int
	for _, e := range r.w.cluster.eventsOf[o] {
		// A late push may have brought back a document that was not there to remove.
		e.written = e.written && (c.Op != model.Delete || e.version() != r.w.cluster.lastDeletion(o, f.told.version) || !r.lostAnswer)
		if !e.seen || e.written && e.named || e.arrived.Before(c.Since) || !e.touches(c) {
			continue
		}
		e.rejected = e.rejected || !e.written && e.inRejectedPush && c.Reason == model.ReasonRejected
		e.unconfirmed = e.unconfirmed || c.Reason == model.ReasonRemoval
		if c.Reason != model.ReasonUnknownActor {
			continue
		}
		if e.run == nil && e.named {
			named++
			continue
		}
		if nameless++; e.run == nil && !e.written && !e.doubted && e.actor == model.Unknown && !r.w.named {
			e.doubted = true
			r.reached[doubtedEdits]++
			r.reached["a person's "+string(c.Op)+" waits as UnknownActor"]++
		}
	}
	if named > 0 && nameless == 0 {
		violate("an edit of %v that has a user name waits as UnknownActor", o)
	}
}

// touches reports whether a write is of the kind that a change has, and about the same parts.
func (e *event) touches(c model.Change) bool {
	if c.Op == model.Delete || c.Op == model.Sweep {
		return !e.after.exists
	}
	for p := range numParts {
		if e.after.exists && e.changes(p) && p.in(c) {
			return true
		}
	}
	return false
}
