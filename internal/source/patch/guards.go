package patch

import (
	"slices"
	"strconv"

	"backflow.dev/backflow/internal/object"
)

func isTest(op any) bool { return object.AsMap(op)["op"] == "test" }

// WithTests adds a test of each item that the field's pointer has by its index.
// If the base moves one, the build then fails, and does not change another item.
func (e Edit) WithTests(ops []any) []any {
	for depth, step := range e.Path {
		if _, had := e.Have(depth + 1); !had {
			break
		}
		if step.Item == nil {
			continue
		}
		key, pointer := step.Item[0], e.pointer(ops, depth+1)
		parent, _ := e.Path[:depth].LastKeys()
		test := object.Fields{"op": "test", "path": pointer + "/" + escaped(key.Name), "value": object.Respell(key.Value, parent, key.Name, e.Spell)}
		if !key.Default && !object.Equal(keyTest(ops, PointerOf(object.Fields{"path": pointer}), key.Name), test) {
			ops = append(ops, test)
		}
	}
	return ops
}

// pointer is the field's path down to a depth, for an operation that follows ops.
func (e Edit) pointer(ops []any, depth int) string {
	var pointer []string
	for _, step := range e.Path[:depth] {
		if step.Item == nil {
			pointer = append(pointer, step.Key)
		} else {
			pointer = append(pointer, e.itemIndex(ops, pointer))
		}
	}
	return pathOf(pointer)
}

// itemIndex finds the item on the field's path in the list at a pointer. It is
// where ops test it, since a later patch may have moved it.
func (e Edit) itemIndex(ops []any, list []string) string {
	depth := len(list)
	for _, op := range slices.Backward(ops) {
		pointer := PointerOf(object.AsMap(op))
		if last := len(pointer) - 1; last >= 0 && leadsTo(pointer[:last], list) && e.Path[last].Item != nil && !isAppend(op) {
			break // the items, or those that hold them, may have moved since
		}
		if len(pointer) == depth+2 && leadsTo(list, pointer) && testsKey(object.AsMap(op), e.Path[depth]) {
			return pointer[depth]
		}
	}
	have, _ := e.Have(depth)
	return strconv.Itoa(e.Path[depth].Index(object.AsList(have)))
}

func testsKey(op object.Fields, item object.Step) bool {
	pointer := PointerOf(op)
	return isTest(op) && pointer[len(pointer)-1] == item.Item[0].Name && object.Equal(op["value"], item.Item[0].Value)
}

// keyTest returns the last of ops that tests the key of the item at a pointer, or nil.
func keyTest(ops []any, item []string, key string) object.Fields {
	for _, op := range slices.Backward(ops) {
		if isTest(op) && slices.Equal(PointerOf(object.AsMap(op)), append(slices.Clone(item), key)) {
			return object.AsMap(op)
		}
	}
	return nil
}

// withoutIdleTests drops the tests of an item's key that guarded an operation
// which is gone, and guard no other. Any other test is a person's, and stays.
func (e Edit) withoutIdleTests(ops []any, gone []string) []any {
	for i, op := range ops {
		tested := PointerOf(object.AsMap(op))
		if !isTest(op) || !e.isItemKey(tested) {
			continue
		}
		guarded := tested[:len(tested)-1]
		if leadsTo(guarded, gone) && !slices.ContainsFunc(ops[i:], func(op any) bool { return !isTest(op) && leadsTo(guarded, PointerOf(object.AsMap(op))) }) {
			ops[i] = Dropped{}
		}
	}
	return ops
}

// isItemKey reports whether a pointer ends at a field by which the items of a list are found.
func (e Edit) isItemKey(pointer []string) bool {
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
		return slices.Contains(e.Path[depth].Keys(), key)
	}
	if keys := MergeKeys(e.Before, steps[:depth]); keys != nil {
		return slices.Contains(keys, key)
	}
	return slices.Contains(likelyKeys(), key)
}
