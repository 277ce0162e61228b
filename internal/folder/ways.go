package folder

import (
	"cmp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/source/kustomize/build"
	spatch "backflow.dev/backflow/internal/source/patch"

	"backflow.dev/backflow/internal/object"
)

// fieldEdit is one field of a rendered object that is not yet as its goal has it.
type fieldEdit struct {
	object.Change
	o    *overlay
	view *view
	in   *rendered
	goal *goal
	// spell turns a rendered string into what a source says for it.
	spell spelling
}

// way is one change of files that may land a field.
type way struct {
	// file and what describe it to a person.
	file, what string
	// broad ways change other objects too, and so land only together with them.
	broad bool
	// last ways need a patch that runs after all else.
	last  bool
	apply func(d *draft)
}

// holder is something in the build that sets a field.
type holder struct {
	file string
	// change returns the ways to change it. The one below is nil if there is none.
	change func(below *holder) []way
	// yields reports whether it may give the wanted value, at a depth of the
	// field's path, once nothing overrides it. Nil means that it may.
	yields func(depth int) bool
	// overrides is its layer if it undoes whatever patches up to there set.
	overrides *build.Layer
	// patch is set in place of all the above for one of the object's own
	// patches, which does not set the field but could.
	patch *build.Patch
}

func (h *holder) mayYield(depth int) bool { return h != nil && (h.yields == nil || h.yields(depth)) }

// company is how much is being written at once.
type company struct{ fields, objects int }

// ways returns how the field might be written, best first: where its value
// comes from, then in the object's patch, and at last after all transformers.
func (e *fieldEdit) ways(with company) (ways []way) {
	var (
		own        []*build.Patch
		overridden bool
	)
	holders := e.holders(with)
	for i, h := range holders {
		if h.patch != nil {
			own = append(own, h.patch)
			continue
		}
		if e.o.owns(h.file) {
			var below *holder
			if j := slices.IndexFunc(holders[i+1:], func(h holder) bool { return h.patch == nil }); j >= 0 {
				below = &holders[i+1+j]
			}
			ways = append(ways, h.change(below)...)
		}
		if overridden = h.overrides == e.view.Root(); !e.o.owns(h.file) || h.overrides != nil {
			break
		}
	}
	if e.o.isRootless() {
		return ways
	}
	if !overridden {
		ways = slices.Concat(ways, e.newGeneratorWays(), e.longListWays())
	}
	for _, form := range []patchForm{{}, {last: true}, {json: true}, {json: true, last: true}} {
		if overridden && !form.last {
			continue
		}
		if i := slices.IndexFunc(own, form.admits); i >= 0 {
			ways = append(ways, e.extend(own[i])...)
			own = slices.Delete(own, i, i+1)
		}
		ways = append(ways, e.addPatch(form)...)
	}
	return ways
}

// admits reports whether an existing patch is extended before one of this form is added.
func (form patchForm) admits(p *build.Patch) bool {
	if form.json {
		return formOf(p) == form
	}
	return formOf(p).last == form.last && !isSideline(p)
}

func formOf(p *build.Patch) patchForm {
	_, json := p.Value.([]any)
	return patchForm{json: json, last: p.Stage == build.Last}
}

// holders returns what sets the field, the last to do so first.
func (e *fieldEdit) holders(with company) (holders []holder) {
	source := e.in.Origin
	patches := func(l *build.Layer, stage build.Stage) (found []holder) {
		for _, p := range slices.Backward(source.Patches) {
			// A field that the applier's patches do set is refused before it gets here.
			if p.Layer == l && p.Stage == stage && (!l.Imposed || e.o.owns(p.Text.File)) {
				found = append(found, e.patchHolder(p)...)
			}
		}
		return found
	}
	for _, l := range slices.Backward(source.Layers) {
		holders = slices.Concat(holders, patches(l, build.Last), e.replacement(l, with), e.imagesEntry(l), e.replicasEntry(l),
			patches(l, build.Middle), e.pairs(l, with), patches(l, build.First), e.generators(l))
	}
	return append(holders, e.document()...)
}

