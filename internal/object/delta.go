package object

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Delta is what an edit did to one field. One with no path stands for the
// object itself, and says only whether it exists.
type Delta struct {
	Path Path
	// From and To are JSON, and nil where the field is absent. With Order they
	// are the merge keys of a list's items, which have only changed places.
	From, To json.RawMessage
	Order    bool
	// Depth is the number of steps to the outermost value that came or went with
	// the field. Unit is that to the smallest one that is valid without the rest
	// of that value, such as a list item or a label.
	Depth, Unit int
	// Index is the place of that outermost value in its list, if it is an item.
	Index int
	// Taken is set for an atomic value that an ignored manager had written last, so that From may hold what Git must not.
	Taken bool
}

// Existence returns the delta of an object that comes into being, or goes.
func Existence(exists bool) Delta {
	if exists {
		return Delta{To: json.RawMessage("{}")}
	}
	return Delta{}
}

// Size estimates the bytes of memory that d holds.
func (d Delta) Size() int {
	const fixed, perStep = 100, 40
	return fixed + perStep*len(d.Path) + len(d.From) + len(d.To)
}

// Touches reports whether one of two deltas cannot be written without regard to the other.
func (d Delta) Touches(other Delta) bool {
	if d.Order || other.Order {
		return d.Order == other.Order && d.Path.Equal(other.Path)
	}
	return d.Path[:d.Unit].Overlaps(other.Path[:other.Unit]) && !d.passes(other) && !other.passes(d)
}

// Replaces reports whether d leaves nothing of an earlier delta.
func (d Delta) Replaces(earlier Delta) bool {
	if d.Order {
		return d.Touches(earlier)
	}
	return d.Path.Contains(earlier.Path) && !d.passes(earlier)
}

// passes reports whether d changes only other leaves of an atomic value than another delta does.
func (d Delta) passes(other Delta) bool {
	if !d.hasLeaves() || !other.hasLeaves() || !d.Path.Equal(other.Path) {
		return false
	}
	before, after := d.values()
	from, to := other.values()
	ontoBefore, fitsBefore := combine(from, to, before)
	ontoAfter, fitsAfter := combine(from, to, after)
	return fitsBefore && fitsAfter && Equal(ontoBefore, before) == Equal(ontoAfter, after)
}

// hasLeaves reports whether the delta is of a whole list or map, and so stands for the leaves that differ.
func (d Delta) hasLeaves() bool {
	if d.Order || len(d.To) == 0 {
		return false
	}
	if len(d.From) == 0 {
		return d.To[0] == '[' && len(d.To) > len("[]")
	}
	return d.From[0] == d.To[0] && (d.To[0] == '[' || d.To[0] == '{')
}

// values decodes a delta that has leaves. A list that was absent counts as empty.
func (d Delta) values() (from, to any) {
	if len(d.From) == 0 {
		return []any{}, rawJSON(d.To).decode()
	}
	return rawJSON(d.From).decode(), rawJSON(d.To).decode()
}

// Holds returns a test of whether the object, which may be nil, is as a delta left it.
func (o *Object) Holds() func(Delta) bool {
	var content Fields
	return func(d Delta) bool {
		if o == nil || len(d.Path) == 0 {
			return len(d.Path) == 0 && (o == nil) == (d.To == nil)
		}
		if content == nil {
			content = o.Content()
		}
		return d.HeldBy(content)
	}
}

// HeldBy reports whether some content is as the delta left it.
func (d Delta) HeldBy(content Fields) bool {
	found, exists := d.Path.Get(content)
	switch {
	case d.Order:
		return slices.IsSorted(placesOf(d.To, found))
	case !exists:
		return d.To == nil
	case bytes.Equal(encode(found), d.To):
		return true
	case !d.hasLeaves():
		return false
	}
	from, to := d.values()
	return keeps(from, to, found)
}

// placesOf returns where a list has the items with some merge keys, disregarding those that it lacks.
func placesOf(keys json.RawMessage, value any) (places []int) {
	for item := range rawJSON(keys).elements() {
		fields, _ := item.decode().(Fields)
		if i := slices.IndexFunc(AsList(value), itemSet{keys: fields}.selects); i >= 0 && !slices.Contains(places, i) {
			places = append(places, i)
		}
	}
	return places
}

func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return encoded
}

// DeltasAt returns the deltas that turn a document's fields into the object's, at some paths.
func (o *Object) DeltasAt(doc Fields, paths []Path) []Delta {
	deltas, content := make([]Delta, len(paths)), o.Content()
	for i, path := range paths {
		deltas[i] = Delta{Path: path, From: valueAt(path, doc), To: valueAt(path, content), Depth: len(path), Unit: len(path)}
	}
	return deltas
}

func deltasOf(moves []move) (deltas []Delta) {
	for _, m := range moves {
		d := Delta{Path: m.path, Depth: len(m.path), Unit: len(m.path), Index: m.index}
		switch {
		case m.after == nil:
			deltas = leaves(deltas, d, m.before, m.schema, false)
		case m.before == nil:
			deltas = leaves(deltas, d, m.after, m.schema, true)
		case m.reorders:
			d.From, d.To, d.Order = keysInOrder(m.before.value, m.schema), keysInOrder(m.after.value, m.schema), true
			deltas = append(deltas, d)
		default:
			d.From, d.To = encode(m.before.value), encode(m.after.value)
			d.Taken = m.before.heeded != nil && d.hasLeaves()
			deltas = append(deltas, d)
		}
	}
	return deltas
}

func keysInOrder(list any, s *Schema) json.RawMessage {
	var keys []Fields
	for _, item := range AsList(list) {
		keys = append(keys, s.step(item).keys())
	}
	return encode(keys)
}

// leaves appends the deltas of a value that came, or went. It goes down to single chosen
// fields, so that what others add beside them, such as an applier's stamps, changes none.
func leaves(deltas []Delta, d Delta, f *field, s *Schema, came bool) []Delta {
	found := len(deltas)
	below := func(step Step, child *field, s *Schema, independent bool) {
		if next := d; child.is(chosen) {
			if next.Path = d.Path.Below(step); independent && d.Unit == len(d.Path) {
				next.Unit++
			}
			deltas = leaves(deltas, next, child, s, came)
		}
	}
	if _, keyed := f.keyed(s); keyed {
		items := slices.Clone(f.items)
		if !came {
			slices.Reverse(items) // deltas are undone last first
		}
		for _, item := range items {
			below(s.step(item.value), item, s.item(), true)
		}
	}
	content, _ := f.value.(Fields)
	isItem := len(d.Path) > 0 && d.Path[len(d.Path)-1].Item != nil
	for _, key := range keysOf(f.fields, nil) {
		below(Step{Key: key}, f.fields[key], s.property(key).schema, !isItem && (s.isFreeForm(content) || s.typeName() == "meta.ObjectMeta"))
	}
	if len(deltas) > found || len(d.Path) == 0 {
		return deltas
	}
	if came {
		d.To = encode(f.value)
	} else {
		d.From = encode(f.value)
	}
	return append(deltas, d)
}
