package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LocalProvider is the name of the KubeProvider that a target uses by default.
const LocalProvider = "local"

// KubeProvider is a cluster to read, and says who may read it.
// Deleting it stops its targets, and removes nothing from Git.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=backflow
// +kubebuilder:printcolumn:name="Kubeconfig",type=string,JSONPath=`.spec.kubeConfig.secretRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Secrets",type=boolean,JSONPath=`.spec.allowSecrets`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type KubeProvider struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:default={}
	// +optional
	Spec KubeProviderSpec `json:"spec,omitzero"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status KubeProviderStatus `json:"status,omitzero"`
}

// KubeProviderSpec says where a cluster is and who may read it.
type KubeProviderSpec struct {
	// KubeConfig leads to another cluster. Without it, the operator's own is read.
	// +optional
	KubeConfig *KubeConfig `json:"kubeConfig,omitempty"`

	// AllowedGitTargets are the namespaces whose targets may mirror the
	// namespace that has the same name.
	// +optional
	AllowedGitTargets Grants `json:"allowedGitTargets,omitempty"`

	// ClusterWideGitTargets are the namespaces whose targets may mirror any
	// namespace, and cluster-scoped kinds.
	// +optional
	ClusterWideGitTargets Grants `json:"clusterWideGitTargets,omitempty"`

	// AllowSecrets lets the admitted targets mirror Secrets.
	// +optional
	AllowSecrets bool `json:"allowSecrets,omitempty"`

	// AllowedGitBranches, unless it is empty, are the only namespaces whose
	// GitBranch objects receive data from this cluster.
	// +optional
	AllowedGitBranches Grants `json:"allowedGitBranches,omitempty"`
}

// KubeConfig says where a kubeconfig is.
type KubeConfig struct {
	// SecretRef names a Secret in the operator's namespace, with the kubeconfig
	// under the key value, value.yaml or kubeconfig.
	SecretRef LocalReference `json:"secretRef"`
}

// KubeProviderStatus is what is known of a cluster.
type KubeProviderStatus struct {
	ReconcileStatus `json:",inline"`
}

// KubeProviderList is a list of KubeProvider objects.
//
// +kubebuilder:object:root=true
type KubeProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []KubeProvider `json:"items"`
}
