package yamledit

import (
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
)

// locator gives the parser's nodes their spans. The parser reports where a
// node starts; where it ends follows from its style and its children.
type locator struct {
	*tree
	anchors map[*yamlv3.Node]*node
	lost    int // the first line at which text and nodes disagreed, or 0
	stray   int // the first line with a Unicode line break between tokens, or 0
	checked int // the offset up to which those were looked for

	offset, line, column int // a cursor, since nodes come in text order
}

func locateYAML(src source) (*tree, *Error) {
	var doc yamlv3.Node
	if err := yamlv3.Unmarshal([]byte(src.forParser()), &doc); err != nil {
		return nil, yamlError(err)
	}
	t := &tree{text: src.text, blocks: map[int]openBlock{}}
	l := locator{tree: t, anchors: map[*yamlv3.Node]*node{}, line: 1, column: 1}
	if t.root = new(node); len(doc.Content) > 0 {
		t.root = l.node(doc.Content[0], 0, -1)
	}
	if l.pass(len(t.text), len(t.text)); l.stray > 0 && (l.lost == 0 || l.stray <= l.lost) {
		return nil, &Error{Line: l.stray, Reason: "an invisible Unicode line separator stands outside quotes; delete it"}
	}
	if l.lost > 0 {
		return nil, inexact(l.lost)
	}
	// JSON with comments around it is YAML, but is still written as JSON.
	t.jsonOnly = len(t.root.entries) > 0 && t.root.flow && isJSON(t.text[t.root.body:t.root.end])
	return t, nil
}

// isLineBreak reports whether YAML 1.1 ends a line at r.
func isLineBreak(r rune) bool { return r == '\n' || r == 0x85 || r == 0x2028 || r == 0x2029 }

// pass looks for Unicode line breaks in front of the scalar text from..to.
// Inside such text they are content; outside, they make lines no editor shows.
func (l *locator) pass(from, to int) {
	if l.stray == 0 && l.checked < from {
		if i := strings.IndexAny(l.text[l.checked:from], "\u0085\u2028\u2029"); i >= 0 {
			l.stray = lineNumber(l.text, l.checked+i)
		}
	}
	l.checked = to
}

// position returns the offset at which the parser saw y start.
func (l *locator) position(y *yamlv3.Node) int {
	for l.offset < len(l.text) && (l.line < y.Line || l.line == y.Line && l.column < y.Column) {
		r, width := utf8.DecodeRuneInString(l.text[l.offset:])
		l.offset += width
		if l.column++; isLineBreak(r) {
			l.line, l.column = l.line+1, 1
		}
	}
	return l.offset
}

func (l *locator) at(offset int, c byte) bool { return offset < len(l.text) && l.text[offset] == c }

// expect returns the offset after c, which must be the next token from offset on.
func (l *locator) expect(offset int, c byte) int {
	offset = skipFiller(l.text, offset)
	if l.at(offset, c) {
		return offset + 1
	}
	if l.lost == 0 {
		l.lost = lineNumber(l.text, offset)
	}
	return offset
}

// node locates y. A missing value is put at after; indent is the column of the
// block collection around it.
func (l *locator) node(y *yamlv3.Node, after, indent int) *node {
	start := l.position(y)
	missing := y.Kind == yamlv3.ScalarNode && y.Value == "" && y.Style == 0 && y.Anchor == "" &&
		(!l.at(start, '!') || start != skipFiller(l.text, after))
	if !missing && start < after && l.lost == 0 {
		l.lost = lineNumber(l.text, start)
	}
	if missing || l.lost > 0 {
		return &node{start: after, body: after, end: after}
	}
	n := &node{start: start, anchor: y.Anchor, linked: y.Anchor != ""}
	if n.linked {
		l.anchors[y] = n
	}
	l.properties(n, y)
	switch y.Kind {
	case yamlv3.AliasNode:
		n.kind, n.linked, n.alias, n.target = aliasNode, true, y.Value, l.anchors[y.Alias]
		if n.target != nil {
			n.value = n.target.value
		}
		n.end = min(l.expect(n.body, '*')+len(y.Value), len(l.text))
	case yamlv3.MappingNode:
		n.kind = mapNode
		l.collection(n, y)
	case yamlv3.SequenceNode:
		n.kind = listNode
		l.collection(n, y)
	default:
		l.scalar(n, y, indent)
	}
	return n
}

