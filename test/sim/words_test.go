package sim

import (
	"slices"
	"strings"
	"time"

	"backflow.dev/backflow/internal/model"
)

// wrote notes a write to the cluster. A person's is the last word on the parts that it changed.
func (r *referee) wrote(e *event) {
	f := &r.things[e.thing]
	f.rejectable = f.rejectable || e.after.fields[1] == forbidden
	if e.run != nil {
		r.countOverwrites(e)
		return
	}
	// A deletion ends all that was said before, and whoever edits an object that was brought back wants it after all.
	if last := f.last[existence]; !e.after.exists || last != nil && !last.after.exists {
		e.ended, f.last = f.last, [numParts]*event{}
	}
	for p := range numParts {
		switch {
		case e.after.hidden || e.before.hidden && !e.after.exists, e.author == controllerOf(e.thing):
			if e.changes(p) {
				f.last[p] = nil
			}
		case e.changes(p) || e.before.hidden:
			f.last[p] = e
		}
	}
}

func (r *referee) countOverwrites(e *event) {
	for i, word := range r.things[e.thing].last {
		switch p := part(i); {
		case word == nil || !e.changes(p):
		case p == existence && !word.after.exists && e.after.exists:
			r.reached["a deleted object is brought back"]++
		case e.after.at(p) == word.after.at(p):
			r.reached["an edit is put back"]++
		default:
			r.reached["an edit is overwritten"]++
		}
	}
}

// overruled is for a foreign commit. It has the last word wherever it changes what Git had as a person wanted it.
func (r *referee) overruled(was, is *tree) {
	for _, o := range allThings {
		if is.documents[o].exists {
			r.things[o].removal = removal{}
		}
		for p := range numParts {
			if before := was.documents[o].at(p); before != is.documents[o].at(p) {
				r.overrule(o, p, before)
				r.things[o].discarded[p], r.things[o].foreign[p] = discard{}, true
			}
		}
	}
}

func (r *referee) overrule(o thing, p part, had int) {
	words := []**event{&r.things[o].last[p]}
	for _, e := range r.w.cluster.eventsOf[o] {
		words = append(words, &e.ended[p])
	}
	for _, word := range words {
		if *word != nil && (*word).after.at(p) == had {
			*word = nil
		}
	}
}

// dropped marks the edits that a drop can be about, since it names no more than their number.
func (r *referee) dropped(drop model.Dropped) {
	if drop.Edits <= 0 || drop.Deletions > drop.Edits {
		violate("a drop has %d edits and %d deletions", drop.Edits, drop.Deletions)
	}
	r.reportedOn(drop.Target).dropped += drop.Edits
	for _, o := range tenantOf(drop.Target).things() {
		if drop.Problem != nil && !drop.Problem.WholeFolder() && drop.Problem.Object != o.id() {
			continue
		}
		for _, e := range r.w.cluster.eventsOf[o] {
			e.droppable = e.droppable || e.life != 0 && !e.written || e.overflowed
		}
	}
}

// checkWords demands that what people did last is in Git, and live where there
// is an applier, or else has an excuse. It returns how often it gave each.
func (r *referee) checkWords() tally {
	outcomes := tally{}
	for t := range tenant(r.w.tenants) {
		waiting := r.w.waiting(t)
		var dropped []*event
		for _, o := range t.things() {
			for i, word := range r.things[o].last {
				if word == nil {
					continue
				}
				why, fault := r.excuseFor(word, part(i), waiting)
				for fault != "" && word.kept[i] {
					earlier := word.previous(&r.w.cluster).ended[i]
					if earlier == nil || earlier.after.at(part(i)) != word.after.at(part(i)) {
						fault = ""
						break
					}
					word = earlier
					why, fault = r.excuseFor(word, part(i), waiting)
				}
				if fault != "" {
					violate("%v of %v at version %d %s", part(i), o, word.version(), fault)
				}
				if outcomes[lastWords]++; why != "" {
					outcomes[string(why)]++
				}
				if (why == counted || why == countedWithRoom) && word.seen && !word.kept[i] && !slices.Contains(dropped, word) {
					dropped = append(dropped, word)
				}
			}
		}
		if len(dropped) > r.targets[t].dropped {
			violate("%s has lost the edits %v, and counted %d", t.id(), dropped, r.targets[t].dropped)
		}
	}
	return outcomes
}

