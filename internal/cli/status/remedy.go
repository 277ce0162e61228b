package status

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
)

// The reasons of findings that come from no condition.
const (
	reasonNotObserved  = "NotObserved"
	reasonRefused      = "Refused"
	reasonPendingPrune = "PendingPrune"
	reasonWaiting      = "Waiting"
	reasonDropped      = "Dropped"
	reasonRetained     = "Retained"
	reasonCoverage     = "Coverage"
	reasonUncovered    = "Uncovered"
	reasonUnreadable   = "Unreadable"
	reasonNote         = "Note"
)

const keptOutLands = "Once that is mended, what was kept out lands by itself."

// remedy says what to do beyond what the operator's own message says. Most
// reasons have several causes, and only the message knows the remedy for each.
func (i *Item) remedy(reason string) string {
	if t, isTarget := i.object.(*v1alpha1.GitTarget); isTarget {
		ref := t.Spec.GitBranchRef
		switch reason {
		case v1alpha1.ReasonGitBranchNotReady, v1alpha1.ReasonAccessDenied, v1alpha1.ReasonFetchFailed, v1alpha1.ReasonPushFailed:
			return fmt.Sprintf("Mend the branch: backflow status -n %s gitbranch/%s", cmp.Or(ref.Namespace, t.Namespace), ref.Name)
		case v1alpha1.ReasonKubeProviderNotReady, v1alpha1.ReasonClusterUnreachable:
			return "Have an administrator mend the provider: backflow status kubeprovider/" + i.provider
		case v1alpha1.ReasonDiverged:
			return divergenceRemedy(t)
		case v1alpha1.ReasonApplierNotAllowed:
			if a := t.Status.Applier; a != nil {
				return fmt.Sprintf("To consent, add the annotation %s: %s to the manifest of %s %s/%s, or to its ApplicationSet's template. One that kubectl sets may not last.",
					v1alpha1.AllowedNamespacesAnnotation, t.Namespace, a.Kind, a.Namespace, a.Name)
			}
		case v1alpha1.ReasonSuspended:
			if !t.Spec.Suspend {
				return ""
			}
		}
	}
	switch reason {
	case reasonNotObserved:
		return "If this lasts, check that the operator is running, and that a shard's selector matches the GitBranch's labels."
	case reasonWaiting:
		return fmt.Sprintf("To see them, and what to do: backflow pending -n %s %s", i.Namespace, i.Name)
	case reasonRetained:
		return "In a clone, backflow diff finds them. Apply them, or remove them in Git."
	case v1alpha1.ReasonSuspended:
		return fmt.Sprintf(`To resume: kubectl -n %s patch %s --type merge -p '{"spec":{"suspend":false}}'`, i.Namespace, i.name())
	case v1alpha1.ReasonInvalidSigningKey, v1alpha1.ReasonInvalidKubeConfig:
		return "Correct the Secret that the spec names."
	case v1alpha1.ReasonFetchFailed, v1alpha1.ReasonPushFailed:
		return "This is retried. backflow pending lists the changes that are kept meanwhile."
	case v1alpha1.ReasonStreamFailed, v1alpha1.ReasonReadFailed, v1alpha1.ReasonClusterUnreachable:
		return "This is retried, and resumes by itself once the cause is gone."
	case v1alpha1.ReasonInvalidFolder:
		return keptOutLands
	default:
		return ""
	}
}

// divergenceRemedy keeps a person from writing over a token that only the applier can explain.
func divergenceRemedy(t *v1alpha1.GitTarget) string {
	var kind v1alpha1.ApplierKind
	switch {
	case t.Spec.Applier != nil:
		kind = t.Spec.Applier.Kind
	case t.Status.Applier != nil:
		kind = t.Status.Applier.Kind
	default:
		return "If Flux substitutes the token, leave it in Git, and name the Kustomization in spec.applier."
	}
	applied := meta.FindStatusCondition(t.Status.Conditions, v1alpha1.ConditionApplied)
	if applied != nil && kind != v1alpha1.ApplierApplication && slices.Contains([]string{
		v1alpha1.ReasonApplierNotFound, v1alpha1.ReasonApplierForbidden, v1alpha1.ReasonApplierNotAllowed,
		v1alpha1.ReasonApplierMismatch, v1alpha1.ReasonReadFailed,
	}, applied.Reason) {
		return "Mend " + applied.Reason + " before you change Git: the Kustomization's variables may explain the token."
	}
	return keptOutLands
}

// dropRemedy is for an entry of status.dropped.
func (i *Item) dropRemedy(d v1alpha1.Drops) string {
	switch model.DropReason(d.Reason) {
	case model.DropRefused:
		return fmt.Sprintf("The Events say why: kubectl -n %s describe %s", i.Namespace, i.name())
	case model.DropExpired:
		return "They were no longer live, and nobody decided within spec.fidelity.pendingTimeout. Make them again if they are wanted."
	default:
		return "They lose their own commits. Their outcome reaches Git with the next snapshot."
	}
}
