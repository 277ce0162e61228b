package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
)

// batch is changes that are written and proven together, or not at all. It is the [prove.Source] of one attempt.
type batch struct {
	o       *Overlay
	changes []*source.Change
	// unpin are last patches to do without. No new one may then be added.
	unpin []*build.Patch
	// deleteLast has objects deleted by a last patch.
	deleteLast bool

	// goals are those of the changes that keep or add an object, by its key.
	goals map[object.ID]goal
}

// goal is what an object must render as, with hashes masked.
type goal struct {
	want object.Fields
	// change is its index in the batch.
	change int
	t      *object.Type
	// liveNames unmasks the generated names.
	liveNames map[string]string
	// copied, if set, splits up the changes to lists that have no merge key.
	copied patch.ListKeys
	// remains are the empty maps and lists of want that need not be there.
	remains []object.Path
}

// Write implements [source.Source].
func (o *Overlay) Write(changes []source.Change) []source.Outcome {
	outcomes := make([]source.Outcome, len(changes))
	obstacle := o.prepare()
	var pending []*source.Change
	for i := range changes {
		c := &changes[i]
		if obstacle != nil {
			outcomes[i].Problem = &model.Problem{Object: c.ID, File: o.Dir, Reason: obstacle.Error()}
		} else if outcomes[i] = o.screen(*c); outcomes[i].Problem == nil && !outcomes[i].Idle {
			c.Want, pending = outcomes[i].Written, append(pending, c)
		}
	}
	if pins := o.pinsLike(pending); len(pins) > 0 && (&batch{o: o, changes: pending, unpin: pins}).attempt() == nil {
		return outcomes
	}
	leftOut := prove.Settle(pending, func(some []*source.Change) *prove.Setback {
		setback := (&batch{o: o, changes: some}).attempt()
		if setback != nil && len(some) == 1 && some[0].Live == nil && (&batch{o: o, changes: some, deleteLast: true}).attempt() == nil {
			return nil
		}
		return setback
	})
	for i := range changes {
		if problem, found := leftOut[&changes[i]]; found && problem == nil {
			outcomes[i].Idle = true
		} else if found {
			outcomes[i].Problem = new(*problem)
			outcomes[i].Problem.Object = changes[i].ID
		}
	}
	return outcomes
}

// prepare brings up to date what a write depends on.
func (o *Overlay) prepare() (err error) {
	if err := o.wake(); err != nil {
		return err
	}
	if o.Applied && len(o.view.own) < len(o.view.list) {
		// Another overlay of the folder may have changed them.
		if result, err := o.build(); err == nil {
			o.view = o.viewOf(result)
		}
	}
	if err = o.neighbours.load(); err == nil && len(o.view.Layers) == 0 {
		err = errors.New("a new document would be in a component; change spec.placement")
	}
	return err
}

// screen gives the outcome of a change that needs no build. Of any other, it says what is to be written.
func (o *Overlay) screen(c source.Change) source.Outcome {
	switch {
	case c.Found == nil:
		return o.screenNew(c)
	case c.Live != nil:
		r := o.lookup(c.ID)[0]
		c.Want = withoutChecksums(c, r)
		want, problem := o.withoutImposed(c, r)
		return source.Outcome{Problem: cmp.Or(problem, o.unprovable(r, want)), Written: want, Idle: c.Cipher == nil && object.Equal(r.fields, o.view.mask(want.Fields))}
	}
	if r := o.lookup(c.ID)[0]; r.Hashed && o.view.isReferenced(r) {
		return source.Outcome{Problem: c.Found.Blame(nil, "other objects still refer to what this generator makes; remove those references first")}
	}
	return source.Outcome{}
}

func (o *Overlay) screenNew(c source.Change) source.Outcome {
	outcome := source.Outcome{Problem: o.unseen(c.Live), Written: c.Want}
	_, hashed := build.CutHash(c.ID.Name)
	switch {
	case outcome.Problem != nil || !hashed || c.ID.Kind != "ConfigMap" || o.deletion(c.ID) != nil:
	case c.Outlived:
		outcome.Idle = true
	case build.HasOwnHash(o.target.Rules.Document(c.Live)) || hasHashLetter(c.ID.Name):
		outcome.Problem = &model.Problem{Object: c.ID, File: o.view.Root().File, Reason: "its name is that of a generated object, " +
			"but this folder has no such generator; add one, delete the object, or add it to spec.ignore.objects"}
	}
	return outcome
}

