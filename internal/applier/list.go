package applier

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// ListAll returns the objects of all namespaces that can be decoded. There are
// none if the cluster lacks their kind, or the operator may not list it.
func ListAll[T any](ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource) (all []T, err error) {
	for options := (metav1.ListOptions{Limit: 200}); ; {
		page, err := client.Resource(resource).List(ctx, options)
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		for _, item := range page.Items {
			var decoded T
			if text, err := item.MarshalJSON(); err == nil && json.Unmarshal(text, &decoded) == nil {
				all = append(all, decoded)
			}
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

// Getter returns one object, or nil if there is none. It fails with NotFound only if the cluster lacks the kind.
type Getter func(context.Context, schema.GroupVersionResource, types.NamespacedName) (*unstructured.Unstructured, error)

// Live asks the API server. It lists, which tells a missing object from a missing kind, and needs no verb that a watch does not.
func Live(client dynamic.Interface) Getter {
	return func(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (*unstructured.Unstructured, error) {
		list, err := client.Resource(resource).Namespace(name.Namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name.Name).String()})
		if err != nil || len(list.Items) == 0 {
			return nil, err
		}
		return &list.Items[0], nil
	}
}
