package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GitBranch is one branch of one repository, and the worker that writes to it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=backflow
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name="Branch",type=string,JSONPath=`.spec.branch`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Head",type=string,JSONPath=`.status.head`,priority=1
// +kubebuilder:printcolumn:name="Shard",type=string,JSONPath=`.status.shard`,priority=1
// +kubebuilder:printcolumn:name="Last push",type=date,JSONPath=`.status.lastPushTime`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GitBranch struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec GitBranchSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status GitBranchStatus `json:"status,omitzero"`
}

// GitBranchSpec says where a branch is and how to commit to it.
//
// +kubebuilder:validation:XValidation:rule="!has(self.pullRequest) || !self.pullRequest.branchPrefix.startsWith(self.branch + '/')",message="Git allows no branch below another; give pullRequest.branchPrefix a value that does not begin with the branch, such as proposals/"
type GitBranchSpec struct {
	// URL is the repository's address: https://, http://, ssh:// or git@host:path.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// Branch is the branch to write to.
	// +kubebuilder:default=main
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Branch string `json:"branch,omitempty"`

	// CreateFrom is the branch that a missing branch starts from. Without it,
	// a missing branch starts with a root commit.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	CreateFrom string `json:"createFrom,omitempty"`

	// SecretRef names a Secret in this namespace with the credentials, under
	// Kubernetes', Flux's or Argo CD's key names.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`

	GitBranchSettings `json:",inline"`
}

// GitBranchSettings say how to commit to a branch, and for whom.
type GitBranchSettings struct {
	// Insecure allows credentials over plain http. It never turns off the
	// verification of certificates or host keys.
	// +optional
	Insecure bool `json:"insecure,omitempty"`

	// Interval is how often to look for other people's commits.
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('100ms')",message="must be a duration of at least 100ms, such as 1m"
	// +optional
	Interval *metav1.Duration `json:"interval,omitempty"`

	// RetainedBytesLimit bounds the memory of held and unpushed edits. Past it,
	// the largest target's edits are dropped, counted, and made up for by a snapshot.
	// ---
	// Inside the list of a GitTargetSet, the server finds a rule too costly that parses the quantity.
	// +kubebuilder:default="64Mi"
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 : !self.startsWith('-') && (!self.startsWith('0') || self.startsWith('0.'))",message="must be a positive quantity, such as 64Mi"
	// +optional
	RetainedBytesLimit *resource.Quantity `json:"retainedBytesLimit,omitempty"`

	// Commit says how edits become commits.
	// +kubebuilder:default={}
	// +optional
	Commit CommitSpec `json:"commit,omitzero"`

	// PullRequest has edits proposed in pull requests. With it, nothing is pushed to the branch.
	// +optional
	PullRequest *PullRequestSpec `json:"pullRequest,omitempty"`

	// AllowedGitTargets are the namespaces whose targets may write to the branch.
	// A written list admits this namespace only if one of its entries does.
	// +kubebuilder:default={{"from":"Same"}}
	// +optional
	AllowedGitTargets Grants `json:"allowedGitTargets,omitzero"`

	// Suspend stops fetching and pushing. Edits are retained, within retainedBytesLimit.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// CommitSpec says how edits become commits.
type CommitSpec struct {
	// Window is the silence that closes a commit. 0s makes one commit for each edit.
	// +kubebuilder:default="2s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 2s"
	// +optional
	Window *metav1.Duration `json:"window,omitempty"`

	// MaxWait is the longest that a commit stays open while edits keep coming.
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 30s"
	// +optional
	MaxWait *metav1.Duration `json:"maxWait,omitempty"`

	// Committer is the committer of every commit, and the author of those
	// whose author is unknown.
	// +kubebuilder:default={}
	// +optional
	Committer Committer `json:"committer,omitzero"`

	// MessageTemplate is a Go template for the subject and body of a commit. It has .Subject, .Body,
	// .Cause, .Target, .Author.Name, .Author.Email, .Count, and the first 100 .Objects, each with
	// .Action, .Group, .Kind, .Namespace, .Name and .Fields. Beside the comparisons, it may call lower,
	// upper, join, printf, len, index, slice, and, or and not, and range over .Objects and .Fields.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	MessageTemplate string `json:"messageTemplate,omitempty"`

	// Signing signs every commit. While its key cannot be used, nothing is pushed.
	// +optional
	Signing *Signing `json:"signing,omitempty"`
}

// Signing says how commits are signed.
type Signing struct {
	// SecretRef names a Secret in this namespace with one SSH or OpenPGP private
	// key, and its passphrase, if it has one, under the key passphrase.
	SecretRef LocalReference `json:"secretRef"`
}

// Committer is a Git identity.
type Committer struct {
	// Name is the committer's name.
	// +kubebuilder:default=Backflow
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^<>[:cntrl:]]+$')",message="must be one line without < or >"
	// +optional
	Name string `json:"name,omitempty"`

	// Email is the committer's address.
	// +kubebuilder:default="backflow@noreply.invalid"
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^<> [:cntrl:]]+$')",message="must be an address without spaces, < or >"
	// +optional
	Email string `json:"email,omitempty"`
}

// LocalReference names an object in the same namespace.
type LocalReference struct {
	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// ReconcileStatus is the part of status that all kinds share.
type ReconcileStatus struct {
	// Conditions follow kstatus.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// LastHandledReconcileAt is the value of the last reconcile request that was answered.
	// +optional
	LastHandledReconcileAt string `json:"lastHandledReconcileAt,omitempty"`
}

// GitBranchStatus is what is known of a branch.
type GitBranchStatus struct {
	ReconcileStatus `json:",inline"`

	// Head is the commit at which the remote branch was last seen.
	// +optional
	Head string `json:"head,omitempty"`

	// Shard is the label selector of the operator that serves the branch, or "*"
	// if that has none. It is empty while the branch changes hands.
	// +optional
	Shard string `json:"shard,omitempty"`

	// LastPushTime is when a push last succeeded.
	// +optional
	LastPushTime *metav1.Time `json:"lastPushTime,omitempty"`
}

// GitBranchList is a list of GitBranch objects.
//
// +kubebuilder:object:root=true
type GitBranchList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []GitBranch `json:"items"`
}
