package mirror

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// land settles a flight that the branch turned out to contain.
func (m *Machine) land(f *flight) {
	m.extendLine(f.result.Head)
	m.checksAnswered(f)
	for i, commit := range f.commits {
		if f.proposal == nil {
			m.commitLanded(commit, f.result.Commits[i])
		}
	}
	removed := map[*target][]object.ID{}
	for w, v := range f.writes() {
		t := w.collection.target
		if m.target(t.id) != t {
			continue // a push that was given up may land after its target has retired
		}
		refusals := map[object.ID]model.Problem{}
		for _, p := range v.Refused {
			refusals[p.Object] = p
		}
		for _, e := range w.edits {
			problem, refused := refusals[e.ID]
			if e.byPerson() && len(v.Refused) > 0 {
				problem, refused = v.Refused[0], true
			}
			if e.deletes() && v.Changed && !refused && f.proposal == nil {
				if removed[t] = append(removed[t], e.ID); e.stage == stageEnded {
					e.reason = "" // it was given up while the push had no answer, and counts as not approved
					m.countDocument(e, 0)
				}
			}
			switch {
			case e.stage == stageEnded && !e.deletes() && v.Changed && f.proposal == nil:
				m.noteUnexplained(t, uint64(f.job)) // it was dropped while the push had no answer
			case !e.unpushed():
			case len(v.Diverged) > 0:
				w.collection.divergences = v.Diverged
				m.hold(e) // the gate decides
			case v.Conflict && e.deletes() && !e.approved():
				e.setTheirs(v.Theirs)
				m.conflict(e, unappliedCause)
			case v.Conflict:
				e.setTheirs(v.Theirs)
				m.wait(e, model.ReasonConflict, problem)
			case e.byPerson() && len(v.Doubts) > 0:
				e.setTheirs(v.Theirs)
				m.wait(e, v.Doubts[0].Reason, v.Doubts[0].Problem)
			case refused:
				m.refuse(e, problem)
				e.save.noteDrop(model.DropRefused)
			case f.proposal != nil:
				e.save.noteWritten("")
				m.editProposed(f, e, v)
			default:
				m.editLanded(e, v)
			}
		}
		if len(w.edits) > 0 && w.edits[0].op == model.Restate {
			if m.noteDoubts(w.collection, nil, v.Doubts); v.Changed && f.proposal == nil {
				m.noteUnexplained(t, uint64(f.job))
			}
		}
	}
	for _, t := range m.targets {
		m.noteRemovals(t, removed[t], uint64(f.job))
	}
	for i, commit := range f.commits {
		if commit.writes[0].snapshot != nil {
			m.snapshotsLanded(commit, f.result.Commits[i].Verdicts)
		}
	}
	if f.proposal != nil {
		m.proposalLanded(f)
	}
	m.pushAccepted(f)
}

func (m *Machine) editLanded(e *edit, v model.Verdict) {
	t := e.target()
	if e.change.collection.prove(e); v.Changed {
		m.countDocument(e, v.Added)
	}
	if e.op == model.Create && !v.Elsewhere || v.Changed && (e.revives() || v.Elsewhere) || v.Ahead {
		t.noteAhead()
	}
	if t.applier != nil && (v.Defaulted || t.applier.id.Tool.Traits().ClientSide && e.op == model.Update && slices.ContainsFunc(e.fields, field.adds)) {
		t.hasAdded = true
	}
	if e.creates() && !v.Elsewhere && (v.Added == 0 || slices.ContainsFunc(e.earlier(), (*edit).pushed)) {
		e.noteReplacement()
	}
	// A controller may have gone back to a value that Git never had.
	e.incomplete = e.incomplete || e.spared && e.reason == model.ReasonUnknownWriter && !v.Changed
	// Its deletion can only be confirmed by the collection that has the object now.
	if c := e.change.collection; c.departed() && e.change.deletion() != nil {
		c.owe()
	}
	if v.Changed && e.op == model.Create && e.incomplete {
		m.noteUnexplained(t, m.counter) // its fields do not say how the document differs from what is live
	}
	if v.Unmirrored && !e.byController() && e.change.live != nil {
		m.emit(model.NotMirrored{Target: t.id, Object: e.change.live, Keeper: v.Keeper, Author: e.Author})
	}
	// No apply writes an object whose manifest is elsewhere, and one replaces an object that it generates.
	if m.settle(e, v.Elsewhere); v.Elsewhere && !v.Changed {
		m.end(e)
	}
	m.keepUnwritten(e, v)
}

