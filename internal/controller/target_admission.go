package controller

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/grant"
)

// admitter decides, for one reconcile, which targets have a part in a branch.
// One that is refused reads nothing, claims nothing, and is told nothing of it.
type admitter struct {
	shared
	// reader is live or cached.
	reader client.Reader
	// branch is nil if it does not exist, or if branchErr says why it could not be read.
	branch    *v1alpha1.GitBranch
	branchErr error
	// providers are those read so far, and nil for one that does not exist.
	providers map[string]*v1alpha1.KubeProvider
	// trusted says of the sets read so far whether they name the branch's repository.
	trusted map[types.UID]bool
}

// permit is what an admitted target may read.
type permit struct {
	provider *v1alpha1.KubeProvider
	grant.Access
	// trusted is set for a target of a set, which needs no grant or consent.
	trusted bool
}

// remedy says where to make a change to the provider. One that replaces the
// implicit provider must repeat its grant, or every other namespace loses it.
func (p permit) remedy(change string) string {
	if p.provider.UID == "" {
		return fmt.Sprintf("create KubeProvider %s with spec.allowedGitTargets: [{from: All}], which keeps what every namespace has now, and there %s", p.provider.Name, change)
	}
	return fmt.Sprintf("%s of KubeProvider %s", change, p.provider.Name)
}

func (s shared) admitterOf(ctx context.Context, name client.ObjectKey, reader client.Reader) *admitter {
	a := &admitter{shared: s, reader: reader, providers: map[string]*v1alpha1.KubeProvider{}, trusted: map[types.UID]bool{}}
	branch := &v1alpha1.GitBranch{}
	if err := reader.Get(ctx, name, branch); err == nil {
		a.branch = branch
	} else if !apierrors.IsNotFound(err) {
		a.branchErr = fmt.Errorf("reading GitBranch %s: %w", name, err)
	}
	return a
}

// admit returns a target's permit, or why it has none. A refusal by the branch
// or the provider stands even while the other cannot be read.
func (a *admitter) admit(ctx context.Context, target *v1alpha1.GitTarget) (permit, *outcome, error) {
	trusted, err := a.trusts(ctx, target)
	if err != nil {
		return permit{}, nil, err
	}
	byBranch, branchErr := a.askBranch(ctx, target)
	if byBranch != nil && !trusted {
		return permit{}, byBranch, nil
	}
	p, byProvider, providerErr := a.askProvider(ctx, target, trusted)
	if byProvider != nil {
		return permit{}, byProvider, nil
	}
	return p, nil, cmp.Or(branchErr, providerErr)
}

// trusts reports whether a set stands behind a target, and names its repository. Anyone
// who may write in the operator's namespace can claim the first, and gains nothing by that alone.
func (a *admitter) trusts(ctx context.Context, target *v1alpha1.GitTarget) (bool, error) {
	owner := coverage.Owner(target)
	switch {
	case owner == nil || target.Namespace != a.judge.Namespace || target.Spec.KubeProviderRef.Name != v1alpha1.LocalProvider:
		return false, nil
	case a.branch == nil:
		return false, a.branchErr
	}
	if _, known := a.trusted[owner.UID]; !known {
		set := &v1alpha1.GitTargetSet{}
		if err := a.reader.Get(ctx, client.ObjectKey{Name: owner.Name}, set); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("reading GitTargetSet %s: %w", owner.Name, err)
		} else if set.UID != owner.UID {
			return false, nil
		}
		a.trusted[owner.UID] = coverage.Names(set, a.branch.Spec.URL)
	}
	return a.trusted[owner.UID], nil
}

func (a *admitter) admits(ctx context.Context, target *v1alpha1.GitTarget) (bool, error) {
	_, refusal, err := a.admit(ctx, target)
	return refusal == nil && err == nil, err
}

// upholds reports whether a running target keeps its shard and all the access that it has.
func (a *admitter) upholds(ctx context.Context, target *v1alpha1.GitTarget, has grant.Access) bool {
	p, refusal, err := a.admit(ctx, target)
	return refusal == nil && err == nil && p.Covers(has) && a.shard.serves(a.branch)
}

