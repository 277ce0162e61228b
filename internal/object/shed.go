package object

import "slices"

// Shed takes out of a write of the object the defaults that came with the values which it replaces in the fields
// of some deltas, or returns nil if there are none. A server-side apply leaves those in place, and is then refused: it
// cannot change a Deployment's strategy to Recreate, because nobody owns the default of rollingUpdate.
func (o *Object) Shed(write *Object, deltas []Delta) *Object {
	content := write.Content()
	if !o.shedFrom(content, deltas) {
		return nil
	}
	eased := *write
	eased.content = rawJSON(encode(content))
	return &eased
}

// shedFrom does so in content that is to replace the object's, and reports whether it has taken anything out.
func (o *Object) shedFrom(content Fields, deltas []Delta) (shed bool) {
	before := o.Content()
	made := slices.DeleteFunc(slices.Clone(deltas), func(d Delta) bool { return len(d.Path) == 0 || d.HeldBy(before) == d.HeldBy(content) })
	server := defaulter{kind: o.ID.groupKind(), root: before}
	for _, structure := range distinct(made, func(d Delta) (Path, bool) { return d.Path[:len(d.Path)-1], true }) {
		found, _ := structure.Get(before)
		was, _ := found.(Fields)
		found, _ = structure.Get(content)
		is, _ := found.(Fields)
		schema := o.Type.schema().at(structure)
		for key, value := range is {
			if Equal(value, was[key]) && server.defaultOf(schema, was, key) != nil && server.defaultOf(schema, is, key) == nil {
				delete(is, key)
				shed = true
			}
		}
	}
	return shed
}
