package mirror

import . "backflow.dev/backflow/internal/model"

// Branch returns the branch's status.
func (m *Machine) Branch() BranchStatus {
	g := &m.git
	status := BranchStatus{
		Head: g.head, LastPush: g.lastPush, Reached: g.fetched,
		Contacting: (g.stale || g.refreshing) && g.failures == 0 && g.races == 0,
		FetchErr:   g.fetchErr, PushErr: g.pushErr, RetainedBytes: m.retainedBytes(),
	}
	for _, e := range g.flight.entries() {
		status.RetainedBytes += e.size
	}
	return status
}

// Target returns a target's status, which the caller may change, or false if it is not being mirrored.
func (m *Machine) Target(id TargetID) (TargetStatus, bool) {
	t := m.target(id)
	if t == nil || t.removed {
		return TargetStatus{}, false
	}
	status := TargetStatus{
		Gate: t.gate(), Stalled: t.stalled(), Held: len(t.hold),
		LastCommit: t.lastCommit, PendingPrune: t.pendingPrune(), Apply: m.applyStatus(t), Keeper: t.keeper,
	}
	status.CatchingUp = t.awaitsApplier()
	for e := range m.unpushed(t) {
		if !e.retry {
			status.Unpushed++
		}
	}
	for _, c := range t.collections {
		switch {
		case c.err != nil:
			status.Failing = append(status.Failing, StreamFailure{Collection: c.id, Err: c.err})
		case c.awaiting:
			status.Listing = append(status.Listing, c.id)
		}
		if c.diverged() {
			status.Divergences = append(status.Divergences, c.divergences...)
		}
		for _, id := range sortedIDs(c.refusals) {
			status.Refusals = append(status.Refusals, c.refusals[id].problem)
		}
		for _, id := range sortedIDs(c.sweep.refused) {
			if c.prunable(id) {
				status.Refusals = append(status.Refusals, c.sweep.refused[id].problem)
			}
		}
		sweeping := c.sweep.read != 0 && c.sweep.err == nil || len(c.confirmed()) > 0
		status.CatchingUp = status.CatchingUp || c.pending() || c.owed && c.err == nil && !status.Stalled || sweeping
		status.RetainedDocuments += len(c.sweep.absent)
		if status.SweepErr == nil {
			status.SweepErr = c.sweep.err
		}
	}
	return status, true
}
