package mirror

import (
	"cmp"
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
)

// holdExpiry is zero when nothing is held.
func (t *target) holdExpiry() time.Time {
	if len(t.hold) == 0 {
		return time.Time{}
	}
	return t.hold[0].arrived.Add(t.policy.HoldTimeout)
}

func (m *Machine) expireHold(t *target) {
	if len(t.hold) > 0 && t.waits() && !t.holdExpiry().After(m.now) {
		m.dropHold(t, DropPending)
	}
}

// enforceByteLimit drops the edits of the largest target until the rest fit.
func (m *Machine) enforceByteLimit() {
	for m.retainedBytes() > max(m.settings.ByteLimit, 0) {
		m.dropAll(slices.MaxFunc(m.targets, func(a, b *target) int { return cmp.Compare(a.bytes, b.bytes) }))
	}
}

func (m *Machine) retainedBytes() int64 {
	var total int64
	for _, t := range m.targets {
		total += t.bytes
	}
	return total
}

func (m *Machine) dropAll(t *target) {
	var unpushed []*entry
	m.queue.entries, unpushed = extract(m.queue.entries, func(e *entry) bool { return e.target() == t })
	switch {
	case t.stalled():
		m.dropHold(t, DropDiverged)
	case t.waits():
		m.dropHold(t, DropPending)
	default: // they were only passing through
		unpushed, t.hold = append(unpushed, t.hold...), nil
	}
	m.drop(t, unpushed, DropBytes)
}

func (m *Machine) dropHold(t *target, reason DropReason) {
	held := t.hold
	t.hold = nil
	m.drop(t, held, reason)
}

// drop counts entries that were taken from the hold or the queue, remembers
// the deletions among them, and arranges for a snapshot to make up for them.
func (m *Machine) drop(t *target, entries []*entry, reason DropReason) {
	if len(entries) == 0 {
		return
	}
	report := Dropped{Target: t.id, Reason: reason}
	remeasure := false
	for _, e := range entries {
		if e.deletion() {
			e.rememberDeletion()
		}
		e.intent.forfeit()
		e.save.noteDrop(reason)
		e.release()
		c := e.collection
		// A diverging object's state lands with the snapshot that clears it,
		// unless that one has been taken already.
		diverging := c.diverged() && c.diverges(e.edit.ID)
		if !diverging || e.deletion() {
			c.owe()
		}
		remeasure = remeasure || diverging && e.deletion()
		if !e.retry {
			report.Edits++
			if e.deletion() {
				report.Deletions++
			}
		}
	}
	if remeasure {
		m.remeasure(t)
	}
	t.cursor.hurry()
	if report.Edits > 0 {
		m.emit(report)
	}
}

// remains is what is remembered of a deletion that did not reach Git.
func (e *entry) remains() Deletion {
	return Deletion{Object: e.edit.ID, Version: e.edit.ResourceVersion}
}

// release ends the retention of an entry that was held or queued. Unless it
// was forfeited, Git has its outcome.
func (e *entry) release() {
	e.settled = true
	e.target().bytes -= e.size
	e.intent.land()
	e.clearSuspicion()
}

// releaseIf lets go of the entries that pass the test, and returns the rest.
func releaseIf(entries []*entry, test func(*entry) bool) []*entry {
	rest, taken := extract(entries, test)
	for _, e := range taken {
		e.release()
	}
	return rest
}

func (m *Machine) onOverflowed(in Overflowed) {
	c := m.watched(in.Source)
	if c == nil {
		return
	}
	for _, d := range in.Deletions {
		c.remember(d, m.next())
	}
	c.owed, c.gapAt = true, m.counter
	c.target.cursor.hurry()
	m.emit(Dropped{Target: in.Target, Reason: DropBytes, Edits: in.Edits, Deletions: len(in.Deletions)})
}
