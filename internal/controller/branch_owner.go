package controller

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/worker"
)

const remoteIndex = "remote"

// remoteKey is empty for a URL that is not valid.
func remoteKey(branch *v1alpha1.GitBranch) string {
	url, err := gitrepo.ParseURL(branch.Spec.URL)
	if err != nil {
		return ""
	}
	return worker.RemoteKey(url, branch.Spec.Branch)
}

// rivals returns the other GitBranch objects that spell the same remote branch.
func (r *branchReconciler) rivals(ctx context.Context, branch *v1alpha1.GitBranch) ([]v1alpha1.GitBranch, error) {
	key := remoteKey(branch)
	if key == "" {
		return nil, nil
	}
	var list v1alpha1.GitBranchList
	err := r.cached.List(ctx, &list, client.MatchingFields{remoteIndex: key})
	return slices.DeleteFunc(list.Items, func(other v1alpha1.GitBranch) bool {
		return other.Namespace == branch.Namespace && other.Name == branch.Name
	}), err
}

func (r *branchReconciler) rivalRequests(ctx context.Context, obj client.Object) []reconcile.Request {
	rivals, _ := r.rivals(ctx, obj.(*v1alpha1.GitBranch)) // they come back by themselves too
	return requestsFor(rivals)
}

// contest returns why a GitBranch does not own its remote branch, or nil if it
// does. The owner is the oldest whose own credentials can push; if none can,
// the present owner stays, so that it keeps its edits.
func (r *branchReconciler) contest(ctx context.Context, branch *v1alpha1.GitBranch) (*outcome, error) {
	claims, err := r.claims(ctx, branch)
	if err != nil {
		return nil, err
	}
	if len(claims) == 1 {
		// Without a rival nothing repeats the probe, and an outdated denial would favour the next rival.
		r.probes.forget(client.ObjectKeyFromObject(branch))
		return nil, nil
	}
	owner := claims[max(0, slices.IndexFunc(claims, func(c claim) bool { return c.holds }))]
	asker, probing := client.ObjectKeyFromObject(branch), false
	for _, c := range claims {
		refusal, err := r.canPush(ctx, asker, c.obj.(*v1alpha1.GitBranch))
		if errors.Is(err, errProbing) {
			probing = true
			continue // the younger ones are probed meanwhile
		}
		if err != nil {
			return nil, err
		}
		if refusal == nil {
			owner = c
			break
		}
	}
	if probing {
		return nil, errProbing
	}
	if owner.obj == branch {
		return nil, nil
	}
	refusal, err := r.canPush(ctx, asker, branch)
	who := "GitBranch " + client.ObjectKeyFromObject(owner.obj).String()
	if refusal != nil && owner.obj.GetNamespace() != branch.Namespace { // one who only knows the URL must not learn other tenants' names
		who = "A GitBranch of another namespace"
	}
	lost := because(stalled, v1alpha1.ReasonBranchConflict, "%s owns this branch of this repository; use that one, or choose another branch", who)
	if refusal != nil {
		lost.message += ". This one cannot push: " + refusal.Error()
	}
	return &lost, err
}

func (r *branchReconciler) claims(ctx context.Context, branch *v1alpha1.GitBranch) ([]claim, error) {
	rivals, err := r.rivals(ctx, branch)
	if err != nil {
		return nil, err
	}
	key := remoteKey(branch)
	claimOf := func(b *v1alpha1.GitBranch) claim {
		c := claim{obj: b, holds: r.pool.Owns(client.ObjectKeyFromObject(b), key), lost: lostFor(v1alpha1.ReasonBranchConflict, b.Status.Conditions)}
		if !r.shard.serves(b) { // of another shard's worker, only the status tells
			c.holds = !c.lost && b.Status.ObservedGeneration > 0
		}
		return c
	}
	claims := []claim{claimOf(branch)}
	for _, rival := range rivals {
		exists, err := reread(ctx, r.live, &rival)
		if err != nil {
			return nil, err
		}
		if exists && remoteKey(&rival) == key {
			claims = append(claims, claimOf(&rival))
		}
	}
	slices.SortFunc(claims, bySeniority)
	return claims, nil
}

// canPush returns why a claimant's own credentials cannot push, if they cannot.
func (r *branchReconciler) canPush(ctx context.Context, asker client.ObjectKey, branch *v1alpha1.GitBranch) (refusal, err error) {
	remote, invalid, err := r.remote(ctx, branch)
	if err != nil {
		return nil, err
	}
	if invalid != nil {
		return errors.New(invalid.message), nil
	}
	name := client.ObjectKeyFromObject(branch)
	if refusal, err = r.probes.check(asker, name, remote); err != nil {
		return nil, err
	}
	// An outage says nothing against one that has been working. The status of an
	// earlier spec may be about another remote.
	current := branch.Status.ObservedGeneration == branch.Generation || r.pool.Owns(name, remoteKey(branch))
	worked := branch.Status.Head != "" || meta.IsStatusConditionTrue(branch.Status.Conditions, v1alpha1.ConditionReady)
	if current && worked && !errors.Is(refusal, gitrepo.ErrDenied) {
		refusal = nil
	}
	return refusal, nil
}
