package render

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/gitrepo"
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

// flatFiles is a repository with no folders.
type flatFiles map[string]string

func (f flatFiles) Read(name string) ([]byte, error) { return []byte(f[name]), nil }

func (f flatFiles) Stat(name string) (gitrepo.Entry, error) {
	if content, found := f[name]; found {
		return gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(content))}, nil
	}
	return gitrepo.Entry{}, fs.ErrNotExist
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
			return s.walk(s.enter(nil, "", "."))
		})
		if fault, located := errors.AsType[*Error](err); err != nil && (!located || fault.File == "") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
