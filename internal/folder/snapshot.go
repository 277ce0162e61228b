package folder

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Scope is the documents that a snapshot speaks for.
type Scope struct {
	// Type needs no schema.
	Type *object.Type
	// Namespace is empty for all, and for a cluster-scoped type.
	Namespace string
	// Selectors admit a document if any of them matches its namespace and labels.
	Selectors []object.Selector
}

// reaches reports whether a snapshot would name an object that exists, as mirrored or not.
func (s Scope) reaches(id object.ID) bool {
	return id.Group == s.Type.Group && id.Kind == s.Type.Kind &&
		(s.Namespace == "" || s.Namespace == id.Namespace) && object.Reaches(s.Selectors, id.Namespace)
}

// Snapshot is the complete contents of a scope.
type Snapshot struct {
	Scope     Scope
	Contents  model.Contents
	Agreement model.Agreement
	Unproven  model.Unproven
	// Spared is what it must leave as it is.
	Spared map[object.ID]model.Spare
	// Trial has what it writes listed among the verdict's doubts, for a pull request.
	Trial bool
}

// Snapshots plans to write the live values of several collections, and returns
// a verdict on each. It removes nothing. One divergence keeps them all from
// being written, unless isolate confines it to its object. With a nil Past, the cluster wins.
func (f *Folder) Snapshots(snapshots []Snapshot, isolate bool, past *Past) []model.Verdict {
	verdicts := make([]model.Verdict, len(snapshots))
	changes := make([][]*change, len(snapshots))
	h := f.hindsight(past)
	for i, snapshot := range snapshots {
		if f.broken != nil {
			verdicts[i] = f.brokenVerdict()
		} else {
			changes[i], verdicts[i] = f.measure(snapshot, snapshots, h)
			f.spareGit(past, snapshot.Agreement, snapshot.Unproven, changes[i], &verdicts[i])
		}
	}
	if !isolate && slices.ContainsFunc(verdicts, func(v model.Verdict) bool { return len(v.Diverged) > 0 }) {
		return verdicts
	}
	if h != nil && !f.exists && f.broken == nil {
		if problem := f.establish(h, snapshots, slices.Concat(changes...)); problem != nil {
			for i := range verdicts {
				verdicts[i] = model.Verdict{Diverged: []model.Problem{*problem}}
			}
			return verdicts
		}
	}
	// An object that two collections hold is written once.
	seen := map[object.ID]bool{}
	for _, c := range slices.Concat(changes...) {
		c.idle, seen[c.id] = c.idle || seen[c.id], true
	}
	f.carryOut(slices.Concat(changes...))
	if h != nil && !f.exists && f.broken == nil {
		f.plain.keepFolder()
	}
	for i := range snapshots {
		f.record(changes[i], &verdicts[i])
		if snapshots[i].Trial {
			itemize(changes[i], &verdicts[i])
			continue
		}
		verdicts[i].Ahead = verdicts[i].Ahead || h != nil && slices.ContainsFunc(changes[i], f.awaitsAdoption)
	}
	return verdicts
}

// itemize turns what a snapshot has written into doubts.
func itemize(changes []*change, v *model.Verdict) {
	for _, c := range changes {
		if c.pending() {
			var paths []object.Path
			for _, field := range c.merged.Changes {
				paths = append(paths, field.Path)
			}
			c.doubt(paths, v)
			v.Doubts[len(v.Doubts)-1].Reason = model.ReasonInReview
		}
	}
	v.Changed, v.Added = false, 0
}

func (f *Folder) measure(snapshot Snapshot, all []Snapshot, h *hindsight) ([]*change, model.Verdict) {
	var (
		changes []*change
		v       model.Verdict
	)
	exists := make(map[object.ID]bool, len(snapshot.Contents.Objects))
	for _, id := range snapshot.Contents.Unmirrored {
		exists[f.renderedID(id)] = true
	}
	for _, live := range f.followSnapshot(snapshot, all) {
		exists[f.renderedID(live.ID)] = true
		c := f.compare(live, snapshot.Spared[live.ID], h, &v)
		if c.found != nil {
			v.Documents++
		}
		if c.token {
			v.Diverged = append(v.Diverged, *c.problem)
		} else if c.problem != nil || !c.idle {
			changes = append(changes, c)
		}
	}
	var written []object.ID
	for _, s := range f.stores() {
		written = append(written, s.objects(snapshot.Scope.Type, snapshot.Scope.Namespace)...)
	}
	slices.SortFunc(written, object.ID.Compare)
	for _, id := range written {
		if !exists[id] && snapshot.Scope.reaches(id) && f.inScope(snapshot.Scope, id) {
			v.Documents++
			f.noteAbsence(id, h, &v)
			delete(f.lineages, lineageOf(id))
		}
	}
	return changes, v
}

