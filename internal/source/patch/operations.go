package patch

import (
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// PointerOf returns the segments of the path that an operation writes.
func PointerOf(op object.Fields) []string {
	text, _ := op["path"].(string)
	segments := strings.Split(text, "/")[1:]
	for i, segment := range segments {
		segments[i] = strings.ReplaceAll(strings.ReplaceAll(segment, "~1", "/"), "~0", "~")
	}
	return segments
}

func pathOf(pointer []string) (text string) {
	for _, segment := range pointer {
		text += "/" + escaped(segment)
	}
	return text
}

func escaped(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// leadsTo reports whether a pointer is another, or above it.
func leadsTo(pointer, other []string) bool {
	return len(pointer) <= len(other) && slices.Equal(pointer, other[:len(pointer)])
}

// Follows reports whether an operation writes on the field's path, as far as both go.
// The earlier ones may say which item an index stands for.
func (e Edit) Follows(op object.Fields, earlier []any) bool {
	pointer := PointerOf(op)
	if len(pointer) == 0 || op["op"] != "add" && op["op"] != "replace" && op["op"] != "remove" {
		return false
	}
	for depth, step := range e.Path[:min(len(e.Path), len(pointer))] {
		list, _ := e.Have(depth)
		var (
			follows bool
			test    object.Fields
		)
		if step.Item != nil {
			test = keyTest(earlier, pointer[:depth+1], step.Item[0].Name)
		}
		switch whole := depth == len(pointer)-1; {
		case step.Item == nil:
			follows = pointer[depth] == step.Key
		case whole && op["op"] == "remove":
			follows = e.Op == object.Add && depth == len(e.Path)-1 && (test == nil || testsKey(test, step))
		case whole:
			follows = step.Index([]any{op["value"]}) == 0
		case test != nil:
			follows = testsKey(test, step)
		default:
			follows = pointer[depth] == strconv.Itoa(step.Index(object.AsList(list)))
		}
		if !follows {
			return false
		}
	}
	return true
}

// AfterDrop tidies the operations of a patch in which the one at index i, which was gone, is now dropped.
func (e Edit) AfterDrop(ops []any, i int, gone object.Fields) []any {
	left := e.withoutIdleTests(ops, PointerOf(gone))
	if depth := len(PointerOf(gone)) - 1; gone["op"] == "add" && depth < len(e.Path) && e.Path[depth].Item != nil {
		closeGap(left[i+1:], PointerOf(gone))
	}
	return left
}

// closeGap renumbers the operations that followed an item's insertion, now that it is gone.
func closeGap(later []any, item []string) {
	depth := len(item) - 1
	gap, err := strconv.Atoi(item[depth])
	if err != nil {
		return
	}
	for _, op := range later {
		op := object.AsMap(op)
		pointer := PointerOf(op)
		if len(pointer) <= depth || !leadsTo(item[:depth], pointer) {
			continue
		}
		switch at, err := strconv.Atoi(pointer[depth]); {
		case err != nil:
		case at > gap:
			pointer[depth] = strconv.Itoa(at - 1)
			op["path"] = pathOf(pointer)
		case len(pointer) == len(item) && op["op"] == "add":
			gap++
		case len(pointer) == len(item) && op["op"] == "remove":
			gap--
		}
	}
}

// WithinValue updates an operation that reaches into a list which is edited as one value.
func (e Edit) WithinValue(op object.Fields) any {
	have, want, at := e.Old, e.New, e.Path
	for _, segment := range PointerOf(op)[len(e.Path):] {
		was, isList := have.([]any)
		if !isList {
			have, want, at = object.AsMap(have)[segment], object.AsMap(want)[segment], slices.Concat(at, object.Path{{Key: segment}})
			continue
		}
		i, err := strconv.Atoi(segment)
		if err != nil {
			i = slices.IndexFunc(was, func(item any) bool { return object.Equal(item, op["value"]) })
		}
		if i < 0 || i >= len(was) {
			return op
		}
		is := object.AsList(want)
		if have, want = was[i], nil; slices.ContainsFunc(is, func(item any) bool { return object.Equal(item, have) }) {
			return op
		} else if len(is) >= len(was) {
			want = is[i]
		}
	}
	if op["op"] == "remove" {
		return op
	}
	if want == nil {
		return Dropped{}
	}
	op["value"] = e.carry(op["value"], have, want, at)
	return op
}

// reach returns the operation that writes the field, and how much of the path its pointer has.
// That is less than all if a map or a list must come or go with the field.
func (e Edit) reach() (op string, depth int) {
	for depth = 1; depth <= len(e.Path); depth++ {
		_, had := e.Have(depth)
		_, wanted := e.Want(depth)
		switch {
		case had && !wanted && !e.isInMetadata(depth):
			return "remove", depth
		case !had && (!e.Annotated || !e.isInMetadata(depth) || e.Path[1].Key != "annotations"):
			return "add", depth
		}
	}
	return "replace", len(e.Path)
}

// isInMetadata reports whether the field is one of the object's own labels or annotations, and depth that of their map.
func (e Edit) isInMetadata(depth int) bool {
	return depth == 2 && len(e.Path) > 2 && e.Path[0].Key == "metadata" && e.Path[2].Item == nil
}

// HidesSiblings reports whether the operation would write the map or the list around the
// field, or whole items to change their order, and so stand in the way of what the base later does there.
func (e Edit) HidesSiblings() bool {
	_, depth := e.reach()
	return depth < len(e.Path) || e.Reorders()
}

// Indexes counts the items that the operation would have to find by their position.
func (e Edit) Indexes() (n int) {
	for _, step := range e.Path {
		if step.Item != nil {
			n++
		}
	}
	if e.Appends() {
		n--
	}
	return n
}

// WithOperation appends the operation that writes the field, after tests of the items that it finds by position.
func (e Edit) WithOperation(ops []any) []any {
	ops = e.WithTests(ops)
	verb, depth := e.reach()
	op := object.Fields{"op": verb, "path": e.pointer(ops, depth)}
	if was, is, areLists := e.lists(); areLists {
		return append(ops, splice(e.pointer(ops, depth), was, is)...)
	}
	if step := e.Path[depth-1]; verb == "add" && step.Item != nil {
		have, _ := e.Have(depth - 1)
		want, _ := e.Want(depth - 1)
		index := "-"
		if step.Index(object.AsList(want)) < len(object.AsList(have)) && !e.Appends() {
			index = strconv.Itoa(step.Index(object.AsList(want)))
		}
		op["path"] = e.pointer(ops, depth-1) + "/" + index
	}
	if verb != "remove" {
		op["value"] = e.CarryAt(nil, depth)
	}
	// Two fields may need the same map to come or go.
	if len(ops) > 0 && object.Equal(ops[len(ops)-1], op) {
		return ops
	}
	// What was appended to the value would only be overwritten.
	for i, earlier := range ops {
		if op["op"] != "add" && isAppend(earlier) && len(PointerOf(object.AsMap(earlier))) > depth && e.Follows(object.AsMap(earlier), ops[:i]) {
			ops[i] = Dropped{}
		}
	}
	return append(ops, op)
}
