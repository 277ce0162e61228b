package yamledit

import (
	"maps"
	"slices"
)

// tree is a parsed document whose nodes know their bytes.
type tree struct {
	text     string
	root     *node
	jsonOnly bool              // new text must be JSON
	blocks   map[int]openBlock // block scalars, by the offset at which they end
}

type kind int

const (
	scalarNode kind = iota
	mapNode
	listNode
	aliasNode
)

// quoting is a scalar's style, named by the character that opens it.
type quoting byte

const (
	plain   quoting = 0
	single  quoting = '\''
	double  quoting = '"'
	literal quoting = '|'
	folded  quoting = '>'
)

func (q quoting) isBlock() bool  { return q == literal || q == folded }
func (q quoting) isQuoted() bool { return q == single || q == double }

// node is a value and its text. The anchor and tag lie between start and body.
// A block collection or scalar ends with its last line; a missing value has
// an empty body.
type node struct {
	kind             kind
	start, body, end int
	value            any // with aliases and merges resolved; never modified
	anchor, tag      string
	parent           *node
	linked           bool // it or a descendant is an anchor or an alias

	quoting quoting
	alias   string // the anchor that an alias names
	target  *node  // and the node that has it

	entries []*entry
	flow    bool
	bare    bool // a single pair without braces, as in [a: b]
	column  int  // of a block collection's entries, or a block scalar's lines

	observed *style
}

// entry is a key with its value, or a list item.
type entry struct {
	key   *node // nil in a list
	name  string
	merge bool // the key is <<
	value *node

	start int
	mark  int // after the ":" or "-"; -1 if there is none
	stop  int // after the value; in a block collection, after its last line
	end   int // after the comments below it that are indented under it
}

func (n *node) isBlockCollection() bool { return len(n.entries) > 0 && !n.flow }

// ownsLines reports whether the node's text includes its last line end.
func (n *node) ownsLines() bool { return n.isBlockCollection() || n.quoting.isBlock() }

// fits reports whether want is a collection of the node's kind.
func (n *node) fits(want any) bool {
	switch want.(type) {
	case map[string]any:
		return n.kind == mapNode
	case []any:
		return n.kind == listNode
	}
	return false
}

func (n *node) add(en *entry) {
	n.entries = append(n.entries, en)
	en.value.parent = n
	n.linked = n.linked || en.value.linked || en.key != nil && en.key.linked
}

// collect sets a collection's value from its entries. As in kubectl, a later
// entry overrides an earlier one, even if the later one is a merge.
func (n *node) collect() {
	if n.kind == listNode {
		list := make([]any, len(n.entries))
		for i, en := range n.entries {
			list[i] = en.value.value
		}
		n.value = list
		return
	}
	m := make(map[string]any, len(n.entries))
	for _, en := range n.entries {
		if en.merge {
			maps.Copy(m, merged(en.value.value))
		} else {
			m[en.name] = en.value.value
		}
	}
	n.value = m
}

func (en *entry) provides(key string) bool {
	if !en.merge {
		return en.name == key
	}
	_, ok := merged(en.value.value)[key]
	return ok
}

// merged returns the keys that the value of a merge key brings in. Of a list
// of maps, the first wins.
func merged(v any) map[string]any {
	list, ok := v.([]any)
	if !ok {
		m, _ := v.(map[string]any)
		return m
	}
	out := map[string]any{}
	for _, item := range slices.Backward(list) {
		maps.Copy(out, merged(item))
	}
	return out
}
