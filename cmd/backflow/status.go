package main

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/cli/status"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [[KIND/]NAME...]",
		Short: "Show what is wrong with targets and branches, and what to do",
		Long: `Show how GitTargets, GitBranches and their KubeProviders stand, what is wrong
with them, and what to do. For a GitTargetSet, show which appliers it does not
cover, and which kinds the operator may not read.

This is what the operator last wrote, so it stays Ready if the operator has gone.
backflow reconcile has it answer now.

The exit code is 0 if all are ready or suspended, 1 if one is not or a change
waits for a decision, and 2 after an error.`,
		Example: "  backflow status -n shop\n  backflow status -A -o json",
	}
	flags := addReportFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, c, err := flags.query(args)
		if err != nil {
			return trouble(err)
		}
		report, err := query.Read(cmd.Context(), c)
		if err == nil {
			err = flags.print(cmd, query, report)
		}
		if err == nil && (!report.Only(status.Ready, status.Suspended) || report.Waits()) {
			return exitError{code: exitBadNews}
		}
		return trouble(err)
	}
	return cmd
}

// reportFlags are those of status, reconcile and pending.
type reportFlags struct {
	kube   *kubeFlags
	output *outputFlag
}

func addReportFlags(cmd *cobra.Command) *reportFlags {
	f := &reportFlags{}
	cmd.Flags().SortFlags = false
	f.output = addOutputFlag(cmd)
	f.kube = addKubeFlags(cmd)
	cmd.ValidArgsFunction = f.kube.completeNames
	cmd.SetFlagErrorFunc(flagTrouble)
	return f
}

func (f *reportFlags) query(args []string) (query status.Query, c client.Client, err error) {
	if query.Names, err = status.ParseNames(args); err != nil {
		return query, nil, err
	}
	c, query.Namespace, err = f.kube.client()
	return query, c, err
}

func (f *reportFlags) print(cmd *cobra.Command, query status.Query, report status.Report) error {
	switch {
	case *f.output == outputJSON:
		return report.WriteJSON(cmd.OutOrStdout())
	case len(report.Items) == 0:
		cmd.PrintErrf("There is no GitTarget or GitBranch %s.\n", query.Where())
		return nil
	default:
		return report.WriteTable(cmd.OutOrStdout(), query.Namespace == "")
	}
}
