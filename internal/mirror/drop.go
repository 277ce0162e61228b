package mirror

import (
	"cmp"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
)

func (e *edit) droppable() bool { return e.size > 0 }

// timesOut is false for an edit from the journal, which may have passed the gate long ago.
func (e *edit) timesOut() bool { return e.droppable() && !e.restored }

// holdExpiry is zero when nothing is held that times out.
func (t *target) holdExpiry() time.Time {
	if i := slices.IndexFunc(t.hold, (*edit).timesOut); i >= 0 {
		return t.hold[i].arrived.Add(t.policy.HoldTimeout)
	}
	return time.Time{}
}

func (m *Machine) expireHold(t *target) {
	if at := t.holdExpiry(); !at.IsZero() && !at.After(m.now) {
		if problem := t.misplaced(); problem != nil {
			for _, e := range extract(&t.hold, func(e *edit) bool { return e.timesOut() && !e.deletes() }) {
				m.refuse(e, *problem) // it keeps its author, and is tried again after the next snapshot
			}
		}
		m.drop(t, extract(&t.hold, (*edit).timesOut), model.DropPending)
	}
}

// enforceByteLimit drops the edits of the largest target until the rest fit. Well
// before that, it stops gathering edits for a commit if Git can take them.
func (m *Machine) enforceByteLimit() {
	for m.retainedBytes() > max(m.settings.ByteLimit, 0) {
		m.dropAll(slices.MaxFunc(m.targets, func(a, b *target) int { return cmp.Compare(a.bytes-a.bytesInFlight, b.bytes-b.bytesInFlight) }))
	}
}

func (m *Machine) shortOfRoom() bool {
	return m.git.healthy() && m.retainedBytes() > m.settings.ByteLimit/2
}

// retainedBytes leaves out the push under way.
func (m *Machine) retainedBytes() (total int64) {
	for _, t := range m.targets {
		total += max(t.bytes-t.bytesInFlight, 0)
	}
	return total
}

func (m *Machine) dropAll(t *target) {
	unpushed := extract(&m.queue.edits, func(e *edit) bool { return e.target() == t && e.droppable() })
	held := slices.Concat(extract(&t.journal.stored, (*edit).droppable), extract(&t.settling, (*edit).droppable), extract(&t.hold, (*edit).droppable))
	switch {
	case t.stalled():
		m.drop(t, held, model.DropDiverged)
	case t.waits():
		m.drop(t, held, model.DropPending)
	default: // they were only passing through
		unpushed = append(unpushed, held...)
	}
	m.drop(t, unpushed, model.DropBytes)
}

// drop counts edits that will get no commit of their own, and arranges for a snapshot
// to make up for them. No snapshot makes up for a deletion, so that stays, without its bytes.
func (m *Machine) drop(t *target, edits []*edit, reason model.DropReason) {
	if len(edits) == 0 {
		return
	}
	remeasure := false
	for _, e := range edits {
		e.save.noteDrop(reason)
		c := e.change.collection
		e.spared = false
		// A diverging object's state lands with the snapshot that clears it,
		// unless that one has been taken already.
		diverging := c.diverged() && c.diverges(e.ID)
		if !diverging || e.deletes() {
			c.owe()
		}
		remeasure = remeasure || diverging && e.deletes()
		if e.deletes() && e.existence() != replaced {
			m.moveTo(e, model.StageUnconfirmed)
			continue
		}
		m.end(e)
	}
	for _, e := range edits {
		for _, earlier := range e.earlier() {
			earlier.incomplete = earlier.incomplete || earlier.op == model.Create && e.change.live != nil && earlier.needsAnotherSnapshot(e.change.live)
		}
		if ch := e.change; ch.live != nil && m.settleReplaced(ch, ch.live) && ch.collection.snapshot != nil {
			m.requestSnapshot(ch.collection) // that one has the old value
		}
	}
	if t.recovery.pending {
		m.noteUnknownPast(t, m.counter) // they may be on the branch already, and no record explains their apply
	}
	if remeasure {
		m.remeasure(t)
	}
	m.count(t, edits, reason, nil)
}

// count reports as dropped those of some edits that have not been yet.
func (m *Machine) count(t *target, edits []*edit, reason model.DropReason, problem *model.Problem) {
	report := model.Dropped{Target: t.id, Reason: reason, Problem: problem}
	for _, e := range edits {
		if e.counted {
			continue
		}
		e.counted = true
		if report.Edits++; e.deletes() {
			report.Deletions++
		} else if e.change.live != nil {
			report.Objects = append(report.Objects, e.change.live)
		}
	}
	if report.Edits > 0 {
		m.hurryJournal(t)
		m.emit(report)
	}
}

func (m *Machine) overflowed(in model.Overflowed) {
	c := m.watched(in.Source)
	if c == nil {
		return
	}
	for _, d := range in.Deletions {
		if e := m.missedDeletion(c, d); e != nil {
			e.counted = true
		}
	}
	for _, e := range c.target.edits(func(e *edit) bool { return e.onItsWay() && e.change.collection == c }) {
		e.markUnseen()
	}
	c.owed, c.lastEdit = true, 0
	m.hurryJournal(c.target)
	m.emit(model.Dropped{Target: in.Target, Reason: model.DropBytes, Edits: in.Edits, Deletions: len(in.Deletions)})
}
