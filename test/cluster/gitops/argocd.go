package gitops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/test/cluster"
)

const (
	// ArgoNamespace holds Argo CD's settings and its Applications.
	ArgoNamespace = "argocd"
	// ArgoControllerUser is the user as which Argo CD acts.
	ArgoControllerUser = "system:serviceaccount:argocd:argocd-application-controller"

	argoController = "argocd-application-controller"
	argoRepoServer = "argocd-repo-server"
)

// ArgoVersion is a release series of Argo CD.
type ArgoVersion string

// The series that [StartArgoCD] can run.
const (
	ArgoV2 ArgoVersion = "2.14"
	ArgoV3 ArgoVersion = "3.2"
)

// parts returns the program, and the folder of its CRDs in [BinDir].
func (v ArgoVersion) parts() (tool Tool, crds string, err error) {
	switch v {
	case ArgoV2:
		return ArgoCDV2, "crds-v2", nil
	case ArgoV3:
		return ArgoCDV3, "crds", nil
	}
	return "", "", fmt.Errorf("there is no Argo CD %q: use %s or %s", v, ArgoV2, ArgoV3)
}

// ArgoCD is a running application controller, with its repo server and Redis.
// Its timing is Argo CD's default: it notices a commit within minutes, or when
// an Application is refreshed.
type ArgoCD struct {
	daemons *daemons
	binary  string
}

// StartArgoCD installs Argo CD's CRDs and settings and runs it, building it
// first if need be. A cluster has room for one. The context bounds the start
// only; stop Argo CD before the cluster.
//
// A prune finishes only if the cluster runs the garbage collector; see
// [cluster.Cluster.StartControllerManager].
func StartArgoCD(ctx context.Context, c *cluster.Cluster, version ArgoVersion, opts Options) (*ArgoCD, error) {
	tool, crds, err := version.parts()
	if err != nil {
		return nil, err
	}
	// The long build comes last, after whatever may turn out to be unobtainable.
	daemons, err := newDaemons(ctx, c, opts.Log, Redis, Kustomize, Helm, tool)
	if err != nil {
		return nil, err
	}
	if err := installCRDs(c, filepath.Join(daemons.bin, crds, "app*-crd.yaml")); err != nil {
		return nil, err
	}
	if err := createArgoSettings(ctx, c); err != nil {
		return nil, err
	}
	// Git gets its credentials from whichever "argocd" is first on PATH.
	a := &ArgoCD{daemons: daemons, binary: filepath.Join(daemons.dir, "argocd")}
	if err := os.Symlink(daemons.path(tool), a.binary); err != nil {
		return nil, err
	}
	if err := a.start(ctx, c, opts.Args); err != nil {
		return nil, errors.Join(err, a.Stop())
	}
	return a, nil
}

func createArgoSettings(ctx context.Context, c *cluster.Cluster) error {
	admin, err := client.New(c.Config, client.Options{})
	if err != nil {
		return err
	}
	for _, obj := range []*unstructured.Unstructured{
		newObject("v1", "Namespace", "", ArgoNamespace, nil),
		newObject("v1", "ConfigMap", ArgoNamespace, "argocd-cm", nil),
		newSecret(ArgoNamespace, "argocd-secret", fields{"server.secretkey": rand.Text()}),
		newObject(argoAPIVersion, "AppProject", ArgoNamespace, argoProject, fields{"spec": fields{
			"sourceRepos":              []any{"*"},
			"destinations":             []any{fields{"server": "*", "namespace": "*"}},
			"clusterResourceWhitelist": []any{fields{"group": "*", "kind": "*"}},
		}}),
	} {
		obj.SetLabels(map[string]string{"app.kubernetes.io/part-of": "argocd"})
		if err := admin.Create(ctx, obj); err != nil {
			return fmt.Errorf("creating Argo CD's %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	return nil
}

func (a *ArgoCD) start(ctx context.Context, c *cluster.Cluster, args []string) error {
	kubeconfig, err := kubeconfigFor(c, ArgoControllerUser)
	if err != nil {
		return err
	}
	redis, err := a.daemons.listen(ctx, a.redis)
	if err != nil {
		return err
	}
	repoServer, err := a.daemons.listen(ctx, func(address string) cluster.Daemon { return a.repoServer(address, redis) })
	if err != nil {
		return err
	}
	// The controller can serve its metrics only on all interfaces, so the
	// programs in test/tools run it with no listener.
	// It has the name that it has in Argo CD's image, which shows in managedFields.
	controller := filepath.Join(a.daemons.dir, argoController)
	if err := os.Symlink(a.binary, controller); err != nil {
		return err
	}
	return a.daemons.start(ctx, cluster.Daemon{
		Name: argoController,
		Path: controller,
		Args: slices.Concat([]string{
			"--namespace=" + ArgoNamespace,
			"--redis=" + redis,
			"--repo-server=" + repoServer,
			"--repo-server-plaintext",
		}, args),
		Env: []string{
			"ARGOCD_BINARY_NAME=" + argoController,
			"ARGOCD_GPG_ENABLED=false",
			// The destination kubernetes.default.svc then means $KUBECONFIG.
			"ARGOCD_FAKE_IN_CLUSTER=true",
			"KUBECONFIG=" + kubeconfig,
		},
		Ready: "Running without a metrics listener",
	})
}

func (a *ArgoCD) redis(address string) cluster.Daemon {
	host, port, _ := net.SplitHostPort(address)
	return cluster.Daemon{
		Name:  string(Redis),
		Path:  a.daemons.path(Redis),
		Args:  []string{"--bind", host, "--port", port, "--save", ""},
		Ready: "Ready to accept connections",
	}
}

func (a *ArgoCD) repoServer(address, redis string) cluster.Daemon {
	host, port, _ := net.SplitHostPort(address)
	return cluster.Daemon{
		Name: argoRepoServer,
		Path: a.binary,
		Args: []string{
			"--address=" + host, "--port=" + port, "--disable-tls",
			"--metrics-address=" + host, "--metrics-port=0",
			"--redis=" + redis,
		},
		Env: []string{
			"ARGOCD_BINARY_NAME=" + argoRepoServer,
			"ARGOCD_GPG_ENABLED=false",
			// By default all repo servers on a machine share these paths.
			"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(a.daemons.dir, "ask"),
			"ARGOCD_PLUGINSOCKFILEPATH=" + filepath.Join(a.daemons.dir, "plugins"),
		},
		Ready: "starting grpc server",
	}
}

// Restart kills the application controller and waits until a new one is ready.
// The repo server and Redis keep running.
func (a *ArgoCD) Restart(ctx context.Context) error { return a.daemons.restart(ctx, argoController) }

// Stop kills all three programs, and reports one that had crashed.
func (a *ArgoCD) Stop() error { return a.daemons.stop() }

// Log returns the output of each process so far, one after another.
func (a *ArgoCD) Log() string { return a.daemons.log() }
