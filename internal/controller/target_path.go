package controller

import (
	"cmp"
	"context"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/workspace"
)

// overlaps is false if either path is not valid.
func overlaps(a, b *v1alpha1.GitTarget) bool {
	isValid := func(t *v1alpha1.GitTarget) bool { _, err := folder.CleanPath(t.Spec.Path); return err == nil }
	return workspace.Overlap(path.Clean(a.Spec.Path), path.Clean(b.Spec.Path)) && coverage.BranchOf(a) == coverage.BranchOf(b) && isValid(a) && isValid(b)
}

// older orders all targets, in a way that nothing changes.
func older(a, b *v1alpha1.GitTarget) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) < 0
}

// mayNest reports whether two overlapping folders may both be mirrored, as long as they share no file. The older target
// must have an applier of its own, since that says which files are its.
func mayNest(a, b *v1alpha1.GitTarget) bool {
	if !older(a, b) {
		a, b = b, a
	}
	return !coverage.ApplierOf(a).IsZero() && coverage.ApplierOf(a) != coverage.ApplierOf(b)
}

// olderTargets returns the neighbours with which a target must share no file, or which of them it has to wait for.
func (r *targetReconciler) olderTargets(ctx context.Context, a *admitter, target *v1alpha1.GitTarget) (names []types.NamespacedName, _ *outcome, _ error) {
	for _, other := range r.neighbours(target) {
		switch name := client.ObjectKeyFromObject(other); {
		case !older(other, target) || !mayNest(other, target):
		case r.pool.Introduced(name):
			names = append(names, name)
		case isExpected(other):
			if admitted, err := a.admits(ctx, other); admitted || err != nil {
				return nil, new(cmp.Or(idleBranch(a.branch), because(progressing, v1alpha1.ReasonProgressing,
					"Waiting for the applier of the older GitTarget %s, whose folder overlaps, to be read", name))), err
			}
		}
	}
	slices.SortFunc(names, byName)
	return names, nil, nil
}

// idleBranch is zero unless the branch is known to be at fault.
func idleBranch(branch *v1alpha1.GitBranch) outcome {
	if why := branchObstacle(branch); why.phase != progressing {
		return why
	}
	return outcome{}
}

// neighbours returns the other targets of the branch whose folders overlap. They are the cache's own.
func (r *targetReconciler) neighbours(target *v1alpha1.GitTarget) []*v1alpha1.GitTarget {
	return slices.DeleteFunc(r.targetsOf(coverage.BranchOf(target)), func(other *v1alpha1.GitTarget) bool {
		return other.Namespace == target.Namespace && other.Name == target.Name || !overlaps(other, target)
	})
}

func (r *targetReconciler) neighbourRequests(_ context.Context, obj client.Object) []reconcile.Request {
	return requestsOfAll(r.neighbours(obj.(*v1alpha1.GitTarget)))
}

// contest returns why a target may not have its folder, or nil if it may. It
// loses to an older neighbour, unless that one is not admitted or has lost its own folder.
func (r *targetReconciler) contest(ctx context.Context, target *v1alpha1.GitTarget) (*outcome, error) {
	neighbours := slices.DeleteFunc(r.neighbours(target), func(other *v1alpha1.GitTarget) bool { return mayNest(other, target) })
	slices.SortFunc(neighbours, func(x, y *v1alpha1.GitTarget) int { return bySeniority(r.claimOf(x), r.claimOf(y)) })
	for _, other := range neighbours {
		other = other.DeepCopy()
		exists, err := reread(ctx, r.live, other)
		if err != nil {
			return nil, err
		}
		if !exists || !overlaps(other, target) || bySeniority(r.claimOf(other), r.claimOf(target)) >= 0 {
			continue
		}
		if admitted, err := r.admitterOf(ctx, coverage.BranchOf(target), r.live).admits(ctx, other); err != nil {
			return nil, err
		} else if !admitted {
			continue
		}
		if lost, err := r.contest(ctx, other); err != nil {
			return nil, err
		} else if lost == nil {
			return new(because(stalled, v1alpha1.ReasonPathConflict,
				"spec.path overlaps the folder %s of the older GitTarget %s; choose a folder of its own",
				other.Spec.Path, client.ObjectKeyFromObject(other))), nil
		}
	}
	return nil, nil
}

func (r *targetReconciler) claimOf(target *v1alpha1.GitTarget) claim {
	path, _ := folder.CleanPath(target.Spec.Path)
	return claim{
		obj: target, holds: r.pool.Holds(coverage.BranchOf(target), client.ObjectKeyFromObject(target), path),
		lost: lostFor(v1alpha1.ReasonPathConflict, target.Status.Conditions),
	}
}
