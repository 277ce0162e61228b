package mirror

import (
	"cmp"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// saveGrace is how long a save takes in further edits. One that was made just
// before it comes on another stream, and may arrive just after.
const saveGrace = 500 * time.Millisecond

// save is a request that has no answer yet. The methods that edits call take a nil one.
type save struct {
	model.Save
	target *target
	// takesUntil is zero once the grace is over.
	takesUntil, expires time.Time
	edits               []*edit

	written int
	commit  model.Revision
	dropped model.DropReason
}

func (m *Machine) save(in model.Save) {
	t := m.target(in.Target)
	if t == nil || t.removed {
		m.emit(model.Saved{ID: in.ID, Outcome: model.SaveNoTarget})
		return
	}
	s := &save{Save: in, target: t, takesUntil: m.now.Add(saveGrace), expires: m.now.Add(saveGrace + t.policy.HoldTimeout)}
	m.saves = append(m.saves, s)
	// Of the commits that wait for a push, only the author's last is the one meant.
	var window uint64
	for _, e := range m.queue.edits {
		if s.wants(e) {
			window = e.window
		}
	}
	for _, e := range m.queue.edits {
		if e.window == window {
			s.take(e)
		}
	}
	for _, e := range slices.Concat(t.settling, t.hold) {
		s.take(e)
	}
}

func (s *save) wants(e *edit) bool {
	return e.target() == s.target && e.Author == s.Author && e.timesOut()
}

func (s *save) take(e *edit) {
	if e.save == nil && s.wants(e) {
		e.save, s.edits = s, append(s.edits, e)
	}
}

// offerToSaves lets a save that was asked for a moment ago take an edit that has just arrived.
func (m *Machine) offerToSaves(e *edit) {
	for _, s := range m.saves {
		if s.takesUntil.After(m.now) {
			s.take(e)
		}
	}
}

func (s *save) message() string {
	if s == nil {
		return ""
	}
	return s.Message
}

func (s *save) noteDrop(reason model.DropReason) {
	if s != nil {
		s.dropped = reason
	}
}

func (s *save) noteWritten(commit model.Revision) {
	if s != nil {
		s.written, s.commit = s.written+1, cmp.Or(commit, s.commit)
	}
}

// settleSaves closes the window of each save whose grace is over, and answers those that have ended.
func (m *Machine) settleSaves() {
	m.saves = slices.DeleteFunc(m.saves, func(s *save) bool {
		if s.takesUntil.After(m.now) && !m.stopping {
			return false
		}
		s.takesUntil = time.Time{}
		m.queue.closeWindowOn(func(e *edit) bool { return e.save == s })
		outcome := s.outcome(m.now)
		if outcome != "" {
			m.emit(model.Saved{ID: s.ID, Outcome: outcome, Commit: s.commit, Reason: s.dropped, URL: s.url(), Earlier: outcome == model.SaveProposed && len(s.edits) == 0})
		}
		return outcome != ""
	})
}

// url is that of the pull request with the author's latest edit, or empty.
func (s *save) url() string {
	if edits := s.target.edits(func(e *edit) bool { return e.proposed() && e.Author == s.Author }); len(edits) > 0 {
		return edits[len(edits)-1].proposal.URL
	}
	return ""
}

// outcome is empty while the save goes on.
func (s *save) outcome(now time.Time) model.SaveOutcome {
	t := s.target
	if len(s.edits) == 0 && t.stalled() {
		s.dropped = model.DropDiverged // they were dropped as they came
	}
	// Behind a pending gate, a snapshot may be carrying the author's edits.
	going := slices.ContainsFunc(s.edits, (*edit).droppable) ||
		len(s.edits) == 0 && s.dropped == "" && !t.removed && t.holding()
	switch {
	case going && s.expires.After(now):
		return ""
	case s.dropped != "":
		return model.SaveDropped
	case going:
		return model.SaveTimedOut
	case len(t.edits(func(e *edit) bool {
		return e.shownAs().Waits() && (e.Author == s.Author || e.Author == object.Author{} && e.byPerson())
	})) > 0:
		return model.SaveWaiting
	case s.url() != "":
		return model.SaveProposed
	case s.commit != "":
		return model.SaveCommitted
	case slices.ContainsFunc(s.edits, func(e *edit) bool { return e.stage != model.StageDiscarded && e.op != model.Delete }) && s.written == 0:
		return model.SaveSuperseded
	default:
		return model.SaveNothing
	}
}
