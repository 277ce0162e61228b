package main

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"backflow.dev/backflow/internal/cli/export"
)

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff --resources TYPE,... DIR",
		Short: "Show what export would change",
		Long: `Show what export would change, as a unified diff. Nothing is written.
Paths begin with DIR as you spell it, so from a repository's root the output can
be piped to git apply, except for a UTF-16 or an empty file.

The exit code is 0 if export would change nothing, and 2 after an error or a
refusal. It is 1 if export would change something, or would leave out an edit
of an object that Helm or an applier manages from another place.`,
		Example: "  backflow diff -n shop --resources deployments,services,configmaps apps/shop",
		Args:    func(cmd *cobra.Command, args []string) error { return trouble(oneDirectory(cmd, args)) },
	}
	cmd.SetFlagErrorFunc(flagTrouble)
	flags := addExportFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		different := false
		err := flags.withPlan(cmd.Context(), args[0], cmd.ErrOrStderr(), func(p localPlan) error {
			different = len(p.Files) > 0 || slices.ContainsFunc(p.Elsewhere, func(o export.Elsewhere) bool { return o.Edited })
			return printDiff(cmd.OutOrStdout(), p)
		})
		if err == nil && different {
			return exitError{code: exitBadNews}
		}
		return trouble(err)
	}
	return cmd
}

func printDiff(out io.Writer, p localPlan) error {
	color := wantsColor(out)
	for _, change := range p.Files {
		diff, err := export.Diff(p.files, change, p.display(change.Path))
		if err != nil {
			return err
		}
		if color {
			diff = export.Colorize(diff)
		}
		if _, err := io.WriteString(out, diff); err != nil {
			return err
		}
	}
	return nil
}
