package controller

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/worker"
)

// targetConfig reads a spec whose defaults the server has filled in, or says
// why it cannot work. What depends on the cluster is left out. Reviewed says that a person merges each of its changes.
func targetConfig(target *v1alpha1.GitTarget, reviewed bool) (*worker.Target, *outcome) {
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
	rules = rules.WithApplier(coverage.ApplierOf(target))
	for i, c := range spec.Collections {
		if _, err := selectorOf(c.LabelSelector); err != nil {
			return nil, invalidSpec(fmt.Sprintf("spec.collections[%d].labelSelector", i), err)
		}
		if _, err := selectorOf(c.NamespaceSelector); err != nil {
			return nil, invalidSpec(fmt.Sprintf("spec.collections[%d].namespaceSelector", i), err)
		}
	}
	if err := source.CheckTemplate(spec.Placement.Default); spec.Placement.Default != "" && err != nil {
		return nil, invalidSpec("spec.placement.default", err)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Placement.ByResource)) {
		if err := source.CheckTemplate(spec.Placement.ByResource[name]); err != nil {
			return nil, invalidSpec("spec.placement.byResource."+name, err)
		}
	}
	if _, err := recipientsOf(target); err != nil {
		return nil, invalidSpec("spec.encryption.age.recipients", err)
	}
	collections, _ := json.Marshal(spec.Collections) // API types always encode
	ignored, _ := json.Marshal(spec.Ignore)
	return &worker.Target{
		Name: client.ObjectKeyFromObject(target), UID: target.UID, Ignore: ignore, Editors: spec.Editors,
		Selection: string(collections) + string(ignored),
		Folder: folder.Config{
			Path: path, Rules: rules, Applier: coverage.ApplierOf(target),
			Placement: source.Placement{Default: spec.Placement.Default},
		},
		Policy: model.Policy{
			Prune: pruneMode(target, reviewed), PruneDelay: durationOr(spec.Prune.Delay, 10*time.Second), MaxPrunePercent: int(*spec.Prune.MaxPercent),
			PruneDigest: target.Annotations[v1alpha1.ConfirmPruneAnnotation],
			HoldTimeout: spec.Fidelity.HoldTimeout.Duration, Isolate: spec.Fidelity.OnDivergence == v1alpha1.DivergenceIsolate,
			PendingTimeout: durationOr(spec.Fidelity.PendingTimeout, 168*time.Hour),
			Suspended:      spec.Suspend, CatchUp: catchUp(spec.Applier),
			KeepEdits: spec.Applier == nil || ptr.Deref(spec.Applier.KeepEdits, true),
		},
	}, nil
}

// durationOr supplies a default that the server has not filled in, as happens while the CRD is that of an earlier
// release.
func durationOr(d *metav1.Duration, otherwise time.Duration) time.Duration {
	if d == nil {
		return otherwise
	}
	return d.Duration
}

// pruneMode has a careful default under an applier, where people delete an object just to have it made anew.
// A review asks a person anyway.
func pruneMode(target *v1alpha1.GitTarget, reviewed bool) model.PruneMode {
	switch mode := target.Spec.Prune.Mode; {
	case mode == v1alpha1.PruneNever:
		return model.PruneNever
	case mode == v1alpha1.PruneAlways:
		return model.PruneAlways
	case mode == v1alpha1.PruneConfirm, mode == "" && !coverage.ApplierOf(target).IsZero() && !reviewed:
		return model.PruneConfirm
	}
	return model.PruneOnEvent
}

func catchUp(applier *v1alpha1.Applier) model.CatchUp {
	switch {
	case applier != nil && applier.CatchUp == v1alpha1.CatchUpNever:
		return model.CatchUpNever
	case applier != nil && applier.CatchUp == v1alpha1.CatchUpAlways:
		return model.CatchUpAlways
	}
	return model.CatchUpIfAutomated
}

func selectorOf(s *metav1.LabelSelector) (labels.Selector, error) {
	if s == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(s)
}
