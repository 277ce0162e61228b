package object

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Redo returns the live object as it would be if an applier made some deltas again. That then owns
// their fields, so that the write does not pass for a person's, and a later apply can remove them.
func (a Applier) Redo(live *Object, deltas []Delta) *Object {
	if len(deltas) == 0 {
		return live
	}
	redone, owners := live.With(deltas), ownershipOf(live)
	i := slices.IndexFunc(owners, func(w owner) bool {
		return a.managers(live.ID)(text(w.entry, "manager")) && w.entry["subresource"] == nil
	})
	if i >= 0 {
		var paths []Path
		set, owned, content := owners[i].set, &fieldpath.Set{}, redone.Content()
		for _, d := range deltas {
			paths = append(paths, d.Path[:d.Unit])
			own(owned, nil, d.Path[:d.Unit], content)
		}
		owners[i].set = set.Difference(within(set, paths)).Union(within(owned, paths))
		redone.managedFields = owners.encode()
	}
	return redone
}
