package yamledit

import (
	"maps"
	"slices"
)

// slot is one entry of a collection after the edit, or the spot where one was.
type slot struct {
	old     int // index of the entry that it continues, or -1 if it is new
	key     string
	want    any
	removed bool
}

// plan lists what becomes of the entries of n, in their new order.
func (e *editor) plan(n *node, want any, p place) []slot {
	if list, ok := want.([]any); ok {
		return planList(n, list)
	}
	m, _ := want.(map[string]any)
	if slices.ContainsFunc(n.entries, func(en *entry) bool { return en.merge }) {
		return e.planMerging(n, m, p)
	}
	slots := planMap(n, m, p.forMap(m))
	if !n.flow && !isBlank(e.text[lineStart(e.text, n.body):n.body]) {
		keepFirst(slots)
	}
	return slots
}

// keepFirst keeps the key that shares a line with a dash in front of new keys,
// which would otherwise change that line as well as add their own.
func keepFirst(slots []slot) {
	i := slices.IndexFunc(slots, func(s slot) bool { return s.old == 0 })
	if first := slots[i]; !first.removed {
		copy(slots[1:], slots[:i])
		slots[0] = first
	}
}

func planList(n *node, want []any) []slot {
	before, _ := n.value.([]any)
	from := pairItems(before, want)
	kept := make([]bool, len(before))
	for _, i := range from {
		if i >= 0 {
			kept[i] = true
		}
	}
	var slots []slot
	removeFrom := func(i int) {
		for ; i < len(before) && !kept[i]; i++ {
			slots = append(slots, slot{old: i, removed: true})
		}
	}
	removeFrom(0)
	for j, i := range from {
		if slots = append(slots, slot{old: i, want: want[j]}); i >= 0 {
			removeFrom(i + 1)
		}
	}
	return slots
}

// lastIndexes returns where each key of n is last spelled out.
func lastIndexes(n *node) map[string]int {
	last := make(map[string]int, len(n.entries))
	for i, en := range n.entries {
		if !en.merge {
			last[en.name] = i
		}
	}
	return last
}

// keySlot plans an existing key. Of duplicates, only the last is edited.
func keySlot(n *node, i int, want map[string]any, last map[string]int) slot {
	en := n.entries[i]
	v, wanted := want[en.name]
	if last[en.name] != i {
		v = en.value.value
	}
	return slot{old: i, key: en.name, want: v, removed: !wanted}
}

func planMap(n *node, want map[string]any, p place) []slot {
	last := lastIndexes(n)
	existing := make([]string, len(n.entries))
	for i, en := range n.entries {
		existing[i] = en.name
	}
	var added []string
	for key := range want {
		if _, ok := last[key]; !ok {
			added = append(added, key)
		}
	}
	positions := p.positions(existing, added)
	slots := make([]slot, 0, len(existing)+len(added))
	for i := range len(existing) + 1 {
		for _, key := range positions[i] {
			slots = append(slots, slot{old: -1, key: key, want: want[key]})
		}
		if i < len(existing) {
			slots = append(slots, keySlot(n, i, want, last))
		}
	}
	return slots
}

// planMerging plans a map with merge keys. A merge stays if keys after it can
// put right whatever it brings in; otherwise its keys are written out.
func (e *editor) planMerging(n *node, want map[string]any, p place) []slot {
	before, _ := n.value.(map[string]any)
	last := lastIndexes(n)
	have := map[string]any{}
	var slots []slot
	supply := func(keys []string) {
		for _, key := range keys {
			if v, ok := want[key]; ok && !holds(have, key, v) {
				slots, have[key] = append(slots, slot{old: -1, key: key, want: v}), v
			}
		}
	}
	for i, en := range n.entries {
		if !en.merge {
			s := keySlot(n, i, want, last)
			if holds(want, s.key, before[s.key]) {
				s.want = en.value.value // a later merge may override it
			}
			if slots = append(slots, s); !s.removed {
				have[s.key] = s.want
			}
			continue
		}
		v, ok := e.mergeSource(en.value, n, want)
		for key, brought := range merged(v) {
			_, wanted := want[key]
			at, spelled := last[key]
			ok = ok && wanted && (!spelled || at > i || holds(want, key, brought))
		}
		if slots = append(slots, slot{old: i, want: v, removed: !ok}); ok {
			maps.Copy(have, merged(v))
			continue
		}
		supply(slices.DeleteFunc(p.keys(merged(en.value.value)), func(key string) bool {
			_, spelled := last[key]
			return spelled
		}))
	}
	supply(p.keys(want))
	return slots
}

// mergeSource returns what v, the value of a merge key in owner, will mean in
// the edited document, if that is known and can still be merged.
func (e *editor) mergeSource(v, owner *node, want map[string]any) (any, bool) {
	switch v.kind {
	case listNode:
		list := make([]any, len(v.entries))
		for i, en := range v.entries {
			var ok bool
			if list[i], ok = e.mergeSource(en.value, owner, want); !ok {
				return nil, false
			}
		}
		return list, true
	case aliasNode:
		// An anchor inside owner has not been written yet.
		for _, en := range owner.entries {
			if v.target.start >= en.start && v.target.start < en.end {
				return v.value, !en.merge && holds(want, en.name, en.value.value)
			}
		}
		m, ok := e.anchors[v.alias].(map[string]any)
		return m, ok
	default:
		return v.value, true
	}
}
