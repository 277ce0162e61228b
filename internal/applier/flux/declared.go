package flux

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/workspace"
)

var (
	pathField     = regexp.MustCompile(`^spec.path$`)
	revisionField = regexp.MustCompile(`^spec.ref(.branch|.name)?$`)
)

// Declared returns the Kustomizations that the documents of a repository are, make or patch, and the releases of its
// charts, which may make more. Of each it reads only the fields that matter, since any other may be a variable.
func Declared(docs []applier.Document) (all []applier.Declaration) {
	sources := declaredSources{}
	for _, doc := range docs {
		sources.add(doc)
	}
	for _, doc := range docs {
		applier.EachMap(doc.Object, func(m object.Fields) {
			all = append(all, doc.Patched(m, pathField, revisionField)...)
			u, spec := unstructured.Unstructured{Object: m}, object.AsMap(m["spec"])
			// A merge patch is within another document, or lacks what a GitRepository needs.
			if moved, _, _ := unstructured.NestedStringMap(spec, "ref"); moved != nil && u.GetKind() == sourcev1.GitRepositoryKind &&
				(spec["url"] == nil || doc.GetKind() != u.GetKind()) {
				all = append(all, applier.Declaration{File: doc.File, Revisions: slices.Collect(maps.Values(moved))})
			}
			ref, _, _ := unstructured.NestedStringMap(spec, "sourceRef")
			dir, hasPath := spec["path"].(string)
			chart, isChart := spec["chart"].(string)
			isKustomization := u.GetKind() == kustomizev1.KustomizationKind && u.GroupVersionKind().Group == kustomizev1.GroupVersion.Group
			// A patch within a document that has no path leaves it as it is.
			if isKustomization && (hasPath || ref != nil && object.Equal(m, doc.Object)) || isChart && ref["kind"] == sourcev1.GitRepositoryKind {
				// A patch need not name the source.
				source := sourceName{cmp.Or(ref["kind"], sourcev1.GitRepositoryKind), ref["name"]}
				all = append(all, applier.Declaration{
					File: doc.File, Name: u.GetName(), Kind: u.GetKind(), Namespace: u.GetNamespace(),
					Folders: sources.folders(source, doc.File, path.Join(".", dir, chart)),
				})
			}
		})
	}
	return all
}

type sourceName struct{ kind, name string }

// declaredSource is a GitRepository, or an artifact of a generator.
type declaredSource struct {
	file string
	// folders returns those that a path of the source stands for.
	folders func(dir string) []applier.Folder
}

type declaredSources map[sourceName][]declaredSource

func (s declaredSources) add(doc applier.Document) {
	var (
		g    generator
		repo struct {
			Spec struct {
				URL string                     `json:"url"`
				Ref *sourcev1.GitRepositoryRef `json:"ref"`
			} `json:"spec"`
		}
	)
	switch kind := doc.GetKind(); {
	case kind == sourcev1.GitRepositoryKind && runtime.DefaultUnstructuredConverter.FromUnstructured(doc.Object, &repo) == nil:
		name := sourceName{kind, doc.GetName()}
		s[name] = append(s[name], declaredSource{doc.File, func(dir string) []applier.Folder {
			branch, _ := follows(repo.Spec.Ref)
			return []applier.Folder{{URL: repo.Spec.URL, Revision: cmp.Or(branch, applier.Pinned), Path: dir}}
		}})
	case kind == generatorKind && runtime.DefaultUnstructuredConverter.FromUnstructured(doc.Object, &g) == nil:
		for _, made := range g.Spec.Artifacts {
			name := sourceName{sourcev1.ExternalArtifactKind, made.Name}
			s[name] = append(s[name], declaredSource{doc.File, func(dir string) []applier.Folder {
				alias, root, fits := made.layout(func(text string) string { return text }, dir)
				if i := g.repository(alias); fits && i >= 0 {
					return s.folders(sourceName{sourcev1.GitRepositoryKind, g.Spec.Sources[i].Name}, doc.File, path.Join(root, dir))
				}
				return nil
			}})
		}
	}
}

// folders goes by the sources of a name that are nearest to a file, since each cluster has its own.
func (s declaredSources) folders(name sourceName, file, dir string) (folders []applier.Folder) {
	if len(s[name]) == 0 && name.kind == sourcev1.GitRepositoryKind {
		return []applier.Folder{{Path: dir}} // the Flux Operator makes it, for one
	}
	var near []declaredSource
	for above := path.Dir(file); len(near) == 0 && len(s[name]) > 0; above = path.Dir(above) {
		near = slices.DeleteFunc(slices.Clone(s[name]), func(other declaredSource) bool { return !workspace.Within(above, other.file) })
	}
	for _, source := range near {
		folders = append(folders, source.folders(dir)...)
	}
	return folders
}
