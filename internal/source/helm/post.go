package helm

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/workspace"
)

// postRenderer runs and writes a release's patches as an overlay in a repository of its own, where what Helm
// renders is a shared base. So they are patches like any other, and only the objects that change are built again.
type postRenderer struct {
	rules    *object.Rules
	renderer child.Renderer

	work    *workspace.Workspace
	overlay *kustomize.Overlay
}

const (
	renderedFile      = "chart.yaml"
	kustomizationFile = "kustomization.yaml"
)

// open builds a state's steps, of which the last is the overlay.
func (p *postRenderer) open(s state) (err error) {
	var documents [][]byte
	named := map[object.ID]int{}
	for _, o := range s.render.Objects {
		named[o.ID]++
	}
	for _, o := range s.render.Objects {
		// A patch may be for a hook, but kustomize takes only one object of a name.
		if !o.IsHook() || named[o.ID] == 1 {
			text, _ := json.Marshal(o.Fields) // it was read from JSON
			documents = append(documents, text)
		}
	}
	files, dir := memory{renderedFile: bytes.Join(documents, []byte("\n---\n"))}, renderedFile
	for i := range max(1, len(s.steps())) {
		k := object.Fields{"resources": []any{"../" + dir}}
		if dir = strconv.Itoa(i); i < len(s.steps()) {
			maps.Copy(k, s.steps()[i])
		}
		files[path.Join(dir, kustomizationFile)], _ = yaml.Marshal(k)
	}
	if p.overlay != nil && p.overlay.Dir == dir && !p.isWritten() {
		err = p.work.Move(files, nil)
		_, refreshErr := p.overlay.Refresh([]string{renderedFile})
		err = errors.Join(err, refreshErr)
	} else if p.work, err = workspace.New(files, dir); err == nil {
		target := &source.Target{Path: dir, Namespace: s.Namespace, Rules: p.rules, Renderer: p.renderer, Work: p.work}
		p.overlay, err = kustomize.Open(target, kustomize.NewNeighbours(p.work), kustomize.Unit{Dir: dir})
	}
	if err == nil && p.overlay.Broken() != nil {
		// kustomize's words may quote a value, and name files that nobody has.
		return errors.New("its post-renderers do not apply to what the chart renders; correct their patches")
	}
	return err
}

func (p *postRenderer) isWritten() bool {
	changes, _ := p.work.Changes() // reading memory does not fail
	return len(changes) > 0
}

func (p *postRenderer) render(s state) (prove.Objects, error) {
	if err := p.open(s); err != nil {
		return nil, err
	}
	objects := prove.Objects{}
	for _, key := range p.overlay.Objects() {
		if m := p.find(s, key); m != nil && !(chart.Object{Fields: m.Built}).IsHook() {
			objects[key] = m.Built
		}
	}
	return objects, nil
}

func (p *postRenderer) find(s state, key object.ID) *source.Manifest {
	if key.Namespace == "" {
		key.Namespace = s.Namespace
	}
	m, _ := p.overlay.Find(key)
	return m
}

// steps returns a state's, with what was written into the overlay. A post-renderer has no files, so each patch is inlined.
func (p *postRenderer) steps(s state) []object.Fields {
	text := func(name any) []byte {
		content, _ := p.work.Read(path.Join(p.overlay.Dir, name.(string))) // it was just built
		return content
	}
	k := parse(text(kustomizationFile))
	for _, item := range object.AsList(k["patches"]) {
		if entry := object.AsMap(item); entry["path"] != nil {
			entry["patch"] = inlined(text(entry["path"]))
			delete(entry, "path")
			addTarget(entry)
		}
	}
	// What has to come after the images takes a step of its own.
	var last []any
	for _, name := range object.AsList(k["transformers"]) {
		transformer := parse(text(name))
		last = append(last, addTarget(object.Fields{"patch": transformer["patch"], "target": transformer["target"]}))
	}
	delete(k, "resources")
	delete(k, "transformers")
	steps := slices.Clone(s.steps()[:max(0, len(s.steps())-1)])
	if len(k) > 0 {
		steps = append(steps, k)
	}
	if len(last) > 0 {
		steps = append(steps, object.Fields{"patches": last})
	}
	return steps
}

// inlined returns a patch that means the same after kustomize has trimmed it.
func inlined(patch []byte) string {
	whole, _ := yaml.YAMLToJSON(patch) // it was just built
	if trimmed, _ := yaml.YAMLToJSON(bytes.TrimSpace(patch)); !bytes.Equal(whole, trimmed) {
		return string(patch) + "# Without this line, kustomize would drop the newline above.\n"
	}
	return string(patch)
}

// addTarget keeps a patch from failing the whole release once the chart no longer renders its object.
func addTarget(entry object.Fields) object.Fields {
	if entry["target"] == nil {
		id, _ := object.Identify(parse([]byte(entry["patch"].(string))))
		entry["target"] = object.Fields{"kind": id.Kind, "name": id.Name}
	}
	return entry
}

// parse is for YAML that is known to be valid.
func parse(text []byte) (fields object.Fields) {
	data, _ := yaml.YAMLToJSON(text)
	_ = utiljson.Unmarshal(data, &fields)
	return fields
}

// memory is files by their paths.
type memory map[string][]byte

func (m memory) Stat(name string) (gitrepo.Entry, error) {
	switch below, _ := m.List(name); {
	case len(below) == 0:
		return gitrepo.Entry{}, fs.ErrNotExist
	case below[0].Path == name:
		return below[0], nil
	}
	return gitrepo.Entry{Path: name, Kind: gitrepo.Dir}, nil
}

func (m memory) List(dir string) (entries []gitrepo.Entry, _ error) {
	for name, content := range m {
		if workspace.Within(dir, name) {
			entries = append(entries, gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(content))})
		}
	}
	return entries, nil
}

func (m memory) Read(name string) ([]byte, error) {
	if content, found := m[name]; found {
		return content, nil
	}
	return nil, fs.ErrNotExist
}