// hasHashLetter tells the hash of an object that has been edited since from a timestamp.
func hasHashLetter(name string) bool {
	return strings.Trim(name[strings.LastIndex(name, "-")+1:], "0123456789") != ""
}

// attempt leaves no trace unless it succeeds.
func (b *batch) attempt() *prove.Setback {
	o := b.o
	before, undo := o.view, o.Checkpoint()
	others, failure := o.otherBuilds(slices.ContainsFunc(b.changes, func(c *source.Change) bool { return c.Found == nil }))
	if failure != nil {
		return &prove.Setback{Failure: *failure}
	}
	breaksOwnBuild, err := o.guardOwnBuild()
	if err != nil {
		return &prove.Setback{Failure: prove.Failure{Problem: model.Problem{File: o.Dir, Reason: err.Error()}, Kind: prove.Fatal}}
	}
	setback := b.write()
	if setback == nil {
		setback = b.encrypt()
	}
	if setback == nil && breaksOwnBuild() {
		setback = o.view.refuse(noLongerBuilds, o.Dir)
	}
	if setback == nil {
		setback = b.checkOthers(before, others)
	}
	if setback != nil {
		undo()
	}
	return setback
}

// write adds and removes objects in one step, and then has the fields proven.
func (b *batch) write() *prove.Setback {
	o := b.o
	before, d := o.view, o.draft()
	goals, revived := prove.Objects{}, map[object.ID]bool{}
	for _, p := range b.unpin {
		d.dropPatch(p)
	}
	for _, c := range b.changes {
		if c.Live == nil {
			r := o.lookup(c.ID)[0]
			d.remove(r, b.deleteLast)
			goals[r.key] = nil
		} else if c.Found != nil {
			continue
		} else if p := o.deletion(c.ID); p != nil {
			d.dropPatch(p)
			revived[c.ID] = true
		} else {
			d.create(c.Live, o.view.mask(c.Want.Fields))
		}
	}
	if failure := o.apply(d); failure != nil {
		return &prove.Setback{Failure: *failure}
	}
	unexplained := model.Problem{File: cmp.Or(o.view.Root().File, o.Dir), Reason: "the kustomization would not yield this object, and it alone; make the change in Git"}
	blamed := map[int]*model.Problem{}
	b.goals = map[object.ID]goal{}
	for i, c := range b.changes {
		switch found := o.lookup(c.ID); {
		case c.Live == nil && len(found) == 0:
		case c.Live == nil || len(found) != 1:
			blamed[i] = &unexplained
		case revived[c.ID] && found[0].Hashed && found[0].id.Name != c.ID.Name:
			blamed[i] = nil // an older generation
		default:
			r := found[0]
			want, problem := o.wanted(*c, r)
			if problem != nil {
				blamed[i] = problem
			}
			g := goal{want: o.view.mask(want.Fields), change: i, t: c.Live.Type, liveNames: o.liveNames(c.Live), copied: o.copiedLists(r)}
			b.goals[r.key] = o.withRemains(g, r, c.Live)
			goals[r.key] = b.goals[r.key].want
		}
	}
	if len(blamed) > 0 {
		return &prove.Setback{Blamed: blamed}
	}
	for key, was := range before.objects {
		if _, changes := goals[key]; !changes && before != o.view {
			b.goals[key] = goal{want: was, change: -1}
		}
	}
	result := prove.Reach(b, before.objects, goals)
	if result.Stray {
		return &prove.Setback{Failure: prove.Failure{Problem: unexplained}}
	}
	return b.explain(result)
}

// wanted returns what an object must be built as. What the overlay has made of a new document
// is merged like any other manifest, so that a default or another spelling is no difference.
func (o *Overlay) wanted(c source.Change, r *rendered) (object.Merged, *model.Problem) {
	if c.Found != nil {
		return c.Want, nil
	}
	c.Found = o.manifest(c.ID, r, c.Live)
	merged, refusal := o.target.Merge(c.Found, nil, c.Live)
	if refusal == nil {
		c.Want, refusal = o.target.Unfinish(c.Found, c.Live.Type, merged)
	}
	if refusal != nil {
		return merged, &refusal.Problem
	}
	return o.withoutImposed(c, r)
}

