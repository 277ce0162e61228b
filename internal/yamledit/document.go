package yamledit

import "strings"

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
	if !equal(t.root.value, have) {
		return d, inexact(1) // the editor would change values that are already right
	}
	out := d
	exact := func(e *editor) bool {
		out = d.replacedBy(e, f.eol)
		return out.source(f.json).reads(want)
	}
	first := rewrite(t, want, f.style, tactics{})
	omit := first.handOver()
	if len(omit) > 0 && exact(rewrite(t, want, f.style, tactics{omit: omit})) || exact(first) ||
		exact(rewrite(t, want, f.style, tactics{omit: omit, untab: true})) {
		return out, nil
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
	if _, marked := cutInnerMark(withLF(d.text)); marked {
		at := bodyStart(text)
		text = text[:at] + "\ufeff" + text[at:]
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
