package folder

import (
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/source/kustomize/build"
	spatch "backflow.dev/backflow/internal/source/patch"

	"backflow.dev/backflow/internal/object"
)

// A strategic merge patch repeats much of a list to change a little of it, and
// so hides later changes of the base. Past these sizes a JSON patch is written.
const (
	// maxStubs counts the items that are named only to keep another one after them.
	maxStubs = 2
	// maxCopied counts the scalars of a list that would be replaced whole.
	maxCopied = 8
)

func isLong(list any) bool {
	scalars := 0
	eachLeaf(asList(list), "", func(any, string) { scalars++ })
	return scalars > maxCopied
}

// longListWays write a field by a JSON patch, if a strategic merge patch would repeat a long list.
func (e *fieldEdit) longListWays() []way {
	var (
		sideline *build.Patch
		merged   object.Fields
	)
	for _, p := range e.in.Origin.Patches {
		switch {
		case p.Broad || formOf(p).last || !e.o.owns(p.Text.File):
		case !formOf(p).json:
			merged = asMap(p.Value)
		case isSideline(p):
			sideline = p
		}
	}
	if !e.repeatsList(merged) && (sideline == nil || !e.appends()) {
		return nil
	}
	form := patchForm{json: true}
	w := way{file: e.o.patchFile(e.in.Origin, form), what: "new patch"}
	if sideline != nil {
		w = patchWay(sideline)
	}
	return e.spelled(w, func(e *fieldEdit, d *draft) {
		p := sideline
		if p == nil {
			p = d.newPatch(e.in.Origin, e.in.fields["apiVersion"], form)
		}
		d.updatePatch(p, func(ops any) any { return e.withOperation(e.withTests(asList(ops))) })
	})
}

// repeatsList reports whether the edit would have a strategic merge patch repeat too much that it does not have yet.
func (e *fieldEdit) repeatsList(patch object.Fields) bool {
	depth := e.mergeDepth()
	if want, _ := e.want(depth); depth < len(e.Path) {
		return isLong(want)
	}
	if e.extension() != nil {
		return isLong(e.Old)
	}
	return e.newStubs(patch) > maxStubs
}

// newStubs counts the items that a patch would have to name, only to keep them ahead of those on the field's path.
func (e *fieldEdit) newStubs(patch object.Fields) (stubs int) {
	for depth, step := range e.Path {
		if step.Item == nil {
			continue
		}
		have, _ := e.have(depth)
		want, _ := e.want(depth)
		named, _ := e.Path[:depth].Get(patch)
		for _, item := range asList(want)[:max(0, indexOf(asList(want), step))] {
			if ahead := stepTo(item, keysOf(step)); indexOf(asList(have), ahead) >= 0 && indexOf(asList(named), ahead) < 0 {
				stubs++
			}
		}
	}
	return stubs
}

// appends reports whether the edit adds an item after all that a list has.
func (e *fieldEdit) appends() bool {
	depth := len(e.Path) - 1
	if e.Op != object.Add || depth < 0 || e.Path[depth].Item == nil {
		return false
	}
	have, _ := e.have(depth)
	want, _ := e.want(depth)
	keys, at := keysOf(e.Path[depth]), indexOf(asList(want), e.Path[depth])
	return len(asList(have)) > 0 && at >= 0 &&
		!slices.ContainsFunc(asList(want)[at:], func(item any) bool { return indexOf(asList(have), stepTo(item, keys)) >= 0 })
}

// extension returns the items that the edit adds to the end of a list which is edited as one value, if that is all.
func (e *fieldEdit) extension() []any {
	was, is := asList(e.Old), asList(e.New)
	if len(was) == 0 || len(is) <= len(was) || !object.Equal(was, is[:len(was)]) {
		return nil
	}
	return is[len(was):]
}

// isSideline reports whether a JSON patch is kept for long lists. Other edits
// are safer in a strategic merge patch, which finds items by name.
func isSideline(p *build.Patch) bool {
	ops := asList(p.Value)
	return slices.ContainsFunc(ops, isTest) || len(ops) > 0 && !slices.ContainsFunc(ops, func(op any) bool { return !isAppend(op) })
}

func isTest(op any) bool { return asMap(op)["op"] == "test" }

func isAppend(op any) bool {
	pointer, _ := asMap(op)["path"].(string)
	return strings.HasSuffix(pointer, "/-")
}

// withTests adds a test of each item that the field's pointer has by its index.
// If the base moves one, the build then fails, and does not change another item.
func (e *fieldEdit) withTests(ops []any) []any {
	pointer := ""
	for depth, step := range e.Path {
		if _, had := e.have(depth + 1); !had {
			break
		}
		if pointer += "/" + e.segment(ops, depth); step.Item == nil {
			continue
		}
		key := step.Item[0]
		parent, _ := lastKeys(e.Path[:depth])
		test := object.Fields{"op": "test", "path": pointer + "/" + escaped(key.Name), "value": respell(key.Value, parent, key.Name, e.spell)}
		if !key.Default && !slices.ContainsFunc(ops, func(op any) bool { return object.Equal(asMap(op), test) }) {
			ops = append(ops, test)
		}
	}
	return ops
}

