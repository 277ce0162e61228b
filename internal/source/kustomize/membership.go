package kustomize

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
)

// create lists a new document, without what the overlay will add to it.
func (d *draft) create(live *object.Object, fields object.Fields) {
	v := d.o.view
	outer := slices.DeleteFunc(slices.Clone(v.Layers), func(l *build.Layer) bool { return !l.Outer })
	doc := object.Respell(fields, "", "", v.asDeclared(outer)).(object.Fields)
	id := live.ID
	for _, l := range slices.Backward(outer) {
		id = l.Naming().Undo(id)
		for _, label := range l.Spec.Labels {
			withoutPairs(doc, "labels", label.Pairs, label.IncludeSelectors || label.IncludeTemplates, label.IncludeSelectors)
		}
		withoutPairs(doc, "labels", l.Spec.CommonLabels, true, true)
		withoutPairs(doc, "annotations", l.Spec.CommonAnnotations, true, false)
	}
	if d.o.target.SuppliesNamespace(id.Namespace) && renamed(id.Anywhere(), outer).Namespace == "" {
		id.Namespace = ""
	}
	id.Name = d.freeIdentity(id, live.ID.Name, outer)
	metadata := object.AsMap(doc["metadata"])
	if metadata["name"] = id.Name; id.Namespace == "" {
		delete(metadata, "namespace")
	}
	name := d.o.target.Place(live)
	if d.o.Dir == d.o.target.Path {
		stored := *live
		stored.ID.Name = id.Name
		name = d.o.target.Place(&stored)
	}
	d.addResource(name, doc)

	// An object that was made without the overlay's prefix or namespace keeps its own.
	origin, final := &build.Origin{ID: id}, renamed(id, outer)
	restore := func(key, value string) {
		d.updatePatch(d.newPatch(origin, doc["apiVersion"], patchForm{json: true, last: true}), func(old any) any {
			return append(object.AsList(old), object.Fields{"op": "replace", "path": "/metadata/" + key, "value": value})
		})
	}
	if final.Name != live.ID.Name {
		restore("name", live.ID.Name)
	}
	if cmp.Or(final.Namespace, live.ID.Namespace) != live.ID.Namespace && live.ID.Namespace != "" {
		origin.Entering, origin.Namesake = id, true
		restore("namespace", live.ID.Namespace)
	}
}

func renamed(id object.ID, layers []*build.Layer) object.ID {
	for _, l := range layers {
		id = l.Naming().Apply(id)
	}
	return id
}

// freeIdentity returns a name for a new document that no other has, before the
// overlay renames them or after. kustomize would reject the two.
func (d *draft) freeIdentity(id object.ID, liveName string, outer []*build.Layer) string {
	if d.names == nil {
		d.names = map[object.ID]bool{}
		for _, s := range d.o.view.Origins {
			if !slices.ContainsFunc(s.Patches, func(p *build.Patch) bool { return p.Deletes() && !p.Layer.Outer }) {
				for _, taken := range []object.ID{s.ID, s.Entering, s.Final} {
					taken.Namespace = renamed(taken, outer).Namespace
					d.names[taken] = true
				}
			}
		}
	}
	id.Namespace = renamed(id, outer).Namespace
	for n := 2; d.names[id]; n++ {
		id.Name = liveName + "-" + strconv.Itoa(n)
	}
	d.names[id] = true
	return id.Name
}

// withoutPairs takes labels or annotations out of a document, and of its templates and selectors if asked.
func withoutPairs(doc object.Fields, field string, pairs map[string]string, templates, selectors bool) {
	var strip func(parent object.Fields, key string)
	strip = func(parent object.Fields, key string) {
		m := object.AsMap(parent[key])
		had := len(m)
		if key == field || selectors && (key == "matchLabels" || key == "selector") {
			for name, value := range pairs {
				if m[name] == value {
					delete(m, name)
				}
			}
		}
		for name := range m {
			strip(m, name)
		}
		if len(m) == 0 && had > 0 && key != "spec" && key != "podSelector" {
			delete(parent, key)
		}
	}
	if strip(doc, "metadata"); templates {
		strip(doc, "spec")
	}
}

