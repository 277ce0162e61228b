package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"backflow.dev/backflow/internal/save"
)

func newSaveCommand() *cobra.Command {
	var (
		request save.Request
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "save -m MESSAGE [GITTARGET]",
		Short: "Commit your waiting edits now, with your own message",
		Args:  cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVarP(&request.Message, "message", "m", "", "why the edits were made (required)")
	cmd.Flags().DurationVar(&timeout, "timeout", 2*time.Minute, "how long to wait for the push")
	kube := addKubeFlags(cmd)
	cmd.Flags().Lookup("all-namespaces").Hidden = true
	cmd.ValidArgsFunction = kube.completeNames
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(request.Message) == "" {
			return errors.New(`say why, such as -m "Scale up for the sale"`)
		}
		if len(args) > 0 {
			request.Target = strings.TrimPrefix(args[0], "gittarget/")
		}
		if kube.allNamespaces {
			return errors.New("a save is for one GitTarget; name its namespace with -n")
		}
		c, namespace, err := kube.client()
		if err != nil {
			return err
		}
		request.Namespace = namespace
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		result, err := request.Do(ctx, c)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), result)
		}
		return err
	}
	return cmd
}
