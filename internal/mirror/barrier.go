package mirror

import (
	"iter"
	"slices"

	"backflow.dev/backflow/internal/model"
)

type folderState int

const (
	folderUnknown folderState = iota
	folderPresent
	folderMissing
	// folderProposed is missing too, but its snapshots are on their way into a pull request, which later edits join.
	folderProposed
)

// foldersSeen has a snapshot make each folder that has gone missing. Edits wait
// for that: alone they would make a folder that has the applier prune the rest.
func (m *Machine) foldersSeen(exists map[model.TargetID]bool) {
	for _, t := range m.targets {
		found, told := exists[t.id]
		switch {
		case !told || t.applier == nil:
		case found:
			t.folder = folderPresent
		case t.folder < folderMissing:
			t.folder = folderMissing
			queued := extract(&m.queue.edits, func(e *edit) bool { return e.target() == t })
			for _, e := range queued {
				m.hold(e)
			}
			m.snapshotTheRest(t)
		}
	}
}

// completeSnapshots keeps a missing folder from being made of some collections
// alone. If the last snapshots had nothing to write, a later edit brings new ones.
func (m *Machine) completeSnapshots(t *target) {
	if t.folder != folderMissing {
		return
	}
	unlisted := func(e *edit) bool {
		c := e.change.collection
		return c.watching && e.op != model.Restate && e.seq > uint64(c.generation)
	}
	if t.has((*collection).pending) || !t.stalled() && slices.ContainsFunc(t.hold, unlisted) {
		m.snapshotTheRest(t)
	}
}

func (m *Machine) snapshotTheRest(t *target) {
	for _, c := range t.collections {
		if !c.awaiting && c.snapshot == nil {
			m.requestSnapshot(c)
		}
	}
}

// unsettled says why an apply could undo what is live in a target, or is empty.
// A failed, diverged or suspended target has nothing to wait for but its folder.
func (t *target) unsettled() model.HoldReason {
	waiting := !t.introduced || t.moved || t.policy.AwaitsRender || t.folder == folderUnknown || t.has((*collection).pending)
	switch {
	case t.barred != nil:
		return ""
	case t.folder >= folderMissing:
		return model.HoldFolder
	case waiting && t.repointed:
		return model.HoldReplaced
	case waiting:
		return model.HoldSnapshots
	}
	return ""
}

// reach returns those of some targets that a request to the applier may have applied.
// Until an applier has been read, it may share the source of any other of its kind.
func (a *applier) reach(targets []*target) iter.Seq[*target] {
	return func(yield func(*target) bool) {
		for _, t := range targets {
			other := t.applier
			shares := a.state.Source != "" && other != nil && (!other.observed || other.state.Source == a.state.Source) && other.id.Tool == a.id.Tool
			if (other == a || shares) && !yield(t) {
				return
			}
		}
	}
}

// barrier is what may hold appliers during one step.
type barrier struct {
	unsettled []*target
	// absent is an expected target that is not set, if any.
	absent model.TargetID
}

func (m *Machine) findBarrier() (b barrier) {
	for _, t := range m.targets {
		if t.held = ""; t.applier != nil {
			t.held = t.unsettled()
			t.repointed = t.repointed && t.held != ""
		}
		if t.held != "" {
			b.unsettled = append(b.unsettled, t)
		}
	}
	for _, id := range m.expected {
		if t := m.target(id); t == nil || t.removed || t.applier == nil {
			b.absent = id
			break
		}
	}
	return b
}

// raiseBarrier reports whether the applier is held.
func (m *Machine) raiseBarrier(a *applier, b barrier) bool {
	for t := range a.reach(b.unsettled) {
		return m.setBarrier(a, t.held, t.id)
	}
	if b.absent != "" {
		return m.setBarrier(a, model.HoldSnapshots, b.absent)
	}
	return m.setBarrier(a, "", "")
}

func (m *Machine) setBarrier(a *applier, reason model.HoldReason, t model.TargetID) bool {
	if reason != a.held {
		m.emit(model.Held{Applier: a.id, Reason: reason, Target: t})
		a.held = reason
	}
	return reason != ""
}
