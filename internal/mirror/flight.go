package mirror

import (
	"cmp"
	"slices"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// maxCommitsPerPush keeps the push after a long outage within a server's patience.
const maxCommitsPerPush = 500

// flight is one attempt to push.
type flight struct {
	base    Revision
	commits []plannedCommit
	result  Published
}

// plannedCommit is a [Commit] with the state behind each of its writes.
type plannedCommit struct {
	Commit
	writes []plannedWrite
	// edits also has the deletions that the prune mode keeps from being written.
	edits []*entry
}

type plannedWrite struct {
	collection *collection
	entry      *entry
	snapshot   *snapshot
	// deferred objects were left out of the snapshot, for their held edits to write.
	deferred []object.ID
}

// mayBeUndone reports whether the applier may have undone a write that is in no apply window.
func (w plannedWrite) mayBeUndone() bool {
	switch c := w.collection; {
	case w.entry != nil:
		return w.entry.retry || w.entry.settled
	case w.snapshot != nil:
		return c.appliedAt > w.snapshot.seq
	default:
		return c.appliedAt > c.sweep.confirmedAt
	}
}

func (p *plannedCommit) add(w Write, state plannedWrite) {
	w.Source = state.collection.source()
	p.Writes, p.writes = append(p.Writes, w), append(p.writes, state)
}

func (f *flight) entries() []*entry {
	if f == nil {
		return nil
	}
	var entries []*entry
	for _, c := range f.commits {
		entries = append(entries, c.edits...)
	}
	return entries
}

func (f *flight) involves(t *target) bool {
	return f != nil && slices.ContainsFunc(f.commits, func(c plannedCommit) bool {
		return slices.ContainsFunc(c.Writes, func(w Write) bool { return w.Target == t.id })
	})
}

// publish starts a push if anything is due: the closed windows in order, then
// each target's snapshots and sweeps.
func (m *Machine) publish() bool {
	f := &flight{base: m.git.head}
	for _, window := range m.queue.takeWindows(maxCommitsPerPush) {
		f.commits = append(f.commits, planEdits(window))
	}
	for _, t := range m.targets {
		for _, commit := range []plannedCommit{m.planSnapshots(t), m.planSweeps(t)} {
			if len(commit.Writes) > 0 {
				f.commits = append(f.commits, commit)
			}
		}
	}
	if len(f.commits) == 0 {
		return false
	}
	for _, e := range f.entries() {
		e.target().bytes -= e.size
	}
	m.git.job, m.git.flight = Job(m.next()), f
	publish := Publish{Job: m.git.job}
	for _, c := range f.commits {
		publish.Commits = append(publish.Commits, c.Commit)
	}
	m.emit(publish)
	return true
}

func planEdits(window []*entry) plannedCommit {
	p := plannedCommit{Commit: Commit{Author: window[0].edit.Author, Message: window[0].save.message()}, edits: window}
	type run struct{ index, gaps int }
	runs := map[*collection]run{}
	for _, e := range window {
		c, version := e.collection, e.edit.ResourceVersion
		if !e.deletion() || c.target.policy.Prune != PruneNever {
			p.add(Write{Edit: &e.edit, Outdated: e.outdated}, plannedWrite{collection: c, entry: e})
		}
		switch r, begun := runs[c]; {
		case e.retry:
		case begun && r.gaps == e.gaps:
			p.Covers[r.index].Last = version
		default:
			runs[c] = run{index: len(p.Covers), gaps: e.gaps}
			p.Covers = append(p.Covers, Coverage{Source: c.source(), First: version, Last: version})
		}
	}
	return p
}

func (m *Machine) planSnapshots(t *target) plannedCommit {
	p := plannedCommit{Commit: Commit{Isolate: t.policy.Isolate}}
	due := m.dueSnapshots(t)
	if len(due) > 0 && t.applier.followsBranch() {
		p.Applied = slices.MinFunc(due, func(a, b *collection) int { return cmp.Compare(a.generation, b.generation) }).appliedBefore
	}
	for _, c := range due {
		contents, deferred := c.deferRuns()
		p.add(Write{Snapshot: &contents}, plannedWrite{collection: c, snapshot: c.snapshot, deferred: deferred})
	}
	return p
}

func (m *Machine) planSweeps(t *target) plannedCommit {
	var p plannedCommit
	for _, c := range t.collections {
		ids := c.confirmed()
		if len(ids) == 0 || m.queue.hasBefore(t, c.sweep.confirmedAt) {
			continue
		}
		p.add(Write{Sweep: ids}, plannedWrite{collection: c})
		if last := c.lastDeletionIfAllIn(ids); last != "" && len(t.hold) == 0 {
			p.Covers = append(p.Covers, Coverage{Source: c.source(), Last: last})
		}
	}
	return p
}

// lastDeletionIfAllIn returns the version of the newest remembered deletion,
// provided that the sorted ids leave none of them out.
func (c *collection) lastDeletionIfAllIn(ids []object.ID) string {
	var last string
	for id, d := range c.sweep.deleted {
		if _, found := slices.BinarySearchFunc(ids, id, object.ID.Compare); !found {
			return ""
		}
		if last == "" || notAfter(last, d.version) {
			last = d.version
		}
	}
	return last
}

// recall returns the edits of the current flight to the front of the queue.
func (m *Machine) recall() {
	entries := m.git.flight.entries()
	for _, e := range entries {
		e.target().bytes += e.size
	}
	if len(entries) > 0 {
		m.queue.entries = append(entries, m.queue.entries...)
	}
	m.git.flight = nil
}

// land settles a recalled flight that the branch turned out to contain.
func (m *Machine) land(f *flight) {
	m.extendLine(f.result.Head)
	for i, commit := range f.commits {
		m.commitLanded(commit, f.result.Commits[i])
		if len(commit.edits) > 0 {
			commit.edits[0].save.noteCommit(len(commit.edits), f.result.Commits[i].Revision)
		}
		m.editsLanded(commit, f.result.Commits[i].Verdicts)
	}
	// Snapshots and sweeps come last in a push, and look at the edits that are left.
	m.queue.entries = slices.DeleteFunc(m.queue.entries, func(e *entry) bool { return e.settled })
	for i, commit := range f.commits {
		switch verdicts := f.result.Commits[i].Verdicts; {
		case len(commit.edits) > 0:
		case commit.Writes[0].Snapshot != nil:
			m.snapshotsLanded(commit.Commit, commit.writes, verdicts)
		default:
			for j, w := range commit.writes {
				m.sweepLanded(w.collection, commit.Writes[j].Sweep, verdicts[j])
			}
		}
	}

	g := &m.git
	g.pushErr, g.failures, g.races = nil, 0, 0
	if f.result.Head != f.base {
		g.lastPush = m.now
	}
}

func (m *Machine) editsLanded(commit plannedCommit, verdicts []Verdict) {
	verdictOf := make(map[*entry]Verdict, len(verdicts))
	for i, w := range commit.writes {
		verdictOf[w.entry] = verdicts[i]
	}
	for _, e := range commit.edits {
		if e.settled {
			continue // dropped while the push was in doubt
		}
		c := e.collection
		v, written := verdictOf[e]
		if len(v.Diverged) > 0 {
			c.divergences = v.Diverged
			m.drop(c.target, []*entry{e}, DropDiverged)
			continue
		}
		if !written || v.Elsewhere && !v.Changed || len(v.Refused) > 0 {
			e.intent.forfeit()
		} else if v.Elsewhere {
			e.intent.contest() // the apply will replace the object
		}
		if v.Changed && (e.edit.Before == nil || v.Elsewhere) {
			c.target.noteAhead()
		}
		if v.Changed && !e.deletion() {
			m.noteKeeper(c.target, e.edit.After)
		}
		if e.deferred || e.overtaken && v.Changed {
			c.owe()
		}
		e.release()
		c.target.cursor.hurry()
		c.sweep.editLanded(e, written)
		if len(v.Refused) > 0 {
			m.refuseEdit(e, v.Refused[0])
			e.save.noteDrop(DropRefused)
		} else {
			c.editWritten(e)
		}
	}
}

// commitLanded tells each target that a commit changed its folder.
func (m *Machine) commitLanded(commit plannedCommit, result CommitResult) {
	if result.Revision == "" {
		return
	}
	var reports []Committed
	for i, w := range commit.writes {
		v, t := result.Verdicts[i], w.collection.target
		// A push that was given up may land after its target has retired.
		if !v.Changed || m.target(t.id) != t {
			continue
		}
		at := slices.IndexFunc(reports, func(r Committed) bool { return r.Target == t.id })
		if at < 0 {
			at, reports = len(reports), append(reports, Committed{Target: t.id, Revision: result.Revision})
		}
		if w.entry != nil && !w.entry.retry {
			reports[at].Waits = append(reports[at].Waits, m.now.Sub(w.entry.arrived))
		}
		reports[at].Replaced = append(reports[at].Replaced, v.Replaced...)
		t.lastCommit = result.Revision
		m.noteChange(t, w.entry == nil)
		if w.mayBeUndone() {
			t.noteAhead()
		}
		t.cursor.hurry()
	}
	for _, r := range reports {
		m.emit(r)
	}
}
