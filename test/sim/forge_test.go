package sim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// forge is the side branches and the pull requests of a Git host.
type forge struct {
	sides    map[string]*side
	requests []*pullRequest
}

// side is one state of a side branch.
type side struct {
	head, fork int
	shared     bool
	// pushes have made it, oldest first, and before is the state that the last one replaced.
	pushes []*push
	before *side
}

type pullRequest struct {
	model.Proposal
	state model.ReviewState
	// ended is the side branch that was merged or closed.
	ended *side
}

// proposing is the part of a push that goes to a side branch.
type proposing struct {
	was, is         *side
	needless        map[object.ID]bool
	empty, stranded bool
}

func newReviewedWorld(seed uint64, trace *strings.Builder, reached tally) *world {
	w := emptyWorld(seed, trace, reached)
	w.everyday, w.keeps, w.forge = w.chance(70), w.named, &forge{sides: map[string]*side{}}
	w.proposing = model.Proposing{BranchPrefix: "b/", KeepLiveFor: oneOf(w, time.Minute, 24*time.Hour, 24*time.Hour)}
	w.settings.Proposing = w.proposing
	if w.chance(25) {
		w.foreignCommit(0, func(*tree) {}) // the branch has to exist
		return w.withoutAppliers()
	}
	return w.withAppliers()
}

func (f *forge) find(branch string) *pullRequest {
	if i := slices.IndexFunc(f.requests, func(pr *pullRequest) bool { return pr.Branch == branch }); i >= 0 {
		return f.requests[i]
	}
	return nil
}

func (f *forge) open() []*pullRequest {
	return slices.DeleteFunc(slices.Clone(f.requests), func(pr *pullRequest) bool { return pr.state != model.ReviewOpen })
}

// reviews answers a fetch.
func (w *world) reviews(proposals []model.Proposal) (map[string]model.Review, error) {
	if w.forge == nil {
		return nil, nil
	}
	if w.gitFails() {
		return nil, errInjected
	}
	reviews := map[string]model.Review{}
	for _, p := range proposals {
		if pr := w.forge.find(p.Branch); pr != nil {
			reviews[p.Branch] = pr.review(w.forge.sides[p.Branch])
		}
	}
	return reviews, nil
}

func (pr *pullRequest) review(present *side) model.Review {
	return model.Review{State: pr.state, Number: pr.Number, URL: pr.URL, Head: revision(cmp.Or(pr.ended, present).head)}
}

// planSide does what the worker does for a proposal.
func (w *world) planSide(request model.Publish) *push {
	r, asked := &w.remote, request.Propose
	was := cmp.Or(w.forge.sides[asked.Branch], &side{})
	is := *was
	if moved := asked.IsMoved(revision(was.head)); moved && !was.shared {
		violate("%s is taken for somebody else's", asked.Branch)
	}
	mayReplan := !asked.AddOnly && !was.shared && !r.commits[w.known].tree.broken[tenantOf(asked.Target)]
	if was.head == 0 || mayReplan && (asked.Stale || was.fork != w.known) {
		is = side{head: w.known, fork: w.known}
	}
	base := is.head
	var covers []model.Coverage
	for c := base; c != is.fork; c = r.commits[c].parent {
		covers = append(covers, r.commits[c].covers...)
	}
	p := w.planOn(base, request, func(write *model.Write) bool {
		write.Uncontested = write.Uncontested && !was.shared
		return base == was.head && write.IsOn(covers)
	})
	p.base = w.known
	is.head, is.pushes, is.before = p.head, append(slices.Clip(is.pushes), p), was
	p.proposing = proposing{was: was, is: &is, needless: map[object.ID]bool{}}
	needed := false
	for _, commit := range request.Commits {
		for _, write := range commit.Writes {
			if write.Proposed && base == was.head {
				continue
			}
			for id := range write.Objects() {
				p.needless[id] = r.commits[is.head].tree.documents[thingOf(id)].body == r.commits[w.known].tree.documents[thingOf(id)].body
				needed = needed || !p.needless[id]
			}
		}
	}
	p.stranded = model.Published{Commits: p.results}.Strand(request.Commits, func(id object.ID) bool {
		return !p.needless[id] && r.commits[is.head].tree.documents[thingOf(id)].body == r.commits[is.fork].tree.documents[thingOf(id)].body
	})
	p.empty = base == w.known && !needed || r.commits[is.head].tree.sameFiles(&r.commits[is.fork].tree) || asked.Empty && !was.shared
	return p
}

