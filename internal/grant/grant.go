// Package grant decides which namespaces a grant admits.
package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"backflow.dev/backflow/api/v1alpha1"
)

// Judge applies grants to the namespaces of the operator's cluster. An error
// from its methods is no verdict, neither for nor against.
type Judge struct {
	// Namespace is the operator's, which is the own one of a KubeProvider.
	Namespace string
	// Labels returns those of a namespace. It is called only if a verdict depends on them.
	Labels func(ctx context.Context, namespace string) (labels.Set, error)
}

// Access is what a KubeProvider lets the targets of one namespace mirror.
type Access struct {
	// Own is the namespace that has their name.
	Own bool
	// ClusterWide is any namespace, and cluster-scoped kinds. It implies Own.
	ClusterWide bool
	// Secrets is set if Secrets are not excepted from the above.
	Secrets bool
}

// Covers reports whether a allows all that other does.
func (a Access) Covers(other Access) bool {
	return (a.Own || !other.Own) && (a.ClusterWide || !other.ClusterWide) && (a.Secrets || !other.Secrets)
}

// Access returns what the targets of a namespace may mirror through a provider.
func (j Judge) Access(ctx context.Context, provider *v1alpha1.KubeProvider, namespace string) (Access, error) {
	wide, err := j.admits(ctx, provider.Spec.ClusterWideGitTargets, j.Namespace, namespace)
	own := wide
	if err == nil && !wide {
		own, err = j.admits(ctx, provider.Spec.AllowedGitTargets, j.Namespace, namespace)
	}
	return Access{Own: own, ClusterWide: wide, Secrets: own && provider.Spec.AllowSecrets}, err
}

// MayReceive reports whether the branches of a namespace may receive a provider's data.
func (j Judge) MayReceive(ctx context.Context, provider *v1alpha1.KubeProvider, namespace string) (bool, error) {
	if len(provider.Spec.AllowedGitBranches) == 0 {
		return true, nil
	}
	return j.admits(ctx, provider.Spec.AllowedGitBranches, j.Namespace, namespace)
}

// MayWrite reports whether the targets of a namespace may write to a branch.
func (j Judge) MayWrite(ctx context.Context, branch *v1alpha1.GitBranch, namespace string) (bool, error) {
	return j.admits(ctx, branch.Spec.AllowedGitTargets, branch.Namespace, namespace)
}

func (j Judge) admits(ctx context.Context, grants v1alpha1.Grants, own, namespace string) (bool, error) {
	var selectors []labels.Selector
	for _, g := range grants {
		switch {
		case g.From == v1alpha1.FromAll,
			g.From == v1alpha1.FromSame && namespace == own,
			g.From == v1alpha1.FromNames && slices.Contains(g.Names, namespace):
			return true, nil
		case g.From == v1alpha1.FromSelector:
			if selector, err := selectorOf(g); err == nil {
				selectors = append(selectors, selector)
			}
		}
	}
	if len(selectors) == 0 {
		return false, nil
	}
	set, err := j.Labels(ctx, namespace)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(set) }), nil
}

// Check names the first entry of a field's grants that is not valid. Such an entry admits nobody.
func Check(field string, grants v1alpha1.Grants) error {
	for i, g := range grants {
		if _, err := selectorOf(g); g.From == v1alpha1.FromSelector && err != nil {
			return fmt.Errorf("%s[%d].selector: %w", field, i, err)
		}
	}
	return nil
}

func selectorOf(g v1alpha1.Grant) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(g.Selector)
	if err == nil && selector.Empty() {
		return nil, errors.New("it is empty; use from: All to admit every namespace")
	}
	return selector, err
}
