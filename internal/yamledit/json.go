package yamledit

import (
	"encoding/json"
	"errors"
	"strings"
)

func isJSON(text string) bool { return strings.Contains(text, `"`) && json.Valid([]byte(text)) }

// jsonError restates the JSON parser's error without the character it quotes.
func jsonError(text string, err error) *Error {
	syntax, found := errors.AsType[*json.SyntaxError](err)
	if !found {
		return &Error{Line: lineNumber(text, len(text)), Reason: "invalid JSON: a bracket or a quote is not closed"}
	}
	if strings.Contains(syntax.Error(), "exceeded max depth") {
		return tooDeep()
	}
	at := min(max(int(syntax.Offset)-1, 0), len(text))
	return &Error{Line: lineNumber(text, at), Reason: "invalid JSON: unexpected character"}
}

// jsonLocator builds a tree from the JSON parser's tokens and offsets.
type jsonLocator struct {
	text string
	base int // where in text the decoder began
	dec  *json.Decoder
}

func locateJSON(text string, start int) (*tree, *Error) {
	l := jsonLocator{text: text, base: start, dec: json.NewDecoder(strings.NewReader(text[start:]))}
	l.dec.UseNumber()
	root, err := l.node()
	if err != nil {
		return nil, jsonError(text, err)
	}
	return &tree{text: text, root: root, jsonOnly: true}, nil
}

func (l jsonLocator) offset() int { return l.base + int(l.dec.InputOffset()) }

func (l jsonLocator) node() (*node, error) {
	start := len(l.text) - len(strings.TrimLeft(l.text[l.offset():], whitespace+",:"))
	token, err := l.dec.Token()
	if err != nil {
		return nil, err
	}
	n := &node{start: start, body: start}
	switch token := token.(type) {
	case json.Delim:
		n.kind, n.flow = listNode, true
		if token == '{' {
			n.kind = mapNode
		}
		err = l.entries(n)
	case string:
		n.quoting, n.value = double, token
	default:
		n.value, _ = normalize(token) // reading has refused numbers out of range
	}
	n.end = l.offset()
	return n, err
}

// entries reads a collection's entries and its closing bracket.
func (l jsonLocator) entries(n *node) error {
	for l.dec.More() {
		first, err := l.node()
		if err != nil {
			return err
		}
		en := &entry{start: first.start, mark: -1, value: first}
		if n.kind == mapNode {
			en.key, en.mark = first, skipFiller(l.text, first.end)+1
			en.name, _ = first.value.(string)
			if en.value, err = l.node(); err != nil {
				return err
			}
		}
		en.stop, en.end = en.value.end, en.value.end
		n.add(en)
	}
	n.collect()
	_, err := l.dec.Token()
	return err
}
