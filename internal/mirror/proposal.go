package mirror

import (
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
	// heads are the last that this process has found on the side branch, has pushed to it, or may have, oldest first.
	heads []sideHead
	// left are the objects of which the side branch may still have edits that are no longer its own. A merge would bring
	// those to Git, so what is done to these objects meanwhile belongs in the same pull request.
	left map[object.ID]bool
	// unforced is set if the host has rejected its last forced push.
	unforced bool
	// triedAt is when it was last in a push.
	triedAt uint64
}

func (t *target) addProposal(stored model.Proposal) *proposal {
	p := &proposal{Proposal: stored, target: t, left: map[object.ID]bool{}}
	for _, id := range stored.Left {
		p.left[id] = true
	}
	p.Target, p.Left, t.proposals = t.id, nil, append(t.proposals, p)
	return p
}

// maxSideHeads is more than can be pushed while a host carries out one merge.
const maxSideHeads = 8

// sideHead is a commit of a side branch, with the edits that it has, and those that it may have.
type sideHead struct {
	revision      model.Revision
	edits, unsure map[*edit]bool
	// needless has copies of the later edits that were settled because they took back some of those.
	// If a merge of this commit was under way by then, they are written again.
	needless []edit
}

// noteNeedless must be called before the edit is settled.
func (p *proposal) noteNeedless(e *edit) {
	kept := *e
	kept.fields, kept.membership = slices.Clone(e.fields), membership{}
	for i, head := range p.heads {
		if e.byPerson() && !head.edits[e] && slices.ContainsFunc(e.earlier(), func(earlier *edit) bool { return head.edits[earlier] }) {
			p.heads[i].needless = append(p.heads[i].needless, kept)
		}
	}
}

// headAt returns what the side branch has at a commit, which may be a reviewer's or from before a restart.
func (p *proposal) headAt(revision model.Revision) (head sideHead, known bool) {
	for _, head := range slices.Backward(p.heads) {
		if head.revision == revision {
			return head, true
		}
	}
	return p.nextHead(revision), false
}

// nextHead returns what a commit inherits from the side branch. A push without an answer
// may have added an edit or taken one out, also before a restart, which then leaves no head.
func (p *proposal) nextHead(revision model.Revision) sideHead {
	head, n := sideHead{revision: revision, edits: map[*edit]bool{}, unsure: map[*edit]bool{}}, len(p.heads)
	for _, e := range p.edits() {
		head.edits[e] = e.proposed() && (n == 0 && p.Head != "" || n > 0 && p.heads[n-1].edits[e])
		head.unsure[e] = e.sent && !head.edits[e]
	}
	return head
}

func (p *proposal) noteHead(head sideHead) {
	p.heads = append(p.heads[max(0, len(p.heads)+1-maxSideHeads):], head)
}

// membership is an edit's part in a proposal. It begins in the queue, so that the journal has it before the Git host does.
type membership struct {
	proposal *proposal
	// sent is set once the side branch may have had it.
	sent bool
	// proposedAt is when the pull request was known to have it. Once it has lapsed, it is no longer kept live.
	proposedAt time.Time
	lapsed     bool
	// left is the side branch that still has an edit which is no longer in its proposal.
	left string
}

func (e *edit) proposed() bool { return e.stage == model.StageProposed }

// leaveProposal takes the edit out of its proposal, if it has one.
func (e *edit) leaveProposal() {
	if e.sent {
		e.proposal.takeOut(e.ID)
		e.left = e.proposal.Branch
	}
	e.membership = membership{left: e.left}
}

// takeOut has the side branch planned again, since it may have something of an object that it should not.
func (p *proposal) takeOut(id object.ID) { p.Stale, p.left[id] = true, true }

// forgetLeft is for a side branch that a merge can no longer bring anything from but its own edits.
func (p *proposal) forgetLeft() {
	for _, e := range p.target.edits(func(e *edit) bool { return p.left[e.ID] && e.stage == model.StageWaiting }) {
		p.target.checks[e] = true
	}
	clear(p.left)
}

// leftIn returns the proposal whose side branch may still have former edits of an object, or nil.
func (t *target) leftIn(id object.ID) *proposal {
	if i := slices.IndexFunc(t.proposals, func(p *proposal) bool { return p.left[id] }); i >= 0 {
		return t.proposals[i]
	}
	return nil
}

// isSpent reports whether its pull request is to be closed. One with somebody else's commits is left for people to end.
func (p *proposal) isSpent() bool { return len(p.edits()) == 0 && !p.Shared }

// edits returns its own, in the order of their commits. A snapshot's new documents come first, since older edits may need them.
func (p *proposal) edits() []*edit {
	edits := p.target.edits(func(e *edit) bool { return e.proposal == p })
	return slices.Concat(extract(&edits, func(e *edit) bool { return e.op == model.Restate }), edits)
}

// leavers returns the edits that have left it and that its side branch still has, also if they are about to join it again.
func (p *proposal) leavers() []*edit {
	return p.target.edits(func(e *edit) bool { return e.left == p.Branch && e.unpushed() })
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
	if p := t.leftIn(e.ID); p != nil {
		return p
	}
	i := slices.IndexFunc(t.proposals, func(p *proposal) bool {
		// One that was never opened may have a name that the host rejects, from before a change of the prefix.
		return (p.Owner == e.Author || t.folder == folderProposed) && (p.Number != 0 || len(p.heads) > 0 || strings.HasPrefix(p.Branch, m.settings.Proposing.BranchPrefix))
	})
	if i < 0 {
		return t.addProposal(model.Proposal{Branch: m.sideBranch(e), Owner: e.Author})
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

// endProposal puts the edits that are still in it on their way again.
func (m *Machine) endProposal(p *proposal) {
	for _, e := range p.edits() {
		if e.leaveProposal(); e.proposed() {
			m.resume(e)
		}
	}
	p.forgetLeft()
	p.target.proposals = slices.DeleteFunc(p.target.proposals, func(other *proposal) bool { return other == p })
	m.hurryJournal(p.target)
}

// endProposals puts all proposed edits on their way again, after the branch was repointed or has stopped taking pull
// requests.
func (m *Machine) endProposals(t *target) {
	for len(t.proposals) > 0 {
		m.endProposal(t.proposals[0])
	}
	m.unproposeFolder(t)
}

// redirect retries what the host has rejected, after spec.pullRequest has changed where edits are pushed.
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
			if state == model.ReviewClosed {
				own := slices.DeleteFunc(slices.Clone(edits), func(other *edit) bool { return other.change != e.change })
				report.GivenUp = append(report.GivenUp, model.GivenUp{Change: describe(own), Object: live})
			}
		}
	}
	if len(edits) > 0 {
		m.emit(report)
	}
}

// outdateProposals has the side branches planned again, since the folder has changed under them.
func (t *target) outdateProposals() {
	for _, p := range t.proposals {
		p.Stale, p.unforced = true, false
	}
}
