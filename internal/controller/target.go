package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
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
	"backflow.dev/backflow/internal/admission"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/journal"
	"backflow.dev/backflow/internal/pending"
	"backflow.dev/backflow/internal/provider"
	"backflow.dev/backflow/internal/worker"
)

// The indexes of targets. Grants look at the namespaces of a target and of its branch.
const (
	branchIndex    = "spec.gitBranchRef"
	providerIndex  = "spec.kubeProviderRef"
	namespaceIndex = "namespaces"
)

type targetReconciler struct {
	shared
	// clusterName is that of the operator's own.
	clusterName string
	webhooks    *admission.Targets
	reporter    reporter
	clusters    *provider.Registry
	journals    *journal.Store
	hashKeys    hashKeys
	indexer     toolscache.Indexer
	// wake has a target reconciled.
	wake func(types.NamespacedName)
}

// +kubebuilder:rbac:groups=backflow.dev,resources=gittargets,verbs=get;list;watch
// +kubebuilder:rbac:groups=backflow.dev,resources=gittargets/status,verbs=update
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get

func (r *targetReconciler) setup(ctx context.Context, mgr ctrl.Manager, observer *observer) error {
	informer, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.GitTarget{})
	if err != nil {
		return fmt.Errorf("looking up the GitTarget kind; are the CRDs installed? %w", err)
	}
	r.indexer = informer.(toolscache.SharedIndexInformer).GetIndexer()
	if err := informer.AddIndexers(toolscache.Indexers{branchIndex: func(obj any) ([]string, error) {
		return []string{coverage.BranchOf(obj.(*v1alpha1.GitTarget)).String()}, nil
	}}); err != nil {
		return err
	}
	for index, keys := range map[string]func(*v1alpha1.GitTarget) []string{
		providerIndex:  func(t *v1alpha1.GitTarget) []string { return []string{t.Spec.KubeProviderRef.Name} },
		namespaceIndex: func(t *v1alpha1.GitTarget) []string { return []string{t.Namespace, coverage.BranchOf(t).Namespace} },
	} {
		err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.GitTarget{}, index, func(obj client.Object) []string {
			return keys(obj.(*v1alpha1.GitTarget))
		})
		if err != nil {
			return err
		}
	}
	observer.workers.expand = func(_ context.Context, branch types.NamespacedName) []reconcile.Request {
		return requestsOfAll(r.targetsOf(branch))
	}
	r.wake = observer.TargetChanged
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.GitTarget{}, builder.WithPredicates(notStatus())).
		Watches(&v1alpha1.GitTarget{}, handler.EnqueueRequestsFromMapFunc(r.neighbourRequests), specChanged).
		Watches(&v1alpha1.GitTarget{}, handler.EnqueueRequestsFromMapFunc(r.barrierRequests), builder.WithPredicates(expectationChanged())).
		Watches(&v1alpha1.GitBranch{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			return observer.workers.expand(ctx, client.ObjectKeyFromObject(obj))
		}), builder.WithPredicates(predicate.Or(notStatus(), readinessChanged(), shardChanged()))).
		Watches(&v1alpha1.KubeProvider{}, r.enqueueBy(providerIndex), builder.WithPredicates(predicate.Or(notStatus(), readinessChanged()))).
		Watches(namespaceMetadata(), r.enqueueBy(namespaceIndex), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		WatchesRawSource(&observer.targets).
		WatchesRawSource(&observer.workers).
		WatchesRawSource(source.Func(r.enqueueJournals)).
		WithOptions(controllerOptions()).
		Complete(quietOnShutdown(r))
}

// enqueueBy reconciles the targets that an index has under an object's name.
func (r *targetReconciler) enqueueBy(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
		var list v1alpha1.GitTargetList
		_ = r.cached.List(ctx, &list, client.MatchingFields{index: obj.GetName()}, client.UnsafeDisableDeepCopy) // they come back by themselves too
		return requestsFor(list.Items)
	})
}

// readinessChanged passes an object whose Ready condition says something new.
func readinessChanged() predicate.Predicate {
	says := func(obj client.Object) (reason, message string) {
		var conditions []metav1.Condition
		switch obj := obj.(type) {
		case *v1alpha1.GitBranch:
			conditions = obj.Status.Conditions
		case *v1alpha1.KubeProvider:
			conditions = obj.Status.Conditions
		case *v1alpha1.GitTarget:
			conditions = obj.Status.Conditions
		}
		if c := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); c != nil {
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

// enqueueJournals reconciles every target that has a journal, so that those
// deleted while no operator ran lose theirs.
func (r *targetReconciler) enqueueJournals(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go func() {
		_ = wait.PollUntilContextCancel(ctx, time.Minute, true, func(ctx context.Context) (bool, error) {
			targets, err := r.journals.Targets(ctx)
			for _, name := range targets {
				queue.Add(reconcile.Request{NamespacedName: name})
			}
			return err == nil, nil
		})
	}()
	return nil
}

// targetsOf returns the cache's own objects. Each of a branch's hundreds of targets asks, and a list would copy them all.
func (r *targetReconciler) targetsOf(branch types.NamespacedName) []*v1alpha1.GitTarget {
	found, _ := r.indexer.ByIndex(branchIndex, branch.String()) // the index exists
	targets := make([]*v1alpha1.GitTarget, len(found))
	for i, obj := range found {
		targets[i] = obj.(*v1alpha1.GitTarget)
	}
	return targets
}

func requestsOfAll(targets []*v1alpha1.GitTarget) (requests []reconcile.Request) {
	for _, t := range targets {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(t)})
	}
	return requests
}

