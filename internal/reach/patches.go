package reach

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// patcher is the folder of a kustomization, or the file and the name of a Flux Kustomization.
type patcher struct{ at, name string }

// patch is an entry in a list of them. What it sets is in a file, or else inline.
type patch struct {
	by     patcher
	file   string
	inline []applier.Declaration
	// target is empty if the patch itself says what it is for.
	target object.Fields
}

// patchesOf returns those of a kustomization or of a Flux Kustomization.
func (x *Index) patchesOf(doc applier.Document) (all []patch) {
	by, entries := patcher{doc.File, doc.GetName()}, object.AsList(object.AsMap(doc.Object["spec"])["patches"])
	if build.IsKustomization(doc.File) {
		by, entries = patcher{at: path.Dir(doc.File)}, slices.Concat(object.AsList(doc.Object["patches"]), object.AsList(doc.Object["patchesJson6902"]))
		for _, file := range object.AsList(doc.Object["patchesStrategicMerge"]) {
			entries = append(entries, object.Fields{"path": file})
		}
	}
	for _, entry := range entries {
		fields := object.AsMap(entry)
		p := patch{by: by, file: doc.File, target: object.AsMap(fields["target"])}
		if file, named := fields["path"].(string); named {
			p.file = path.Join(path.Dir(doc.File), file)
		} else if p.inline = x.reader([]applier.Document{{Unstructured: &unstructured.Unstructured{Object: fields}, File: doc.File}}); p.inline == nil {
			continue
		}
		all = append(all, p)
	}
	return all
}

// addPatch notes one that surely sets a path. One that selects by labels or by a pattern may miss, so the old path still counts.
func (m *Map) addPatch(p patch, byFile map[string][]applier.Declaration) {
	if p.inline == nil {
		p.inline = byFile[p.file]
	}
	for _, d := range p.inline {
		p := p
		if len(p.target) == 0 {
			p.target = object.Fields{"kind": d.Kind, "namespace": d.Namespace, "name": d.Name}
		}
		// A patch that has no path reads as one of the top folder.
		setsPath := len(d.Folders) > 0 && path.Join(".", d.Folders[0].Path) != "."
		if name, _ := p.target["name"].(string); setsPath && !isUnknown(name) && p.target["labelSelector"] == nil && p.target["annotationSelector"] == nil {
			m.patches[name] = append(m.patches[name], p)
		}
	}
}

// movers returns what gives an applier another path than its document has. A patch leaves an applier's other sources as they are.
func (m *Map) movers(d *applier.Declaration) (all []patcher) {
	patches := m.patches[d.Name]
	if d.Name == "" || slices.ContainsFunc(d.Folders, func(f applier.Folder) bool { return f.Path != d.Folders[0].Path || f.Reads != nil }) {
		return nil
	}
	for _, p := range patches {
		fits := func(key, value string) bool { return p.target[key] == nil || p.target[key] == value }
		isOwn := slices.ContainsFunc(patches, func(other patch) bool { return other.by == p.by && other.file == d.File })
		if fits("kind", d.Kind) && fits("namespace", d.Namespace) && !isOwn {
			all = append(all, p.by)
		}
	}
	return all
}
