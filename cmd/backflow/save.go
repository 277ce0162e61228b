package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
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
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(request.Message) == "" {
			return errors.New(`say why, such as -m "Scale up for the sale"`)
		}
		if len(args) > 0 {
			request.Target = args[0]
		}
		config, namespace, err := kube.cluster()
		if err != nil {
			return err
		}
		scheme := runtime.NewScheme()
		if err := v1alpha1.AddToScheme(scheme); err != nil {
			return err
		}
		c, err := client.New(config, client.Options{Scheme: scheme})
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
