package sim

import (
	"slices"

	"backflow.dev/backflow/internal/mirror"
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
	// arriving is the version of the edit that the machine is being given.
	arriving int
	asked    [numTargets]mirror.Job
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
	excuse   excuse
}

type lastWords struct {
	existence *word
	fields    [len(fields{})]*word
}

func (l *lastWords) all() []*word {
	return slices.DeleteFunc([]*word{l.existence, l.fields[0], l.fields[1]}, func(w *word) bool { return w == nil })
}

// excuse is why a promise need not hold for one write.
type excuse string

const (
	counted    excuse = "it was dropped or refused, and counted"
	doubted    excuse = "it was reported as a doubt"
	inGap      excuse = "it was made in a gap that could not be replayed"
	moribund   excuse = "it is the deletion of an object that an apply was about to prune"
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
)

func (r *referee) excuse(o thing, why excuse, test func(*word) bool) {
	for _, w := range r.last[o].all() {
		if (why == doubted || w.excuse == "" && !w.landed) && test(w) {
			w.excuse, w.landed = why, false
		}
	}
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
		if e.after.exists && (!e.before.exists || e.before.fields[f] != value) {
			last.fields[f] = w
		}
	}
}

func (r *referee) applierWrote(e *event, last *lastWords) {
	switch made := last.existence; {
	case made != nil && made.after.exists && !e.after.exists:
		r.reached["a new object is pruned"]++
		if !made.after.stamped && made.novel {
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
			} else {
				r.reached["an edit is overwritten"]++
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
		if old.exists != d.exists && last.existence != nil && last.existence.landed {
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

func (r *referee) input(input mirror.Input) {
	switch in := input.(type) {
	case mirror.Edited:
		r.arriving = number(in.Edit.ResourceVersion)
		e := r.w.cluster.events[r.arriving]
		if w := r.words[r.arriving]; w != nil {
			w.life = r.life(w.thing)
		} else {
			e.overtaken = number(r.w.observed[r.w.applierOf(e.thing.tenant()).tenants[0]].Applied) > e.run.commit
		}
	case mirror.Observed:
		a := r.w.applierNamed(in.Applier)
		for _, o := range a.things() {
			if in.Err == nil && r.w.observed[a.tenants[0]].Inventory[o.id()] && !in.State.Inventory[o.id()] {
				r.unlistedAt[o] = r.w.cluster.version()
			}
		}
	case mirror.Answered:
		r.asked[r.w.applierNamed(in.Applier).tenants[0]] = 0
	}
}

func (r *referee) effect(effect mirror.Effect) {
	switch e := effect.(type) {
	case mirror.Dropped:
		for o := range thing(numObjects) {
			if o.tenant() == tenantOf(e.Target) && (e.Problem == nil || e.Problem.Object == o.id()) {
				r.excuse(o, counted, func(w *word) bool { return w.life != 0 })
			}
		}
	case mirror.Withheld:
		r.reached["withheld as "+string(e.Reason)]++
		if e.Reason == mirror.SuspectAmbiguous || e.Reason == mirror.SuspectCascade {
			r.excuse(thingOf(e.Object), doubted, func(w *word) bool {
				return w.after.version == r.arriving || w.life != 0 && !w.after.exists
			})
		}
		r.excuse(thingOf(e.Object), moribund, func(w *word) bool { return w.life != 0 && !w.after.exists && w.moribund })
	case mirror.Watch:
		r.unlanded[slotOf(e.Collection)] = true
	case mirror.Follow:
		r.asked[r.w.applierNamed(e.Applier).tenants[0]] = 0
	case mirror.Held:
		r.reached["held for "+string(e.Reason)]++
	case mirror.Ask:
		r.checkAsk(e)
	case mirror.Publish:
		for o := range thing(numObjects) {
			r.excuseUnderNever(o)
		}
	}
}

func (r *referee) excuseUnderNever(o thing) {
	r.excuse(o, neverPrune, func(w *word) bool {
		return !w.after.exists && r.w.specs[o.tenant()].policy.Prune == mirror.PruneNever
	})
}

func (r *referee) checkAsk(ask mirror.Ask) {
	w, a := r.w, r.w.applierNamed(ask.Applier)
	r.reached["asked to "+string(ask.Purpose)]++
	if r.asked[a.tenants[0]] != 0 {
		violate("two requests to %s are under way", a.id)
	}
	r.asked[a.tenants[0]] = ask.Job
	if w.observed[a.tenants[0]].Obstacle != nil {
		violate("%s is asked although it is suspended", a.id)
	}
	if ask.Commit == "" || !w.remote.commits[number(ask.Commit)].pushed {
		violate("%s is asked for the unpushed commit %s", a.id, ask.Commit)
	}
	for t := range tenant(w.tenants) {
		if w.specs[t].present && (a.flux() || w.applierOf(t) == a) {
			r.checkBarrier(a, t, number(ask.Commit))
		}
	}
	if ask.Purpose != mirror.ToRefresh && !a.automated {
		r.checkRelease(a, number(ask.Commit))
	}
}

func (r *referee) checkBarrier(a *applier, t tenant, commit int) {
	w := r.w
	status, set := w.machine.Target(t.id())
	if !set || w.oracle.listing(t) || w.remote.commits[commit].tree.missing[t] {
		violate("%s is asked while %s is not set, is being listed or has no folder", a.id, t.id())
	}
	for _, s := range t.slots() {
		if r.unlanded[s] && w.streams[s].open && !w.oracle.slots[s].failing && !status.Stalled {
			violate("%s is asked before a snapshot of %s is on the branch", a.id, t.id())
		}
	}
}

// checkRelease is for a sync of a manual Application.
func (r *referee) checkRelease(a *applier, commit int) {
	w := r.w
	if !slices.ContainsFunc(a.tenants, func(t tenant) bool { return w.specs[t].present && !w.specs[t].policy.AlwaysCatchUp }) {
		return
	}
	for i, c := range w.remote.since(a.released, commit) {
		if i > 0 && w.remote.commits[c].foreign && a.differ(w.remote.commits[c].parent, c) {
			violate("%s is synced across the foreign commit %d", a.id, c)
		}
	}
}

// accepted checks that people are behind all that a push changes.
func (r *referee) accepted(p *push) {
	for i, commit := range p.request.Commits {
		if made := r.w.remote.commits[number(p.results[i].Revision)]; made.parent != 0 {
			for o := range thing(numObjects) {
				r.checkChange(o, r.w.remote.commits[made.parent].tree.documents[o], made.tree.documents[o], commit)
			}
		}
		for j, w := range commit.Writes {
			r.land(w, p.results[i].Verdicts[j], p)
		}
	}
}

func (r *referee) checkChange(o thing, was, is document, commit mirror.Commit) {
	check := func(version int, foreign bool) {
		switch w := r.words[version]; {
		case w == nil && version != 0 && r.mistakable(r.w.cluster.events[version], commit) != "":
			r.reached["excused: "+string(r.mistakable(r.w.cluster.events[version], commit))]++
			r.last[o] = lastWords{}
		case w == nil:
			violate("the applier's write at version %d of %v is committed", version, o)
		case !w.landed || !foreign || commit.Writes[0].Edit != nil:
		case commit.Writes[0].Snapshot != nil && r.revertible(w.event, was, commit) != "":
			r.reached["excused: "+string(r.revertible(w.event, was, commit))]++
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
			if was.fields[f] != value {
				check(is.by[f], was.foreignFields[f])
			}
		}
	}
}

// mistakable says why nothing could have told that a write is the applier's, or is empty.
func (r *referee) mistakable(e *event, commit mirror.Commit) excuse {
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
	case e.overtaken:
		return overtaken
	case e.after.exists && !undoesEdit:
		return traceless
	case !e.after.exists && r.unlistedAt[e.thing] < e.after.version:
		return unlisted
	}
	return ""
}

// revertible says why a snapshot may put a person's earlier edit over a foreign commit, or is empty.
func (r *referee) revertible(e *event, was document, commit mirror.Commit) excuse {
	applied := r.w.remote.commits[number(commit.Applied)].tree.documents[e.thing]
	switch {
	case commit.Applied == "":
		return unapplied
	case r.outdated(e, commit) != "":
		return outdated
	case !applied.exists || applied.fields[0] == 0 && was.fields[0] == 0 || applied.fields[1] == 0 && was.fields[1] == 0:
		return ineffective
	}
	return ""
}

func (r *referee) outdated(e *event, commit mirror.Commit) excuse {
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

func (r *referee) life(o thing) int { return r.w.oracle.ledgers[o.tenant()].life }

func (r *referee) remembered(w *word) bool {
	return w.excuse != "" || w.life != r.life(w.thing)
}

// land notes the words that Git has after a write.
func (r *referee) land(w mirror.Write, v mirror.Verdict, p *push) {
	if len(v.Diverged) > 0 {
		return
	}
	if w.Edit != nil {
		if word := r.words[number(w.Edit.ResourceVersion)]; word != nil && len(v.Refused) == 0 {
			word.landed = true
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

// overtake is for an edit that follows a snapshot with later ones, made in a gap.
// The next snapshot finds those again, but not a removal, nor what is overwritten.
func (r *referee) overtake(o thing, edit *object.Edit) {
	last, live := &r.last[o], r.w.cluster.live[o]
	for _, w := range last.all() {
		removal := last.fields[0] == w && w.after.fields[0] == 0 || last.fields[1] == w && w.after.fields[1] == 0
		hidden := removal || edit.After == nil || !last.met(w, live.exists, live.fields) || r.w.applierOf(o.tenant()).run != nil
		if hidden && w.life != r.life(o) && w.after.version > number(edit.ResourceVersion) {
			w.landed, w.excuse = false, inGap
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
