package jsonnet

import (
	"strings"
	"testing"
)

const source = "{ repoURL: 'argoproj', path: a }"

func read(text string) { Declared([]string{"main.jsonnet"}, func(string) string { return text }) }

func FuzzDeclared(f *testing.F) {
	f.Add("local f(a, b='x') = [{ spec: { path: '%s/%(c)s' % [a] } } for c in b]; f(if x then 'argoproj' else $.y) + x.source.withPath(z)")
	f.Add("local a = a + a; " + source)
	f.Fuzz(func(_ *testing.T, text string) { read(text) })
}

func TestReadingEnds(*testing.T) {
	read("local a = 'x';" + strings.Repeat("local a = a + a + 'y';", 60) + source)
	read(strings.Repeat("function(a) ", 5000) + strings.Repeat("[", 5000) + source + strings.Repeat("]", 5000))
	read(strings.Repeat("local a = ", 20_000) + source)
}
