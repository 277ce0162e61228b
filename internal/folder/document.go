package folder

import (
	"slices"

	spatch "backflow.dev/backflow/internal/source/patch"

	"backflow.dev/backflow/internal/object"
)

// document is the holder of a field that the object's source has, or has room for.
func (e *fieldEdit) document() []holder {
	source := e.in.Origin
	at := slices.Clone(e.Path)
	for depth, step := range at {
		if node, _ := at[:depth].Get(source.Fields); step.Item == nil {
			at[depth].Key = e.writtenKey(asMap(node), depth)
		}
	}
	steps, present := at.Resolve(source.Fields)
	rest := e.Path[len(steps):max(len(steps), len(e.Path)-1)]
	if source.Fields == nil || !present && e.Op == object.Remove || slices.ContainsFunc(rest, func(s object.Step) bool { return s.Item != nil }) {
		return nil
	}
	w := way{file: source.Document.File, what: "document", broad: source.Repeated}
	return []holder{{
		file: w.file,
		change: func(*holder) []way {
			return e.spelled(w, func(e *fieldEdit, d *draft) {
				d.update(source.Document, func(old any) any { return e.graft(old, 0) })
			})
		},
		yields: func(depth int) bool {
			value, present := at[:depth].Get(source.Fields)
			return e.isWanted(depth, value, present)
		},
	}}
}

// graft writes the field into a plain value, which stands at a depth of its path.
func (e *fieldEdit) graft(node any, depth int) any {
	if depth == len(e.Path) {
		return e.carryAt(node, depth)
	}
	step := e.Path[depth]
	want, wanted := e.want(depth + 1)
	if step.Item == nil {
		m := asMap(node)
		key := e.writtenKey(m, depth)
		if wanted {
			m[key] = e.graft(m[key], depth+1)
		}
		if !wanted || isHollow(m[key]) && !isHollow(want) {
			delete(m, key)
		}
		return m
	}
	list := asList(node)
	switch i := indexOf(list, step); {
	case i >= 0 && wanted:
		list[i] = e.graft(list[i], depth+1)
	case i >= 0:
		list = slices.Delete(list, i, i+1)
	case wanted:
		list = slices.Insert(list, e.insertionPoint(list, depth), e.carryAt(nil, depth+1))
	}
	return append([]any{}, list...)
}

// writtenKey returns the key at a depth of the path as a source's map has it.
// To kustomize an unquoted y is a string, but files are edited as kubectl reads them.
func (e *fieldEdit) writtenKey(source object.Fields, depth int) string {
	key := e.Path[depth].Key
	_, rendered := e.have(depth + 1)
	_, written := source[key]
	if _, asBoolean := source[booleanKey(key)]; asBoolean && rendered && !written {
		return booleanKey(key)
	}
	return key
}

// insertionPoint is after the nearest item that precedes the new one in the goal.
func (e *fieldEdit) insertionPoint(list []any, depth int) int {
	keys := keysOf(e.Path[depth])
	want, _ := e.want(depth)
	for _, item := range slices.Backward(asList(want)[:indexOf(asList(want), e.Path[depth])]) {
		if i := indexOf(list, stepTo(item, keys)); i >= 0 {
			return i + 1
		}
	}
	return 0
}

// carryAt returns a source's value, at a depth of the path, as the goal needs it.
func (e *fieldEdit) carryAt(source any, depth int) any {
	have, _ := e.have(depth)
	want, _ := e.want(depth)
	return e.carry(source, have, want, e.Path[:depth])
}

// carry does to a source what turns have into want. Whatever the build adds to
// it or renames in it, and the edit leaves alone, stays out of it.
func (e *fieldEdit) carry(source, have, want any, at object.Path) any {
	if source != nil && object.Equal(have, want) {
		return source
	}
	fields, isMap := source.(object.Fields)
	wantFields, wantsMap := want.(object.Fields)
	if isMap && wantsMap {
		out := object.Fields{}
		for key, value := range wantFields {
			old, had := asMap(have)[key]
			if _, written := fields[key]; written || !had || !object.Equal(old, value) {
				out[key] = e.carry(fields[key], old, value, slices.Concat(at, object.Path{{Key: key}}))
			}
		}
		return out
	}
	if len(asList(source)) > 0 && len(asList(want)) > 0 {
		return e.carryItems(asList(source), asList(have), asList(want), at)
	}
	parent, key := lastKeys(at)
	return respell(want, parent, key, e.spell)
}

func (e *fieldEdit) carryItems(source, have, want []any, at object.Path) []any {
	keys := spatch.MergeKeys(e.in.fields, at)
	keyed := isKeyed(source, keys) && isKeyed(have, keys) && isKeyed(want, keys)
	kept := func(item any) bool {
		return slices.ContainsFunc(want, func(w any) bool { return object.Equal(w, item) })
	}
	out := []any{}
	for n, item := range want {
		step := stepTo(item, keys)
		was := slices.IndexFunc(have, func(h any) bool { return object.Equal(h, item) })
		if was < 0 && n < len(have) && !kept(have[n]) {
			was = n
		}
		from := was
		if keyed {
			was, from = indexOf(have, step), indexOf(source, step)
		} else if len(source) != len(have) {
			from = slices.IndexFunc(source, func(s any) bool { return was >= 0 && object.Equal(s, have[was]) })
		}
		switch below := slices.Concat(at, object.Path{step}); {
		case was >= 0 && from >= 0:
			out = append(out, e.carry(respell(source[from], "", "", verbatim), have[was], item, below))
		case was < 0 || !keyed && len(e.in.Origin.Patches) == 0 || !keyed && !object.Equal(have[was], item):
			out = append(out, e.carry(nil, nil, item, below))
		}
	}
	return out
}
