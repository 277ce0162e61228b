package mirror_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// pullRequest is one as a script knows it. Their numbers count up from 1, in the order of their first pushes.
type pullRequest struct {
	branch string
	heads  []model.Revision
}

func (s *session) numberOf(branch string) int {
	i := slices.IndexFunc(s.requests, func(pr pullRequest) bool { return pr.branch == branch })
	if i < 0 {
		i, s.requests = len(s.requests), append(s.requests, pullRequest{branch: branch})
	}
	return i + 1
}

func (s *session) spellPropose(p *model.Propose) string {
	if p == nil {
		return ""
	}
	return fmt.Sprintf(" to #%d", s.numberOf(p.Branch)) + clause(" (anew: %t)", p.Stale && !p.AddOnly) + clause(" (empty: %t)", p.Empty)
}

// proposed turns the answer to a push into that for a side branch, or for a trial.
func (s *session) proposed(c *command, request model.Publish, in *model.Published) {
	head := in.Head
	in.Head = s.head
	for i, commit := range request.Commits {
		for j := range commit.Writes {
			if commit.Trial && len(in.Commits) > 0 {
				v := &in.Commits[i].Verdicts[j]
				for _, id := range v.Written {
					v.Doubts = append(v.Doubts, model.Doubt{Reason: model.ReasonInReview, Problem: model.Problem{Object: id}})
				}
				v.Changed, in.Commits[i].Revision = false, ""
			}
		}
	}
	if request.Propose == nil || in.Outcome == model.PushBehind || in.Outcome == model.PushFailed {
		return
	}
	number := s.numberOf(request.Propose.Branch)
	pr := &s.requests[number-1]
	in.Proposed = model.Proposed{Shared: c.flag("shared") || request.Propose.Shared, Forced: c.flag("forced"), Needless: map[object.ID]bool{}}
	in.Proposed.Replanned = request.Propose.Stale && !request.Propose.AddOnly && !in.Proposed.Shared
	for _, id := range idsOf(c.list("needless")) {
		in.Proposed.Needless[id] = true
	}
	if c.flag("closed") || request.Propose.Empty && !in.Proposed.Shared {
		return
	}
	if n := len(pr.heads); n > 0 {
		in.Proposed.Found = pr.heads[n-1]
	}
	in.Proposed.Head, pr.heads = head, append(pr.heads, head)
	if in.Outcome == model.PushUnknown {
		in.Outcome = model.PushFailed
	} else {
		in.Proposed.Review = model.Review{State: model.ReviewOpen, Number: number, URL: "#" + strconv.Itoa(number), Head: head}
	}
}

// reviews has the pull requests that a fetch finds ended.
func (s *session) reviews(c *command) map[string]model.Review {
	reviews, at := map[string]model.Review{}, model.Revision(c.option("at", ""))
	for _, state := range []model.ReviewState{model.ReviewMerged, model.ReviewClosed} {
		for _, number := range c.list(string(state)) {
			pr := s.requests[c.number(number)-1]
			reviews[pr.branch] = model.Review{State: state, URL: "#" + number, Head: cmp.Or(at, pr.heads[len(pr.heads)-1])}
		}
	}
	return reviews
}
