// Package flux drives a Flux Kustomization and the GitRepository that it names.
package flux

import (
	"cmp"
	"context"
	"fmt"
	"path"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=list;watch;patch
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories,verbs=list;watch;patch

// Kustomization is an [applier.Applier].
type Kustomization struct {
	client  *applier.Client
	self    reference
	branch  applier.Branch
	sources sourceWatch
}

var _ applier.Applier = (*Kustomization)(nil)

// New returns the named Kustomization, which is expected to follow the branch.
// Neither it nor its kind need exist.
func New(client *applier.Client, name object.Applier, branch applier.Branch) *Kustomization {
	return &Kustomization{client: client, self: referenceTo(name), branch: branch}
}

func referenceTo(id object.Applier) reference {
	return reference{kustomizev1.GroupVersion.WithResource("kustomizations"), kustomizev1.KustomizationKind, id.Namespace, id.Name}
}

// reference names one of Flux's objects.
type reference struct {
	resource              schema.GroupVersionResource
	kind, namespace, name string
}

func (r reference) String() string { return r.kind + " " + r.namespace + "/" + r.name }

func (r reference) in(client dynamic.Interface) dynamic.ResourceInterface {
	return client.Resource(r.resource).Namespace(r.namespace)
}

func (r reference) forbidden(verb string) string {
	return fmt.Sprintf("the operator may not %s %s in namespace %s; grant it list, watch and patch on them",
		verb, r.resource.GroupResource(), r.namespace)
}

func sourceResource(kind string) schema.GroupVersionResource {
	if kind == sourcev1.ExternalArtifactKind {
		return sourcev1.GroupVersion.WithResource("externalartifacts")
	}
	return sourcev1.GroupVersion.WithResource("gitrepositories")
}

// sourceOf returns the zero reference if the source is of a kind that cannot lead to a branch.
func sourceOf(k *kustomizev1.Kustomization) reference {
	ref := k.Spec.SourceRef
	if ref.Kind != sourcev1.GitRepositoryKind && ref.Kind != sourcev1.ExternalArtifactKind || ref.Name == "" {
		return reference{}
	}
	return reference{sourceResource(ref.Kind), ref.Kind, cmp.Or(ref.Namespace, k.Namespace), ref.Name}
}

// view is one look at a Kustomization and its GitRepository. Either is nil only if there is an obstacle.
type view struct {
	kustomization *kustomizev1.Kustomization
	source        *sourcev1.GitRepository
	// repository names that one, unless it is zero. extract is nil unless the Kustomization gets a copy of its files.
	repository reference
	extract    *extract
	obstacle   *model.Obstacle
}

func (k *Kustomization) look(ctx context.Context) (view, error) {
	v, err := trace(ctx, applier.Live(k.client), k.self)
	if v.obstacle == nil && err == nil {
		v.obstacle = cmp.Or(v.mismatch(k.branch), v.suspension())
	}
	return v, err
}

// trace reads the source last, so its artifact is never older than what was applied.
func trace(ctx context.Context, get applier.Getter, self reference) (v view, err error) {
	v.kustomization, v.obstacle, err = find[kustomizev1.Kustomization](ctx, get, self, "the target's spec.applier")
	if v.kustomization == nil {
		return v, err
	}
	namedBy := "spec.sourceRef of " + self.String()
	if v.repository = sourceOf(v.kustomization); v.repository.kind == sourcev1.ExternalArtifactKind {
		if v.extract, v.obstacle, err = findExtract(ctx, get, v.repository, v.kustomization); v.extract == nil {
			v.repository = reference{}
			return v, err
		}
		v.repository, namedBy = v.extract.repository, "the sources of its ArtifactGenerator"
	}
	if v.repository != (reference{}) {
		v.source, v.obstacle, err = find[sourcev1.GitRepository](ctx, get, v.repository, namedBy)
	}
	return v, err
}

// root returns how the Kustomization builds its folder of the repository, short of its variables.
func (v view) root() *render.Context {
	root := Context(&v.kustomization.Spec, v.source)
	if v.extract != nil {
		root.Path = path.Join(v.extract.dir, root.Path)
	}
	return root
}

// find returns an object, or why it cannot be had.
func find[T any](ctx context.Context, get applier.Getter, r reference, namedBy string) (*T, *model.Obstacle, error) {
	if len(rest.IsValidPathSegmentName(r.namespace)) > 0 {
		return nil, obstacle(model.ApplierNotFound, "%s cannot exist; correct %s", r, namedBy), nil
	}
	raw, err := get(ctx, r.resource, types.NamespacedName{Namespace: r.namespace, Name: r.name})
	switch {
	case apierrors.IsNotFound(err):
		return nil, obstacle(model.ApplierNotFound, "the cluster has no kind %s in %s; install Flux, or correct %s", r.kind, r.resource.GroupVersion(), namedBy), nil
	case apierrors.IsForbidden(err):
		return nil, obstacle(model.ApplierForbidden, "%s cannot be read: %s", r, r.forbidden("list")), nil
	case err != nil:
		return nil, nil, fmt.Errorf("reading %s: %w", r, err)
	case raw == nil:
		return nil, obstacle(model.ApplierNotFound, "%s does not exist; create it, or correct %s", r, namedBy), nil
	case raw.GetDeletionTimestamp() != nil:
		return nil, obstacle(model.ApplierNotFound, "%s is being deleted; create it again, or correct %s", r, namedBy), nil
	}
	found := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, found); err != nil {
		return nil, nil, fmt.Errorf("decoding %s: %w", r, err)
	}
	return found, nil, nil
}
