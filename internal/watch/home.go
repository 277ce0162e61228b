package watch

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/object"
)

// tenant is what remains of a deleted object in a scope of all namespaces. No
// lineage covers its namespace, so that is looked at for each deletion.
type tenant struct {
	id      object.ID
	created time.Time
	// version is one at which its namespace was still there.
	version string
}

// livedIn tells the object's namespace from a later one of the same name. That
// one would be younger than the object, and written after the version. Either
// sign alone would be too weak: times have whole seconds, and a namespace is
// also written when it is labelled.
func (t *tenant) livedIn(home *metav1.PartialObjectMetadata) bool {
	return t.created.After(home.CreationTimestamp.Time) ||
		home.ResourceVersion == t.version || older(home.ResourceVersion, t.version)
}

// homes reads each namespace once.
type homes struct {
	api  api
	read map[string]homeReading
}

type homeReading struct {
	namespace *metav1.PartialObjectMetadata
	err       error
}

func newHomes(a api) homes { return homes{api: a, read: map[string]homeReading{}} }

// get returns nil for a namespace that is gone or going.
func (h homes) get(ctx context.Context, name string) (*metav1.PartialObjectMetadata, error) {
	r, known := h.read[name]
	if !known {
		r.namespace, r.err = h.api.home(ctx, name)
		h.read[name] = r
	}
	return r.namespace, r.err
}

// LacksNamespace reports whether the server says that there is no such namespace.
func (c *Cluster) LacksNamespace(ctx context.Context, name string) bool {
	_, err := c.api.metadata(ctx, path.Join("api/v1/namespaces", name))
	return apierrors.IsNotFound(err)
}

func (a api) home(ctx context.Context, name string) (*metav1.PartialObjectMetadata, error) {
	if name == "" || len(content.IsPathSegmentName(name)) > 0 {
		return nil, errors.New("no namespace can have that name; correct its document")
	}
	namespace, err := a.metadata(ctx, path.Join("api/v1/namespaces", name))
	switch {
	case apierrors.IsNotFound(err), err == nil && namespace.DeletionTimestamp != nil:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading a namespace: %w", err)
	}
	return namespace, nil
}
