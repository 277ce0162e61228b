package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"backflow.dev/backflow/internal/cli/save"
)

func newSaveCommand() *cobra.Command {
	var request save.Request
	cmd := &cobra.Command{
		Use:   "save -m MESSAGE [GITTARGET]",
		Short: "Commit your latest edits now, with your own message",
		Long: `Commit your latest edits now, with your own message, and wait for the push.
The GitTarget need not be named in a namespace that has only one.
This needs create and get on CommitRequests.

The message replaces the subject and any template; the changed fields and the
trailers follow it. A deletion of yours does not wait out prune.delay.

The exit code is 1 if that fails, if a change of yours waits for a decision, or
if you have edited an object that Helm or another applier manages.`,
		Example: `  backflow save -n shop -m "Scale up for the sale"`,
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVarP(&request.Message, "message", "m", "", "why the edits were made (required)")
	timeout := addTimeoutFlag(cmd, 2*time.Minute, "how long to wait for the push")
	kube := addKubeFlags(cmd)
	cmd.Flags().Lookup("all-namespaces").Hidden = true
	cmd.ValidArgsFunction = kube.completeNames
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(request.Message) == "" {
			return errors.New(`say why, such as -m "Scale up for the sale"`)
		}
		var err error
		if request.Target, err = oneTarget(args); err != nil {
			return fmt.Errorf("%w, and put the message in quotes", err)
		}
		if kube.allNamespaces {
			return errors.New("a save is for one GitTarget; name its namespace with -n")
		}
		c, namespace, err := kube.client()
		if err != nil {
			return err
		}
		request.Namespace = namespace
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout.Duration)
		defer cancel()
		result, err := request.Do(ctx, c)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), result)
		}
		return err
	}
	return cmd
}
