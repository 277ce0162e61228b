package mirror

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/model"
)

// Each push to a side branch is a flight of its own, for one proposal.

// dueProposal gives each edit of a closed window its proposal, and returns the one to push next, or nil.
// They take turns, so that one which the host will not take holds up no other.
func (m *Machine) dueProposal() *proposal {
	var due []*proposal
	for _, e := range m.queue.edits {
		if e.window == m.queue.window {
			break
		}
		e.proposal = m.proposalFor(e)
		e.sent = e.sent || e.left == e.proposal.Branch
		due = append(due, e.proposal)
	}
	for _, t := range m.targets {
		for _, p := range t.proposals {
			if p.Stale && !t.waits() && !t.stalled() && !t.mismatched() {
				due = append(due, p)
			}
		}
	}
	if len(due) == 0 {
		return nil
	}
	return slices.MinFunc(due, func(a, b *proposal) int { return cmp.Compare(a.triedAt, b.triedAt) })
}

// planProposal adds to a flight the commits that the side branch has, and then those of the queue that join them.
func (m *Machine) planProposal(f *flight, p *proposal) *model.Propose {
	t := p.target
	joining := m.queue.takeOf(p, cmp.Or(m.git.batch, len(m.queue.edits)))
	edits := slices.DeleteFunc(p.edits(), func(e *edit) bool { return !e.proposed() && !slices.Contains(joining, e) })
	request := &model.Propose{AddOnly: p.unforced || t.mismatched() || slices.ContainsFunc(edits, (*edit).onlyInProposal), KeptLive: t.keepsLive()}
	if p.Head != "" {
		request.Heads = []model.Revision{p.Head}
		// One that the side branch had before that is a reviewer's doing, who has dropped the commits since.
		for _, h := range slices.Backward(p.heads) {
			if h.revision == p.Head {
				break
			}
			request.Heads = append(request.Heads, h.revision)
		}
	}
	for _, e := range edits {
		if e.proposed() && e.deletes() {
			request.Deletes = append(request.Deletes, e.ID)
		}
	}
	if request.AddOnly {
		edits = slices.DeleteFunc(edits, (*edit).proposed)
	}
	for i, n := 0, 1; i < len(edits); i, n = i+n, 1 {
		for i+n < len(edits) && edits[i].sharesProposedCommit(edits[i+n]) {
			n++
		}
		if commit := m.planEdits(edits[i : i+n]); len(commit.Writes) > 0 {
			commit.Listed = edits[i].wasListed()
			f.commits = append(f.commits, commit)
		}
	}
	// An edit that has waited must not be added on top of a later one.
	p.Stale = p.Stale || slices.ContainsFunc(joining, func(e *edit) bool { return slices.ContainsFunc(e.later(), (*edit).proposed) })
	request.Proposal, p.Stale, p.triedAt, f.proposal = p.Proposal, false, m.next(), p
	request.Empty, f.replans = len(p.edits()) == 0, request.Stale
	return request
}

func (e *edit) sharesProposedCommit(next *edit) bool {
	return e.window == next.window && e.stage == next.stage && e.wasListed() == next.wasListed() && e.save.message() == next.save.message() && sharesCommit(e, next)
}

// mayMeetReviewer reports whether the edit is added to a side branch on which somebody else may have changed its document.
func (e *edit) mayMeetReviewer() bool {
	return e.proposal != nil && !e.proposed() && (e.proposal.Shared || e.change.has((*edit).proposed))
}

// onlyInProposal reports whether nothing but the side branch has what it takes to write the edit.
// After a restart that holds for an object that is gone, and for a Secret that the applier may have set back.
func (e *edit) onlyInProposal() bool {
	return e.proposed() && (!e.writable() || e.op == model.Restate && e.ID.IsSecret() && e.ResourceVersion != e.change.live.ResourceVersion &&
		e.target().applier.name().Wrote(e.change.live))
}

