package mirror

import (
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func (m *Machine) applyStatus(t *target) *model.ApplyStatus {
	a := t.applier
	if a == nil {
		return nil
	}
	s := &model.ApplyStatus{}
	if t.covered() && a.followsBranch() && a.applied.onBranch {
		s.Commit = a.applied.revision
	}
	unpruned, unrepaired := m.givenUp(t)
	pending := a.applied.at < a.changedAt || a.behind() || t.undone() || !a.sure
	release, why := t.slowestRelease()
	switch {
	case a.readErr != nil:
		s.Phase, s.Failure = model.ApplyUnread, a.readErr.Error()
	case !t.introduced:
		s.Phase = model.ApplyUnread
	case t.obstacle() != nil:
		s.Phase, s.Obstacle = model.ApplyObstructed, *t.obstacle()
	case a.held != "" && (pending && !a.state.RolledBack || a.held == model.HoldFolder):
		s.Phase, s.Held = model.ApplyHeld, a.held
	case pending && a.state.RolledBack:
		s.Phase = model.ApplyRolledBack
	case pending && a.state.Freeze != "":
		s.Phase, s.Failure = model.ApplyFrozen, a.state.Freeze
	case a.state.Failure != "":
		s.Phase, s.Failure = model.ApplyFailing, a.state.Failure
	case why != model.Hindrance{}:
		s.Phase, s.Release, s.Failure = why.Phase, release, why.Cause
		s.Obstacle = model.Obstacle{Kind: model.ApplierSuspended, Message: why.Cause}
	case pending && a.asking.err != nil && len(unpruned)+len(unrepaired) == 0:
		s.Phase, s.Failure = model.ApplyFailing, a.asking.err.Error()
	case a.fetched.at < a.changedAt && a.refreshesSpent(), a.catchUpsSpent() && len(unpruned)+len(unrepaired) == 0:
		s.Phase = model.ApplyUnfollowed
	case a.barredByForeign():
		s.Phase = model.ApplyForeign
	case !release.IsZero():
		s.Phase, s.Release = model.ApplyProgressing, release
	case a.catchUp() == model.CatchUpNever && (a.undid || len(t.overwritten) > len(unpruned)+len(unrepaired)):
		s.Phase, s.Objects = model.ApplyUnasked, sortedIDs(t.overwritten)
	case len(unpruned) > 0:
		s.Phase, s.Objects = model.ApplyUnpruned, unpruned
	case len(unrepaired) > 0:
		s.Phase, s.Objects = model.ApplyUnrepaired, unrepaired
	case !pending:
		if s.Phase = model.ApplyCurrent; a.state.Run == "" {
			s.Objects = t.strays()
		}
	case m.awaitsSync(a) && a.sure && a.fetched.at >= a.changedAt && !t.undone() && a.state.Run == "" &&
		(!a.behind() || !a.catchesUp() || !a.takesApplies()):
		s.Phase = model.ApplyManual
	default:
		s.Phase = model.ApplyProgressing
	}
	if len(s.Objects) > 0 && s.Phase != model.ApplyCurrent && !t.overwritten[s.Objects[0]].awaitsApplier() {
		s.Release = t.overwritten[s.Objects[0]].release
	}
	return s
}

// awaitsSync reports whether only a person will start an apply. An automated Application
// syncs each commit once at most, and it does not record one that needed no sync.
func (m *Machine) awaitsSync(a *applier) bool {
	return !a.state.Automated || a.state.Drifted && m.now.Sub(a.fetchSeen) > recordPatience
}

// givenUp returns the overwritten edits that are in Git and are not asked for any more.
func (m *Machine) givenUp(t *target) (unpruned, unrepaired []object.ID) {
	for _, id := range sortedIDs(t.overwritten) {
		switch c := t.overwritten[id]; {
		case !c.unrepairable(t.applier) || c.repair.patientUntil.After(m.now):
		case c.deletion() != nil:
			unpruned = append(unpruned, id)
		default:
			unrepaired = append(unrepaired, id)
		}
	}
	return unpruned, unrepaired
}