func (a *admitter) askBranch(ctx context.Context, target *v1alpha1.GitTarget) (*outcome, error) {
	name := coverage.BranchOf(target)
	switch {
	case a.branchErr != nil:
		return nil, a.branchErr
	case a.branch != nil:
		if allowed, err := a.judge.MayWrite(ctx, a.branch, target.Namespace); allowed || err != nil {
			return nil, err
		}
	case name.Namespace == target.Namespace:
		return new(because(stalled, v1alpha1.ReasonGitBranchNotFound, "GitBranch %s does not exist; create it, or correct spec.gitBranchRef", name)), nil
	}
	return new(because(stalled, v1alpha1.ReasonGitBranchNotAllowed,
		"No GitBranch %s admits targets of namespace %s; add that to its spec.allowedGitTargets, or correct spec.gitBranchRef", name, target.Namespace)), nil
}

func (a *admitter) askProvider(ctx context.Context, target *v1alpha1.GitTarget, trusted bool) (permit, *outcome, error) {
	name, destination := target.Spec.KubeProviderRef.Name, coverage.BranchOf(target).Namespace
	refuse := func(reason, format string, args ...any) (permit, *outcome, error) {
		return permit{}, new(because(stalled, reason, format, args...)), nil
	}
	p, err := a.provider(ctx, name)
	if err != nil {
		return permit{}, nil, err
	}
	if p == nil {
		return refuse(v1alpha1.ReasonKubeProviderNotFound, "KubeProvider %s does not exist; create it, or correct spec.kubeProviderRef", name)
	}
	access, err := a.judge.Access(ctx, p, target.Namespace)
	if err != nil {
		return permit{}, nil, err
	}
	if trusted {
		access = grant.Access{Own: true, ClusterWide: true, Secrets: p.Spec.AllowSecrets}
	}
	if !access.Own {
		return refuse(v1alpha1.ReasonKubeProviderNotAllowed,
			"KubeProvider %s does not admit targets of namespace %s; add that to its spec.allowedGitTargets", name, target.Namespace)
	}
	receives, err := a.judge.MayReceive(ctx, p, destination)
	if err == nil && !receives && (!trusted || destination != target.Namespace) {
		return refuse(v1alpha1.ReasonKubeProviderNotAllowed,
			"KubeProvider %s gives no data to branches of namespace %s; add that to its spec.allowedGitBranches, or use another GitBranch", name, destination)
	}
	return permit{provider: p, Access: access, trusted: trusted}, nil, err
}

func (a *admitter) provider(ctx context.Context, name string) (*v1alpha1.KubeProvider, error) {
	if p, known := a.providers[name]; known {
		return p, nil
	}
	p := &v1alpha1.KubeProvider{}
	err := a.reader.Get(ctx, client.ObjectKey{Name: name}, p)
	if err == nil && a.reader != a.live {
		// A deleted branch takes its worker along, but nothing would end the grants of a provider whose delete event was missed.
		p = &v1alpha1.KubeProvider{}
		err = a.live.Get(ctx, client.ObjectKey{Name: name}, p)
	}
	switch {
	case client.IgnoreNotFound(err) != nil:
		return nil, fmt.Errorf("reading KubeProvider %s: %w", name, err)
	case err != nil && name == v1alpha1.LocalProvider && a.implicitProvider:
		p.Name, p.Spec.AllowedGitTargets = name, v1alpha1.Grants{{From: v1alpha1.FromAll}}
	case err != nil:
		p = nil
	}
	a.providers[name] = p
	return p, nil
}

func namespaceMetadata() *metav1.PartialObjectMetadata {
	namespace := &metav1.PartialObjectMetadata{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return namespace
}

// namespaceLabels asks the server for a namespace that the cache has yet to hear of.
func namespaceLabels(cached, live client.Reader) func(context.Context, string) (labels.Set, error) {
	return func(ctx context.Context, name string) (labels.Set, error) {
		namespace := namespaceMetadata()
		err := cached.Get(ctx, client.ObjectKey{Name: name}, namespace)
		if apierrors.IsNotFound(err) {
			err = live.Get(ctx, client.ObjectKey{Name: name}, namespace)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the labels of namespace %s: %w", name, err)
		}
		return namespace.Labels, nil
	}
}
