package object

import "slices"

// Redo returns a live object with some deltas made again, as the server would store it.
func (r *Rules) Redo(live *Object, deltas []Delta) *Object {
	if len(deltas) == 0 {
		return live
	}
	redone := live.With(deltas)
	if shed := r.Shed(live, redone, deltas); shed != nil {
		return shed
	}
	return redone
}

// Shed takes out of a write that makes some deltas the defaults which came with the values that it replaces,
// or returns nil if there are none. A server-side apply leaves those in place, and is then refused: it cannot
// change a Deployment's strategy to Recreate, because nobody owns the default of rollingUpdate.
func (r *Rules) Shed(live, write *Object, deltas []Delta) *Object {
	made := slices.DeleteFunc(slices.Clone(deltas), func(d Delta) bool { return len(d.Path) == 0 || live.Holds()(d) || !write.Holds()(d) })
	if len(made) == 0 {
		return nil
	}
	read, before, content, shed := r.read(live), live.Content(), write.Content(), false
	for _, structure := range distinct(made, func(d Delta) (Path, bool) { return d.Path[:len(d.Path)-1], true }) {
		found, _ := structure.Get(before)
		was, _ := found.(Fields)
		found, _ = structure.Get(content)
		is, _ := found.(Fields)
		schema := live.Type.schema().at(structure)
		for key, value := range is {
			if Equal(value, was[key]) && read.defaulter.defaultOf(schema, was, key) != nil && read.defaulter.defaultOf(schema, is, key) == nil {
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
