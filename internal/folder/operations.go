package folder

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// operationHolder is a JSON patch with operations on the field.
func (e *fieldEdit) operationHolder(p *build.Patch) []holder {
	var inside []int
	for i, item := range slices.Backward(asList(p.Value)) {
		op := asMap(item)
		switch depth := len(pointerOf(op)); {
		case !e.follows(op, asList(p.Value)[:i]):
		case depth > len(e.Path):
			inside = append(inside, i)
		case len(inside) == 0:
			return []holder{{file: p.Text.File, change: func(below *holder) []way { return e.operationWays(p, i, depth, below) }}}
		}
	}
	if len(inside) == 0 {
		return nil
	}
	return []holder{{file: p.Text.File, change: func(*holder) []way {
		ways := e.spelled(patchWay(p), func(e *fieldEdit, d *draft) {
			for _, i := range inside {
				e.updateOperation(d, p, i, e.withinValue)
			}
		})
		if p.Broad || e.reorders() && isSideline(p) {
			return ways
		}
		return append(ways, e.extend(p)...)
	}}}
}

// keyOperation is an operation that sets the merge key of an item, such as a
// port's number. A new key looks like one item going and another coming, and
// both are written by that operation's value.
func (e *fieldEdit) keyOperation(p *build.Patch) []holder {
	depth := len(e.Path) - 1
	if depth < 0 || e.Path[depth].Item == nil || e.Op == object.Set || !e.o.owns(p.Text.File) {
		return nil
	}
	haveList, _ := e.have(depth)
	wantList, _ := e.want(depth)
	have, want := asList(haveList), asList(wantList)
	at := max(indexOf(have, e.Path[depth]), indexOf(want, e.Path[depth]))
	if at < 0 || len(have) != len(want) {
		return nil
	}
	changes := object.Diff(nil, asMap(have[at]), asMap(want[at]))
	if len(changes) != 1 || changes[0].Op != object.Set || len(changes[0].Path) != 1 {
		return nil
	}
	for i, item := range slices.Backward(asList(p.Value)) {
		op := asMap(item)
		if pointer := pointerOf(op); len(pointer) != depth+2 || !object.Equal(op["value"], changes[0].Old) ||
			!slices.Equal(pointer[depth:], []string{strconv.Itoa(at), changes[0].Path[0].Key}) ||
			!e.follows(object.Fields{"op": op["op"], "path": path.Dir(path.Dir(op["path"].(string)))}, nil) {
			continue
		}
		w := patchWay(p)
		w.apply = func(d *draft) {
			e.updateOperation(d, p, i, func(op object.Fields) any { op["value"] = changes[0].New; return op })
		}
		return []holder{{file: w.file, change: only(w), yields: func(int) bool { return false }}}
	}
	return nil
}

func pointerOf(op object.Fields) []string {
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

// follows reports whether an operation writes on the field's path, as far as both go.
// The earlier ones may say which item an index stands for.
func (e *fieldEdit) follows(op object.Fields, earlier []any) bool {
	pointer := pointerOf(op)
	if len(pointer) == 0 || op["op"] != "add" && op["op"] != "replace" && op["op"] != "remove" {
		return false
	}
	for depth, step := range e.Path[:min(len(e.Path), len(pointer))] {
		list, _ := e.have(depth)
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
			follows = indexOf([]any{op["value"]}, step) == 0
		case test != nil:
			follows = testsKey(test, step)
		default:
			follows = pointer[depth] == strconv.Itoa(indexOf(asList(list), step))
		}
		if !follows {
			return false
		}
	}
	return true
}

func (e *fieldEdit) updateOperation(d *draft, p *build.Patch, i int, change func(op object.Fields) any) {
	d.updatePatch(p, func(old any) any {
		return updated(old, []any{i}, func(op any) any {
			if op == (dropped{}) {
				return op
			}
			return change(asMap(op))
		})
	})
	d.tidying = append(d.tidying, func() {
		d.updatePatch(p, func(ops any) any {
			if asList(ops)[i] != (dropped{}) {
				return ops
			}
			gone := asMap(asList(p.Value)[i])
			left := e.withoutIdleTests(asList(ops), pointerOf(gone))
			if depth := len(pointerOf(gone)) - 1; gone["op"] == "add" && depth < len(e.Path) && e.Path[depth].Item != nil {
				closeGap(left[i+1:], pointerOf(gone))
			}
			return left
		})
	})
}

