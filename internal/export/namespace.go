package export

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	"backflow.dev/backflow/internal/object"
)

// checkNamespace tells a typing error from an empty namespace, which a list
// does not. A user who may not ask is believed.
func checkNamespace(ctx context.Context, client kubernetes.Interface, name string) error {
	if _, err := client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the namespace %s does not exist; check -n and --context", name)
	}
	return nil
}

// autoscaled returns the objects that an autoscaler targets, as far as the
// user may know.
func autoscaled(ctx context.Context, client kubernetes.Interface, namespace string) (map[object.ID]bool, error) {
	list, err := client.AutoscalingV2().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing autoscalers: %w", err)
	}
	targets := map[object.ID]bool{}
	for _, autoscaler := range list.Items {
		ref := autoscaler.Spec.ScaleTargetRef
		group := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
		targets[object.ID{Group: group, Kind: ref.Kind, Namespace: namespace, Name: ref.Name}] = true
	}
	return targets, nil
}
