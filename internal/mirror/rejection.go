package mirror

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/model"
)

// A host rejects a push as a whole, so ever smaller ones are sent until a single
// edit is to blame. Whether the host objects to that edit, or takes no commit at
// all, shows only when it accepts another. Until then the branch counts as
// failing, and the rejected edits are tried again in turn.

func (m *Machine) pushRejected(f *flight) {
	g := &m.git
	// The places, among the push's edits, of those that changed a file.
	var changed []int
	edits, snapshots := slices.DeleteFunc(f.edits(), (*edit).proposed), false
	place := 0
	for w, v := range f.writes() {
		snapshots = snapshots || w.snapshot != nil && v.Changed
		for _, e := range w.edits {
			if e.proposed() {
				continue
			}
			if e.rejectedAt = cmp.Or(e.rejectedAt, m.next()); v.Changed {
				changed = append(changed, place)
			}
			place++
		}
	}
	m.requeueFlight()
	g.races = 0
	switch {
	case len(changed) > 1 || len(changed) == 1 && snapshots:
		g.batch = changed[(len(changed)-1)/2] + 1
	case len(changed) == 1:
		m.blame(edits[changed[0]], f.result.Err)
	case !m.splitSnapshots(f):
		g.batch, g.pushErr = 1, f.result.Err
		m.gitFailed()
	}
}

func (m *Machine) blame(e *edit, words error) {
	g := &m.git
	if e.stage != model.StageQueued {
		return
	}
	m.wait(e, model.ReasonRejected, model.Problem{Object: e.ID, Reason: words.Error()})
	if g.rejected = without(g.rejected, e); e.rejectedAt > g.acceptedAt {
		g.rejected, g.pushErr = append(g.rejected, e), words
		m.gitFailed()
	}
}

// splitSnapshots turns what rejected snapshots would have written into an edit for
// each object, and reports whether there was any. The snapshot that makes a missing
// folder is tried again without those, and keeps what the applier could prune.
func (m *Machine) splitSnapshots(f *flight) (split bool) {
	for i, commit := range f.commits {
		t, verdicts := commit.writes[0].collection.target, slices.Clone(f.result.Commits[i].Verdicts)
		if commit.writes[0].snapshot == nil {
			continue
		}
		for j, w := range commit.writes {
			written := verdicts[j].Written
			verdicts[j].Changed, verdicts[j].Written, verdicts[j].Added = false, nil, 0
			if w.collection.snapshot != w.snapshot {
				split = true // a later one takes its place
				continue
			}
			listed := index(w.snapshot.contents)
			for _, id := range written {
				if ch := t.changes[id]; t.folder == folderMissing && (t.applier.hasApplied(id) || ch != nil && ch.has((*edit).onItsWay)) {
					continue
				}
				e := m.restate(w.collection, id, listed[id])
				if e != nil {
					m.hold(e)
				}
				split = split || e != nil || t.folder != folderMissing
			}
		}
		if t.folder != folderMissing {
			m.snapshotsLanded(commit, verdicts)
		}
	}
	return split
}

// pushAccepted ends a run of failures, unless all that the host has taken was a push with no commit.
func (m *Machine) pushAccepted(f *flight) {
	g := &m.git
	g.races = 0
	if g.batch *= 2; g.batch > len(m.queue.edits) {
		g.batch = 0
	}
	if m.forgetRejected(); f.result.Head != f.base || len(f.proposed) > 0 {
		g.lastPush, g.acceptedAt = m.now, m.next()
		for _, e := range g.rejected {
			m.retryRejected(e)
		}
		g.rejected = nil
	}
	if len(g.rejected) == 0 {
		g.pushErr, g.failures = nil, 0
	}
}

// forgetRejected also ends the tries of an edit that a controller or a doubted write has changed, since the host may
// have objected to the value that is gone.
func (m *Machine) forgetRejected() {
	m.git.rejected = slices.DeleteFunc(m.git.rejected, func(e *edit) bool {
		return e.shownAs() != model.ReasonRejected || slices.ContainsFunc(e.later(), e.isTakenOverBy)
	})
}

// probeHost tries the next rejected edit when nothing else is there to try.
func (m *Machine) probeHost() {
	g := &m.git
	m.forgetRejected()
	if len(g.rejected) == 0 || g.job != 0 || g.retryAt.After(m.now) || m.stopping || len(m.queue.edits) > 0 ||
		slices.ContainsFunc(m.targets, func(t *target) bool { return len(m.dueSnapshots(t)) > 0 }) {
		return
	}
	for _, e := range slices.Clone(g.rejected) {
		if !slices.ContainsFunc(g.rejected, (*edit).wanted) {
			m.retryRejected(e)
			m.forgetRejected()
		}
	}
}

func (m *Machine) retryRejected(e *edit) {
	if e.waitsAs(model.ReasonRejected) && e.writable() {
		m.resume(e)
	}
}

func (e *edit) isTakenOverBy(later *edit) bool {
	return later.setAside() && later.doubted() && slices.ContainsFunc(e.fields, func(f field) bool {
		return f.state != live && slices.ContainsFunc(later.deltas(), f.Touches)
	})
}
