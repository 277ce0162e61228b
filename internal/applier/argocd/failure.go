package argocd

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/applier"
)

// failure returns why the last comparison or sync failed. A failed sync is
// history once the cluster matches Git, since no other sync may ever follow.
func (r reading) failure() string {
	if r.Status.Sync.Status != "" && !r.Status.Sync.conclusive() {
		return r.comparisonFailure()
	}
	switch state := r.Status.OperationState; {
	case state == nil, state.Operation.Sync.DryRun, state.Phase == phaseSucceeded:
		// After a failed sync, SyncError would repeat its message unfiltered.
		return r.condition("ComparisonError", "InvalidSpecError", "SyncError")
	case state.underWay() && r.Operation != nil && !state.FinishedAt.IsZero(), // a retry is pending
		state.failed() && !r.matches():
		return state.cause()
	}
	return r.condition("ComparisonError", "InvalidSpecError")
}

func (r reading) comparisonFailure() string {
	return cmp.Or(r.condition("ComparisonError", "InvalidSpecError", "UnknownError"), "Argo CD has not compared the branch with the cluster")
}

func (r reading) condition(kinds ...string) string {
	for _, c := range r.Status.Conditions {
		if slices.Contains(kinds, c.Type) {
			return applier.Quote(cmp.Or(c.Message, c.Type))
		}
	}
	return ""
}

// cause does not repeat what the API server said of a Secret, which may hold its values.
func (s *operationState) cause() string {
	for _, result := range s.SyncResult.Resources {
		if result.Group == "" && result.Kind == "Secret" && result.Status == "SyncFailed" {
			return "the sync failed on " + result.id().String() + "; see the Application's status.operationState"
		}
	}
	return applier.Quote(cmp.Or(s.Message, "the sync failed"))
}