// noteReplacement is for a creation that takes the place of a document which the applier may yet apply. It has no record
// of the fields that it takes out, so any write of the applier may have undone it.
func (e *edit) noteReplacement() {
	if t, a := e.target(), e.target().applier; t.covered() {
		t.noteAhead()
		a.snapshotAt, a.undid = a.changedAt, a.undid || e.change.collection.appliedAt > e.seq
	}
}

// keepUnwritten records what a write has left out. That is kept while it is live, so that no snapshot writes it.
func (m *Machine) keepUnwritten(e *edit, v model.Verdict) {
	if len(v.Unwritten) > 0 {
		m.discard(m.add(e.change, model.Update, model.Controller, object.Edit{Deltas: v.Unwritten}))
	}
}

// settle finishes an edit that Git has. Under an applier the edit stays in its record, as Pushed, until it is applied.
func (m *Machine) settle(e *edit, contested bool) {
	e.spared = false
	delete(e.target().checks, e)
	for _, earlier := range e.earlier() {
		switch {
		case earlier.unpushed():
			m.yield(earlier, e)
		case earlier.deletes() && e.op == model.Create:
			m.end(earlier)
		}
	}
	for _, later := range e.later() {
		m.reconsider(later)
	}
	if e.deletes() {
		e.replaceEarlier()
		delete(e.change.collection.absent, e.ID)
	}
	if e.target().applier == nil || e.op == model.Restate || e.stage == model.StageDiscarded {
		m.end(e)
		return
	}
	m.moveTo(e, model.StagePushed)
	e.Before, e.After, e.inquiry, e.reason = nil, nil, nil, ""
	e.milestone, e.contested = *newMilestone(), contested
	e.change.repair.done, e.change.repair.attempts = false, 0 // the earlier repairs were of commits that lacked it
}

// commitLanded tells each target that a commit changed its folder.
func (m *Machine) commitLanded(commit plannedCommit, result model.CommitResult) {
	var reports []model.Committed
	for i, w := range commit.writes {
		v, c, t := result.Verdicts[i], w.collection, w.collection.target
		if len(w.edits) > 0 {
			w.edits[0].save.noteWritten(result.Revision)
		}
		if result.Revision == "" || !v.Changed || m.target(t.id) != t {
			continue
		}
		at := slices.IndexFunc(reports, func(r model.Committed) bool { return r.Target == t.id })
		if at < 0 {
			at, reports = len(reports), append(reports, model.Committed{Target: t.id, Revision: result.Revision})
		}
		reports[at].Replaced = append(reports[at].Replaced, v.Replaced...)
		if t.base.revision != "" && t.lastCommit != result.Revision {
			t.base.commits++
		}
		t.lastCommit = result.Revision
		m.noteChange(t, w.snapshot != nil || w.edits[0].op == model.Restate)
		// The applier may have undone a write that no record will follow.
		if w.snapshot != nil && c.appliedAt > w.snapshot.seq || slices.ContainsFunc(w.edits, func(e *edit) bool { return !e.wanted() }) {
			if t.noteAhead(); t.applier != nil {
				t.applier.undid = true
			}
		}
		if len(w.edits) > 0 && w.edits[0].byPerson() && w.edits[0].change.live != nil {
			reports[at].Objects = append(reports[at].Objects, w.edits[0].change.live)
		}
		if w.snapshot == nil && w.edits[0].size > 0 {
			reports[at].Waits = append(reports[at].Waits, m.now.Sub(w.edits[0].arrived))
		}
	}
	for _, r := range reports {
		m.emit(r)
	}
}
