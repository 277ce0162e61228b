package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm"
)

func applierFactory(c *applier.Client) func(object.Applier, applier.Branch) applier.Applier {
	return func(id object.Applier, branch applier.Branch) applier.Applier {
		if id.Tool == argotool.Tool {
			return argocd.New(c, id, branch)
		}
		return flux.New(c, id, branch)
	}
}

func installerOf(tool object.Tool) helm.Installer {
	if tool == argotool.Tool {
		return argocd.Installer{}
	}
	return flux.Installer{}
}

// applierLocator completes the stamp of an Application, which may lack its namespace.
// A stamp may be a release's, so it also stands for the applier of what it names.
func applierLocator(c dynamic.Interface) func(context.Context, object.Applier) ([]object.Applier, error) {
	return func(ctx context.Context, stamp object.Applier) (ids []object.Applier, err error) {
		if stamp.Tool == argotool.Tool {
			return argocd.WithParents(ctx, c, stamp)
		}
		if stamp.Tool == fluxtool.Releases && stamp.Namespace != "" {
			stamp, err = flux.Parent(ctx, c, stamp)
		}
		if stamp.Namespace != "" {
			ids = append(ids, stamp)
		}
		return ids, err
	}
}

// verifierFinder asks both tools.
func verifierFinder(c dynamic.Interface) func(context.Context, applier.Branch) (string, error) {
	return func(ctx context.Context, branch applier.Branch) (string, error) {
		if words, err := flux.Verifier(ctx, c, branch); words != "" || err != nil {
			return words, err
		}
		return argocd.Verifier(ctx, c, branch)
	}
}

func declared(docs []applier.Document) []applier.Declaration {
	return append(flux.Declared(docs), argocd.Declared(docs)...)
}

func foundApplier(target *v1alpha1.GitTarget, id object.Applier) *v1alpha1.FoundApplier {
	return &v1alpha1.FoundApplier{Kind: v1alpha1.ApplierKind(id.Tool.Traits().Kind), Namespace: id.Namespace, Name: id.Name, FoundFor: coverage.PlaceOf(target)}
}

// recallApplier puts the found applier into the status, in case the write that had it was
// lost. It forgets one that the spec has replaced, or has moved away from.
func recallApplier(target *v1alpha1.GitTarget, n *note) {
	found := cmp.Or(n.applier, target.Status.Applier)
	if found != nil && (target.Spec.Applier != nil || found.FoundFor != coverage.PlaceOf(target)) {
		found = nil
	}
	n.applier, target.Status.Applier = found, found.DeepCopy()
}

// isExpected reports whether the appliers of a target's branch must wait for it
// to be in the worker: it has one, and nothing is known to keep it out.
func isExpected(target *v1alpha1.GitTarget) bool {
	c := meta.FindStatusCondition(target.Status.Conditions, v1alpha1.ConditionReady)
	excused := c != nil && c.ObservedGeneration == target.Generation && slices.Contains([]string{
		v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonPathConflict, v1alpha1.ReasonGitBranchNotAllowed,
		v1alpha1.ReasonKubeProviderNotFound, v1alpha1.ReasonKubeProviderNotAllowed, v1alpha1.ReasonKubeProviderNotReady,
	}, c.Reason)
	return !coverage.ApplierOf(target).IsZero() && !excused
}

func (r *targetReconciler) expectedTargets(ctx context.Context, a *admitter, branch types.NamespacedName) ([]types.NamespacedName, error) {
	var names []types.NamespacedName
	for _, target := range r.targetsOf(branch) {
		if !isExpected(target) {
			continue
		}
		if admitted, err := a.admits(ctx, target); err != nil {
			return nil, err
		} else if admitted {
			names = append(names, client.ObjectKeyFromObject(target))
		}
	}
	slices.SortFunc(names, byName)
	return names, nil
}

func byName(a, b types.NamespacedName) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// awaitStart returns once the targets with an applier that were running before this
// process are in a worker. Until then, a new object's home could be chosen among too few.
func (r *targetReconciler) awaitStart(ctx context.Context) {
	const patience = 30 * time.Second
	var list v1alpha1.GitTargetList
	_ = r.cached.List(ctx, &list, client.UnsafeDisableDeepCopy) // only the end of ctx fails a cache that has started
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		list.Items = slices.DeleteFunc(list.Items, func(t v1alpha1.GitTarget) bool {
			branch := &v1alpha1.GitBranch{}
			return !isExpected(&t) || t.Status.ClusterID == "" || meta.IsStatusConditionFalse(t.Status.Conditions, v1alpha1.ConditionReady) ||
				r.pool.Home(client.ObjectKeyFromObject(&t)) != types.NamespacedName{} || r.cached.Get(ctx, coverage.BranchOf(&t), branch) != nil || !r.shard.selects(branch)
		})
		return len(list.Items) == 0, nil
	})
}

