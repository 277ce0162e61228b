package yamledit

import "slices"

// find returns the entry of a map's key (string) or a list's index (int), or nil.
func (n *node) find(step any) *entry {
	if i, isIndex := step.(int); isIndex && n.kind == listNode && i >= 0 && i < len(n.entries) {
		return n.entries[i]
	}
	if key, isKey := step.(string); isKey && n.kind == mapNode {
		for _, en := range slices.Backward(n.entries) {
			if en.provides(key) {
				return en
			}
		}
	}
	return nil
}

// Line returns the 1-based line, in the file, of the deepest key (string) or index (int) on
// path that exists in document i. A path stops at an alias or a merge key. A
// broken document gives its first line, and one that does not exist gives 0.
func (f *File) Line(i int, path ...any) int {
	if f.checkIndex(i) != nil {
		return 0
	}
	src, before := f.docs[i].source(f.json), f.linesBefore(i)
	if _, err := src.read(); err != nil {
		return before + 1
	}
	t, err := src.tree()
	if err != nil || t.root.start == t.root.end {
		return before + 1
	}
	n, at := t.root, t.root.start
	for _, step := range path {
		en := n.find(step)
		if en == nil {
			break
		}
		if n, at = en.value, en.start; en.merge {
			break
		}
	}
	return before + lineNumber(t.text, at)
}
