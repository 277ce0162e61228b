package controller

import (
	"context"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/object"
)

const scaleTargetIndex = "spec.scaleTargetRef"

// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list;watch

// watchAutoscalers returns a test, without I/O, of whether an autoscaler targets
// an object. The server often records no writer for a change of scale, and this
// is then all that tells an autoscaler from a person.
func watchAutoscalers(ctx context.Context, c cache.Cache) (func(object.ID) bool, error) {
	key := func(group, kind, name string) string { return group + "/" + kind + "/" + name }
	err := c.IndexField(ctx, &autoscalingv2.HorizontalPodAutoscaler{}, scaleTargetIndex, func(obj client.Object) []string {
		ref := obj.(*autoscalingv2.HorizontalPodAutoscaler).Spec.ScaleTargetRef
		return []string{key(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, ref.Kind, ref.Name)}
	})
	if err != nil {
		return nil, fmt.Errorf("watching autoscalers: %w", err)
	}
	return func(id object.ID) bool {
		var list autoscalingv2.HorizontalPodAutoscalerList
		// The answer must hold during a shutdown too, when ctx has ended.
		err := c.List(context.WithoutCancel(ctx), &list, client.InNamespace(id.Namespace), client.UnsafeDisableDeepCopy,
			client.MatchingFields{scaleTargetIndex: key(id.Group, id.Kind, id.Name)})
		return err == nil && len(list.Items) > 0
	}, nil
}
