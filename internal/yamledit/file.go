// Package yamledit reads YAML and JSON files and edits them in place, so that
// every byte outside a changed value stays as it was.
//
// Values are map[string]any, []any, string, bool, int64, float64 and nil, with
// the meaning kubectl gives the text: YAML 1.1, keys as strings, the last of
// duplicate keys, and whole numbers as int64.
//
// An edit goes through three stages. The parser's nodes are given byte spans
// (locate.go). The editor walks them beside the wanted value, copying what is
// still right and writing what is not (editor.go). The result is then read by
// the parser that kubectl uses, and kept only if it is exact (document.go).
package yamledit

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
)

// File is a sequence of documents. Methods that only read may be called
// concurrently; Update, Append and Remove need exclusive access.
type File struct {
	docs     []document
	encoding encoding.Encoding
	json     bool   // a stream of JSON values, with no separators
	eol      string // for new text that has no neighbour to follow
	habits   *style // what the file's documents show, once an edit has asked
	// overAliased judges the file as it was parsed. It is nil unless that was several YAML documents.
	overAliased func() bool
}

// Parse splits data into documents, each of which is parsed when it is used.
// It fails only if data is neither UTF-8 nor UTF-16 with a byte-order mark.
// Nil data is a new, empty YAML file.
func Parse(data []byte) (*File, error) {
	text, enc, err := DecodeText(data)
	if err != nil {
		return nil, err
	}
	parts, isJSON := splitJSON(text)
	if !isJSON {
		parts = splitYAML(text)
	}
	f := &File{encoding: enc, json: isJSON, eol: firstLineEnd(text, "\n"), docs: make([]document, len(parts))}
	for i, part := range parts {
		f.docs[i] = newDocument(part)
	}
	if !isJSON && len(parts) > 1 {
		f.overAliased = sync.OnceValue(func() bool { return overAliased(parts) })
	}
	return f, nil
}

// NewJSON returns an empty file whose documents are written as indented JSON.
func NewJSON() *File {
	return &File{encoding: encoding.Nop, json: true, eol: "\n"}
}

// Len returns the number of documents. Empty and comment-only ones count, as
// does a comment above the first "---".
func (f *File) Len() int { return len(f.docs) }

// Value returns what document i means, or nil if it is empty. The caller owns
// the result, and no two parts of it share memory.
func (f *File) Value(i int) (any, error) {
	if err := f.checkIndex(i); err != nil {
		return nil, err
	}
	src := f.docs[i].source(f.json)
	if err := f.checkShare(src); err != nil {
		return nil, f.inFile(i, err)
	}
	v, err := src.read()
	if err = indentError(f.docs[i].text, v, err); err != nil {
		return nil, f.inFile(i, err)
	}
	return v, nil
}

// Text returns document i as UTF-8, broken or not, without a bare "---" line
// at its start. It is empty if there is no such document.
func (f *File) Text(i int) string {
	if f.checkIndex(i) != nil {
		return ""
	}
	if line, rest := cutLine(f.docs[i].text); strings.TrimRight(line, whitespace) == "---" {
		return rest
	}
	return f.docs[i].text
}

// Update makes the smallest edit after which document i reads as want. On
// error the file is unchanged.
func (f *File) Update(i int, want any) error {
	if err := f.checkIndex(i); err != nil {
		return err
	}
	doc, err := f.docs[i].updated(want, f)
	if err != nil {
		return f.inFile(i, err)
	}
	if i < len(f.docs)-1 && !f.json {
		doc = doc.terminated(f.eol)
	}
	f.docs[i] = doc
	return nil
}