// properties reads the anchor and the tag, and leaves n.end after them and
// n.body at the next token.
func (l *locator) properties(n *node, y *yamlv3.Node) {
	n.body, n.end = n.start, n.start
	anchored, tagged := y.Anchor != "", y.Style&yamlv3.TaggedStyle != 0
	for {
		rest := l.text[n.body:]
		// The parser does not report the tag "!", which makes a scalar a string.
		// On a later line than an empty value or a block map, it is a key's.
		unreported := n.tag == "" && len(rest) > 1 && isSpace(rest[1]) && !startsWithChild(y) &&
			(y.Value != "" || y.Style != 0 || y.Kind == yamlv3.SequenceNode || !strings.Contains(l.text[n.start:n.body], "\n"))
		switch {
		case anchored && l.at(n.body, '&'):
			anchored, n.end = false, min(n.body+1+len(y.Anchor), len(l.text))
		case (tagged || unreported) && l.at(n.body, '!'):
			tagged, n.tag = false, rest[:strings.IndexAny(rest, whitespace)]
			n.end = n.body + len(n.tag)
		default:
			return
		}
		n.body = skipFiller(l.text, n.end)
	}
}

func (l *locator) collection(n *node, y *yamlv3.Node) {
	n.flow = y.Style&yamlv3.FlowStyle != 0
	opener, closer, step := byte('['), byte(']'), 1
	if n.kind == mapNode {
		opener, closer, step = '{', '}', 2
		n.bare = n.flow && len(y.Content) == 2 && (!l.at(n.body, '{') || startsWithChild(y))
	}
	at := n.body
	if !n.flow {
		n.column = n.body - lineStart(l.text, n.body)
	} else if !n.bare {
		at = l.expect(at, opener)
	}
	for i := 0; i < len(y.Content) && l.lost == 0; i += step {
		if n.flow && i > 0 {
			at = l.expect(at, ',')
		}
		en := l.entry(n, y.Content[i:i+step], skipFiller(l.text, at))
		n.add(en)
		at = en.end
	}
	if n.flow && !n.bare {
		if next := skipFiller(l.text, at); l.at(next, ',') {
			at = next + 1
		}
		at = l.expect(at, closer)
	}
	n.end = at
	n.collect()
}

// startsWithChild reports whether the first token of y is its first key's.
func startsWithChild(y *yamlv3.Node) bool {
	return len(y.Content) > 0 && y.Content[0].Line == y.Line && y.Content[0].Column == y.Column
}

// entry locates a list's item, or a map's key and value, that starts at start.
func (l *locator) entry(n *node, parts []*yamlv3.Node, start int) *entry {
	en := &entry{start: start, mark: -1}
	at := start
	if n.kind == mapNode {
		at = l.key(n, en, parts[0])
	} else if !n.flow {
		at = l.expect(at, '-')
		en.mark = at
	}
	en.value = l.node(parts[len(parts)-1], at, n.column)
	en.stop, en.end = en.value.end, en.value.end
	if n.flow {
		return en
	}
	if en.stop == 0 || l.text[en.stop-1] != '\n' {
		en.stop = nextLine(l.text, en.stop)
	}
	en.end = en.stop
	for next := en.stop; next < len(l.text); {
		line := l.text[next:nextLine(l.text, next)]
		next += len(line)
		if isComment(line) && leadingSpaces(line) > n.column {
			en.end = next
		} else if !isBlank(line) {
			break
		}
	}
	return en
}

// key locates an entry's key, and returns the offset after its colon, or after
// the key if it has none.
func (l *locator) key(n *node, en *entry, y *yamlv3.Node) int {
	at := en.start
	explicit := l.at(at, '?') && (n.flow || isSpace(l.text[at+1]))
	if explicit {
		at++
	}
	en.key = l.node(y, at, n.column)
	en.name, _ = keyName(en.key.value)
	if y.Kind == yamlv3.ScalarNode && en.key.quoting == plain && en.key.tag == "" {
		en.name, _ = keyName(resolve(y.Value)) // 1e3 is "1000", but 1e7 is "1e+07"
	}
	en.merge = y.Kind == yamlv3.ScalarNode && y.Value == "<<" && y.Tag == "!!merge"
	colon := skipFiller(l.text, en.key.end)
	ours := n.flow || !explicit || colon-lineStart(l.text, colon) == n.column && l.at(colon, ':') && isSpace(l.text[colon+1])
	if !ours || !l.at(colon, ':') {
		return en.key.end
	}
	en.mark = colon + 1
	return en.mark
}