// explain returns nil if the search missed nothing.
func (b *batch) explain(result prove.Result) *prove.Setback {
	if len(result.Missed) == 0 {
		return nil
	}
	setback := &prove.Setback{Blamed: map[int]*model.Problem{}}
	if result.Failure != nil {
		setback.Failure = *result.Failure
	}
	for _, key := range slices.SortedFunc(maps.Keys(result.Missed), object.ID.Compare) {
		r, field, change := b.o.view.byKey[key], result.Missed[key], b.goals[key].change
		switch {
		case change >= 0 && result.Failure != nil:
			setback.Blamed[change] = &result.Failure.Problem
		case change >= 0:
			setback.Blamed[change] = b.o.problem(r.ID, r, field, fmt.Sprintf(
				"no change in %s renders the live %s and leaves all else as it is; make the change in Git", b.o.Dir, field))
		case result.Failure == nil:
			setback.Failure.Problem = *b.o.problem(r.ID, r, field, fmt.Sprintf("%s of %s would change too; make the change in Git", field, r.ID))
		}
	}
	return setback
}

// Objects implements [prove.Source].
func (b *batch) Objects() prove.Objects { return b.o.view.objects }

// Diff implements [prove.Source].
func (b *batch) Diff(key object.ID, have, want object.Fields) []object.Change {
	changes := b.goals[key].diff(have, want)
	if r := b.o.view.byKey[key]; r == nil || r.Origin.Chart == nil {
		return changes
	}
	var edited []object.Change
	for _, c := range b.changes {
		edited = append(edited, c.Want.Changes...)
	}
	return slices.DeleteFunc(changes, func(c object.Change) bool { return chart.Follows(c, edited) })
}

// diff compares the lists of an object without a schema by the keys that kustomize knows.
func (g goal) diff(have, want object.Fields) []object.Change {
	changes := slices.DeleteFunc(object.Diff(g.t, have, want), g.isRemains)
	if g.t == nil || g.t.Schema == nil {
		changes = patch.ByItem(func(list object.Path, _, _ []any) object.Keys { return patch.MergeKeys(have, list) }, nil, changes)
	}
	if g.copied != nil {
		changes = patch.ByItem(g.copied, nil, changes)
	}
	return changes
}

// Candidates implements [prove.Source].
func (b *batch) Candidates(field prove.Field, among prove.Extent) iter.Seq[prove.Candidate[*draft]] {
	e := b.o.edit(b.o.view.byKey[field.Key], field.Change, b.goals[field.Key])
	candidates := slices.DeleteFunc(e.candidates(among), func(c candidate) bool { return c.last && len(b.unpin) > 0 })
	return func(yield func(prove.Candidate[*draft]) bool) {
		for _, c := range candidates {
			writes := slices.Values([]func(*draft){c.apply})
			if c.values {
				writes = e.valueWrites()
			}
			for write := range writes {
				if !yield(prove.Candidate[*draft]{Write: write, Broad: c.broad}) {
					return
				}
			}
		}
	}
}

// Try implements [prove.Source].
func (b *batch) Try(writes []func(*draft)) (undo func(), failure *prove.Failure) {
	undo, d := b.o.Checkpoint(), b.o.draft()
	for _, write := range writes {
		write(d)
	}
	return undo, b.o.apply(d)
}

// Checkpoint returns a function that undoes all that is planned later. It may be called once.
func (o *Overlay) Checkpoint() (undo func()) {
	view, undoFiles := o.view, o.target.Work.Checkpoint()
	return func() {
		o.view = view
		undoFiles()
	}
}

// apply plans a draft and builds the result.
func (o *Overlay) apply(d *draft) *prove.Failure {
	if d.isBlank() {
		return nil
	}
	if problem := d.flush(); problem != nil {
		return &prove.Failure{Problem: *problem, Kind: prove.Blocked}
	}
	return o.rebuild()
}

func (o *Overlay) rebuild() *prove.Failure {
	result, err := o.build()
	if err == nil {
		o.view = o.viewOf(result)
		return nil
	}
	unbuilt, found := errors.AsType[*render.Error](err)
	if !found {
		return &prove.Failure{Problem: model.Problem{File: o.Dir, Reason: err.Error()}, Kind: prove.Fatal}
	}
	cause, _, _ := strings.Cut(unbuilt.Reason, "; ")
	failure := &prove.Failure{Problem: model.Problem{File: unbuilt.File, Reason: "with this change, " + cause + "; make the change in Git"}}
	if unbuilt.Stopped {
		failure.Kind = prove.Fatal
	}
	return failure
}
