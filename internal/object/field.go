package object

import "slices"

// role says where the value of a live field came from.
type role uint8

const (
	// chosen: a mirrored writer wants this value, and a document must say so.
	chosen role = iota
	// implied: a document that leaves the field out gives this value.
	implied
	// supplied: no client wrote the value; an allocator or admission plugin did.
	supplied
	// ignored: the value is an ignored writer's, or lies at an ignored path.
	ignored
)

// field is a value of a live object, with its role. A nil field is an absent one.
type field struct {
	value any
	role  role
	// stated is true for an implied value that its author spelled out.
	stated bool
	// leftover is true for a chosen value that nobody asked for: the server gave
	// it, and it stayed behind when a field beside it was edited.
	leftover bool
	// excluded is true for a field that is ignored whoever writes it.
	excluded bool
	claims   claims

	// fields or items are set for a map or a list, unless it is ignored whole.
	fields map[string]*field
	items  []*field
	// entire is set for an ignored writer's list item that someone else has
	// edited. It is the item read with no writer ignored: a part would not apply.
	entire *field
	// heeded is set for an ignored writer's value that a new document cannot do
	// without. It is the value read with no writer ignored.
	heeded *field
}

func (f *field) is(r role) bool { return f != nil && f.role == r }

// opaque reports whether the field is ignored with all that it may hold.
func (f *field) opaque() bool { return f.is(ignored) && f.fields == nil && f.items == nil }

// written reports whether a new document has the field.
func (f *field) written() bool { return f.is(chosen) || f.is(implied) && f.stated }

// takenOver reports whether the field, or one in it, is an ignored writer's.
// A document may still hold the value that someone else gave it earlier.
func (f *field) takenOver() bool {
	return f != nil && (f.is(ignored) && !f.excluded || f.holds((*field).takenOver))
}

func (f *field) children() map[string]*field {
	if f == nil {
		return nil
	}
	return f.fields
}

// list returns the values and the fields of a list's items.
func (f *field) list() ([]any, []*field) {
	if f == nil || f.items == nil {
		return nil, nil
	}
	return AsList(f.value), f.items
}

// holds reports whether any child passes the test.
func (f *field) holds(test func(*field) bool) bool {
	for _, child := range f.fields {
		if test(child) {
			return true
		}
	}
	return slices.ContainsFunc(f.items, test)
}

// intent returns the field as a new document has it.
func (f *field) intent() any {
	switch {
	case f.entire != nil:
		return f.entire.intent()
	case f.fields != nil:
		out := make(Fields, len(f.fields))
		for key, child := range f.fields {
			if child.written() {
				out[key] = child.intent()
			} else if child.heeded.written() {
				out[key] = child.heeded.intent()
			}
		}
		return out
	case f.items != nil:
		out := make([]any, 0, len(f.items))
		for _, item := range f.items {
			if item.written() {
				out = append(out, item.intent())
			}
		}
		return out
	}
	return f.value
}

// keyedList is a live list whose items have distinct merge keys.
type keyedList struct {
	// ids are those of all items, in order.
	ids  []string
	byID map[string]*field
}

// keyed indexes the items of f, which may be absent. It reports false when the
// list is one value.
func (f *field) keyed(s *Schema) (keyedList, bool) {
	values, items := f.list()
	ids, ok := s.identities(values)
	list := keyedList{ids: ids, byID: make(map[string]*field, len(ids))}
	for i, id := range ids {
		list.byID[id] = items[i]
	}
	return list, ok
}

// order returns the ids of the chosen items.
func (l keyedList) order() []string {
	return slices.DeleteFunc(slices.Clone(l.ids), func(id string) bool { return !l.byID[id].is(chosen) })
}

// reordered reports whether the ids that two lists share stand in another order.
func reordered(a, b []string) bool {
	position := positions(b)
	last := -1
	for _, id := range a {
		if i, ok := position[id]; ok {
			if i < last {
				return true
			}
			last = i
		}
	}
	return false
}

func positions(ids []string) map[string]int {
	position := make(map[string]int, len(ids))
	for i, id := range ids {
		position[id] = i
	}
	return position
}
