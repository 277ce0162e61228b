package yamledit

import (
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// scalar finds the style, the end and the value of a scalar.
func (l *locator) scalar(n *node, y *yamlv3.Node, indent int) {
	switch {
	case y.Style&(yamlv3.SingleQuotedStyle|yamlv3.DoubleQuotedStyle) != 0:
		n.quoting = double
		if y.Style&yamlv3.SingleQuotedStyle != 0 {
			n.quoting = single
		}
		n.end = quotedEnd(l.text, l.expect(n.body, byte(n.quoting)), n.quoting)
		l.pass(n.body, n.end)
	case y.Style&(yamlv3.LiteralStyle|yamlv3.FoldedStyle) != 0:
		n.quoting = literal
		if y.Style&yamlv3.FoldedStyle != 0 {
			n.quoting = folded
		}
		if l.expect(n.body, byte(n.quoting)); l.lost == 0 {
			n.column, n.end = blockExtent(l.text, n.body, indent)
			open := openBlock{column: n.column, chomp: blockHeaderAt(l.text, n.body).chomp}
			if strings.Trim(y.Value, "\n") == "" {
				open.column = max(indent+1, 1) // any deeper line would become its first
			}
			l.blocks[n.end] = open
			l.pass(nextLine(l.text, n.body), n.end)
		}
	case y.Value == "":
		n.body = n.end
	default:
		n.end = plainEnd(l.text, n.body, y.Value)
	}
	n.value = scalarValue(n, y)
}

// quotedEnd returns the offset after the quote that closes the text at from.
func quotedEnd(text string, from int, q quoting) int {
	for i := from; i < len(text); i++ {
		switch {
		case q == double && text[i] == '\\', q == single && strings.HasPrefix(text[i:], "''"):
			i++
		case text[i] == byte(q):
			return i + 1
		}
	}
	return len(text)
}

// plainEnd returns the end of a plain scalar, whose text differs from its
// value only in whitespace.
func plainEnd(text string, at int, value string) int {
	for i := range len(value) {
		if isSpace(value[i]) {
			continue
		}
		for at < len(text) && text[at] != value[i] {
			at++
		}
		at = min(at+1, len(text))
	}
	return at
}
