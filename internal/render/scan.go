package render

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
)

// scan walks a kustomization in the order in which kustomize will. It refuses
// whatever would make kustomize leave the process, gathers the files that it
// will need, and notes where each object comes from.
type scan struct {
	files           Files
	earlier, parsed map[string]parsedFile
	served          map[string][]byte
	result          *Result
	entered         int
	spent           budget
	// focus is the folder of the result's root.
	focus string
	// context is nil unless the build is an applier's.
	context *Context
	// secrets is set if kustomize's messages might quote a Secret.
	secrets   bool
	ownSchema bool
	// err is the first fault. Nothing more is resolved after it.
	err error
}

func newScan(files Files, earlier map[string]parsedFile, focus string) *scan {
	return &scan{
		files: files, earlier: earlier, parsed: map[string]parsedFile{}, served: map[string][]byte{},
		result: &Result{Inputs: Inputs{}}, focus: focus, spent: budget{grown: map[*Source][]growth{}},
	}
}

func (s *scan) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// refuse blames the first line of a layer that has the text.
func (s *scan) refuse(l *Layer, text, format string, args ...any) {
	e := &Error{File: cmp.Or(l.File, l.Dir), Reason: fmt.Sprintf(format, args...)}
	if at := bytes.Index(l.content, []byte(text)); at >= 0 && text != "" {
		e.Line = 1 + bytes.Count(l.content[:at], []byte("\n"))
	}
	s.fail(e)
}

func (s *scan) walk(top *Layer) error {
	if top == nil {
		return s.err
	}
	if s.context != nil {
		s.impose(top)
	}
	r := s.result
	r.Sources = s.layer(top, nil)
	r.root = cmp.Or(r.root, top)
	for l := r.root; l != nil; l = l.parent {
		l.Outer = true
	}
	for _, l := range slices.Backward(r.Layers) {
		l.Outer = l.Outer || l.Spec.Kind == types.ComponentKind && l.parent.Outer
	}
	return s.err
}

func (s *scan) seekKustomization(dir string) (found []gitrepo.Entry) {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if entry, exists := s.stat(path.Join(dir, name)); exists && entry.Kind != gitrepo.Dir {
			found = append(found, entry)
		}
	}
	return found
}

// enter reads the kustomization in dir, which its parent refers to as ref.
func (s *scan) enter(parent *Layer, ref, dir string) *Layer {
	for above := parent; above != nil; above = above.parent {
		if above.Dir == dir {
			s.refuse(parent, ref, "%s includes itself in a cycle; remove the entry", dir)
		}
	}
	if s.entered++; s.entered > maxLayers {
		s.refuse(parent, ref, "the build includes more than %d kustomizations; split it", maxLayers)
	}
	found := s.seekKustomization(dir)
	switch {
	case s.err != nil:
	case len(found) == 0 && parent != nil:
		s.refuse(parent, ref, "%s has no kustomization file; add one, or list its files", dir)
	case len(found) == 0:
		s.fail(&Error{File: dir, Reason: "there is no kustomization file; add one"})
	case len(found) > 1:
		s.fail(&Error{File: found[1].Path, Reason: fmt.Sprintf("the folder also has %s; remove one of the two", path.Base(found[0].Path))})
	case found[0].Kind != gitrepo.File:
		s.fail(&Error{File: found[0].Path, Reason: fmt.Sprintf("it is a %s, which Backflow does not follow; put the file in its place", found[0].Kind)})
	default:
		file := s.documents(found[0], Support)
		l := &Layer{Place: Place{File: found[0].Path}, Dir: dir, parent: parent, content: file.content}
		l.Document = max(0, slices.IndexFunc(file.values, func(v any) bool { return v != nil }))
		if s.decode(l); s.err == nil {
			return l
		}
	}
	return nil
}

// faultyField finds the field in the errors of encoding/json, which may also quote a value.
var faultyField = regexp.MustCompile(`unknown field "([\w-]{1,40})"|struct field [\w.]*?(\w+) of type`)

func (s *scan) decode(l *Layer) {
	k := &l.Spec
	if err := k.Unmarshal(l.content); err != nil {
		switch field := faultyField.FindStringSubmatch(err.Error()); {
		case field == nil:
			s.refuse(l, "", "it is not a valid kustomization; correct it")
		case field[1] != "":
			s.refuse(l, field[1], "kustomize has no field %s; correct or remove it", field[1])
		default:
			s.refuse(l, field[2]+":", "%s has the wrong type; correct it, with quotes if it is a string", field[2])
		}
		return
	}
	k.FixKustomization()
	if faults := k.EnforceFields(); len(faults) > 0 {
		s.refuse(l, "", "%s; correct it", faults[0])
	}
	if len(k.HelmCharts) > 0 {
		s.refuse(l, "helmChart", "it inflates a Helm chart, and Backflow runs no program; commit the chart's output, or use a HelmRelease")
	}
	l.listOnly = isListOnly(*k)
	s.takeDeprecated(l)
}

