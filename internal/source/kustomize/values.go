package kustomize

import (
	"iter"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
	"backflow.dev/backflow/internal/workspace"
)

// layersOf says which of a chart's layers the overlay may write. An entry gains inline values only if it has no other place for them.
func (o *Overlay) layersOf(c *build.Chart) (layers []chart.Layer) {
	isOwnFile := func(v build.Values) bool {
		return !v.IsInline() && o.owns(v.File) && !workspace.Within(c.Dir, v.File) && !sops.Document(v.Fields).Encrypted()
	}
	for _, v := range c.Layers {
		isOwnField := v.IsInline() && o.owns(v.File) && (v.Fields != nil || !slices.ContainsFunc(c.Layers, isOwnFile))
		layers = append(layers, chart.Layer{Values: v.Fields, Writable: isOwnFile(v) || isOwnField})
	}
	return layers
}

// mayBeValue reports whether a field comes from a chart with values that the overlay may write, and nothing has set it since.
func (e *fieldEdit) mayBeValue(setters []setter) bool {
	origin := e.in.Origin
	return origin.Chart != nil && !origin.ID.IsSecret() &&
		!slices.ContainsFunc(setters, func(s setter) bool { return s.patch == nil && s.file != origin.Document.File }) &&
		slices.ContainsFunc(e.o.layersOf(origin.Chart), func(l chart.Layer) bool { return l.Writable })
}

// valueWrites yields the changes of values that may give the field. Each may take some renders to find.
func (e *fieldEdit) valueWrites() iter.Seq[func(*draft)] {
	c, spell := e.in.Origin.Chart, e.o.view.asDeclared(e.in.Origin.Layers)
	declared := func(fields object.Fields) object.Fields { return object.AsMap(object.Respell(fields, "", "", spell)) }
	return func(yield func(func(*draft)) bool) {
		for changes := range c.Candidates(chart.Edit{Object: e.in.Origin.ID, Field: e.Path, Before: declared(e.Before), After: declared(e.After)}) {
			if !yield(func(d *draft) { d.setValues(c, changes) }) {
				return
			}
		}
	}
}

func (d *draft) setValues(c *build.Chart, changes chart.Candidate) {
	for _, change := range changes {
		for _, i := range chart.Homes(d.o.layersOf(c), change) {
			d.update(c.Layers[i].Place, func(old any) any {
				if values := chart.Apply(old, change); len(values) > 0 || !c.Layers[i].IsInline() {
					return values
				}
				return patch.Dropped{}
			})
		}
	}
}

// valueOf describes the values that show in a field, given the chart's setters. It reports false if the overlay may write none.
func (o *Overlay) valueOf(c *build.Chart, setters []chart.Setter) (described candidate, found bool) {
	var names []string
	for _, setter := range slices.Backward(setters) {
		if homes := chart.Homes(o.layersOf(c), object.Change{Path: setter.Path, Op: object.Set}); len(homes) > 0 {
			described.file, names = c.Layers[homes[0]].File, slices.Insert(names, 0, setter.Name)
		}
	}
	described.what = "value " + strings.Join(names, ", ")
	return described, len(names) > 0
}

// withoutChecksums leaves out of a change the checksum annotations that a chart computes. The
// cluster has the old ones until somebody applies, and a patch would keep them from ever changing.
func withoutChecksums(c source.Change, r *rendered) object.Merged {
	origin := r.Origin
	isChecksum := func(field object.Change) bool {
		text, _ := field.Old.(string)
		rendered, _ := field.Path.Get(origin.Fields)
		// An annotation that the values spell out, such as a commit's hash, only looks like one.
		return text != "" && rendered == text && chart.Follows(field, nil) &&
			!object.Any(origin.Chart.Values, "", func(_ string, value any) bool { return value == text })
	}
	if origin.Chart == nil || !slices.ContainsFunc(c.Want.Changes, isChecksum) {
		return c.Want
	}
	return c.Want.Only(c.Live.Type, c.Found.Built, func(field object.Change) bool { return !isChecksum(field) })
}

// withVeilsInData moves a Secret's random values out of stringData, which is encoded before it is compared.
func withVeilsInData(secret object.Fields) object.Fields {
	secret = object.AsMap(object.Copy(secret))
	texts := object.AsMap(secret["stringData"])
	for key, text := range texts {
		if text == render.Veiled {
			delete(texts, key)
			patch.Updated(secret, []any{"data", key}, func(any) any { return text })
		}
	}
	return secret
}