// Count returns the number of documents in a scope.
func (f *Folder) Count(scope Scope) (documents int) {
	for _, s := range f.stores() {
		for _, id := range s.objects(scope.Type, scope.Namespace) {
			if scope.reaches(id) && f.inScope(scope, id) {
				documents++
			}
		}
	}
	return documents
}

// restate plans to write some live states as a snapshot would.
func (f *Folder) restate(w model.Write, past *Past) (v model.Verdict) {
	var changes []*change
	h := f.hindsight(past)
	if h != nil {
		h.approved = w.Approved
	}
	for _, live := range w.Restate {
		if f.followEdit(object.Edit{Before: live, After: live}) {
			changes = append(changes, f.compare(live, w.Spared[live.ID], h, &v))
		}
	}
	if !w.Approved {
		judged := slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return w.Sent && c.creates() })
		f.spareGit(past, w.Agreement, w.Unproven, judged, &v)
	}
	f.carryOut(changes)
	f.record(changes, &v)
	v.Ahead = v.Ahead || h != nil && slices.ContainsFunc(changes, f.awaitsAdoption)
	return v
}

// compare returns what a listed object asks of its document, without what is spared or is not a person's doing.
func (f *Folder) compare(live *object.Object, spare model.Spare, h *hindsight, v *model.Verdict) *change {
	c := f.prepare(nil, live)
	if c.token {
		return c
	}
	switch {
	case c.found == nil && spare.Initial != nil:
		c.live = spare.Initial
	case spare.Whole(), c.found == nil && len(spare.Fields) > 0:
		c.idle, c.problem = true, nil
		return c
	}
	c.leaveOut(func(field object.Change) bool { return slices.ContainsFunc(spare.Fields, field.Path.Overlaps) })
	kept := h != nil && f.leaveToApplier(c, h, v)
	f.measureSecret(c, kept, h, v)
	return c
}

// leaveToApplier leaves out of a change what may be the applier's doing, and reports whether there was any.
func (f *Folder) leaveToApplier(c *change, h *hindsight, v *model.Verdict) bool {
	switch {
	case c.creates():
		c.idle = actor.OfUndocumented(f.config.Applier, c.live, h.rendering(h.lastHolder(c.id))) != model.Person
		v.Ahead = v.Ahead || c.idle && h.awaitsPrune(c.live)
		v.Outstanding = v.Outstanding || c.idle && !f.config.Applier.Wrote(c.live)
		return c.idle
	case c.found == nil:
	case len(c.merged.Changes) > 0 && (c.found.stored != nil || seal(c.id, c.found.fields) == "") && h.sift(c, v):
		v.Ahead = v.Ahead || !f.config.Applier.Skips(c.found.fields)
		return true
	default:
		v.Ahead = v.Ahead || f.awaitsAdoption(c)
	}
	return false
}

// awaitsAdoption reports whether the folder renders a live object that the applier has yet to write.
func (f *Folder) awaitsAdoption(c *change) bool {
	a := f.config.Applier
	switch {
	case a.Wrote(c.live):
		return false
	case c.found != nil:
		return !a.Skips(c.found.fields)
	default:
		return c.pending() && !a.Skips(f.config.Rules.Document(c.live))
	}
}

// noteAbsence is for a document without an object. Unless that was applied, nobody has deleted it.
func (f *Folder) noteAbsence(id object.ID, h *hindsight, v *model.Verdict) {
	if h != nil {
		found, _ := f.find(id)
		if f.config.Applier.Skips(found.fields) {
			return
		}
		if !h.Complete || h.changedByOthers(id, found) {
			v.Unproven = append(v.Unproven, id)
		}
		if !h.applied(id) {
			v.Ahead = v.Ahead || !h.Current
			return
		}
	}
	v.Absent = append(v.Absent, id)
}

// inScope is false for a document that cannot be read, or told from another.
func (f *Folder) inScope(scope Scope, id object.ID) bool {
	found, _ := f.find(id)
	if found == nil {
		return false
	}
	metadata, _ := found.fields["metadata"].(object.Fields)
	written, _ := metadata["labels"].(object.Fields)
	set := labels.Set{}
	for key, value := range written {
		set[key], _ = value.(string)
	}
	return object.Selects(scope.Selectors, id.Namespace, set) && f.config.Rules.Covers(scope.Type, id, found.fields)
}
