package model

import (
	"maps"
	"slices"

	"backflow.dev/backflow/internal/object"
)

// Proposal is a side branch with some edits of one target, and its pull request.
type Proposal struct {
	Target TargetID
	// Branch is its name, which no other proposal ever has.
	Branch string
	// Owner is the author whose further edits join it.
	Owner object.Author
	// Number and URL are zero until the pull request is known to exist.
	Number int
	URL    string
	// Stale is set if the side branch has to be planned again: the folder has changed under it, or an edit has left it.
	Stale bool
	// Head is the last commit that was pushed to it, and empty while the outcome of a push is not known.
	Head Revision
	// Shared is set once somebody else has moved it.
	Shared bool
	// Left are the objects of which it may still have edits that are no longer its own. Only a journal has them.
	Left []object.ID
}

// Propose is a [Publish]'s request to put its commits on a side branch, and to open, update or close the pull
// request to match. If that has ended, or the branch has moved, nothing is done and the push is behind.
type Propose struct {
	Proposal
	// AddOnly forbids planning the side branch again. So does a commit of somebody else on it.
	AddOnly bool
	// Heads are those that the side branch may have if nobody else has moved it. There are none if that is not known.
	Heads []Revision
	// Deletes are the objects whose deletions it has already.
	Deletes []object.ID
	// Empty is set if no edit is left in it.
	Empty bool
	// KeptLive says that the edits stay live meanwhile, as far as the reviewers should be told.
	KeptLive bool
}

// IsMoved reports whether somebody else has moved the side branch, which is at a head or with none missing.
func (p Propose) IsMoved(head Revision) bool {
	return p.Shared || head != "" && len(p.Heads) > 0 && !slices.Contains(p.Heads, head)
}

// ReviewState is how far a pull request is. It is empty if there is none.
type ReviewState string

// The states of a pull request.
const (
	ReviewOpen   ReviewState = "open"
	ReviewMerged ReviewState = "merged"
	ReviewClosed ReviewState = "closed"
)

// Review is what the Git host says of a proposal.
type Review struct {
	State  ReviewState
	Number int
	URL    string
	// Head is the last commit of the side branch, or the one at which the pull request ended.
	Head Revision
}

// Proposed answers [Propose]. Its Head is also set after a failure, if the side branch may have moved there.
type Proposed struct {
	Target TargetID
	Review
	// Found is where the side branch was before the push, if it existed.
	Found Revision
	// Shared is set if somebody else has committed to the side branch, and Forced if the push would take commits off it.
	Shared, Forced bool
	// Replanned is set if the commits were made on the tip, so that the side branch has nothing but the push's writes.
	Replanned bool
	// Deferred is set if nothing was pushed, since some writes were not taken and the rest would leave the pull request empty.
	// It is closed by the next push, without those. If that answer is lost, they cannot then pass for turned down by a reviewer.
	// It is also set if some were stranded: see [Published.Strand].
	Deferred bool
	// Needless are those of the written objects that a merge would not change.
	Needless map[object.ID]bool
	// Lacking says what could not be done for an open pull request, such as to ask a reviewer.
	Lacking error
}

// IsNeedless reports whether all of a write's objects are.
func (p Proposed) IsNeedless(w Write) bool {
	for id := range w.Objects() {
		if !p.Needless[id] {
			return false
		}
	}
	return true
}

// Strand makes conflicts of the new edits whose objects pass a test. It is for those that leave a document as it was
// where the side branch began, when the branch has changed it since: a merge would keep the branch's without a word.
// It reports whether there were any. The commits have them, and so must not be pushed.
func (p Published) Strand(asked []Commit, test func(object.ID) bool) (stranded bool) {
	const cause = "the branch has changed its document, and its pull request cannot be rebased; merge or close that first"
	for i, commit := range asked {
		for j, w := range commit.Writes {
			if w.Edit != nil && !w.Proposed && p.Commits[i].Verdicts[j].Taken() && test(w.Edit.ID) {
				p.Commits[i].Verdicts[j] = Verdict{Conflict: true, Refused: []Problem{{Object: w.Edit.ID, Reason: cause}}}
				stranded = true
			}
		}
	}
	return stranded
}

// Deletions returns the objects whose documents the side branch removes after a push.
func (p Published) Deletions(request *Publish) []object.ID {
	removed := map[object.ID]bool{}
	for _, id := range request.Propose.Deletes {
		removed[id] = true
	}
	for i, commit := range request.Commits {
		for j, w := range commit.Writes {
			for id, state := range w.Objects() {
				removed[id] = state == nil && p.Commits[i].Verdicts[j].Taken() && !p.Proposed.Needless[id]
			}
		}
	}
	maps.DeleteFunc(removed, func(_ object.ID, is bool) bool { return !is })
	return slices.SortedFunc(maps.Keys(removed), object.ID.Compare)
}

// TookAll reports whether the folder has taken every write.
func (p Published) TookAll() bool {
	return !slices.ContainsFunc(p.Commits, func(c CommitResult) bool {
		return slices.ContainsFunc(c.Verdicts, func(v Verdict) bool { return !v.Taken() })
	})
}

// IsOn reports whether a side branch, whose commits cover some edits, has a write already. The answer to its push may have been lost.
func (w Write) IsOn(side []Coverage) bool {
	return w.Proposed || w.Edit != nil && slices.ContainsFunc(side, func(c Coverage) bool {
		return c.Source == w.Source && c.Includes(w.Edit.ResourceVersion)
	})
}

// Reviewed reports that some edits have entered a pull request, or that it has ended with them.
type Reviewed struct {
	Target TargetID
	State  ReviewState
	URL    string
	// Amended is set if somebody else may have changed the side branch.
	Amended bool
	// Objects are the last known states of those that were created or updated.
	Objects []*object.Object
	// GivenUp has the change of each, if it was closed.
	GivenUp []GivenUp
}

func (Reviewed) effect() {}
