package folder

import (
	"fmt"
	"path"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// yieldToApplier refuses a change to a value that the applier's own settings
// give. An object that merely lacks one, and was not seen to lose it, is left
// for the next apply to complete.
func (o *overlay) yieldToApplier(c *change, found *manifest, r *rendered) {
	if !o.applied || c.problem != nil {
		return
	}
	g, awaited := &goal{key: r.key, t: c.live.Type, want: o.view.mask(c.built.Fields)}, map[string]bool{}
	for _, field := range c.built.Changes {
		if e := (&fieldEdit{Change: field, o: o, view: o.view, in: r, goal: g, spell: verbatim}); !e.isImposed() {
			continue
		}
		// An apply cannot add to a selector, which is immutable.
		if c.edited || field.Op != object.Remove || slices.ContainsFunc(field.Path, func(s object.Step) bool { return s.Key == "selector" }) {
			c.problem = found.blame(nil, o.config.imposedReason(field.Path))
			return
		}
		awaited[field.Path.String()] = true
	}
	if len(awaited) > 0 {
		c.built = c.built.Only(c.live.Type, found.built, func(field object.Change) bool { return !awaited[field.Path.String()] })
	}
}

func (e *fieldEdit) isImposed() bool {
	source := e.in.Origin
	return slices.ContainsFunc(source.Layers, func(l *build.Layer) bool {
		return l.Imposed && !e.o.owns(l.File) && len(e.imagesEntry(l))+len(e.replicasEntry(l))+len(e.pairs(l, company{})) > 0
	}) || slices.ContainsFunc(source.Patches, func(p *build.Patch) bool {
		if !p.Layer.Imposed || e.o.owns(p.Text.File) || !p.Admits(e.in.Fields) {
			return false
		}
		if !formOf(p).json {
			return e.mergeHolder(p) != nil
		}
		return slices.ContainsFunc(asList(p.Value), func(op any) bool { return e.follows(asMap(op), nil) && len(pointerOf(asMap(op))) <= len(e.Path) })
	})
}

// isRootless reports whether the build has no kustomization of the overlay's, so that nothing can be listed in one.
func (o *overlay) isRootless() bool {
	return o.view.Root().File == "" || o.view.Root().Dir != o.dir
}

// claims reports whether an object of the applier's build is the overlay's to mirror.
func (o *overlay) claims(source *build.Origin) bool {
	if !o.applied {
		return true
	}
	entry := source.Place().File
	for _, l := range source.Layers {
		if l.File != "" && l.Spec.Kind != "Component" && within(o.config.Path, l.Dir) {
			entry = l.Dir
		}
	}
	inside := func(dir string) bool { return within(dir, entry) }
	return inside(o.dir) && !slices.ContainsFunc(o.apart, inside)
}

// unseen returns why the applier would not build a new object's document, or nil.
func (o *overlay) unseen(live *object.Object) *model.Problem {
	name := path.Join(o.config.Path, o.config.Placement.path(live))
	if !o.isRootless() || o.view.Inputs[name] == build.Resource {
		return nil
	}
	for _, l := range o.view.Layers {
		if l.File != "" && within(l.Dir, name) || l == o.view.Root() && l.File != "" {
			return &model.Problem{Object: live.ID, File: l.File, Reason: fmt.Sprintf(
				"%s builds this kustomization, which would not list the new document; list %s in it, with a kustomization file of its own",
				o.config.applierName(), o.dir)}
		}
	}
	if !o.config.Context.Reads(name, nil) {
		return &model.Problem{Object: live.ID, File: name, Reason: o.config.unreadReason()}
	}
	return nil
}
