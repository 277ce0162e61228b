package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PendingChange is some edits of one object that are not on the branch. It shows no value.
type PendingChange struct {
	// ID names exactly these edits in a decision. A further edit, or a commit to the same fields, gives another ID.
	ID string `json:"id"`
	// Object is the kind, namespace and name.
	Object string `json:"object"`
	// Group is the object's API group.
	// +optional
	Group string `json:"group,omitempty"`
	// Author made the edits. There is none if that is unknown, or if there are several.
	// +optional
	Author string `json:"author,omitempty"`
	// Fields are the first 10 paths that changed. There are none for a whole object.
	// +listType=atomic
	// +optional
	Fields []string `json:"fields,omitempty"`
	// Since is when the change became pending.
	Since metav1.Time `json:"since"`
	// Reason is Held, Unpushed or InReview for a change that is on its way. With any other, it waits for a decision.
	Reason string `json:"reason"`
	// Message gives the cause and the remedy.
	Message string `json:"message"`
	// URL is that of the pull request, for the reason InReview.
	// +optional
	URL string `json:"url,omitempty"`
}

// DecisionAction says what becomes of the changes that a Decision names.
type DecisionAction string

// The actions.
const (
	DecisionApprove DecisionAction = "approve"
	DecisionDiscard DecisionAction = "discard"
)

// Decision is a request to approve or discard changes, and the value of the
// backflow.dev/decision annotation.
//
// +kubebuilder:object:generate=false
type Decision struct {
	// Token tells this request from all others.
	Token  string         `json:"token"`
	Action DecisionAction `json:"action"`
	// Names are each an ID from status.pending, or status.waitingDigest. To
	// discard, a name may also be an object's: deployment/web or deployment/shop/web.
	Names []string `json:"names"`
}

// DecisionAnswer says what became of a Decision.
type DecisionAnswer struct {
	// Token is that of the request. If the request has none that can be read, it is a hash of the annotation.
	Token string `json:"token"`
	// Changes counts those that were approved or discarded.
	// +optional
	Changes int32 `json:"changes"`
	// Refusals are up to 20 reasons why the request was not carried out. If there is one, nothing was decided.
	// +listType=atomic
	// +optional
	Refusals []string `json:"refusals,omitempty"`
}