// deletion returns the overlay's own patch that deletes an object.
func (o *Overlay) deletion(id object.ID) *build.Patch {
	stem, _ := build.CutHash(id.Name)
	for _, s := range o.view.Origins {
		final := s.Final
		if final.Name == stem && len(s.Generators) > 0 {
			final.Name = id.Name
		}
		if !o.target.Gives(final, id) {
			continue
		}
		if i := slices.IndexFunc(s.Patches, (*build.Patch).Deletes); i >= 0 && !s.Patches[i].Broad && o.owns(s.Patches[i].Text.File) {
			return s.Patches[i]
		}
	}
	return nil
}

// remove takes out an object's document or generator or, where that is shared,
// adds a patch that deletes it. What the overlay says of that object alone goes
// with it. A last patch leaves all that, for the replacements that need it.
func (d *draft) remove(r *rendered, last bool) {
	o, s := d.o, r.Origin
	whole := !last && !s.Repeated && s.Place().File != "" && (s.Fields == nil || o.owns(s.Document.File))
	if !last {
		for _, p := range s.Patches {
			switch {
			case p.Broad || p.Unnamed:
			case o.owns(p.Text.File):
				d.dropPatch(p)
			default:
				whole = false
			}
		}
		for _, g := range s.Generators {
			whole = whole && o.owns(g.File)
		}
		for _, l := range s.Layers {
			if i := replicasEntry(l, s); i >= 0 && o.owns(l.File) && !o.scalesAnother(l, i, r) {
				d.drop(l.At("replicas", i))
			}
		}
	}
	if !whole {
		d.deleteByPatch(r, last)
		return
	}
	if s.Fields != nil {
		d.drop(s.Document)
	}
	for _, g := range s.Generators {
		d.drop(g.Place)
		for _, entry := range slices.Concat(g.Args.FileSources, g.Args.EnvSources) {
			_, file := build.FileSource(entry)
			d.removeData(path.Join(g.Layer.Dir, file))
		}
	}
}

// deleteByPatch uses the root's own patch of the object, if it has one.
func (d *draft) deleteByPatch(r *rendered, last bool) {
	root := d.o.view.Root()
	i := slices.IndexFunc(r.Origin.Patches, func(p *build.Patch) bool {
		return !last && p.Layer == root && formOf(p) == patchForm{} && !p.Broad && !p.Unnamed && d.o.owns(p.Text.File)
	})
	var (
		p   *build.Patch
		old object.Fields
	)
	if i >= 0 {
		p, old = r.Origin.Patches[i], object.AsMap(r.Origin.Patches[i].Value)
	} else {
		p = d.newPatch(r.Origin, r.Fields["apiVersion"], patchForm{last: last})
		old = object.AsMap(d.value(d.sheet(p.Text), p.Position))
	}
	value := patch.IdentityOf(old)
	value[patch.Directive] = "delete"
	d.sheet(p.Text).values[p.Position] = value
}

func (o *Overlay) scalesAnother(l *build.Layer, entry int, r *rendered) bool {
	return slices.ContainsFunc(o.view.list, func(other *rendered) bool {
		return other != r && slices.Contains(other.Origin.Layers, l) && replicasEntry(l, other.Origin) == entry
	})
}

// removeData removes a generator's file, unless something else needs it.
func (d *draft) removeData(name string) {
	if d.o.isSoleUse(name) {
		d.texts[name] = nil
	}
}

// isSoleUse reports whether a file is the overlay's, and named only once in it.
func (o *Overlay) isSoleUse(name string) bool {
	uses := 0
	for _, l := range o.view.Layers {
		for _, to := range build.OutlineOf(l.File, o.read(l.File)).Paths {
			if to == name {
				uses++
			}
		}
	}
	return uses <= 1 && o.owns(name)
}
