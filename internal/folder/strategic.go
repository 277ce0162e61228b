package folder

import (
	"cmp"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

const directive = "$patch"

// mergeHolder is a strategic merge patch that sets, or removes, the field.
func (e *fieldEdit) mergeHolder(p *build.Patch) []holder {
	patch, depth := asMap(p.Value), e.mergeDepth()
	steps, held := e.Path[:depth].Resolve(patch)
	value, _ := e.Path[:len(steps)].Get(patch)
	if !held && value != nil && asMap(value)[directive] != "delete" {
		return nil
	}
	depth = len(steps)
	return []holder{{file: p.Text.File, change: func(below *holder) (ways []way) {
		if e.Op == object.Remove && depth == len(e.Path) || below.mayYield(depth) {
			for _, trim := range []bool{true, false} {
				w := patchWay(p)
				w.last, w.apply = false, func(d *draft) { e.unset(d, p, depth, trim) }
				if ways = append(ways, w); !slices.ContainsFunc(e.Path, func(s object.Step) bool { return s.Item != nil }) && !e.reorders() {
					break
				}
			}
		}
		return append(ways, e.extend(p)...)
	}}}
}

// reorders reports whether the edit is to the order of a list that patches merge by key.
func (e *fieldEdit) reorders() bool {
	if len(asList(e.Old)) == 0 || len(asList(e.New)) == 0 {
		return false
	}
	keys := e.mergeKeys(len(e.Path))
	return isKeyed(asList(e.Old), keys) && isKeyed(asList(e.New), keys)
}

// merge writes the field into a part of a patch, which stands at a depth of its path.
func (e *fieldEdit) merge(node any, depth int) any {
	if depth == len(e.Path) && e.reorders() {
		return e.arrange(asList(node), depth)
	}
	if depth == e.mergeDepth() {
		if asMap(node)[directive] == "delete" {
			item := e.carryAt(nil, depth)
			asMap(item)[directive] = "replace"
			return item
		}
		if node == nil { // start from the source, which has nothing that the build adds
			node, _ = e.Path[:depth].Get(e.in.Origin.Fields)
			if have, _ := e.have(depth); len(asList(node)) == 0 || len(asList(node)) != len(asList(have)) {
				node = nil
			}
		}
		return e.carryAt(respell(node, "", "", verbatim), depth)
	}
	if e.Path[depth].Item != nil {
		return e.mergeItem(asList(node), depth)
	}
	m, key := asMap(node), e.Path[depth].Key
	child, present := m[key]
	// kustomize keeps its own notes among the annotations, so they never go as a whole.
	inMetadata := depth == 1 && len(e.Path) > 2 && e.Path[0].Key == "metadata" && e.Path[2].Item == nil
	if _, wanted := e.want(depth + 1); !wanted && !inMetadata {
		m[key] = nil
		return m
	}
	if present && child == nil && depth+1 < e.mergeDepth() { // what the patch removed must not come back
		if child = (object.Fields{directive: "replace"}); e.Path[depth+1].Item != nil {
			child = []any{child}
		}
	}
	m[key] = e.merge(child, depth+1)
	return m
}

func (e *fieldEdit) mergeItem(list []any, depth int) []any {
	step, keys := e.Path[depth], e.mergeKeys(depth)
	want, wanted := e.want(depth + 1)
	have, had := e.have(depth + 1)
	i := indexOf(list, step)
	if !wanted {
		marker := stub(have, keys)
		if marker[directive] = "delete"; i < 0 {
			return append(list, marker)
		}
		list[i] = marker
		return list
	}
	switch {
	case i >= 0:
		if list[i] = e.merge(list[i], depth+1); had {
			return list
		}
	case had:
		list = append(list, e.merge(stub(want, keys), depth+1))
	default:
		list = append(list, e.carryAt(nil, depth+1))
	}
	return e.arrange(list, depth)
}

// stub is an item with nothing but its keys.
func stub(item any, keys []string) object.Fields {
	fields := object.Fields{}
	for _, key := range stepTo(item, keys).Item {
		fields[key.Name] = key.Value
	}
	return fields
}

// arrange orders the items of a patch. kustomize puts them in front of all
// others, so each item that has to come before one of them gets a stub.
func (e *fieldEdit) arrange(list []any, depth int) []any {
	keys := e.mergeKeys(depth)
	wantValue, _ := e.want(depth)
	haveValue, _ := e.have(depth)
	want, have := asList(wantValue), asList(haveValue)
	// The items from rest on are in the right order without the patch.
	rest := len(want)
	for limit := len(have); rest > 0 && indexOf(list, stepTo(want[rest-1], keys)) < 0; rest-- {
		was := indexOf(have, stepTo(want[rest-1], keys))
		if was >= limit {
			break
		}
		if was >= 0 {
			limit = was
		}
	}
	for _, item := range want[:rest] {
		if step := stepTo(item, keys); indexOf(list, step) < 0 && indexOf(have, step) >= 0 {
			list = append(list, stub(item, keys))
		}
	}
	position := func(item any) uint { return uint(indexOf(want, stepTo(item, keys))) } // directives go last
	slices.SortStableFunc(list, func(a, b any) int { return cmp.Compare(position(a), position(b)) })
	return list
}

// unset takes the field out of a patch that holds it at a depth, and the patch
// out of the overlay if that was all. With trim, stubs that nothing follows go too.
func (e *fieldEdit) unset(d *draft, p *build.Patch, held int, trim bool) {
	d.updatePatch(p, func(old any) any { return e.without(old, 0, held, trim) })
	d.tidying = append(d.tidying, func() {
		d.updatePatch(p, func(patch any) any {
			if object.Equal(patch, identityOf(asMap(patch))) {
				return dropped{}
			}
			return patch
		})
	})
}

// identityOf returns the part of a patch that only says what it applies to.
func identityOf(patch object.Fields) object.Fields {
	pick := func(from object.Fields, keys ...string) object.Fields {
		picked := maps.Clone(from)
		maps.DeleteFunc(picked, func(key string, _ any) bool { return !slices.Contains(keys, key) })
		return picked
	}
	identity := pick(patch, "apiVersion", "kind")
	identity["metadata"] = pick(asMap(patch["metadata"]), "name", "namespace")
	return identity
}

func (e *fieldEdit) without(node any, depth, held int, trim bool) any {
	if depth == len(e.Path) {
		return e.trimmed(asList(node), depth, trim)
	}
	step, arrived := e.Path[depth], depth+1 == held && (held < len(e.Path) || !e.reorders())
	if step.Item == nil {
		m := asMap(node)
		if _, present := m[step.Key]; present && !arrived {
			m[step.Key] = e.without(m[step.Key], depth+1, held, trim)
		}
		if arrived || isHollow(m[step.Key]) {
			delete(m, step.Key)
		}
		return m
	}
	list := asList(node)
	if i := indexOf(list, step); i >= 0 && arrived {
		list = slices.Delete(list, i, i+1)
	} else if i >= 0 {
		list[i] = e.without(list[i], depth+1, held, trim)
	}
	return e.trimmed(list, depth, trim)
}

func (e *fieldEdit) trimmed(list []any, depth int, trim bool) []any {
	keys := e.mergeKeys(depth)
	for i := len(list) - 1; trim && i >= 0; i-- {
		if item := asMap(list[i]); item[directive] == "delete" {
			continue
		} else if len(item) > len(stub(item, keys)) || item[directive] != nil {
			break
		}
		list = slices.Delete(list, i, i+1)
	}
	return append([]any{}, list...)
}
