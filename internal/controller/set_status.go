package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/coverage"
)

// These keep a status within what the server stores.
const (
	maxUncovered      = 2000
	maxUncoveredBytes = 400
)

// setReport is all that is known of a set.
type setReport struct {
	*coverage.Plan
	cluster coverage.Cluster
	made    setObjects
	// failure is why some of the plan was not carried out.
	failure error
}

// write fills in the status, and returns what Ready should say.
func (r setReport) write(status *v1alpha1.GitTargetSetStatus) outcome {
	if r.Invalid != nil {
		return because(stalled, v1alpha1.ReasonInvalidSpec, "Nothing was changed: %v", r.Invalid)
	}
	if r.Pending || slices.ContainsFunc(slices.Collect(maps.Values(r.cluster.Unlisted)), func(err error) bool { return errors.Is(err, applier.ErrUnlisted) }) {
		// After a restart, what the last process found stands meanwhile.
		if c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == r.Set.Generation {
			return because(ready, c.Reason, "%s", c.Message)
		}
		return because(progressing, v1alpha1.ReasonProgressing, "Reading the appliers")
	}
	status.Appliers, status.CoveredAppliers, status.Uncovered = int32(len(r.cluster.Appliers)), int32(r.Covered), nil
	for _, u := range r.Uncovered[:min(len(r.Uncovered), maxUncovered)] {
		u.Message = truncate(u.Message, maxUncoveredBytes)
		status.Uncovered = append(status.Uncovered, u)
	}
	status.Targets, status.ReadyTargets = int32(len(r.Targets)), 0
	var failing []string
	starting, unreadable := 0, sets.New[string]()
	for _, want := range r.Targets {
		var c *metav1.Condition
		if t := r.made.targets[want.Name]; t != nil {
			c = currentReady(t.Status.ReconcileStatus, t.Generation)
			unreadable.Insert(t.Status.Rendered.Unreadable()...)
		}
		switch {
		case c == nil || c.Status == metav1.ConditionUnknown:
			starting++
		case c.Status == metav1.ConditionTrue:
			status.ReadyTargets++
		case c.Reason != v1alpha1.ReasonSuspended:
			failing = append(failing, fmt.Sprintf("%s (%s)", want.Name, c.Reason))
		}
	}
	status.Unreadable = sets.List(unreadable)
	switch trouble := r.trouble(); {
	case trouble != nil:
		return *trouble
	case len(failing) > 0:
		return because(retrying, v1alpha1.ReasonTargetsNotReady, "%d of %d targets are not ready: %s", len(failing), len(r.Targets), summarize(failing, func(s string) string { return s }))
	case starting > 0:
		return because(progressing, v1alpha1.ReasonProgressing, "%d of %d targets are starting", starting, len(r.Targets))
	}
	message := fmt.Sprintf("Mirroring %d of %d appliers", r.Covered, len(r.cluster.Appliers))
	if len(r.Uncovered) > 0 {
		message += " (see status.uncovered)"
	}
	if len(status.Unreadable) > 0 {
		message += fmt.Sprintf("; kinds that may not be read: %d (see status.unreadable)", len(status.Unreadable))
	}
	return because(ready, v1alpha1.ReasonSucceeded, "%s", message)
}

// currentReady is nil unless the condition is about the present spec.
func currentReady(s v1alpha1.ReconcileStatus, generation int64) *metav1.Condition {
	if s.ObservedGeneration != generation {
		return nil
	}
	return meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady)
}

// trouble returns what is wrong with the set itself, or with one of its branches.
func (r setReport) trouble() *outcome {
	if r.failure != nil {
		return new(because(retrying, v1alpha1.ReasonWriteFailed, "%v", r.failure))
	}
	unread := ""
	for _, kind := range slices.Sorted(maps.Keys(r.cluster.Unlisted)) {
		// The chart leaves out the permission for a tool that is not used.
		inUse := slices.Contains(r.Set.Spec.Appliers.Kinds, kind) || slices.ContainsFunc(r.Targets, func(t *v1alpha1.GitTarget) bool { return t.Spec.Applier.Kind == kind })
		if err := r.cluster.Unlisted[kind]; inUse || !apierrors.IsForbidden(err) {
			return new(because(retrying, v1alpha1.ReasonReadFailed, "Cannot list the %ss, so their targets stay as they are: %v", kind, err))
		}
		unread += fmt.Sprintf(". The operator may not list %ss", kind)
	}
	for _, want := range r.Branches {
		if b := r.made.branches[want.Name]; b != nil && want.Namespace == b.Namespace {
			want = b
		}
		if c := currentReady(want.Status.ReconcileStatus, want.Generation); c != nil && c.Status == metav1.ConditionFalse {
			return new(branchObstacle(want))
		}
	}
	for _, u := range r.Uncovered {
		switch u.Reason {
		case v1alpha1.UncoveredBranchNotReady:
			return new(because(retrying, v1alpha1.ReasonGitBranchNotReady, "%s %s/%s is not covered: %s", u.Kind, u.Namespace, u.Name, u.Message))
		case v1alpha1.UncoveredOtherSet:
			return new(because(stalled, v1alpha1.ReasonSetConflict, "%s %s/%s is not covered: %s", u.Kind, u.Namespace, u.Name, u.Message))
		}
	}
	if len(r.Unmatched) > 0 {
		i := r.Unmatched[0]
		return new(because(stalled, v1alpha1.ReasonNoAppliers, "No applier follows a branch of spec.repositories[%d], %s; correct or remove that. status.uncovered has what they follow%s",
			i, r.Set.Spec.Repositories[i].URL, unread))
	}
	return nil
}
