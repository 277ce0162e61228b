package object

import "slices"

// Redo returns the live object as it would be if an applier made some deltas again. That then owns
// their fields, so that the write does not pass for a person's, and a later apply can remove them.
func (a Applier) Redo(live *Object, deltas []Delta) *Object {
	if len(deltas) == 0 {
		return live
	}
	redone, owners := live.With(deltas), ownershipOf(live)
	i := slices.IndexFunc(owners, func(entry Fields) bool {
		return a.managers(live.ID)(text(entry, "manager")) && entry["subresource"] == nil
	})
	if i >= 0 {
		set, _ := owners[i]["fieldsV1"].(Fields)
		owned, content := Fields{}, redone.Content()
		for _, d := range deltas {
			disown(set, d.Path[:d.Unit])
			own(owned, d.Path[:d.Unit], content)
		}
		for _, d := range deltas {
			copyOwned(set, owned, d.Path[:d.Unit])
		}
		redone.managedFields = owners.encode()
	}
	return redone
}