// spelled returns a way in each spelling that makes a difference: as a source
// would name things, as they are rendered, and with the live hashes.
func (e *fieldEdit) spelled(w way, apply func(e *fieldEdit, d *draft)) (ways []way) {
	depth := e.mergeDepth()
	want, _ := e.want(depth)
	parent, key := lastKeys(e.Path[:depth])
	var seen []any
	for _, spell := range []spelling{
		e.view.asDeclared(e.in.Origin.Layers),
		func(text, _, _ string) string { return strings.TrimSuffix(text, anyHash) },
		func(text, _, _ string) string {
			return cmp.Or(e.goal.liveNames[text], strings.TrimSuffix(text, anyHash))
		},
	} {
		value := respell(want, parent, key, spell)
		if !slices.ContainsFunc(seen, func(other any) bool { return object.Equal(value, other) }) {
			variant := *e
			variant.spell = spell
			w.apply = func(d *draft) { apply(&variant, d) }
			seen, ways = append(seen, value), append(ways, w)
		}
	}
	return ways
}

func (e *fieldEdit) want(depth int) (any, bool) { return e.Path[:depth].Get(e.goal.want) }

func (e *fieldEdit) have(depth int) (any, bool) { return e.Path[:depth].Get(e.in.fields) }

// mergeDepth is how far a strategic merge patch can follow the path: to its end,
// or to a list that such a patch replaces whole.
func (e *fieldEdit) mergeDepth() int {
	for depth, step := range e.Path {
		if step.Item != nil && e.mergeKeys(depth) == nil {
			return depth
		}
	}
	return len(e.Path)
}

func (e *fieldEdit) mergeKeys(depth int) []string {
	return spatch.MergeKeys(e.in.fields, e.Path[:depth])
}

// isWanted reports whether a source's value, at a depth of the path, gives the wanted one.
func (e *fieldEdit) isWanted(depth int, value any, present bool) bool {
	want, wanted := e.want(depth)
	if !wanted || !present {
		return wanted == present
	}
	parent, key := lastKeys(e.Path[:depth])
	if object.Equal(value, want) || object.Equal(value, respell(want, parent, key, e.view.asDeclared(e.in.Origin.Layers))) {
		return true
	}
	// Only the schema knows that 0.25 is 250m.
	steps, _ := e.Path[:depth].Resolve(e.goal.want)
	probe := updated(respell(e.goal.want, "", "", verbatim), steps, func(any) any { return value })
	return len(object.Diff(e.goal.t, asMap(probe), e.goal.want)) == 0
}

func (e *fieldEdit) patchHolder(p *build.Patch) []holder {
	var found []holder
	if formOf(p).json {
		found = e.operationHolder(p)
	} else {
		found = e.mergeHolder(p)
	}
	if found == nil && !p.Broad && e.o.owns(p.Text.File) {
		found = []holder{{patch: p}}
	}
	return append(e.keyOperation(p), found...)
}

func patchWay(p *build.Patch) way {
	w := way{file: p.Text.File, what: "patch", broad: p.Broad, last: p.Stage == build.Last}
	if p.Text.Path != nil && !w.last {
		w.what = "inline patch"
	}
	return w
}

func (e *fieldEdit) extend(p *build.Patch) []way {
	return e.spelled(patchWay(p), func(e *fieldEdit, d *draft) { e.writeInto(d, p, formOf(p)) })
}

func (e *fieldEdit) addPatch(form patchForm) []way {
	w := way{file: e.o.patchFile(e.in.Origin, form), what: "new patch", last: form.last}
	return e.spelled(w, func(e *fieldEdit, d *draft) {
		e.writeInto(d, d.newPatch(e.in.Origin, e.in.fields["apiVersion"], form), form)
	})
}

func (e *fieldEdit) writeInto(d *draft, p *build.Patch, form patchForm) {
	d.updatePatch(p, func(old any) any {
		switch {
		case !form.json:
			return e.merge(old, 0)
		case isSideline(p):
			return e.withOperation(e.withTests(asList(old)))
		}
		return e.withOperation(asList(old))
	})
}
