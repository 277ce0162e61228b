package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// excuse is why a promise need not hold for one write.
type excuse string

const (
	counted    excuse = "it was dropped or refused, and counted"
	doubted    excuse = "it was reported as a doubt"
	inGap      excuse = "it was made in a gap that could not be replayed"
	moribund   excuse = "it is the deletion of an object that an apply was about to prune"
	latePush   excuse = "a push that had been given up undid it"
	neverPrune excuse = "it is a deletion under Never"

	// These are for an applier's write that is taken for a person's.
	traceless excuse = "it is a removal in the same second as the write before, and undid no edit that was seen"
	overtaken excuse = "it names no writer, and arrived after the news of a later apply"
	unlisted  excuse = "it is a prune that no reading gave away"
	leftover  excuse = "it is in a snapshot of an object that was left unpruned"
	outdated  excuse = "it is in a snapshot that is older than the apply reported before it"

	// These are for a snapshot that reverts a foreign commit.
	unapplied   excuse = "no commit is known to have been applied, so the cluster wins"
	ineffective excuse = "the foreign commit was applied, and could not remove what a person owns"

	// These are for an earlier edit that is committed after a snapshot with a later one.
	unseen   excuse = "the later edit was in the snapshot alone"
	replayed excuse = "a crash came between the snapshot and its cursor"
)

func (r *referee) excuse(o thing, why excuse, test func(*word) bool) {
	for _, w := range r.last[o].all() {
		if (why == doubted || w.excuse == "" && !w.landed) && test(w) {
			w.excuse, w.landed = why, false
		}
	}
}

func (r *referee) excuseUnderNever(o thing) {
	// It may have counted as landed, until the edit that created the object was written.
	w := r.last[o].existence
	if w != nil && !w.after.exists && r.w.specs[o.tenant()].policy.Prune == model.PruneNever {
		w.excuse, w.landed = neverPrune, false
	}
}

// mistakable says why nothing could have told that a write is the applier's, or is empty.
func (r *referee) mistakable(e *event, commit model.Commit) excuse {
	if commit.Writes[0].Snapshot != nil {
		if applied := number(commit.Applied); applied > e.run.commit && !r.w.remote.commits[applied].tree.documents[e.thing].exists {
			return leftover
		}
		return r.outdated(e, commit)
	}
	undoesEdit := false
	for f, value := range e.after.fields {
		w := r.words[e.before.by[f]]
		undoesEdit = undoesEdit || value != e.before.fields[f] && w != nil && w.life == r.life(e.thing) && w.excuse == "" && r.last[e.thing].fields[f] == w
	}
	switch {
	case e.after.exists && (!e.before.exists || e.before.entries[tool].time != e.after.entries[tool].time):
	case !e.after.exists && !e.delivered:
		return inGap
	case e.overtaken:
		return overtaken
	case e.after.exists && !undoesEdit:
		return traceless
	case !e.after.exists && r.unlistedAt[e.thing] < e.after.version:
		return unlisted
	}
	return ""
}

// revertible says why a snapshot may put a person's earlier edit of a field, or
// with a negative one of a whole object, over a foreign commit, or is empty.
func (r *referee) revertible(e *event, field, parent int, commit model.Commit) excuse {
	remote := &r.w.remote
	applied := remote.commits[number(commit.Applied)].tree.documents[e.thing]
	renders := func(commit int) bool {
		d := remote.commits[commit].tree.documents[e.thing]
		return d.exists && (field < 0 || d.fields[field] == e.after.fields[field])
	}
	switch {
	case commit.Applied == "":
		return unapplied
	case r.outdated(e, commit) != "":
		return outdated
	case applied.exists && (field < 0 || applied.fields[field] != 0):
	case !slices.ContainsFunc(remote.since(number(commit.Applied), parent), renders):
		return ineffective
	}
	return ""
}

// retraceable says why Git may go back from a word to an earlier one, or is empty.
func (r *referee) retraceable(w *word) excuse {
	switch life := r.life(w.thing); {
	case w.withheld:
		return doubted
	case w.life != life:
		return unseen
	case r.listedIn[w.thing] != 0 && r.listedIn[w.thing] != life:
		return replayed
	}
	return ""
}

func (r *referee) outdated(e *event, commit model.Commit) excuse {
	for _, w := range commit.Writes {
		live := listed(w.Snapshot, e.thing)
		if live != nil && slices.ContainsFunc(r.w.cluster.events[number(live.ResourceVersion)+1:], func(later *event) bool {
			return later.thing == e.thing && later.run != nil && later.run.ended && later.run.commit <= number(commit.Applied)
		}) {
			return outdated
		}
	}
	return ""
}

func (r *referee) remembered(w *word) bool {
	return w.excuse != "" || w.life != r.life(w.thing)
}

// overtake is for an edit that follows a snapshot with later ones, made in a gap.
// The next snapshot finds those again, but not a removal, nor what the
// applier has overwritten or come to own.
func (r *referee) overtake(o thing, edit *object.Edit) {
	last, live := &r.last[o], r.w.cluster.live[o]
	for _, w := range last.all() {
		removal := last.fields[0] == w && w.after.fields[0] == 0 || last.fields[1] == w && w.after.fields[1] == 0
		hidden := removal || edit.After == nil || !last.met(w, live.exists, live.fields) || r.w.applierOf(o.tenant()).run != nil || r.takenOver(w)
		if hidden && w.life != r.life(o) && w.after.version > number(edit.ResourceVersion) {
			w.landed, w.excuse = false, inGap
		}
	}
}

func (r *referee) takenOver(w *word) bool {
	last, owns := &r.last[w.thing], r.w.cluster.live[w.thing].entries[tool].owns
	return last.fields[0] == w && owns[0] || last.fields[1] == w && owns[1]
}

// landedLate is for a push that was given up, and undoes the later edits that found nothing to change.
func (r *referee) landedLate() {
	for o := range thing(numObjects) {
		last, d := &r.last[o], r.w.remote.tree().documents[o]
		for _, w := range last.all() {
			if w.landed && !last.met(w, d.exists, d.fields) {
				w.landed, w.excuse = false, latePush
			}
		}
	}
}
