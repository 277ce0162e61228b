package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/gitrepo"
)

// setDelay gathers the changes that come together, as the statuses of many targets do.
const setDelay = 300 * time.Millisecond

// setReconciler looks at all sets at once, since they contend for appliers, branches and names.
type setReconciler struct {
	shared
	reporter  reporter
	revisions revisions
	queue     atomic.Pointer[workqueue.TypedRateLimitingInterface[reconcile.Request]]
	// follow starts an index. There is none while there is no set.
	follow    func() (applier.Index, context.CancelFunc)
	index     applier.Index
	stopIndex context.CancelFunc
}

// +kubebuilder:rbac:groups=backflow.dev,resources=gittargetsets,verbs=get;list;watch
// +kubebuilder:rbac:groups=backflow.dev,resources=gittargetsets/status,verbs=update
// +kubebuilder:rbac:groups=backflow.dev,namespace=backflow,resources=gitbranches;gittargets,verbs=create;update;delete

func (r *setReconciler) setup(ctx context.Context, mgr ctrl.Manager, appliers dynamic.Interface) error {
	// An upgrade may have left out the definition or the permission. The other kinds go on.
	if err := r.live.List(ctx, &v1alpha1.GitTargetSetList{}, client.Limit(1)); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		mgr.GetLogger().Error(err, "No GitTargetSet is served; install its CRD and the role of this release, and restart the operator")
		return nil
	}
	r.revisions = revisions{ctx: ctx, wake: r.wake, known: map[gitrepo.Remote]*revision{}}
	r.follow = func() (applier.Index, context.CancelFunc) {
		ctx, stop := context.WithCancel(ctx)
		return applier.NewIndex(ctx, appliers, append(flux.Indexed(), argocd.Indexed()...), r.wake), stop
	}
	wake := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { r.wake(); return nil })
	changed := builder.WithPredicates(predicate.Or(notStatus(), readinessChanged()))
	return ctrl.NewControllerManagedBy(mgr).Named("gittargetset").
		Watches(&v1alpha1.GitTargetSet{}, wake, builder.WithPredicates(notStatus())).
		Watches(&v1alpha1.GitBranch{}, wake, changed).
		Watches(&v1alpha1.GitTarget{}, wake, changed).
		Watches(namespaceMetadata(), wake, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			r.queue.Store(&queue)
			r.wake()
			return nil
		})).
		WithOptions(controllerOptions()).
		Complete(quietOnShutdown(r))
}

// wake does not block.
func (r *setReconciler) wake() {
	if queue := r.queue.Load(); queue != nil {
		(*queue).AddAfter(reconcile.Request{}, setDelay)
	}
}

func (r *setReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	cluster, err := r.read(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	made := r.made(cluster)
	errs, result := []error{made.removeOrphans(ctx, cluster.Sets)}, reconcile.Result{RequeueAfter: recheckReady}
	r.reporter.keepOnly(cluster.Sets)
	for _, plan := range cluster.Plans() {
		if !r.shard.selector.Matches(labels.Set(plan.Set.Labels)) {
			continue
		}
		var failure error
		if plan.Invalid == nil {
			failure = made.carryOut(ctx, plan)
		}
		set := plan.Set.DeepCopy()
		found := setReport{Plan: plan, cluster: cluster, made: made, failure: failure}.write(&set.Status)
		next, err := r.finish(ctx, plan.Set, set, &set.Status.ReconcileStatus, r.reporter.note(set, &set.Status.ReconcileStatus), found)
		if errs = append(errs, err); err == nil {
			result.RequeueAfter = min(result.RequeueAfter, max(next.RequeueAfter, setDelay))
		}
	}
	return result, errors.Join(errs...)
}

// read shares maps and slices with the cache.
func (r *setReconciler) read(ctx context.Context) (c coverage.Cluster, err error) {
	var (
		sets     v1alpha1.GitTargetSetList
		branches v1alpha1.GitBranchList
		targets  v1alpha1.GitTargetList
	)
	if err := errors.Join(r.cached.List(ctx, &sets), r.cached.List(ctx, &branches, client.UnsafeDisableDeepCopy), r.cached.List(ctx, &targets, client.UnsafeDisableDeepCopy)); err != nil {
		return c, err
	}
	c = coverage.Cluster{
		Namespace: r.judge.Namespace, Sets: sets.Items, Branches: branches.Items, Targets: targets.Items,
		Unlisted: map[v1alpha1.ApplierKind]error{}, Labels: map[string]labels.Set{}, Branch: r.revisions.resolver(ctx, r.shared),
	}
	if len(c.Sets) == 0 {
		if r.index != nil {
			r.stopIndex()
			r.index = nil
		}
		return c, nil
	} else if r.index == nil {
		r.index, r.stopIndex = r.follow()
	}
	kustomizations, fluxErr := flux.List(ctx, r.index)
	applications, argoErr := argocd.List(r.index)
	c.Appliers, c.Unlisted[v1alpha1.ApplierKustomization], c.Unlisted[v1alpha1.ApplierApplication] = slices.Concat(kustomizations, applications), fluxErr, argoErr
	maps.DeleteFunc(c.Unlisted, func(_ v1alpha1.ApplierKind, err error) bool { return err == nil })
	for _, l := range c.Appliers {
		if _, known := c.Labels[l.ID.Namespace]; !known {
			if c.Labels[l.ID.Namespace], err = r.judge.Labels(ctx, l.ID.Namespace); client.IgnoreNotFound(err) != nil {
				return c, fmt.Errorf("selecting appliers: %w", err)
			}
		}
	}
	return c, nil
}

// keepOnly forgets all but some sets.
func (r *reporter) keepOnly(sets []v1alpha1.GitTargetSet) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.notes, func(_ types.NamespacedName, n *note) bool { return !hasUID(sets, n.uid) })
}
