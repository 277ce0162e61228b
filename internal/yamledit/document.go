package yamledit

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
)

// document is a stretch of the file, from its separator to the next one.
type document struct {
	text  string
	lines int // line ends in text
}

func newDocument(text string) document {
	return document{text: text, lines: strings.Count(withLF(text), "\n")}
}

func (d document) endsLine() bool {
	return strings.HasSuffix(d.text, "\n") || strings.HasSuffix(d.text, "\r")
}

func (d document) terminated(eol string) document {
	if d.endsLine() {
		return d
	}
	return newDocument(d.text + eol)
}

// source is a document as it is parsed and edited: every line ends in LF, the
// last one too, as kubectl's reader has it.
type source struct {
	text string
	json bool // part of a JSON stream
}

func (d document) source(isJSON bool) source {
	return source{text: withLF(d.terminated("\n").text), json: isJSON}
}

// jsonStart returns where the document's JSON begins, if it is JSON. A JSON
// parser must read those, since it knows escapes that a YAML parser does not.
func (s source) jsonStart() (int, bool) {
	if s.json {
		return 0, true
	}
	at := 0
	if isMarker(s.text, "---") {
		at = len("---")
	}
	at = skipFiller(s.text, at)
	body := s.text[at:]
	return at, strings.HasPrefix(body, "{") && strings.Contains(body, `"`) && json.Valid([]byte(body))
}

// forParser returns the text with the harmless forms that the YAML library
// rejects replaced by ones of the same length.
func (s source) forParser() string {
	if strings.HasPrefix(s.text, "---#") {
		return "#" + s.text[1:]
	}
	if comments := leadingComments(s.text); isMarker(s.text[len(comments):], "...") {
		return comments + "   " + s.text[len(comments)+len("..."):]
	}
	if hasDirective(s.text) {
		return strings.Replace(s.text, "%YAML 1.2", "%YAML 1.1", 1)
	}
	return s.text
}

// read returns the document's meaning, by the parsers that kubectl uses.
func (s source) read() (any, *Error) {
	raw, err := s.decode()
	if err != nil {
		err.Line = min(err.Line, strings.Count(s.text, "\n"))
		return nil, err
	}
	c := converter{repair: true}
	v := c.convert(raw, 0)
	if c.err != nil {
		return nil, c.err
	}
	return v, nil
}

func (s source) decode() (any, *Error) {
	var raw any
	if at, ok := s.jsonStart(); ok {
		dec := json.NewDecoder(strings.NewReader(s.text[at:]))
		dec.UseNumber()
		if err := dec.Decode(&raw); err != nil {
			return nil, jsonError(s.text, err)
		}
		return raw, nil
	}
	text := s.forParser()
	if err := checkAliases(text); err != nil {
		return nil, err
	}
	dec := yamlv2.NewDecoder(strings.NewReader(text))
	if err := dec.Decode(&raw); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, yamlError(err)
	}
	// kubectl drops text that follows a complete document without a word. An
	// edit could bring it to life, so it makes the document broken here.
	if err := dec.Decode(new(any)); err == nil {
		return nil, &Error{Reason: "a second document starts inside a line; put its --- on a line of its own"}
	} else if !errors.Is(err, io.EOF) {
		return nil, yamlError(err)
	}
	return raw, nil
}

// tree returns the document's nodes. Only a document that read accepts is
// within the limits that make this safe.
func (s source) tree() (*tree, *Error) {
	if at, ok := s.jsonStart(); ok {
		return locateJSON(s.text, at)
	}
	return locateYAML(s)
}

func (s source) reads(want any) bool {
	got, err := s.read()
	return err == nil && equal(got, want)
}

// updated returns the document edited to read as want.
func (d document) updated(want any, f *File) (document, *Error) {
	src := d.source(f.json)
	have, err := src.read()
	if err != nil {
		return d, err
	}
	if want, err = normalize(want); err != nil || equal(have, want) {
		return d, err
	}
	if f.json && !isCollection(want) {
		return d, notJSONDocument()
	}
	t, err := src.tree()
	if err != nil {
		return d, err
	}
	first := newEditor(t, f.style)
	first.document(want)
	attempts := []*editor{first}
	if omit, ok := first.handOver(); ok {
		second := newEditor(t, f.style)
		second.omit = omit
		second.document(want)
		attempts = []*editor{second, first}
	}
	for _, e := range attempts {
		if out := d.replacedBy(e, f.eol); out.source(f.json).reads(want) {
			return out, nil
		}
	}
	return d, inexact(lineNumber(t.text, commonPrefix(t.text, string(first.out))))
}

// replacedBy returns the editor's output with the line ends of d.
func (d document) replacedBy(e *editor, eol string) document {
	text := string(e.out)
	// Parsers disagree on a block scalar that ends a file without a line end,
	// so an edit does not leave one where there was none.
	if !d.endsLine() && (!e.open.needsLineEnd() || e.blocks[len(e.text)].needsLineEnd()) {
		if cut := strings.TrimSuffix(text, "\n"); !strings.HasSuffix(cut, "\n") {
			text = cut
		}
	}
	return newDocument(restoreLineEnds(text, d.text, eol))
}

// compose returns the text of a new document, with LF line ends.
func compose(value any, f *File) (string, *Error) {
	value, err := normalize(value)
	if err != nil {
		return "", err
	}
	w := writer{json: f.json, out: make([]byte, 0, 1024)}
	at := site{column: -1, place: top, style: f.style()}
	switch {
	case !f.json:
		w.content(value, at)
	case isCollection(value):
		at.spread = at.style.spread != never
		w.flow(value, at)
		w.write("\n")
	default:
		return "", notJSONDocument()
	}
	src := source{text: string(w.out), json: f.json}
	if !src.reads(value) {
		return "", &Error{Reason: "the value cannot be written so that it reads back exactly"}
	}
	return src.text, nil
}

func notJSONDocument() *Error {
	return &Error{Reason: "a document of a JSON file must be an object or an array"}
}

func isCollection(v any) bool {
	switch v.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
