package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// referee is the oracle for appliers. It knows who made each write, which the machine has to work out.
type referee struct {
	w       *world
	reached tally
	// words are people's writes by version, and last the ones that still stand.
	words map[int]*word
	last  [numObjects]lastWords
	// unlistedAt is the version at which the machine last saw an object leave the inventory.
	unlistedAt [numObjects]int
	known      [numObjects]bool
	// listedIn is the life in which a snapshot last changed a document.
	listedIn [numObjects]int
	// arriving is the version of the edit that the machine is being given.
	arriving int
	asked    [numTargets]model.Job
	// unlanded is set from a snapshot's request until it is on the branch.
	unlanded [numSlots]bool
}

// tally counts the schedules' cases by name.
type tally map[string]int

// word is a person's write. Once it was seen or has landed, it must end up live and in Git.
type word struct {
	*event
	// life is that of the target which last saw it, or zero.
	life   int
	landed bool
	// novel is set for the creation of an object that no commit or cluster has had, until a foreign commit has.
	novel bool
	// moribund is set if a commit from the applied one on lacked an object that the applier had written.
	moribund bool
	// undoes is set if it takes a field back to what it was before the last edit.
	undoes bool
	// withheld is set if the machine reported it as a doubt, even if a later word had replaced it by then.
	withheld bool
	excuse   excuse
}

type lastWords struct {
	existence *word
	fields    [len(fields{})]*word
}

func (l *lastWords) all() []*word {
	return slices.DeleteFunc([]*word{l.existence, l.fields[0], l.fields[1]}, func(w *word) bool { return w == nil })
}

// written is for each write to the cluster.
func (r *referee) written(e *event) {
	last := &r.last[e.thing]
	if e.run != nil {
		r.applierWrote(e, last)
		return
	}
	w := &word{event: e, novel: !r.known[e.thing]}
	r.known[e.thing] = true
	w.moribund = slices.ContainsFunc(r.w.remote.since(r.w.applierOf(e.thing.tenant()).applied, r.w.remote.tip), func(c int) bool {
		return !r.w.remote.commits[c].tree.documents[e.thing].exists && !e.before.entries[tool].empty()
	})
	r.words[e.after.version] = w
	// Who edits an object that was brought back wants it after all.
	if !e.before.exists || !e.after.exists || last.existence != nil && !last.existence.after.exists {
		*last = lastWords{existence: w}
	}
	for f, value := range e.after.fields {
		if earlier := last.fields[f]; earlier != nil && e.after.exists && e.before.fields[f] != value && earlier.before.fields[f] == value {
			w.undoes = true
		}
		if e.after.exists && (!e.before.exists || e.before.fields[f] != value) {
			last.fields[f] = w
		}
	}
}

func (r *referee) applierWrote(e *event, last *lastWords) {
	switch made := last.existence; {
	case made != nil && made.after.exists && !e.after.exists:
		r.reached["a new object is pruned"]++
		recreated := r.w.remote.commits[e.run.commit].tree.documents[e.thing].exists
		if !made.after.stamped && made.novel && !e.run.cascade && !recreated {
			violate("%v was pruned on its way into Git", e.thing)
		}
	case made != nil && !made.after.exists && !e.before.exists:
		r.reached["a deleted object is brought back"]++
	case made != nil && e.before.exists && !e.before.stamped && e.after.stamped:
		r.reached["a new object is adopted"]++
	}
	for f, w := range last.fields {
		if w != nil && e.before.exists && e.after.exists && e.before.fields[f] != e.after.fields[f] {
			if e.after.fields[f] == w.after.fields[f] {
				r.reached["an edit is put back"]++
			} else if r.reached["an edit is overwritten"]++; e.before.entries[tool].time == e.after.entries[tool].time && e.after.fields[f] == 0 {
				r.reached["an edit is removed without a trace"]++
			}
		}
	}
}

