package controller

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/worker"
)

// targetShelf holds a GitTarget that names a branch.
type targetShelf struct{ *shelf }

func (s targetShelf) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	obj.(*v1alpha1.GitTarget).Spec.GitBranchRef.Name = "main"
	return s.shelf.Get(ctx, key, obj)
}

func TestATargetThatDoesNotRunIsReadFromTheServer(t *testing.T) {
	server, cache := &shelf{version: "1"}, &shelf{version: "1", label: "dropped-later"}
	r := &targetReconciler{shared: shared{own: &versions{live: targetShelf{server}, cached: targetShelf{cache}}, pool: &worker.Pool{}}}
	name := client.ObjectKey{Namespace: "shop", Name: "web"}
	if _, _, err := r.readTarget(t.Context(), name); err != nil {
		t.Fatal(err)
	}
	server.version = "2"
	if target, _, err := r.readTarget(t.Context(), name); err != nil || target.ResourceVersion != "2" || len(target.Labels) > 0 {
		t.Errorf("after a change that the cache lacks: %+v, %v", target.ObjectMeta, err)
	}
	server.version, cache.version = "", "2"
	if _, _, err := r.readTarget(t.Context(), name); !apierrors.IsNotFound(err) {
		t.Errorf("after a deletion that the cache lacks: %v", err)
	}
}
