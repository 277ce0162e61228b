package flux

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/workspace"
)

// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=externalartifacts,verbs=list;watch
// +kubebuilder:rbac:groups=source.extensions.fluxcd.io,resources=artifactgenerators,verbs=list;watch

const generatorKind, originKey = "ArtifactGenerator", "org.opencontainers.image.revision"

func generators() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "source.extensions.fluxcd.io", Version: "v1beta1", Resource: "artifactgenerators"}
}

// extract is an ExternalArtifact that has folders of one GitRepository, laid out as they are below one folder there.
type extract struct {
	repository reference
	dir        string
	// revision is the artifact's, and origin the repository's that it was made from. With named, the two are the same.
	revision, origin string
	named            bool
}

// generator has the fields of an ArtifactGenerator that Backflow uses.
type generator struct {
	Spec struct {
		Sources   []generatorSource `json:"sources"`
		Artifacts []recipe          `json:"artifacts"`
	} `json:"spec"`
}

// repository returns the place of a GitRepository among its sources, or -1.
func (g *generator) repository(alias string) int {
	return slices.IndexFunc(g.Spec.Sources, func(s generatorSource) bool { return "@"+s.Alias == alias && s.Kind == sourcev1.GitRepositoryKind })
}

type generatorSource struct {
	Alias     string `json:"alias"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type recipe struct {
	Name           string `json:"name"`
	Revision       string `json:"revision"`
	OriginRevision string `json:"originRevision"`
	Copy           []struct {
		From     string   `json:"from"`
		To       string   `json:"to"`
		Exclude  []string `json:"exclude"`
		Strategy string   `json:"strategy"`
	} `json:"copy"`
}

// findExtract returns one for a Kustomization's source, or why that is none.
func findExtract(ctx context.Context, get applier.Getter, ref reference, k *kustomizev1.Kustomization) (*extract, *model.Obstacle, error) {
	artifact, missing, err := find[sourcev1.ExternalArtifact](ctx, get, ref, "spec.sourceRef of Kustomization "+k.Namespace+"/"+k.Name)
	if artifact == nil {
		return nil, missing, err
	}
	unfit := func(why string) (*extract, *model.Obstacle, error) {
		return nil, obstacle(model.ApplierMismatch, "%s %s", ref, why), nil
	}
	maker := artifact.Spec.SourceRef
	if maker == nil || maker.Kind != generatorKind {
		return unfit("is not made by an ArtifactGenerator, so nothing says which files it has; point the Kustomization at a GitRepository")
	}
	namespace := cmp.Or(maker.Namespace, ref.namespace)
	g, missing, err := find[generator](ctx, get, reference{generators(), generatorKind, namespace, maker.Name}, ref.String())
	if g == nil {
		return nil, missing, err
	}
	// Under a pathPattern, the artifact has the captured names as labels.
	var captures []string
	for key, value := range artifact.Labels {
		captures = append(captures, "{"+key+"}", value)
	}
	fill := strings.NewReplacer(captures...).Replace
	var made recipe
	if i := slices.IndexFunc(g.Spec.Artifacts, func(r recipe) bool { return fill(r.Name) == ref.name }); i >= 0 {
		made = g.Spec.Artifacts[i]
	}
	alias, dir, fits := made.layout(fill, Context(&k.Spec, nil).Path)
	i := g.repository(alias)
	switch {
	case !fits || i < 0:
		return unfit("is not a plain copy of folders of one GitRepository; have its ArtifactGenerator copy them whole, and keep their places")
	case made.Revision != alias && made.OriginRevision != alias:
		return unfit("does not say which commit it is from; in its ArtifactGenerator, set originRevision to " + alias)
	}
	from := g.Spec.Sources[i]
	x := &extract{repository: reference{sourceResource(from.Kind), from.Kind, cmp.Or(from.Namespace, namespace), from.Name}, dir: dir, named: made.Revision == alias}
	if a := artifact.Status.Artifact; a != nil {
		x.revision, x.origin = a.Revision, a.Metadata[originKey]
	}
	return x, nil, nil
}

// layout returns the source and its folder that the artifact's root stands for. It fails unless the copies have all of a path of the artifact.
func (r recipe) layout(fill func(string) string, needed string) (alias, dir string, fits bool) {
	for i, c := range r.Copy {
		source, from, _ := strings.Cut(fill(c.From), "/")
		to := path.Join(".", strings.TrimPrefix(fill(c.To), "@artifact"))
		// As with cp, a folder goes into the destination, and its contents take its place.
		from, contents := strings.CutSuffix(from, "**")
		if from = path.Join(".", from); !contents && from != "." {
			to = path.Join(to, path.Base(from))
		}
		root, same := strings.CutSuffix(path.Join("/", from), strings.TrimSuffix(path.Join("/", to), "/"))
		root = path.Join(".", root)
		if !same || strings.ContainsAny(from, "*?[{") || len(c.Exclude) > 0 || cmp.Or(c.Strategy, "Overwrite") != "Overwrite" || i > 0 && (source != alias || root != dir) {
			return "", "", false
		}
		alias, dir, fits = source, root, fits || workspace.Within(to, needed)
	}
	return alias, dir, fits
}
