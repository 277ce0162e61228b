package status

import (
	"cmp"
	"fmt"

	"backflow.dev/backflow/api/v1alpha1"
)

// The reasons of findings that come from no condition.
const (
	reasonNotObserved  = "NotObserved"
	reasonRefused      = "Refused"
	reasonPendingPrune = "PendingPrune"
	reasonDropped      = "Dropped"
	reasonRetained     = "Retained"
	reasonNote         = "Note"
)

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
		case v1alpha1.ReasonSuspended:
			if !t.Spec.Suspend {
				return ""
			}
		}
	}
	switch reason {
	case reasonNotObserved:
		return "If this lasts, check that the operator is running, and that a shard's selector matches the GitBranch's labels."
	case reasonRetained:
		return "In a clone, backflow diff --prune shows them. Apply them, or remove them in Git."
	case v1alpha1.ReasonSuspended:
		return fmt.Sprintf(`To resume: kubectl -n %s patch %s --type merge -p '{"spec":{"suspend":false}}'`, i.Namespace, i.name())
	case v1alpha1.ReasonInvalidSigningKey, v1alpha1.ReasonInvalidKubeConfig:
		return "Correct the Secret that the spec names."
	case v1alpha1.ReasonFetchFailed, v1alpha1.ReasonPushFailed:
		return "This is retried. Edits are retained in memory, so do not restart the operator."
	case v1alpha1.ReasonStreamFailed, v1alpha1.ReasonReadFailed, v1alpha1.ReasonClusterUnreachable:
		return "This is retried, and resumes by itself once the cause is gone."
	case v1alpha1.ReasonDiverged, v1alpha1.ReasonInvalidFolder:
		return "Push a fix for the file that is named. What was kept out then lands."
	case v1alpha1.ReasonApplierSuspended, v1alpha1.ReasonApplierFailing:
		return "Resume or mend the applier. Mirroring goes on meanwhile."
	default:
		return ""
	}
}
