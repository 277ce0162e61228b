// Command backflow mirrors the live edits of a Kubernetes cluster into Git.
package main

import (
	"os"
	"runtime"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs that kubectl accepts
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

func main() {
	runtime.MemProfileRate = 0 // nothing serves the profile, whose tables take some MiB in each process
	child.Serve(map[string]child.Tool{build.Tool: build.Kustomize, chart.Tool: chart.Helm})
	os.Exit(report(os.Stderr, calledAs(newRootCommand(), os.Args).ExecuteContext(signals.SetupSignalHandler())))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "backflow",
		Short:         "Mirror the live edits of a Kubernetes cluster into Git",
		Version:       versionLine(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(newOperatorCommand(), newStatusCommand(), newReconcileCommand(), newSaveCommand(),
		newPendingCommand(), newApproveCommand(), newDiscardCommand(),
		newExportCommand(), newDiffCommand(), newCheckCommand(), newVersionCommand())
	return root
}