func (r *targetReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	read := &v1alpha1.GitTarget{}
	if err := r.live.Get(ctx, request.NamespacedName, read); apierrors.IsNotFound(err) {
		r.pool.DeleteTarget(request.NamespacedName)
		r.forget(request.NamespacedName)
		return reconcile.Result{}, r.journals.Delete(ctx, request.NamespacedName)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	note := r.reporter.note(read, &read.Status.ReconcileStatus)
	admitter := r.admitterOf(ctx, coverage.BranchOf(read), r.cached)
	if !r.isSettled(read) || !admitter.upholds(ctx, read, note.access) {
		admitter = r.admitterOf(ctx, coverage.BranchOf(read), r.live)
	}
	if !r.answersFor(read, admitter) {
		r.leaveOtherBranch(read)
		r.forget(request.NamespacedName)
		return reconcile.Result{}, admitter.branchErr
	}
	r.metrics.Target(request.NamespacedName)

	target := read.DeepCopy()
	dateRendered(target)
	found, err := r.admitAndRun(ctx, target, admitter, note)
	if errors.Is(err, context.Canceled) {
		return reconcile.Result{}, err
	}
	if err != nil {
		found = because(retrying, v1alpha1.ReasonReadFailed, "Nothing was changed, and this is retried: %v", err)
	}
	result, err := r.finish(ctx, read, target, &target.Status.ReconcileStatus, note, found)
	if err == nil && isUndated(target.Status.Rendered) && !isUndated(read.Status.Rendered) {
		result.RequeueAfter = time.Millisecond
	}
	r.metrics.SetTargetState(request.NamespacedName, target.Status.Conditions)
	if sweep := target.Status.PendingPrune; err == nil && sweep != nil &&
		(read.Status.PendingPrune == nil || read.Status.PendingPrune.Digest != sweep.Digest) {
		r.events.Event(target, corev1.EventTypeWarning, "PruneNeedsConfirmation", pruneAdvice(sweep))
	}
	return result, err
}

// isSettled reports whether a target already runs as its spec says, and nobody
// has asked for a new look. Any other is admitted only by what the server has now.
func (r *targetReconciler) isSettled(target *v1alpha1.GitTarget) bool {
	requests := requestsOf(target)
	answered := requests == [2]string{} || target.Status.LastHandledReconcileAt != "" && slices.Contains(requests[:], target.Status.LastHandledReconcileAt)
	return answered && pending.Unanswered(target) == nil && target.Status.ObservedGeneration == target.Generation && r.pool.Home(client.ObjectKeyFromObject(target)) == coverage.BranchOf(target)
}

func (r *targetReconciler) forget(name types.NamespacedName) {
	r.clusters.Release(name)
	r.webhooks.Forget(name)
	r.metrics.ForgetTarget(name)
	r.reporter.forget(name)
}

// answersFor reports whether a target is this shard's. One whose branch does
// not exist is that of every shard, as they all say the same of it.
func (r *targetReconciler) answersFor(target *v1alpha1.GitTarget, a *admitter) bool {
	if a.branchErr != nil {
		return r.shard.selector.Empty() || r.pool.Home(client.ObjectKeyFromObject(target)) != types.NamespacedName{}
	}
	return a.branch == nil || r.shard.serves(a.branch)
}

// leaveOtherBranch removes a target from any worker but that of its branch,
// which on its way out still pushes the target's edits and saves its journal.
func (r *targetReconciler) leaveOtherBranch(target *v1alpha1.GitTarget) {
	if name := client.ObjectKeyFromObject(target); r.pool.Home(name) != coverage.BranchOf(target) {
		r.pool.RemoveTarget(name)
	}
}

// admitAndRun sees to it that a revoked grant and spec.suspend take effect, whatever else fails.
func (r *targetReconciler) admitAndRun(ctx context.Context, target *v1alpha1.GitTarget, a *admitter, n *note) (outcome, error) {
	name := client.ObjectKeyFromObject(target)
	permit, refusal, err := a.admit(ctx, target)
	if refusal != nil {
		if a.branch == nil && a.branchErr == nil {
			r.leaveOtherBranch(target)
		} else {
			r.pool.RemoveTarget(name)
			r.webhooks.Forget(name)
		}
		r.clusters.Release(name)
		return notMirroring(target, *refusal), nil
	}
	var found outcome
	if err == nil {
		found, err = r.run(ctx, target, a, permit, n)
	}
	if err == nil {
		n.provider, n.access = permit.provider.Name, permit.Access
		return found, nil
	}
	// Nobody looks at the grants of a branch or a provider that the spec no longer names.
	r.leaveOtherBranch(target)
	if target.Spec.Suspend || n.provider != target.Spec.KubeProviderRef.Name || permit.provider != nil && !permit.Covers(n.access) {
		r.pool.SuspendTarget(name)
	}
	return found, err
}

// run brings the target's part of a worker in line with the spec, and fills in
// the status. After an error, the worker is as it was.
func (r *targetReconciler) run(ctx context.Context, target *v1alpha1.GitTarget, a *admitter, permit permit, n *note) (outcome, error) {
	halt := func(why *outcome) (outcome, error) {
		r.leaveOtherBranch(target)
		r.pool.SuspendTarget(client.ObjectKeyFromObject(target))
		return notMirroring(target, *why), nil
	}
	recallApplier(target, n)
	config, obstacle := targetConfig(target, a.branch.Spec.PullRequest != nil && !a.branch.Spec.PullRequest.AutoMerge)
	var err error
	if obstacle == nil {
		obstacle, err = r.contest(ctx, target)
	}
	if obstacle == nil && err == nil {
		config.OlderTargets, obstacle, err = r.olderTargets(ctx, a, target)
	}
	if err != nil {
		return outcome{}, err
	}
	if obstacle != nil {
		return halt(obstacle)
	}
	from, err := r.connect(ctx, target, permit.provider)
	if err != nil {
		return outcome{}, err
	}
	if from.id == "" {
		return halt(from.outage)
	}
	resolved := &resolution{target: target, from: from, permit: permit, requested: n.request != "" && n.request != target.Status.LastHandledReconcileAt}
	if resolved.resolve(ctx, config); ctx.Err() != nil {
		return outcome{}, ctx.Err()
	}
	if resolved.pending {
		return halt(cmp.Or(from.outage, awaiting(permit.provider.Name)))
	}
	if err := r.addKeys(ctx, resolved, config); err != nil {
		return outcome{}, err
	}
	if config.Request, config.FindsApplier = n.request, target.Spec.Applier == nil; permit.trusted {
		config.TrustedWith, config.Parents = remoteKey(a.branch), r.parentsOf(ctx, target)
	}
	advice := from.configure(target, config)
	if config.Cluster.Name = r.clusterName; config.Cluster.Remote {
		config.Cluster.Name = permit.provider.Name
	}

	expected, err := r.expectedTargets(ctx, a, coverage.BranchOf(target))
	if err != nil {
		return outcome{}, err
	}
	decide(r.pool, target, &n.decision)
	status, err := r.pool.SetTarget(ctx, coverage.BranchOf(target), config, expected)
	if errors.Is(err, worker.ErrNoWorker) {
		return notMirroring(target, branchObstacle(a.branch)), nil
	}
	if err != nil {
		return outcome{}, err
	}
	// Some of the configuration depends on the applier, so the worker leaves it to this to take one on.
	if status.Applier != config.Folder.Applier {
		n.applier = foundApplier(target, status.Applier)
		return r.run(ctx, target, a, permit, n)
	}
	if takeRendered(target, status) {
		return r.run(ctx, target, a, permit, n)
	}
	if status.Introduced && !n.introduced {
		for _, request := range r.neighbourRequests(ctx, target) {
			r.wake(request.NamespacedName)
		}
	}
	n.introduced = status.Introduced
	report := targetReport{target: target, status: status, unresolved: resolved.unresolved, denied: resolved.denied, outage: from.outage, advice: advice}
	if status.Paused {
		report.pause = branchObstacle(a.branch)
	}
	return report.write(), nil
}

// parentsOf leaves out the branches of other shards, which this process does not fetch.
func (r *targetReconciler) parentsOf(ctx context.Context, target *v1alpha1.GitTarget) []types.NamespacedName {
	return slices.DeleteFunc(coverage.ParentsOf(target), func(name types.NamespacedName) bool {
		branch := &v1alpha1.GitBranch{}
		return r.cached.Get(ctx, name, branch) == nil && !r.shard.selects(branch)
	})
}

// branchObstacle says why a branch takes no commits.
func branchObstacle(branch *v1alpha1.GitBranch) outcome {
	name := client.ObjectKeyFromObject(branch)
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
