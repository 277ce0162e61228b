package kustomize

import (
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
	"backflow.dev/backflow/internal/workspace"
)

// withoutImposed refuses a change to a value that the applier's own settings give. An object
// that merely lacks one, and was not seen to lose it, is left for the next apply to complete.
func (o *Overlay) withoutImposed(c source.Change, r *rendered) (object.Merged, *model.Problem) {
	if !o.Applied {
		return c.Want, nil
	}
	var awaited []object.Path
	g := goal{t: c.Live.Type, want: o.view.mask(c.Want.Fields)}
	for _, field := range c.Want.Changes {
		if !o.edit(r, field, g).isImposed() {
			continue
		}
		// An apply cannot add to a selector, which is immutable.
		if c.Edited || field.Op != object.Remove || slices.ContainsFunc(field.Path, func(s object.Step) bool { return s.Key == "selector" }) {
			return c.Want, c.Found.Blame(nil, o.target.ImposedReason(field.Path))
		}
		awaited = append(awaited, field.Path)
	}
	if len(awaited) == 0 {
		return c.Want, nil
	}
	return c.Want.Only(c.Live.Type, c.Found.Built, func(field object.Change) bool { return !slices.ContainsFunc(awaited, field.Path.Equal) }), nil
}

func (e *fieldEdit) isImposed() bool {
	origin := e.in.Origin
	return slices.ContainsFunc(origin.Layers, func(l *build.Layer) bool {
		return l.Imposed && slices.ContainsFunc(slices.Concat(e.imagesEntry(l), e.replicasEntry(l), e.pairs(l, prove.Extent{})),
			func(s setter) bool { return !e.o.owns(s.file) })
	}) || slices.ContainsFunc(origin.Patches, func(p *build.Patch) bool {
		if !p.Layer.Imposed || e.o.owns(p.Text.File) {
			return false
		}
		if !formOf(p).json {
			return e.mergeSetter(p) != nil
		}
		return slices.ContainsFunc(object.AsList(p.Value), func(op any) bool {
			return e.Follows(object.AsMap(op), nil) && len(patch.PointerOf(object.AsMap(op))) <= len(e.Path)
		})
	})
}

// unseen returns why the applier would not build a new object's document, or nil.
func (o *Overlay) unseen(live *object.Object) *model.Problem {
	name := o.target.Place(live)
	if !o.isRootless() || o.view.Inputs[name] == build.Resource {
		return nil
	}
	for _, l := range o.view.Layers {
		if l.File != "" && workspace.Within(l.Dir, name) || l == o.view.Root() && l.File != "" {
			return &model.Problem{Object: live.ID, File: l.File, Reason: fmt.Sprintf(
				"%s builds this kustomization, which would not list the new document; list %s in it, with a kustomization file of its own",
				o.target.ApplierName(), o.Dir)}
		}
	}
	if !o.target.Context.Reads(name, nil) {
		return &model.Problem{Object: live.ID, File: name, Reason: o.target.UnreadReason()}
	}
	return nil
}
