package render

import (
	"errors"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

func FuzzTokens(f *testing.F) {
	f.Add("a ${b:=${c}} $${d} ${e:1:2} ${f/x/y} $$ ${")
	s := &Substitution{Variables: map[string]string{"b": "one", "e": "three"}}
	f.Fuzz(func(t *testing.T, text string) {
		var joined strings.Builder
		for _, p := range split(text) {
			joined.WriteString(p.text)
		}
		if joined.String() != text {
			t.Errorf("the pieces of %q make %q", text, joined.String())
		}
		if got, err := s.expand(escape(text)); err != nil || got != text {
			t.Errorf("escaped, %q expands to %q, %v", text, got, err)
		}
		if _, err := s.expand(text); err != nil && !errors.Is(err, errSubstitution) {
			t.Errorf("the error may quote a value: %v", err)
		}
	})
}

// FuzzUnfinish checks that an edit of a text with tokens is refused, or substitutes to what is live.
func FuzzUnfinish(f *testing.F) {
	f.Add("a ${b} $${c} ${d:=x}\n${b}", "a one ${c} x $$ more\none")
	f.Add("a${b#\x00}", "c")
	c := &Context{Substitution: &Substitution{Variables: map[string]string{"b": "one"}}}
	f.Fuzz(func(t *testing.T, written, live string) {
		if template, found := TemplateOf(object.ID{Name: written}); found {
			template.MayYield(object.ID{Name: live})
		}
		want := object.Fields{"value": live}
		out, conflict := c.Unfinish(nil, object.Fields{"value": written}, want)
		if conflict != nil || written == live {
			return
		}
		if got, err := c.Finish(out); err != nil || !object.Equal(got, want) {
			t.Errorf("%q became %q, which gives %q and not %q: %v", written, out, got, live, err)
		}
	})
}
