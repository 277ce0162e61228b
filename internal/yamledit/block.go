package yamledit

import (
	"maps"
	"strings"
)

// gap is the lines between a block entry and the one before it.
type gap struct {
	blank    string // the empty lines that it starts with
	comments string // the rest, which belongs to the entry below
}

// gapBefore returns the gap above entry i. from is where the first one starts.
func (e *editor) gapBefore(n *node, i, from int) gap {
	if i > 0 {
		from = n.entries[i-1].end
	}
	text := e.text[from:max(from, lineStart(e.text, n.entries[i].start))]
	cut := lineStart(text, len(text)-len(strings.TrimLeft(text, whitespace)))
	return gap{blank: text[:cut], comments: text[cut:]}
}

// blockCollection writes n, from the offset from on, so that it means want,
// which has at least one entry. Comments move with the entry below them, and
// outlive it: they may be about its neighbours too.
func (e *editor) blockCollection(n *node, want any, p place, from int) {
	fresh := newcomers{editor: e, parent: n}
	neighbour := n.entries[0]
	spacing := e.itemSpacing(n)
	// pending is blank lines of removed entries, which may have set a group apart.
	pending, started := "", false
	for _, s := range e.plan(n, want, p) {
		g := gap{blank: spacing}
		if s.old >= 0 {
			neighbour = n.entries[s.old]
			if g = e.gapBefore(n, s.old, from); s.old == 0 {
				g.blank = spacing
			}
		}
		if g.blank == "" {
			g.blank = pending
		}
		if s.removed && g.comments == "" && neighbour.stop == neighbour.end {
			pending = g.blank
			continue
		}
		if !started {
			g.blank = e.gapBefore(n, 0, from).blank
		}
		pending, started = "", true
		e.filler(g.blank + g.comments)
		switch {
		case s.old < 0 && n.kind == listNode:
			e.blockItem(s.want, fresh.site(s, neighbour))
		case s.old < 0:
			e.blockPair(s.key, s.want, fresh.site(s, neighbour))
		case s.removed:
			e.filler(e.text[neighbour.stop:neighbour.end])
		default:
			e.write(spaces(n.column))
			e.blockEntry(neighbour, s.want)
			e.filler(e.text[neighbour.stop:neighbour.end])
		}
	}
}

// itemSpacing returns an empty line if one stands between all items of a list.
func (e *editor) itemSpacing(n *node) string {
	if n.kind != listNode || len(n.entries) < 2 {
		return ""
	}
	for i := 1; i < len(n.entries); i++ {
		if e.gapBefore(n, i, 0).blank == "" {
			return ""
		}
	}
	return "\n"
}

func (en *entry) place() place {
	if en.key == nil {
		return listItem
	}
	return placeOf(en.name)
}

// blockEntry writes en from its start to its stop, with the value want.
func (e *editor) blockEntry(en *entry, want any) {
	n, at := en.value, e.key(en)
	s, isString := want.(string)
	e.define(n, want)
	switch {
	case untouched(n, want) || e.says(n, want):
		e.copy(at, en.stop)
	case en.mark < 0:
		e.copy(at, en.stop)
		e.write(spaces(n.parent.column), ":")
		e.block(want, e.siteOf(n, en.place()))
	case n.isBlockCollection() && n.fits(want) && size(want) > 0:
		from := min(nextLine(e.text, en.mark), n.body)
		if n.start < n.body {
			from = nextLine(e.text, e.propertiesEnd(n))
		}
		e.copy(at, from)
		e.joined = e.text[from-1] != '\n'
		e.blockCollection(n, want, en.place(), from)
	case n.quoting.isBlock() && isString && canBeBlock(s) && keepsTag(n, want):
		e.copy(at, n.body)
		e.blockScalar(n, s, n.parent.column)
	case !n.ownsLines() && e.staysInline(n, want):
		e.copy(at, n.start)
		e.inline(n, want, en.place())
		e.copy(n.end, en.stop)
	default:
		e.copy(at, en.mark)
		e.reshape(en, want)
	}
}

// propertiesEnd returns the offset after the anchor and tag of n.
func (e *editor) propertiesEnd(n *node) int {
	end := n.start
	for at := n.start; at < n.body; at = skipFiller(e.text, end) {
		end = at + strings.IndexAny(e.text[at:], whitespace)
	}
	return end
}

// staysInline reports whether want is best written within the text of n.
func (e *editor) staysInline(n *node, want any) bool {
	s, isString := want.(string)
	if !isString {
		return size(want) == 0 || len(n.entries) > 0 && n.fits(want)
	}
	if !strings.Contains(s, "\n") || !canBeBlock(s) {
		return true
	}
	// A string that already had several lines keeps its style if it can.
	old, _ := n.value.(string)
	if n.kind != scalarNode || !strings.Contains(old, "\n") {
		return false
	}
	_, ok := e.reflow(n, s, false)
	return ok || n.quoting == double
}

// reshape writes a value of another shape after the colon or dash of en. The
// comments that were around the old value stay.
func (e *editor) reshape(en *entry, want any) {
	n := en.value
	at := e.siteOf(n, en.place())
	if at.anchored = n.anchor != ""; at.anchored {
		e.write(" &", n.anchor)
	}
	var below strings.Builder
	note := func(text string) {
		if !isComment(text) {
			return
		}
		if at.comment == "" {
			// No tab may follow a dash, and no comment may touch a value.
			comment := strings.TrimLeft(text, " \t")
			at.comment = spaces(max(len(text)-len(comment), 1)) + comment
		} else {
			below.WriteString(spaces(at.column) + strings.TrimLeft(text, " \t") + "\n")
		}
	}
	head := en.mark
	if n.start < n.body && isBlank(e.text[en.mark:n.start]) {
		head = min(e.propertiesEnd(n), n.body)
	}
	above := min(nextLine(e.text, head), n.body)
	if lineEnd(e.text, head) < n.body {
		note(e.text[head:lineEnd(e.text, head)])
	}
	if !n.isBlockCollection() {
		end := n.end
		if n.quoting.isBlock() {
			end = blockHeaderAt(e.text, n.body).end
		}
		note(e.text[end:lineEnd(e.text, end)])
	}
	e.block(e.overlaid(n, want), at)
	for line := range strings.Lines(e.text[above:max(above, lineStart(e.text, n.body))]) {
		if isComment(line) {
			e.filler(line)
		}
	}
	e.filler(below.String())
	e.keepComments(n)
}

// keepComments writes the comments between the entries of a block collection
// that is gone.
func (e *editor) keepComments(n *node) {
	if !n.isBlockCollection() {
		return
	}
	for i, en := range n.entries {
		e.filler(e.gapBefore(n, i, n.body).comments + e.text[en.stop:en.end])
	}
}

// overlaid returns want as a merge of the anchor that the alias n names, if
// that keeps something shared. Otherwise it returns want.
func (e *editor) overlaid(n *node, want any) any {
	m, isMap := want.(map[string]any)
	if n.kind != aliasNode || n.anchor != "" || !isMap {
		return want
	}
	base, _ := e.anchors[n.alias].(map[string]any)
	rest := maps.Clone(m)
	for key, v := range base {
		if _, ok := m[key]; !ok {
			return want
		}
		if equal(m[key], v) {
			delete(rest, key)
		}
	}
	if len(rest) == len(m) {
		return want
	}
	return overlay{anchor: n.alias, rest: rest}
}
