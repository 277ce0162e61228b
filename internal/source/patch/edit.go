// Package patch writes one changed field into the values of a document, a strategic merge patch or a JSON
// patch. Only a render can confirm the result, since other patches and transformers have a part in that.
package patch

import "backflow.dev/backflow/internal/object"

// Edit is one field of a rendered object that is to change.
type Edit struct {
	object.Change
	// Before is the object as it renders, and After as it should.
	Before, After object.Fields
	// Document is what the object is built from, if anything. Patched is set if any patch applies to that.
	Document object.Fields
	Patched  bool
	// Annotated is set if the object is sure to have annotations while its JSON patches run.
	Annotated bool
	// Spell turns a rendered string into what a file says for it.
	Spell object.Spelling
}

// Have returns what is rendered at a depth of the field's path.
func (e Edit) Have(depth int) (any, bool) { return e.Path[:depth].Get(e.Before) }

// Want returns what should be rendered at a depth of the field's path.
func (e Edit) Want(depth int) (any, bool) { return e.Path[:depth].Get(e.After) }

// Dropped takes the place of a value that is to be removed, so that the indexes of others stay valid.
type Dropped struct{}

// Updated replaces the value at some keys (string) and indexes (int). A nil that stays nil is not created.
func Updated(node any, steps []any, change func(any) any) any {
	if len(steps) == 0 {
		return change(node)
	}
	if i, isIndex := steps[0].(int); isIndex {
		if list := object.AsList(node); i < len(list) {
			list[i] = Updated(list[i], steps[1:], change)
		}
		return node
	}
	m, key := object.AsMap(node), steps[0].(string)
	child := Updated(m[key], steps[1:], change)
	if child == nil || node == (Dropped{}) {
		return node
	}
	m[key] = child
	return m
}
