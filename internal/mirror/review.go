package mirror

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
)

// These bound the pushed edits that are kept for an applier which does not move: the objects, and the edits of each.
const (
	maxChanges = 4096
	maxEdits   = 64
)

// review brings up to date what is derived from the records that were touched.
// It visits them in no particular order, and so has no effects.
func (m *Machine) review(t *target) {
	if a := t.applier; a != nil && a.sure && t.reviewedAt != a.applied.at {
		t.reviewedAt = a.applied.at
		t.touchAll()
	}
	for _, c := range t.collections {
		c.passMarks(c.seen.Version, notAfter)
	}
	m.reviewHazards(t)
	for _, c := range t.collections {
		if a := t.applier; a != nil && a.placed() && !c.awaiting && c.snapshot == nil && !t.unexplained.aheadOf(c) {
			m.passApplied(c)
		}
	}
	if len(t.touched) == 0 {
		return
	}
	crowded := len(t.changes) > maxChanges
	for ch := range t.touched {
		ch.release = t.applier.name().Release(ch.live)
		for _, e := range ch.edits {
			m.reviewEdit(e, crowded || len(ch.edits) > maxEdits)
			m.reviewHidden(e)
		}
		ch.edits = slices.DeleteFunc(ch.edits, func(e *edit) bool { return e.stage == stageEnded })
		if t.changes[ch.id] != ch {
			continue
		}
		if delete(t.released, ch.id); ch.awaitsRelease() {
			t.released[ch.id] = ch
		}
		if delete(t.overwritten, ch.id); len(ch.edits) == 0 {
			delete(t.changes, ch.id)
		} else if t.applier != nil && ch.undone() {
			t.overwritten[ch.id] = ch
		}
	}
	t.touched = map[*change]bool{}
}

func (t *target) touchAll() {
	for _, ch := range t.changes {
		ch.touch()
	}
}

func (m *Machine) reviewEdit(e *edit, crowded bool) {
	t, c := e.target(), e.change.collection
	if e.inQuestion() && e.inquiry.suspect {
		m.reviewSuspect(e)
	}
	switch {
	case e.stage == stageEnded:
	case e.stage == model.StagePushed:
		m.reviewPushed(e, crowded)
	case e.isMoot() && (e.proposal == nil || !m.git.mayBePushing(e)): // later edits must join a side branch that may get it
		m.end(e)
	case e.proposed():
		m.reviewProposed(e)
	case e.mayExpire():
		t.expiry = earliest(t.expiry, e.expiresAt())
	case e.stage == model.StageUnconfirmed:
		c.confirming.due = true
	}
}

// isMoot reports whether an edit that is not pushed has nothing left to do, or to keep out of Git.
func (e *edit) isMoot() bool {
	undecided := e.stage == model.StageWaiting || e.stage == model.StageUnconfirmed
	switch {
	case e.sent:
		return false // a merge may bring it to Git whatever has happened since
	case e.deletes() && undecided && e.target().policy.Prune == model.PruneNever:
		return true
	case e.deletes() && e.existence() == replaced && e.stage != model.StageQueued && !slices.ContainsFunc(e.later(), (*edit).unpushed):
		return true // a person has made the object anew, and that has been dealt with
	case e.stage == model.StageWaiting && e.creates() && slices.ContainsFunc(e.later(), func(later *edit) bool { return later.creates() && later.standsAsPersons() }):
		// That says all that the object is to have. A snapshot that is under way may still have this one's.
		return e.change.collection.snapshot == nil
	case e.isLive():
		return false
	case e.stage == model.StageDiscarded && slices.ContainsFunc(e.later(), e.isBuiltOn):
		return false
	case e.stage == model.StageDiscarded && e.byPerson(), e.keepsObjectOut():
		// A replay may bring it again, and a snapshot or an edit that is under way may have been taken while it was live.
		c := e.change.collection
		return !c.replaying && c.snapshot == nil && !slices.ContainsFunc(e.later(), (*edit).onItsWay)
	}
	return !e.byPerson() // what a snapshot found is no longer so
}

// isBuiltOn reports whether a later update that is not pushed has replaced a field of the edit. If
// that one is set aside too, the next would find what this edit made, and must not take it to Git.
func (e *edit) isBuiltOn(later *edit) bool {
	return later.op == model.Update && later.unpushed() && slices.ContainsFunc(e.fields, func(f field) bool { return f.replacedBy == later.seq })
}

// reviewPushed forgets an edit once no apply of an older commit can be yet to show.
func (m *Machine) reviewPushed(e *edit, crowded bool) {
	t, ch, a := e.target(), e.change, e.target().applier
	if a == nil {
		m.end(e)
		return
	}
	unapplied := e.applied == 0
	if e.followEdit(a); e.applied != 0 {
		ch.collection.marks.wanted = max(ch.collection.marks.wanted, e.applied)
		if unapplied {
			m.noteApplied(e)
		}
	}
	if a.state.RolledBack && e.undone() {
		e.cancelRepair()
	}
	switch {
	case e.needsRerun() && ch.repair.attempts < maxRepairs, e.rerun && t.checks[e]:
	case e.undone(), ch.has((*edit).inQuestion), e.deletes() && slices.ContainsFunc(e.later(), (*edit).unpushed):
		// It has yet to be put back, or another edit of the object is judged by it.
	case e.passedBy(ch.collection):
		e.checkForStray()
		m.end(e)
	case a.sure && crowded:
		// As after a snapshot, any write of the applier may then have undone it, and is followed by a catch-up.
		a.snapshotAt, t.unexplained = max(a.snapshotAt, e.at), newMilestone()
		m.end(e)
	}
}

func (m *Machine) noteApplied(e *edit) {
	if t := e.target(); !e.restored { // one from the journal may have been counted before
		t.appliedAfter = append(t.appliedAfter, m.now.Sub(e.arrived))
	}
}

func (m *Machine) reportApplied(t *target) {
	if len(t.appliedAfter) > 0 {
		slices.Sort(t.appliedAfter)
		m.emit(model.Applied{Target: t.id, Waits: t.appliedAfter})
		t.appliedAfter = nil
	}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
