package object

import (
	"maps"
	"slices"
	"strings"
)

// ownership is an object's managedFields, in a form that can be changed.
type ownership []Fields

func ownershipOf(o *Object) (entries ownership) {
	for entry := range o.managedFields.elements() {
		if fields, isMap := entry.decode().(Fields); isMap {
			entries = append(entries, fields)
		}
	}
	return entries
}

func (o ownership) encode() rawJSON {
	owning := slices.DeleteFunc(slices.Clone(o), func(entry Fields) bool { return isEmpty(entry["fieldsV1"]) })
	if len(owning) == 0 {
		return nil
	}
	return rawJSON(encode(owning))
}

// with gives the value at a path the owners that it has in another state. The server works out ownership
// before admission, so a field that admission puts back would be nobody's, and no apply would ever remove it.
func (o ownership) with(other ownership, path Path) ownership {
	for _, entry := range o {
		if set, isMap := entry["fieldsV1"].(Fields); isMap {
			disown(set, path)
		}
	}
	for _, from := range other {
		owned, _ := from["fieldsV1"].(Fields)
		i := slices.IndexFunc(o, func(entry Fields) bool { return sameWriter(entry, from) })
		if i < 0 {
			i, o = len(o), append(o, maps.Clone(from))
			o[i]["fieldsV1"] = Fields{}
		}
		if set, isMap := o[i]["fieldsV1"].(Fields); isMap {
			copyOwned(set, owned, path)
		}
	}
	return o
}

func sameWriter(a, b Fields) bool {
	return !slices.ContainsFunc([]string{"manager", "operation", "subresource", "apiVersion"}, func(key string) bool { return text(a, key) != text(b, key) })
}

// disown reports whether the set had the path. It leaves no empty set behind, which would own the value that it stands for.
func disown(set Fields, path Path) bool {
	key, below := member(set, path[0])
	had := below != nil && (len(path) == 1 || disown(below, path[1:]))
	if had && (len(path) == 1 || len(below) == 0) {
		delete(set, key)
	}
	return had
}

// copyOwned adds to a set what another has at a path, and reports whether that is anything.
func copyOwned(set, from Fields, path Path) bool {
	key, owned := member(from, path[0])
	if owned == nil {
		return false
	}
	below, _ := set[key].(Fields)
	switch {
	case len(path) == 1:
		below, _ = rawJSON(encode(owned)).decode().(Fields)
	case below == nil:
		below = Fields{}
		fallthrough
	default:
		if !copyOwned(below, owned, path[1:]) {
			return false
		}
	}
	set[key] = below
	return true
}

// member returns the part of a set that a step leads to, or nil.
func member(set Fields, step Step) (key string, below Fields) {
	if step.Item == nil {
		below, _ = set["f:"+step.Key].(Fields)
		return "f:" + step.Key, below
	}
	for key, value := range set {
		if keys, isItem := strings.CutPrefix(key, "k:"); isItem {
			if item, err := compact([]byte(keys)); err == nil && step.selects(item.decode()) {
				below, _ = value.(Fields)
				return key, below
			}
		}
	}
	return "", nil
}
