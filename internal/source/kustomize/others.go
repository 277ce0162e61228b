package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// Other builds read what an overlay writes: those of the kustomizations that include it, and
// its own where the applier adds to that. They may inherit an edit, and must otherwise stay as they are.

// otherBuilds returns them by folder. An edit cannot be proven while one that includes the overlay fails.
func (o *Overlay) otherBuilds() (map[string]*view, *prove.Failure) {
	views, builders := map[string]*view{}, map[string]*build.Builder{}
	dirs := o.readers.dependents
	if o.target.Context.Transforms() && !o.isRootless() {
		dirs = append(slices.Clip(dirs), o.Dir)
	}
	for _, dir := range dirs {
		builders[dir] = cmp.Or(o.otherBuilders[dir], build.NewBuilder(o.target.Renderer))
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
		case dir != o.Dir: // by itself, the overlay need not build if it never did
			return nil, &prove.Failure{Kind: prove.Fatal, Problem: model.Problem{File: fault.File, Line: fault.Line, Reason: fmt.Sprintf(
				"%s includes %s, and what the edit would do there cannot be checked: %s", dir, o.Dir, fault.Reason)}}
		}
	}
	return views, nil
}

func (o *Overlay) buildOther(dir string) (*view, error) {
	result, err := o.otherBuilders[dir].Build(o.target.Work, dir)
	if err != nil {
		return nil, err
	}
	return newView(result, nil, func(*build.Origin) bool { return false }), nil
}

// checkOthers compares the other builds with those from before the batch, when the overlay had the given view.
func (b *batch) checkOthers(before *view, others map[string]*view) *prove.Setback {
	if len(others) == 0 {
		return nil
	}
	edited := map[declaration]bool{}
	for _, r := range differing(before, b.o.view) {
		edited[declarationOf(r)] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(others)) {
		refuse := func(format string, args ...any) *prove.Setback {
			return &prove.Setback{Failure: prove.Failure{Problem: model.Problem{File: others[dir].Root().File, Reason: fmt.Sprintf(format, args...)}}}
		}
		after, err := b.o.buildOther(dir)
		if err != nil {
			return refuse("`kustomize build %s` would no longer work; make the change in Git", dir)
		}
		for _, r := range differing(others[dir], after) {
			if !edited[declarationOf(r)] {
				return refuse("%s includes the folder, and its %s would change too; make the change in Git", dir, r.ID)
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

func declarationOf(r *rendered) declaration { return declaration{r.Origin.Place().File, r.Origin.ID} }

// differing returns the objects that came, went or changed between two views.
func differing(before, after *view) []*rendered {
	return slices.DeleteFunc(slices.Concat(before.list, after.list), func(r *rendered) bool {
		was, is := before.objects[r.key], after.objects[r.key]
		return was != nil && is != nil && object.Equal(was, is)
	})
}
