package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CommitRequest commits its creator's latest edits of a GitTarget now, with a
// message. It is deleted ten minutes after it has ended.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=backflow
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.gitTargetRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Commit",type=string,JSONPath=`.status.commit`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CommitRequest struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable; create another CommitRequest"
	Spec CommitRequestSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status CommitRequestStatus `json:"status,omitzero"`
}

// CommitRequestSpec says what to commit, and why.
type CommitRequestSpec struct {
	// GitTargetRef names a GitTarget in this namespace.
	GitTargetRef LocalReference `json:"gitTargetRef"`

	// Message is the commit's subject, and perhaps more. Without it, the commit has its usual message.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Message string `json:"message,omitempty"`
}

// CommitRequestStatus is what became of a request. It is final once Ready is True or False.
type CommitRequestStatus struct {
	// Conditions follow kstatus.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Commit is the pushed commit that has the message, or the last if there are several.
	// +optional
	Commit string `json:"commit,omitempty"`

	// URL is that of the pull request with the requester's latest edit, if one has it.
	// +optional
	URL string `json:"url,omitempty"`
}

// CommitRequestList is a list of CommitRequest objects.
//
// +kubebuilder:object:root=true
type CommitRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []CommitRequest `json:"items"`
}
