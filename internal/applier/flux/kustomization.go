// Package flux drives a Flux Kustomization and the GitRepository that it names.
package flux

import (
	"cmp"
	"context"
	"fmt"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=list;watch;patch
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories,verbs=list;watch;patch

// Kustomization is an [applier.Applier]. It keeps nothing between calls.
type Kustomization struct {
	client dynamic.Interface
	self   reference
	branch applier.Branch
}

var _ applier.Applier = (*Kustomization)(nil)

// New returns the named Kustomization, which is expected to follow the branch.
// Neither it nor its kind need exist.
func New(client dynamic.Interface, name object.Applier, branch applier.Branch) *Kustomization {
	resource := kustomizev1.GroupVersion.WithResource("kustomizations")
	return &Kustomization{client, reference{resource, kustomizev1.KustomizationKind, name.Namespace, name.Name}, branch}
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

// sourceOf returns the zero reference if the source is not a GitRepository.
func sourceOf(k *kustomizev1.Kustomization) reference {
	ref := k.Spec.SourceRef
	if ref.Kind != sourcev1.GitRepositoryKind || ref.Name == "" {
		return reference{}
	}
	return reference{sourcev1.GroupVersion.WithResource("gitrepositories"), ref.Kind, cmp.Or(ref.Namespace, k.Namespace), ref.Name}
}

// view is one look at both objects. Either is nil only if there is an obstacle.
type view struct {
	kustomization *kustomizev1.Kustomization
	source        *sourcev1.GitRepository
	obstacle      *model.Obstacle
}

// look reads the source last, so its artifact is never older than what was applied.
func (k *Kustomization) look(ctx context.Context) (v view, err error) {
	v.kustomization, v.obstacle, err = find[kustomizev1.Kustomization](ctx, k.client, k.self, "the target's spec.applier")
	if v.kustomization == nil {
		return v, err
	}
	if source := sourceOf(v.kustomization); source != (reference{}) {
		v.source, v.obstacle, err = find[sourcev1.GitRepository](ctx, k.client, source, "spec.sourceRef of "+k.self.String())
	}
	if v.obstacle == nil && err == nil {
		v.obstacle = cmp.Or(v.mismatch(k.branch), v.suspension())
	}
	return v, err
}

// find returns an object, or why it cannot be had. It lists, which tells a
// missing object from a missing kind, and needs no verb that a watch does not.
func find[T any](ctx context.Context, client dynamic.Interface, r reference, namedBy string) (*T, *model.Obstacle, error) {
	if len(rest.IsValidPathSegmentName(r.namespace)) > 0 {
		return nil, obstacle(model.ApplierNotFound, "%s cannot exist; correct %s", r, namedBy), nil
	}
	list, err := r.in(client).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", r.name).String()})
	switch {
	case apierrors.IsNotFound(err):
		return nil, obstacle(model.ApplierNotFound, "the cluster has no kind %s in %s; install Flux, or correct %s", r.kind, r.resource.GroupVersion(), namedBy), nil
	case apierrors.IsForbidden(err):
		return nil, obstacle(model.ApplierForbidden, "%s cannot be read: %s", r, r.forbidden("list")), nil
	case err != nil:
		return nil, nil, fmt.Errorf("reading %s: %w", r, err)
	case len(list.Items) == 0:
		return nil, obstacle(model.ApplierNotFound, "%s does not exist; create it, or correct %s", r, namedBy), nil
	case list.Items[0].GetDeletionTimestamp() != nil:
		return nil, obstacle(model.ApplierNotFound, "%s is being deleted; create it again, or correct %s", r, namedBy), nil
	}
	found := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(list.Items[0].Object, found); err != nil {
		return nil, nil, fmt.Errorf("decoding %s: %w", r, err)
	}
	return found, nil, nil
}
