package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"backflow.dev/backflow/internal/render/child"
)

// renderFlags are the limits of one build, for each command that builds folders.
type renderFlags struct {
	timeout time.Duration
	memory  resource.QuantityValue
}

func (f *renderFlags) addTo(cmd *cobra.Command) {
	defaults := child.DefaultLimits()
	f.memory.Quantity = *resource.NewQuantity(defaults.Memory, resource.BinarySI)
	cmd.Flags().DurationVar(&f.timeout, "render-timeout", defaults.Time, "how long one kustomize build may take")
	cmd.Flags().Var(&f.memory, "render-memory", "how much memory one kustomize build may take")
}

func (f *renderFlags) pool() (*child.Pool, error) {
	const leastMemory = 64 << 20
	switch {
	case f.timeout <= 0:
		return nil, fmt.Errorf("--render-timeout is %s; give a positive time, such as 2m", f.timeout)
	case f.memory.Value() < leastMemory:
		return nil, fmt.Errorf("--render-memory is %s; give at least 64Mi", f.memory.String())
	}
	return child.NewPool(child.Limits{Time: f.timeout, Memory: f.memory.Value()}), nil
}
