package mirror

import (
	"slices"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// pending reports whether the collection is between asking for a snapshot and
// having it on the branch. One whose list fails does not hold up the others.
func (c *collection) pending() bool {
	return c.snapshot != nil || c.awaiting && c.err == nil
}

func (c *collection) diverged() bool {
	return len(c.divergences) > 0 && !c.pending()
}

// stalls reports whether the collection's divergences stop the whole target.
func (c *collection) stalls() bool {
	return len(c.divergences) > 0 &&
		(!c.target.policy.Isolate || slices.ContainsFunc(c.divergences, Problem.WholeFolder))
}

func (c *collection) diverges(id object.ID) bool {
	return slices.ContainsFunc(c.divergences, func(p Problem) bool { return p.Object == id })
}

func (t *target) has(test func(*collection) bool) bool {
	return slices.ContainsFunc(t.collections, test)
}

func (t *target) holding() bool {
	return t.policy.Suspended || t.awaitsApplier() || t.has((*collection).pending)
}

// waits reports whether edits must stay in the hold.
func (t *target) waits() bool {
	return t.holding() || t.cursor.recovering || t.folder == folderMissing || len(t.hold) > 0 && t.hold[0].suspicion != nil
}

func (t *target) stalled() bool {
	return t.has(func(c *collection) bool { return c.stalls() && !c.pending() })
}

func (t *target) gate() Gate {
	switch {
	case t.has((*collection).diverged):
		return GateDiverged
	case t.holding():
		return GatePending
	default:
		return GateOpen
	}
}

// settleHold drops the hold of a stalled target, and releases that of an open one.
func (m *Machine) settleHold(t *target) {
	if len(t.hold) == 0 {
		return
	}
	if t.stalled() {
		m.dropHold(t, DropDiverged)
		return
	}
	if t.waits() {
		return
	}
	passing, isolated := t.hold, []*entry(nil)
	t.hold = nil
	if i := slices.IndexFunc(passing, (*entry).suspected); i >= 0 {
		passing, t.hold = passing[:i], slices.Clone(passing[i:])
	}
	for _, e := range passing {
		if e.collection.diverges(e.edit.ID) {
			isolated = append(isolated, e)
			if e.deletion() {
				m.queue.closeWindowOf(t) // no commit may claim to cover it
			}
			continue
		}
		m.queue.push(e, m.settings)
		e.collection.sweep.wake(e.edit.ID)
	}
	m.drop(t, isolated, DropDiverged)
}

// remeasure asks for the snapshots that can lift a target's divergences.
func (m *Machine) remeasure(t *target) {
	for _, c := range t.collections {
		if c.diverged() {
			m.requestSnapshot(c)
		}
	}
}
