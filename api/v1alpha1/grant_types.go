package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GrantSource says how a Grant chooses namespaces.
// +kubebuilder:validation:Enum=Same;Names;Selector;All
type GrantSource string

// The sources of a grant.
const (
	FromSame     GrantSource = "Same"
	FromNames    GrantSource = "Names"
	FromSelector GrantSource = "Selector"
	FromAll      GrantSource = "All"
)

// Grants admit a namespace if any one of them does.
// +kubebuilder:validation:MaxItems=64
// +listType=atomic
type Grants []Grant

// Grant admits namespaces of the operator's cluster.
//
// +kubebuilder:validation:XValidation:rule="(self.from == 'Names') == (has(self.names) && size(self.names) > 0)",message="names must be given with from: Names, and only then"
// +kubebuilder:validation:XValidation:rule="(self.from == 'Selector') == has(self.selector)",message="selector must be given with from: Selector, and only then"
type Grant struct {
	// From Same admits the namespace of the granting object, which for a
	// KubeProvider is the operator's. All admits every namespace.
	From GrantSource `json:"from"`

	// Names are the namespaces that from: Names admits.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=atomic
	// +optional
	Names []string `json:"names,omitempty"`

	// Selector matches the labels of the namespaces that from: Selector admits.
	// +kubebuilder:validation:XValidation:rule="has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions) && size(self.matchExpressions) > 0",message="must not be empty; use from: All to admit every namespace"
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}
