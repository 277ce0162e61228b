package coverage

import (
	"cmp"
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
)

// BranchOf returns the name of a target's GitBranch.
func BranchOf(target *v1alpha1.GitTarget) types.NamespacedName {
	ref := target.Spec.GitBranchRef
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, target.Namespace), Name: ref.Name}
}

// ApplierOf returns the one that the spec names, else the one that was found, else the zero one.
func ApplierOf(target *v1alpha1.GitTarget) object.Applier {
	tools := map[v1alpha1.ApplierKind]object.Tool{v1alpha1.ApplierKustomization: fluxtool.Tool, v1alpha1.ApplierApplication: argotool.Tool}
	if named := target.Spec.Applier; named != nil {
		return object.Applier{Tool: tools[named.Kind], Namespace: cmp.Or(named.Namespace, target.Namespace), Name: named.Name}
	}
	if found := target.Status.Applier; found != nil && found.FoundFor == PlaceOf(target) {
		return object.Applier{Tool: tools[found.Kind], Namespace: found.Namespace, Name: found.Name}
	}
	return object.Applier{}
}

// PlaceOf says what a target mirrors, and where to. An applier is found for one such place.
func PlaceOf(target *v1alpha1.GitTarget) string {
	return fmt.Sprintf("%s to %s:%s", target.Spec.KubeProviderRef.Name, BranchOf(target), path.Clean(target.Spec.Path))
}
