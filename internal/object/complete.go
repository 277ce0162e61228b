package object

import (
	"fmt"
	"slices"
	"strings"
)

// Incomplete returns an error that names the field, if a new document for o would lack one that it needs.
func (r *Rules) Incomplete(o *Object) error {
	if !r.ignoresMore() && !o.writtenBy(func(manager string) bool { return isKnownController(strings.ToLower(manager), o) }) {
		return nil
	}
	doc, rd := r.Document(o), r.read(o)
	if path := lacking(nil, doc, rd.top, rd.at, nil); path != nil {
		return incomplete(path)
	}
	selected, _ := dig(doc, "spec", "selector", "matchLabels").(Fields)
	for _, key := range keysOf(selected, nil) {
		path := Path{{Key: "spec"}, {Key: "template"}, {Key: "metadata"}, {Key: "labels"}, {Key: key}}
		_, written := path.Get(doc)
		if _, live := path.Get(rd.root); live && !written {
			return incomplete(path)
		}
	}
	return nil
}

func incomplete(path Path) error {
	return fmt.Errorf("the document would not work without %s, which is ignored; write it in Git yourself, or narrow spec.ignore", path)
}

// lacking returns the path of a needed field that Ignore.Fields has kept out of a
// value which is new in a document, or nil. Old is nil where the document had no value.
func lacking(old, doc any, live *field, at place, path Path) Path {
	if Equal(old, doc) {
		return nil
	}
	if fields, ok := doc.(Fields); ok {
		for _, key := range keysOf(live.children(), nil) {
			child, next := live.fields[key], at.field(key)
			if old == nil && next.needed() && isEmpty(fields[key]) && isCut(child, next) {
				return path.Below(Step{Key: key})
			}
			if found := lacking(dig(old, key), fields[key], child, next, path.Below(Step{Key: key})); found != nil {
				return found
			}
		}
	}
	list, earlier := AsList(doc), AsList(old)
	values, items := live.list()
	_, keyed := at.schema.identities(list)
	for i, item := range list {
		var was int
		is, within := i, path
		switch {
		case keyed:
			step := at.schema.step(item)
			was, is, within = slices.IndexFunc(earlier, step.selects), slices.IndexFunc(values, step.selects), path.Below(step)
		case len(list) != len(values) || len(list) <= len(earlier):
			return nil // no item is known to be new
		default:
			was = slices.IndexFunc(earlier, equalTo(item))
		}
		var oldItem any
		if was >= 0 {
			oldItem = earlier[was]
		}
		if is < 0 {
			continue
		}
		if found := lacking(oldItem, item, items[is], at.item(is, values[is]), within); found != nil {
			return found
		}
	}
	return nil
}

// isCut reports whether Ignore.Fields names a live field, or something in it.
func isCut(f *field, at place) bool {
	for key, child := range f.fields {
		if isCut(child, at.field(key)) {
			return true
		}
	}
	for i, item := range f.items {
		if isCut(item, at.item(i, item.value)) {
			return true
		}
	}
	return at.listed
}
