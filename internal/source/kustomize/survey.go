package kustomize

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
)

// Survey implements [source.Source].
func (o *Overlay) Survey() (s source.Survey) {
	err := o.wake()
	if err == nil {
		err = o.neighbours.load()
	}
	if err != nil {
		return source.Survey{Faults: []model.Problem{{File: o.Dir, Reason: err.Error()}}}
	}
	s.Faults = o.Faults()
	_, failure := o.otherBuilds(false)
	if failure != nil {
		s.Limits = append(s.Limits, failure.Problem)
	}
	setters := chartSetters{}
	for _, r := range o.view.own {
		surveyed := source.Surveyed{ID: r.ID, Manifest: o.manifest(r.ID, r)}
		if failure == nil {
			surveyed.Destination = func(field object.Path, value any) (file, what string) {
				c := o.firstCandidate(r, field, value, setters)
				return c.file, c.what
			}
		}
		s.Objects = append(s.Objects, surveyed)
	}
	return s
}

// chartSetters holds what the probes of each chart have shown, since they take many renders.
type chartSetters map[*build.Chart]func(object.ID, object.Path) []chart.Setter

// firstCandidate returns how a new value for this field alone would be written.
func (o *Overlay) firstCandidate(r *rendered, field object.Path, value any, setters chartSetters) candidate {
	if render.CountVeiled(value) > 0 && r.Origin.Chart != nil {
		return candidate{file: o.remotes.Show(r.Origin.Chart.Entry.File), what: "not mirrored: random"}
	}
	const other = "-other"
	text, _ := value.(string)
	if _, key := field.LastKeys(); key == "image" && text != "" {
		text = render.ParseImage(text).NewName + ":"
	}
	steps, _ := field.Resolve(r.fields)
	want := patch.Updated(object.Copy(r.fields), steps, func(any) any { return text + other })
	e := o.edit(r, object.Change{Path: field, Op: object.Set, Old: value, New: text + other}, goal{want: object.AsMap(want)})
	candidates := e.candidates(prove.Extent{Fields: 1, Objects: 1})
	if c := r.Origin.Chart; len(candidates) > 0 && candidates[0].values {
		if setters[c] == nil {
			setters[c] = c.Setters()
		}
		if described, found := o.valueOf(c, setters[c](r.Origin.ID, field)); found {
			return described
		}
		candidates = candidates[1:]
	}
	copied := slices.ContainsFunc(o.view.list, func(target *rendered) bool {
		return slices.ContainsFunc(target.Origin.Copies, func(c *build.Copy) bool { return c.Reads(r.Origin) && e.mayBeAt(c.From) })
	})
	if i := slices.IndexFunc(candidates, func(c candidate) bool { return !c.broad && (c.last || !copied) }); i >= 0 {
		return candidates[i]
	}
	return candidate{file: o.Dir, what: "nowhere"}
}
