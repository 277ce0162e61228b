package object

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
)

// Value says that one field holds something, holds nothing, or has its items in
// some order. It keeps a digest, and not what the field holds.
type Value struct {
	Path Path
	// digest is zero for a field that is absent.
	digest [sha256.Size]byte
	order  []Step
}

// Absent reports whether the value is that the field is not there.
func (v Value) Absent() bool { return v.digest == [sha256.Size]byte{} && v.order == nil }

// Holds returns a test of whether the object has a value. A nil object has none.
func (o *Object) Holds() func(Value) bool {
	if o == nil {
		return func(Value) bool { return false }
	}
	content := o.fields()
	return func(v Value) bool {
		found, exists := v.Path.Get(content)
		switch {
		case v.order != nil:
			return inOrder(v.order, found)
		case !exists:
			return v.Absent()
		}
		return digestOf(found) == v.digest
	}
}

func digestOf(value any) [sha256.Size]byte {
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return sha256.Sum256(encoded)
}

// inOrder disregards the items that the list lacks.
func inOrder(order []Step, value any) bool {
	list, _ := value.([]any)
	var positions []int
	for _, step := range order {
		if i := slices.IndexFunc(list, step.selects); i >= 0 {
			positions = append(positions, i)
		}
	}
	return slices.IsSorted(positions)
}

func (m move) values() []Value {
	if m.after == nil {
		return valuesOf(m.path, m.before, m.schema, false)
	}
	if !m.reorders {
		return valuesOf(m.path, m.after, m.schema, true)
	}
	v := Value{Path: m.path, order: []Step{}}
	for _, item := range m.after.items {
		v.order = append(v.order, m.schema.step(item.value))
	}
	return []Value{v}
}

// valuesOf goes down to single chosen fields, so that what others add beside
// them, such as an applier's stamps, changes none of the values.
func valuesOf(path Path, f *field, s *Schema, present bool) (values []Value) {
	_, keyed := f.keyed(s)
	switch {
	case len(f.fields) > 0:
		for _, key := range keysOf(f.fields, nil) {
			if child := f.fields[key]; child.is(chosen) {
				values = append(values, valuesOf(path.to(Step{Key: key}), child, s.property(key).schema, present)...)
			}
		}
	case len(f.items) > 0 && keyed:
		for _, item := range f.items {
			if item.is(chosen) {
				values = append(values, valuesOf(path.to(s.step(item.value)), item, s.item(), present)...)
			}
		}
	case present:
		values = append(values, Value{Path: path, digest: digestOf(f.value)})
	default:
		values = append(values, Value{Path: path})
	}
	return values
}
