package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// State sums up an object's conditions.
type State string

const (
	// Ready has nothing wrong.
	Ready State = "Ready"
	// Degraded is ready, but leaves something out, waits for a decision or is not being applied.
	Degraded State = "Degraded"
	// Pending has a spec that the operator has not looked at.
	Pending State = "Pending"
	// Progressing is on its way, with nothing wrong.
	Progressing State = "Progressing"
	// Failing is being retried.
	Failing State = "Failing"
	// Stalled waits for somebody to correct something.
	Stalled State = "Stalled"
	// Suspended was told to rest.
	Suspended State = "Suspended"
)

// Item is how one object stands.
type Item struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	State     State  `json:"state"`
	// Ready, Reason and Message are those of the condition, if that is about the present spec.
	Ready   bool   `json:"ready"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Commit is a target's last, or a branch's head.
	Commit string `json:"commit,omitempty"`
	// Objects and HeldEdits are set for a target.
	Objects   *int32 `json:"objects,omitempty"`
	HeldEdits *int32 `json:"heldEdits,omitempty"`
	// WaitingChanges counts a target's changes that wait for a decision.
	WaitingChanges int32     `json:"waitingChanges,omitempty"`
	Findings       []Finding `json:"findings"`

	object   client.Object
	provider string
	handled  string
}

// Finding is something that a person should know.
type Finding struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Remedy is empty if the message has it.
	Remedy string `json:"remedy,omitempty"`
}

func (i *Item) name() Name { return Name{Kind: i.Kind, Name: i.Name} }

func assess(obj client.Object) Item {
	i := Item{Namespace: obj.GetNamespace(), Name: obj.GetName(), Findings: []Finding{}, object: obj}
	switch o := obj.(type) {
	case *v1alpha1.GitTarget:
		i.Kind, i.provider = Target, cmp.Or(o.Spec.KubeProviderRef.Name, v1alpha1.LocalProvider)
		i.Commit, i.Objects, i.HeldEdits = o.Status.LastCommit, &o.Status.Objects, &o.Status.HeldEdits
		i.WaitingChanges = o.Status.WaitingChanges
		if i.readConditions(o.Status.ReconcileStatus); i.State != Pending {
			i.readTarget(o.Status)
			i.readAsides(o.Status)
		}
		// This comes last, so that a ready target's asides are shown beside the changes that wait.
		if i.State == Ready && i.WaitingChanges > 0 {
			i.State = Degraded
		}
	case *v1alpha1.GitBranch:
		i.Kind, i.Commit = Branch, o.Status.Head
		i.readConditions(o.Status.ReconcileStatus)
	case *v1alpha1.KubeProvider:
		i.Kind = Provider
		i.readConditions(o.Status.ReconcileStatus)
	case *v1alpha1.GitTargetSet:
		i.Kind = Set
		if i.readConditions(o.Status.ReconcileStatus); i.State != Pending {
			i.readCoverage(o.Status)
		}
	}
	return i
}

func (i *Item) readConditions(s v1alpha1.ReconcileStatus) {
	i.handled = s.LastHandledReconcileAt
	ready := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady)
	if ready == nil || s.ObservedGeneration != i.object.GetGeneration() {
		i.State = Pending
		i.note(reasonNotObserved, "The operator has not looked at this spec yet")
		return
	}
	i.Ready, i.Reason, i.Message = ready.Status == metav1.ConditionTrue, ready.Reason, ready.Message
	switch {
	case i.Ready:
		i.State = Ready
		return
	case ready.Reason == v1alpha1.ReasonSuspended:
		i.State = Suspended
	case meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionStalled):
		i.State = Stalled
	case ready.Status == metav1.ConditionFalse:
		i.State = Failing
	default:
		i.State = Progressing
	}
	i.note(ready.Reason, ready.Message)
}

// readTarget adds what may be wrong with a target whatever Ready says.
func (i *Item) readTarget(s v1alpha1.GitTargetStatus) {
	for _, conditionType := range []string{v1alpha1.ConditionStreamsRunning, v1alpha1.ConditionRenderMatchesLive, v1alpha1.ConditionApplied} {
		if c := meta.FindStatusCondition(s.Conditions, conditionType); c != nil && c.Status == metav1.ConditionFalse && !lacksConsent(s, *c) {
			i.note(c.Reason, c.Message)
		}
	}
	for _, r := range s.Refused {
		at := r.Object
		if r.File != "" {
			at += ": " + r.File
		}
		if r.Line > 0 {
			at += fmt.Sprintf(":%d", r.Line)
		}
		i.note(reasonRefused, at+": "+r.Reason)
	}
	if p := s.PendingPrune; p != nil {
		i.Findings = append(i.Findings, Finding{
			Reason: reasonPendingPrune, Message: fmt.Sprintf("A sweep of %d documents waits for approval; status.pendingPrune names them", p.Documents),
			Remedy: fmt.Sprintf("kubectl -n %s annotate --overwrite gittarget %s %s=%s", i.Namespace, i.Name, v1alpha1.ConfirmPruneAnnotation, p.Digest),
		})
	}
	if i.State == Ready && len(i.Findings) > 0 {
		i.State = Degraded
	}
	if s.WaitingChanges > 0 {
		i.note(reasonWaiting, fmt.Sprintf("Changes that are not in Git, and wait for a decision: %d", s.WaitingChanges))
	}
}

// readAsides adds what is worth knowing of a target, and leaves its state as it is.
func (i *Item) readAsides(s v1alpha1.GitTargetStatus) {
	for _, c := range s.Conditions {
		switch {
		case c.Reason == v1alpha1.ReasonSucceededWithNote:
			i.note(reasonNote, c.Message)
		case c.Type == v1alpha1.ConditionApplied && (lacksConsent(s, c) || i.State == Ready && c.Status == metav1.ConditionUnknown):
			i.note(c.Reason, c.Message)
		}
	}
	if i.object.GetLabels()[v1alpha1.SetLabel] == "" { // a set says it once for all
		i.noteUnreadable(s.Rendered.Unreadable())
	}
	if s.RetainedDocuments > 0 && s.PendingPrune == nil {
		i.note(reasonRetained, fmt.Sprintf("Documents that are kept although their objects are not in the cluster: %d", s.RetainedDocuments))
	}
	for _, d := range s.Dropped {
		i.Findings = append(i.Findings, Finding{
			Reason: reasonDropped, Remedy: i.dropRemedy(d),
			Message: fmt.Sprintf("Edits that did not reach Git as they were made (%s): %d, the last at %s",
				d.Reason, d.Edits, d.LastTime.UTC().Format(time.RFC3339)),
		})
	}
}

// lacksConsent is true if an applier that was found does not consent. Nobody has asked for it to be driven, so that is no fault.
func lacksConsent(s v1alpha1.GitTargetStatus, applied metav1.Condition) bool {
	return s.Applier != nil && applied.Reason == v1alpha1.ReasonApplierNotAllowed
}

// note leaves out what another condition has said already.
func (i *Item) note(reason, message string) {
	if f := (Finding{Reason: reason, Message: message, Remedy: i.remedy(reason)}); !slices.Contains(i.Findings, f) {
		i.Findings = append(i.Findings, f)
	}
}
