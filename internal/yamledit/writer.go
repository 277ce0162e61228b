package yamledit

import (
	"cmp"
	"strings"
)

// writer collects a document's text, front to back.
type writer struct {
	// untab turns tabs that indent comments and blank lines into spaces.
	// Parsers allow them only after a plain scalar, which an edit may replace.
	untab bool

	out      []byte
	json     bool
	open     openBlock // the block scalar that out ends in
	joined   bool      // out ends after a dash, where the next line goes unindented
	dangling bool      // out ends in a colon or tag, which would swallow a comma or bracket
}

// site is where new text goes, and what it should look like.
type site struct {
	column  int  // of the key or dash that the value belongs to
	item    bool // it follows a dash
	place   place
	style   style
	example *node   // an existing value of the same role, or nil
	quoting quoting // of strings that would not need quotes
	keys    quoting // likewise, of keys

	anchored bool   // an anchor precedes the value
	comment  string // to end the value's first line with

	inFlow bool
	spread bool   // flow entries go on lines of their own
	margin string // of the line on which a flow collection opens
}

// overlay is a map written as a merge of an anchor, and the keys that differ.
type overlay struct {
	anchor string
	rest   map[string]any
}

func (w *writer) write(parts ...string) {
	for _, s := range parts {
		if w.joined {
			s = strings.TrimLeft(s, whitespace)
		}
		if s == "" {
			continue
		}
		if w.dangling && !isSpace(s[0]) {
			w.out = append(w.out, ' ')
		}
		w.out, w.open, w.joined, w.dangling = append(w.out, s...), openBlock{}, false, false
	}
}

// filler writes whole lines of comments and blanks. After a block scalar, it
// changes those that would become part of the scalar, and no others.
func (w *writer) filler(text string) {
	for line := range strings.Lines(text) {
		if indent := margin(line, 0); w.untab {
			line = spaces(len(indent)) + line[len(indent):]
		}
		open := w.open
		switch indent := leadingSpaces(line); {
		case open.column == 0:
			w.write(line)
		case !isBlank(line):
			if indent >= open.column || line[indent] == '\t' {
				line = spaces(open.column-2) + strings.TrimLeft(line, " \t")
			}
			w.write(line)
		case open.chomp != keep:
			if indent > open.column || line[indent] == '\t' {
				line = "\n"
			}
			w.write(line)
			w.open = open
		}
	}
}

// inside returns the site for the entries of the collection at s.
func (s site) inside() site {
	in := site{column: s.column, style: s.style, inFlow: s.inFlow, spread: s.spread, margin: s.margin, keys: s.keys}
	if s.example != nil && len(s.example.entries) > 0 {
		in.example = s.example
		in.quoting, in.keys = sharedQuoting(s.example, valueOf), sharedQuoting(s.example, keyOf)
	}
	return in
}

// under returns the site for the value of a key, given the site of the entries.
func (s site) under(key string) site {
	parent := s.example
	s.place, s.example = placeOf(key), nil
	if parent != nil {
		if en := parent.find(key); en != nil && !en.merge {
			s.example = en.value
		}
	}
	return s
}

// asItem returns the site for a list's item, given the site of the entries.
func (s site) asItem() site {
	parent := s.example
	s.place, s.item, s.example = listItem, true, nil
	if parent != nil && parent.kind == listNode {
		s.example = parent.entries[0].value
	}
	return s
}

// wantsFlow reports whether the example is a flow collection of v's kind.
func (s site) wantsFlow(v any) bool {
	return s.example != nil && s.example.flow && len(s.example.entries) > 0 && s.example.fits(v)
}

// content writes a document's whole content, from the start of a line.
func (w *writer) content(v any, at site) {
	if size(v) == 0 {
		w.flow(v, at)
		w.write(at.comment, "\n")
		return
	}
	w.entries(v, at, 0)
}

