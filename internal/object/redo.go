package object

import "slices"

// Redo returns a live object as it would be if an applier made some deltas again. That then owns
// their fields, so that the write does not pass for a person's, and a later apply can remove them.
func (r *Rules) Redo(a Applier, live *Object, deltas []Delta) *Object {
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
	if shed := r.Shed(live, redone, deltas); shed != nil {
		return shed
	}
	return redone
}

// Shed takes out of a write the defaults that came with the values which it replaces in the fields of some
// deltas, or returns nil if there are none. A server-side apply leaves those in place, and is then refused: it cannot
// change a Deployment's strategy to Recreate, because nobody owns the default of rollingUpdate.
func (r *Rules) Shed(live, write *Object, deltas []Delta) *Object {
	before, content := live.Content(), write.Content()
	made := slices.DeleteFunc(slices.Clone(deltas), func(d Delta) bool { return len(d.Path) == 0 || d.HeldBy(before) == d.HeldBy(content) })
	if len(made) == 0 {
		return nil
	}
	read, shed := r.read(live), false
	for _, structure := range distinct(made, func(d Delta) (Path, bool) { return d.Path[:len(d.Path)-1], true }) {
		found, _ := structure.Get(before)
		was, _ := found.(Fields)
		found, _ = structure.Get(content)
		is, _ := found.(Fields)
		schema := live.Type.schema().at(structure)
		for key, value := range is {
			if Equal(value, was[key]) && read.defaultOf(schema, was, key) != nil && read.defaultOf(schema, is, key) == nil {
				delete(is, key)
				shed = true
			}
		}
	}
	if !shed {
		return nil
	}
	eased := *write
	eased.content = rawJSON(encode(content))
	return &eased
}
