package helm

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"

	"backflow.dev/backflow/internal/object"
)

const (
	// Fresh is how long an answer of the cluster is used again. Each trial of an edit asks the same questions.
	Fresh       = 3 * time.Second
	readTimeout = 30 * time.Second
)

type liveCluster struct {
	ctx     context.Context
	client  dynamic.Interface
	answers *cache.Expiring
}

// NewCluster returns one that asks an API server, until ctx ends.
func NewCluster(ctx context.Context, client dynamic.Interface) Cluster {
	return liveCluster{ctx, client, cache.NewExpiring()}
}

func (c liveCluster) Get(ref Ref) (object.Fields, error) {
	found, err := c.ask(ref, "get", "", func(ctx context.Context, resource dynamic.ResourceInterface) ([]object.Fields, error) {
		o, err := resource.Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return []object.Fields{o.Object}, nil
	})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

func (c liveCluster) List(kind Ref, selector string) ([]object.Fields, error) {
	return c.ask(kind, "list", selector, func(ctx context.Context, resource dynamic.ResourceInterface) (all []object.Fields, err error) {
		for options := (metav1.ListOptions{LabelSelector: selector, Limit: 200}); ; {
			page, err := resource.List(ctx, options)
			if err != nil {
				return nil, err
			}
			for _, item := range page.Items {
				item.SetManagedFields(nil)
				delete(item.Object, "status") // it is most of their size
				all = append(all, item.Object)
			}
			if options.Continue = page.GetContinue(); options.Continue == "" {
				return all, nil
			}
		}
	})
}

func (c liveCluster) ask(ref Ref, verb, selector string, call func(context.Context, dynamic.ResourceInterface) ([]object.Fields, error)) ([]object.Fields, error) {
	key := fmt.Sprint(verb, ref, selector)
	if answer, known := c.answers.Get(key); known {
		return answer.([]object.Fields), nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, readTimeout)
	defer cancel()
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	answer, err := call(ctx, c.client.Resource(resource).Namespace(ref.Namespace))
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%s may not be read in namespace %q; grant %s on them", resource.GroupResource(), ref.Namespace, verb)
	case err != nil && !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("reading %s %s/%s: %w", ref.Kind, ref.Namespace, ref.Name, err)
	}
	c.answers.Set(key, answer, Fresh)
	return answer, nil
}
