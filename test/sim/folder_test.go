package sim

import (
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// folder carries out the writes of one commit, as package folder does.
type folder struct {
	w      *world
	tree   *tree
	commit model.Commit
	parent int
	// writers is for the referee.
	writers writers
}

// writers has the first and the last write that changed each part of each document.
type writers [numObjects][numParts]struct {
	first, last *model.Write
	afterFirst  *document
	beforeLast  document
}

func problem(o thing, reason string) model.Problem {
	return model.Problem{Object: o.id(), Reason: reason}
}

func (f *folder) writeAll(skips func(*model.Write) bool) []model.Verdict {
	verdicts := make([]model.Verdict, len(f.commit.Writes))
	before, withheld := *f.tree, false
	for i := range f.commit.Writes {
		if !skips(&f.commit.Writes[i]) {
			verdicts[i] = f.write(&f.commit.Writes[i])
		}
		withheld = withheld || f.commit.Writes[i].Snapshot != nil && len(verdicts[i].Diverged) > 0 && !f.commit.Isolate
	}
	for i, w := range f.commit.Writes {
		if t := tenantOf(w.Target); before.missing[t] && !f.tree.missing[t] && f.past(t).prunesFrom(f.tree, t) {
			verdicts[i].Diverged, withheld = []model.Problem{{Reason: "would prune"}}, true
		}
	}
	// What a commit sets and takes back again is no change.
	for o := range f.tree.documents {
		for p := range existence {
			if was, is := &before.documents[o], &f.tree.documents[o]; was.at(p) == is.at(p) {
				is.from[p] = was.from[p]
			}
		}
		if was, is := &before.documents[o], &f.tree.documents[o]; !was.exists && !is.exists {
			is.from[existence] = was.from[existence]
		}
	}
	if withheld {
		*f.tree = before
		for i := range verdicts {
			verdicts[i].Changed, verdicts[i].Written = false, nil
		}
	}
	return verdicts
}

// itemize turns what a trial has written into doubts.
func (f *folder) itemize(verdicts []model.Verdict) {
	for i := range verdicts {
		v := &verdicts[i]
		for _, id := range v.Written {
			was, is := f.w.remote.commits[f.parent].tree.documents[thingOf(id)], f.tree.documents[thingOf(id)]
			doubt := model.Doubt{Reason: model.ReasonInReview, Problem: model.Problem{Object: id}}
			for p := range existence {
				if was.exists && was.at(p) != is.at(p) {
					f.w.cluster.listedBy[thingOf(id)][p][is.fields[p]] = is.from[p].version
					doubt.Deltas = append(doubt.Deltas, listed(f.commit.Writes[i].Snapshot, thingOf(id)).DeltasAt(was.fields.document(), fieldPaths[p:p+1])...)
				}
			}
			v.Doubts = append(v.Doubts, doubt)
		}
		v.Changed, v.Added, v.Written = false, 0, nil
	}
}

// compare says how a commit stands to a write. It has one that would change nothing, and is not refused.
func (w *world) compare(check model.Write, commit int) model.Finding {
	files := w.remote.commits[commit].tree
	f := &folder{w: w, tree: &files, parent: commit}
	theirs, unapplied := f.theirs(check.Edit), f.unapplied(&check)
	if len(check.Sweep) > 0 {
		theirs = f.theirs(&object.Edit{ID: check.Sweep[0]})
	}
	if len(check.Restate) > 0 {
		d := files.documents[thingOf(check.Restate[0].ID)]
		return model.Finding{Missing: !d.exists, InGit: d.exists && d.fields == w.cluster.fieldsOf(check.Restate[0]) && !files.broken[tenantOf(check.Target)]}
	}
	v := f.write(&check)
	if len(v.Refused) > 0 && v.Refused[0].Reason == "removed" {
		return model.Finding{Removed: &v.Refused[0]}
	}
	return model.Finding{InGit: !v.Changed && v.Taken(), Missing: v.Added > 0, Theirs: theirs, Unapplied: unapplied}
}

// theirs returns what an edit would replace. It takes nil.
func (f *folder) theirs(e *object.Edit) (digest model.Digest) {
	if e == nil {
		return ""
	}
	c, d := &f.w.cluster, f.tree.documents[thingOf(e.ID)]
	for p, has := range d.fields {
		if d.exists && (e.After == nil || has != c.fieldsOf(e.After)[p] &&
			(e.Before == nil || c.fieldsOf(e.Before)[p] != c.fieldsOf(e.After)[p] && c.fieldsOf(e.Before)[p] != has)) {
			digest += model.Digest(fmt.Sprintf("%d=%d;", p, has))
		}
	}
	return digest
}

// outdated reports whether an edit was approved in the place of something else.
func (f *folder) outdated(w *model.Write) bool {
	return (w.Approved || w.Proposed && w.Edit.After == nil) && !w.Uncontested && f.theirs(w.Edit) != w.Theirs
}

// unapplied reports whether a write is a deletion whose document may have something that the object lacked.
func (f *folder) unapplied(w *model.Write) bool {
	if w.Edit == nil || w.Edit.After != nil || w.Uncontested {
		return false
	}
	d := f.tree.documents[thingOf(w.Edit.ID)]
	return d.exists && (w.Edit.Before == nil || f.w.cluster.fieldsOf(w.Edit.Before) != d.fields)
}

func (f *folder) conflict(e *object.Edit, v *model.Verdict) {
	o := thingOf(e.ID)
	v.Conflict, v.Theirs, f.w.referee.things[o].conflictedWith = true, f.theirs(e), f.tree.documents[o]
}

func (f *folder) write(w *model.Write) (v model.Verdict) {
	switch t := tenantOf(w.Target); {
	case f.tree.broken[t] && f.w.foldersMove:
		v.Diverged = []model.Problem{{Reason: "moved", Lacks: model.LacksPath}}
	case f.tree.broken[t]:
		v.Diverged = []model.Problem{{Reason: "broken"}}
	case w.Edit != nil && w.Edit.After == nil:
		e := f.w.eventOf(w.Edit.ID, w.Edit.ResourceVersion, true)
		if e == nil || e.after.exists {
			violate("%s is removed by a deletion that nobody made", w.Edit.ID)
		}
		if v.Theirs = f.theirs(w.Edit); f.tree.documents[e.thing].exists && f.outdated(w) || !w.Approved && !w.Proposed && f.unapplied(w) {
			f.conflict(w.Edit, &v)
			return v
		}
		f.remove(e.thing, origin{version: e.version(), own: true, latest: w.Edit.ResourceVersion == ""}, w, &v)
	case w.Edit != nil:
		f.edit(w, &v)
	case w.Snapshot != nil:
		f.snapshot(w, &v)
		v.Changed, f.tree.missing[t] = v.Changed || f.tree.missing[t], false
	default:
		for _, id := range w.Sweep {
			f.remove(thingOf(id), origin{version: f.w.foundGone[thingOf(id)], latest: true}, w, &v)
		}
		for _, live := range w.Restate {
			f.restate(live, w, &v)
		}
	}
	return v
}

// put replaces a document, and reports whether that changed it.
func (f *folder) put(o thing, next document, w *model.Write, v *model.Verdict) bool {
	d := &f.tree.documents[o]
	switch {
	case next.body == d.body:
		return false
	case d.locked:
		v.Refused = append(v.Refused, problem(o, "locked"))
		return false
	case next.token && next.fields[0] != 0:
		v.Refused = append(v.Refused, problem(o, "token"))
		return false
	}
	for p := range numParts {
		if next.at(p) == d.at(p) {
			continue
		}
		if by := &f.writers[o][p]; by.first == nil {
			by.first, by.afterFirst = w, new(next)
		}
		f.writers[o][p].last, f.writers[o][p].beforeLast = w, *d
	}
	*d, v.Changed, f.tree.missing[o.tenant()] = next, true, false
	return true
}

func (f *folder) remove(o thing, from origin, w *model.Write, v *model.Verdict) {
	f.put(o, document{from: [numParts]origin{existence: from}}, w, v)
}

func (f *folder) edit(w *model.Write, v *model.Verdict) {
	c, e, o := &f.w.cluster, w.Edit, thingOf(w.Edit.ID)
	d := f.tree.documents[o]
	if !d.exists && w.Outlived() {
		return
	}
	if !d.exists && w.IfMissing == model.MissingWasDiscarded {
		v.Conflict = true
		return
	}
	if !d.exists && (w.IfMissing == model.MissingWasRemoved || e.Before != nil && len(f.w.appliers) > 0 && w.IfMissing != model.MissingIsMade) {
		v.Refused = append(v.Refused, problem(o, "removed"))
		return
	}
	next, after, before := d, c.fieldsOf(e.After), fields{}
	if e.Before != nil {
		before = c.fieldsOf(e.Before)
	}
	if !d.exists {
		next.exists, next.from[existence] = true, origin{version: number(e.ResourceVersion), own: true}
	}
	for p := range existence {
		changedByGit := e.Before == nil || d.fields[p] != before[p]
		switch {
		case !d.exists:
			next.fields[p], next.from[p] = after[p], c.originOf(e, p, after[p])
		case d.fields[p] == after[p], e.Before != nil && before[p] == after[p]:
		case changedByGit && !w.Uncontested && p.among(w.Overwritten), f.outdated(w) && (!changedByGit || !p.among(w.Replaced)):
			f.conflict(e, v)
			return
		case changedByGit && p.among(w.Replaced):
		default:
			next.set(p, after[p], c.originOf(e, p, after[p]))
		}
	}
	if next.fields[1] == password && d.at(1) != password && !w.Cleared {
		v.Doubts = append(v.Doubts, model.Doubt{Reason: model.ReasonPossibleSecret, Problem: problem(o, "password")})
		return
	}
	if f.put(o, next, w, v) && !d.exists {
		v.Added++
	}
}

// originOf finds the write that gave a field the value that an edit has for it. The machine
// may have laid the edit on a later state, or taken an earlier edit out of that.
func (c *cluster) originOf(e *object.Edit, f part, value uint8) origin {
	o, version := thingOf(e.ID), number(e.ResourceVersion)
	if s := c.at(o, version); version != 0 && s.at(f) == int(value) {
		return origin{version: s.by[f], own: s.by[f] == version}
	}
	if by := c.listedBy[o][f][value]; version == 0 && by != 0 {
		return origin{version: by, latest: true}
	}
	// A creation takes over the fields of later edits that have passed it.
	later := slices.IndexFunc(c.eventsOf[o], func(write *event) bool {
		return write.version() > version && write.after.at(f) == int(value) && (!write.after.hidden || write.life != 0)
	})
	for _, write := range slices.Backward(c.eventsOf[o]) {
		if (e.Before != nil || later < 0) && write.version() <= max(version, number(e.After.ResourceVersion)) && write.after.at(f) == int(value) {
			return origin{version: write.after.by[f], latest: true}
		}
	}
	if later >= 0 {
		return origin{version: c.eventsOf[o][later].after.by[f]}
	}
	return origin{}
}

func (f *folder) snapshot(w *model.Write, v *model.Verdict) {
	p := f.past(tenantOf(w.Target))
	for _, o := range slotOf(w.Collection).things() {
		d, live := f.tree.documents[o], listed(w.Snapshot, o)
		if d.exists {
			v.Documents++
		}
		switch {
		case live != nil && d.token && f.w.cluster.fieldsOf(live)[0] != 0:
			v.Diverged = append(v.Diverged, problem(o, "token"))
		case live != nil:
			if f.restate(live, w, v); !d.exists && f.tree.documents[o].exists {
				v.Added++
			}
		case !d.exists:
		case slices.Contains(w.Snapshot.Unmirrored, o.id()):
			v.Unproven = append(v.Unproven, o.id())
		case p == nil || p.applied(o):
			if v.Absent = append(v.Absent, o.id()); f.lapse(w).doubtsAbsence(o) || p.awaitsOthers(o) {
				v.Unproven = append(v.Unproven, o.id())
			}
		default:
			if v.Ahead = v.Ahead || !p.known || len(p.stages) > 0; p.awaitsOthers(o) {
				v.Unproven = append(v.Unproven, o.id())
			}
		}
	}
}

// restate writes what is live, but for what is spared and what an applier may have left.
func (f *folder) restate(live *object.Object, w *model.Write, v *model.Verdict) {
	o := thingOf(live.ID)
	d, s, spared, p := f.tree.documents[o], f.w.cluster.at(o, number(live.ResourceVersion)), w.Spared[live.ID], f.past(o.tenant())
	next, adopted, l := d, !s.entries[tool].empty(), f.lapse(w)
	if !d.exists {
		if p != nil && actor.OfUndocumented(p.applier.id, live, p.rendering(o, existence, 1)) != model.Person {
			v.Ahead, v.Outstanding = v.Ahead || p.awaitsPrune(o, adopted), v.Outstanding || !adopted
			if s.stamped && p.awaitsOthers(o) {
				v.Unproven = append(v.Unproven, o.id())
			}
			return
		}
		if len(spared.Fields) > 0 && spared.Initial == nil {
			return
		}
		if !w.Approved && !w.Sent && !d.locked && l.side(s, o, existence) != actor.Cluster {
			v.Doubts = append(v.Doubts, model.Doubt{Reason: model.ReasonDrift, Problem: model.Problem{Object: live.ID}})
			return
		}
		next.exists, next.from = true, [numParts]origin{leftOut, leftOut, {version: s.by[existence]}}
		if spared.Initial != nil {
			next.from[existence] = origin{version: f.w.cluster.at(o, number(spared.Initial.ResourceVersion)).by[existence], latest: true}
		}
		for field := range existence {
			if spared.Initial != nil && field.among(spared.Fields) {
				next.fields[field] = f.w.cluster.fieldsOf(spared.Initial)[field]
			}
		}
	}
	var doubts []object.Path
	for field, value := range f.w.cluster.fieldsOf(live) {
		if next.fields[field] == value || part(field).among(spared.Fields) {
			continue
		}
		writer, side := model.Person, actor.Cluster
		if p != nil && d.exists {
			known := p.listed(live, part(field), value, f.commit.Unsettled)
			writer = actor.OfListed(known)
			v.Undone = v.Undone || known.Owner == object.ByApplier && known.Rendered == actor.BeforeOurs && !known.Contested
			v.Outstanding = v.Outstanding || writer == model.Applier && (known.Owner != object.ByApplier || known.Contested || !p.known)
		}
		if writer == model.Person && d.exists && !w.Approved {
			side = l.side(s, o, part(field))
		}
		switch {
		case writer == model.Applier:
			v.Ahead = true
		case writer == model.Unknown && !w.Approved, side == actor.Either:
			doubts = append(doubts, fieldPaths[field])
		case side == actor.Git:
			v.Outstanding = true
		default:
			next.set(part(field), value, origin{version: s.by[field]})
		}
	}
	if len(doubts) > 0 {
		v.Doubts = append(v.Doubts, model.Doubt{Reason: model.ReasonDrift, Problem: model.Problem{Object: live.ID}, Deltas: live.DeltasAt(d.fields.document(), doubts)})
	}
	if next.fields[1] == password && d.at(1) != password && !w.Cleared {
		doubt := model.Doubt{Reason: model.ReasonPossibleSecret, Problem: problem(o, "password")}
		if next.fields[1], next.from[1] = d.fields[1], d.from[1]; d.exists {
			doubt.Deltas = live.DeltasAt(d.fields.document(), fieldPaths[1:])
		} else {
			next = d
		}
		v.Doubts = append(v.Doubts, doubt)
	}
	if f.put(o, next, w, v) {
		v.Written = append(v.Written, live.ID)
	}
	v.Ahead = v.Ahead || p != nil && !adopted && f.tree.documents[o].exists
}

func listed(contents *model.Contents, o thing) *object.Object {
	for _, live := range contents.Objects {
		if thingOf(live.ID) == o {
			return live
		}
	}
	return nil
}