//nolint:staticcheck // folders still have these fields
func (s *scan) takeDeprecated(l *Layer) {
	k := &l.Spec
	if len(k.Vars) > 0 {
		s.refuse(l, "vars:", "Backflow does not build vars, which kustomize has deprecated; turn them into replacements with `kustomize edit fix --vars`")
	}
	l.CommonLabels, l.mergePatches, l.jsonPatches = k.CommonLabels, k.PatchesStrategicMerge, k.PatchesJson6902
	k.CommonLabels, k.PatchesStrategicMerge, k.PatchesJson6902, k.Vars = nil, nil, nil, nil
}

// layer adds a layer's sources to those that it is given, and transforms them all.
func (s *scan) layer(l *Layer, sources []*Source) []*Source {
	k := &l.Spec
	if l.Dir == s.focus && s.result.root == nil {
		s.result.root = l
	}
	for _, ref := range k.Resources {
		entry, found := s.resolve(l, ref, true)
		if found && entry.Kind == gitrepo.File {
			sources = append(sources, s.manifests(entry)...)
		} else if found {
			sources = append(sources, s.child(l, ref, entry.Path, types.KustomizationKind, nil)...)
		}
	}
	sources = s.generators(l, sources)
	sources = s.components(l, sources)
	if l.added != nil {
		sources = s.components(l.added, sources)
	}
	for _, ref := range k.Configurations {
		s.support(l, ref)
	}
	for _, ref := range k.Crds {
		s.definitions(l, ref, loopingType)
	}
	if ref, found := k.OpenAPI["path"]; found {
		s.definitions(l, ref, loopingReference)
	}
	s.ownSchema = s.ownSchema || len(k.OpenAPI) > 0
	s.transform(l, sources)
	s.serve(l)
	if s.result.Layers = append(s.result.Layers, l); l.added != nil {
		s.result.Layers = append(s.result.Layers, l.added)
	}
	return sources
}

func (s *scan) components(l *Layer, sources []*Source) []*Source {
	for _, ref := range l.Spec.Components {
		if entry, found := s.resolve(l, ref, true); found {
			sources = s.child(l, ref, entry.Path, types.ComponentKind, sources)
		}
	}
	return sources
}

func (s *scan) child(parent *Layer, ref, dir, kind string, sources []*Source) []*Source {
	l := s.enter(parent, ref, dir)
	if l == nil {
		return nil
	}
	if l.Spec.Kind != kind {
		s.refuse(parent, ref, "%s is a %s where a %s is needed; move the entry between resources and components", dir, l.Spec.Kind, kind)
	}
	l.Imposed = parent.Imposed
	return s.layer(l, sources)
}

func (s *scan) manifests(entry gitrepo.Entry) (sources []*Source) {
	var add func(at Place, value any)
	add = func(at Place, value any) {
		fields, _ := value.(object.Fields)
		kind, _ := fields["kind"].(string)
		if items, listed := fields["items"]; listed && strings.HasSuffix(kind, "List") {
			list, _ := items.([]any)
			for i, item := range list {
				add(at.At("items", i), item)
			}
		} else if id, named := object.Identify(fields); named {
			s.vet(at.File, fields)
			sources = append(sources, newSource(id, at, fields))
			s.workOnObject(at.File, sources[len(sources)-1])
		} else if value != nil && (!isMap(value) || len(fields) > 0) {
			s.fail(&Error{File: at.File, Reason: fmt.Sprintf("document %d needs apiVersion, kind and metadata.name; complete it", at.Document+1)})
		}
	}
	for i, value := range s.documents(entry, Resource).values {
		add(Place{File: entry.Path, Document: i}, value)
	}
	return sources
}

// vet looks at a manifest or a strategic merge patch.
func (s *scan) vet(file string, fields object.Fields) {
	s.secrets = s.secrets || fields["kind"] == "Secret"
	if fields["kind"] != "Secret" && fields["kind"] != "ConfigMap" {
		return
	}
	for _, key := range []string{"data", "binaryData", "stringData"} {
		data, _ := fields[key].(object.Fields)
		if _, found := data[""]; found { // kustomize ends the process when it merges one
			s.fail(&Error{File: file, Reason: key + " has an empty key; name it"})
		}
	}
}