// expectationChanged passes a target for which a branch may no longer have to wait.
func expectationChanged() predicate.Predicate {
	return predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		DeleteFunc: func(e event.DeleteEvent) bool { return isExpected(e.Object.(*v1alpha1.GitTarget)) },
		UpdateFunc: func(e event.UpdateEvent) bool {
			old, target := e.ObjectOld.(*v1alpha1.GitTarget), e.ObjectNew.(*v1alpha1.GitTarget)
			return isExpected(old) && (!isExpected(target) || coverage.BranchOf(old) != coverage.BranchOf(target))
		},
	}
}

// barrierRequests returns the targets whose appliers may have been waiting for one.
func (r *targetReconciler) barrierRequests(_ context.Context, obj client.Object) []reconcile.Request {
	return requestsOfAll(slices.DeleteFunc(r.targetsOf(coverage.BranchOf(obj.(*v1alpha1.GitTarget))), func(t *v1alpha1.GitTarget) bool { return coverage.ApplierOf(t).IsZero() }))
}

func setApplied(target *v1alpha1.GitTarget, o outcome) {
	if coverage.ApplierOf(target).IsZero() {
		target.Status.LastAppliedCommit = ""
		meta.RemoveStatusCondition(&target.Status.Conditions, v1alpha1.ConditionApplied)
		return
	}
	setCondition(&target.Status.ReconcileStatus, target.Generation, o.condition(v1alpha1.ConditionApplied))
}

func appliedOutcome(id object.Applier, s *model.ApplyStatus) outcome {
	if s == nil {
		return outcome{}
	}
	objects := summarize(s.Objects, object.ID.String)
	id = cmp.Or(s.Release, id)
	switch s.Phase {
	case model.ApplyUnread:
		if s.Failure != "" {
			return because(retrying, v1alpha1.ReasonReadFailed, "Cannot read %s: %s", id, s.Failure)
		}
		return because(progressing, v1alpha1.ReasonProgressing, "Reading %s", id)
	case model.ApplyObstructed:
		return because(stalled, string(s.Obstacle.Kind), "%s", s.Obstacle.Message)
	case model.ApplyHeld:
		return because(progressing, v1alpha1.ReasonApplierHeld, "%s is not asked to apply until %s", id, holdEnd(s.Held))
	case model.ApplyFailing:
		return because(retrying, v1alpha1.ReasonApplierFailing,
			"%s is failing, and edits may not stay live until that is corrected: %s", id, strings.TrimPrefix(s.Failure, id.String()+": "))
	case model.ApplyUnfollowed:
		return because(stalled, v1alpha1.ReasonApplierMismatch,
			"%s does not report the branch's commits, and is not asked again; check that it follows the branch by name", id)
	case model.ApplyRolledBack:
		return because(stalled, v1alpha1.ReasonRolledBack,
			"A person has rolled %s back, and Git still has what that undid; revert it there, and then sync", id)
	case model.ApplyFrozen:
		return because(progressing, v1alpha1.ReasonSyncWindow, "%s is not synced: %s", id, s.Failure)
	case model.ApplyUnasked:
		return because(stalled, v1alpha1.ReasonAwaitingSync,
			"%s has overwritten edits that are in Git or in review, and spec.applier.catchUp is Never; sync it to put them back: %s", id, cmp.Or(objects, "see its diff"))
	case model.ApplyForeign:
		return because(stalled, v1alpha1.ReasonAwaitingSync,
			"%s is manual, and the branch has changes from elsewhere; sync it, or set spec.applier.catchUp to Always", id)
	case model.ApplyUnpruned:
		return because(stalled, v1alpha1.ReasonNotPruned, "%s brought back what was deleted, and does not prune it; delete again: %s", id, objects)
	case model.ApplyUnrepaired:
		return because(stalled, v1alpha1.ReasonRepairFailed,
			"Edits are in Git or in review, and an apply by %s did not put them back; check the webhook, and what else writes or ignores: %s", id, objects)
	case model.ApplyManual:
		return because(progressing, v1alpha1.ReasonAwaitingSync, "No edit needs a sync; %s has not applied all that is in Git, and will not sync by itself", id)
	case model.ApplyCurrent:
		if len(s.Objects) > 0 {
			return because(ready, v1alpha1.ReasonSucceededWithNote,
				"%s has applied the folder. It will not prune these, which Git and its inventory lack; if they were deleted, delete again: %s", id, objects)
		}
		return because(ready, v1alpha1.ReasonSucceeded, "%s has applied the folder", id)
	}
	if !s.Release.IsZero() {
		return because(progressing, v1alpha1.ReasonProgressing, "Waiting for %s to take the edits of its objects", id)
	}
	return because(progressing, v1alpha1.ReasonProgressing, "Waiting for %s to apply the folder", id)
}

func holdEnd(reason model.HoldReason) string {
	if reason == model.HoldFolder {
		return "the folder of each of its targets is on the branch"
	}
	return "the snapshots of each of its targets are in Git"
}
