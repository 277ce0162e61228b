package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/cli/decide"
	"backflow.dev/backflow/internal/cli/status"
	"backflow.dev/backflow/internal/watch"
)

func newApproveCommand() *cobra.Command {
	return newDecideCommand(v1alpha1.DecisionApprove, "Have changes that wait committed",
		"An object, such as deployment/web, stands for the IDs that are shown for it.")
}

func newDiscardCommand() *cobra.Command {
	return newDecideCommand(v1alpha1.DecisionDiscard, "Keep pending changes out of Git",
		"An object, such as deployment/web, stands for its changes, shown yet or not.")
}

func newDecideCommand(action v1alpha1.DecisionAction, short, objects string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   string(action) + " (ID... | --all) [GITTARGET]",
		Short: short,
		Long: short + ". backflow pending shows their IDs.\n" + objects + `
Write it as KIND/NAME or KIND/NAMESPACE/NAME. An ID is refused once a further
edit, or a commit to its fields, has outdated it. If one name is refused, nothing
of that target is decided. This needs get, list and patch on GitTargets.

The exit code is 0 once that is done, 1 if a name is refused, and 2 after an
error or without an answer.`,
		Example: fmt.Sprintf("  backflow %s -n shop deployment/web\n  backflow %[1]s -n shop --all", action),
	}
	cmd.Flags().SortFlags = false
	all := cmd.Flags().Bool("all", false, "decide every change that waits")
	timeout := addTimeoutFlag(cmd, 30*time.Second, "how long to wait for the answer")
	kube := addKubeFlags(cmd)
	cmd.Flags().Lookup("all-namespaces").Hidden = true
	cmd.SetFlagErrorFunc(flagTrouble)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if *all {
			return kube.completeTarget(cmd, args, prefix)
		}
		return kube.completeChanges(cmd, args, prefix)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout.Duration, fmt.Errorf("timed out after %v", timeout))
		defer cancel()
		progress := startProgress(cmd.ErrOrStderr())
		progress.set("Waiting for the operator")
		result, err := runDecision(ctx, kube, decide.Request{Action: action, All: *all}, args)
		progress.stop()
		for _, line := range result.Done {
			fmt.Fprintln(cmd.OutOrStdout(), line)
		}
		if action == v1alpha1.DecisionDiscard && len(result.Done) > 0 {
			cmd.PrintErrln("The cluster is unchanged. An applier may never remove a field or an object that was added live; the object's Events name what to remove.")
		}
		for _, line := range slices.Concat(result.PassedOver, result.Refused) {
			cmd.PrintErrln(status.Printable(line))
		}
		switch {
		case err != nil:
			return trouble(err)
		case len(result.Refused) > 0:
			return exitError{code: exitBadNews}
		case len(result.Done)+len(result.PassedOver) == 0:
			cmd.PrintErrln("No change waits for a decision.")
		}
		return nil
	}
	return cmd
}

func runDecision(ctx context.Context, kube *kubeFlags, request decide.Request, args []string) (none decide.Result, err error) {
	var target string
	switch {
	case kube.allNamespaces:
		return none, errors.New("a decision is for one namespace; name it with -n")
	case request.All:
		if target, err = oneTarget(args); err != nil {
			return none, fmt.Errorf("--all takes no ID, and %w", err)
		}
	case len(args) == 0:
		return none, errors.New("give an ID from backflow pending, an object such as deployment/web, or --all")
	default:
		request.Names = args
	}
	c, namespace, err := kube.client()
	if err != nil {
		return none, err
	}
	if request.Targets, err = status.Targets(ctx, c, namespace, target); err != nil {
		return none, err
	}
	// The last of several arguments is no ID if a target has that name.
	if last := len(request.Names) - 1; last > 0 {
		if n := slices.IndexFunc(request.Targets, func(t *v1alpha1.GitTarget) bool { return t.Name == args[last] }); n >= 0 {
			request.Names, request.Targets = args[:last], request.Targets[n:n+1]
		}
	}
	if request.Kind, err = kube.kindLookup(ctx); err != nil {
		return none, err
	}
	return request.Do(ctx, c)
}

// kindLookup asks the cluster for its types when the first one is looked up.
func (f *kubeFlags) kindLookup(ctx context.Context) (func(string) (schema.GroupKind, bool), error) {
	config, _, err := f.cluster()
	if err != nil {
		return nil, err
	}
	cluster, err := watch.NewCluster(config, logr.Discard())
	return func(spelling string) (schema.GroupKind, bool) {
		resources, _ := cluster.Resolve(ctx, spelling, false) // a type that is not found is taken as it is spelled
		if len(resources) != 1 {
			return schema.GroupKind{}, false
		}
		return schema.GroupKind{Group: resources[0].Group, Kind: resources[0].Kind}, true
	}, err
}
