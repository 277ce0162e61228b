package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/controller"
	"backflow.dev/backflow/internal/leader"
	"backflow.dev/backflow/internal/memory"
	"backflow.dev/backflow/internal/metrics"
	"backflow.dev/backflow/internal/provider"
	"backflow.dev/backflow/internal/relist"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/worker"
)

type operatorFlags struct {
	kubeconfig, context, namespace string
	metricsAddress, healthAddress  string
	logLevel, shard, clusterName   string
	leaderElect, implicitProvider  bool
	maxObjects                     int
	render                         renderFlags
	webhook                        webhookFlags
}

func newOperatorCommand() *cobra.Command {
	var f operatorFlags
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Run the operator",
		Long: `Run the operator. It logs JSON lines to standard error.

/healthz answers while the process runs. /readyz answers once the operator has
listed its own kinds and any webhook is ready, whether or not it leads.

With --leader-elect, replicas elect a leader on the Lease backflow-leader, which
has a suffix for a shard. Shards must share the operator's namespace.

With the webhooks on, it creates their Secret and two configurations if they are
missing. It needs get and update on all three, and list and watch on the Secret.

SIGTERM or SIGINT has it push its edits and stop. A second signal ends it at once.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "path of a kubeconfig (default: as for kubectl, else the pod's own credentials)")
	flags.StringVar(&f.context, "context", "", "the kubeconfig's context to use (default: its current one)")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the operator's own namespace, for its journals, Leases and kubeconfig Secrets (default: the kubeconfig's or the pod's)")
	flags.BoolVar(&f.leaderElect, "leader-elect", false, "elect a leader, so that several replicas can run")
	flags.StringVar(&f.shard, "watch-label-selector", "", "serve only the GitBranch objects with these labels, and their targets")
	flags.BoolVar(&f.implicitProvider, "implicit-local-provider", true, "while no KubeProvider named local exists, let every target mirror its own namespace")
	flags.IntVar(&f.maxObjects, "max-objects-per-target", 200_000, "how many objects one target may mirror")
	flags.StringVar(&f.clusterName, "cluster-name", "", "what pull requests call this cluster (default: its ID)")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", ":8080", "where to serve /metrics; 0 turns it off")
	flags.StringVar(&f.healthAddress, "health-probe-bind-address", ":8081", "where to serve /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info or error")
	f.render.addTo(cmd)
	f.webhook.addTo(cmd)
	return cmd
}

func (f operatorFlags) run(ctx context.Context) error {
	log, err := newLogger(f.logLevel)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		memory.PaceCollector()
	}
	shard, err := labels.Parse(f.shard)
	if err != nil {
		return fmt.Errorf("--watch-label-selector is %q: %w", f.shard, err)
	}
	if f.maxObjects < 1 {
		return fmt.Errorf("--max-objects-per-target is %d; give a positive number", f.maxObjects)
	}
	renders, err := f.render.pool()
	if err != nil {
		return err
	}
	config, namespace, err := f.cluster()
	if err != nil {
		return err
	}
	options, err := f.managerOptions()
	if err != nil {
		return err
	}
	// The mandate outlasts ctx, whose end only begins a shutdown.
	mandate := context.Background()
	if f.leaderElect {
		if mandate, err = leader.Elect(config, namespace, shard, &options); err != nil {
			return err
		}
	}
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	controllers := controller.Options{
		Namespace: namespace, Shard: shard, ImplicitProvider: f.implicitProvider, MaxObjects: f.maxObjects,
		ClusterName: f.clusterName, Renders: renders, Remotes: remote.NewCache(f.render.remote),
		Mandate: mandate, Metrics: metrics.New(ctrlmetrics.Registry),
	}
	stopWebhook, err := f.webhook.start(mgr, &controllers, f.leaderElect)
	if err != nil {
		return err
	}
	defer stopWebhook()
	if err := errors.Join(
		controller.Setup(ctx, mgr, controllers),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", cachesSynced(mgr.GetCache())),
	); err != nil {
		return err
	}

	log.Info("Starting", "version", version(), "namespace", namespace)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(mandate, cancel)
	if err := mgr.Start(ctx); err != nil {
		return err
	}
	return context.Cause(mandate)
}

func newLogger(level string) (logr.Logger, error) {
	var threshold slog.Level
	if err := threshold.UnmarshalText([]byte(level)); err != nil {
		return logr.Logger{}, fmt.Errorf("--log-level is %q; use debug, info or error", level)
	}
	if threshold == slog.LevelDebug {
		threshold = -1 // logr's V(1); the libraries log requests beyond it
	}
	log := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: threshold}))
	ctrl.SetLogger(log)
	klog.SetLogger(log)
	return log, nil
}

func (f operatorFlags) cluster() (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("finding the cluster: %w; check --kubeconfig and --context", err)
	}
	provider.IgnoreProxyVariables(config)
	config.QPS = -1 // the server's priority and fairness limits us
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}

func (f operatorFlags) managerOptions() (ctrl.Options, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
	return ctrl.Options{
		Scheme:                  scheme,
		Cache:                   cache.Options{DefaultTransform: cache.TransformStripManagedFields(), NewInformer: relist.NewInformer},
		Metrics:                 metricsserver.Options{BindAddress: f.metricsAddress},
		HealthProbeBindAddress:  f.healthAddress,
		GracefulShutdownTimeout: new(worker.ShutdownGrace + 8*time.Second),
	}, err
}

func cachesSynced(c cache.Cache) healthz.Checker {
	return func(r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), 200*time.Millisecond)
		defer cancel()
		if !c.WaitForCacheSync(ctx) {
			return errors.New("the GitBranch and GitTarget objects have not been listed yet")
		}
		return nil
	}
}
