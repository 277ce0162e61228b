package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"backflow.dev/backflow/internal/cli/status"
)

func newPendingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pending [GITTARGET]",
		Short: "List what is not in Git yet, why, and what to do",
		Long: `List the changes that are not in Git yet, why, and what to do. A change that is
on its way there is listed after five seconds. A target lists at most 50,
beginning with those that wait, and counts the rest. Values are never shown.

The exit code is 0 whatever is listed, and 2 after an error. To test whether
anything waits, use backflow status.`,
		Example: "  backflow pending -n shop\n  backflow pending -A -o json",
	}
	flags := addReportFlags(cmd)
	cmd.ValidArgsFunction = flags.kube.completeTarget
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return trouble(listPending(cmd, flags, args)) }
	return cmd
}

func listPending(cmd *cobra.Command, flags *reportFlags, args []string) error {
	name, err := oneTarget(args)
	if err != nil {
		return err
	}
	c, namespace, err := flags.kube.client()
	if err != nil {
		return err
	}
	targets, err := status.Targets(cmd.Context(), c, namespace, name)
	switch changes := status.ChangesOf(targets); {
	case err != nil:
		return err
	case *flags.output == outputJSON:
		return changes.WriteJSON(cmd.OutOrStdout())
	case len(changes.Items) == 0:
		cmd.PrintErrln("No change is pending. An edit is listed once it is five seconds old.")
		return nil
	default:
		return changes.WriteTable(cmd.OutOrStdout(), namespace == "", time.Now())
	}
}

// oneTarget returns the name of the GitTarget that the arguments give, which is empty if they give none.
func oneTarget(args []string) (string, error) {
	names, err := status.ParseNames(args)
	if err != nil || len(names) > 1 || len(names) == 1 && cmp.Or(names[0].Kind, status.Target) != status.Target {
		return "", fmt.Errorf("%q is not one GitTarget; name at most one", strings.Join(args, " "))
	}
	if len(names) == 0 {
		return "", nil
	}
	return names[0].Name, nil
}
