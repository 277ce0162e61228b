package object

import (
	"bytes"
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// ownership is an object's managedFields, in a form that can be changed.
type ownership []owner

// owner is an entry of managedFields, and the set that is to be its fieldsV1.
type owner struct {
	entry Fields
	set   *fieldpath.Set
}

func ownershipOf(o *Object) (owners ownership) {
	for entry := range o.managedFields.elements() {
		if fields, isMap := entry.decode().(Fields); isMap {
			set := &fieldpath.Set{}
			_ = set.FromJSON(bytes.NewReader(entry.get("fieldsV1"))) // the server wrote it with this library
			owners = append(owners, owner{fields, set})
		}
	}
	return owners
}

func (o ownership) encode() rawJSON {
	var entries []Fields
	for _, w := range o {
		if !w.set.Empty() {
			set, _ := w.set.ToJSON() // into memory
			w.entry["fieldsV1"], entries = json.RawMessage(set), append(entries, w.entry)
		}
	}
	if entries == nil {
		return nil
	}
	return rawJSON(encode(entries))
}

// with gives the values at some paths the owners that they have in another state. The server works out ownership
// before admission, so a field that admission puts back would be nobody's, and no apply would ever remove it.
func (o ownership) with(other ownership, paths []Path) ownership {
	for i, w := range o {
		o[i].set = w.set.Difference(within(w.set, paths))
	}
	for _, from := range other {
		if i := slices.IndexFunc(o, from.sameWriter); i >= 0 {
			o[i].set = o[i].set.Union(within(from.set, paths))
		} else {
			o = append(o, owner{from.entry, within(from.set, paths)})
		}
	}
	return o
}

func (w owner) sameWriter(other owner) bool {
	return !slices.ContainsFunc([]string{"manager", "operation", "subresource", "apiVersion"}, func(key string) bool { return text(w.entry, key) != text(other.entry, key) })
}

// within returns what a set has at or below some paths.
func within(set *fieldpath.Set, paths []Path) *fieldpath.Set {
	part := &fieldpath.Set{}
	set.Iterate(func(p fieldpath.Path) {
		if slices.ContainsFunc(paths, func(path Path) bool { return len(p) >= len(path) && slices.EqualFunc(path, p[:len(path)], Step.names) }) {
			part.Insert(p)
		}
	})
	return part
}

// names reports whether the step and an element of a set lead to the same key or item.
func (s Step) names(e fieldpath.PathElement) bool {
	if s.Item == nil || e.Key == nil {
		return s.Item == nil && e.FieldName != nil && *e.FieldName == s.Key
	}
	keys := Fields{}
	for _, key := range *e.Key {
		keys[key.Name] = key.Value.Unstructured()
	}
	return s.selects(keys)
}

// own adds to a set the value at a path, with all that it holds. At is the way to the value that is given.
// If the path leads nowhere, the set gets the last value on it that exists.
func own(set *fieldpath.Set, at fieldpath.Path, path Path, value any) {
	if len(path) == 0 {
		fields, _ := value.(Fields)
		for key, child := range fields {
			own(set, append(at, fieldpath.FieldNameElement(key)), nil, child)
		}
		if len(fields) == 0 || len(at) > 0 && at[len(at)-1].Key != nil {
			set.Insert(at)
		}
		return
	}
	switch _, child, exists := path[:1].walk(value); {
	case !exists:
		set.Insert(at)
	case path[0].Item == nil:
		own(set, append(at, fieldpath.FieldNameElement(path[0].Key)), path[1:], child)
	default:
		item, _ := fieldpath.DeserializePathElement("k:" + string(encode(path[0].keys()))) // any JSON object is one
		own(set, append(at, item), path[1:], child)
	}
}

// Managers returns the field managers of the value at a path. A default, or a value that is absent, has none.
func (o *Object) Managers(path Path) (managers []string) {
	if _, exists := path.Get(o.Content()); !exists {
		return nil
	}
	for _, w := range ownershipOf(o) {
		if !within(w.set, []Path{path}).Empty() {
			managers = append(managers, text(w.entry, "manager"))
		}
	}
	return managers
}
