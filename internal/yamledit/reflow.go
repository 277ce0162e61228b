package yamledit

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// A scalar that is folded over lines, or that has escapes, can spell its value
// in many ways. To keep its author's, old and new value are cut into words and
// gaps, and those that survive keep their old text. That is a guess, so the
// parser has the last word on each result.

// tokenize cuts s into runs of whitespace and runs of anything else.
func tokenize(s string) []string {
	var tokens []string
	for start, i := 0, 1; i <= len(s); i++ {
		if i == len(s) || isSpace(s[i]) != isSpace(s[start]) {
			tokens, start = append(tokens, s[start:i]), i
		}
	}
	return tokens
}

// unit returns the length of the first character or escape of text, and
// whether it stands for whitespace or for nothing.
func unit(text string, q quoting) (length int, blank bool) {
	switch {
	case q == single && strings.HasPrefix(text, "''"):
		return 2, false
	case q != double || text[0] != '\\' || len(text) < 2:
		_, length = utf8.DecodeRuneInString(text)
		return length, isSpace(text[0])
	}
	digits := 0
	if i := strings.IndexByte("xuU", text[1]); i >= 0 {
		digits = 2 << i
	}
	length = min(2+digits, len(text))
	code, err := strconv.ParseUint(text[2:length], 16, 32)
	if err != nil {
		return length, strings.IndexByte("nrt \t\n", text[1]) >= 0
	}
	if code >= 0xd800 && code < 0xdc00 {
		length = min(2*length, len(text)) // a surrogate pair
	}
	return length, code <= ' ' && isSpace(byte(code))
}

// spellings returns the part of text that spells each token.
func spellings(text string, tokens []string, q quoting) []string {
	out := make([]string, len(tokens))
	at := 0
	skipBlanks := func() {
		for at < len(text) {
			length, blank := unit(text[at:], q)
			if !blank {
				return
			}
			at += length
		}
	}
	for i, token := range tokens {
		start := at
		if isSpace(token[0]) {
			skipBlanks()
		} else {
			for range token {
				if skipBlanks(); at < len(text) {
					length, _ := unit(text[at:], q)
					at += length
				}
			}
		}
		out[i] = text[start:at]
	}
	return out
}

// respellWords returns text, which spells old, changed to spell want. spell
// gives the text of a new token, and is told the text so far.
func respellWords(text, old, want string, q quoting, spell func(token, before string) string) string {
	before, after := tokenize(old), tokenize(want)
	spelled := spellings(text, before, q)
	var out strings.Builder
	for i, from := range alignWords(before, after) {
		if from >= 0 {
			out.WriteString(spelled[from])
		} else {
			out.WriteString(spell(after[i], out.String()))
		}
	}
	return out.String()
}

// alignWords aligns the words, and gives each the gap it had before it, or
// failing that after it. Gaps are too much alike to be aligned themselves.
func alignWords(before, after []string) []int {
	words := func(tokens []string) (list []string, first int) {
		if len(tokens) > 0 && isSpace(tokens[0][0]) {
			first = 1
		}
		for i := first; i < len(tokens); i += 2 {
			list = append(list, tokens[i])
		}
		return list, first
	}
	a, aFirst := words(before)
	b, bFirst := words(after)
	from := unmatched(len(after))
	for j, i := range align(a, b) {
		if i >= 0 {
			from[bFirst+2*j] = aFirst + 2*i
		}
	}
	used := make([]bool, len(before))
	for _, side := range []int{1, -1} {
		for j, token := range after {
			if from[j] >= 0 || !isSpace(token[0]) || j+side < 0 || j+side >= len(after) || from[j+side] < 0 {
				continue
			}
			if i := from[j+side] - side; i >= 0 && i < len(before) && !used[i] && before[i] == token {
				from[j], used[i] = i, true
			}
		}
	}
	return from
}

// foldedGap spells whitespace where a single line end reads as a space.
func foldedGap(gap, indent string, folds bool) string {
	last := strings.LastIndexByte(gap, '\n')
	if last < 0 {
		return gap
	}
	lines := strings.Split(gap[:last], "\n")
	for i, line := range lines[1:] {
		if line != "" {
			lines[i+1] = indent + line
		}
	}
	if folds {
		lines = append(lines, "")
	}
	return strings.Join(lines, "\n") + "\n" + indent + gap[last+1:]
}

// refold returns the lines of a > block that holds want, or "" if it finds none.
func refold(text, old, want string, column int, chomp chomping) string {
	indent := spaces(column)
	oldCore, core := strings.Trim(old, "\n"), strings.Trim(want, "\n")
	lead := len(want) - len(strings.TrimLeft(want, "\n"))
	trail := max(len(want)-len(core)-lead, 1)
	text = strings.TrimRight(text, "\n")
	start := min(lineStart(text, len(text)-len(strings.TrimLeft(text, " \n")))+column, len(text))
	spell := func(token, before string) string {
		if !strings.Contains(token, "\n") {
			return token
		}
		line := before[lineStart(before, len(before)):]
		if len(line) < len(before) {
			line = strings.TrimPrefix(line, indent)
		}
		// Line ends next to a line that is indented further are not folded.
		return foldedGap(token, indent, line != "" && !isSpace(line[0]) && strings.HasSuffix(token, "\n"))
	}
	header := ">" + blockHeader{chomp: chomp, indent: 1}.String() + "\n"
	for _, model := range []string{oldCore, ""} {
		body := strings.Repeat("\n", lead) + indent + respellWords(text[start:], model, core, folded, spell) + strings.Repeat("\n", trail)
		if (source{text: indent[1:] + "- " + header + body}).reads([]any{want}) {
			return body
		}
	}
	return ""
}

// reflow returns the plain or quoted scalar n changed to spell want with its
// old line breaks and escapes, if it has any and that can be done.
func (e *editor) reflow(n *node, want string, inFlow bool) (string, bool) {
	text, marks := e.text[n.body:n.end], ""
	old, isString := n.value.(string)
	if !isString || !strings.Contains(text, "\n") && (n.quoting != double || !strings.Contains(text, `\`)) {
		return "", false
	}
	if n.quoting.isQuoted() {
		text, marks = text[1:len(text)-1], string(n.quoting)
	} else if !canBePlain(strings.ReplaceAll(want, "\n", " "), inFlow) {
		return "", false
	}
	if n.quoting != double && !allPrintable(want, "\n\t") {
		return "", false
	}
	indent := ""
	if n.quoting != double {
		if indent = margin(e.text, n.end); indent == "" {
			indent = margin(e.text, n.body) + "  "
		}
	}
	text = marks + respellWords(text, old, want, n.quoting, func(token, _ string) string {
		switch n.quoting {
		case double:
			return escape(token)
		case single:
			token = strings.ReplaceAll(token, "'", "''")
		default:
		}
		return foldedGap(token, indent, true)
	}) + marks
	probe := source{text: "- " + text + "\n"}
	if e.json {
		probe = source{text: "[" + text + "]", json: true}
	}
	return text, probe.reads([]any{want})
}
