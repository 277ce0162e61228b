// Package cursor keeps each target's cursor in a Lease in the operator's namespace.
package cursor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
)

const (
	cursorLabel      = "backflow.dev/cursor"
	cursorAnnotation = "backflow.dev/cursor"
	targetAnnotation = "backflow.dev/target"
)

// Store is safe for concurrent use.
type Store struct {
	// Client must not read from a cache.
	Client    client.Client
	Namespace string
}

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=backflow,resources=leases,verbs=get;list;create;update;delete

func (s Store) lease(target types.NamespacedName) *coordinationv1.Lease {
	sum := sha256.Sum256([]byte(target.String()))
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.Namespace, Name: "backflow-cursor-" + hex.EncodeToString(sum[:10]),
	}}
}

// Load returns an empty cursor unless one was saved under the same fingerprint.
func (s Store) Load(ctx context.Context, target types.NamespacedName, fingerprint string) (model.Cursor, error) {
	lease := s.lease(target)
	if err := s.Client.Get(ctx, client.ObjectKeyFromObject(lease), lease); client.IgnoreNotFound(err) != nil {
		return model.Cursor{}, fmt.Errorf("reading the cursor: %w", err)
	}
	return decode(lease.Annotations[cursorAnnotation], fingerprint), nil
}

// Save replaces a target's cursor. The fingerprint stands for all that must
// stay the same for the cursor to make sense.
func (s Store) Save(ctx context.Context, target types.NamespacedName, fingerprint string, cursor model.Cursor) error {
	lease := s.lease(target)
	err := s.Client.Get(ctx, client.ObjectKeyFromObject(lease), lease)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("saving the cursor: %w", err)
	}
	metav1.SetMetaDataLabel(&lease.ObjectMeta, cursorLabel, "true")
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, targetAnnotation, target.String())
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, cursorAnnotation, encode(cursor, fingerprint))
	// A target that mirrors Leases would otherwise feed on its own cursor.
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.IgnoreAnnotation, "true")
	if apierrors.IsNotFound(err) {
		err = s.Client.Create(ctx, lease)
	} else {
		err = s.Client.Update(ctx, lease)
	}
	if err != nil {
		return fmt.Errorf("saving the cursor: %w", err)
	}
	return nil
}

// Delete removes a target's cursor, if it has one.
func (s Store) Delete(ctx context.Context, target types.NamespacedName) error {
	if err := s.Client.Delete(ctx, s.lease(target)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the cursor: %w", err)
	}
	return nil
}

// Targets returns those that have a cursor.
func (s Store) Targets(ctx context.Context) ([]types.NamespacedName, error) {
	var leases coordinationv1.LeaseList
	if err := s.Client.List(ctx, &leases, client.InNamespace(s.Namespace), client.HasLabels{cursorLabel}); err != nil {
		return nil, fmt.Errorf("listing the cursors: %w", err)
	}
	var targets []types.NamespacedName
	for _, lease := range leases.Items {
		if namespace, name, ok := strings.Cut(lease.Annotations[targetAnnotation], "/"); ok {
			targets = append(targets, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	return targets, nil
}
