package yamledit

import (
	"cmp"
	"strings"
)

// habit is a choice that a file may not have shown yet.
type habit int

const (
	unseen habit = iota
	always
	never
)

func habitOf(b bool) habit {
	if b {
		return always
	}
	return never
}

// style is how a part of a file is laid out. A zero field has not been seen.
type style struct {
	mapStep  int     // from a key to the keys of its map
	listStep int     // from a key to the dashes of its list, plus one
	dashStep int     // from a dash to its item
	quoting  quoting // of strings that need quotes

	colon  string // after a key in a flow map
	comma  string // between flow entries on one line
	unit   string // one level of a flow collection that is spread over lines
	padded habit  // { a: b } and not {a: b}
	spread habit  // flow entries have lines of their own
}

// defaultStyle is how kubectl writes YAML.
func defaultStyle() style {
	return style{mapStep: 2, listStep: 1, dashStep: 2, quoting: double, colon: ": ", unit: "  "}
}

// or fills in what s has not seen from other.
func (s style) or(other style) style {
	return style{
		mapStep:  cmp.Or(s.mapStep, other.mapStep),
		listStep: cmp.Or(s.listStep, other.listStep),
		dashStep: cmp.Or(s.dashStep, other.dashStep),
		quoting:  cmp.Or(s.quoting, other.quoting),
		colon:    cmp.Or(s.colon, other.colon),
		comma:    cmp.Or(s.comma, other.comma),
		unit:     cmp.Or(s.unit, other.unit),
		padded:   cmp.Or(s.padded, other.padded),
		spread:   cmp.Or(s.spread, other.spread),
	}
}

// separator returns what goes between flow entries on one line.
func (s style) separator() string {
	return cmp.Or(s.comma, ","+strings.TrimPrefix(strings.TrimLeft(s.colon, " "), ":"))
}

// observe returns the style that n shows: in its own entries first, and then
// in what they contain.
func (t *tree) observe(n *node) style {
	if n.observed != nil {
		return *n.observed
	}
	var s style
	if n.quoting.isQuoted() {
		s.quoting = n.quoting
	}
	if len(n.entries) == 0 {
		return s
	}
	if n.flow {
		s = t.observeFlow(n)
	} else {
		s = t.observeBlock(n)
	}
	for _, en := range n.entries {
		s = s.or(t.observe(en.value))
	}
	n.observed = &s
	return s
}

func (t *tree) observeBlock(n *node) style {
	var s style
	for _, en := range n.entries {
		v := en.value
		switch {
		case n.kind == listNode:
			if v.start < v.end && strings.Trim(t.text[en.mark:v.start], " ") == "" {
				s.dashStep = cmp.Or(s.dashStep, v.start-en.start)
			}
		case !v.isBlockCollection():
		case v.kind == mapNode:
			s.mapStep = cmp.Or(s.mapStep, v.column-n.column)
		default:
			s.listStep = cmp.Or(s.listStep, v.column-n.column+1)
		}
	}
	return s
}

func (t *tree) observeFlow(n *node) style {
	if n.bare {
		return style{}
	}
	first := n.entries[0]
	s := style{spread: habitOf(t.isSpread(n))}
	if s.spread == always {
		s.unit = strings.TrimPrefix(margin(t.text, first.start), margin(t.text, n.body))
	} else if n.kind == mapNode {
		s.padded = habitOf(first.start > n.body+1)
	}
	if first.key != nil && first.value.start < first.value.end {
		// Only JSON and quoted keys can do without the space.
		if colon := t.text[first.key.end:first.value.start]; strings.Trim(colon, " ") == ":" && (t.jsonOnly || strings.HasSuffix(colon, " ")) {
			s.colon = colon
		}
	}
	if len(n.entries) > 1 {
		if comma := t.text[first.end:n.entries[1].start]; strings.Trim(comma, " ") == "," {
			s.comma = comma
		}
	}
	return s
}

// isSpread reports whether a flow collection's first entry is on a new line.
func (t *tree) isSpread(n *node) bool {
	return n.flow && len(n.entries) > 0 && strings.Contains(t.text[n.body:n.entries[0].start], "\n")
}

// styleAt returns the style for new text inside n: that of the example next to
// it, then of n, of its ancestors and of the file.
func (e *editor) styleAt(n, example *node) style {
	var s style
	if example != nil {
		s = e.observe(example)
	}
	for ; n != nil; n = n.parent {
		s = s.or(e.observe(n))
	}
	if e.json || s.mapStep > 0 && s.listStep > 0 && s.quoting != plain {
		return s.or(defaultStyle())
	}
	file := e.fileStyle()
	file.colon = defaultStyle().colon // the other documents may be JSON
	return s.or(file)
}

// chosenQuoting returns the quotes that n has without needing them.
func chosenQuoting(n *node) quoting {
	if n == nil || !n.quoting.isQuoted() {
		return plain
	}
	if s, ok := n.value.(string); ok && canBePlain(s, n.parent != nil && n.parent.flow) {
		return n.quoting
	}
	return plain
}

// sharedQuoting returns the quotes that the author put on every string among
// the keys or the values of n, though not all of them needed it.
func sharedQuoting(n *node, part func(*entry) *node) quoting {
	if n == nil {
		return plain
	}
	q := plain
	for _, en := range n.entries {
		p := part(en)
		if p == nil || p.kind != scalarNode {
			continue
		}
		if _, ok := p.value.(string); ok && p.quoting == plain {
			return plain
		}
		q = cmp.Or(q, chosenQuoting(p))
	}
	return q
}

func keyOf(en *entry) *node   { return en.key }
func valueOf(en *entry) *node { return en.value }