// foreignCommit has the last word on what was in Git before it.
func (r *referee) foreignCommit(was, is *tree) {
	for o := range thing(numObjects) {
		last, old, d := &r.last[o], was.documents[o], is.documents[o]
		if r.known[o] = r.known[o] || d.exists; old.exists != d.exists && last.existence != nil {
			last.existence.novel = false
		}
		// A deletion has nothing left to do once the document is gone.
		if w := last.existence; old.exists != d.exists && w != nil && (w.landed || w.delivered && !w.after.exists && !old.exists) {
			last.existence = nil
		}
		for f, w := range last.fields {
			if w != nil && w.landed && (old.exists != d.exists || old.fields[f] != d.fields[f]) {
				last.fields[f] = nil
			}
		}
	}
}

// resumed is for a stream that opens, and replays all that it missed or not.
func (r *referee) resumed(s slot, replays bool) {
	for _, o := range s.things() {
		r.excuse(o, inGap, func(w *word) bool { return !replays && w.life != r.life(o) })
	}
}

func (r *referee) input(input model.Input) {
	switch in := input.(type) {
	case model.Edited:
		r.arriving = number(in.Edit.ResourceVersion)
		e := r.w.cluster.events[r.arriving]
		e.delivered = true
		if w := r.words[r.arriving]; w != nil {
			// A blind replay cannot tell what changed, so the edit stays unseen.
			if in.Edit.Before != nil || !e.before.exists || e.after.entries[tool].empty() {
				w.life = r.life(w.thing)
			}
		} else {
			e.overtaken = number(r.w.observed[r.w.applierOf(e.thing.tenant()).tenants[0]].Applied) > e.run.commit
		}
	case model.Observed:
		a := r.w.applierNamed(in.Applier)
		for _, o := range a.things() {
			if in.Err == nil && r.w.observed[a.tenants[0]].Inventory[o.id()] && !in.State.Inventory[o.id()] {
				r.unlistedAt[o] = r.w.cluster.version()
			}
		}
	case model.Answered:
		r.asked[r.w.applierNamed(in.Applier).tenants[0]] = 0
	}
}

func (r *referee) effect(effect model.Effect) {
	switch e := effect.(type) {
	case model.Dropped:
		for o := range thing(numObjects) {
			if o.tenant() == tenantOf(e.Target) && (e.Problem == nil || e.Problem.Object == o.id()) {
				r.excuse(o, counted, func(w *word) bool { return w.life != 0 })
			}
		}
	case model.Withheld:
		r.reached["withheld as "+string(e.Reason)]++
		if w := r.words[r.arriving]; w != nil && w.thing == thingOf(e.Object) && e.Reason == model.SuspectAmbiguous {
			w.withheld = true
		}
		if e.Reason == model.SuspectAmbiguous || e.Reason == model.SuspectCascade {
			r.excuse(thingOf(e.Object), doubted, func(w *word) bool {
				return w.after.version == r.arriving || w.life != 0 && !w.after.exists
			})
		}
		r.excuse(thingOf(e.Object), moribund, func(w *word) bool { return w.life != 0 && !w.after.exists && w.moribund })
	case model.Watch:
		r.unlanded[slotOf(e.Collection)] = true
	case model.Follow:
		r.asked[r.w.applierNamed(e.Applier).tenants[0]] = 0
	case model.Held:
		if e.Reason != "" {
			r.reached["held for "+string(e.Reason)]++
		}
	case model.Ask:
		r.checkAsk(e)
	case model.Publish:
		for o := range thing(numObjects) {
			r.excuseUnderNever(o)
		}
	}
}

// accepted checks that people are behind all that a push changes.
func (r *referee) accepted(p *push) {
	for i, commit := range p.request.Commits {
		if made := r.w.remote.commits[number(p.results[i].Revision)]; made.parent != 0 {
			for o := range thing(numObjects) {
				r.checkChange(o, made.parent, made.tree.documents[o], commit)
			}
		}
		for j, w := range commit.Writes {
			// A later write of the same commit may hide a prune that was taken for a deletion.
			if w.Edit != nil && w.Edit.After == nil {
				if e := r.w.cluster.events[number(w.Edit.ResourceVersion)]; e.run != nil && r.mistakable(e, commit) != "" {
					r.last[e.thing] = lastWords{}
				}
			}
			r.land(w, p.results[i].Verdicts[j], p)
		}
	}
}

