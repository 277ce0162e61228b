package gitops

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"backflow.dev/backflow/test/cluster"
)

// The users as which Flux's controllers act.
const (
	SourceControllerUser    = "system:serviceaccount:flux-system:source-controller"
	KustomizeControllerUser = "system:serviceaccount:flux-system:kustomize-controller"
	HelmControllerUser      = "system:serviceaccount:flux-system:helm-controller"
)

// Flux is a running source-controller, kustomize-controller and helm-controller,
// which serve all namespaces. No pod ever runs, so a HelmRelease of workloads needs disableWait.
type Flux struct{ daemons *daemons }

// StartFlux installs Flux's CRDs and runs its controllers, building them first
// if need be. The context bounds the start only; stop Flux before the cluster.
func StartFlux(ctx context.Context, c *cluster.Cluster, opts Options) (*Flux, error) {
	daemons, err := newDaemons(ctx, c, opts.Log, SourceController, KustomizeController, HelmController)
	if err != nil {
		return nil, err
	}
	if err := installCRDs(c, filepath.Join(daemons.bin, "crds", "*.fluxcd.io_*.yaml")); err != nil {
		return nil, err
	}
	f := &Flux{daemons}
	if err := f.startSourceController(ctx, c); err != nil {
		return nil, err
	}
	helm := make(chan error, 1)
	go func() { helm <- f.startHelmController(ctx, c) }()
	if err := errors.Join(f.startKustomizeController(ctx, c, opts), <-helm); err != nil {
		return nil, errors.Join(err, f.Stop())
	}
	return f, nil
}

// fluxFlags turn off the optional listeners, and keep the tests that share a
// controller from waiting for one another or for a retry.
func fluxFlags(more ...string) []string {
	return slices.Concat([]string{
		"--metrics-addr=0",
		"--health-addr=0",
		"--concurrent=16",
		"--requeue-dependency=1s",
		"--min-retry-delay=200ms",
		"--max-retry-delay=2s",
	}, more)
}

func (f *Flux) startSourceController(ctx context.Context, c *cluster.Cluster) error {
	kubeconfig, err := kubeconfigFor(c, SourceControllerUser)
	if err != nil {
		return err
	}
	storage := filepath.Join(f.daemons.dir, "artifacts")
	if err := os.Mkdir(storage, 0o700); err != nil {
		return err
	}
	_, err = f.daemons.listen(ctx, func(address string) cluster.Daemon {
		return cluster.Daemon{
			Name:  string(SourceController),
			Path:  f.daemons.path(SourceController),
			Args:  fluxFlags("--storage-path="+storage, "--storage-addr="+address, "--storage-adv-addr="+address),
			Env:   []string{"KUBECONFIG=" + kubeconfig},
			Ready: `"Starting workers","controller":"gitrepository"`,
		}
	})
	return err
}

func (f *Flux) startKustomizeController(ctx context.Context, c *cluster.Cluster, opts Options) error {
	kubeconfig, err := kubeconfigFor(c, KustomizeControllerUser)
	if err != nil {
		return err
	}
	if opts.Proxy != nil {
		kubeconfig = opts.Proxy.Kubeconfig
	}
	return f.daemons.start(ctx, cluster.Daemon{
		Name:  string(KustomizeController),
		Path:  f.daemons.path(KustomizeController),
		Args:  fluxFlags(opts.Args...),
		Env:   []string{"KUBECONFIG=" + kubeconfig},
		Ready: `"Starting workers"`,
	})
}

func (f *Flux) startHelmController(ctx context.Context, c *cluster.Cluster) error {
	kubeconfig, err := kubeconfigFor(c, HelmControllerUser)
	if err != nil {
		return err
	}
	return f.daemons.start(ctx, cluster.Daemon{
		Name:  string(HelmController),
		Path:  f.daemons.path(HelmController),
		Args:  fluxFlags(),
		Env:   []string{"KUBECONFIG=" + kubeconfig},
		Ready: `"Starting workers"`,
	})
}

// Restart kills all but helm-controller, and waits until new ones are ready. The
// artifacts and their address stay, as they do when a container restarts.
func (f *Flux) Restart(ctx context.Context) error {
	return f.daemons.restart(ctx, string(SourceController), string(KustomizeController))
}

// Stop kills the controllers, and reports one that had crashed.
func (f *Flux) Stop() error { return f.daemons.stop() }

// Log returns the output of each process so far, one after another.
func (f *Flux) Log() string { return f.daemons.log() }
