package main

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/cli/status"
)

// completionTimeout bounds each request, since a shell waits for it.
const completionTimeout = 5 * time.Second

// calledAs fits the command to the program's name: kubectl runs a plugin by one
// name, and asks it for completions by another.
func calledAs(root *cobra.Command, argv []string) *cobra.Command {
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl-backflow":
		root.Use, root.Annotations = "kubectl-backflow", map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl backflow"}
	case "kubectl_complete-backflow":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, argv[1:]...))
	}
	return root
}

func (f *kubeFlags) registerCompletions(cmd *cobra.Command) {
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("namespace", f.completeNamespaces)
	_ = cmd.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		raw, err := f.ToRawKubeConfigLoader().RawConfig()
		return offer(slices.Sorted(maps.Keys(raw.Contexts)), prefix, err)
	})
}

func (f *kubeFlags) completeNames(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := f.hurry(cmd)
	defer cancel()
	c, namespace, err := f.client()
	if err != nil {
		return offer(nil, prefix, err)
	}
	names, err := status.Complete(ctx, c, namespace, prefix)
	return offer(slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), prefix, err)
}

// completeTarget is for a command that takes at most one.
func (f *kubeFlags) completeTarget(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return offer(nil, prefix, nil)
	}
	targets, err := f.quickTargets(cmd)
	var names []string
	for _, target := range targets {
		names = append(names, target.Name)
	}
	return offer(names, prefix, err)
}

// completeChanges offers the IDs of pending changes, each described by its object and reason.
func (f *kubeFlags) completeChanges(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	targets, err := f.quickTargets(cmd)
	var ids []string
	for _, change := range status.ChangesOf(targets).Items {
		if !slices.Contains(args, change.ID) {
			ids = append(ids, cobra.CompletionWithDesc(status.Printable(change.ID), status.Printable(change.Object+": "+change.Reason)))
		}
	}
	return offer(ids, prefix, err)
}

func (f *kubeFlags) quickTargets(cmd *cobra.Command) ([]*v1alpha1.GitTarget, error) {
	ctx, cancel := f.hurry(cmd)
	defer cancel()
	c, namespace, err := f.client()
	if err != nil {
		return nil, err
	}
	return status.Targets(ctx, c, namespace, "")
}

func (f *kubeFlags) completeNamespaces(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := f.hurry(cmd)
	defer cancel()
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
	c, _, err := f.client()
	if err == nil {
		err = c.List(ctx, &list)
	}
	var names []string
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return offer(names, prefix, err)
}

// hurry also bounds discovery, which takes no context.
func (f *kubeFlags) hurry(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	*f.Timeout = completionTimeout.String()
	return context.WithTimeout(cmd.Context(), completionTimeout)
}

// offer has no place to show an error but cobra's debug file.
func offer(words []string, prefix string, err error) ([]string, cobra.ShellCompDirective) {
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) }), cobra.ShellCompDirectiveNoFileComp
}