func (r *referee) checkChange(o thing, parent int, is document, commit model.Commit) {
	was := r.w.remote.commits[parent].tree.documents[o]
	field := -1 // none, for a whole document
	check := func(version int, foreign bool) {
		switch w := r.words[version]; {
		case w == nil && version != 0 && r.mistakable(r.w.cluster.events[version], commit) != "":
			r.reached["excused: "+string(r.mistakable(r.w.cluster.events[version], commit))]++
			r.last[o] = lastWords{}
		case w == nil:
			violate("the applier's write at version %d of %v is committed", version, o)
		case !w.landed || !foreign || commit.Writes[0].Edit != nil:
		case commit.Writes[0].Snapshot != nil && r.revertible(w.event, field, parent, commit) != "":
			r.reached["excused: "+string(r.revertible(w.event, field, parent, commit))]++
		default:
			violate("the edit at version %d of %v is committed again, over a foreign commit", version, o)
		}
	}
	switch {
	case was.exists && !is.exists && is.by[0] != 0:
		check(is.by[0], false)
	case was.exists && !is.exists:
		// A deletion that is remembered, and no longer an edit, cannot be ordered against a commit.
		if version := r.w.cluster.lastDeletion(o); r.words[version] == nil || !r.remembered(r.words[version]) {
			check(version, true)
		}
	case is.exists && (!was.exists || is.madeAt != was.madeAt):
		check(is.madeAt, was.foreignRemoval)
	case is.exists:
		for f, value := range is.fields {
			if field = f; was.fields[f] != value {
				check(is.by[f], was.foreignFields[f])
				if !was.foreignFields[f] {
					r.checkStep(r.words[was.by[f]], r.words[is.by[f]])
				}
			}
		}
	}
	if was != is && commit.Writes[0].Snapshot != nil {
		r.listedIn[o] = r.life(o)
	}
}

// checkStep wants a field of a document to go through people's values in their order.
func (r *referee) checkStep(from, to *word) {
	if from == nil || to == nil || from.after.version <= to.after.version {
		return
	}
	why := r.retraceable(from)
	if why == "" {
		violate("Git steps back from version %d of %v to %d", from.after.version, from.thing, to.after.version)
	}
	r.reached["excused: "+string(why)]++
}

func (r *referee) life(o thing) int { return r.w.oracle.ledgers[o.tenant()].life }

// land notes the words that Git has after a write.
func (r *referee) land(w model.Write, v model.Verdict, p *push) {
	if len(v.Diverged) > 0 {
		return
	}
	if w.Edit != nil {
		if word := r.words[number(w.Edit.ResourceVersion)]; word != nil && len(v.Refused) == 0 {
			if word.landed = true; word.undoes && v.Changed {
				r.reached["an undo is mirrored"]++
			}
		}
		r.overtake(thingOf(w.Edit.ID), w.Edit)
		return
	}
	tree := &r.w.remote.commits[p.head].tree
	for _, o := range slotOf(w.Collection).things() {
		var live *object.Object
		if w.Snapshot != nil {
			live = listed(w.Snapshot, o)
		}
		for _, word := range r.last[o].all() {
			shown := live != nil && word.after.version <= number(live.ResourceVersion) || slices.Contains(w.Sweep, o.id())
			word.landed = word.landed || shown && word.excuse != doubted && r.last[o].met(word, tree.documents[o].exists, tree.documents[o].fields)
		}
	}
}

// met reports whether an object or a document is as a word wants it, where that still stands.
func (l *lastWords) met(w *word, exists bool, content fields) bool {
	for f, last := range l.fields {
		if last == w && content[f] != w.after.fields[f] {
			return false
		}
	}
	return exists == w.after.exists
}
