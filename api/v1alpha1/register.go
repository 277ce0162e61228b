// Package v1alpha1 holds the kinds of the backflow.dev API group.
//
// +kubebuilder:object:generate=true
// +groupName=backflow.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of the kinds in this package.
//
//nolint:gochecknoglobals // Every Kubernetes API package has this variable.
var GroupVersion = schema.GroupVersion{Group: "backflow.dev", Version: "v1alpha1"}

// AddToScheme registers the kinds in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &GitBranch{}, &GitBranchList{}, &GitTarget{}, &GitTargetList{})
	scheme.AddKnownTypes(GroupVersion, &KubeProvider{}, &KubeProviderList{}, &GitTargetSet{}, &GitTargetSetList{})
	scheme.AddKnownTypes(GroupVersion, &CommitRequest{}, &CommitRequestList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
