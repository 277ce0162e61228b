package object

import (
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Onto returns the edit with its deltas laid on another state of the object, so
// that an edit need not keep its own two.
//
// Skipped are the deltas of earlier edits that Git lacks, oldest first. Those
// that the edit builds on become a part of it, and the others are in neither state.
func (e Edit) Onto(base *Object, skipped []Delta) Edit {
	before, after := base.Content(), base.Content()
	for _, d := range e.Deltas {
		if !d.hasLeaves() || !d.HeldBy(after) {
			d.setIn(after)
		}
	}
	for _, d := range slices.Backward(e.Deltas) {
		if d.hasLeaves() && d.HeldBy(before) {
			d.undoIn(before)
		} else {
			d.reversed().setIn(before)
		}
	}
	kept := slices.Clone(e.Deltas)
	for _, d := range skipped {
		if slices.ContainsFunc(kept, d.Touches) {
			kept = append(kept, d)
		}
	}
	for _, d := range slices.Backward(skipped) {
		touched := slices.ContainsFunc(kept, d.Touches)
		// Put back by its old place, an item could seem to have moved. A merge keeps one that neither state has.
		if !d.HeldBy(before) || d.removesItem() && !touched {
			continue
		}
		if d.undoIn(before); !touched {
			d.undoIn(after)
		}
	}
	// One that only takes back what was skipped is still a change, since Git may have a third value.
	for _, d := range e.Deltas {
		if len(skipped) > 0 && d.HeldBy(before) {
			d.undoIn(before)
		}
	}
	chosen := slices.Concat(skipped, e.Deltas)
	e.Before, e.After = base.with(before, chosen), base.with(after, chosen)
	return e
}

// With returns the object with some deltas made.
func (o *Object) With(deltas []Delta) *Object {
	content := o.Content()
	for _, d := range deltas {
		d.setIn(content)
	}
	return o.with(content, deltas)
}

// Before returns the object as it was before some deltas, oldest first, as far as it has them.
func (o *Object) Before(deltas []Delta) *Object {
	content := o.Content()
	for _, d := range slices.Backward(deltas) {
		if d.HeldBy(content) {
			d.undoIn(content)
		}
	}
	return o.with(content, deltas)
}

// with returns the object with other content. Somebody is made to own the fields
// of the deltas, since one that nobody owns is taken for the server's.
func (o *Object) with(content Fields, chosen []Delta) *Object {
	o.shedFrom(content, chosen)
	next := *o
	next.content = rawJSON(encode(content))
	if entries, _ := o.managedFields.decode().([]any); len(entries) > 0 {
		set := &fieldpath.Set{}
		for _, d := range chosen {
			own(set, nil, d.Path, content)
		}
		owned, _ := set.ToJSON() // into memory
		next.managedFields = rawJSON(encode(append(entries,
			Fields{"manager": "kubectl", "operation": "Update", "apiVersion": o.Type.APIVersion(), "fieldsType": "FieldsV1", "fieldsV1": json.RawMessage(owned)})))
	}
	return &next
}

func (d Delta) removesItem() bool {
	return d.To == nil && d.Depth > 0 && d.Path[d.Depth-1].Item != nil
}

func (d Delta) reversed() Delta {
	d.From, d.To = d.To, d.From
	return d
}

// undoIn takes the delta back. The other leaves of an atomic value stay as they are.
func (d Delta) undoIn(content Fields) {
	undo := d.reversed()
	if found, exists := d.Path.Get(content); exists && d.hasLeaves() {
		from, to := d.values()
		if rest, _ := combine(to, from, found); !Equal(rest, from) {
			undo.To = encode(rest)
		}
	}
	undo.setIn(content)
}

func (d Delta) setIn(content Fields) {
	if len(d.Path) > 0 {
		d.set(content, 0)
	}
}

// set returns a value, which stands at a depth of the path and may be missing, with the delta made.
func (d Delta) set(value any, depth int) any {
	switch {
	case depth == len(d.Path) && d.Order:
		return sorted(value, d.To)
	case depth == len(d.Path) && d.To != nil:
		return rawJSON(d.To).decode()
	case depth == len(d.Path), d.To == nil && depth == d.Unit && depth > 0, isMissing(value) && (d.To == nil || d.Order):
		return missing{}
	}
	if step := d.Path[depth]; step.Item == nil {
		fields := AsMap(value)
		store(fields, step.Key, d.set(lookup(fields, step.Key), depth+1))
		value = fields
	} else {
		value = d.setItem(AsList(value), depth)
	}
	if d.To == nil && depth >= d.Depth && isEmpty(value) {
		return missing{}
	}
	return value
}

func (d Delta) setItem(list []any, depth int) []any {
	step := d.Path[depth]
	i := slices.IndexFunc(list, step.selects)
	switch {
	case i >= 0 && d.To == nil && depth+1 >= d.Depth: // all of the item went
		return slices.Delete(list, i, i+1)
	case i >= 0:
		list[i] = d.set(list[i], depth+1)
		return list
	case d.To == nil || d.Order:
		return list
	case depth+1 == d.Depth:
		return slices.Insert(list, min(max(d.Index, 0), len(list)), d.set(step.keys(), depth+1))
	}
	return append(list, d.set(step.keys(), depth+1))
}

// sorted puts the items with some merge keys in that order. The others stay put.
func sorted(value any, keys json.RawMessage) any {
	list, _ := value.([]any)
	places, was := placesOf(keys, list), slices.Clone(list)
	for i, place := range slices.Sorted(slices.Values(places)) {
		list[place] = was[places[i]]
	}
	return value
}

// JSON returns the object as [Decode] reads it.
func (o *Object) JSON() []byte {
	content := o.Content()
	metadata, _ := content["metadata"].(Fields)
	metadata["name"], metadata["namespace"], metadata["resourceVersion"] = o.ID.Name, o.ID.Namespace, o.ResourceVersion
	metadata["managedFields"] = o.managedFields.decode()
	return encode(content)
}

// As returns the object as one of a type.
func (o *Object) As(t *Type) *Object {
	typed := *o
	typed.Type = t
	return &typed
}
