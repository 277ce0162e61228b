package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
)

// proposed is for a push that the host has taken, or that left a side branch with nothing.
func (r *referee) proposed(p *push) {
	if p.fault != "" {
		panic(p.fault)
	}
	for _, a := range r.alterations(p) {
		editedSince := slices.ContainsFunc(r.w.cluster.eventsOf[a.thing], func(e *event) bool {
			return e.run == nil && e.version() > slices.Max(r.things[a.thing].closed[:])
		})
		// Whoever edits an object that has no document wants all of it.
		if v := a.origin().version; v > leftOut.version && !r.w.cluster.events[v].droppable && (a.was.exists || !editedSince) && v == r.things[a.thing].closed[a.part] && !r.approved(a) && !p.needless[a.thing.id()] &&
			(a.write.Edit == nil || a.origin().own || a.write.Edit.ResourceVersion == "") {
			violate("%v of %v at version %d is proposed again, after its pull request was closed", a.part, a.thing, v)
		}
	}
	for i, commit := range p.request.Commits {
		for j, w := range commit.Writes {
			v := p.results[i].Verdicts[j]
			r.noteDrift(w, v.Doubts, w.Agreement != model.Agreed || !r.w.remote.contains(number(commit.Base)))
			if w.Edit != nil && !v.Taken() {
				r.things[thingOf(w.Edit.ID)].waitedUntil = r.w.cluster.version()
			} else if w.Edit != nil && p.needless[w.Edit.ID] {
				r.written(r.w.eventOf(w.Edit.ID, w.Edit.ResourceVersion, w.Edit.After == nil))
			}
		}
	}
}

// opened wants one open pull request for each target and author.
func (r *referee) opened(pr *pullRequest) {
	r.reached["a pull request is opened"]++
	for _, other := range r.w.forge.open() {
		if other != pr && other.Target == pr.Target && other.Owner == pr.Owner {
			violate("%s is a second pull request, beside %s", pr.Branch, other.Branch)
		}
	}
}

// merged is for a merge that turns one tree into another. What a reviewer wrote has the last word.
func (r *referee) merged(s *side, was, is *tree) {
	r.reached["a pull request is merged"]++
	for _, p := range s.pushes {
		r.landed(p)
	}
	if s.shared {
		r.overruled(was, is)
	}
}

// closed gives up the words that a side branch has.
func (r *referee) closed(s *side) {
	r.reached["a pull request is closed"]++
	commits := r.w.remote.commits
	for _, o := range allThings {
		for p := range numParts {
			if d := commits[s.head].tree.documents[o]; d.at(p) != commits[s.fork].tree.documents[o].at(p) {
				r.things[o].closed[p] = d.from[p].version
				r.turnDownRepeat(o, p, d.at(p))
			}
			r.giveUp(s, o, p)
		}
	}
}

// turnDownRepeat is for a part that a closed pull request would have given a value. Where that removes a field, a nameless
// write that has removed it again looks like an amended apply, and gets no commit. The reviewer has turned down that very change.
func (r *referee) turnDownRepeat(o thing, p part, value int) {
	f := &r.things[o]
	if word := f.last[p]; word != nil && r.w.keeps && p != existence && value == 0 &&
		word.life != 0 && word.actor == model.Unknown && word.after.exists && word.after.at(p) == value {
		f.turnedDownUntil[p] = max(f.turnedDownUntil[p], word.version())
	}
}

func (r *referee) giveUp(s *side, o thing, which part) {
	f := &r.things[o]
	for _, p := range s.pushes {
		for _, commit := range p.request.Commits {
			for _, w := range commit.Writes {
				if _, has := w.Objects()[o.id()]; has && w.Edit != nil && w.Edit.After != nil && w.Edit.ResourceVersion != "" {
					f.turnedDownUntil[which] = max(f.turnedDownUntil[which], number(w.Edit.ResourceVersion))
				} else if has {
					f.turnedDownUntil[which] = max(f.turnedDownUntil[which], p.version)
				}
			}
		}
	}
	f.discardedUntil[which] = max(f.discardedUntil[which], f.turnedDownUntil[which])
}

// checkReviews is for a world at rest. The open pull requests must be those that status names,
// share no object, and merge cleanly. Their updates must be live wherever status says that all is well.
func (r *referee) checkReviews() {
	w := r.w
	if w.machine.Branch().PushErr != nil {
		return
	}
	in := map[thing]string{}
	for _, pr := range w.forge.open() {
		s, t := w.forge.sides[pr.Branch], tenantOf(pr.Target)
		status, _ := w.machine.Target(pr.Target)
		if status.Stalled || status.Gate != model.GateOpen {
			continue
		}
		addOnly := s.shared || w.addOnly[pr.Branch]
		for _, o := range w.remote.differences(s.fork, s.head) {
			if in[o] != "" {
				violate("%v is in the pull requests %s and %s", o, in[o], pr.Branch)
			}
			in[o] = pr.Branch
			if addOnly {
				continue
			}
			if !slices.ContainsFunc(w.machine.Pending(pr.Target), func(c model.Change) bool { return c.Object == o.id() && c.URL == pr.URL }) {
				violate("%s changes %v, and no pending change says so", pr.Branch, o)
			}
		}
		if !addOnly && !w.remote.commits[s.fork].tree.sameFolder(w.remote.tree(), t) {
			violate("%s is behind the folder", pr.Branch)
		}
	}
	for t := range tenant(w.tenants) {
		for _, c := range w.machine.Pending(t.id()) {
			if c.Reason == model.ReasonInReview {
				r.checkInReview(t, c)
			}
		}
	}
}

func (r *referee) checkInReview(t tenant, c model.Change) {
	w, o := r.w, thingOf(c.Object)
	i := slices.IndexFunc(w.forge.open(), func(pr *pullRequest) bool { return pr.URL == c.URL })
	if i < 0 {
		violate("%v is said to be in review in %q, which is not open", o, c.URL)
	}
	s := w.forge.sides[w.forge.open()[i].Branch]
	if !w.keeps || len(w.appliers) == 0 || c.Op != model.Update || c.Lapsed || s.shared || w.applyStatus(t).Phase != model.ApplyCurrent || w.applierOf(t).rolledBack {
		return
	}
	for p := range existence {
		word, live := r.things[o].last[p], w.cluster.live[o]
		if word != nil && word.seen && !word.droppable && p.in(c) && w.remote.commits[s.head].tree.documents[o].from[p].version == word.version() && !slices.ContainsFunc(w.waiting(t), func(other model.Change) bool { return other.Object == c.Object }) {
			if r.reached["an edit is live in review"]++; live.exists && live.at(p) != word.after.at(p) {
				violate("%v of %v at version %d is in review, and not live", p, o, word.version())
			}
		}
	}
}
