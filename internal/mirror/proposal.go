package mirror

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// With pull requests, a push goes to a side branch, and takes its edits only as far as Proposed. The side
// branch is derived from the records like everything else: it is the branch, with the edits that name it.

// proposal lasts until its pull request has ended, or no edit is left in it.
type proposal struct {
	model.Proposal
	target *target
	// heads are the last that this process has pushed to the side branch, or may have, oldest first.
	heads []sideHead
	// unforced is set if the host has rejected its last forced push.
	unforced bool
	// triedAt is when it was last in a push.
	triedAt uint64
}

// maxSideHeads is more than can be pushed while a host carries out one merge.
const maxSideHeads = 8

// sideHead is a commit of a side branch, with the edits that it has.
type sideHead struct {
	revision model.Revision
	edits    map[*edit]bool
}

// membership is an edit's part in a proposal. It begins in the queue, so that the journal has it before the Git host does.
type membership struct {
	proposal *proposal
	// sent is set once the side branch may have had it.
	sent bool
	// proposedAt is when the pull request was known to have it. Once it has lapsed, it is no longer kept live.
	proposedAt time.Time
	lapsed     bool
}

func (e *edit) proposed() bool { return e.stage == model.StageProposed }

// leaveProposal is for an edit that is not going to Git through its proposal, if it has one.
func (e *edit) leaveProposal() {
	if e.sent {
		e.proposal.Stale = true
	}
	e.membership = membership{}
}

// edits returns its own, in the order of their commits. A snapshot's new documents come first, since older edits may need them.
func (p *proposal) edits() []*edit {
	edits := p.target.edits(func(e *edit) bool { return e.proposal == p })
	return slices.Concat(extract(&edits, func(e *edit) bool { return e.op == model.Restate }), edits)
}

// isAddOnly reports whether no edit can be taken out of it, short of closing it.
func (p *proposal) isAddOnly() bool {
	return p.Shared || p.unforced || slices.ContainsFunc(p.edits(), (*edit).onlyInProposal)
}

// proposalFor returns the one that an edit joins: that of its object, or else of its author. All
// of a missing folder goes into one, since an applier would prune whatever a part of it lacks.
func (m *Machine) proposalFor(e *edit) *proposal {
	t := e.target()
	if member := e.change.first(func(other *edit) bool { return other.proposal != nil }); member != nil {
		return member.proposal
	}
	i := slices.IndexFunc(t.proposals, func(p *proposal) bool {
		// One that was never opened may have a name that the host rejects, from before a change of the prefix.
		return (p.Owner == e.Author || t.folder == folderProposed) && (p.Number != 0 || len(p.heads) > 0 || strings.HasPrefix(p.Branch, m.settings.Proposing.BranchPrefix))
	})
	if i < 0 {
		p := &proposal{target: t, Proposal: model.Proposal{Target: t.id, Branch: m.sideBranch(e), Owner: e.Author}}
		i, t.proposals = len(t.proposals), append(t.proposals, p)
	}
	return t.proposals[i]
}

