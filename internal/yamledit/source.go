package yamledit

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
)

// source is a document as it is parsed and edited: every line ends in LF, the
// last one too, as kubectl's reader has it.
type source struct {
	text string
	json bool // part of a JSON stream
}

func (d document) source(isJSON bool) source {
	text, _ := cutInnerMark(withLF(d.terminated("\n").text))
	return source{text: text, json: isJSON}
}

// bodyStart returns the offset after the line with a document's "---", if any.
func bodyStart(text string) int {
	if isMarker(text, "---") {
		return nextLine(text, 0)
	}
	return 0
}

// cutInnerMark removes the byte-order mark that joining files leaves at the
// start of a document, and which kubectl skips.
func cutInnerMark(text string) (string, bool) {
	at := bodyStart(text)
	if body, ok := strings.CutPrefix(text[at:], "\ufeff"); ok {
		return text[:at] + body, true
	}
	return text, false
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
	return at, strings.HasPrefix(s.text[at:], "{") && isJSON(s.text[at:])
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
	if err := checkItems(s.text); err != nil {
		return nil, err
	}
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
