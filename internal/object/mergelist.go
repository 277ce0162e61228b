package object

import (
	"cmp"
	"slices"
)

func (m merger) mergeList(doc any, before, after *field, at place) any {
	list, isList := doc.([]any)
	out, keyed := m.mergeItems(list, before, after, at)
	switch {
	case !keyed && !m.snapshot && !moved(before, after, at.schema):
		return doc
	case !keyed:
		out = m.overwriting().alignItems(list, after.items, at)
		if len(list) > 0 && before.is(chosen) && before.items != nil {
			// Where the document differed from the earlier state, the edit has not changed it.
			combined, _ := combine(m.overwriting().alignItems(list, before.items, at), out, list)
			out, _ = combined.([]any)
		}
	case !isList && before.is(implied) && after.is(chosen):
		// The list replaces a default one, so it must repeat what it keeps of that.
		return after.intent()
	}
	switch {
	case len(out) > 0 || len(after.items) == 0 && after.is(chosen):
		return out
	case len(list) > 0:
		return missing{}
	}
	return doc
}

// entry is an item of a document's list during a merge.
type entry struct {
	id    string
	value any
	// gone marks an item that is to be removed. It holds its place until then,
	// because a new item may turn out to be this one under another key.
	gone bool
	// before is the live item that an edit started from, or nil.
	before *field
}

// mergeItems merges lists item by item. It reports false when merge keys do not
// identify the items of each.
func (m merger) mergeItems(doc []any, before, after *field, at place) ([]any, bool) {
	ids, ok := at.schema.identities(doc)
	if !ok {
		return nil, false
	}
	was, wasKeyed := before.keyed(at.schema)
	is, isKeyed := after.keyed(at.schema)
	if !wasKeyed || !isKeyed {
		return nil, false
	}
	entries := make([]entry, len(doc))
	for i, id := range ids {
		entries[i] = entry{id: id, value: doc[i], before: was.byID[id]}
		if next := at.item(i, doc[i]); is.byID[id] != nil {
			entries[i].value = m.merge(doc[i], was.byID[id], is.byID[id], next)
		} else {
			entries[i].gone = !next.excluded && (m.snapshot || was.byID[id] != nil)
		}
	}
	if m.snapshot || reordered(was.order(), is.order()) {
		sortLike(entries, is.order())
	}
	next := 0 // where an item goes that follows those seen so far
	for i, id := range is.ids {
		item := is.byID[id]
		if j := slices.IndexFunc(entries, func(e entry) bool { return e.id == id }); j >= 0 {
			next = j + 1
		} else if item.is(chosen) && moved(was.byID[id], item, at.schema.item()) {
			entries, next = m.insert(entries, next, id, item, at.item(i, item.value))
		}
	}
	out := make([]any, 0, len(entries))
	for _, e := range entries {
		if !e.gone && !isMissing(e.value) {
			out = append(out, e.value)
		}
	}
	return out, true
}

// sortLike puts the entries that order names in that order. The others stay put.
func sortLike(entries []entry, order []string) {
	position := positions(order)
	var slots []int
	var named []entry
	for i, e := range entries {
		if _, ok := position[e.id]; ok {
			slots, named = append(slots, i), append(named, e)
		}
	}
	slices.SortFunc(named, func(a, b entry) int { return cmp.Compare(position[a.id], position[b.id]) })
	for i, slot := range slots {
		entries[slot] = named[i]
	}
}

// insert adds a live item at index, and returns the index after it. If a similar
// item is being removed there, only its key was edited, and the rest of it stays
// as the document has it.
func (m merger) insert(entries []entry, index int, id string, item *field, at place) ([]entry, int) {
	for i := index; i < len(entries) && entries[i].gone; i++ {
		if old := entries[i]; resembles(old.value, item, at) {
			entries[i] = entry{id: id, value: m.rewrite(old.value, old.before, item, at)}
			return entries, i + 1
		}
	}
	return slices.Insert(entries, index, entry{id: id, value: item.intent()}), index + 1
}

// resembles reports whether a document's item and a live one have a field in common.
func resembles(doc any, live *field, at place) bool {
	fields, _ := doc.(Fields)
	for key, value := range fields {
		if f := live.fields[key]; f != nil && at.field(key).schema.same(value, f.value) {
			return true
		}
	}
	return false
}

// rewrite turns a document's item into a live one.
func (m merger) rewrite(doc any, before, item *field, at place) any {
	if out := m.merge(doc, before, item, at); !isMissing(out) {
		return out
	}
	return item.intent()
}

// alignItems writes a list that is one value. Items that the document has
// already keep their text, wherever they have moved.
func (m merger) alignItems(doc []any, live []*field, at place) []any {
	source, used := matchItems(doc, live, at)
	out := make([]any, 0, len(live))
	next := 0 // the document's item after the last one placed
	for i, item := range live {
		place := at.item(i, item.value)
		free := next < len(doc) && !used[next]
		switch {
		case source[i] >= 0:
			out, next = append(out, doc[source[i]]), source[i]+1
		case free && item.is(chosen) != at.item(next, doc[next]).excluded:
			out, used[next] = append(out, m.rewrite(doc[next], nil, item, place)), true
			next++
		case item.is(chosen):
			out = append(out, item.intent())
		}
	}
	for j, value := range doc {
		if !used[j] && at.item(j, value).excluded {
			out = append(out, value)
		}
	}
	return out
}

// matchItems returns, for each live item, the index of a document's item that
// gives it, or -1. It also says which of the document's items those are.
func matchItems(doc []any, live []*field, at place) (source []int, taken []bool) {
	source, taken = make([]int, len(live)), make([]bool, len(doc))
	start := 0
	for i, item := range live {
		source[i] = -1
		place := at.item(i, item.value)
		for n := range doc {
			j := (start + n) % len(doc)
			if taken[j] {
				continue
			}
			// Anything agrees with an item that is not mirrored, so that takes equality.
			if item.is(chosen) && agrees(doc[j], item, place) || place.schema.same(doc[j], item.value) {
				source[i], taken[j], start = j, true, j+1
				break
			}
		}
	}
	return source, taken
}