// excuseFor returns none for a word that needs none, and says what is wrong with one that has none.
func (r *referee) excuseFor(word *event, p part, waiting []model.Change) (_ excuse, fault string) {
	w, o, wanted := r.w, word.thing, word.after.at(p)
	a, live := w.applierOf(o.tenant()), w.cluster.live[o]
	inGit := w.remote.tree().documents[o].at(p) == wanted
	// A deletion that was dropped is still carried out, while its collection is watched and its object stays away.
	owed := !word.after.exists && live.version == word.version() && a == nil && word.version() > r.slots[o.slot()].replacedAt
	// A write that changed nothing is in no commit, so a replay brings it again, and may drop it.
	dropped := (!word.written || word.overflowed && word.life != r.targets[o.tenant()].life) && word.droppable && !owed
	// Without an applier, or after a deletion, any edit makes a missing document, so the decision about any is also about that.
	parts := []part{p}
	if (a == nil || word.remade) && !w.remote.tree().documents[o].exists {
		parts = []part{0, 1, existence}
	}
	switch {
	case inGit && (a == nil || live.at(p) == wanted):
		return "", ""
	case slices.ContainsFunc(waiting, func(c model.Change) bool { return c.Object == o.id() && isGuard(c) }):
		return guarded, ""
	case word.unconfirmed && live.version != word.version() && w.now.Sub(word.arrived) >= min(time.Hour, w.specs[o.tenant()].policy.PendingTimeout):
		return guarded, ""
	case r.things[o].baseless && slices.ContainsFunc(waiting, func(c model.Change) bool { return c.Object == o.id() && c.Reason == model.ReasonDrift }):
		return noBase, ""
	case slices.ContainsFunc(parts, func(p part) bool { return waitsFor(waiting, o, p) }):
		return waits, ""
	case slices.ContainsFunc(parts, func(p part) bool { return word.version() <= r.things[o].turnedDownUntil[p] }):
		return turnedDown, ""
	case slices.ContainsFunc(parts, func(p part) bool { return word.version() <= r.things[o].discardedUntil[p] }):
		return discarded, ""
	case !inGit && !word.after.exists && r.underNever(word):
		return neverPrune, ""
	case inGit && !word.after.exists && (!a.prunes || !a.inventory[o] && slices.Contains(w.applyStatus(o.tenant()).Objects, o.id())):
		return unpruned, ""
	case word.leftOut:
		return journalFull, ""
	case dropped && w.roomy:
		return countedWithRoom, ""
	case dropped:
		return counted, ""
	case !word.seen, word.inferred && live.version != word.version():
		return inGap, ""
	case !inGit && word.journaled:
		return "", "was in the journal, and is not in Git"
	case !inGit:
		return "", "is not in Git"
	}
	return "", "is in Git and not live"
}

// isGuard reports whether a reason comes from a rule, and not from a doubt.
// isGuard takes in the conflicts that keep a deletion, or the creation after one, off a document that Git has changed.
func isGuard(c model.Change) bool {
	return c.Reason == model.ReasonConflict && (c.Op == model.Delete || strings.Contains(c.Problem.Reason, "made anew")) ||
		slices.Contains([]model.Reason{model.ReasonRemoval, model.ReasonMassDeletion, model.ReasonPossibleSecret, model.ReasonApplierMismatch}, c.Reason)
}

func (r *referee) underNever(deletion *event) bool {
	t := deletion.thing.tenant()
	return r.w.specs[t].policy.Prune == model.PruneNever || deletion.version() <= r.targets[t].neverUntil
}

func waitsFor(waiting []model.Change, o thing, p part) bool {
	return slices.ContainsFunc(waiting, func(c model.Change) bool { return c.Object == o.id() && p.in(c) })
}
