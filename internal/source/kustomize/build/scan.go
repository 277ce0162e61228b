package build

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
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/workspace"
)

// scan walks a kustomization in the order in which kustomize will. It refuses
// whatever would make kustomize leave the process, gathers the files that it
// will need, and notes where each object comes from.
type scan struct {
	files           workspace.Files
	earlier, parsed map[string]parsedFile
	served          map[string][]byte
	result          *Result
	entered         int
	renderer        child.Renderer
	remotes         *Remotes
	// size, objects, visits and addresses are what the build has so far of each limit.
	size, objects, visits, addresses int
	// focus is the folder of the result's root.
	focus string
	// context is nil unless the build is an applier's.
	context *render.Context
	// noCharts is the builder's.
	noCharts string
	// secrets is set if kustomize's messages might quote a Secret.
	secrets   bool
	ownSchema bool
	// err is the first fault. Nothing more is resolved after it.
	err error
}

func (b *Builder) newScan(files workspace.Files, focus string) *scan {
	return &scan{
		files: b.Remotes.Beside(files), remotes: b.Remotes, earlier: b.parsed, parsed: map[string]parsedFile{}, served: map[string][]byte{},
		result: &Result{Inputs: Inputs{}}, focus: focus, renderer: b.renderer, noCharts: b.NoCharts,
	}
}

func (s *scan) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// refuse blames the first line of a layer that has the text.
func (s *scan) refuse(l *Layer, text, format string, args ...any) {
	e := &render.Error{File: cmp.Or(l.File, l.Dir), Reason: fmt.Sprintf(format, args...)}
	if at := bytes.Index(l.content, []byte(cmp.Or(l.addresses[text], text))); at >= 0 && text != "" {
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
		s.localize(top.added)
	}
	r := s.result
	r.Origins = s.layer(top, nil)
	r.root, r.fetches = cmp.Or(r.root, top), s.addresses > 0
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
		s.fail(&render.Error{File: dir, Reason: "there is no kustomization file; add one"})
	case len(found) > 1:
		s.fail(&render.Error{File: found[1].Path, Reason: fmt.Sprintf("the folder also has %s; remove one of the two", path.Base(found[0].Path))})
	case found[0].Kind != gitrepo.File:
		s.fail(&render.Error{File: found[0].Path, Reason: fmt.Sprintf("it is a %s, which Backflow does not follow; put the file in its place", found[0].Kind)})
	default:
		file := s.documents(found[0], Support)
		l := &Layer{Place: workspace.Place{File: found[0].Path}, Dir: dir, parent: parent, content: file.content}
		l.Document = max(0, slices.IndexFunc(file.values, func(v any) bool { return v != nil }))
		if s.decode(l); s.err == nil {
			return l
		}
	}
	return nil
}

// faultyField finds the field in the errors of encoding/json, which may also quote a value.
var faultyField = regexp.MustCompile(`unknown field "([\w-]{1,40})"|cannot unmarshal (\w+).*? struct field [\w.]*?(\w+) of type (\S+)`)

// typeRemedy takes the JSON type that a field has, and the Go type that it needs.
func typeRemedy(has, needs string) string {
	switch {
	case has == "string" && needs == "int64":
		return "must be a number; write it without quotes"
	case has == "string" && needs == "bool":
		return "must be true or false; write it without quotes"
	case needs == "string" && (has == "number" || has == "bool"):
		return "must be text; write it in quotes"
	case strings.HasPrefix(needs, "[]"):
		return "must be a list; begin each of its entries with a dash"
	}
	return "has the wrong type; correct it"
}

