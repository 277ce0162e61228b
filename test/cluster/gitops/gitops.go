// Package gitops runs the real Flux and Argo CD controllers against a test
// cluster, as processes that listen on loopback only, and builds the objects
// that point them at a repository.
//
// The working directory must be inside this module.
package gitops

import (
	"fmt"
	"io"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"backflow.dev/backflow/test/cluster"
)

// Options configure Flux or Argo CD. The zero value suits most tests.
type Options struct {
	// Args are further flags for the controller that applies: Flux's
	// kustomize-controller, or Argo CD's application controller.
	Args []string
	// Proxy, if set, stands between Flux's kustomize-controller and the cluster.
	Proxy *cluster.Proxy
	// Log receives progress, such as a first build. It may be nil.
	Log io.Writer
}

// Remote is a branch of a repository that anyone may read over HTTP.
type Remote struct{ URL, Branch string }

// installCRDs creates those in the files that match, and waits until they are served.
func installCRDs(c *cluster.Cluster, pattern string) error {
	files, err := filepath.Glob(pattern)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return fmt.Errorf("no file matches %s: run `task tools`", pattern)
	}
	if _, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Paths: files, MaxTime: time.Minute}); err != nil {
		return fmt.Errorf("installing %s: %w", pattern, err)
	}
	return nil
}

// kubeconfigFor returns the path of an administrator's credentials, under the
// name that a service account of a real installation has.
func kubeconfigFor(c *cluster.Cluster, user string) (string, error) {
	config, err := c.User(user, "system:masters")
	if err != nil {
		return "", err
	}
	return c.WriteKubeconfig(config)
}
