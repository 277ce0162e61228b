package mirror

import (
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
)

// saveGrace is how long a save takes in further edits. One that was made just
// before it comes on another stream, and may arrive just after.
const saveGrace = 500 * time.Millisecond

// save is a request that has no answer yet. The methods that entries call take a nil one.
type save struct {
	Save
	target *target
	// takesUntil is zero once the grace is over.
	takesUntil, expires time.Time
	entries             []*entry

	written int
	commit  Revision
	dropped DropReason
}

func (m *Machine) onSave(in Save) {
	t := m.target(in.Target)
	if t == nil || t.removed {
		m.emit(Saved{ID: in.ID, Outcome: SaveNoTarget})
		return
	}
	s := &save{Save: in, target: t, takesUntil: m.now.Add(saveGrace), expires: m.now.Add(saveGrace + t.policy.HoldTimeout)}
	m.saves = append(m.saves, s)
	// Of the commits that wait for a push, only the author's last is the one meant.
	var window uint64
	for _, e := range m.queue.entries {
		if s.wants(e) {
			window = e.window
		}
	}
	for _, e := range m.queue.entries {
		if e.window == window {
			s.take(e)
		}
	}
	for _, e := range t.hold {
		s.take(e)
	}
}

func (s *save) wants(e *entry) bool {
	return e.target() == s.target && e.edit.Author == s.Author && !e.retry && !e.replayed
}

func (s *save) take(e *entry) {
	if e.save == nil && s.wants(e) {
		e.save, s.entries = s, append(s.entries, e)
	}
}

// offerToSaves is for an edit that has just arrived.
func (m *Machine) offerToSaves(e *entry) {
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

func (s *save) noteDrop(reason DropReason) {
	if s != nil {
		s.dropped = reason
	}
}

func (s *save) noteCommit(edits int, commit Revision) {
	if s != nil {
		if s.written += edits; commit != "" {
			s.commit = commit
		}
	}
}

// settleSaves closes the window of each save whose grace is over, and answers those that have ended.
func (m *Machine) settleSaves() {
	m.saves = slices.DeleteFunc(m.saves, func(s *save) bool {
		if s.takesUntil.After(m.now) && !m.stopping {
			return false
		}
		s.takesUntil = time.Time{}
		if slices.ContainsFunc(m.queue.openWindow(), func(e *entry) bool { return e.save == s }) {
			m.queue.closeWindow()
		}
		outcome := s.outcome(m.now)
		if outcome != "" {
			m.emit(Saved{ID: s.ID, Outcome: outcome, Commit: s.commit, Reason: s.dropped})
		}
		return outcome != ""
	})
}

// outcome is empty while the save goes on.
func (s *save) outcome(now time.Time) SaveOutcome {
	t := s.target
	if len(s.entries) == 0 && t.stalled() {
		s.dropped = DropDiverged // they were dropped as they came
	}
	// Behind a pending gate, a snapshot may be carrying the author's edits.
	waiting := slices.ContainsFunc(s.entries, func(e *entry) bool { return !e.settled }) ||
		len(s.entries) == 0 && s.dropped == "" && !t.removed && t.holding()
	switch {
	case waiting && s.expires.After(now):
		return ""
	case s.dropped != "":
		return SaveDropped
	case waiting:
		return SaveTimedOut
	case s.commit != "":
		return SaveCommitted
	case s.written < len(s.entries):
		return SaveSuperseded
	default:
		return SaveNothing
	}
}
