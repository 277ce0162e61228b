package mirror

import "backflow.dev/backflow/internal/object"

// refusal is an object whose document lags behind because a write was refused.
// It is tried again when the folder or the object changes.
type refusal struct {
	problem Problem
	// edit leads from the last state that Git got to the latest one.
	edit object.Edit
	due  bool
}

func (m *Machine) refuse(c *collection, edit object.Edit, p Problem, counted bool) {
	if earlier := c.refusals[edit.ID]; earlier != nil && edit.Before != nil && edit.After != nil {
		edit.Before = earlier.edit.Before
	}
	c.refusals[edit.ID] = &refusal{problem: p, edit: edit}
	if counted {
		report := Dropped{Target: c.target.id, Reason: DropRefused, Edits: 1, Problem: &p}
		if edit.After == nil {
			report.Deletions = 1
		}
		m.emit(report)
	}
}

// editWritten updates an object's refusal after a later edit of it has landed.
func (c *collection) editWritten(e *entry) {
	r := c.refusals[e.edit.ID]
	switch {
	case r == nil:
	case e.retry || e.deletion() || e.edit.Before == nil:
		delete(c.refusals, e.edit.ID)
	default:
		r.edit.After, r.due = e.edit.After, true
	}
}

// snapshotRefusals replaces the collection's refusals with a snapshot's.
// Each is counted once, however many snapshots meet it.
func (m *Machine) snapshotRefusals(c *collection, listed map[object.ID]*object.Object, problems []Problem) {
	earlier := c.refusals
	c.refusals = map[object.ID]*refusal{}
	for id, r := range earlier {
		if _, exists := listed[id]; !exists && r.edit.After == nil {
			c.refusals[id] = r // a snapshot does not make up for a deletion
		}
	}
	for _, p := range problems {
		m.refuse(c, object.Edit{ID: p.Object, After: listed[p.Object]}, p, earlier[p.Object] == nil)
	}
}

func (t *target) wakeRefusals() {
	for _, c := range t.collections {
		for _, r := range c.refusals {
			r.due = true
		}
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

// retryRefused queues the due refusals of objects that have no edit on its
// way. Several people may have had a part in one, so it has no author.
func (m *Machine) retryRefused(t *target) {
	if m.stopping || t.waits() || t.stalled() {
		return
	}
	for _, c := range t.collections {
		if c.owed || c.awaiting || !c.hasDueRefusal() {
			continue
		}
		edited := objectsOf(m.retained(t), c)
		for _, id := range sortedIDs(c.refusals) {
			r := c.refusals[id]
			if r.due && !edited[id] && !c.diverges(id) {
				e := m.newEntry(c, object.Edit{ID: id, Before: r.edit.Before, After: r.edit.After})
				// Its bytes are those of the refusal, which is outside the bound.
				e.retry, e.size = true, 0
				m.queue.push(e, m.settings)
				r.due = false
			}
		}
	}
}
