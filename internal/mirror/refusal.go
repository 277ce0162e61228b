package mirror

import (
	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// refusal is an object whose document lags behind because a write was refused.
// It is tried again when the folder or the object changes.
type refusal struct {
	problem Problem
	due     bool
	// before is the last state that Git got in full, or nil to write the whole
	// object. after is the latest state, which arrived as seq.
	before, after *object.Object
	seq           uint64
	// mixed is set once Git has some of the changes between the two.
	mixed bool
}

// skipsTo reports whether an applier may have written between the refusal and
// a later edit. A retry of the two together would mirror that write.
func (r *refusal) skipsTo(e *entry) bool {
	return e.target().applier != nil && (r.after == nil || r.after.ResourceVersion != e.edit.Before.ResourceVersion)
}

func (m *Machine) countRefusal(c *collection, p Problem, deletion bool) {
	report := Dropped{Target: c.target.id, Reason: DropRefused, Edits: 1, Problem: &p}
	if deletion {
		report.Deletions = 1
	}
	m.emit(report)
}

// refuseEdit keeps what it takes to try an edit again. A deletion is left to
// the sweep, which reads the object first and outlasts a restart.
func (m *Machine) refuseEdit(e *entry, p Problem) {
	c, id := e.collection, e.edit.ID
	if !e.retry {
		m.countRefusal(c, p, e.deletion())
	}
	switch r := c.refusals[id]; {
	case c.replaced():
		c.owe()
	case e.deletion():
		delete(c.refusals, id)
		c.remember(e.remains(), e.seq).lacked = true
		c.sweep.refused[id] = &refusal{problem: p}
	case c.sweep.outlived(e): // a retry would bring the document back
	case r == nil:
		c.refusals[id] = &refusal{problem: p, before: e.edit.Before, after: e.edit.After, seq: e.seq}
	case e.retry || e.seq < r.seq:
		r.problem = p
	default:
		// This edit may undo a change that Git has, which no difference would show.
		if r.mixed || e.edit.Before == nil || r.skipsTo(e) {
			r.before = nil
		}
		r.problem, r.after, r.seq = p, e.edit.After, e.seq
	}
	if r := c.refusals[id]; r != nil && e.outdated {
		r.before = nil
	}
}

// editWritten updates an object's refusal after another edit of it has landed.
func (c *collection) editWritten(e *entry) {
	switch r := c.refusals[e.edit.ID]; {
	case r == nil:
	case e.seq < r.seq: // held since before the snapshot that was refused
		r.due = true
	case e.retry || e.deletion() || e.edit.Before == nil:
		delete(c.refusals, e.edit.ID)
	default:
		if r.skipsTo(e) {
			r.before = nil
		}
		r.after, r.seq, r.mixed, r.due = e.edit.After, e.seq, true, true
	}
}

// snapshotRefusals replaces the collection's refusals with a snapshot's. Each
// is counted once, however many snapshots meet it, and not at all if a held
// edit is about to meet it too.
func (m *Machine) snapshotRefusals(c *collection, seq uint64, listed map[object.ID]*object.Object, problems []Problem) {
	earlier, held := c.refusals, lastEdits(c.target.hold)
	c.refusals = map[object.ID]*refusal{}
	for _, p := range problems {
		if earlier[p.Object] == nil && held[p.Object] == nil {
			m.countRefusal(c, p, false)
		}
		c.refusals[p.Object] = &refusal{problem: p, after: listed[p.Object], seq: seq}
	}
}

func (c *collection) wakeRefusals() {
	for _, r := range c.refusals {
		r.due = true
	}
	for _, r := range c.sweep.refused {
		r.due, c.sweep.due = true, true
	}
}

func (c *collection) hasDueRefusal() bool {
	for _, r := range c.refusals {
		if r.due {
			return true
		}
	}
	return false
}

// retryRefused queues the due refusals. Several people may have had a part in
// one, so it has no author. An object with an edit on its way comes due again
// when that is written.
func (m *Machine) retryRefused(t *target) {
	if m.stopping || t.waits() || t.stalled() {
		return
	}
	for _, c := range t.collections {
		if c.owed || c.awaiting || !c.hasDueRefusal() {
			continue
		}
		edited := lastEdits(m.retained(t))
		for _, id := range sortedIDs(c.refusals) {
			r := c.refusals[id]
			retry := r.due && r.after != nil && edited[id] == nil && !c.diverges(id)
			if retry && r.before == nil && t.applier != nil {
				c.owed = true // only a snapshot can tell the applier's values from a person's
				m.requestOwedSnapshots(t)
			} else if retry {
				e := m.newEntry(c, object.Edit{ID: id, Before: r.before, After: r.after})
				// Its bytes are those of the refusal, which is outside the bound.
				e.retry, e.size = true, 0
				m.queue.push(e, m.settings)
			}
			// The edit of a replaced collection does not know of this refusal.
			r.due = r.due && edited[id] != nil && edited[id].collection != c
		}
	}
}
