package kustomize

import (
	"cmp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
)

// fieldEdit is one field of a rendered object that is not yet as its goal has it.
type fieldEdit struct {
	patch.Edit
	o    *Overlay
	in   *rendered
	goal goal
}

func (o *Overlay) edit(r *rendered, change object.Change, g goal) *fieldEdit {
	return &fieldEdit{o: o, in: r, goal: g, Edit: patch.Edit{
		Change: change, Before: r.fields, After: g.want, Document: r.Origin.Fields, Patched: len(r.Origin.Patches) > 0, Spell: object.Verbatim,
	}}
}

// candidate is one change of files that may land a field.
type candidate struct {
	// file and what describe it to a person.
	file, what string
	// broad candidates change other objects too, and so land only together with them.
	broad bool
	// last candidates need a patch that runs after all else.
	last  bool
	apply func(d *draft)
}

// setter is something in the build that sets a field.
type setter struct {
	file string
	// change returns the candidates to change it. The one below is nil if there is none.
	change func(below *setter) []candidate
	// yields reports whether it may give the wanted value, at a depth of the
	// field's path, once nothing overrides it. Nil means that it may.
	yields func(depth int) bool
	// overrides is its layer if it undoes whatever patches up to there set.
	overrides *build.Layer
	// patch is set in place of all the above for one of the object's own
	// patches, which does not set the field but could.
	patch *build.Patch
}

func (h *setter) mayYield(depth int) bool { return h != nil && (h.yields == nil || h.yields(depth)) }

// only makes a setter's change of fixed candidates.
func only(candidates ...candidate) func(*setter) []candidate {
	return func(*setter) []candidate { return candidates }
}

// candidates returns how the field might be written, best first: where its value
// comes from, then in the object's patch, and at last after all transformers.
func (e *fieldEdit) candidates(among prove.Extent) (candidates []candidate) {
	var (
		own        []*build.Patch
		overridden bool
	)
	setters := e.setters(among)
	for i, h := range setters {
		if h.patch != nil {
			own = append(own, h.patch)
			continue
		}
		if e.o.owns(h.file) {
			var below *setter
			if j := slices.IndexFunc(setters[i+1:], func(h setter) bool { return h.patch == nil }); j >= 0 {
				below = &setters[i+1+j]
			}
			candidates = append(candidates, h.change(below)...)
		}
		if overridden = h.overrides == e.o.view.Root(); !e.o.owns(h.file) || h.overrides != nil {
			break
		}
	}
	if e.o.isRootless() {
		return candidates
	}
	if !overridden {
		candidates = slices.Concat(candidates, e.newGeneratorCandidates(), e.longListCandidates())
	}
	for _, form := range []patchForm{{}, {last: true}, {json: true}, {json: true, last: true}} {
		if overridden && !form.last {
			continue
		}
		if i := slices.IndexFunc(own, form.admits); i >= 0 {
			candidates = append(candidates, e.extend(own[i])...)
			own = slices.Delete(own, i, i+1)
		}
		candidates = append(candidates, e.addPatch(form)...)
	}
	return candidates
}

// admits reports whether an existing patch is extended before one of this form is added.
func (form patchForm) admits(p *build.Patch) bool {
	if form.json {
		return formOf(p) == form
	}
	return formOf(p).last == form.last && !patch.IsForLists(object.AsList(p.Value))
}

func formOf(p *build.Patch) patchForm {
	_, json := p.Value.([]any)
	return patchForm{json: json, last: p.Stage == build.Last}
}

// setters returns what sets the field, the last to do so first.
func (e *fieldEdit) setters(among prove.Extent) (setters []setter) {
	origin := e.in.Origin
	patches := func(l *build.Layer, stage build.Stage) (found []setter) {
		for _, p := range slices.Backward(origin.Patches) {
			// A field that the applier's patches do set is refused before it gets here.
			if p.Layer == l && p.Stage == stage && (!l.Imposed || e.o.owns(p.Text.File)) {
				found = append(found, e.patchSetter(p)...)
			}
		}
		return found
	}
	for _, l := range slices.Backward(origin.Layers) {
		setters = slices.Concat(setters, patches(l, build.Last), e.replacement(l, among), e.imagesEntry(l), e.replicasEntry(l),
			patches(l, build.Middle), e.pairs(l, among), patches(l, build.First), e.generators(l))
	}
	return append(setters, e.document()...)
}

// spelled returns a candidate in each spelling that makes a difference: as a document
// would name things, as they are rendered, and with the live hashes.
func (e *fieldEdit) spelled(c candidate, apply func(e *fieldEdit, d *draft)) (candidates []candidate) {
	depth := e.MergeDepth()
	want, _ := e.Want(depth)
	parent, key := e.Path[:depth].LastKeys()
	var seen []any
	for _, spell := range []object.Spelling{
		e.o.view.asDeclared(e.in.Origin.Layers),
		func(text, _, _ string) string { return strings.TrimSuffix(text, anyHash) },
		func(text, _, _ string) string {
			return cmp.Or(e.goal.liveNames[text], strings.TrimSuffix(text, anyHash))
		},
	} {
		value := object.Respell(want, parent, key, spell)
		if !slices.ContainsFunc(seen, func(other any) bool { return object.Equal(value, other) }) {
			variant := *e
			variant.Spell = spell
			c.apply = func(d *draft) { apply(&variant, d) }
			seen, candidates = append(seen, value), append(candidates, c)
		}
	}
	return candidates
}

// document is the setter of a field that the object's document has, or has room for.
func (e *fieldEdit) document() []setter {
	origin := e.in.Origin
	at := slices.Clone(e.Path)
	for depth, step := range at {
		if node, _ := at[:depth].Get(origin.Fields); step.Item == nil {
			at[depth].Key = e.WrittenKey(object.AsMap(node), depth)
		}
	}
	steps, present := at.Resolve(origin.Fields)
	rest := e.Path[len(steps):max(len(steps), len(e.Path)-1)]
	if origin.Fields == nil || !present && e.Op == object.Remove || slices.ContainsFunc(rest, func(s object.Step) bool { return s.Item != nil }) {
		return nil
	}
	c := candidate{file: origin.Document.File, what: "document", broad: origin.Repeated}
	return []setter{{
		file: c.file,
		change: func(*setter) []candidate {
			return e.spelled(c, func(e *fieldEdit, d *draft) {
				d.update(origin.Document, func(old any) any { return e.Graft(old, 0) })
			})
		},
		yields: func(depth int) bool {
			value, present := at[:depth].Get(origin.Fields)
			return e.isWanted(depth, value, present)
		},
	}}
}

// isWanted reports whether a document's value, at a depth of the path, gives the wanted one.
func (e *fieldEdit) isWanted(depth int, value any, present bool) bool {
	want, wanted := e.Want(depth)
	if !wanted || !present {
		return wanted == present
	}
	parent, key := e.Path[:depth].LastKeys()
	if object.Equal(value, want) || object.Equal(value, object.Respell(want, parent, key, e.o.view.asDeclared(e.in.Origin.Layers))) {
		return true
	}
	// Only the schema knows that 0.25 is 250m.
	steps, _ := e.Path[:depth].Resolve(e.After)
	probe := patch.Updated(object.Copy(e.After), steps, func(any) any { return value })
	return len(object.Diff(e.goal.t, object.AsMap(probe), e.After)) == 0
}
