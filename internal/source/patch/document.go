package patch

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// Graft writes the field into a plain value, which stands at a depth of its path.
func (e Edit) Graft(node any, depth int) any {
	if depth == len(e.Path) {
		return e.CarryAt(node, depth)
	}
	step := e.Path[depth]
	want, wanted := e.Want(depth + 1)
	if step.Item == nil {
		m := object.AsMap(node)
		key := e.WrittenKey(m, depth)
		if wanted {
			m[key] = e.Graft(m[key], depth+1)
		}
		if !wanted || object.IsHollow(m[key]) && !object.IsHollow(want) {
			delete(m, key)
		}
		return m
	}
	list := object.AsList(node)
	switch i := step.Index(list); {
	case i >= 0 && wanted:
		list[i] = e.Graft(list[i], depth+1)
	case i >= 0:
		list = slices.Delete(list, i, i+1)
	case wanted:
		list = slices.Insert(list, e.insertionPoint(list, depth), e.CarryAt(nil, depth+1))
	}
	return append([]any{}, list...)
}

// WrittenKey returns the key at a depth of the path as a file's map has it.
// To kustomize an unquoted y is a string, but files are edited as kubectl reads them.
func (e Edit) WrittenKey(written object.Fields, depth int) string {
	key := e.Path[depth].Key
	_, rendered := e.Have(depth + 1)
	_, asItIs := written[key]
	if _, asBoolean := written[BooleanKey(key)]; asBoolean && rendered && !asItIs {
		return BooleanKey(key)
	}
	return key
}

// BooleanKey returns what kubectl makes of a key such as y.
func BooleanKey(key string) string {
	switch strings.ToLower(key) {
	case "y", "yes", "on":
		return "true"
	case "n", "no", "off":
		return "false"
	}
	return key
}

// insertionPoint is after the nearest item that precedes the new one in the goal.
func (e Edit) insertionPoint(list []any, depth int) int {
	keys := e.Path[depth].Keys()
	want, _ := e.Want(depth)
	for _, item := range slices.Backward(object.AsList(want)[:e.Path[depth].Index(object.AsList(want))]) {
		if i := keys.Index(list, item); i >= 0 {
			return i + 1
		}
	}
	return 0
}

// CarryAt returns a file's value, at a depth of the path, as the goal needs it.
func (e Edit) CarryAt(written any, depth int) any {
	have, _ := e.Have(depth)
	want, _ := e.Want(depth)
	return e.carry(written, have, want, e.Path[:depth])
}

// carry does to a written value what turns have into want. Whatever the build adds to
// it or renames in it, and the edit leaves alone, stays out of it.
func (e Edit) carry(written, have, want any, at object.Path) any {
	if written != nil && object.Equal(have, want) {
		return written
	}
	fields, isMap := written.(object.Fields)
	wantFields, wantsMap := want.(object.Fields)
	if isMap && wantsMap {
		out := object.Fields{}
		for key, value := range wantFields {
			old, had := object.AsMap(have)[key]
			if _, written := fields[key]; written || !had || !object.Equal(old, value) {
				out[key] = e.carry(fields[key], old, value, at.Below(object.Step{Key: key}))
			}
		}
		return out
	}
	if len(object.AsList(written)) > 0 && len(object.AsList(want)) > 0 {
		return e.carryItems(object.AsList(written), object.AsList(have), object.AsList(want), at)
	}
	parent, key := at.LastKeys()
	return object.Respell(want, parent, key, e.Spell)
}

func (e Edit) carryItems(written, have, want []any, at object.Path) []any {
	keys := MergeKeys(e.Before, at)
	if !keys.Identify(written, have, want) {
		keys = nil
	}
	out := []any{}
	for i, was := range keys.Pair(have, want) {
		item, from := want[i], was
		switch {
		case was >= 0 && keys != nil:
			from = keys.Index(written, item)
		case was >= 0 && len(written) != len(have):
			from = slices.IndexFunc(written, func(other any) bool { return object.Equal(other, have[was]) })
		}
		switch below := at.Below(keys.Step(item)); {
		case from >= 0:
			out = append(out, e.carry(object.Copy(written[from]), have[was], item, below))
		// An item that is rendered and not written comes from a patch, where it stays.
		case was < 0 || keys == nil && (!e.Patched || !object.Equal(have[was], item)):
			out = append(out, e.carry(nil, nil, item, below))
		}
	}
	return out
}
