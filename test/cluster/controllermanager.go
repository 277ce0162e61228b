package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// StartControllerManager runs the kube-controller-manager on PATH with only the
// named controllers, such as "garbage-collector-controller", and no listener.
// The context bounds the start only; stop the process before the cluster.
func (c *Cluster) StartControllerManager(ctx context.Context, controllers ...string) (*Process, error) {
	if len(controllers) == 0 {
		return nil, errors.New("name at least one controller for kube-controller-manager")
	}
	binary, err := exec.LookPath("kube-controller-manager")
	if err != nil {
		return nil, fmt.Errorf("%w: run `task tools` and put bin/ on PATH", err)
	}
	return StartDaemon(ctx, Daemon{
		Name: "kube-controller-manager",
		Path: binary,
		Args: []string{
			"--kubeconfig=" + c.Kubeconfig,
			"--controllers=" + strings.Join(controllers, ","),
			"--secure-port=0",
			"--leader-elect=false",
			"--kube-api-qps=1000",
			"--kube-api-burst=2000",
			// The volume controllers create this folder, by default under /usr.
			"--flex-volume-plugin-dir=" + filepath.Join(c.dir, "flexvolume"),
		},
		Ready: `"Started controller"`,
	})
}
