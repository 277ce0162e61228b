package patch

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// maxStubs is how many items a strategic merge patch may name only to keep another after them. It finds items
// by name wherever the base moves them, and adds none that the base has gained too. A JSON patch does neither.
const maxStubs = 2

// RepeatsList reports whether the edit would have a strategic merge patch repeat more of a list than it must,
// beyond what the patch has already. That would hide later changes to those items.
func (e Edit) RepeatsList(patch object.Fields) bool {
	switch _, _, areLists := e.lists(); {
	case e.MergeDepth() < len(e.Path) || areLists && !e.Reorders():
		return true
	case e.HidesSiblings() && e.Indexes() <= 1:
		return false // naming some containers hides less than writing all of one's resources
	}
	return e.newStubs(patch) > maxStubs
}

// newStubs counts the items that a patch would have to name, only to keep them ahead of those on the field's path.
func (e Edit) newStubs(patch object.Fields) (stubs int) {
	for depth, step := range e.Path {
		if step.Item == nil {
			continue
		}
		have, _ := e.Have(depth)
		want, _ := e.Want(depth)
		named, _ := e.Path[:depth].Get(patch)
		for _, item := range object.AsList(want)[:max(0, step.Index(object.AsList(want)))] {
			if ahead := step.Keys().Step(item); ahead.Index(object.AsList(have)) >= 0 && ahead.Index(object.AsList(named)) < 0 {
				stubs++
			}
		}
	}
	return stubs
}

// Appends reports whether the edit adds an item after all that a list has.
func (e Edit) Appends() bool {
	depth := len(e.Path) - 1
	if e.Op != object.Add || depth < 0 || e.Path[depth].Item == nil {
		return false
	}
	have, _ := e.Have(depth)
	want, _ := e.Want(depth)
	keys, at := e.Path[depth].Keys(), e.Path[depth].Index(object.AsList(want))
	return len(object.AsList(have)) > 0 && at >= 0 &&
		!slices.ContainsFunc(object.AsList(want)[at:], func(item any) bool { return keys.Index(object.AsList(have), item) >= 0 })
}

func isAppend(op any) bool {
	pointer, _ := object.AsMap(op)["path"].(string)
	return strings.HasSuffix(pointer, "/-")
}

func likelyKeys() object.Keys { return object.Keys{"name", "alert", "record", "host", "path", "key"} }

// GuessKeys returns a key by which to edit a list that has no merge key.
// Items may change, and either one comes or some go. None may move.
func GuessKeys(was, is []any) object.Keys {
	for _, key := range likelyKeys() {
		keys := object.Keys{key}
		if len(is) > len(was)+1 || !keys.Identify(was, is) {
			continue
		}
		var kept []int
		for _, item := range was {
			if _, isText := object.AsMap(item)[key].(string); isText && keys.Index(is, item) >= 0 {
				kept = append(kept, keys.Index(is, item))
			}
		}
		if len(kept) == min(len(was), len(is)) && slices.IsSorted(kept) {
			return keys
		}
	}
	return nil
}

// ListKeys returns the keys that tell the items of a changed list apart, or nil.
type ListKeys func(list object.Path, was, is []any) object.Keys

// ByItem splits the changes to lists, below a path, into changes of their items.
func ByItem(keysFor ListKeys, prefix object.Path, changes []object.Change) (out []object.Change) {
	for _, c := range changes {
		c.Path = slices.Concat(prefix, c.Path)
		was, is := object.AsList(c.Old), object.AsList(c.New)
		var keys object.Keys
		if len(was) > 0 && len(is) > 0 {
			keys = keysFor(c.Path, was, is)
		}
		if !keys.Identify(was, is) {
			out = append(out, c)
			continue
		}
		var order []int
		for _, item := range was {
			at := slices.Concat(c.Path, object.Path{keys.Step(item)})
			if i := at[len(at)-1].Index(is); i >= 0 {
				order, out = append(order, i), append(out, ByItem(keysFor, at, object.Diff(nil, object.AsMap(item), object.AsMap(is[i])))...)
			} else {
				out = append(out, object.Change{Path: at, Op: object.Remove, Old: item})
			}
		}
		for i, item := range is {
			if !slices.Contains(order, i) {
				out = append(out, object.Change{Path: slices.Concat(c.Path, object.Path{keys.Step(item)}), Op: object.Add, New: item})
			}
		}
		if !slices.IsSorted(order) {
			out = append(out, c)
		}
	}
	return out
}
