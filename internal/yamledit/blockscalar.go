package yamledit

import (
	"strconv"
	"strings"
)

// chomping says what becomes of a block scalar's final line ends.
type chomping string

const (
	clip  chomping = ""
	strip chomping = "-"
	keep  chomping = "+"
)

// blockHeader is what follows a block scalar's | or >.
type blockHeader struct {
	chomp  chomping
	indent int // 0 if the first line decides
	end    int
}

func blockHeaderAt(text string, at int) blockHeader {
	h := blockHeader{end: at + 1}
	for ; h.end < len(text); h.end++ {
		switch c := text[h.end]; {
		case c == '-' || c == '+':
			h.chomp = chomping(c)
		case c >= '1' && c <= '9':
			h.indent = int(c - '0')
		default:
			return h
		}
	}
	return h
}

func (h blockHeader) String() string {
	if h.indent == 0 {
		return string(h.chomp)
	}
	return strconv.Itoa(h.indent) + string(h.chomp)
}

// blockExtent returns the column of the lines of the block scalar at at, and
// the offset after the last line that is part of its value.
func blockExtent(text string, at, parent int) (column, end int) {
	h := blockHeaderAt(text, at)
	end = nextLine(text, at)
	column = max(parent, 0) + h.indent
	if h.indent == 0 {
		column = max(parent+1, 1)
		for line := range strings.Lines(text[end:]) {
			column = max(column, leadingSpaces(line))
			if strings.TrimLeft(line, " ") != "\n" {
				break
			}
		}
	}
	next := end
	for line := range strings.Lines(text[end:]) {
		indent := leadingSpaces(line)
		empty := indent <= column && line[indent:] == "\n"
		if !empty && indent < column {
			break
		}
		if next += len(line); !empty || h.chomp == keep {
			end = next
		}
	}
	return column, end
}

// openBlock describes a block scalar that the next lines could run into.
type openBlock struct {
	column int // 0 if there is none
	chomp  chomping
}

func (b openBlock) needsLineEnd() bool { return b.column > 0 && b.chomp != strip }

// canBeBlock reports whether a block scalar can hold s.
func canBeBlock(s string) bool { return !isBlank(s) && allPrintable(s, "\n\t") }

// headerFor returns the header that s needs when its lines are step deeper
// than their parent.
func headerFor(s string, step int) blockHeader {
	var h blockHeader
	if !strings.HasSuffix(s, "\n") {
		h.chomp = strip
	} else if strings.HasSuffix(s, "\n\n") {
		h.chomp = keep
	}
	if first := strings.TrimLeft(s, "\n")[0]; first == ' ' || first == '\t' {
		h.indent = step
	}
	return h
}

func blockLines(s string) []string { return strings.Split(strings.TrimSuffix(s, "\n"), "\n") }

// literal writes a new | block, from the space before its header on.
func (w *writer) literal(s string, at site) {
	step := min(at.style.mapStep, 9)
	if at.item {
		step = min(at.style.dashStep, 9)
	}
	h := headerFor(s, step)
	w.write(" |", h.String(), at.comment, "\n")
	indent := spaces(at.column + step)
	for _, line := range blockLines(s) {
		if line != "" {
			w.write(indent, line)
		}
		w.write("\n")
	}
	w.open = openBlock{column: len(indent), chomp: h.chomp}
}

// blockScalar rewrites the block scalar n, from its header on, to hold want.
// Lines that stay keep their bytes. parent is the column of its key or dash.
func (e *editor) blockScalar(n *node, want string, parent int) {
	old, _ := n.value.(string)
	was := blockHeaderAt(e.text, n.body)
	column := n.column
	h := headerFor(want, column-max(parent, 0))
	if was.indent > 0 {
		h.indent = was.indent
	} else if h.indent > 9 || isBlank(old) {
		column = max(parent, 0) + 2
		h = headerFor(want, 2)
	}
	if was.chomp == keep && h.chomp == clip {
		h.chomp = keep
	}
	indicators := h.String()
	if h.chomp == was.chomp && h.indent == was.indent {
		indicators = e.text[n.body+1 : was.end]
	}
	first := nextLine(e.text, n.body)
	q, body := n.quoting, ""
	if q == folded && column == n.column {
		body = refold(e.text[first:n.end], old, want, column, h.chomp)
	}
	if body == "" {
		q, body = literal, relist(e.text[first:n.end], want, column)
	}
	e.write(string(q), indicators, e.text[was.end:first], body)
	e.open = openBlock{column: column, chomp: h.chomp}
}

// relist returns the lines of a | block that holds want. Empty lines that were
// in old keep whatever indentation they had.
func relist(old, want string, column int) string {
	indent := spaces(column)
	raw, lines := blockLines(old), blockLines(want)
	before := make([]string, len(raw))
	for i, line := range raw {
		before[i] = line[min(leadingSpaces(line), column):]
	}
	var out strings.Builder
	for i, from := range align(before, lines) {
		if lines[i] != "" {
			out.WriteString(indent + lines[i])
		} else if from >= 0 {
			out.WriteString(raw[from])
		}
		out.WriteByte('\n')
	}
	return out.String()
}
