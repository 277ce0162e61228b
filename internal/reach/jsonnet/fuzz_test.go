package jsonnet

import (
	"strings"
	"testing"
)

func FuzzDeclared(f *testing.F) {
	const source = "{ repoURL: 'argoproj', path: a }"
	f.Add("local f(a, b='x') = [{ spec: { path: '%s/%(c)s' % [a] } } for c in b]; f(if x then 'argoproj' else $.y) + x.source.withPath(z)")
	f.Add("local a = a + a; " + source)
	f.Add("local a = 'x';" + strings.Repeat("local a = a + a + 'y';", 60) + source)
	f.Add(strings.Repeat("function(a) ", 5000) + strings.Repeat("[", 5000) + source + strings.Repeat("]", 5000))
	f.Fuzz(func(_ *testing.T, text string) {
		Declared([]string{"main.jsonnet"}, func(string) string { return text })
	})
}
