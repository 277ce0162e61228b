// Package reach tells whether several clusters apply a folder, as far as the
// Kustomizations and Applications in some repositories show that.
//
// Each cluster has a root: an applier's document that no other applier applies.
// All of one cluster's appliers lead up to it, so a folder that leads up to two is shared.
// A path that a repository does not spell out counts as every folder that it may be.
package reach

import (
	"fmt"
	"maps"
	"path"
	"regexp"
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
	// templates has what the templates of charts may make, by file.
	templates map[string][]applier.Declaration
	// patches are those that may move an applier, by the file that lists them.
	patches map[string][]patch
	// scripts are the files of Jsonnet.
	scripts map[string]*script
	// declared is what the documents, templates and scripts say, if known is set.
	declared []applier.Declaration
	known    bool
	// current is nil until it is needed.
	current *Map
}

// New takes neighbours that are kept at the same commit as the index.
func New(files workspace.Files, neighbours *kustomize.Neighbours, reader Reader) *Index {
	return &Index{files: files, neighbours: neighbours, reader: reader}
}

// Move goes to other files, which differ in the changed paths.
func (x *Index) Move(files workspace.Files, changed []string) {
	x.files = files
	for i := 0; x.documents != nil && i < len(changed); i++ {
		x.known = x.known && x.documents[changed[i]] == nil && x.templates[changed[i]] == nil && x.scripts[changed[i]] == nil
		if build.IsKustomization(changed[i]) {
			x.current = nil
		}
		delete(x.scripts, changed[i])
		delete(x.patches, changed[i])
		delete(x.documents, changed[i])
		delete(x.templates, changed[i])
		if entry, exists, err := workspace.Lookup(files, changed[i]); err != nil || exists && x.read(entry) != nil {
			x.documents, x.known = nil, false // all is read anew
		}
	}
}

func (x *Index) load() error {
	if x.documents == nil {
		entries, err := x.files.List(".")
		x.documents, x.templates, x.patches = map[string][]applier.Document{}, map[string][]applier.Declaration{}, map[string][]patch{}
		x.scripts = map[string]*script{}
		for i := 0; err == nil && i < len(entries); i++ {
			err = x.read(entries[i])
		}
		if err != nil {
			x.documents = nil
			return fmt.Errorf("looking for the appliers of other clusters: %w", err)
		}
	}
	if !x.known {
		x.current = nil
		x.declared, x.known = x.reader(slices.Concat(slices.Collect(maps.Values(x.documents))...)), true
		x.declared = append(x.declared, scripted(x.scripts)...)
		for _, made := range x.templates {
			x.declared = append(x.declared, made...)
		}
	}
	return nil
}

// These read a template, which is no YAML.
var (
	groupLine = regexp.MustCompile(`apiVersion:\W*(kustomize\.toolkit\.fluxcd|argoproj)\.io/`)
	kindLine  = regexp.MustCompile(`kind:\W*(Kustomization|Application|ApplicationSet)\b`)
	pathLine  = regexp.MustCompile(`(?m)^[\s-]*path:\s*["']?(.*?)["']?\s*( #.*)?$`)
)

// read passes over what does not parse, which no applier could apply either, unless it is a chart's template.
func (x *Index) read(entry gitrepo.Entry) error {
	chart, _, inChart := strings.Cut("./"+entry.Path, "/templates/")
	if entry.Kind != gitrepo.File || entry.Size > workspace.MaxFileSize || !inChart && !source.IsManifestName(entry.Path) && !isJsonnet(entry.Path) {
		return nil
	}
	content, err := x.files.Read(entry.Path)
	text, _, _ := yamledit.DecodeText(content)
	if isJsonnet(entry.Path) {
		x.scripts[entry.Path], x.known = readScript(text), false
		return err
	}
	// Parsing every manifest of a large repository would take seconds.
	hints := []string{"Kustomization", "GitRepository", "ArtifactGenerator", "Application", "repoURL", "targetRevision", "/spec/path", "/spec/ref", "/spec/source", "fieldPaths"}
	hinted := slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(text, hint) })
	if !hinted && (!build.IsKustomization(entry.Path) || !strings.Contains(text, "patches")) {
		return err
	}
	if inChart {
		if _, inChart, err = workspace.Lookup(x.files, path.Join(chart, "Chart.yaml")); inChart {
			// Whatever installs the chart reads its values.
			x.templates[entry.Path], x.known = templated(path.Join(chart, "values.yaml"), text), false
			return err
		}
	}
	file, unparsed := yamledit.Parse(content)
	for i := 0; unparsed == nil && i < file.Len(); i++ {
		value, _ := file.Value(i)
		if operations := object.AsList(value); operations != nil {
			value = object.Fields{"operations": operations}
		}
		doc := applier.Document{Unstructured: &unstructured.Unstructured{Object: object.AsMap(value)}, File: entry.Path}
		if hinted && (doc.GetKind() == "GitRepository" || doc.GetKind() == "ArtifactGenerator" || x.reader([]applier.Document{doc}) != nil) {
			x.documents[entry.Path], x.known = append(x.documents[entry.Path], doc), false
		}
		if patches := x.patchesOf(doc); patches != nil {
			x.patches[entry.Path] = append(x.patches[entry.Path], patches...)
		}
	}
	return err
}

// templated returns the appliers that a chart's template may make. They may take any folder, unless it says which.
func templated(file, text string) []applier.Declaration {
	if !groupLine.MatchString(text) || !kindLine.MatchString(text) {
		return nil
	}
	d := applier.Declaration{File: file, Name: applier.Unknown}
	for _, match := range pathLine.FindAllStringSubmatch(text, -1) {
		d.Folders = append(d.Folders, applier.Folder{Path: match[1]})
	}
	// The top of a repository has every cluster's root, and may be that of another repository.
	if d.Folders == nil || strings.Contains(text, "valueFiles") || slices.ContainsFunc(d.Folders, func(f applier.Folder) bool { return path.Join(".", f.Path) == "." }) {
		d.Folders = []applier.Folder{{Path: applier.Unknown}}
	}
	return []applier.Declaration{d}
}
