package yamledit

import (
	"encoding/json"
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"
)

func unmatched(n int) []int { return slices.Repeat([]int{-1}, n) }

// align returns, for each element of after, the index of the element of before
// that a longest common subsequence pairs it with, or -1.
func align(before, after []string) []int {
	from := unmatched(len(after))
	i, j := 0, 0
	for _, d := range append(lcs.DiffLines(before, after), lcs.Diff{Start: len(before)}) {
		for ; i < d.Start; i, j = i+1, j+1 {
			from[j] = i
		}
		i, j = d.End, d.ReplEnd
	}
	return from
}

// pairing says which old item each new item of a list continues.
type pairing struct {
	before, after []any
	from          []int // by new index; -1 for an item that is new
	taken         []bool
}

// pairItems pairs equal items in order, then equal items that moved, then
// items with the same identity, then similar items in the same place.
func pairItems(before, after []any) []int {
	if equal(before, after) {
		from := make([]int, len(after))
		for i := range from {
			from[i] = i
		}
		return from
	}
	a, b := mapSlice(before, fingerprint), mapSlice(after, fingerprint)
	p := pairing{before: before, after: after, from: align(a, b), taken: make([]bool, len(before))}
	for _, i := range p.from {
		if i >= 0 {
			p.taken[i] = true
		}
	}
	fixed := slices.Clone(p.from)
	p.byLabel(a, b)
	p.byLabel(mapSlice(before, identity), mapSlice(after, identity))
	i, j := 0, 0
	for end, match := range append(fixed, len(before)) {
		if match >= 0 {
			p.byPlace(i, match, j, end)
			i, j = match+1, end+1
		}
	}
	return p.from
}

func mapSlice(items []any, f func(any) string) (out []string) {
	for _, item := range items {
		out = append(out, f(item))
	}
	return out
}

// fingerprint is the same for two values exactly if they are equal.
func fingerprint(v any) string {
	text, _ := json.Marshal(v) // it is normalized
	return string(text)
}

// identity returns what names an item in the lists of Kubernetes and
// kustomize, or "" if nothing does.
func identity(item any) string {
	m, _ := item.(map[string]any)
	if meta, ok := m["metadata"].(map[string]any); ok && meta["name"] != nil {
		return fingerprint([]any{m["kind"], meta["namespace"], meta["name"]})
	}
	for _, key := range []string{"mountPath", "name", "containerPort", "port", "key", "path", "host", "ip", "topologyKey", "target", "type"} {
		if v, ok := m[key]; ok {
			return key + fingerprint(v)
		}
	}
	return ""
}

// byLabel pairs free items that have the same label, in order.
func (p *pairing) byLabel(before, after []string) {
	free := map[string][]int{}
	for i, label := range before {
		if !p.taken[i] && label != "" {
			free[label] = append(free[label], i)
		}
	}
	for j, label := range after {
		if queue := free[label]; p.from[j] < 0 && len(queue) > 0 {
			p.from[j], p.taken[queue[0]], free[label] = queue[0], true, queue[1:]
		}
	}
}

// byPlace pairs the free items of before[i:iEnd] and after[j:jEnd], in order.
// Where one side has items to spare, the most alike are chosen.
func (p *pairing) byPlace(i, iEnd, j, jEnd int) {
	const lookahead = 32
	var olds, news []int
	for ; i < iEnd; i++ {
		if !p.taken[i] {
			olds = append(olds, i)
		}
	}
	for ; j < jEnd; j++ {
		if p.from[j] < 0 {
			news = append(news, j)
		}
	}
	for len(olds) > 0 && len(news) > 0 {
		best, skipOld, skipNew := -1, 0, 0
		for x := range min(max(len(olds)-len(news), 0), lookahead) + 1 {
			for y := range min(max(len(news)-len(olds), 0), lookahead) + 1 {
				if score := likeness(p.before[olds[x]], p.after[news[y]]); score > best {
					best, skipOld, skipNew = score, x, y
				}
			}
		}
		if best >= 0 {
			p.from[news[skipNew]], p.taken[olds[skipOld]] = olds[skipOld], true
		}
		olds, news = olds[skipOld+1:], news[skipNew+1:]
	}
}

// likeness scores what two items share. It is negative if b is better written
// as a new item, which is when it has another identity and nothing in common.
func likeness(a, b any) int {
	switch a := a.(type) {
	case string:
		if b, ok := b.(string); ok {
			return commonPrefix(a, b)
		}
	case map[string]any:
		b, ok := b.(map[string]any)
		if !ok {
			return 0
		}
		shared := 0
		for k, v := range a {
			if holds(b, k, v) {
				shared++
			}
		}
		if shared == 0 && len(a) > 1 && identity(a) != identity(b) {
			return -1
		}
		return shared
	}
	return 0
}
