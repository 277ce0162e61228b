package build

import (
	"errors"
	"io/fs"
	"testing"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/render"
)

// FuzzScan stops short of kustomize, which might fetch what a faulty scan let through.
func FuzzScan(f *testing.F) {
	const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}"
	f.Add("resources: [a]\nnamePrefix: p-\npatches: [{path: b, target: {name: a}}]", manifest, "[{op: copy, from: /data, path: /data/k}]")
	f.Add("resources: [a]\nreplacements: [{path: b}]", manifest, "{source: {name: a}, targets: [{select: {name: a}, fieldPaths: [data.k]}]}")
	f.Add("transformers: [a]\ncrds: [b]\nconfigMapGenerator: [{name: a, files: [k=b]}]",
		"{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: b}", `{"A": {"Schema": {"properties": {"x": {"$ref": "A"}}}}}`)
	f.Fuzz(func(t *testing.T, kustomization, a, b string) {
		OutlineOf("kustomization.yaml", []byte(kustomization))
		s := NewBuilder(nil).newScan(flatFiles{"kustomization.yaml": kustomization, "a": a, "b": b}, ".")
		err := s.walk(s.enter(nil, "", "."))
		if err == nil {
			partitionOf(s)
		}
		if fault, located := errors.AsType[*render.Error](err); err != nil && (!located || fault.File == "") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}

// flatFiles is a repository with no folders.
type flatFiles map[string]string

func (f flatFiles) Read(name string) ([]byte, error) { return []byte(f[name]), nil }

func (f flatFiles) List(string) ([]gitrepo.Entry, error) { return nil, errors.ErrUnsupported }

func (f flatFiles) Stat(name string) (gitrepo.Entry, error) {
	if content, found := f[name]; found {
		return gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(content))}, nil
	}
	return gitrepo.Entry{}, fs.ErrNotExist
}