// block writes a value after its colon or dash, up to the end of its last line.
func (w *writer) block(v any, at site) {
	_, isOverlay := v.(overlay)
	if s, ok := v.(string); ok && strings.Contains(s, "\n") && canBeBlock(s) {
		w.literal(s, at)
		return
	}
	if !isOverlay && (size(v) == 0 || at.wantsFlow(v)) {
		if w.write(" "); at.item && !at.anchored {
			w.write(spaces(at.style.dashStep - 2))
		}
		w.flow(v, at)
		w.write(at.comment, "\n")
		return
	}
	step := at.style.mapStep
	if _, isList := v.([]any); at.item {
		step = at.style.dashStep
	} else if isList {
		step = at.style.listStep - 1
	}
	if at.item && !at.anchored && at.comment == "" {
		w.write(spaces(step - 1))
		w.joined = true
	} else {
		w.write(at.comment, "\n")
	}
	w.entries(v, at, at.column+step)
}

// entries writes the entries of a block collection at column.
func (w *writer) entries(v any, at site, column int) {
	in := at.inside()
	in.column = column
	switch v := v.(type) {
	case overlay:
		w.write(spaces(column), "<<: *", v.anchor, "\n")
		w.entries(v.rest, at, column)
	case map[string]any:
		for _, key := range at.place.keys(v) {
			w.blockPair(key, v[key], in.under(key))
		}
	case []any:
		for _, item := range v {
			w.blockItem(item, in.asItem())
		}
	}
}

// maxSimpleKey is the length past which parsers need a "?" to see a key.
const maxSimpleKey = 1000

func (w *writer) blockPair(key string, v any, at site) {
	indent, text := spaces(at.column), w.key(key, at)
	if len(text) > maxSimpleKey {
		w.write(indent, "? ", text, "\n", indent, ":")
	} else {
		w.write(indent, text, ":")
	}
	w.block(v, at)
}

func (w *writer) blockItem(v any, at site) {
	w.write(spaces(at.column), "-")
	w.block(v, at)
}

func (w *writer) key(key string, at site) string {
	if w.json {
		return quoteDouble(key)
	}
	return quote(key, at.keys, at.style.quoting, at.inFlow)
}

// flow writes a value that needs no lines of its own.
func (w *writer) flow(v any, at site) {
	if at.wantsFlow(v) {
		at.spread = at.spread && at.example.observed != nil && at.example.observed.spread == always
	}
	switch v := v.(type) {
	case map[string]any:
		keys := at.place.keys(v)
		w.bracketed("{", "}", len(keys), at, func(i int, in site) { w.flowPair(keys[i], v[keys[i]], in.under(keys[i])) })
	case []any:
		w.bracketed("[", "]", len(v), at, func(i int, in site) { w.flow(v[i], in.asItem()) })
	case string:
		if w.json {
			w.write(quoteDouble(v))
		} else {
			w.write(quote(v, cmp.Or(chosenQuoting(at.example), at.quoting), at.style.quoting, at.inFlow))
		}
	default:
		w.write(atom(v))
	}
}

func (w *writer) flowPair(key string, v any, at site) {
	text := w.key(key, at)
	if len(text) > maxSimpleKey && !w.json {
		w.write("? ")
	}
	w.write(text, at.style.colon)
	w.flow(v, at)
}

func (w *writer) bracketed(opener, closer string, count int, at site, entry func(int, site)) {
	in := at.inside()
	in.inFlow = true
	first, between, last := "", at.style.separator(), ""
	switch {
	case count == 0:
	case at.spread:
		in.margin += at.style.unit
		first, between, last = "\n"+in.margin, ",\n"+in.margin, "\n"+at.margin
	case opener == "{" && at.style.padded == always:
		first, last = " ", " "
	}
	w.write(opener, first)
	for i := range count {
		if i > 0 {
			w.write(between)
		}
		entry(i, in)
	}
	w.write(last, closer)
}
