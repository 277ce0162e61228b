package chart

import (
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/patch"
)

// Layer is the values of one file or field.
type Layer struct {
	Values   object.Fields
	Writable bool
}

// Homes returns the indexes of the layers, lowest first, into which a change is to be written. That is where the
// value is set already, or else the last that may be written. A removal goes into all that have the value.
func Homes(layers []Layer, c object.Change) (homes []int) {
	last := -1
	for i, l := range slices.Backward(layers) {
		_, has := c.Path.Get(l.Values)
		switch {
		case l.Writable && has && c.Op == object.Remove:
			homes = append(homes, i)
		case l.Writable && has:
			return []int{i}
		case l.Writable && last < 0:
			last = i
		case has && !l.Writable && c.Op != object.Remove:
			return slices.DeleteFunc([]int{last}, func(i int) bool { return i < 0 })
		}
	}
	if last < 0 || c.Op == object.Remove {
		return homes
	}
	return []int{last}
}

// Apply makes a change in a layer's values, and returns them. A map goes with its last entry.
func Apply(values any, c object.Change) object.Fields {
	fields, key := object.AsMap(values), c.Path[0].Key
	switch below := (object.Change{Path: c.Path[1:], Op: c.Op, New: c.New}); {
	case len(below.Path) > 0:
		if fields[key] = Apply(fields[key], below); object.IsHollow(fields[key]) {
			delete(fields, key)
		}
	case c.Op == object.Remove:
		delete(fields, key)
	default:
		fields[key] = mapLeaves(c.New, asWritten)
	}
	return fields
}

// asWritten gives a whole number the type that it has in a document.
func asWritten(value any) any {
	if n, isFloat := value.(float64); isFloat && n == float64(int64(n)) {
		return int64(n)
	}
	return value
}

// AsRead returns a document's values as Helm would read them from YAML.
func AsRead(values any) object.Fields { return object.AsMap(mapLeaves(values, asRead)) }

// Parameter is one value that is given as with --set.
type Parameter struct {
	// Path has keys (string) and indexes (int).
	Path []any
}

// ParameterIn takes what one argument of --set parses to.
func ParameterIn(values object.Fields) Parameter {
	slots := only(slotsOf(values), slot.isFilled)
	if len(slots) != 1 {
		return Parameter{}
	}
	return Parameter{slots[0].path}
}

// Take returns the parameter's new text if a change has one for it, and what is then left of the change.
func (p Parameter) Take(c object.Change) (text string, rest object.Change, taken bool) {
	if len(p.Path) < len(c.Path) || !slices.EqualFunc(c.Path, p.Path[:len(c.Path)], func(s object.Step, step any) bool { return s.Key == step }) {
		return "", c, false
	}
	below := p.Path[len(c.Path):]
	value := valueAt(c.New, below)
	if value == nil || !object.IsScalar(value) || object.Equal(value, valueAt(c.Old, below)) {
		return "", c, false
	}
	c.Old = patch.Updated(object.Copy(c.Old), below, func(any) any { return value })
	return textOf(value), c, true
}
