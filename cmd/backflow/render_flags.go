package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/memory"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/remote"
)

// renderFlags are the limits of one build and of what it may fetch, for each command that builds folders.
type renderFlags struct {
	timeout time.Duration
	memory  resource.QuantityValue
	remote  remote.Policy
}

func (f *renderFlags) addTo(cmd *cobra.Command) {
	defaults := child.DefaultLimits()
	f.memory.Quantity = *resource.NewQuantity(defaults.Memory, resource.BinarySI)
	cmd.Flags().DurationVar(&f.timeout, "render-timeout", defaults.Time, "how long one render by kustomize or Helm may take")
	cmd.Flags().Var(&f.memory, "render-memory", "how much memory one render by kustomize or Helm may take")
	cmd.Flags().StringSliceVar(&f.remote.AllowedHosts, "allowed-remote-hosts", nil,
		"hosts, host:ports, IP addresses or CIDR ranges that charts and remote bases may come from although they are not public")
	cmd.Flags().BoolVar(&f.remote.Off, "no-remote-sources", false, "fetch no chart, remote base or remote file")
}

// pool also checks the other flags.
func (f *renderFlags) pool() (*child.Pool, error) {
	switch {
	case f.timeout <= 0:
		return nil, fmt.Errorf("--render-timeout is %s; give a positive time, such as 2m", f.timeout)
	case f.memory.Value() < child.LeastMemory:
		return nil, fmt.Errorf("--render-memory is %s; give at least 64Mi", f.memory.String())
	}
	return child.NewPool(child.Limits{Time: f.timeout, Memory: f.memory.Value(), Total: memory.Limit()}), f.remote.Validate()
}

// fetcher is for a command that has no branch.
func (f *renderFlags) fetcher(ctx context.Context) *remote.Fetcher {
	return remote.NewCache(f.remote).Fetcher(ctx, gitrepo.Remote{})
}

// releasesIn is for a command that has no applier. It takes the directory to be at whichever revision a release asks for.
func releasesIn(files *localdir.Dir) helm.Config {
	return helm.Config{
		Installers: []helm.Installer{flux.Installer{}, argocd.Installer{}},
		IsHome:     func(url, _ string) bool { return files.IsCloneOf(url) },
	}
}
