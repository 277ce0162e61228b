package mirror

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// pending reports whether the collection is between asking for a snapshot and
// having it on the branch. One whose list fails does not hold up the others.
func (c *collection) pending() bool {
	return c.snapshot != nil || c.awaiting && c.err == nil
}

// hasGap reports whether the stream may have missed something that the next list will show.
func (c *collection) hasGap() bool { return c.awaiting || c.owed }

func (c *collection) diverged() bool {
	return len(c.divergences) > 0 && !c.pending()
}

// stalls reports whether the collection's divergences stop the whole target.
func (c *collection) stalls() bool {
	return len(c.divergences) > 0 &&
		(!c.target.policy.Isolate || slices.ContainsFunc(c.divergences, model.Problem.WholeFolder))
}

func (c *collection) diverges(id object.ID) bool {
	return slices.ContainsFunc(c.divergences, func(p model.Problem) bool { return p.Object == id })
}

func (t *target) has(test func(*collection) bool) bool {
	return slices.ContainsFunc(t.collections, test)
}

func (t *target) holding() bool {
	return t.policy.Suspended || t.policy.AwaitsRender || t.awaitsApplier() || t.has((*collection).pending)
}

// waits reports whether edits must stay in the hold.
func (t *target) waits() bool {
	return t.holding() || t.recovery.pending || t.folder == folderMissing || t.moved
}

func (t *target) stalled() bool {
	return t.has(func(c *collection) bool { return c.stalls() && !c.pending() })
}

// misplaced returns the problem of a target whose folder was last found gone, or nil. Its path is most
// likely about to follow the folder, so its edits are not dropped.
func (t *target) misplaced() *model.Problem {
	for _, c := range t.collections {
		if i := slices.IndexFunc(c.divergences, func(p model.Problem) bool { return p.Lacks == model.LacksPath }); i >= 0 {
			return &c.divergences[i]
		}
	}
	return nil
}

func (t *target) gate() model.Gate {
	switch {
	case t.has((*collection).diverged):
		return model.GateDiverged
	case t.holding():
		return model.GatePending
	default:
		return model.GateOpen
	}
}

// hold puts an edit into its target's hold, at the place of its arrival.
func (m *Machine) hold(e *edit) {
	t := e.target()
	m.moveTo(e, model.StageHeld)
	i, _ := slices.BinarySearchFunc(t.hold, e, bySeq)
	t.hold = slices.Insert(t.hold, i, e)
}

// settleHold drops the hold of a stalled target, and releases that of an open one.
// A deletion whose inquiry takes long then holds up only the edits of its own object.
func (m *Machine) settleHold(t *target) {
	t.passAt = time.Time{}
	switch {
	case len(t.hold) == 0:
		return
	case t.stalled() && t.misplaced() != nil:
		return
	case t.stalled():
		m.drop(t, extract(&t.hold, (*edit).droppable), model.DropDiverged)
		return
	case t.waits():
		return
	}
	var (
		kept, isolated []*edit
		overdue        bool
	)
	held, blocked, removals := t.hold, map[*change]bool{}, m.pendingRemovals(t)
	t.hold = nil
	for i, e := range held {
		if at := e.arrived.Add(inquiryPatience); e.inquiry != nil && at.After(m.now) && !m.stopping {
			if t.passAt = at; len(kept) == 0 {
				kept = held[i:]
			} else {
				kept = append(kept, held[i:]...)
			}
			break
		}
		switch diverges := e.change.collection.diverges(e.ID); {
		case diverges && e.droppable():
			isolated = append(isolated, e)
		case diverges || e.inquiry != nil || blocked[e.change] || len(t.journal.stored) > 0 && e.change.has((*edit).stored):
			kept, blocked[e.change] = append(kept, e), true
		default:
			m.release(e, removals)
			overdue = overdue || e.spared && !e.deletes()
		}
	}
	if overdue {
		m.queue.closeWindow() // a snapshot is not complete without them
	}
	m.drop(t, isolated, model.DropDiverged)
	t.hold = kept
}

// remeasure asks for the snapshots that can lift a target's divergences.
func (m *Machine) remeasure(t *target) {
	for _, c := range t.collections {
		if c.diverged() {
			m.requestSnapshot(c)
		}
	}
}
