package yamledit

import (
	"strings"
)

// editor writes a document again, front to back, copying all text that still
// says what is wanted.
type editor struct {
	writer
	*tree
	anchors   map[string]any
	followers map[*node]following
	omit      []span // never copied; in order
	fileStyle func() style
}

// tactics are departures from the plainest edit.
type tactics struct {
	omit  []span // anchors that were handed over
	untab bool   // see writer.untab
}

// rewrite returns an editor whose output is t edited to mean want.
func rewrite(t *tree, want any, fileStyle func() style, how tactics) *editor {
	e := &editor{
		writer:    writer{json: t.jsonOnly, untab: how.untab, out: make([]byte, 0, len(t.text)+256)},
		tree:      t,
		anchors:   map[string]any{},
		followers: map[*node]following{},
		omit:      how.omit,
		fileStyle: fileStyle,
	}
	e.document(want)
	return e
}

func (e *editor) copy(from, to int) {
	for _, cut := range e.omit {
		if cut.from < to && cut.to > from {
			e.write(e.text[from:max(from, cut.from)])
			from = cut.to
		}
	}
	if from < to {
		e.write(e.text[from:to])
		e.open = e.blocks[to]
	}
}

// untouched reports whether n can be copied without a look inside.
func untouched(n *node, want any) bool { return !n.linked && equal(n.value, want) }

// says reports whether the text of a scalar, an alias or an empty collection
// means want at this point of the output.
func (e *editor) says(n *node, want any) bool {
	if n.kind == aliasNode {
		return e.aliasSays(n, want)
	}
	return len(n.entries) == 0 && equal(n.value, want)
}

// siteOf returns the site for text that replaces n.
func (e *editor) siteOf(n *node, p place) site {
	at := site{place: p, column: -1, style: e.styleAt(n.parent, n.target), example: n.target}
	if parent := n.parent; parent != nil {
		at.column, at.item, at.inFlow = parent.column, parent.kind == listNode, parent.flow
		if at.spread = e.isSpread(parent); at.spread {
			at.margin = margin(e.text, n.start)
		}
	}
	return at
}

// document writes the whole document so that it means want.
func (e *editor) document(want any) {
	n := e.root
	if n.start == n.end {
		e.fill(want)
		return
	}
	e.define(n, want)
	s, isString := want.(string)
	end := n.end
	switch {
	case n.isBlockCollection() && n.fits(want) && size(want) > 0:
		// Comments above the first entry are the document's, and stay on top.
		e.copy(0, lineStart(e.text, n.body))
		e.blockCollection(n, want, top, lineStart(e.text, n.body))
	case n.quoting.isBlock() && isString && canBeBlock(s) && keepsTag(n, want):
		e.copy(0, n.body)
		e.blockScalar(n, s, -1)
	case e.json && len(n.entries) == 0:
		at := e.siteOf(n, top)
		at.spread = true
		e.copy(0, n.start)
		e.flow(want, at)
		e.copy(n.end, len(e.text))
		return
	case e.json || n.flow && len(n.entries) > 0 && n.fits(want) || !n.ownsLines() && size(want) == 0:
		e.copy(0, n.start)
		e.inline(n, want, top)
		e.copy(n.end, len(e.text))
		return
	default:
		end = e.replaceRoot(want)
	}
	e.rest(end)
}

// replaceRoot writes want in place of a root of another shape, and returns the
// offset of the first line after that root.
func (e *editor) replaceRoot(want any) int {
	n := e.root
	e.write(strings.TrimRight(e.text[:n.start], " \t"))
	if len(e.out) > 0 && e.out[len(e.out)-1] != '\n' {
		e.write("\n")
	}
	end := n.end
	if !n.ownsLines() {
		if end = nextLine(e.text, n.end); isComment(e.text[n.end:end]) {
			e.write(strings.TrimLeft(e.text[n.end:end], " \t"))
		}
	}
	e.content(want, e.siteOf(n, top))
	e.keepComments(n)
	return end
}

