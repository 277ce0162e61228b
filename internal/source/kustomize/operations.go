package kustomize

import (
	"path"
	"slices"
	"strconv"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
)

// operationSetter is a JSON patch with operations on the field.
func (e *fieldEdit) operationSetter(p *build.Patch) []setter {
	var inside []int
	for i, item := range slices.Backward(object.AsList(p.Value)) {
		op := object.AsMap(item)
		switch depth := len(patch.PointerOf(op)); {
		case !e.Follows(op, object.AsList(p.Value)[:i]):
		case depth > len(e.Path):
			inside = append(inside, i)
		case len(inside) == 0:
			return []setter{{file: p.Text.File, change: func(below *setter) []candidate { return e.operationCandidates(p, i, depth, below) }}}
		}
	}
	if len(inside) == 0 {
		return nil
	}
	return []setter{{file: p.Text.File, change: func(*setter) []candidate {
		candidates := e.spelled(patchCandidate(p), func(e *fieldEdit, d *draft) {
			for _, i := range inside {
				e.updateOperation(d, p, i, e.WithinValue)
			}
		})
		if p.Broad {
			return candidates
		}
		if candidates = append(e.respliced(p), candidates...); e.Reorders() {
			return candidates
		}
		return append(candidates, e.extend(p)...)
	}}}
}

// respliced writes a patch's operations on a list anew. Kustomize's own keys do better for a new order.
func (e *fieldEdit) respliced(p *build.Patch) []candidate {
	ops := object.AsList(p.Value)
	if e.Reorders() && !e.IsSpliced(ops) {
		return nil
	}
	return e.spelled(patchCandidate(p), func(e *fieldEdit, d *draft) {
		replaced, appended := e.Resplice(ops)
		for i, op := range replaced {
			e.updateOperation(d, p, i, func(object.Fields) any { return op })
		}
		if len(appended) > 0 {
			d.updatePatch(p, func(old any) any { return append(e.WithTests(object.AsList(old)), appended...) })
		}
	})
}

// keyOperation is an operation that sets the merge key of an item, such as a
// port's number. A new key looks like one item going and another coming, and
// both are written by that operation's value.
func (e *fieldEdit) keyOperation(p *build.Patch) []setter {
	depth := len(e.Path) - 1
	if depth < 0 || e.Path[depth].Item == nil || e.Op == object.Set || !e.o.owns(p.Text.File) {
		return nil
	}
	haveList, _ := e.Have(depth)
	wantList, _ := e.Want(depth)
	have, want := object.AsList(haveList), object.AsList(wantList)
	at := max(e.Path[depth].Index(have), e.Path[depth].Index(want))
	if at < 0 || len(have) != len(want) {
		return nil
	}
	changes := object.Diff(nil, object.AsMap(have[at]), object.AsMap(want[at]))
	if len(changes) != 1 || changes[0].Op != object.Set || len(changes[0].Path) != 1 {
		return nil
	}
	for i, item := range slices.Backward(object.AsList(p.Value)) {
		op := object.AsMap(item)
		if pointer := patch.PointerOf(op); len(pointer) != depth+2 || !object.Equal(op["value"], changes[0].Old) ||
			!slices.Equal(pointer[depth:], []string{strconv.Itoa(at), changes[0].Path[0].Key}) ||
			!e.Follows(object.Fields{"op": op["op"], "path": path.Dir(path.Dir(op["path"].(string)))}, nil) {
			continue
		}
		c := patchCandidate(p)
		c.apply = func(d *draft) {
			e.updateOperation(d, p, i, func(op object.Fields) any { op["value"] = changes[0].New; return op })
		}
		return []setter{{file: c.file, change: only(c), yields: func(int) bool { return false }}}
	}
	return nil
}

func (e *fieldEdit) updateOperation(d *draft, p *build.Patch, i int, change func(op object.Fields) any) {
	d.updatePatch(p, func(old any) any {
		return patch.Updated(old, []any{i}, func(op any) any {
			if op == (patch.Dropped{}) {
				return op
			}
			return change(object.AsMap(op))
		})
	})
	d.tidying = append(d.tidying, func() {
		d.updatePatch(p, func(ops any) any {
			if object.AsList(ops)[i] != (patch.Dropped{}) {
				return ops
			}
			return e.AfterDrop(object.AsList(ops), i, object.AsMap(object.AsList(p.Value)[i]))
		})
	})
}

// operationCandidates change an operation that writes the field, or something around it.
func (e *fieldEdit) operationCandidates(p *build.Patch, i, depth int, below *setter) (candidates []candidate) {
	_, wanted := e.Want(depth)
	removes := object.AsMap(object.AsList(p.Value)[i])["op"] == "remove"
	if !wanted || below.mayYield(depth) {
		c := patchCandidate(p)
		c.last, c.apply = false, func(d *draft) { e.updateOperation(d, p, i, func(object.Fields) any { return patch.Dropped{} }) }
		candidates = append(candidates, c)
	}
	return append(candidates, e.spelled(patchCandidate(p), func(e *fieldEdit, d *draft) {
		e.updateOperation(d, p, i, func(op object.Fields) any {
			switch {
			case !wanted:
				return object.Fields{"op": "remove", "path": op["path"]}
			case removes:
				op["op"], op["value"] = "replace", e.CarryAt(nil, depth)
			default:
				op["value"] = e.Graft(op["value"], depth)
			}
			return op
		})
	})...)
}