// propose may fail before the push, after it, or after the pull request was opened or closed.
func (w *world) propose(p *push) model.Published {
	f, asked := w.forge, p.request.Propose
	in := model.Published{Job: p.request.Job, Head: revision(p.base), Proposed: model.Proposed{Found: revision(p.was.head), Shared: p.was.shared, Needless: p.needless, Replanned: len(p.is.pushes) == 1}}
	in.Commits = p.results
	fails := func() bool {
		if w.gitFails() {
			in.Outcome, in.Err = model.PushFailed, errInjected
		}
		return in.Err != nil
	}
	pr := f.find(asked.Branch)
	switch {
	case fails():
		return in
	case pr != nil && pr.state != model.ReviewOpen, p.base != w.remote.tip, cmp.Or(f.sides[asked.Branch], p.was) != p.was:
		in.Outcome = model.PushBehind
		return in
	case p.stranded, p.empty && pr != nil && !in.TookAll():
		if in.Proposed.Deferred = true; pr != nil {
			in.Proposed.Review = model.Review{State: pr.state, Number: pr.Number, URL: pr.URL}
		}
		w.referee.proposed(&push{request: p.request, results: p.results, writers: p.writers})
		return in
	case p.empty:
		if pr != nil {
			w.referee.reached["an empty pull request is closed"]++
			pr.state, pr.ended = model.ReviewClosed, p.was
		}
		w.referee.proposed(p)
		fails()
		return in
	}
	in.Proposed.Head, in.Proposed.Forced = revision(p.is.head), p.was.head != 0 && len(p.is.pushes) == 1
	if w.remote.objectsTo(p) {
		in.Outcome, in.Err, w.gitFailed = model.PushRejected, errDeclined, true
		w.referee.rejected(p)
		return in
	}
	w.storeJournal(tenantOf(asked.Target))
	if fails() {
		return in
	}
	f.sides[asked.Branch] = p.is
	w.note("forge: %s is at %d, from %d: %v", asked.Branch, p.is.head, p.is.fork, &w.remote.commits[p.is.head].tree)
	if w.referee.proposed(p); fails() {
		return in
	}
	if pr == nil {
		pr = &pullRequest{Proposal: asked.Proposal, state: model.ReviewOpen}
		pr.Number = len(f.requests) + 1
		pr.URL, f.requests = "pulls/"+strconv.Itoa(pr.Number), append(f.requests, pr)
		w.referee.opened(pr)
	}
	if fails() {
		w.referee.reached["an answer about a pull request is lost"]++
		return in
	}
	in.Proposed.Review = pr.review(p.is)
	return in
}

// review is a person who merges, closes or amends some pull request.
func (w *world) review() {
	open := w.forge.open()
	if len(open) == 0 {
		return
	}
	pr := oneOf(w, open...)
	seen := w.forge.sides[pr.Branch]
	// The last push may come too late for a decision that is under way.
	if seen.before.head != 0 && !seen.shared && w.job.push != nil && w.job.push.is == seen && w.chance(50) {
		w.referee.reached["a push comes too late for a review"]++
		seen = seen.before
	}
	switch n := w.rand.IntN(10); {
	case n < 6:
		w.merge(pr, seen)
	case n < 8:
		w.close(pr, seen)
	default:
		w.amend(pr)
	}
}

// merge reports false if there is a conflict. Like Git, it goes by lines, which here are documents.
func (w *world) merge(pr *pullRequest, s *side) bool {
	r := &w.remote
	c, from, to := r.childOf(r.tip), &r.commits[s.fork].tree, &r.commits[s.head].tree
	for o := range c.tree.documents {
		switch ours, base, theirs := &c.tree.documents[o], from.documents[o], to.documents[o]; {
		case theirs.body == base.body || theirs.body == ours.body:
		case ours.body != base.body:
			return false
		default:
			ours.body, ours.from = theirs.body, theirs.from
			c.tree.missing[thing(o).tenant()] = false
		}
	}
	// Commits keep their trailers unless they are squashed.
	for commit, squash := s.head, w.chance(40); commit != s.fork && !squash; commit = r.commits[commit].parent {
		c.covers = append(c.covers, r.commits[commit].covers...)
	}
	c.foreign, c.version = true, w.cluster.version()
	pr.state, pr.ended = model.ReviewMerged, s
	w.referee.merged(s, r.tree(), &c.tree)
	r.move(r.add(c))
	w.note("forge: %s is merged at %d, as %d: %v", pr.Branch, s.head, r.tip, r.tree())
	return true
}

func (w *world) close(pr *pullRequest, s *side) {
	w.note("forge: %s is closed at %d", pr.Branch, s.head)
	pr.state, pr.ended = model.ReviewClosed, s
	w.referee.closed(s)
}

// amend commits another value to a document that a pull request changes.
func (w *world) amend(pr *pullRequest) {
	r, s := &w.remote, *w.forge.sides[pr.Branch]
	c := r.childOf(s.head)
	changed := slices.DeleteFunc(r.differences(s.fork, s.head), func(o thing) bool { return !c.tree.documents[o].exists })
	if len(changed) == 0 {
		return
	}
	o := oneOf(w, changed...)
	c.tree.documents[o].set(1, w.someFields()[1], origin{})
	w.referee.giveUp(&s, o, 1)
	c.foreign = true
	s.head, s.shared = r.add(c), true
	w.forge.sides[pr.Branch] = &s
	w.referee.reached["a reviewer amends a pull request"]++
	w.note("forge: %s is amended to %d: %v", pr.Branch, s.head, &c.tree)
}

// endReview is for a world at rest. It checks the open pull requests, and reports false if there is none to end.
func (w *world) endReview() bool {
	if w.forge == nil {
		return false
	}
	w.referee.checkReviews()
	open := w.forge.open()
	if len(open) == 0 {
		return false
	}
	pr := oneOf(w, open...)
	if s := w.forge.sides[pr.Branch]; w.chance(25) || !w.merge(pr, s) {
		w.close(pr, s)
	}
	w.busy = true
	return true
}
