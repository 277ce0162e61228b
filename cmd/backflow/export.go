package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export --resources TYPE,... DIR",
		Short: "Write live objects into a local folder, once",
		Long: `Write live objects into a local folder, once.

Documents that are already in DIR are edited in place, and only where they
differ from the cluster. Nothing needs to be installed in the cluster.

The cluster always wins: no history is read, so review the result before you
commit it. No applier's settings are read either, so leave out what Flux
substitutes or patches in with --ignore-field. Secrets are refused.

It needs permission to list the types. With permission to list
HorizontalPodAutoscalers, it leaves out the replica counts that those set.
--prune also needs get and watch on the types, and get on the namespace and on
a custom type's CustomResourceDefinition.

Only files in DIR are written, and symbolic links are not followed. If a type
cannot be listed, the folder does not build, or a ${...} token differs from its
live value, nothing is written. If an object is refused, a value looks like a
credential, or pruning is held back, the rest is written. In each of these cases
the exit code is 1.`,
		Example: `  backflow export -n shop --resources deployments,services,configmaps apps/shop
  backflow export -A --resources '*' clusters/prod`,
		Args: oneDirectory,
	}
	flags := addExportFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.withPlan(cmd.Context(), args[0], cmd.ErrOrStderr(), func(p localPlan) error { return writePlan(cmd, p) })
	}
	return cmd
}

func oneDirectory(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one directory, and got %d; for example:\n%s", cmd.Name(), len(args), cmd.Example)
	}
	return nil
}

func writePlan(cmd *cobra.Command, p localPlan) error {
	var summary strings.Builder
	for _, change := range p.Files {
		verb := "updated"
		if change.Remove {
			verb = "removed"
		} else if _, err := p.files.Stat(change.Path); err != nil {
			verb = "created"
		}
		fmt.Fprintln(&summary, verb, p.display(change.Path))
	}
	fmt.Fprintf(&summary, "%s read, %s changed\n", countOf(p.Live, "object"), countOf(len(p.Files), "file"))

	progress := startProgress(cmd.ErrOrStderr())
	progress.set("Writing " + countOf(len(p.Files), "file"))
	err := p.files.Apply(p.Files)
	progress.stop()
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), summary.String())
	}
	return err
}
