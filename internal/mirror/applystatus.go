package mirror

import (
	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func (m *Machine) applyStatus(t *target) *ApplyStatus {
	a := t.applier
	if a == nil {
		return nil
	}
	s := &ApplyStatus{Doubts: t.doubts}
	if t.covered() && a.followsBranch() && a.applied.onBranch {
		s.Commit = a.applied.revision
	}
	unpruned, unrepaired := m.givenUp(t)
	pending := a.applied.at < a.changedAt || a.behind() || t.overwritten() || !a.sure
	switch {
	case a.readErr != nil:
		s.Phase, s.Failure = ApplyUnread, a.readErr.Error()
	case !t.introduced:
		s.Phase = ApplyUnread
	case t.obstacle() != nil:
		s.Phase, s.Obstacle = ApplyObstructed, *t.obstacle()
	case a.held != "" && (pending || a.held == HoldFolder):
		s.Phase, s.Held = ApplyHeld, a.held
	case a.state.Failure != "":
		s.Phase, s.Failure = ApplyFailing, a.state.Failure
	case pending && a.asking.err != nil:
		s.Phase, s.Failure = ApplyFailing, a.asking.err.Error()
	case a.fetched.at < a.changedAt && a.refreshesSpent(), a.catchUpsSpent() && len(unpruned)+len(unrepaired) == 0:
		s.Phase = ApplyUnfollowed
	case a.barredByForeign():
		s.Phase = ApplyForeign
	case len(unpruned) > 0:
		s.Phase, s.Objects = ApplyUnpruned, unpruned
	case len(unrepaired) > 0:
		s.Phase, s.Objects = ApplyUnrepaired, unrepaired
	case !pending:
		if s.Phase = ApplyCurrent; a.state.Run == "" {
			s.Objects = t.strays()
		}
	case !a.state.Automated && a.sure && a.fetched.at >= a.changedAt && !a.behind() && !t.overwritten() && a.state.Run == "":
		s.Phase = ApplyManual
	default:
		s.Phase = ApplyProgressing
	}
	return s
}

// givenUp returns the overwritten edits that are in Git and are not asked for any more.
func (m *Machine) givenUp(t *target) (unpruned, unrepaired []object.ID) {
	for _, id := range sortedIDs(t.window.overwritten) {
		switch c := t.window.overwritten[id]; {
		case !c.unrepairable(t.applier) || c.patientUntil.After(m.now):
		case c.deleted():
			unpruned = append(unpruned, id)
		default:
			unrepaired = append(unrepaired, id)
		}
	}
	return unpruned, unrepaired
}
