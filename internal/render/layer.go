package render

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
)

// IsKustomization reports whether a file's name makes its folder a kustomization.
func IsKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// Place is a value in a YAML file.
type Place struct {
	File     string
	Document int
	// Path has the keys (string) and indexes (int) within the document.
	Path []any
}

// At returns the place of a value below p.
func (p Place) At(steps ...any) Place {
	p.Path = slices.Concat(p.Path, steps)
	return p
}

// Layer is one use of a kustomization or a component in a build. Those that an
// applier makes up have no file.
type Layer struct {
	Place
	Dir string
	// Spec has no deprecated fields. The old names of resources, images and env
	// files are folded in, and the others are kept beside it.
	Spec         types.Kustomization
	CommonLabels map[string]string
	// Outer layers transform whatever the root lists as a resource.
	Outer bool
	// Imposed layers are what the applier adds: its own settings, and its components.
	Imposed bool

	mergePatches []types.PatchStrategicMerge
	jsonPatches  []types.Patch
	listOnly     bool
	parent       *Layer
	added        *Layer
	content      []byte
}

// Rename returns the identity that the layer gives an object. It sets the
// namespace whether or not the kind has one.
func (l *Layer) Rename(id object.ID) object.ID {
	switch id.Kind {
	case "Namespace":
		if l.Spec.Namespace != "" {
			id.Name = l.Spec.Namespace
		}
	case "CustomResourceDefinition", "APIService":
	default:
		id.Name = l.Spec.NamePrefix + id.Name + l.Spec.NameSuffix
		if l.Spec.Namespace != "" {
			id.Namespace = l.Spec.Namespace
		}
	}
	return id
}

// Outline is what a kustomization refers to, known without building it.
type Outline struct {
	// Paths are the files and folders that it names, from the repository's root.
	Paths     []string
	Component bool
	// ListOnly is set if it gathers resources and changes nothing in them.
	ListOnly bool
}

// OutlineOf reads the kustomization file of that name, as far as it is valid.
func OutlineOf(name string, content []byte) Outline {
	var (
		k       types.Kustomization
		outline Outline
	)
	values, err := parse(content)
	if err != nil {
		return outline
	}
	if k.Unmarshal(content) == nil {
		k.FixKustomization()
		outline.Component, outline.ListOnly = k.Kind == types.ComponentKind, isListOnly(k)
	}
	// Any string may be a path, also in a field that this version does not know.
	var collect func(value any, key string)
	collect = func(value any, key string) {
		switch v := value.(type) {
		case string:
			if key == "files" {
				_, v = FileSource(v)
			}
			if v != "" && v != "." && !strings.Contains(v, "\n") {
				outline.Paths = append(outline.Paths, path.Join(path.Dir(name), v))
			}
		case []any:
			for _, item := range v {
				collect(item, key)
			}
		case object.Fields:
			for key, item := range v {
				if _, scalar := item.(string); !scalar || key == "path" || key == "env" {
					collect(item, key)
				}
			}
		}
	}
	collect(values, "")
	return outline
}

func isListOnly(k types.Kustomization) bool {
	return reflect.DeepEqual(k, types.Kustomization{TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources})
}

// FileSource splits an entry of a generator's files.
func FileSource(entry string) (key, file string) {
	if key, file, named := strings.Cut(entry, "="); named {
		return key, file
	}
	return path.Base(entry), entry
}
