package gitops

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"backflow.dev/backflow/test/cluster"
)

// Tool is a program that test/tools/install.sh knows, and its name in [BinDir].
type Tool string

// Go builds these, and each comes with its CRDs.
const (
	SourceController    Tool = "source-controller"
	KustomizeController Tool = "kustomize-controller"
	HelmController      Tool = "helm-controller"
	ArgoCDV2            Tool = "argocd-v2"
	ArgoCDV3            Tool = "argocd"
)

// These come from conda-forge with micromamba, or else from PATH.
const (
	Redis             Tool = "redis-server"
	Helm              Tool = "helm"
	Kustomize         Tool = "kustomize"
	ControllerManager Tool = "kube-controller-manager"
)

// BinDir returns this module's bin folder, where [Install] puts the tools.
func BinDir() (string, error) {
	root, err := cluster.ModuleRoot()
	if err != nil {
		return "", err
	}
	return filepath.Join(root, "bin"), nil
}

// Install provides those of the tools that are missing or out of date. A first
// build takes minutes, and is announced on log unless that is nil.
func Install(ctx context.Context, log io.Writer, tools ...Tool) error {
	root, err := cluster.ModuleRoot()
	if err != nil {
		return err
	}
	for _, tool := range tools {
		if err := tool.install(ctx, root, cmp.Or(log, io.Discard)); err != nil {
			return fmt.Errorf("installing %s: %w", tool, err)
		}
	}
	return nil
}

func (t Tool) install(ctx context.Context, root string, log io.Writer) error {
	// Tests that start together wait for one build.
	locks := filepath.Join(root, "bin", "locks")
	if err := os.MkdirAll(locks, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(locks, string(t)))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()

	var output bytes.Buffer
	script := exec.CommandContext(ctx, "bash", filepath.Join(root, "test", "tools", "install.sh"), string(t))
	script.Stderr = io.MultiWriter(&output, log)
	// A build that outlives the script must not hold up a cancellation.
	script.WaitDelay = time.Second
	if err := script.Run(); err != nil {
		return fmt.Errorf("%w\n%s", cmp.Or(ctx.Err(), err), bytes.TrimSpace(output.Bytes()))
	}
	return nil
}
