package chart

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// MayName reports whether an object may be one that a render leaves out since its name differs each time.
// Such a name is taken to be the same up to its last dash.
func (r *Render) MayName(id object.ID) bool {
	shown := byID(r.Objects)
	return slices.ContainsFunc(r.raw.Objects, func(o Object) bool {
		stem := o.ID.Name[:strings.LastIndex(o.ID.Name, "-")+1]
		return shown[o.ID] == nil && o.ID.Group == id.Group && o.ID.Kind == id.Kind && stem != "" && strings.Contains(id.Name, stem)
	})
}
