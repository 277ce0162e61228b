package helm

import (
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
)

// Survey implements [source.Source].
func (s *Releases) Survey() source.Survey {
	survey := source.Survey{Limits: s.Faults()} // without a cluster, its Secrets may be all that a chart lacks
	for _, r := range s.releases {
		for _, c := range r.charts {
			setters := c.state.render.Setters()
			var writable []bool
			for _, l := range c.state.Layers {
				writable = append(writable, c.mayWrite(l))
			}
			for _, key := range slices.SortedFunc(maps.Keys(c.state.objects), object.ID.Compare) {
				survey.Objects = append(survey.Objects, source.Surveyed{
					ID: c.placed(key), Manifest: c.manifest(c.placed(key)),
					Destination: func(field object.Path, value any) (file, what string) {
						return c.destination(setters(key, field), writable, value)
					},
				})
			}
		}
	}
	return survey
}

// destination takes the values that show in a field.
func (c *installation) destination(setters []chart.Setter, writable []bool, value any) (file, what string) {
	file = c.blame(object.ID{}, "").File
	if render.CountVeiled(value) > 0 {
		return file, "not mirrored: random, or from a Secret"
	}
	var names []string
	for _, setter := range slices.Backward(setters) {
		homes := chart.Homes(c.state.layers(writable), object.Change{Path: setter.Path, Op: object.Set})
		for i, l := range c.state.Layers {
			if _, has := setter.Path.Get(l.Values); has && l.Form == Parameter && writable[i] {
				homes = []int{i}
			}
		}
		if len(homes) == 0 {
			continue
		}
		l := c.state.Layers[homes[0]]
		if file, names = l.At.File, slices.Insert(names, 0, setter.Name); file == "" {
			file = c.owners.Document(l.Object).Blame(nil, "").File
		}
	}
	switch {
	case len(names) > 0:
		return file, "value " + strings.Join(names, ", ")
	case c.state.Post != nil && c.document != nil:
		return file, "post-renderer patch"
	}
	return file, "refused: no value sets it"
}
