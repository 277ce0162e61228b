package mirror

import "backflow.dev/backflow/internal/object"

// ApplyPhase is how far an applier is with a target's folder.
type ApplyPhase int

// The phases of an applier.
const (
	ApplyUnread      ApplyPhase = iota // it has not been read yet
	ApplyObstructed                    // see [ApplyStatus.Obstacle]
	ApplyHeld                          // behind the barrier
	ApplyFailing                       // it reports a failure, or a request to it failed
	ApplyUnfollowed                    // it answers, and does not get to the branch's commits
	ApplyForeign                       // a person has to release somebody else's commit
	ApplyUnpruned                      // it brought back a deleted object, and may not prune it
	ApplyUnrepaired                    // an edit is in Git, and applying did not make it live
	ApplyProgressing                   // it is being asked, or will get there by itself
	ApplyManual                        // nothing needs an apply, and it makes none by itself
	ApplyCurrent
)

// ApplyStatus is what the machine knows of a target's applier.
type ApplyStatus struct {
	Phase ApplyPhase
	// Commit is the last that it applied, if that is on the branch.
	Commit   Revision
	Obstacle Obstacle
	Held     HoldReason
	// Failure is the cause of [ApplyFailing], or why it cannot be read.
	Failure string
	// Objects are those of [ApplyUnpruned] and [ApplyUnrepaired]. With [ApplyCurrent]
	// they are live, have no document, and are beyond the applier's pruning.
	Objects []object.ID
	// Doubts counts the withheld changes that a person may have made.
	Doubts int
}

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
