package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GitTarget mirrors some objects of a cluster into one folder of a GitBranch.
// Deleting it leaves the folder in Git.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=backflow
// +kubebuilder:printcolumn:name="Branch",type=string,JSONPath=`.spec.gitBranchRef.name`
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.spec.path`
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objects`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pendingChanges`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.spec.kubeProviderRef.name`,priority=1
// +kubebuilder:printcolumn:name="Applied",type=string,JSONPath=`.status.conditions[?(@.type=="Applied")].status`,priority=1
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.heldEdits`,priority=1
// +kubebuilder:printcolumn:name="Retained",type=integer,JSONPath=`.status.retainedDocuments`,priority=1
// +kubebuilder:printcolumn:name="Commit",type=string,JSONPath=`.status.lastCommit`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GitTarget struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec GitTargetSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status GitTargetStatus `json:"status,omitzero"`
}

// GitTargetSpec says what to mirror, and into which folder.
//
// +kubebuilder:validation:XValidation:rule="has(self.applier) || has(self.collections) && size(self.collections) > 0",message="give collections, or an applier, to mirror what its folder renders",fieldPath=".collections"
type GitTargetSpec struct {
	// GitBranchRef names the GitBranch to write to.
	GitBranchRef GitBranchReference `json:"gitBranchRef"`

	// KubeProviderRef names the KubeProvider of the cluster to read.
	// +kubebuilder:default={"name":"local"}
	// +optional
	KubeProviderRef KubeProviderReference `json:"kubeProviderRef,omitzero"`

	// Path is the folder in the repository. "." is the root.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')",message="must be a folder inside the repository, such as apps/shop: no leading / and no .."
	Path string `json:"path"`

	// Applier is the Flux Kustomization or Argo CD Application that applies the
	// folder. Its writes are not mirrored, and it is asked to apply each commit.
	// Without it, the target finds its applier from the marks on the objects.
	// +optional
	Applier *Applier `json:"applier,omitempty"`

	GitTargetSettings `json:",inline"`
}

// GitTargetSettings say what a target mirrors, and how.
type GitTargetSettings struct {
	// Collections are the objects to mirror. With an applier, the default is the kinds and namespaces that the folder renders.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Collections []Collection `json:"collections,omitempty"`

	// Ignore adds to what is left out by default.
	// +optional
	Ignore Ignore `json:"ignore,omitzero"`

	// Editors are the service accounts that count as people, such as that of a
	// portal. Each is "namespace/name", and may hold the wildcards * and ?.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=317
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[-a-z0-9*?]+/[-.a-z0-9*?]+$')",message="must be a service account as namespace/name, such as portal/backend or ci/*"
	// +listType=atomic
	// +optional
	Editors []string `json:"editors,omitempty"`

	// Prune says when documents are removed.
	// +kubebuilder:default={}
	// +optional
	Prune Prune `json:"prune,omitzero"`

	// Fidelity says what happens to edits while the folder is not known to match the cluster.
	// +kubebuilder:default={}
	// +optional
	Fidelity Fidelity `json:"fidelity,omitzero"`

	// Placement says where new documents go. Existing ones are edited where they are.
	// +kubebuilder:default={}
	// +optional
	Placement Placement `json:"placement,omitzero"`

	// Encryption is for Secrets, which are only ever written as SOPS documents.
	// +optional
	Encryption *Encryption `json:"encryption,omitempty"`

	// Suspend stops watching. On resuming, the target catches up as after a restart.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// GitBranchReference names a GitBranch.
type GitBranchReference struct {
	// Name is the GitBranch's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Namespace is the target's own by default. The GitBranch must admit the
	// target's namespace in its allowedGitTargets.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// KubeProviderReference names a KubeProvider.
type KubeProviderReference struct {
	// Name is the KubeProvider's name.
	// +kubebuilder:default=local
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +optional
	Name string `json:"name,omitempty"`
}

// Wildcard stands for all resources, or all namespaces, in a Collection.
const Wildcard = "*"

// Collection selects objects.
type Collection struct {
	// Resources are types in any spelling that kubectl takes, such as
	// configmaps, deploy or widgets.v1.example.com. "*" is every type that holds
	// intent and that the operator may list, but never Secrets.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=512
	// +listType=atomic
	Resources []string `json:"resources"`

	// Namespaces are those to mirror; "*" is all. The default is the target's own,
	// or all if there is a namespaceSelector. Any but its own need the
	// KubeProvider's clusterWideGitTargets.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$`
	// +listType=atomic
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// NamespaceSelector narrows the namespaces by their labels in the mirrored
	// cluster. An empty one is the same as none. A namespace that leaves it keeps its documents.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// LabelSelector narrows the collection. An object that leaves it keeps its document.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// Ignore lists what is not mirrored.
