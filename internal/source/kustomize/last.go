package kustomize

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// pinsLike returns the last patches which hold a value that is now being given
// to another field. The two may have one source, which can now change instead.
func (o *Overlay) pinsLike(changes []*source.Change) (pins []*build.Patch) {
	for _, r := range o.view.list {
		for _, p := range r.Origin.Patches {
			if p.Stage != build.Last || p.Broad || !o.owns(p.Text.File) || !ownLastPatch.MatchString(p.Text.File) {
				continue
			}
			if fields, strategic := p.Value.(object.Fields); strategic && slices.ContainsFunc(changes, func(c *source.Change) bool {
				return slices.ContainsFunc(c.Want.Changes, func(field object.Change) bool { return holdsLike(fields, field) })
			}) {
				pins = append(pins, p)
			}
		}
	}
	return pins
}

func holdsLike(fields object.Fields, field object.Change) bool {
	_, name := field.Path.LastKeys()
	whole, _ := field.New.(string)
	return object.Any(fields, "", func(key string, value any) bool {
		part, _ := value.(string)
		switch {
		case key == "apiVersion" || key == "kind" || key == "name" || !object.IsScalar(value):
			return false
		case field.Op == object.Remove:
			return value == nil && key == name
		}
		return object.Equal(value, field.New) || part != "" && strings.Contains(whole, part)
	})
}