// closeGap renumbers the operations that followed an item's insertion, now that it is gone.
func closeGap(later []any, item []string) {
	depth := len(item) - 1
	gap, err := strconv.Atoi(item[depth])
	if err != nil {
		return
	}
	for _, op := range later {
		op := asMap(op)
		pointer := pointerOf(op)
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

// operationWays change an operation that writes the field, or something around it.
func (e *fieldEdit) operationWays(p *build.Patch, i, depth int, below *holder) (ways []way) {
	_, wanted := e.want(depth)
	removes := asMap(asList(p.Value)[i])["op"] == "remove"
	if !wanted || below.mayYield(depth) {
		w := patchWay(p)
		w.last, w.apply = false, func(d *draft) { e.updateOperation(d, p, i, func(object.Fields) any { return dropped{} }) }
		ways = append(ways, w)
	}
	return append(ways, e.spelled(patchWay(p), func(e *fieldEdit, d *draft) {
		e.updateOperation(d, p, i, func(op object.Fields) any {
			switch {
			case !wanted:
				return object.Fields{"op": "remove", "path": op["path"]}
			case removes:
				op["op"], op["value"] = "replace", e.carryAt(nil, depth)
			default:
				op["value"] = e.graft(op["value"], depth)
			}
			return op
		})
	})...)
}

// withinValue updates an operation that reaches into a list which is edited as one value.
func (e *fieldEdit) withinValue(op object.Fields) any {
	have, want, at := e.Old, e.New, e.Path
	for _, segment := range pointerOf(op)[len(e.Path):] {
		was, isList := have.([]any)
		if !isList {
			have, want, at = asMap(have)[segment], asMap(want)[segment], slices.Concat(at, object.Path{{Key: segment}})
			continue
		}
		i, err := strconv.Atoi(segment)
		if err != nil {
			i = slices.IndexFunc(was, func(item any) bool { return object.Equal(item, op["value"]) })
		}
		if i < 0 || i >= len(was) {
			return op
		}
		is := asList(want)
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
		return dropped{}
	}
	op["value"] = e.carry(op["value"], have, want, at)
	return op
}

// withOperation appends the operation that writes the field.
func (e *fieldEdit) withOperation(ops []any) []any {
	op, pointer := object.Fields{"op": "replace"}, ""
	depth := 0
	for depth < len(e.Path) && op["op"] == "replace" {
		haveList, _ := e.have(depth)
		wantList, _ := e.want(depth)
		step := e.Path[depth]
		depth++
		_, had := e.have(depth)
		_, wanted := e.want(depth)
		segment := e.segment(ops, depth-1)
		switch {
		case !wanted && (depth != 2 || len(e.Path) == 2 || e.Path[0].Key != "metadata" || e.Path[2].Item != nil):
			op["op"] = "remove"
		case !had:
			op["op"] = "add"
			if i := indexOf(asList(wantList), step); step.Item != nil && i < len(asList(haveList)) && !e.appends() {
				segment = strconv.Itoa(i)
			} else if step.Item != nil {
				segment = "-"
			}
		}
		pointer += "/" + segment
	}
	if items := e.extension(); items != nil {
		for _, item := range items {
			ops = append(ops, object.Fields{"op": "add", "path": pointer + "/-", "value": e.carry(nil, nil, item, e.Path)})
		}
		return ops
	}
	if op["path"] = pointer; op["op"] != "remove" {
		op["value"] = e.carryAt(nil, depth)
	}
	// Two fields may need the same map to come or go.
	if len(ops) > 0 && object.Equal(ops[len(ops)-1], op) {
		return ops
	}
	// What was appended to the value would only be overwritten.
	for i, earlier := range ops {
		if op["op"] != "add" && isAppend(earlier) && leadsTo(pointerOf(op), pointerOf(asMap(earlier))) {
			ops[i] = dropped{}
		}
	}
	return append(ops, op)
}
