// Package controller reconciles the API's kinds: specs go in to the workers,
// and their status comes out.
//
// A reconciler comes back to its object regularly, and reads it from the API
// server. So an object whose delete event was missed is still found to be gone.
// The informers' cache may keep a target running, but never starts or stops one.
package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/internal/admission"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/grant"
	"backflow.dev/backflow/internal/journal"
	"backflow.dev/backflow/internal/memory"
	"backflow.dev/backflow/internal/metrics"
	"backflow.dev/backflow/internal/provider"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/internal/worker"
)

const (
	// An object is looked at again after these times, even if nothing is heard.
	recheckReady    = 30 * time.Second
	recheckNotReady = 5 * time.Second

	concurrentReconciles = 8
	reconcileTimeout     = 2 * time.Minute
)

// Options configure the controllers.
type Options struct {
	// Namespace is the operator's own, where journals and kubeconfigs are kept.
	Namespace string
	// Shard selects the GitBranch objects that this process serves.
	Shard labels.Selector
	// ImplicitProvider stands in for a missing KubeProvider named local.
	ImplicitProvider bool
	// MaxObjects is how many one target may mirror.
	MaxObjects int
	// Renders runs the builds of all targets.
	Renders *child.Pool
	// Remotes holds the charts, bases and files that builds have fetched. Without it, none is.
	Remotes *remote.Cache
	// Mandate ends when this replica may no longer write.
	Mandate context.Context
	Metrics *metrics.Metrics
	// Authors knows who writes to the operator's own cluster, and Webhooks is told of
	// that cluster's targets. Both are nil while the webhooks are off.
	Authors  *author.Ledger
	Webhooks *admission.Targets
	// KeepEdits is set if the webhook that keeps edits live is on.
	KeepEdits bool
	// ClusterName names the operator's own cluster in pull requests. It may be empty.
	ClusterName string
}

// shared is what the reconcilers all use.
type shared struct {
	// live reads from the API server. cached is for finding related objects.
	live    client.Client
	cached  client.Reader
	pace    *rate.Limiter
	pool    *worker.Pool
	metrics *metrics.Metrics
	events  record.EventRecorder

	shard            shard
	judge            grant.Judge
	implicitProvider bool
}

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// Setup adds the reconcilers and the workers to a manager.
func Setup(ctx context.Context, mgr ctrl.Manager, options Options) error {
	live, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	appliers, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	events, err := newRecorder(options.Mandate, mgr)
	if err != nil {
		return err
	}
	journals := &journal.Store{Client: live, Namespace: options.Namespace}
	observer := &observer{events: events, outcomes: newOutcomes()}
	go observer.outcomes.write(options.Mandate, events)
	clusters := provider.NewRegistry(ctx, mgr.GetConfig(), observer.TargetChanged, mgr.GetLogger().WithName("watch"))
	if options.Authors != nil {
		clusters.Authors = options.Authors
	}
	started := make(chan struct{})
	s := shared{
		live: live, cached: mgr.GetCache(), pace: newPace(), metrics: options.Metrics, events: events,
		shard: shard{options.Shard}, implicitProvider: options.ImplicitProvider,
		judge: grant.Judge{Namespace: options.Namespace, Labels: namespaceLabels(mgr.GetCache(), live)},
		pool: worker.NewPool(worker.Options{
			Mandate: options.Mandate, Applier: applierFactory(applier.NewClient(appliers)), Locate: applierLocator(appliers), Verifier: verifierFinder(appliers),
			Installer: installerOf, Declared: declared, Releases: helm.NewCluster(options.Mandate, appliers),
			Journals: journals, Observer: observer, Webhooks: options.Webhooks, KeepEdits: options.KeepEdits, Metrics: options.Metrics,
			Log: mgr.GetLogger().WithName("worker"), MaxObjects: options.MaxObjects, Budget: watch.NewBudget(memory.Limit()),
			Renders: options.Renders, Remotes: options.Remotes,
			Started: started,
		}),
	}
	targets := &targetReconciler{
		shared: s, clusters: clusters, journals: journals, hashKeys: hashKeys{live, options.Namespace}, webhooks: options.Webhooks,
		clusterName: options.ClusterName,
	}
	return errors.Join(
		mgr.Add(s.pool),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			defer close(started)
			targets.awaitStart(ctx)
			return nil
		})),
		(&providerReconciler{shared: s}).setup(mgr),
		(&branchReconciler{shared: s}).setup(ctx, mgr, observer),
		(&requestReconciler{shared: s, authors: options.Authors}).setup(mgr),
		targets.setup(ctx, mgr, observer),
		(&setReconciler{shared: s}).setup(ctx, mgr, appliers),
	)
}

// newRecorder uses core Events. The newer API folds Events that differ only in
// their message into one with the first message, which would hide what each edit replaced.
func newRecorder(ctx context.Context, mgr ctrl.Manager) (record.EventRecorder, error) {
	core, err := typedcorev1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// A flood of one reason must not use up the allowance of the others.
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
		BurstSize:   100, QPS: 0.1,
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	return broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: "backflow"}), nil
}

func controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: concurrentReconciles,
		ReconciliationTimeout:   reconcileTimeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, recheckNotReady),
	}
}

// notStatus lets every change through but one of status alone.
func notStatus() predicate.Predicate {
	return predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})
}

// quietOnShutdown keeps a reconcile that a shutdown cut short from being logged as an error.
func quietOnShutdown(r reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		result, err := r.Reconcile(ctx, request)
		if err != nil && errors.Is(ctx.Err(), context.Canceled) {
			return reconcile.Result{}, nil
		}
		return result, err
	})
}
