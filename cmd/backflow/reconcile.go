package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"backflow.dev/backflow/internal/cli/status"
)

func newReconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reconcile [[KIND/]NAME...]",
		Short: "Ask for a fetch and new snapshots, and wait for the outcome",
		Long: `Ask the operator to fetch a GitBranch, or to take new snapshots of a GitTarget,
and wait for the outcome. With no name, all of the namespace's are asked.
This needs list and patch on them. A request that times out still stands.

The exit code is 0 if all are then ready, 1 if one is not, and 2 after an error
or without an answer.`,
		Example: "  backflow reconcile -n shop shop\n  backflow reconcile -n shop gitbranch/main",
	}
	timeout := addTimeoutFlag(cmd, 5*time.Minute, "how long to wait for the answer")
	flags := addReportFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, c, err := flags.query(args)
		if err != nil {
			return trouble(err)
		}
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout.Duration, fmt.Errorf("timed out after %v", timeout))
		defer cancel()
		progress := startProgress(cmd.ErrOrStderr())
		progress.set("Waiting for the operator")
		report, err := query.Reconcile(ctx, c)
		progress.stop()
		if len(report.Items) > 0 {
			err = errors.Join(err, flags.print(cmd, query, report))
		}
		if err == nil && !report.Only(status.Ready) {
			return exitError{code: exitBadNews}
		}
		return trouble(err)
	}
	return cmd
}
