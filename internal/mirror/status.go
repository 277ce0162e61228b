package mirror

import (
	"cmp"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Branch returns the branch's status.
func (m *Machine) Branch() model.BranchStatus {
	g := &m.git
	status := model.BranchStatus{
		Head: g.head, LastPush: g.lastPush, Reached: g.fetched,
		Contacting: (g.stale || g.refreshing) && g.failures == 0 && g.races == 0,
		FetchErr:   g.fetchErr, PushErr: cmp.Or(g.pushErr, g.reviewErr),
	}
	for _, t := range m.targets {
		status.RetainedBytes += t.bytes
	}
	return status
}

// Target returns a target's status, which the caller may change, or false if it is not being mirrored.
func (m *Machine) Target(id model.TargetID) (model.TargetStatus, bool) {
	t := m.target(id)
	if t == nil || t.removed {
		return model.TargetStatus{}, false
	}
	status := model.TargetStatus{
		Gate: t.gate(), Stalled: t.stalled(), CatchingUp: t.awaitsApplier() || t.policy.AwaitsRender, LastCommit: t.lastCommit,
		Pending: pendingOf(m.shown(t)), PendingPrune: t.pendingPrune(), Apply: m.applyStatus(t),
	}
	refusals := map[object.ID]model.Problem{}
	for _, e := range t.edits((*edit).unpushed) {
		switch {
		case e.shownAs() == model.ReasonRefused:
			refusals[e.ID] = e.problem
		case !e.droppable():
			status.CatchingUp = status.CatchingUp || e.stage == model.StageQueued && e.reason == ""
		case e.stage == model.StageQueued:
			status.Unpushed++
		default:
			status.Held++
		}
	}
	for _, id := range sortedIDs(refusals) {
		status.Refusals = append(status.Refusals, refusals[id])
	}
	for _, c := range t.collections {
		switch {
		case c.err != nil:
			status.Failing = append(status.Failing, model.StreamFailure{Collection: c.id, Err: c.err})
		case c.awaiting:
			status.Listing = append(status.Listing, c.id)
		}
		if c.diverged() {
			status.Divergences = append(status.Divergences, c.divergences...)
		}
		confirming := c.confirming.id != 0 && c.confirming.err == nil
		status.CatchingUp = status.CatchingUp || c.pending() || c.owed && c.err == nil && !status.Stalled || confirming
		status.RetainedDocuments += len(c.absent)
		status.SweepErr = cmp.Or(status.SweepErr, c.confirming.err)
	}
	return status, true
}
