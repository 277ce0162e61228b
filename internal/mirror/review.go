package mirror

import (
	"cmp"
	"fmt"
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
		for _, e := range ch.edits {
			m.reviewEdit(e, crowded || len(ch.edits) > maxEdits)
		}
		ch.edits = slices.DeleteFunc(ch.edits, func(e *edit) bool { return e.stage == stageEnded })
		if t.changes[ch.id] != ch {
			continue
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
	case e.deletes() && t.policy.Prune == model.PruneNever && (e.stage == model.StageWaiting || e.stage == model.StageUnconfirmed),
		e.deletes() && e.fields[0].state == replaced && e.stage != model.StageQueued && !slices.ContainsFunc(e.later(), (*edit).unpushed),
		(e.op == model.Sweep || e.op == model.Restate) && !e.isLive(),
		e.stage == model.StageDiscarded && !e.isLive() && c.snapshot == nil && !slices.ContainsFunc(e.later(), (*edit).onItsWay):
		m.end(e)
	case e.mayExpire():
		t.expiry = earliest(t.expiry, e.arrived.Add(t.policy.PendingTimeout))
	case e.stage == model.StageUnconfirmed:
		c.confirming.due = true
	}
}

// reviewPushed forgets an edit once no apply of an older commit can be yet to show.
func (m *Machine) reviewPushed(e *edit, crowded bool) {
	t, ch, a := e.target(), e.change, e.target().applier
	if a == nil {
		m.end(e)
		return
	}
	if e.follow(a); e.applied != 0 {
		ch.collection.marks.wanted = max(ch.collection.marks.wanted, e.applied)
	}
	switch {
	case e.undone(), ch.has((*edit).inQuestion), e.deletes() && slices.ContainsFunc(e.later(), (*edit).unpushed):
	case e.passedBy(ch.collection):
		m.end(e)
	case a.sure && crowded:
		// As after a snapshot, any write of the applier may then have undone it, and is followed by a catch-up.
		a.snapshotAt, t.unexplained = max(a.snapshotAt, e.at), newMilestone()
		m.end(e)
	}
}

// Check returns the first invariant that does not hold. Tests call it after each step.
//
//   - An edit is in its target's hold exactly if it is Held, and in the queue or
//     in the push under way if it is Queued.
//   - A record has edits, in the order of their arrivals and versions, none of which has ended.
//   - An edit that waits has a reason, and only one that is on its way takes room.
//   - Only a target with an applier keeps pushed edits.
//   - A record is among the overwritten ones exactly if something wanted is undone.
func (m *Machine) Check() error {
	listed := map[*edit]model.Stage{}
	lists := map[model.Stage][]*edit{model.StageQueued: m.queue.edits}
	for _, t := range m.targets {
		lists[model.StageHeld] = append(lists[model.StageHeld], t.hold...)
	}
	for stage, edits := range lists {
		for _, e := range edits {
			if listed[e] != stageEnded || e.stage != stage || e.target().changes[e.ID] != e.change {
				return fmt.Errorf("an edit of %s is %q, and is listed as %s, or twice, or has no record", e.ID, e.stage, stage)
			}
			listed[e] = stage
		}
	}
	for _, e := range m.git.flight.edits() {
		if e.stage == model.StageQueued {
			listed[e] = e.stage
		}
	}
	for _, t := range m.targets {
		if err := t.check(listed); err != nil {
			return fmt.Errorf("%s: %w", t.id, err)
		}
	}
	return nil
}

func (t *target) check(listed map[*edit]model.Stage) error {
	var size int64
	for id, ch := range t.changes {
		if len(ch.edits) == 0 || !slices.IsSortedFunc(ch.edits, bySeq) {
			return fmt.Errorf("the record of %s is empty, or out of order", id)
		}
		if (t.overwritten[id] != nil) != (t.applier != nil && ch.undone()) {
			return fmt.Errorf("the record of %s is wrongly taken for overwritten, or for live", id)
		}
		version := ""
		for _, e := range ch.edits {
			if notAfter(e.ResourceVersion, version) {
				return fmt.Errorf("the record of %s has version %s after %s", id, e.ResourceVersion, version)
			}
			version = cmp.Or(e.ResourceVersion, version)
			inLine := e.stage == model.StageHeld || e.stage == model.StageQueued
			if size += e.size; e.stage == stageEnded || len(e.fields) == 0 || inLine && listed[e] != e.stage ||
				e.stage == model.StageWaiting && !e.reason.Waits() || e.size != 0 && !e.onItsWay() || e.stage == model.StagePushed && t.applier == nil {
				return fmt.Errorf("an edit of %s is %q for the reason %q, with %d fields and %d bytes", id, e.stage, e.reason, len(e.fields), e.size)
			}
		}
	}
	if size != t.bytes {
		return fmt.Errorf("its edits take %d bytes, and %d are counted", size, t.bytes)
	}
	return nil
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
