package jsonnet

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// These bound the work that a text can cause. Deeper brackets are read as if they were not there, and a longer run as if it had a comma.
const (
	maxDepth = 200
	maxRun   = 10_000
)

var lexeme = regexp.MustCompile(`(?s)//[^\n]*|#[^\n]*|/\*.*?\*/|\|\|\|.*?\|\|\||@'[^']*'|@"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\w+|\+?:+|[=!<>]=|\S`)

// token is a word, an operator, a string, or an opening bracket with what it holds between commas.
type token struct {
	text   string
	quoted bool
	parts  []tokens
}

type tokens []token

// parse takes any text, and returns what it imports too. An import becomes one word, so that it can name a function.
func parse(text string) (file token, imports []string) {
	open := []token{{text: "(", parts: []tokens{nil}}}
	for _, word := range lexeme.FindAllString(text, -1) {
		t := token{text: word}
		switch {
		case word[0] == '#' || strings.HasPrefix(word, "//") || strings.HasPrefix(word, "/*"):
			continue
		case word == ",":
			open[len(open)-1].parts = append(open[len(open)-1].parts, nil)
			continue
		case (word == "(" || word == "[" || word == "{") && len(open) < maxDepth:
			open = append(open, token{text: word, parts: []tokens{nil}})
			continue
		case (word == ")" || word == "]" || word == "}") && len(open) > 1:
			t, open = open[len(open)-1], open[:len(open)-1]
		case len(word) > 1 && strings.ContainsAny(word[:1], `'"@|`):
			t = token{text: strings.Trim(word, `'"@|`), quoted: true}
		case strings.HasSuffix(word, ":"):
			t.text = ":"
		}
		parts := open[len(open)-1].parts
		last := &parts[len(parts)-1]
		if n := len(*last) - 1; t.quoted && (last.is(n, "import") || last.is(n, "importstr")) {
			imports, *last, t = append(imports, t.text), (*last)[:n], token{text: importWord(t.text)}
		}
		if *last = append(*last, t); len(*last) == maxRun {
			open[len(open)-1].parts = append(open[len(open)-1].parts, nil)
		}
	}
	return open[0], imports
}

const importPrefix = "import "

func importWord(file string) string { return importPrefix + path.Base(file) }

func (ts tokens) is(i int, word string) bool {
	return i >= 0 && i < len(ts) && !ts[i].quoted && ts[i].text == word
}

func (ts tokens) index(word string) int {
	return slices.IndexFunc(ts, func(t token) bool { return !t.quoted && t.text == word })
}

// lastName returns the variable that the tokens end in, or with its dot the field. It is empty if they end in neither.
func (ts tokens) lastName() string {
	last := len(ts) - 1
	if last < 0 || ts[last].quoted || ts[last].parts != nil {
		return ""
	} else if ts.is(last-1, ".") {
		return "." + ts[last].text
	}
	return ts[last].text
}

// reference returns the last name, if the tokens only stand for that.
func (ts tokens) reference() string {
	if len(ts) > 1 && !ts.is(len(ts)-2, ".") || ts.index("+") >= 0 || ts.is(0, "if") {
		return ""
	}
	return ts.lastName()
}

// cut splits at the first of a word, if there is one.
func (ts tokens) cut(word string) (before, after tokens) {
	if i := ts.index(word); i >= 0 {
		return ts[:i], ts[i+1:]
	}
	return ts, nil
}

// statement splits at the semicolon that ends a binding. Those of the bindings within it do not.
func (ts tokens) statement() (value, rest tokens) {
	inner := 0
	for i := range ts {
		if ts.is(i, "local") || ts.is(i, "assert") {
			inner++
		} else if ts.is(i, ";") {
			if inner--; inner < 0 {
				return ts[:i], ts[i+1:]
			}
		}
	}
	return ts, nil
}
