package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// otherBuilds returns, by folder, the other builds that read what the overlay writes. An edit cannot be proven
// while one that transforms the overlay fails. Those that gather it, in which a new object may meet its namesake,
// need only go on building if they do now.
func (o *Overlay) otherBuilds(creates bool) (map[string]*view, *prove.Failure) {
	dependents, gatherers := o.neighbours.readersOf(o.Dir, o.view.Inputs)
	dirs := dependents
	if creates {
		dirs = slices.Concat(dependents, gatherers)
	}
	views, builders := map[string]*view{}, map[string]*build.Builder{}
	for _, dir := range dirs {
		builders[dir] = cmp.Or(o.otherBuilders[dir], o.newBuilder())
	}
	o.otherBuilders = builders
	for _, dir := range dirs {
		v, err := o.buildOther(dir)
		fault, isFault := errors.AsType[*render.Error](err)
		switch {
		case err == nil:
			views[dir] = v
		case !isFault:
			return nil, &prove.Failure{Problem: model.Problem{File: dir, Reason: err.Error()}, Kind: prove.Fatal}
		case slices.Contains(dependents, dir):
			return nil, &prove.Failure{Kind: prove.Fatal, Problem: model.Problem{File: fault.File, Line: fault.Line, Reason: fmt.Sprintf(
				"%s includes %s, and what the edit would do there cannot be checked: %s", dir, o.Dir, fault.Reason)}}
		}
	}
	return views, nil
}

// guardOwnBuild returns a test of what is planned later. An overlay that the applier adds to must go on building by itself.
func (o *Overlay) guardOwnBuild() (broken func() bool, err error) {
	if !o.Applied || o.isRootless() {
		return func() bool { return false }, nil
	}
	return o.builder.Guard(o.target.Work, o.Dir)
}

const noLongerBuilds = "`kustomize build %s` would no longer work; make the change in Git"

// refuse blames the kustomization of a build.
func (v *view) refuse(format string, args ...any) *prove.Setback {
	return &prove.Setback{Failure: prove.Failure{Problem: model.Problem{File: v.Root().File, Reason: fmt.Sprintf(format, args...)}}}
}

func (o *Overlay) buildOther(dir string) (*view, error) {
	result, err := o.otherBuilders[dir].Build(o.target.Work, dir)
	if err != nil {
		return nil, err
	}
	// It may lack the charts that the overlay lacks, unless a copy of its own could take an edit to those.
	if n := len(result.Unrendered); n > len(o.view.Unrendered) || n > 0 && len(result.Copied) > len(o.view.Copied) {
		return nil, result.Unrendered[n-1]
	}
	return newView(result, nil, func(*build.Origin) bool { return false }), nil
}

// checkOthers compares the other builds with those from before the batch, when the overlay
// had the given view. They may inherit the fields that have changed in that, and no others.
func (b *batch) checkOthers(before *view, others map[string]*view) *prove.Setback {
	if len(others) == 0 {
		return nil
	}
	edited := map[declaration][]object.Path{}
	for r, field := range differences(before, b.o.view) {
		edited[declarationOf(r)] = append(edited[declarationOf(r)], field)
	}
	for _, dir := range slices.Sorted(maps.Keys(others)) {
		after, err := b.o.buildOther(dir)
		if err != nil {
			return others[dir].refuse(noLongerBuilds, dir)
		}
		for r, field := range differences(others[dir], after) {
			if !slices.ContainsFunc(edited[declarationOf(r)], field.Overlaps) {
				return others[dir].refuse("%s includes the folder, and its %s would change in more than the edit; make the change in Git", dir, r.ID)
			}
		}
	}
	return nil
}

// declaration is the same for an object in every build that has it.
type declaration struct {
	file string
	id   object.ID
}

func declarationOf(r *rendered) declaration {
	if c := r.Origin.Chart; c != nil { // each build may give the chart another namespace
		return declaration{c.Entry.File, r.Origin.ID.Anywhere()}
	}
	return declaration{r.Origin.Place().File, r.Origin.ID}
}

// differences yields each field that differs between two views. For an object that came or went, that is the empty path.
func differences(before, after *view) iter.Seq2[*rendered, object.Path] {
	return func(yield func(*rendered, object.Path) bool) {
		for _, r := range slices.Concat(before.list, after.list) {
			was, is := before.objects[r.key], after.objects[r.key]
			changes := []object.Change{{}}
			if was != nil && is != nil {
				changes = goal{}.diff(was, is)
			}
			for _, change := range changes {
				if !yield(r, change.Path) {
					return
				}
			}
		}
	}
}
