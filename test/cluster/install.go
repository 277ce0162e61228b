package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	kubernetesSeries = "1.34"
	condaAPIServer   = "kubernetes-server=1.34.3"
	condaEtcd        = "etcd=3.4.16"
)

// servers holds the paths of the two programs that make a cluster.
type servers struct{ apiServer, etcd string }

func serversIn(dir string) (servers, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return servers{}, err
	}
	apiServer, err := exec.LookPath(filepath.Join(dir, "kube-apiserver"))
	if err != nil {
		return servers{}, err
	}
	etcd, err := exec.LookPath(filepath.Join(dir, "etcd"))
	return servers{apiServer: apiServer, etcd: etcd}, err
}

// findServers tries $KUBEBUILDER_ASSETS, the user's cache folder, micromamba
// and envtest's download, in that order.
func findServers(ctx context.Context, log io.Writer) (servers, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		found, err := serversIn(dir)
		if err == nil {
			return found, nil
		}
		_, _ = fmt.Fprintf(log, "ignoring KUBEBUILDER_ASSETS: %v\n", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return servers{}, noServers(err)
	}
	return installer{
		dir:      filepath.Join(cache, "backflow", "kubernetes-"+kubernetesSeries),
		indexURL: envtest.DefaultBinaryAssetsIndexURL,
		log:      log,
	}.find(ctx)
}

func noServers(cause error) error {
	return fmt.Errorf("kube-apiserver and etcd are missing: install micromamba, "+
		"or set KUBEBUILDER_ASSETS to a folder that holds both (setup-envtest makes one):\n%w", cause)
}

// installer keeps the servers in one folder. The folder appears by a rename,
// so it is either complete or absent.
type installer struct {
	dir      string
	indexURL string // of envtest's releases
	log      io.Writer
}

func (in installer) find(ctx context.Context) (servers, error) {
	if found, err := serversIn(in.dir); err == nil {
		return found, nil
	}
	held, err := lock(ctx, in.dir+".lock")
	if err != nil {
		return servers{}, noServers(err)
	}
	defer held.Close()
	if found, err := serversIn(in.dir); err == nil {
		return found, nil
	}

	var failures []error
	for _, fetch := range []fetcher{in.fromConda, in.fromEnvtest} {
		if err := ctx.Err(); err != nil {
			return servers{}, err
		}
		err := in.install(ctx, fetch)
		if err == nil {
			return serversIn(in.dir)
		}
		failures = append(failures, err)
	}
	return servers{}, noServers(errors.Join(failures...))
}

// A fetcher puts the servers somewhere below a folder that does not exist yet.
type fetcher func(ctx context.Context, dir string) (servers, error)

func (in installer) install(ctx context.Context, fetch fetcher) error {
	staging := in.dir + ".partial"
	if err := errors.Join(os.RemoveAll(staging), os.RemoveAll(in.dir)); err != nil {
		return err
	}
	complete := filepath.Join(staging, "complete")
	if err := os.MkdirAll(complete, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	fetched, err := fetch(ctx, filepath.Join(staging, "fetched"))
	if err != nil {
		return err
	}
	for _, path := range []string{fetched.apiServer, fetched.etcd} {
		if err := os.Rename(path, filepath.Join(complete, filepath.Base(path))); err != nil {
			return err
		}
	}
	return os.Rename(complete, in.dir)
}

func (in installer) fromConda(ctx context.Context, dir string) (servers, error) {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return servers{}, err
	}
	_, _ = fmt.Fprintf(in.log, "installing kube-apiserver and etcd from conda-forge into %s\n", in.dir)
	out, err := exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", condaAPIServer, condaEtcd).CombinedOutput()
	if err != nil {
		return servers{}, fmt.Errorf("micromamba: %w\n%s", err, out)
	}
	return serversIn(filepath.Join(dir, "bin"))
}

// fromEnvtest starts and stops a cluster, since envtest downloads only as a
// step of that.
func (in installer) fromEnvtest(_ context.Context, dir string) (servers, error) {
	_, _ = fmt.Fprintf(in.log, "downloading kube-apiserver and etcd into %s\n", in.dir)
	env := &envtest.Environment{
		UseExistingCluster:           new(false),
		DownloadBinaryAssets:         true,
		DownloadBinaryAssetsVersion:  kubernetesSeries,
		DownloadBinaryAssetsIndexURL: in.indexURL,
		BinaryAssetsDirectory:        dir,
		ControlPlaneStartTimeout:     startTimeout,
		ControlPlaneStopTimeout:      stopTimeout,
	}
	configureAddresses(env.ControlPlane.GetAPIServer())
	_, err := env.Start()
	if err = errors.Join(err, env.Stop()); err != nil {
		return servers{}, fmt.Errorf("envtest's download: %w", err)
	}
	return serversIn(filepath.Dir(env.ControlPlane.Etcd.Path))
}

// lock waits for an exclusive lock that other processes respect, and that ends
// with its holder.
func lock(ctx context.Context, path string) (io.Closer, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file := flock.New(path)
	if _, err := file.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return file, nil
}
