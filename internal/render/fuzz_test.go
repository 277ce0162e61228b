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
	c := &Context{Tool: object.Flux, Substitution: &Substitution{Variables: map[string]string{"b": "one"}}}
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

// FuzzScan stops short of kustomize, which might fetch what a faulty scan let through.
func FuzzScan(f *testing.F) {
	const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}"
	f.Add("resources: [a]\nnamePrefix: p-\npatches: [{path: b, target: {name: a}}]", manifest, "[{op: copy, from: /data, path: /data/k}]")
	f.Add("resources: [a]\nreplacements: [{path: b}]", manifest, "{source: {name: a}, targets: [{select: {name: a}, fieldPaths: [data.k]}]}")
	f.Add("transformers: [a]\ncrds: [b]\nconfigMapGenerator: [{name: a, files: [k=b]}]",
		"{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: b}", `{"A": {"Schema": {"properties": {"x": {"$ref": "A"}}}}}`)
	f.Fuzz(func(t *testing.T, kustomization, a, b string) {
		OutlineOf("kustomization.yaml", []byte(kustomization))
		s := newScan(flatFiles{"kustomization.yaml": kustomization, "a": a, "b": b}, nil, ".")
		err := withSchema(false, func() error {
			defer func() {
				if cause := recover(); cause != nil {
					t.Errorf("the scan panicked: %v", cause)
				}
			}()
			if s.walk(s.enter(nil, "", ".")) == nil {
				dissect(s)
			}
			return s.err
		})
		if fault, located := errors.AsType[*Error](err); err != nil && (!located || fault.File == "") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
