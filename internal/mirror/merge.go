package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Only the Git host can say how a pull request has ended. To the branch, a merge is a commit
// of somebody else, however it was made: a reviewer may have changed anything, and has the last word.

// These pace the looks at open pull requests, each of which costs a request of the host's allowance.
const (
	reviewInterval     = 10 * time.Second
	reviewIntervalEach = 3 * time.Second
)

// proposals returns those of all targets.
func (m *Machine) proposals() (all []*proposal) {
	for _, t := range m.targets {
		all = append(all, t.proposals...)
	}
	return all
}

// pollInterval is shorter while there are pull requests, since closing one leaves no trace on the branch.
func (m *Machine) pollInterval() time.Duration {
	interval := min(m.settings.Interval, cmp.Or(m.git.retry, m.settings.Interval))
	if n := len(m.proposals()); n > 0 {
		return min(interval, max(reviewInterval, time.Duration(n)*reviewIntervalEach))
	}
	return interval
}

// takeReviews ends the proposals whose pull requests a fetch has found merged or closed. The fetched head has those
// merges.
func (m *Machine) takeReviews(in model.Fetched, before model.Revision) {
	for _, p := range m.proposals() {
		if review := in.Reviews[p.Branch]; review.State == model.ReviewMerged || review.State == model.ReviewClosed {
			if review.State == model.ReviewMerged {
				// After a restart, its commits would pass for the target's own.
				p.target.pinBase(before, true)
				m.noteUnexplained(p.target, m.counter)
			}
			m.reviewEnded(p, review)
		} else if p.isSpent() || len(p.left) > 0 && !p.isAddOnly() {
			p.Stale = true // the next push ends it, or takes out what an earlier one could not
		}
	}
}

func (m *Machine) reviewEnded(p *proposal, review model.Review) {
	t := p.target
	// A push may have come a moment too late for the pull request, or have been left without an answer.
	head, known := p.headAt(review.Head)
	others, left := p.edits(), maps.Clone(p.left)
	if !known && len(p.heads) == 0 && review.Head != p.Head {
		// After a restart, a commit from before the last push cannot be told from a reviewer's.
		for _, e := range others {
			head.edits[e], head.unsure[e] = false, e.sent
		}
	}
	edits := extract(&others, func(e *edit) bool { return head.edits[e] })
	p.URL, p.Shared = review.URL, p.Shared || review.Head != p.Head && !known
	m.reportReview(p, review.State, edits)
	for _, e := range edits {
		// No apply undoes such an edit, if the merge lacks it.
		switch staysLive := t.applier == nil || e.op == model.Create || e.op == model.Restate; {
		case !e.unpushed(): // a later one has settled it
		case review.State == model.ReviewClosed:
			if m.turnDown(e); e.remade {
				left[e.ID] = true // it may have made the whole document, of which its fields are only a part
			}
			for _, later := range e.later() {
				if later.onItsWay() && !head.edits[later] && e.tookOver(later) {
					m.conflict(later, "a pull request that had it was closed")
				}
			}
			if t.applier != nil && e.isLive() && (e.op == model.Update || e.deletes() || e.ID.IsSecret()) {
				if e.rerun = true; e.change.release.IsZero() {
					t.applier.rerun = append(t.applier.rerun, e.ID)
				}
			}
		case left[e.ID] && staysLive:
			m.conflict(e, "its pull request was merged with another change of the object, which had been taken back")
		// A reviewer may have taken it out. It must not come back with a snapshot.
		case p.Shared && staysLive:
			for _, earlier := range e.earlier() {
				if earlier.onItsWay() {
					m.yield(earlier, e) // it must not be written over what the merge may have brought
				}
			}
			m.turnDown(e)
			e.reason, t.checks[e] = model.ReasonInReview, true
		default:
			e.change.collection.prove(e)
			m.settle(e, true)
		}
		if review.State == model.ReviewMerged {
			e.change.collection.owe() // only a snapshot finds that the collection agrees with the merge
			t.lastCommit = m.git.head
		}
	}
	for _, e := range others {
		if head.unsure[e] && e.unpushed() {
			m.conflict(e, "its pull request has ended, perhaps without it")
		}
	}
	for _, e := range p.leavers() {
		// It would otherwise be proposed again once it can be written.
		if e.stage != model.StageDiscarded && !e.reason.NeedsApproval() && !m.git.mayBePushing(e) {
			m.conflict(e, "a pull request that had it was "+string(review.State))
		}
	}
	if m.endProposal(p); review.State == model.ReviewClosed {
		m.unproposeFolder(t)
		t.unprove(left)
		return
	}
	for _, e := range head.needless {
		m.repeat(e)
	}
}

// tookOver reports whether the edit is a creation that is written with a later update's value in the place of its own.
func (e *edit) tookOver(later *edit) bool {
	if e.op != model.Create || e.After == nil || later.op != model.Update {
		return false
	}
	holds := e.After.Holds()
	return slices.ContainsFunc(e.deltas(), func(own object.Delta) bool {
		return !holds(own) && slices.ContainsFunc(later.deltas(), func(d object.Delta) bool { return d.Touches(own) && holds(d) })
	})
}

// unprove has the next snapshots leave some objects to a person, where they differ from Git.
// No record says what a review has turned down of those.
func (t *target) unprove(objects map[object.ID]bool) {
	for _, c := range t.collections {
		unproven := model.Unproven{}
		maps.Copy(unproven, c.unproven)
		for id := range objects {
			unproven[id] = []object.Path{nil}
		}
		c.unproven = unproven
	}
}

func (m *Machine) turnDown(e *edit) {
	if m.discard(e); e.op == model.Restate && !e.change.isGone() {
		e.fields[0].state = live // it stood for the object as it is now, whatever has replaced that since
	}
}

// isMergedDocument reports whether the edit is a new object from an amended merge, whose document Git was found to have.
func (e *edit) isMergedDocument(found model.Finding) bool {
	return e.reason == model.ReasonInReview && (e.op == model.Create || e.op == model.Restate) && !found.Missing && found.Removed == nil
}

// reviewProposed ends the keeping of an edit whose time is over.
func (m *Machine) reviewProposed(e *edit) {
	until, t := e.proposedAt.Add(m.settings.Proposing.KeepLiveFor), e.target()
	if e.lapsed = !until.After(m.now); !e.lapsed {
		t.expiry = earliest(t.expiry, until)
	}
	if t.applier != nil && t.applier.state.RolledBack && e.undone() {
		e.proposedAt, e.lapsed = m.now.Add(-m.settings.Proposing.KeepLiveFor), true
	}
}