type Ignore struct {
	// Managers are field managers whose writes are not edits. Globs are allowed.
	// +listType=atomic
	// +optional
	Managers []string `json:"managers,omitempty"`

	// Fields are paths such as spec.replicas, with an optional "deployments:" in front.
	// +listType=atomic
	// +optional
	Fields []string `json:"fields,omitempty"`

	// Objects are names such as configmap/cache-*. Globs are allowed.
	// +listType=atomic
	// +optional
	Objects []string `json:"objects,omitempty"`
}

// PruneMode says when a document is removed.
// +kubebuilder:validation:Enum=Never;Confirm;OnEvent;Always
type PruneMode string

// The prune modes.
const (
	PruneNever   PruneMode = "Never"
	PruneConfirm PruneMode = "Confirm"
	PruneOnEvent PruneMode = "OnEvent"
	PruneAlways  PruneMode = "Always"
)

// Prune says when documents are removed.
type Prune struct {
	// Mode says what removes a document: under OnEvent a person's deletion, under Confirm
	// its approval, and under Always also a snapshot that lacks the object. The default is
	// Confirm with an applier, and OnEvent without one or with reviewed pull requests.
	// +optional
	Mode PruneMode `json:"mode,omitempty"`

	// Delay is how long a deletion settles first. If a person makes the object
	// again meanwhile, the two are one edit of its document.
	// +kubebuilder:default="10s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 10s"
	// +optional
	Delay *metav1.Duration `json:"delay,omitempty"`

	// MaxPercent is the share of a collection's documents that may be removed
	// within ten minutes without approval.
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	MaxPercent *int32 `json:"maxPercent,omitempty"`
}

// DivergencePolicy says how much a divergence stops.
// +kubebuilder:validation:Enum=Stall;Isolate
type DivergencePolicy string

// The divergence policies.
const (
	DivergenceStall   DivergencePolicy = "Stall"
	DivergenceIsolate DivergencePolicy = "Isolate"
)

// Fidelity says what happens to edits while the folder is not known to match the cluster.
type Fidelity struct {
	// HoldTimeout is how long edits wait for a snapshot before they are dropped,
	// counted, and made up for by another snapshot.
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 10m"
	// +optional
	HoldTimeout *metav1.Duration `json:"holdTimeout,omitempty"`

	// PendingTimeout is how long a change that is no longer live waits for a
	// decision before it is dropped, and the longest that an edit is kept live.
	// +kubebuilder:default="168h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 168h"
	// +optional
	PendingTimeout *metav1.Duration `json:"pendingTimeout,omitempty"`

	// OnDivergence says whether a divergence stops the whole target, or under Isolate only its objects.
	// +kubebuilder:default=Stall
	// +optional
	OnDivergence DivergencePolicy `json:"onDivergence,omitempty"`
}

// ApplierKind is the kind of an applier.
// +kubebuilder:validation:Enum=Kustomization;Application
type ApplierKind string

// The kinds of applier.
const (
	ApplierKustomization ApplierKind = "Kustomization"
	ApplierApplication   ApplierKind = "Application"
)

// CatchUpPolicy says when an applier is asked to apply.
// +kubebuilder:validation:Enum=Never;IfAutomated;Always
type CatchUpPolicy string

// The catch-up policies.
const (
	CatchUpNever       CatchUpPolicy = "Never"
	CatchUpIfAutomated CatchUpPolicy = "IfAutomated"
	CatchUpAlways      CatchUpPolicy = "Always"
)

// Applier names what applies a target's folder.
type Applier struct {
	// Kind is Kustomization for Flux, and Application for Argo CD.
	Kind ApplierKind `json:"kind"`

	// Name is that of the Kustomization or Application.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Namespace is the target's own by default. An applier in another one must
	// list the target's in its backflow.dev/allowed-namespaces annotation.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`

	ApplierSettings `json:",inline"`
}

// ApplierSettings say what is done to an applier.
type ApplierSettings struct {
	// CatchUp says when an apply is asked for. IfAutomated does so only to put back an edit,
	// and never has a manual Application sync across somebody else's commit. Always also
	// has whatever Git holds applied.
	// +kubebuilder:default=IfAutomated
	// +optional
	CatchUp CatchUpPolicy `json:"catchUp,omitempty"`

	// KeepEdits has the webhook amend a write of the applier that would undo
	// an edit which it has yet to get from Git.
	// +kubebuilder:default=true
	// +optional
	KeepEdits *bool `json:"keepEdits,omitempty"`
}

// Placement has the paths of new documents, relative to the target's folder.
type Placement struct {
	// Default is the path for any other resource. A path may use {namespace}, {resource}, {kind}, {group} and {name}.
	// +kubebuilder:default="{namespace}/{resource}/{name}.yaml"
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Default string `json:"default,omitempty"`

	// ByResource has paths by resource, in any spelling that kubectl takes.
	// +kubebuilder:validation:MaxProperties=256
	// +optional
	ByResource map[string]string `json:"byResource,omitempty"`
}

// GitTargetList is a list of GitTarget objects.
//
// +kubebuilder:object:root=true
type GitTargetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []GitTarget `json:"items"`
}
