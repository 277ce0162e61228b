package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GitTargetStatus is what is known of a target.
type GitTargetStatus struct {
	ReconcileStatus `json:",inline"`

	// LastCommit is the last pushed commit that changed the folder, or the
	// commit at which the folder was first found to need no change.
	// +optional
	LastCommit string `json:"lastCommit,omitempty"`

	// LastAppliedCommit is the last commit of the branch that the applier has applied.
	// +optional
	LastAppliedCommit string `json:"lastAppliedCommit,omitempty"`

	// Applier is the one that was found to apply the folder, while the spec names none.
	// +optional
	Applier *FoundApplier `json:"applier,omitempty"`

	// Rendered is what the folder renders, while the spec has no collections.
	// +optional
	Rendered *Rendered `json:"rendered,omitempty"`

	// ClusterID identifies the cluster that the folder mirrors. Only what that
	// one lacks is swept.
	// +optional
	ClusterID string `json:"clusterID,omitempty"`

	// Objects counts the live objects that are mirrored, which leaves out those
	// that have no document because Helm or another applier manages them.
	// +optional
	Objects int32 `json:"objects"`

	// HeldEdits counts the edits that wait for a snapshot.
	// +optional
	HeldEdits int32 `json:"heldEdits"`

	// RetainedDocuments counts the documents that are kept although their objects are gone.
	// +optional
	RetainedDocuments int32 `json:"retainedDocuments"`

	// PendingChanges counts the changes that are not on the branch. One that is
	// on its way there counts after five seconds.
	// +optional
	PendingChanges int32 `json:"pendingChanges"`

	// Pending lists the first 50 of them, beginning with those that wait for a decision.
	// +listType=atomic
	// +optional
	Pending []PendingChange `json:"pending,omitempty"`

	// WaitingChanges counts the pending changes that wait for a decision.
	// +optional
	WaitingChanges int32 `json:"waitingChanges,omitempty"`

	// WaitingDigest names exactly those changes, all at once, in a decision.
	// +optional
	WaitingDigest string `json:"waitingDigest,omitempty"`

	// LastDecision answers the last request in the backflow.dev/decision annotation.
	// +optional
	LastDecision *DecisionAnswer `json:"lastDecision,omitempty"`

	// Refused lists up to 20 objects whose documents could not be written.
	// +listType=atomic
	// +optional
	Refused []Refusal `json:"refused,omitempty"`

	// Dropped counts, by reason, the edits that did not reach Git as they were
	// made. The counts start again with the first drop after a restart.
	// +listType=map
	// +listMapKey=reason
	// +optional
	Dropped []Drops `json:"dropped,omitempty"`

	// PendingPrune is a sweep that waits for approval.
	// +optional
	PendingPrune *PendingPrune `json:"pendingPrune,omitempty"`
}

// FoundApplier is treated as if spec.applier named it, also while it is missing or follows something else.
type FoundApplier struct {
	// Kind is Kustomization for Flux, and Application for Argo CD.
	Kind ApplierKind `json:"kind"`
	// Namespace is that of the Kustomization or Application.
	Namespace string `json:"namespace"`
	// Name is that of the Kustomization or Application.
	Name string `json:"name"`
	// FoundFor has the target's provider, branch and path at the time. When one of those changes, the applier is forgotten.
	FoundFor string `json:"foundFor"`
}

// Rendered is what a target takes from its folder in the place of spec.collections.
type Rendered struct {
	// Collections are the kinds and namespaces. One that the folder loses stays until nothing is pending.
	// +listType=atomic
	// +optional
	Collections []RenderedCollection `json:"collections,omitempty"`
	// Releases are the folder's HelmReleases or Applications whose objects the target mirrors, each as namespace/name.
	// +listType=atomic
	// +optional
	Releases []string `json:"releases,omitempty"`
}

// Unreadable returns the resources that the operator may not read, in order. It takes a nil one.
func (r *Rendered) Unreadable() (resources []string) {
	if r == nil {
		return nil
	}
	for _, c := range r.Collections {
		if c.LeftOut == LeftOutForbidden {
			resources = append(resources, c.Resource)
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

// RenderedCollection is the objects of one kind in one namespace.
type RenderedCollection struct {
	// APIVersion is that of the documents.
	APIVersion string `json:"apiVersion"`
	// Kind is that of the documents.
	Kind string `json:"kind"`
	// Namespace means nothing for a cluster-scoped kind.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Resource is the kind's name in a role, with its group, such as deployments.apps.
	// +optional
	Resource string `json:"resource,omitempty"`
	// LeftOut says why the collection is not mirrored, if it is not.
	// +optional
	LeftOut LeftOutReason `json:"leftOut,omitempty"`
	// Since is when mirroring began. An older object that has no document is given none.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
}

// LeftOutReason is why a rendered collection is not mirrored.
type LeftOutReason string

// The reasons.
const (
	LeftOutForbidden  LeftOutReason = "Forbidden"  // the operator may not read it
	LeftOutNotGranted LeftOutReason = "NotGranted" // the KubeProvider does not let the target
	LeftOutNotServed  LeftOutReason = "NotServed"  // the cluster lacks the kind
	LeftOutRuntime    LeftOutReason = "Runtime"    // "*" leaves it out too
)

// Drops counts the edits that were dropped for one reason.
type Drops struct {
	// Reason is that of the metric git_writes_dropped_total.
	Reason string `json:"reason"`
	// Edits counts them, deletions included.
	Edits int64 `json:"edits"`
	// Deletions counts the deletions among them.
	Deletions int64 `json:"deletions"`
	// LastTime is when the last one was dropped.
	LastTime metav1.Time `json:"lastTime"`
}

// Refusal says why an object's document could not be written.
type Refusal struct {
	// Object is the kind, namespace and name.
	Object string `json:"object"`
	// File is the path in the repository.
	// +optional
	File string `json:"file,omitempty"`
	// Line is the line in that file.
	// +optional
	Line int32 `json:"line,omitempty"`
	// Reason gives the cause and the remedy.
	Reason string `json:"reason"`
}

// PendingPrune is a sweep that waits for approval.
type PendingPrune struct {
	// Digest is the value for the backflow.dev/confirm-prune annotation that
	// approves exactly this sweep.
	Digest string `json:"digest"`
	// Documents counts the documents that it would remove.
	Documents int32 `json:"documents"`
	// Objects names up to 20 of them.
	// +listType=atomic
	Objects []string `json:"objects"`
}
