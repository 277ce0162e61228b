package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/internal/worker"
)

// targetConfig reads a spec whose defaults the server has filled in, or says
// why it cannot work. What depends on the cluster's types is left to resolve.
func (r *targetReconciler) targetConfig(target *v1alpha1.GitTarget) (*worker.Target, *outcome) {
	spec := target.Spec
	path, err := folder.CleanPath(spec.Path)
	if err != nil {
		return nil, invalidSpec("spec.path", err)
	}
	ignore := object.Ignore(spec.Ignore)
	rules, err := object.NewRules(ignore)
	if err != nil {
		return nil, invalidSpec("spec.ignore", err)
	}
	rules = rules.WithAutoscalers(r.autoscalers.Targets).WithApplier(applierOf(target))
	for i, c := range spec.Collections {
		if _, err := selectorOf(c); err != nil {
			return nil, invalidSpec(fmt.Sprintf("spec.collections[%d].labelSelector", i), err)
		}
	}
	if err := folder.CheckTemplate(spec.Placement.Default); spec.Placement.Default != "" && err != nil {
		return nil, invalidSpec("spec.placement.default", err)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Placement.ByResource)) {
		if err := folder.CheckTemplate(spec.Placement.ByResource[name]); err != nil {
			return nil, invalidSpec("spec.placement.byResource."+name, err)
		}
	}
	collections, _ := json.Marshal(spec.Collections) // API types always encode
	ignored, _ := json.Marshal(spec.Ignore)
	return &worker.Target{
		Name: client.ObjectKeyFromObject(target), UID: target.UID, Ignore: ignore, Selection: string(collections) + string(ignored),
		Folder: folder.Config{
			Path: path, Namespace: target.Namespace, Rules: rules, Applier: applierOf(target),
			Placement: folder.Placement{Default: spec.Placement.Default},
		},
		Policy: mirror.Policy{
			Prune: pruneMode(spec.Prune.Mode), MaxPrunePercent: int(*spec.Prune.MaxPercent),
			PruneDigest: target.Annotations[v1alpha1.ConfirmPruneAnnotation],
			HoldTimeout: spec.Fidelity.HoldTimeout.Duration, Isolate: spec.Fidelity.OnDivergence == v1alpha1.DivergenceIsolate,
			Suspended: spec.Suspend, AlwaysCatchUp: spec.Applier != nil && spec.Applier.CatchUp == v1alpha1.CatchUpAlways,
		},
	}, nil
}

func pruneMode(mode v1alpha1.PruneMode) mirror.PruneMode {
	switch mode {
	case v1alpha1.PruneNever:
		return mirror.PruneNever
	case v1alpha1.PruneAlways:
		return mirror.PruneAlways
	default:
		return mirror.PruneOnEvent
	}
}

func selectorOf(c v1alpha1.Collection) (labels.Selector, error) {
	if c.LabelSelector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(c.LabelSelector)
}

// resolve adds the collections and the placement by resource to a
// configuration. It returns the names that it had to leave out, which stop
// none of the others.
func (r *targetReconciler) resolve(ctx context.Context, target *v1alpha1.GitTarget, config *worker.Target) []error {
	// A failing stream may mean that its type has moved to another version.
	recheck := meta.IsStatusConditionFalse(target.Status.Conditions, v1alpha1.ConditionStreamsRunning)
	var unresolved []error
	for _, c := range target.Spec.Collections {
		selector, _ := selectorOf(c) // targetConfig has checked it
		for _, name := range c.Resources {
			resources, err := r.cluster.ResolveMirrored(ctx, name, recheck)
			if err != nil {
				unresolved = append(unresolved, fmt.Errorf("spec.collections: %w", err))
			}
			for _, resource := range resources {
				if resource.Namespaced {
					config.AddCollection(watch.Scope{Resource: resource, Namespace: target.Namespace}, object.Selector{Labels: selector})
				} else if len(resources) == 1 {
					unresolved = append(unresolved, fmt.Errorf(
						"spec.collections: %s is cluster-scoped, and only objects in a namespace are mirrored; leave it out", resource))
				}
			}
		}
	}
	templates := target.Spec.Placement.ByResource
	config.Folder.Placement.ByResource = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		resources, err := r.cluster.Resolve(ctx, name, false)
		if err != nil {
			unresolved = append(unresolved, fmt.Errorf("spec.placement.byResource: %w", err))
		}
		for _, resource := range resources {
			config.Folder.Placement.ByResource[resource.String()] = templates[name]
		}
	}
	return unresolved
}
