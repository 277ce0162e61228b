// Package reach tells whether several clusters apply a folder, as far as the
// Kustomizations and Applications in the repository itself show that.
//
// Each cluster has a root: an applier's document that no other applier applies.
// All of one cluster's appliers lead up to it, so a folder that leads up to two is shared.
package reach

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// Reader returns the appliers among some documents.
type Reader func([]applier.Document) []applier.Declaration

// Index has the appliers of a repository. It reads them when they are first needed.
type Index struct {
	files      workspace.Files
	neighbours *kustomize.Neighbours
	reader     Reader
	// documents are those of appliers and their sources, by file. It is nil until it is needed.
	documents map[string][]applier.Document
	// declared is what they say, if known is set.
	declared []applier.Declaration
	known    bool
}

// New takes neighbours that are kept at the same commit as the index.
func New(files workspace.Files, neighbours *kustomize.Neighbours, reader Reader) *Index {
	return &Index{files: files, neighbours: neighbours, reader: reader}
}

// Move goes to other files, which differ in the changed paths.
func (x *Index) Move(files workspace.Files, changed []string) {
	x.files = files
	for i := 0; x.documents != nil && i < len(changed); i++ {
		x.known = x.known && x.documents[changed[i]] == nil
		delete(x.documents, changed[i])
		if entry, exists, err := workspace.Lookup(files, changed[i]); err != nil || exists && x.read(entry) != nil {
			x.documents, x.known = nil, false // all is read anew
		}
	}
}

func (x *Index) load() error {
	if x.documents == nil {
		entries, err := x.files.List(".")
		x.documents = map[string][]applier.Document{}
		for i := 0; err == nil && i < len(entries); i++ {
			err = x.read(entries[i])
		}
		if err != nil {
			x.documents = nil
			return fmt.Errorf("looking for the appliers of other clusters: %w", err)
		}
	}
	if !x.known {
		x.declared, x.known = x.reader(slices.Concat(slices.Collect(maps.Values(x.documents))...)), true
	}
	return nil
}

// read passes over what does not parse, which no applier could apply either.
func (x *Index) read(entry gitrepo.Entry) error {
	if entry.Kind != gitrepo.File || !source.IsManifestName(entry.Path) || entry.Size > workspace.MaxFileSize || build.IsKustomization(entry.Path) {
		return nil
	}
	kinds := []string{"Kustomization", "GitRepository", "ArtifactGenerator", "Application"}
	content, err := x.files.Read(entry.Path)
	// Parsing every manifest of a large repository would take seconds.
	if text, _, _ := yamledit.DecodeText(content); !slices.ContainsFunc(kinds, func(kind string) bool { return strings.Contains(text, kind) }) {
		return err
	}
	file, unparsed := yamledit.Parse(content)
	for i := 0; unparsed == nil && i < file.Len(); i++ {
		value, _ := file.Value(i)
		if doc := (&unstructured.Unstructured{Object: object.AsMap(value)}); slices.Contains(kinds, doc.GetKind()) {
			x.documents[entry.Path], x.known = append(x.documents[entry.Path], applier.Document{Unstructured: doc, File: entry.Path}), false
		}
	}
	return nil
}
