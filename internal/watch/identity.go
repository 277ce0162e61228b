package watch

import (
	"context"
	"errors"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrReplaced means that nothing that a Cluster has learnt holds any more.
var ErrReplaced = errors.New("another cluster now answers at this address")

// UID tells a cluster from any other, wherever it is served: it is that of the
// namespace kube-system, which cannot be deleted. It is empty if that may not
// be read. The first UID is kept, and any other gives ErrReplaced.
func (c *Cluster) UID(ctx context.Context) (string, error) {
	system, err := c.api.metadata(ctx, path.Join("api/v1/namespaces", metav1.NamespaceSystem))
	switch {
	case apierrors.IsForbidden(err):
		return "", nil
	case apierrors.IsNotFound(err), apierrors.IsServiceUnavailable(err):
		return "", err
	case err != nil:
		return "", explain(err, Scope{})
	}
	uid := string(system.UID)
	if c.uid.CompareAndSwap(nil, &uid); *c.uid.Load() != uid {
		return "", ErrReplaced
	}
	return uid, nil
}

// checkUID fails unless it is still the cluster whose UID was asked for, if one was.
func (c *Cluster) checkUID(ctx context.Context) error {
	if c.uid.Load() == nil {
		return nil
	}
	_, err := c.UID(ctx)
	return err
}