// segment is a step of the field's path, for an operation that follows ops.
func (e *fieldEdit) segment(ops []any, depth int) string {
	var pointer []string
	for _, step := range e.Path[:depth+1] {
		if step.Item == nil {
			pointer = append(pointer, step.Key)
		} else {
			pointer = append(pointer, e.itemIndex(ops, pointer))
		}
	}
	return escaped(pointer[depth])
}

// itemIndex finds the item on the field's path in the list at a pointer. It is
// where ops test it, since a later patch may have moved it.
func (e *fieldEdit) itemIndex(ops []any, list []string) string {
	depth := len(list)
	for _, op := range slices.Backward(ops) {
		pointer := pointerOf(asMap(op))
		if last := len(pointer) - 1; last >= 0 && leadsTo(pointer[:last], list) && e.Path[last].Item != nil && !isAppend(op) {
			break // the items, or those that hold them, may have moved since
		}
		if len(pointer) == depth+2 && leadsTo(list, pointer) && testsKey(asMap(op), e.Path[depth]) {
			return pointer[depth]
		}
	}
	have, _ := e.have(depth)
	return strconv.Itoa(indexOf(asList(have), e.Path[depth]))
}

func testsKey(op object.Fields, item object.Step) bool {
	pointer := pointerOf(op)
	return isTest(op) && pointer[len(pointer)-1] == item.Item[0].Name && object.Equal(op["value"], item.Item[0].Value)
}

// keyTest returns the last of ops that tests the key of the item at a pointer, or nil.
func keyTest(ops []any, item []string, key string) object.Fields {
	for _, op := range slices.Backward(ops) {
		if isTest(op) && slices.Equal(pointerOf(asMap(op)), append(slices.Clone(item), key)) {
			return asMap(op)
		}
	}
	return nil
}

// withoutIdleTests drops the tests of an item's key that guarded an operation
// which is gone, and guard no other. Any other test is a person's, and stays.
func (e *fieldEdit) withoutIdleTests(ops []any, gone []string) []any {
	for i, op := range ops {
		tested := pointerOf(asMap(op))
		if !isTest(op) || !e.isItemKey(tested) {
			continue
		}
		guarded := tested[:len(tested)-1]
		if leadsTo(guarded, gone) && !slices.ContainsFunc(ops[i:], func(op any) bool { return !isTest(op) && leadsTo(guarded, pointerOf(asMap(op))) }) {
			ops[i] = dropped{}
		}
	}
	return ops
}

// isItemKey reports whether a pointer ends at a field by which the items of a list are found.
func (e *fieldEdit) isItemKey(pointer []string) bool {
	var steps object.Path
	for _, segment := range pointer {
		step := object.Step{Key: segment}
		if _, err := strconv.Atoi(segment); err == nil {
			step.Item = []object.MergeKey{}
		}
		steps = append(steps, step)
	}
	depth := len(pointer) - 2
	if depth < 0 || steps[depth].Item == nil {
		return false
	}
	key := pointer[depth+1]
	if depth < len(e.Path) {
		return slices.Contains(keysOf(e.Path[depth]), key)
	}
	if keys := spatch.MergeKeys(e.in.fields, steps[:depth]); keys != nil {
		return slices.Contains(keys, key)
	}
	return slices.Contains(likelyKeys(), key)
}

// leadsTo reports whether a pointer is another, or above it.
func leadsTo(pointer, other []string) bool {
	return len(pointer) <= len(other) && slices.Equal(pointer, other[:len(pointer)])
}

func likelyKeys() []string { return []string{"name", "alert", "record", "host", "path", "key"} }

// guessKeys returns a key by which to edit a long list that has no merge key.
// Items may change, and either come or go, but not move.
func guessKeys(was, is []any) []string {
	if !isLong(is) {
		return nil
	}
	for _, key := range likelyKeys() {
		keys := []string{key}
		if !isKeyed(was, keys) || !isKeyed(is, keys) {
			continue
		}
		var kept []int
		for _, item := range was {
			if _, isText := asMap(item)[key].(string); isText && indexOf(is, stepTo(item, keys)) >= 0 {
				kept = append(kept, indexOf(is, stepTo(item, keys)))
			}
		}
		if len(kept) == min(len(was), len(is)) && slices.IsSorted(kept) {
			return keys
		}
	}
	return nil
}

// copiedLists returns how to find the items of the lists that a patch of a
// shared document would replace whole, and none does yet.
func (o *overlay) copiedLists(r *rendered) listKeys {
	if o.owns(r.Origin.Document.File) {
		return nil
	}
	return func(list object.Path, was, is []any) []string {
		if spatch.MergeKeys(r.fields, list) != nil || slices.ContainsFunc(r.Origin.Patches, func(p *build.Patch) bool {
			_, holds := list.Get(asMap(p.Value))
			return holds && o.owns(p.Text.File)
		}) {
			return nil
		}
		return guessKeys(was, is)
	}
}
