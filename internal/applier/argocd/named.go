package argocd

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/object"
)

// Named returns the Applications that may stamp objects with a bare name: those
// of that name which are not known to be outside their controller's namespace.
func Named(ctx context.Context, client dynamic.Interface, name string) ([]object.Applier, error) {
	applications := client.Resource(resource("applications"))
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	list, err := applications.List(ctx, options)
	if apierrors.IsForbidden(err) {
		list, err = applications.Namespace("argocd").List(ctx, options)
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("looking for the Application %s: %w", name, err)
	}
	var atHome, unseen []object.Applier
	for _, app := range list.Items {
		id := object.Applier{Tool: argotool.Tool, Namespace: app.GetNamespace(), Name: name}
		switch home, _, _ := unstructured.NestedString(app.Object, "status", "controllerNamespace"); home {
		case id.Namespace:
			atHome = append(atHome, id)
		case "":
			unseen = append(unseen, id)
		}
	}
	if len(atHome) > 0 {
		return atHome, nil
	}
	return unseen, nil
}