func (s *scan) decode(l *Layer) {
	k := &l.Spec
	if err := k.Unmarshal(l.content); err != nil {
		switch field := faultyField.FindStringSubmatch(err.Error()); {
		case field == nil:
			s.refuse(l, "", "it is not a valid kustomization; correct it")
		case field[1] != "":
			s.refuse(l, field[1], "kustomize has no field %s; correct or remove it", field[1])
		default:
			s.refuse(l, field[3]+":", "%s %s", field[3], typeRemedy(field[2], field[4]))
		}
		return
	}
	charts := len(k.HelmCharts)
	k.FixKustomization()
	if faults := k.EnforceFields(); len(faults) > 0 {
		s.refuse(l, "", "%s; correct it", faults[0])
	}
	l.listOnly = isListOnly(*k)
	l.ImagesAt, l.ReplicasAt = l.At("images"), l.At("replicas")
	l.takeCharts(charts)
	s.localize(l)
}

// layer adds a layer's origins to those that it is given, and transforms them all.
func (s *scan) layer(l *Layer, origins []*Origin) []*Origin {
	k := &l.Spec
	if l.Dir == s.focus && s.result.root == nil {
		s.result.root = l
	}
	for _, ref := range k.Resources {
		entry, found := s.resolve(l, ref, true)
		if found && entry.Kind == gitrepo.File {
			origins = append(origins, s.manifests(entry)...)
		} else if found {
			origins = append(origins, s.child(l, ref, entry.Path, types.KustomizationKind, nil)...)
		}
	}
	origins = s.generators(l, origins)
	for _, c := range l.charts {
		origins = append(origins, s.inflate(l, c)...)
	}
	origins = s.components(l, origins)
	if l.added != nil {
		origins = s.components(l.added, origins)
	}
	origins = s.standInForTransformers(l, origins)
	for _, ref := range slices.Concat(k.Configurations, k.Crds) {
		s.support(l, ref)
	}
	if ref, found := k.OpenAPI["path"]; found {
		s.support(l, ref)
	}
	s.ownSchema = s.ownSchema || len(k.OpenAPI) > 0
	s.transform(l, origins)
	s.serve(l)
	if s.result.Layers = append(s.result.Layers, l); l.added != nil {
		s.result.Layers = append(s.result.Layers, l.added)
	}
	return origins
}

func (s *scan) components(l *Layer, origins []*Origin) []*Origin {
	for _, ref := range l.Spec.Components {
		if entry, found := s.resolve(l, ref, true); found {
			origins = s.child(l, ref, entry.Path, types.ComponentKind, origins)
		}
	}
	return origins
}

func (s *scan) child(parent *Layer, ref, dir, kind string, origins []*Origin) []*Origin {
	l := s.enter(parent, ref, dir)
	if l == nil {
		return nil
	}
	if l.Spec.Kind != kind {
		s.refuse(parent, ref, "%s is a %s where a %s is needed; move the entry between resources and components", dir, l.Spec.Kind, kind)
	}
	l.Imposed = parent.Imposed
	return s.layer(l, origins)
}

func (s *scan) manifests(entry gitrepo.Entry) (origins []*Origin) {
	var add func(at workspace.Place, value any)
	add = func(at workspace.Place, value any) {
		fields, _ := value.(object.Fields)
		kind, _ := fields["kind"].(string)
		if items, listed := fields["items"]; listed && strings.HasSuffix(kind, "List") {
			list, _ := items.([]any)
			for i, item := range list {
				add(at.At("items", i), item)
			}
		} else if id, named := object.Identify(fields); named {
			s.vet(at.File, fields)
			origins = append(origins, s.newOrigin(at.File, id, at, fields))
		} else if value != nil && (fields == nil || len(fields) > 0) {
			s.fail(&render.Error{File: at.File, Reason: fmt.Sprintf("document %d needs apiVersion, kind and metadata.name; complete it", at.Document+1)})
		}
	}
	for i, value := range s.documents(entry, Resource).values {
		add(workspace.Place{File: entry.Path, Document: i}, value)
	}
	return origins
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
			s.fail(&render.Error{File: file, Reason: key + " has an empty key; name it"})
		}
	}
}
