package controller

import (
	"context"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// getter reads one object.
type getter func(context.Context, client.ObjectKey, client.Object) error

// versions reads Backflow's own objects and writes their status, and remembers
// at which version the API server last showed each. A cached copy of that
// version can then stand in for a read, for as long as a recheck would not have looked.
type versions struct {
	live   client.Client
	cached client.Reader

	mu   sync.Mutex
	seen map[objectName]sighting
}

type objectName struct {
	kind reflect.Type
	client.ObjectKey
}

// sighting has no version if the object did not exist.
type sighting struct {
	version string
	at      time.Time
}

// fresh reads from the API server.
func (v *versions) fresh(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	name, began := objectName{reflect.TypeOf(obj), key}, time.Now()
	err := v.live.Get(ctx, key, obj)
	_, isProvider := obj.(*v1alpha1.KubeProvider)
	switch {
	case err == nil:
		v.record(name, sighting{obj.GetResourceVersion(), began})
	case apierrors.IsNotFound(err) && isProvider && key.Name == v1alpha1.LocalProvider: // which may be missing for good
		v.record(name, sighting{at: began})
	default:
		v.forget(name)
	}
	return err
}

// recent reads from the cache if that agrees with a recent sighting. What it
// gives may lack a change whose event is on its way, so it must start nothing.
func (v *versions) recent(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	v.mu.Lock()
	last := v.seen[objectName{reflect.TypeOf(obj), key}]
	v.mu.Unlock()
	if time.Since(last.at) < recheckReady {
		err := v.cached.Get(ctx, key, obj)
		if client.IgnoreNotFound(err) == nil && obj.GetResourceVersion() == last.version {
			return err
		}
		reflect.ValueOf(obj).Elem().SetZero() // decoding would keep the fields that the server has dropped
	}
	return v.fresh(ctx, key, obj)
}

func (v *versions) writeStatus(ctx context.Context, obj client.Object) error {
	name, began := objectName{reflect.TypeOf(obj), client.ObjectKeyFromObject(obj)}, time.Now()
	if err := v.live.Status().Update(ctx, obj); err != nil {
		v.forget(name)
		return err
	}
	v.record(name, sighting{obj.GetResourceVersion(), began})
	return nil
}

// record keeps the newer version, as answers can overtake each other.
func (v *versions) record(name objectName, s sighting) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.seen == nil {
		v.seen = map[objectName]sighting{}
	}
	if order, err := resourceversion.CompareResourceVersion(s.version, v.seen[name].version); err != nil || order >= 0 {
		v.seen[name] = s
	}
}

func (v *versions) forget(name objectName) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.seen, name)
}
