package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/cursor"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/internal/worker"
)

const branchIndex = "spec.gitBranchRef"

type targetReconciler struct {
	shared
	reporter    reporter
	cluster     *watch.Cluster
	cursors     cursor.Store
	autoscalers *watch.Autoscalers
}

// +kubebuilder:rbac:groups=backflow.dev,resources=gittargets,verbs=get;list;watch
// +kubebuilder:rbac:groups=backflow.dev,resources=gittargets/status,verbs=update
// +kubebuilder:rbac:groups=backflow.dev,resources=kubeproviders,verbs=get;list;watch
// +kubebuilder:rbac:groups=backflow.dev,resources=kubeproviders/status,verbs=update
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get

func branchOf(target *v1alpha1.GitTarget) types.NamespacedName {
	return types.NamespacedName{Namespace: target.Namespace, Name: target.Spec.GitBranchRef.Name}
}

func (r *targetReconciler) setup(ctx context.Context, mgr ctrl.Manager, observer *observer) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.GitTarget{}, branchIndex, func(obj client.Object) []string {
		return []string{branchOf(obj.(*v1alpha1.GitTarget)).String()}
	})
	if err != nil {
		return fmt.Errorf("looking up the GitTarget kind; are the CRDs installed? %w", err)
	}
	observer.workers.expand = func(ctx context.Context, branch types.NamespacedName) []reconcile.Request {
		targets, _ := r.targetsOf(ctx, branch) // they come back by themselves too
		return requestsFor(targets)
	}
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.GitTarget{}, builder.WithPredicates(notStatus())).
		Watches(&v1alpha1.GitTarget{}, handler.EnqueueRequestsFromMapFunc(r.neighbourRequests), specChanged).
		Watches(&v1alpha1.GitTarget{}, handler.EnqueueRequestsFromMapFunc(r.barrierRequests), builder.WithPredicates(expectationChanged())).
		Watches(&v1alpha1.GitBranch{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			return observer.workers.expand(ctx, client.ObjectKeyFromObject(obj))
		}), builder.WithPredicates(readinessChanged())).
		WatchesRawSource(&observer.targets).
		WatchesRawSource(&observer.workers).
		WatchesRawSource(source.Func(r.enqueueCursors)).
		WithOptions(controllerOptions()).
		Complete(quietOnShutdown(r))
}

// readinessChanged passes a GitBranch whose Ready condition says something new.
func readinessChanged() predicate.Predicate {
	says := func(obj client.Object) (reason, message string) {
		if c := meta.FindStatusCondition(obj.(*v1alpha1.GitBranch).Status.Conditions, v1alpha1.ConditionReady); c != nil {
			return c.Reason, c.Message
		}
		return "", ""
	}
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		oldReason, oldMessage := says(e.ObjectOld)
		reason, message := says(e.ObjectNew)
		return reason != oldReason || message != oldMessage
	}}
}

// enqueueCursors reconciles every target that has a cursor, so that those
// deleted while no operator ran lose theirs.
func (r *targetReconciler) enqueueCursors(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go func() {
		_ = wait.PollUntilContextCancel(ctx, time.Minute, true, func(ctx context.Context) (bool, error) {
			targets, err := r.cursors.Targets(ctx)
			for _, name := range targets {
				queue.Add(reconcile.Request{NamespacedName: name})
			}
			return err == nil, nil
		})
	}()
	return nil
}

func (r *targetReconciler) targetsOf(ctx context.Context, branch types.NamespacedName) ([]v1alpha1.GitTarget, error) {
	var list v1alpha1.GitTargetList
	err := r.cached.List(ctx, &list, client.MatchingFields{branchIndex: branch.String()})
	return list.Items, err
}

func (r *targetReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	read := &v1alpha1.GitTarget{}
	if err := r.live.Get(ctx, request.NamespacedName, read); apierrors.IsNotFound(err) {
		r.pool.RemoveTarget(request.NamespacedName)
		r.metrics.ForgetTarget(request.NamespacedName)
		r.reporter.forget(request.NamespacedName)
		return reconcile.Result{}, r.cursors.Delete(ctx, request.NamespacedName)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	r.metrics.Target(request.NamespacedName)

	target := read.DeepCopy()
	note := r.reporter.note(target, &target.Status.ReconcileStatus)
	found, err := r.run(ctx, target, note.request)
	if errors.Is(err, context.Canceled) {
		return reconcile.Result{}, err
	}
	if err != nil {
		found = because(retrying, v1alpha1.ReasonReadFailed, "Nothing was changed, and this is retried: %v", err)
	}
	result, err := r.finish(ctx, read, target, &target.Status.ReconcileStatus, note, found)
	r.metrics.SetTargetState(request.NamespacedName, target.Status.Conditions)
	if pending := target.Status.PendingPrune; err == nil && pending != nil &&
		(read.Status.PendingPrune == nil || read.Status.PendingPrune.Digest != pending.Digest) {
		r.events.Event(target, corev1.EventTypeWarning, "PruneNeedsConfirmation", pruneAdvice(pending))
	}
	return result, err
}

// run brings the target's part of a worker in line with the spec, and fills in
// the status. After an error, the worker is as it was.
func (r *targetReconciler) run(ctx context.Context, target *v1alpha1.GitTarget, request string) (outcome, error) {
	config, obstacle := r.targetConfig(target)
	if obstacle == nil {
		var err error
		if obstacle, err = r.contest(ctx, target); err != nil {
			return outcome{}, err
		}
	}
	if obstacle != nil {
		r.pool.SuspendTarget(client.ObjectKeyFromObject(target))
		return notMirroring(target, *obstacle), nil
	}
	config.Request = request
	r.autoscalers.Wait(ctx) // or the first snapshot could commit their replica counts
	unresolved := r.resolve(ctx, target, config)

	expected, err := r.expectedTargets(ctx, branchOf(target))
	if err != nil {
		return outcome{}, err
	}
	status, err := r.pool.SetTarget(ctx, branchOf(target), config, expected)
	if errors.Is(err, worker.ErrNoWorker) {
		return notMirroring(target, r.branchObstacle(ctx, target)), nil
	}
	if err != nil {
		return outcome{}, err
	}
	report := targetReport{target: target, status: status, unresolved: unresolved}
	if status.Paused {
		report.pause = r.branchObstacle(ctx, target)
	}
	return report.write(), nil
}

// branchObstacle says why a target's branch takes no commits.
func (r *targetReconciler) branchObstacle(ctx context.Context, target *v1alpha1.GitTarget) outcome {
	name, branch := branchOf(target), &v1alpha1.GitBranch{}
	if err := r.cached.Get(ctx, name, branch); apierrors.IsNotFound(err) {
		return because(stalled, v1alpha1.ReasonGitBranchNotFound, "GitBranch %s does not exist; create it, or correct spec.gitBranchRef", name)
	}
	c := meta.FindStatusCondition(branch.Status.Conditions, v1alpha1.ConditionReady)
	if c == nil || c.Status != metav1.ConditionFalse {
		return because(progressing, v1alpha1.ReasonProgressing, "Waiting for GitBranch %s", name)
	}
	obstacle := because(retrying, v1alpha1.ReasonGitBranchNotReady, "GitBranch %s is not ready: %s", name, c.Message)
	if c.Reason == v1alpha1.ReasonSuspended {
		obstacle.phase = suspended
	} else if meta.IsStatusConditionTrue(branch.Status.Conditions, v1alpha1.ConditionStalled) {
		obstacle.phase = stalled
	}
	return obstacle
}