// proposalAnswered records what the side branch has or may have after a push, whatever its outcome.
func (f *flight) proposalAnswered() {
	p, head := f.proposal, f.result.Proposed.Head
	if f.result.Outcome == model.PushRejected {
		p.unforced, head = f.result.Proposed.Forced, ""
	} else if f.result.Outcome != model.PushAccepted && head == f.result.Proposed.Found {
		head = "" // it has not moved
	}
	if p.Stale = p.Stale || f.result.Outcome != model.PushAccepted && (f.replans || head != ""); head == "" {
		return
	}
	// A merge that is under way takes what the push has found, and none of the edits that it adds.
	if found, known := p.headAt(f.result.Proposed.Found); !known && found.revision != "" {
		p.noteHead(found)
		p.Shared = p.Shared || f.result.Proposed.Shared
	}
	next := p.nextHead(head)
	for w, v := range f.writes() {
		for _, e := range w.edits {
			refused := slices.ContainsFunc(v.Refused, func(problem model.Problem) bool { return problem.Object == e.ID })
			if !e.proposed() || !f.result.Proposed.Shared { // a shared one is only added to
				next.edits[e], next.unsure[e] = v.Taken() || !e.byPerson() && !refused, false
			}
			if e.proposal == p {
				e.sent = e.sent || next.edits[e] || f.result.Outcome != model.PushAccepted // its next try may come after later ones
			} else {
				p.takeOut(e.ID) // it has left during the push
			}
		}
	}
	p.noteHead(next)
}

// editProposed moves an edit that the side branch has taken to Proposed, or settles it if the branch needs no change.
func (m *Machine) editProposed(f *flight, e *edit, v model.Verdict) {
	result := f.result.Proposed
	switch {
	case e.proposal != f.proposal: // it has left during the push
		return
	case result.Deferred && len(v.Doubts) == 0: // a restated object with doubts would defer the next push too
		if !e.proposed() {
			m.enqueue(e)
		}
		return
	case result.Needless[e.ID] && result.Shared && e.restored && !e.proposed() && !v.Changed:
		// A push from before the restart is taken to have written it, and may have found it refused.
		m.conflict(e, "somebody else has committed to its pull request, which does not have it")
		return
	}
	if result.Needless[e.ID] {
		// The branch has the object as its edits leave it, as when the last one takes the others back.
		if f.proposal.noteNeedless(e); !v.Changed && !result.Deferred && !result.Shared {
			e.membership = membership{} // the side branch has nothing of it
		}
		for _, earlier := range e.earlier() {
			if earlier.proposed() && !slices.Contains(f.edits(), earlier) { // those have verdicts of their own
				m.settle(earlier, result.Shared)
			}
		}
		m.editLanded(e, model.Verdict{Elsewhere: v.Elsewhere, Keeper: v.Keeper, Unwritten: v.Unwritten})
		e.contested = e.contested || result.Shared // a reviewer may have taken it back
		return
	}
	if e.deletes() && e.existence() == replaced && m.mayCancel(e) {
		m.end(e) // a person has made the object anew during the push
	}
	if e.proposed() || !e.unpushed() {
		return
	}
	if e.proposedAt = m.now; !e.approved() {
		e.reason, e.told, e.rejectedAt, e.theirs = "", "", 0, v.Theirs
	}
	m.moveTo(e, model.StageProposed)
	m.keepUnwritten(e, v)
	f.proposed = append(f.proposed, e)
}

// proposalLanded records the state of the pull request. The flight's edits must have been settled before.
func (m *Machine) proposalLanded(f *flight) {
	p, result := f.proposal, f.result.Proposed
	if m.target(p.Target) != p.target {
		return
	}
	if result.Replanned && !result.Deferred && !p.Stale {
		for _, e := range p.leavers() {
			e.left = ""
		}
		p.forgetLeft()
	}
	p.Number, p.URL, p.Head, p.Shared = result.Number, result.URL, cmp.Or(result.Head, p.Head), result.Shared
	p.Stale = p.Stale || result.Deferred || p.isSpent()
	m.hurryJournal(p.target)
	m.reportReview(p, model.ReviewOpen, f.proposed)
	if result.State != model.ReviewOpen {
		m.endProposal(p)
	}
}
