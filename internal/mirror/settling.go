package mirror

import (
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// A deletion is often half of something else: people replace an object by force, or have an
// applier make it anew. So it settles first, and is then weighed with the others of its time.

const (
	// massWindow is the time within which removals count together.
	massWindow = 10 * time.Minute
	// removalPatience is how long a removal waits for approval once its object is back.
	removalPatience = time.Hour
)

const (
	unappliedCause = "its document has a change that was not applied yet, so the object was most likely deleted to be made anew"
	madeAnewCause  = "the object was made anew, and would replace a document that somebody may have changed"
)

// release queues an edit that has passed the gate. A deletion may first have to settle.
func (m *Machine) release(e *edit, pending removalCounts) {
	t := e.target()
	if e.op != model.Delete || e.approved() || e.takesBack() || t.policy.Prune == model.PruneNever {
		m.enqueue(e)
		return
	}
	m.moveTo(e, model.StageSettling)
	i, _ := slices.BinarySearchFunc(t.settling, e, bySeq)
	t.settling = slices.Insert(t.settling, i, e)
	m.endSettling(t, pending)
}

// takesBack reports whether a deletion is of a new object that has not reached Git.
func (e *edit) takesBack() bool {
	return e.Before != nil && !e.target().applier.name().Wrote(e.Before) && slices.ContainsFunc(e.earlier(), func(earlier *edit) bool {
		return earlier.creates() && earlier.unpushed() && earlier.stage != model.StageDiscarded && !earlier.contested && earlier.reason != model.ReasonConflict &&
			!earlier.restored && !earlier.Trace.Entered &&
			!notAfter(earlier.ResourceVersion, e.change.collection.replayedTo) // to a replay, an update may look like a creation
	})
}

// readyAt is when the edit may join a commit. A deletion skips the prune delay if its author has asked to save.
func (e *edit) readyAt() time.Time {
	if e.op != model.Delete || e.save != nil || e.takesBack() {
		return e.arrived
	}
	return e.arrived.Add(e.target().policy.PruneDelay)
}

// endSettling queues the deletions that have settled, or has them wait.
func (m *Machine) endSettling(t *target, pending removalCounts) {
	settled := func(e *edit) bool {
		return !e.readyAt().After(m.now) && (e.save == nil || !e.save.takesUntil.After(m.now))
	}
	if len(t.settling) == 0 || len(m.saves) == 0 && !settled(t.settling[0]) {
		return
	}
	if t.waits() || t.stalled() {
		// One that was dropped has had its time in the hold.
		for _, e := range extract(&t.settling, func(e *edit) bool { return settled(e) && (t.stalled() || !e.counted || !e.passesGate()) }) {
			m.hold(e)
		}
		if !slices.ContainsFunc(t.settling, settled) {
			return
		}
	}
	mass := m.isMassDeletion(t, pending())
	for _, e := range extract(&t.settling, func(e *edit) bool { return mass || settled(e) }) {
		switch {
		case t.policy.Prune == model.PruneNever:
			m.enqueue(e)
		case e.rival, t.policy.Prune == model.PruneConfirm && !mass:
			m.wait(e, model.ReasonRemoval, model.Problem{})
		case mass:
			m.wait(e, model.ReasonMassDeletion, model.Problem{})
		default:
			m.enqueue(e)
		}
	}
}

// isMassDeletion reports whether the settling deletions are too many for a collection. The
// only documents of two collections are too many as well: that is all of a small application.
func (m *Machine) isMassDeletion(t *target, pending map[*collection]int) bool {
	settling := map[*collection]bool{}
	for _, e := range t.settling {
		settling[e.change.collection] = settling[e.change.collection] || !e.rival
	}
	excess := 0
	for c, counts := range settling {
		if counts {
			excess += m.excess(c, pending[c], c.documents)
		}
	}
	return excess > 1
}

// removalCounts says how many objects of each collection have a recent deletion that nobody has decided about.
type removalCounts func() map[*collection]int

// pendingRemovals counts when it is first asked, which serves for all that one step releases.
func (m *Machine) pendingRemovals(t *target) removalCounts {
	var counts map[*collection]int
	// A push that has no answer yet may remove a document whatever has become of its edit.
	var unanswered []*edit
	undecided := func(e *edit) bool {
		recent := e.wanted() || e.stage == model.StageWaiting && !e.doubted() && m.now.Sub(e.arrived) < massWindow || slices.Contains(unanswered, e)
		return e.op == model.Delete && e.unpushed() && recent && !e.approved() && !e.rival && !e.takesBack()
	}
	return func() map[*collection]int {
		if counts == nil {
			counts, unanswered = map[*collection]int{}, m.git.unanswered()
			for id, ch := range t.changes {
				// An applier may have brought back an object whose removal counts already.
				if ch.has(undecided) && m.now.Sub(ch.collection.removed[id]) >= massWindow {
					counts[ch.collection]++
				}
			}
		}
		return counts
	}
}

// excess returns how many documents some more removals come to with the recent ones, or zero if that is within the limit.
func (m *Machine) excess(c *collection, more, documents int) int {
	total := more + len(m.recentRemovals(c))
	if total*100 <= c.target.policy.MaxPrunePercent*(max(documents, more)+len(c.removed)) {
		return 0
	}
	return total
}

func (m *Machine) recentRemovals(c *collection) map[object.ID]time.Time {
	maps.DeleteFunc(c.removed, func(_ object.ID, at time.Time) bool { return m.now.Sub(at) >= massWindow })
	return c.removed
}

// countDocument updates the counts behind the limit on removals, for an edit that has changed the folder.
func (m *Machine) countDocument(e *edit, added int) {
	switch c := e.change.collection; {
	case e.deletes():
		if c.documents--; !e.approved() && !e.takesBack() {
			c.removed[e.ID] = m.now
		}
	case e.byPerson():
		c.documents += added
		delete(c.removed, e.ID)
	}
}

// remake takes a person's creation and the deletion before it for one update, and reports
// whether it could. An update leaves alone whatever else the document has gained, but
// it will only do if Git has all that the object had.
func (m *Machine) remake(ch *change, in model.Edited) bool {
	t, made := ch.collection.target, in.Edit
	deletion := ch.last(func(e *edit) bool { return e.stage != stageEnded })
	if deletion == nil || deletion.op != model.Delete || deletion.Before == nil || made.Trace.Entered ||
		deletion.spared || ch.collection.owed || deletion.doubted() || deletion.seq < ch.collection.listedAt || ch.has(m.mayLeaveGitDifferent) {
		return false
	}
	last := deletion.Before
	update, differs := t.rules.Edit(last, made.After)
	asBefore := object.Edit{Before: last, After: last}
	for _, e := range ch.edits {
		if e.deletes() && e.stage != stageEnded {
			m.end(e)
			if e.restoreEarlier(func(object.Delta) bool { return true }); e.seq < ch.remadeAt {
				asBefore.Before = nil // the last state is the applier's making
			}
		}
	}
	m.markOverwritten(ch, asBefore)
	op := model.Update
	if !differs {
		op, update = model.Create, object.Edit{After: made.After, ResourceVersion: made.ResourceVersion}
	}
	update.Author, update.Manager, update.Trace = made.Author, made.Manager, made.Trace
	e := m.add(ch, op, in.Actor, update)
	e.remade = true
	m.accept(e)
	return true
}

// mayLeaveGitDifferent reports whether Git may not come to have the object as an edit left it.
func (m *Machine) mayLeaveGitDifferent(e *edit) bool {
	if e.deletes() {
		return e.stage != stageEnded && !m.mayCancel(e)
	}
	return e.setAside() || e.unpushed() && (e.creates() || e.op == model.Restate)
}

func (m *Machine) mayCancel(deletion *edit) bool {
	return deletion.unpushed() && !m.git.mayBePushing(deletion) && (!deletion.sent || !deletion.proposal.isAddOnly())
}

// cancelDeletions ends the deletions that can still be stopped, since a person wants the object after all.
func (m *Machine) cancelDeletions(ch *change) {
	for _, e := range ch.edits {
		if e.deletes() && m.mayCancel(e) {
			if e.standsAsPersons() {
				e.replaceEarlier()
			}
			m.end(e)
		}
	}
}
