// Package cluster runs a throwaway Kubernetes API server, and the operator
// against it, for the tests and the demo.
//
// Everything listens on loopback only. On Linux no process outlives the program
// that started it, even when that program is killed.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	loopback = "127.0.0.1"

	// Both limits are generous because many test packages share few cores.
	startTimeout = 2 * time.Minute
	stopTimeout  = time.Minute

	// noRateLimit is the QPS that turns off client-go's rate limiter.
	noRateLimit = -1
)

// Options configure a cluster. The zero value is a bare API server.
type Options struct {
	// CRDs installs this module's config/crd/*.yaml. The working directory
	// must be inside the module.
	CRDs bool
	// Etcd is the path of an etcd to use in place of the usual one. It
	// defaults to $BACKFLOW_TEST_ETCD.
	Etcd string
	// APIServerFlags adds or replaces flags, named without the leading dashes.
	APIServerFlags map[string]string
	// Log receives progress, such as a first installation. It may be nil.
	Log io.Writer
}

// Cluster is a running kube-apiserver with RBAC, and its etcd. It has no nodes
// and no controllers; see [Cluster.StartControllerManager].
type Cluster struct {
	// Config is an administrator's, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file that holds the same credentials.
	Kubeconfig string

	dir    string
	output logBuffer // of both servers

	mu       sync.Mutex
	env      *envtest.Environment
	lifeline *lifeline
	stopped  bool
}

// Start returns a cluster that is ready for requests, installing kube-apiserver
// and etcd first if need be. The context bounds the start only; call Stop.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	bin, err := findServers(ctx, cmp.Or(opts.Log, io.Discard))
	if err != nil {
		return nil, err
	}
	bin.etcd = cmp.Or(opts.Etcd, os.Getenv("BACKFLOW_TEST_ETCD"), bin.etcd)

	dir, err := os.MkdirTemp("", "backflow-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, env: &envtest.Environment{
		// USE_EXISTING_CLUSTER must not point the tests at somebody's real cluster.
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  stopTimeout,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: startTimeout},
	}}
	if err := c.start(ctx, bin, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("starting a cluster: %w%s", err, c.output.tail()), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, bin servers, opts Options) (err error) {
	if opts.CRDs {
		if c.env.CRDDirectoryPaths, err = crdFiles(); err != nil {
			return err
		}
	}
	if c.lifeline, err = newLifeline(c.dir); err != nil {
		return err
	}
	if err := c.configureEtcd(bin.etcd); err != nil {
		return err
	}
	if err := c.configureAPIServer(bin.apiServer, opts.APIServerFlags); err != nil {
		return err
	}
	admin, err := c.env.Start()
	if err != nil {
		return err
	}
	c.Config = rest.CopyConfig(admin)
	c.Config.QPS, c.Config.Burst = noRateLimit, 0
	if c.Kubeconfig, err = c.WriteKubeconfig(c.Config); err != nil {
		return err
	}
	return c.awaitReady(ctx)
}

func (c *Cluster) configureEtcd(binary string) error {
	path, err := c.lifeline.tie("etcd", binary)
	if err != nil {
		return err
	}
	c.env.ControlPlane.Etcd = &envtest.Etcd{
		Path: path, DataDir: filepath.Join(c.dir, "data"), Out: &c.output, Err: &c.output,
	}
	return nil
}

func (c *Cluster) configureAPIServer(binary string, flags map[string]string) (err error) {
	server := c.env.ControlPlane.GetAPIServer()
	if server.Path, err = c.lifeline.tie("kube-apiserver", binary); err != nil {
		return err
	}
	// A folder of our own keeps the certificates valid across a restart.
	server.CertDir = c.dir
	server.Out, server.Err = &c.output, &c.output

	configureAddresses(server)
	for name, value := range flags {
		server.Configure().Set(name, value)
	}
	return nil
}

func configureAddresses(server *envtest.APIServer) {
	args := server.Configure()
	args.Set("service-cluster-ip-range", "10.0.0.0/16")
	// Left alone, the server looks for a routable address to publish, and
	// fails on a machine that has none.
	args.Set("advertise-address", loopback)
	args.Set("endpoint-reconciler-type", "none")
}

func (c *Cluster) awaitReady(ctx context.Context) error {
	client, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	return awaitOK(ctx, client, c.Config.Host+"readyz", nil)
}

// Stop ends both servers and removes their files. Later calls do nothing.
func (c *Cluster) Stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return nil
	}
	c.stopped = true
	err := c.env.Stop()
	if c.lifeline != nil {
		err = errors.Join(err, c.lifeline.Close())
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// TempDir makes a folder that lasts until the cluster stops.
func (c *Cluster) TempDir(prefix string) (string, error) { return os.MkdirTemp(c.dir, prefix) }

// User returns the credentials of a user who may do only what RBAC grants.
func (c *Cluster) User(name string, groups ...string) (*rest.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	user, err := c.env.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: noRateLimit})
	if err != nil {
		return nil, fmt.Errorf("adding user %q: %w", name, err)
	}
	return user.Config(), nil
}