// fill gives content to a document that has none, below its comments.
func (e *editor) fill(want any) {
	end := len(e.text)
	for at, line := range rawLines(e.text) {
		if isMarker(line, "...") {
			end = at
			break
		}
	}
	e.copy(0, end)
	e.content(want, e.siteOf(e.root, top))
	e.rest(end)
}

// rest writes the comments and the end marker that follow the content.
func (e *editor) rest(from int) {
	comments := leadingComments(e.text[from:])
	e.filler(comments)
	e.write(e.text[from+len(comments):])
}

// inline writes want in place of n, where it cannot have lines of its own.
func (e *editor) inline(n *node, want any, p place) {
	e.define(n, want)
	switch {
	case untouched(n, want) || e.says(n, want):
		e.copy(n.start, n.end)
		return
	case n.flow && len(n.entries) > 0 && n.fits(want):
		e.copy(n.start, n.body)
		e.flowCollection(n, want, p)
		return
	case n.start == n.end:
		e.write(" ")
	case n.kind != aliasNode && keepsTag(n, want):
		if e.copy(n.start, n.body); n.start < n.body && !isSpace(e.text[n.body-1]) {
			e.write(" ")
		}
	case n.anchor != "":
		e.write("&", n.anchor, " ")
	}
	if n.kind == scalarNode && !isCollection(want) {
		e.write(e.scalar(n, want))
	} else {
		e.flow(want, e.siteOf(n, p))
	}
}

// scalar returns the text of want in the manner of the scalar n.
func (e *editor) scalar(n *node, want any) string {
	s, isString := want.(string)
	if !isString {
		return respell(e.text[n.body:n.end], want)
	}
	inFlow := n.parent != nil && n.parent.flow
	if text, ok := e.reflow(n, s, inFlow); ok {
		return text
	}
	switch {
	case e.json:
		return quoteDouble(s)
	case n.quoting != plain || canBePlain(s, inFlow):
		return quote(s, n.quoting, double, inFlow)
	}
	return quote(s, plain, e.styleAt(n.parent, nil).quoting, inFlow)
}

// keepsTag reports whether want reads right under the tag of n, if it has one.
func keepsTag(n *node, want any) bool {
	if n.tag == "" || n.fits(want) {
		return true
	}
	switch want.(type) {
	case string:
		custom := !strings.ContainsAny(n.tag[1:], "!<")
		return n.kind == scalarNode && (n.tag == "!!str" || custom)
	case int64:
		return n.tag == "!!int" || n.tag == "!!float" && len(atom(want)) < 16
	case float64:
		return n.tag == "!!float"
	case bool:
		return n.tag == "!!bool"
	}
	return false
}

// key writes an entry from its start to the end of its key.
func (e *editor) key(en *entry) int {
	k := en.key
	if k == nil {
		return en.start
	}
	e.define(k, k.value)
	if e.says(k, k.value) {
		e.copy(en.start, k.end)
	} else {
		e.copy(en.start, k.start)
		e.write(quote(en.name, plain, double, true))
	}
	return k.end
}

// newcomers finds the sites for the entries that are added to a collection.
type newcomers struct {
	editor *editor
	parent *node
	shared *site
}

// site returns where s goes. neighbour is the old entry nearest to it.
func (c *newcomers) site(s slot, neighbour *entry) site {
	n := c.parent
	if c.shared == nil {
		c.shared = &site{column: n.column, inFlow: n.flow, quoting: sharedQuoting(n, valueOf), keys: sharedQuoting(n, keyOf)}
	}
	at := *c.shared
	if n.kind == listNode {
		at.place, at.item, at.example = listItem, true, neighbour.value
		at.style = c.editor.styleAt(n, at.example)
		return at
	}
	at.place, at.style = placeOf(s.key), c.editor.styleAt(n, nil)
	if v := neighbour.value; !n.flow && v.isBlockCollection() && v.kind == listNode {
		at.style.listStep = v.column - n.column + 1
	}
	return at
}
