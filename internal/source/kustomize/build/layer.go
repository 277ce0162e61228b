package build

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/workspace"
)

// IsKustomization reports whether a file's name makes its folder a kustomization.
func IsKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// Layer is one use of a kustomization or a component in a build. Those that an
// applier makes up have no file.
type Layer struct {
	workspace.Place
	Dir string
	// Spec has the old names of resources, images and env files folded in, and paths in place of addresses and charts.
	Spec types.Kustomization
	// Outer layers transform whatever the root lists as a resource.
	Outer bool
	// Imposed layers are what the applier adds: its own settings, and its components.
	Imposed bool
	// ImagesAt and ReplicasAt are where a file has these lists of the spec.
	ImagesAt, ReplicasAt workspace.Place

	charts   []*Chart
	listOnly bool
	parent   *Layer
	added    *Layer
	content  []byte
	// addresses has what was written, for each entry of Spec that stands for something fetched.
	addresses map[string]string
	// fetched is set if it is remote, or transforms by something remote.
	fetched bool
}

// Naming returns what the layer does to identities.
func (l *Layer) Naming() render.Naming {
	return render.Naming{Namespace: l.Spec.Namespace, Prefix: l.Spec.NamePrefix, Suffix: l.Spec.NameSuffix}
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
				if _, scalar := item.(string); !scalar || slices.Contains([]string{"path", "env", "valuesFile", "values"}, key) {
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

// IsReference guesses from its key, and the one above, whether a field names another object.
func IsReference(parent, key string) bool {
	if key != "name" {
		return strings.HasSuffix(key, "Name") || key == "serviceAccount"
	}
	return strings.HasSuffix(parent, "Ref") ||
		slices.Contains([]string{"configMap", "secret", "service", "imagePullSecrets", "subjects"}, parent)
}
