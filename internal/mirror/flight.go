package mirror

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
)

// maxCommitsPerPush keeps the push after a long outage within a server's patience.
const maxCommitsPerPush = 500

// flight is one attempt to push, with the edits and snapshots that are in flight.
type flight struct {
	job     model.Job
	base    model.Revision
	commits []plannedCommit
	checks  []*edit
	result  model.Published
	// proposal is set for a push to its side branch, which replans asks to plan again. proposed are the edits that have joined it.
	proposal *proposal
	replans  bool
	proposed []*edit
}

// plannedCommit is a commit with the state behind each of its writes.
type plannedCommit struct {
	model.Commit
	writes []plannedWrite
}

// plannedWrite has a snapshot, one edit, or the edits of a sweep or of restated objects.
type plannedWrite struct {
	collection *collection
	snapshot   *snapshot
	edits      []*edit
}

func (p *plannedCommit) add(w model.Write, state plannedWrite) {
	p.Writes, p.writes = append(p.Writes, w), append(p.writes, state)
}

// writes yields each write of the flight with its verdict, which is zero until there is a result.
func (f *flight) writes() iter.Seq2[plannedWrite, model.Verdict] {
	return func(yield func(plannedWrite, model.Verdict) bool) {
		for i, commit := range f.commits {
			for j, w := range commit.writes {
				var v model.Verdict
				if len(f.result.Commits) > 0 {
					v = f.result.Commits[i].Verdicts[j]
				}
				if !yield(w, v) {
					return
				}
			}
		}
	}
}

// edits returns those that the push has. The flight may be nil.
func (f *flight) edits() (edits []*edit) {
	if f != nil {
		for w := range f.writes() {
			edits = append(edits, w.edits...)
		}
	}
	return edits
}

// proposes reports whether the push is to a proposal's side branch. The flight may be nil.
func (f *flight) proposes(p *proposal) bool { return f != nil && f.proposal == p }

func (f *flight) involves(t *target) bool {
	return f != nil && slices.ContainsFunc(f.commits, func(c plannedCommit) bool {
		return slices.ContainsFunc(c.Writes, func(w model.Write) bool { return w.Target == t.id })
	})
}

// publish starts a push if anything is due: the closed windows in order, then
// each target's snapshots, and then the questions about edits that were set aside.
// With pull requests, the edits of each proposal have a push of their own.
func (m *Machine) publish() bool {
	g, proposing := &m.git, m.settings.Proposing.Enabled()
	f := &flight{base: g.head}
	var request model.Publish
	if !proposing {
		for _, edits := range m.queue.take(maxCommitsPerPush, cmp.Or(g.batch, len(m.queue.edits))) {
			if commit := m.planEdits(edits); len(commit.Writes) > 0 {
				f.commits = append(f.commits, commit)
			}
		}
	}
	// While the host's objection is being traced, a snapshot goes alone.
	alone := g.batch > 0 && len(f.commits) > 0
	for _, t := range m.targets {
		if commit := m.planSnapshots(t); len(commit.Writes) > 0 && !alone {
			f.commits = append(f.commits, commit)
		}
		for _, e := range m.dueChecks(t) {
			f.checks, request.Checks = append(f.checks, e), append(request.Checks, e.write())
		}
	}
	if len(f.commits)+len(f.checks) == 0 {
		if !proposing {
			return false
		}
		p := m.dueProposal()
		if p == nil {
			return false
		}
		request.Propose = m.planProposal(f, p)
	}
	for _, e := range f.edits() {
		e.target().bytesInFlight += e.size
	}
	f.job = model.Job(m.next())
	g.job, g.flight, request.Job = f.job, f, f.job
	for _, c := range f.commits {
		request.Commits = append(request.Commits, c.Commit)
	}
	if p := f.proposal; p != nil && !p.target.removed {
		m.saveJournal(p.target) // a restart must find the pull request, and open no second one
	}
	m.emit(request)
	return true
}

func (m *Machine) planEdits(edits []*edit) plannedCommit {
	p := plannedCommit{Commit: model.Commit{Author: edits[0].Author, Message: edits[0].save.message()}}
	if edits[0].op == model.Restate {
		p.Applied = edits[0].change.listedAfter
	}
	previous := map[*collection]uint64{}
	for _, e := range edits {
		c, t := e.change.collection, e.target()
		if e.deletes() && t.policy.Prune == model.PruneNever || e.op == model.Sweep && !t.sweeps() && !e.approved() {
			c.absent[e.ID] = true
			m.end(e)
			continue
		}
		if e.op == model.Sweep && !e.isLive() && (m.mayCancel(e) || e.proposal != nil && !e.proposed()) {
			m.end(e) // the object came back during an earlier push
			continue
		}
		if !e.approved() && e.byPerson() && t.mismatched() {
			m.doubt(e)
			continue
		}
		if last := e.change.last((*edit).standsAsPersons); last != nil && last != e && last.deletes() && last.unpushed() {
			last.spared = true
		}
		if !e.proposed() && !m.prepareLate(e) {
			continue
		}
		if !e.approved() && slices.ContainsFunc(e.earlier(), e.wouldCarry) {
			m.conflict(e, "it cannot be written without an earlier change that waits or was discarded")
			continue
		}
		w := e.write()
		w.Proposed, w.Sent = e.proposed(), e.sent && e.op == model.Restate && e.reason == ""
		if e.proposal != nil {
			w.Collection = e.from // a side branch knows the edit by its trailer, wherever the record moves to
		}
		if w.Proposed && e.deletes() {
			w.Theirs = e.theirs
		}
		w.Follows, previous[c] = e.follows != 0 && e.follows == previous[c], e.seq
		if e.op == model.Restate {
			p.Base, p.Began, p.Unsettled = t.base.revision, t.began, p.Unsettled || c.unsettled()
			// A later list may have brought some of the objects up to date, and not others.
			if e.change.listedAfter != p.Applied {
				p.Applied = ""
			}
		}
		// The folder proves many documents at once in less time than one by one.
		if n := len(p.Writes) - 1; n >= 0 && w.Edit == nil && p.Writes[n].Edit == nil && p.writes[n].collection == c &&
			p.Writes[n].Approved == w.Approved && p.Writes[n].Cleared == w.Cleared && p.Writes[n].Sent == w.Sent {
			last := &p.Writes[n]
			last.Sweep, last.Restate = append(last.Sweep, w.Sweep...), append(last.Restate, w.Restate...)
			maps.Copy(last.Spared, w.Spared)
			maps.Copy(last.Unproven, w.Unproven)
			p.writes[n].edits = append(p.writes[n].edits, e)
		} else {
			p.add(w, plannedWrite{collection: c, edits: []*edit{e}})
		}
	}
	return p
}

// requeueFlight returns the edits of the current flight to the front of the queue.
func (m *Machine) requeueFlight() {
	edits := slices.DeleteFunc(m.git.flight.edits(), func(e *edit) bool { return e.stage != model.StageQueued || slices.Contains(m.queue.edits, e) })
	// An edit that was queued during the flight may be older than one of its object that comes back.
	newest := map[*change]uint64{}
	for _, e := range edits {
		newest[e.change] = e.seq
	}
	overtaken := extract(&m.queue.edits, func(e *edit) bool { return e.seq < newest[e.change] })
	m.queue.edits = append(edits, m.queue.edits...)
	for _, e := range overtaken {
		m.enqueueBeforeLater(e)
	}
	m.endFlight()
}

func (m *Machine) endFlight() {
	for _, t := range m.targets {
		t.bytesInFlight = 0
	}
	m.git.flight = nil
}
