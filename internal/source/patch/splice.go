package patch

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/aymanbagabas/go-udiff/lcs"

	"backflow.dev/backflow/internal/object"
)

// A list whose items have no key is spliced: operations add, replace and remove single items. Nothing but
// its value tells such an item from another, so it is tested whole before its index is used.

// lists returns the field's values as a patch spells them, if both are lists.
func (e Edit) lists() (was, is []any, ok bool) {
	was, wasList := e.carry(nil, nil, e.Old, e.Path).([]any)
	is, isList := e.carry(nil, nil, e.New, e.Path).([]any)
	return was, is, wasList && isList
}

// splice returns the operations that turn one list at a pointer into another.
func splice(pointer string, was, is []any) (ops []any) {
	list := slices.Clone(was)
	at := func(i int) string { return pointer + "/" + strconv.Itoa(i) }
	test := func(i int) {
		// A value that repeats, such as "true" among arguments, is told apart by the item before it.
		if i > 0 && slices.ContainsFunc(slices.Concat(list[:i], list[i+1:]), func(other any) bool { return object.Equal(other, list[i]) }) {
			ops = append(ops, object.Fields{"op": "test", "path": at(i - 1), "value": list[i-1]})
		}
		ops = append(ops, object.Fields{"op": "test", "path": at(i), "value": list[i]})
	}
	for _, d := range lcs.DiffLines(texts(was), texts(is)) {
		i, gone := d.ReplStart, d.End-d.Start
		if gone == 0 && i > 0 && i < len(list) {
			test(i - 1)
		}
		for ; i < d.ReplEnd; i, gone = i+1, gone-1 {
			op := object.Fields{"op": "add", "path": at(i), "value": is[i]}
			if gone > 0 {
				test(i)
				op["op"], list = "replace", slices.Delete(list, i, i+1)
			} else if i == len(list) {
				op["path"] = pointer + "/-"
			}
			ops, list = append(ops, op), slices.Insert(list, i, is[i])
		}
		for range gone {
			test(i)
			ops, list = append(ops, object.Fields{"op": "remove", "path": at(i)}), slices.Delete(list, i, i+1)
		}
	}
	return ops
}

func texts(items []any) (out []string) {
	for _, item := range items {
		text, _ := json.Marshal(item) // it was read from JSON
		out = append(out, string(text))
	}
	return out
}

// inside returns the indexes of the operations that write or test anything within the field.
func (e Edit) inside(ops []any) (indexes []int) {
	for i, op := range ops {
		if path := (object.Fields{"op": "add", "path": object.AsMap(op)["path"]}); len(PointerOf(path)) > len(e.Path) && e.Follows(path, ops[:i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// IsSpliced reports whether the field is a list of which a JSON patch tests a whole item.
func (e Edit) IsSpliced(ops []any) bool {
	return slices.ContainsFunc(e.inside(ops), func(i int) bool { return isTest(ops[i]) && len(PointerOf(object.AsMap(ops[i]))) == len(e.Path)+1 })
}

// Resplice writes a list's operations anew, starting from the document's list, so that edits do not pile up. It returns what
// takes the place of each, by index, and those to append. It returns nil if a person has written one, as a missing test shows.
func (e Edit) Resplice(ops []any) (replaced map[int]any, appended []any) {
	var old []any
	indexes, tested := e.inside(ops), map[string]bool{}
	for _, i := range indexes {
		op := object.AsMap(ops[i])
		below := PointerOf(op)[len(e.Path):]
		if old = append(old, op); isTest(op) {
			tested[below[0]] = true
		} else if !tested[below[0]] && (op["op"] != "add" || len(below) > 1) {
			return nil, nil
		}
	}
	written, _ := e.Path.Get(e.Document)
	_, want, areLists := e.lists()
	if !areLists || written == nil {
		return nil, nil
	}
	fresh := splice(e.pointer(ops, len(e.Path)), object.AsList(object.Copy(written)), want)
	// A patch cannot grow in the middle, since other edits of the draft go by index.
	stay := len(fresh)
	if stay > len(old) {
		for stay = 0; stay < len(old) && object.Equal(old[stay], fresh[stay]); {
			stay++
		}
	}
	replaced = map[int]any{}
	for n, i := range indexes {
		if replaced[i] = (Dropped{}); n < stay {
			replaced[i] = fresh[n]
		}
	}
	return replaced, fresh[stay:]
}
