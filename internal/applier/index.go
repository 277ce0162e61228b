package applier

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// ErrUnlisted means that the first list of a resource is under way.
var ErrUnlisted = errors.New("it has not been listed yet")

// Indexed is a resource, with the fields that an [Index] keeps of it besides the name, the labels and the spec.
type Indexed struct {
	Resource schema.GroupVersionResource
	Fields   [][]string
}

// Index follows some resources in all namespaces. Their kinds need not exist. It is safe for concurrent use, and its results are never modified.
type Index map[schema.GroupVersionResource]*table

// NewIndex calls changed whenever a field that it keeps has, until ctx ends.
func NewIndex(ctx context.Context, client dynamic.Interface, resources []Indexed, changed func()) Index {
	ctx, x := logr.NewContext(ctx, logr.Discard()), Index{} // a failure shows in the results
	for _, r := range resources {
		t := &table{fields: r.Fields, changed: changed, err: ErrUnlisted}
		x[r.Resource] = t
		source := &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.ResourceVersion = "" // a cache may lack an applier that exists
				return client.Resource(r.Resource).List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return client.Resource(r.Resource).Watch(ctx, options)
			},
		}
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			connection, cancel := context.WithTimeout(ctx, connectionLife)
			defer cancel()
			if err := cache.NewReflector(source, &unstructured.Unstructured{}, t, 0).ListAndWatchWithContext(connection); err != nil && connection.Err() == nil {
				t.fail(err)
			}
		}, longestPause)
	}
	return x
}

// All returns the objects of a resource, of which there are none if the cluster lacks its kind.
func (x Index) All(resource schema.GroupVersionResource) ([]*unstructured.Unstructured, error) {
	t := x[resource]
	t.mu.Lock()
	defer t.mu.Unlock()
	if apierrors.IsNotFound(t.err) {
		return nil, nil
	}
	return slices.Collect(maps.Values(t.objects)), t.err
}

// Get is a [Getter].
func (x Index) Get(_ context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (*unstructured.Unstructured, error) {
	t := x[resource]
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.objects[name], t.err
}

// table is the [cache.ReflectorStore] of one resource.
type table struct {
	fields  [][]string
	changed func()

	mu      sync.Mutex
	objects map[types.NamespacedName]*unstructured.Unstructured
	err     error
}

func (t *table) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil || t.err.Error() != err.Error() {
		t.changed()
	}
	t.objects, t.err = nil, err
}

func (t *table) trim(obj any) (types.NamespacedName, *unstructured.Unstructured) {
	whole, kept := obj.(*unstructured.Unstructured), &unstructured.Unstructured{Object: map[string]any{}}
	for _, path := range append([][]string{
		{"apiVersion"}, {"kind"}, {"metadata", "namespace"}, {"metadata", "name"}, {"metadata", "labels"}, {"metadata", "deletionTimestamp"}, {"spec"},
	}, t.fields...) {
		if value, found, _ := unstructured.NestedFieldNoCopy(whole.Object, path...); found {
			_ = unstructured.SetNestedField(kept.Object, value, path...) // no path leads through another's value
		}
	}
	return types.NamespacedName{Namespace: whole.GetNamespace(), Name: whole.GetName()}, kept
}

func (t *table) Add(obj any) error { return t.Update(obj) }

func (t *table) Update(obj any) error {
	name, kept := t.trim(obj)
	t.mu.Lock()
	defer t.mu.Unlock()
	if !reflect.DeepEqual(t.objects[name], kept) {
		t.objects[name] = kept
		t.changed()
	}
	return nil
}

func (t *table) Delete(obj any) error {
	name, _ := t.trim(obj)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.objects, name)
	t.changed()
	return nil
}

func (t *table) Replace(all []any, _ string) error {
	objects := make(map[types.NamespacedName]*unstructured.Unstructured, len(all))
	for _, obj := range all {
		name, kept := t.trim(obj)
		objects[name] = kept
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.objects, t.err = objects, nil
	t.changed()
	return nil
}

func (*table) Resync() error { return nil }
