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
		// kustomize puts its own notes there first, except under patchesJson6902.
		Annotated: !slices.ContainsFunc(r.Origin.Patches, func(p *build.Patch) bool { return p.Stage == build.Middle }),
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
	// values is set in place of all the above, and stands for the values of the object's chart.
	values bool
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

func (s *setter) mayYield(depth int) bool { return s != nil && (s.yields == nil || s.yields(depth)) }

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
	if e.mayBeValue(setters) {
		candidates = []candidate{{values: true}}
	}
	for i, s := range setters {
		if s.patch != nil {
			own = append(own, s.patch)
			continue
		}
		if e.o.owns(s.file) {
			var below *setter
			if j := slices.IndexFunc(setters[i+1:], func(s setter) bool { return s.patch == nil }); j >= 0 {
				below = &setters[i+1+j]
			}
			candidates = append(candidates, s.change(below)...)
		}
		if overridden = s.overrides == e.o.view.Root(); !e.o.owns(s.file) || s.overrides != nil {
			break
		}
	}
	if e.o.isRootless() {
		return candidates
	}
	if !overridden {
		candidates = slices.Concat(candidates, e.newGeneratorCandidates(), e.patchCandidates(own, false))
	}
	return append(candidates, e.patchCandidates(own, true)...)
}

// patchCandidates write the field into one of the object's own patches, or else into a new one.
func (e *fieldEdit) patchCandidates(own []*build.Patch, last bool) []candidate {
	var merged object.Fields
	existing := func(form patchForm) []candidate {
		i := slices.IndexFunc(own, func(p *build.Patch) bool { return formOf(p) == form })
		if i < 0 {
			return nil
		}
		if !form.json {
			merged = object.AsMap(own[i].Value)
		}
		return e.extend(own[i])
	}
	strategic, json := patchForm{last: last}, patchForm{json: true, last: last}
	ownStrategic, ownJSON, newStrategic, newJSON := existing(strategic), existing(json), e.addPatch(strategic), e.addPatch(json)
	switch {
	case e.RepeatsList(merged):
		return slices.Concat(ownJSON, newJSON, ownStrategic, newStrategic)
	case e.HidesSiblings():
		return slices.Concat(ownStrategic, newStrategic, ownJSON, newJSON)
	// The base seldom moves a container, and often an item within one.
	case ownStrategic == nil && e.Indexes() > 1:
		return slices.Concat(newStrategic, ownJSON, newJSON)
	}
	return slices.Concat(ownStrategic, ownJSON, newStrategic, newJSON)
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
// would have items and name things, as they are rendered, and with the live hashes.
func (e *fieldEdit) spelled(c candidate, apply func(e *fieldEdit, d *draft)) (candidates []candidate) {
	depth := e.MergeDepth()
	want, _ := e.Want(depth)
	parent, key := e.Path[:depth].LastKeys()
	if variant := e.withWrittenItems(); variant != nil {
		c.apply = func(d *draft) { apply(variant, d) }
		candidates = append(candidates, c)
	}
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
