package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GitTargetSet covers the Flux Kustomizations and Argo CD Applications of some repositories. It makes
// their GitBranch and GitTarget objects in the operator's namespace, and those need no grant or
// consent, so only administrators should write one. Deleting it changes nothing in Git.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=backflow
// +kubebuilder:printcolumn:name="Targets",type=integer,JSONPath=`.status.targets`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GitTargetSet struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec GitTargetSetSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status GitTargetSetStatus `json:"status,omitzero"`
}

// GitTargetSetSpec says which appliers to cover, and how.
type GitTargetSetSpec struct {
	// Repositories are those whose appliers are covered. The first that matches counts.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +listType=atomic
	Repositories []Repository `json:"repositories"`

	// Appliers narrows them. The default is all.
	// +optional
	Appliers ApplierSelector `json:"appliers,omitzero"`

	// GitTarget has further fields of each GitTarget.
	// +kubebuilder:default={}
	// +optional
	GitTarget GitTargetTemplate `json:"gitTarget,omitzero"`
}

// Repository is one repository, or all that begin alike.
type Repository struct {
	// URL is where to push. It matches every spelling of the repository, over HTTPS or SSH. Its path may end in *.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// SecretRef names a Secret in the operator's namespace with credentials that may push.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`

	// GitBranch has further fields of each GitBranch.
	// +kubebuilder:default={}
	// +optional
	GitBranch GitBranchSettings `json:"gitBranch,omitzero"`
}

// ApplierSelector chooses the appliers that pass all of its fields.
type ApplierSelector struct {
	// Kinds are Kustomization for Flux, and Application for Argo CD.
	// +listType=set
	// +optional
	Kinds []ApplierKind `json:"kinds,omitempty"`

	// NamespaceSelector matches the labels of an applier's own namespace.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// LabelSelector matches those of the applier.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// GitTargetTemplate is a GitTarget's spec without what the applier decides.
type GitTargetTemplate struct {
	GitTargetSettings `json:",inline"`

	// Applier says what is done to each applier.
	// +kubebuilder:default={}
	// +optional
	Applier ApplierSettings `json:"applier,omitzero"`
}

// GitTargetSetStatus is how far a set covers the cluster.
type GitTargetSetStatus struct {
	ReconcileStatus `json:",inline"`

	// Targets counts the set's GitTargets.
	// +optional
	Targets int32 `json:"targets"`
	// ReadyTargets counts those that are ready.
	// +optional
	ReadyTargets int32 `json:"readyTargets"`

	// Appliers counts all of the cluster's.
	// +optional
	Appliers int32 `json:"appliers"`
	// CoveredAppliers counts those that the set's targets mirror.
	// +optional
	CoveredAppliers int32 `json:"coveredAppliers"`

	// Uncovered lists the others, up to 2,000.
	// +listType=atomic
	// +optional
	Uncovered []UncoveredApplier `json:"uncovered,omitempty"`

	// Unreadable lists the resources that the folders render and the operator may not read, such as certificates.cert-manager.io.
	// +listType=atomic
	// +optional
	Unreadable []string `json:"unreadable,omitempty"`
}

// UncoveredApplier says why a set does not mirror an applier.
type UncoveredApplier struct {
	// Kind is Kustomization for Flux, and Application for Argo CD.
	Kind ApplierKind `json:"kind"`
	// Namespace is the applier's.
	Namespace string `json:"namespace"`
	// Name is the applier's.
	Name string `json:"name"`
	// Reason is one word.
	Reason UncoveredReason `json:"reason"`
	// Message gives the cause and the remedy.
	Message string `json:"message"`
}

// UncoveredReason is why an applier is not covered.
type UncoveredReason string

// The reasons.
const (
	UncoveredNotSelected       UncoveredReason = "NotSelected"
	UncoveredOtherRepository   UncoveredReason = "OtherRepository"
	UncoveredOtherCluster      UncoveredReason = "OtherCluster"
	UncoveredUnsupportedSource UncoveredReason = "UnsupportedSource"
	UncoveredSourceNotFound    UncoveredReason = "SourceNotFound"
	UncoveredPinned            UncoveredReason = "Pinned"
	UncoveredSharedFolder      UncoveredReason = "SharedFolder"
	UncoveredBranchNotReady    UncoveredReason = "BranchNotReady"
	UncoveredHandWritten       UncoveredReason = "HandWritten"
	UncoveredOtherSet          UncoveredReason = "OtherSet"
)

// GitTargetSetList is a list of GitTargetSet objects.
//
// +kubebuilder:object:root=true
type GitTargetSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []GitTargetSet `json:"items"`
}
