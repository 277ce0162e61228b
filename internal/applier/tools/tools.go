// Package tools lists the programs that Backflow knows as appliers.
package tools

import (
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
)

// All returns them in the order in which their stamps count.
func All() object.Tools { return object.Tools{fluxtool.Releases, fluxtool.Tool, argotool.Tool} }