// sideBranch names a new proposal after its first edit.
func (m *Machine) sideBranch(e *edit) string {
	slug := func(text string) string {
		words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
		return fmt.Sprintf("%.50s", strings.Join(words, "-"))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d", e.target().id, e.ID, m.now.UnixNano(), m.next()))
	return fmt.Sprintf("%s%s/%s-%x", m.settings.Proposing.BranchPrefix, slug(string(e.target().id)), slug(e.ID.Kind+" "+e.ID.Name), sum[:4])
}

// dueProposal gives each edit of a closed window its proposal, and returns the one to push next, or nil.
// They take turns, so that one which the host will not take holds up no other.
func (m *Machine) dueProposal() *proposal {
	var due []*proposal
	for _, e := range m.queue.edits {
		if e.window == m.queue.window {
			break
		}
		e.proposal = m.proposalFor(e)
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

// onlyInProposal reports whether nothing but the side branch has what it takes to write the edit.
// After a restart that holds for an object that is gone, and for a Secret that the applier may have set back.
func (e *edit) onlyInProposal() bool {
	return e.proposed() && (!e.writable() || e.op == model.Restate && e.ID.IsSecret() && e.ResourceVersion != e.change.live.ResourceVersion &&
		e.target().applier.name().Wrote(e.change.live))
}

// proposalAnswered is for any answer to a push to a side branch.
func (f *flight) proposalAnswered() {
	p, head := f.proposal, f.result.Proposed.Head
	if f.result.Outcome == model.PushRejected {
		p.unforced, head = f.result.Proposed.Forced, ""
	}
	if p.Stale = p.Stale || f.result.Outcome != model.PushAccepted && (f.replans || head != ""); head == "" {
		return
	}
	has := map[*edit]bool{}
	for _, e := range p.edits() {
		has[e] = e.proposed()
	}
	for w, v := range f.writes() {
		for _, e := range w.edits {
			refused := slices.ContainsFunc(v.Refused, func(problem model.Problem) bool { return problem.Object == e.ID })
			if has[e] = v.Taken() || !e.byPerson() && !refused; e.proposal == p {
				e.sent = e.sent || has[e]
			} else {
				p.Stale = true // it has left during the push
			}
		}
	}
	p.heads = append(p.heads[max(0, len(p.heads)+1-maxSideHeads):], sideHead{head, has})
}

// editProposed is for an edit that the side branch has taken.
func (m *Machine) editProposed(f *flight, e *edit, v model.Verdict) {
	result := f.result.Proposed
	switch {
	case e.proposal != f.proposal: // it has left during the push
		return
	case result.Deferred:
		if !e.proposed() {
			m.enqueue(e)
		}
		return
	}
	if result.Needless[e.ID] {
		// The branch has the object as its edits leave it, as when the last one takes the others back.
		if !v.Changed {
			e.membership = membership{}
		}
		for _, earlier := range e.earlier() {
			if earlier.proposed() {
				m.settle(earlier, result.Shared)
			}
		}
		m.editLanded(e, model.Verdict{Elsewhere: v.Elsewhere, Keeper: v.Keeper, Unwritten: v.Unwritten})
		e.contested = e.contested || result.Shared // a reviewer may have taken it back
		return
	}
	if e.proposed() {
		return
	}
	if e.proposedAt = m.now; !e.approved() {
		e.reason, e.told, e.rejectedAt, e.theirs = "", "", 0, v.Theirs
	}
	m.moveTo(e, model.StageProposed)
	m.keepUnwritten(e, v)
	f.proposed = append(f.proposed, e)
}

// proposalLanded is for after the flight's edits have been settled.
func (m *Machine) proposalLanded(f *flight) {
	p, result := f.proposal, f.result.Proposed
	if m.target(p.Target) != p.target {
		return
	}
	empty := len(p.edits()) == 0
	p.Stale = p.Stale || result.Deferred || empty
	p.Number, p.URL, p.Head, p.Shared = result.Number, result.URL, cmp.Or(result.Head, p.Head), result.Shared
	m.hurryJournal(p.target)
	m.reportReview(p, model.ReviewOpen, f.proposed)
	if result.State != model.ReviewOpen || empty && p.Shared {
		m.endProposal(p) // it is closed, or all that is left in it is somebody else's
	}
}

// endProposal puts the edits that are still in it on their way again.
func (m *Machine) endProposal(p *proposal) {
	for _, e := range p.edits() {
		if e.leaveProposal(); e.proposed() {
			m.resume(e)
		}
	}
	p.target.proposals = slices.DeleteFunc(p.target.proposals, func(other *proposal) bool { return other == p })
	m.hurryJournal(p.target)
}

// endProposals is for a branch that is another, or takes pull requests no more.
func (m *Machine) endProposals(t *target) {
	for len(t.proposals) > 0 {
		m.endProposal(t.proposals[0])
	}
	m.unproposeFolder(t)
}

// redirect is for a change in how edits are proposed. What the host has rejected, it may now take.
func (m *Machine) redirect() {
	for _, t := range m.targets {
		for _, p := range slices.Clone(t.proposals) {
			if p.Number == 0 && len(p.heads) == 0 && !m.git.flight.proposes(p) && !slices.ContainsFunc(p.edits(), func(e *edit) bool { return e.sent }) {
				m.endProposal(p) // the host has nothing under its name
			}
		}
		for _, e := range t.edits(anyEdit) {
			e.rejectedAt = 0
			e.change.touch() // for how long it is kept live
			m.retryRejected(e)
		}
	}
}

// unproposeFolder has snapshots find out again whether a missing folder may be made.
func (m *Machine) unproposeFolder(t *target) {
	if t.folder == folderProposed {
		t.folder = folderUnknown
		m.foldersSeen(map[model.TargetID]bool{t.id: false})
	}
}

func (m *Machine) reportReview(p *proposal, state model.ReviewState, edits []*edit) {
	report, told := model.Reviewed{Target: p.Target, State: state, URL: p.URL, Amended: p.Shared}, map[object.ID]bool{}
	for _, e := range edits {
		if live := e.change.live; live != nil && e.byPerson() && !told[e.ID] {
			report.Objects, told[e.ID] = append(report.Objects, live), true
		}
	}
	if len(edits) > 0 {
		m.emit(report)
	}
}

// outdateProposals is for a folder that has changed under them.
func (t *target) outdateProposals() {
	for _, p := range t.proposals {
		p.Stale, p.unforced = true, false
	}
}
