package patch

import (
	"cmp"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/object"
)

// Directive is the key under which a strategic merge patch says "delete" or "replace".
const Directive = "$patch"

// MergeDepth is how far a strategic merge patch can follow the path: to its end,
// or to a list that such a patch replaces whole.
func (e Edit) MergeDepth() int {
	for depth, step := range e.Path {
		if step.Item != nil && e.mergeKeys(depth) == nil {
			return depth
		}
	}
	return len(e.Path)
}

func (e Edit) mergeKeys(depth int) object.Keys {
	return MergeKeys(e.Before, e.Path[:depth])
}

// Reorders reports whether the edit is to the order of a list that patches merge by key.
func (e Edit) Reorders() bool {
	if len(object.AsList(e.Old)) == 0 || len(object.AsList(e.New)) == 0 {
		return false
	}
	keys := e.mergeKeys(len(e.Path))
	return keys.Identify(object.AsList(e.Old), object.AsList(e.New))
}

// Merge writes the field into a part of a patch, which stands at a depth of its path.
func (e Edit) Merge(node any, depth int) any {
	if depth == len(e.Path) && e.Reorders() {
		return e.arrange(object.AsList(node), depth)
	}
	if depth == e.MergeDepth() {
		if object.AsMap(node)[Directive] == "delete" {
			item := e.CarryAt(nil, depth)
			object.AsMap(item)[Directive] = "replace"
			return item
		}
		if node == nil { // start from the source, which has nothing that the build adds
			node, _ = e.Path[:depth].Get(e.Document)
			if have, _ := e.Have(depth); len(object.AsList(node)) == 0 || len(object.AsList(node)) != len(object.AsList(have)) {
				node = nil
			}
		}
		return e.CarryAt(object.Copy(node), depth)
	}
	if e.Path[depth].Item != nil {
		return e.mergeItem(object.AsList(node), depth)
	}
	m, key := object.AsMap(node), e.Path[depth].Key
	child, present := m[key]
	// kustomize keeps its own notes among the annotations, so they never go as a whole.
	if _, wanted := e.Want(depth + 1); !wanted && !e.isInMetadata(depth+1) {
		m[key] = nil
		return m
	}
	if present && child == nil && depth+1 < e.MergeDepth() { // what the patch removed must not come back
		if child = (object.Fields{Directive: "replace"}); e.Path[depth+1].Item != nil {
			child = []any{child}
		}
	}
	m[key] = e.Merge(child, depth+1)
	return m
}

func (e Edit) mergeItem(list []any, depth int) []any {
	step, keys := e.Path[depth], e.mergeKeys(depth)
	want, wanted := e.Want(depth + 1)
	have, had := e.Have(depth + 1)
	i := step.Index(list)
	if !wanted {
		marker := stub(have, keys)
		if marker[Directive] = "delete"; i < 0 {
			return append(list, marker)
		}
		list[i] = marker
		return list
	}
	switch {
	case i >= 0:
		if list[i] = e.Merge(list[i], depth+1); had {
			return list
		}
	case had:
		list = append(list, e.Merge(stub(want, keys), depth+1))
	default:
		list = append(list, e.CarryAt(nil, depth+1))
	}
	return e.arrange(list, depth)
}

// stub is an item with nothing but its keys.
func stub(item any, keys object.Keys) object.Fields {
	fields := object.Fields{}
	for _, key := range keys.Step(item).Item {
		fields[key.Name] = key.Value
	}
	return fields
}

// arrange orders the items of a patch. kustomize puts them in front of all
// others, so each item that has to come before one of them gets a stub.
func (e Edit) arrange(list []any, depth int) []any {
	keys := e.mergeKeys(depth)
	wantValue, _ := e.Want(depth)
	haveValue, _ := e.Have(depth)
	want, have := object.AsList(wantValue), object.AsList(haveValue)
	// The items from rest on are in the right order without the patch.
	rest := len(want)
	for limit := len(have); rest > 0 && keys.Index(list, want[rest-1]) < 0; rest-- {
		was := keys.Index(have, want[rest-1])
		if was >= limit {
			break
		}
		if was >= 0 {
			limit = was
		}
	}
	for _, item := range want[:rest] {
		if step := keys.Step(item); step.Index(list) < 0 && step.Index(have) >= 0 {
			list = append(list, stub(item, keys))
		}
	}
	position := func(item any) uint { return uint(keys.Index(want, item)) } // directives go last
	slices.SortStableFunc(list, func(a, b any) int { return cmp.Compare(position(a), position(b)) })
	return list
}

// IdentityOf returns the part of a patch that only says what it applies to.
func IdentityOf(patch object.Fields) object.Fields {
	pick := func(from object.Fields, keys ...string) object.Fields {
		picked := maps.Clone(from)
		maps.DeleteFunc(picked, func(key string, _ any) bool { return !slices.Contains(keys, key) })
		return picked
	}
	identity := pick(patch, "apiVersion", "kind")
	identity["metadata"] = pick(object.AsMap(patch["metadata"]), "name", "namespace")
	return identity
}

// Without takes the field out of a part of a patch, which stands at a depth of its path. The patch
// holds the field at the depth held. With trim, stubs that nothing follows go too.
func (e Edit) Without(node any, depth, held int, trim bool) any {
	if depth == len(e.Path) {
		return e.trimmed(object.AsList(node), depth, trim)
	}
	step, arrived := e.Path[depth], depth+1 == held && (held < len(e.Path) || !e.Reorders())
	if step.Item == nil {
		m := object.AsMap(node)
		if _, present := m[step.Key]; present && !arrived {
			m[step.Key] = e.Without(m[step.Key], depth+1, held, trim)
		}
		if arrived || object.IsHollow(m[step.Key]) {
			delete(m, step.Key)
		}
		return m
	}
	list := object.AsList(node)
	if i := step.Index(list); i >= 0 && arrived {
		list = slices.Delete(list, i, i+1)
	} else if i >= 0 {
		list[i] = e.Without(list[i], depth+1, held, trim)
	}
	return e.trimmed(list, depth, trim)
}

func (e Edit) trimmed(list []any, depth int, trim bool) []any {
	keys := e.mergeKeys(depth)
	for i := len(list) - 1; trim && i >= 0; i-- {
		if item := object.AsMap(list[i]); item[Directive] == "delete" {
			continue
		} else if len(item) > len(stub(item, keys)) || item[Directive] != nil {
			break
		}
		list = slices.Delete(list, i, i+1)
	}
	return append([]any{}, list...)
}
