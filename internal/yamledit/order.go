package yamledit

import (
	"cmp"
	"maps"
	"slices"
)

// place is a kind of map whose first keys people write in a set order.
type place int

const (
	elsewhere place = iota
	top
	metadata
	spec
	listItem
	kustomization
)

func placeOf(key string) place {
	switch key {
	case "metadata":
		return metadata
	case "spec":
		return spec
	}
	return elsewhere
}

// forMap treats a whole object inside a list or a field like a document,
// and tells a kustomization from other documents.
func (p place) forMap(m map[string]any) place {
	if p == top && isKustomization(m) {
		return kustomization
	}
	if _, ok := m["metadata"].(map[string]any); ok && m["kind"] != nil {
		return top
	}
	return p
}

func isKustomization(m map[string]any) bool {
	if kind := m["kind"]; kind != nil {
		return (kind == "Kustomization" || kind == "Component") && m["spec"] == nil
	}
	return slices.ContainsFunc([]string{"resources", "bases", "components"}, func(key string) bool {
		_, isList := m[key].([]any)
		return isList
	})
}

const unranked = 100

// rank orders the keys that come first; all others are unranked.
func (p place) rank(key string) int {
	i := -1
	switch p {
	case top:
		i = slices.Index([]string{"apiVersion", "kind", "metadata"}, key)
	case metadata:
		i = slices.Index([]string{"name", "generateName", "namespace", "labels", "annotations"}, key)
	case spec:
		i = slices.Index([]string{"replicas"}, key)
	case listItem:
		i = slices.Index([]string{"name", "op", "image", "imagePullPolicy", "command", "args"}, key)
	case kustomization:
		i = slices.Index([]string{"apiVersion", "kind", "metadata", "namespace", "namePrefix", "nameSuffix", "resources"}, key)
	case elsewhere:
	}
	if i < 0 {
		return unranked
	}
	return i
}

func (p place) compare(a, b string) int {
	return cmp.Or(cmp.Compare(p.rank(a), p.rank(b)), cmp.Compare(a, b))
}

// keys returns the keys of a new map in the order to write them.
func (p place) keys(m map[string]any) []string {
	if p = p.forMap(m); p == spec {
		p = elsewhere
	}
	keys := slices.AppendSeq(make([]string, 0, len(m)), maps.Keys(m))
	slices.SortFunc(keys, p.compare)
	return keys
}

// positions returns, for each index into existing and for its end, the added
// keys that go in front of it.
func (p place) positions(existing, added []string) map[int][]string {
	// A kustomization reads from its inputs to what it does with them, so one
	// whose few keys are in alphabetical order is so by chance.
	conventional := p != kustomization && slices.IsSortedFunc(existing, p.compare)
	if p != kustomization && !conventional && slices.IsSorted(existing) {
		p, conventional = elsewhere, true
	}
	slices.SortFunc(added, p.compare)
	out := map[int][]string{}
	for _, key := range added {
		at := len(existing)
		if conventional {
			at, _ = slices.BinarySearchFunc(existing, key, p.compare)
		} else if rank := p.rank(key); rank != unranked {
			for at > 0 && p.rank(existing[at-1]) > rank {
				at--
			}
		}
		out[at] = append(out[at], key)
	}
	return out
}
