package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/grant"
	"backflow.dev/backflow/internal/worker"
)

type branchReconciler struct {
	shared
	reporter reporter
	probes   probes
	waits    waits
}

// +kubebuilder:rbac:groups=backflow.dev,resources=gitbranches,verbs=get;list;watch
// +kubebuilder:rbac:groups=backflow.dev,resources=gitbranches/status,verbs=update

func (r *branchReconciler) setup(ctx context.Context, mgr ctrl.Manager, observer *observer) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.GitBranch{}, remoteIndex, func(obj client.Object) []string {
		return []string{remoteKey(obj.(*v1alpha1.GitBranch))}
	})
	if err != nil {
		return fmt.Errorf("looking up the GitBranch kind; are the CRDs installed? %w", err)
	}
	r.probes.ctx, r.probes.wake = ctx, observer.BranchChanged
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.GitBranch{}, builder.WithPredicates(predicate.Or(notStatus(), shardChanged()))).
		Watches(&v1alpha1.GitBranch{}, handler.EnqueueRequestsFromMapFunc(r.rivalRequests),
			builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, readinessChanged()))).
		WatchesRawSource(&observer.branches).
		WithOptions(controllerOptions()).
		Complete(quietOnShutdown(r))
}

func (r *branchReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	read := &v1alpha1.GitBranch{}
	if err := r.live.Get(ctx, request.NamespacedName, read); apierrors.IsNotFound(err) {
		r.pool.RemoveBranch(request.NamespacedName)
		r.forget(request.NamespacedName)
		r.waits.forget(request.NamespacedName)
		r.metrics.ForgetBranchServed(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	r.metrics.SetBranchServed(request.NamespacedName, r.shard.selects(read))
	if !r.shard.selects(read) || read.Status.Shard != r.shard.String() {
		return r.handOver(ctx, read)
	}
	r.metrics.Branch(request.NamespacedName)

	branch := read.DeepCopy()
	note := r.reporter.note(branch, &branch.Status.ReconcileStatus)
	found, err := r.run(ctx, branch, note.request)
	if errors.Is(err, context.Canceled) {
		return reconcile.Result{}, err
	}
	if err != nil {
		spec, done := branch.Spec, "Nothing was changed"
		if spec.Suspend {
			done = "Only spec.suspend was applied"
		}
		// The worker's configuration may be from before signing or pull requests were asked for.
		r.pool.PauseIf(request.NamespacedName, func(b worker.Branch) bool {
			return spec.Suspend || spec.Commit.Signing != nil && b.Signer == nil || spec.PullRequest != nil && b.PullRequests == nil
		})
		if errors.Is(err, errProbing) { // the status must not pass for one of this spec yet
			return reconcile.Result{RequeueAfter: recheckNotReady}, nil
		}
		found = because(retrying, v1alpha1.ReasonReadFailed, "%s, and this is retried: %v", done, err)
	}
	result, err := r.finish(ctx, read, branch, &branch.Status.ReconcileStatus, note, found)
	r.metrics.SetBranchState(request.NamespacedName, branch.Status.Conditions)
	return result, err
}

func (r *branchReconciler) forget(name client.ObjectKey) {
	r.metrics.ForgetBranch(name)
	r.reporter.forget(name)
	r.probes.forget(name)
}

// run brings the branch's worker in line with the spec, and fills in the
// status. After an error, the worker is as it was.
func (r *branchReconciler) run(ctx context.Context, branch *v1alpha1.GitBranch, request string) (outcome, error) {
	config, invalid, err := r.branchConfig(ctx, branch)
	if err != nil {
		return outcome{}, err
	}
	lost, err := r.contest(ctx, branch)
	if err != nil {
		return outcome{}, err
	}
	if lost != nil {
		r.pool.RemoveBranch(config.Name)
		branch.Status.Head = ""
		return *cmp.Or(invalid, lost), nil
	}

	config.Request = request
	status, err := r.pool.SetBranch(config)
	if err != nil {
		return outcome{}, err
	}
	if status.Reached || branch.Status.ObservedGeneration != branch.Generation {
		branch.Status.Head = string(status.Head)
	}
	if !status.LastPush.IsZero() {
		branch.Status.LastPushTime = new(metav1.NewTime(status.LastPush).Rfc3339Copy())
	}
	if invalid != nil {
		return *invalid, nil
	}
	// The other entries still admit, so the worker goes on.
	if err := grant.Check("spec.allowedGitTargets", branch.Spec.AllowedGitTargets); err != nil {
		return because(stalled, v1alpha1.ReasonInvalidSpec, "%v", err), nil
	}
	return branchOutcome(branch, status), nil
}

func branchOutcome(branch *v1alpha1.GitBranch, status worker.BranchStatus) outcome {
	switch {
	case branch.Spec.Suspend:
		return because(suspended, v1alpha1.ReasonSuspended, "Nothing is fetched or pushed while spec.suspend is set; edits are retained")
	case status.FetchErr != nil || status.PushErr != nil:
		return gitFailure(status.FetchErr, status.PushErr)
	case !status.Reached || status.Contacting:
		return because(progressing, v1alpha1.ReasonProgressing, "Fetching branch %s", branch.Spec.Branch)
	case status.Head == "":
		return because(ready, v1alpha1.ReasonSucceeded, "Branch %s will be created by the first push", branch.Spec.Branch)
	case branch.Spec.PullRequest != nil:
		return because(ready, v1alpha1.ReasonSucceeded, "Opening pull requests for branch %s", branch.Spec.Branch)
	default:
		return because(ready, v1alpha1.ReasonSucceeded, "Writing to branch %s", branch.Spec.Branch)
	}
}

func gitFailure(fetchErr, pushErr error) outcome {
	failure := because(retrying, v1alpha1.ReasonPushFailed, "Cannot push, so edits are retained: %v", pushErr)
	if errors.Is(pushErr, gitrepo.ErrRefused) && !errors.Is(pushErr, worker.ErrSideBranch) {
		failure.message += ". If the branch takes only pull requests, set spec.pullRequest"
	}
	if api, failed := errors.AsType[worker.APIError](pushErr); failed {
		failure = because(retrying, v1alpha1.ReasonPullRequestFailed, "Cannot open or follow pull requests, so edits are retained: %v", pushErr)
		if api.InSpec {
			failure.phase, failure.reason = stalled, v1alpha1.ReasonInvalidSpec
		}
	}
	if errors.Is(pushErr, worker.ErrUnsigned) {
		failure.phase, failure.reason = stalled, v1alpha1.ReasonSigningKeyRequired
	}
	if fetchErr != nil {
		failure = because(retrying, v1alpha1.ReasonFetchFailed, "Cannot reach the branch, so edits are retained: %v", fetchErr)
	}
	if err := cmp.Or(fetchErr, pushErr); errors.Is(err, gitrepo.ErrDenied) || errors.Is(err, forge.ErrDenied) {
		failure.phase, failure.reason = stalled, v1alpha1.ReasonAccessDenied
	}
	return failure
}
