package yamledit

// Step is one step of a path into a document: a Key or an Index.
type Step interface {
	find(n *node) *entry
}

// Key steps to the value of a map's key.
type Key string

// Index steps to an item of a list, counting from 0.
type Index int

func (k Key) find(n *node) *entry {
	if n.kind != mapNode {
		return nil
	}
	for i := len(n.entries) - 1; i >= 0; i-- {
		if en := n.entries[i]; en.provides(string(k)) {
			return en
		}
	}
	return nil
}

func (i Index) find(n *node) *entry {
	if n.kind != listNode || i < 0 || int(i) >= len(n.entries) {
		return nil
	}
	return n.entries[i]
}

// Line returns the 1-based line, in the file, of the deepest key or item on
// path that exists in document i. A path stops at an alias or a merge key. A
// broken document gives its first line, and one that does not exist gives 0.
func (f *File) Line(i int, path ...Step) int {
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
		en := step.find(n)
		if en == nil {
			break
		}
		if n, at = en.value, en.start; en.merge {
			break
		}
	}
	return before + lineNumber(t.text, at)
}