// Edit returns a file of one value, or of none, with the smallest edit that gives it another.
// An empty map is as much YAML as JSON, so the file's name, which may be empty, says which it becomes.
func Edit(name string, content []byte, change func(value any) any) ([]byte, error) {
	f, err := Parse(content)
	if err != nil {
		return nil, err
	}
	if f.Len() == 1 && !isJSON(f.docs[0].text) && !strings.HasSuffix(name, ".json") {
		f.json = false
	}
	for i := range f.Len() {
		if value, err := f.Value(i); err != nil {
			return nil, err
		} else if value != nil || i == f.Len()-1 {
			err = f.Update(i, change(value))
			return f.Bytes(), err
		}
	}
	err = f.Append(change(nil))
	return f.Bytes(), err
}

// Append adds value as the last document, in the file's style. Its index is
// Len()-1 afterwards: a "---" that ends the file is used and not repeated.
func (f *File) Append(value any) error {
	last := len(f.docs) - 1
	text, err := compose(value, f)
	if err != nil {
		return f.inFile(last+1, err)
	}
	text = withLineEnd(text, f.eol)
	if last < 0 {
		f.docs = append(f.docs, newDocument(text))
		return nil
	}
	f.docs[last] = f.docs[last].terminated(f.eol)
	switch previous := f.docs[last].text; {
	case f.json:
		f.docs = append(f.docs, newDocument(text))
	case strings.TrimRight(previous, whitespace) == "---":
		f.docs[last] = newDocument(previous + text)
	default:
		f.docs = append(f.docs, newDocument("---"+f.eol+text))
	}
	return nil
}

// Remove deletes document i with its separator; later indexes shift down. A
// header comment at the top of the file stays as long as any document does.
func (f *File) Remove(i int) error {
	if err := f.checkIndex(i); err != nil {
		return err
	}
	removed := f.docs[i].text
	f.docs = slices.Delete(f.docs, i, i+1)
	switch {
	case f.json:
	case i == 1 && len(f.docs) == 1 && onlyComments(f.docs[0].text):
		f.docs = nil
	case i == len(f.docs):
	case i == 0:
		f.docs[0] = newDocument(promote(removed, f.docs[0].text, f.eol))
	case hasDirective(f.docs[i].text) && !hasEndMarker(f.docs[i-1].text):
		f.docs[i-1] = newDocument(f.docs[i-1].text + "..." + f.eol)
	}
	return nil
}

// Size returns the length of the file as UTF-8.
func (f *File) Size() (size int) {
	for _, d := range f.docs {
		size += len(d.text)
	}
	return size
}

// Bytes returns the file in its original encoding.
func (f *File) Bytes() []byte {
	text := make([]byte, 0, f.Size())
	for _, d := range f.docs {
		text = append(text, d.text...)
	}
	if f.encoding == encoding.Nop {
		return text // which saves a copy
	}
	stored, _ := f.encoding.NewEncoder().Bytes(text) // these encodings hold any text
	return stored
}

func (f *File) checkIndex(i int) error {
	if i < 0 || i >= len(f.docs) {
		return &Error{Reason: fmt.Sprintf("no document at index %d: the file has %d", i, len(f.docs))}
	}
	return nil
}

// linesBefore counts the line ends in front of document i.
func (f *File) linesBefore(i int) int {
	lines := 0
	for _, d := range f.docs[:i] {
		lines += d.lines
	}
	return lines
}

// inFile turns a line of document i into a line of the file.
func (f *File) inFile(i int, err *Error) error {
	if err == nil {
		return nil
	}
	return &Error{Line: f.linesBefore(i) + max(err.Line, 1), Reason: err.Reason}
}

// style returns the habits of the file's first few documents, for new text
// that has no closer example.
func (f *File) style() style {
	const sample = 4
	if f.habits == nil {
		var seen style
		for _, d := range f.docs[:min(sample, len(f.docs))] {
			src := d.source(f.json)
			if _, err := src.read(); err != nil {
				continue
			}
			if t, err := src.tree(); err == nil {
				seen = seen.or(t.observe(t.root))
			}
		}
		seen = seen.or(defaultStyle())
		f.habits = &seen
	}
	return *f.habits
}
