package controller

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/workspace"
)

// overlaps is false if either path is not valid.
func overlaps(a, b *v1alpha1.GitTarget) bool {
	pathA, errA := folder.CleanPath(a.Spec.Path)
	pathB, errB := folder.CleanPath(b.Spec.Path)
	return errA == nil && errB == nil && branchOf(a) == branchOf(b) && workspace.Overlap(pathA, pathB)
}

// neighbours returns the other targets of the branch whose folders overlap.
func (r *targetReconciler) neighbours(ctx context.Context, target *v1alpha1.GitTarget) ([]v1alpha1.GitTarget, error) {
	targets, err := r.targetsOf(ctx, branchOf(target))
	return slices.DeleteFunc(targets, func(other v1alpha1.GitTarget) bool {
		return other.Namespace == target.Namespace && other.Name == target.Name || !overlaps(&other, target)
	}), err
}

func (r *targetReconciler) neighbourRequests(ctx context.Context, obj client.Object) []reconcile.Request {
	neighbours, _ := r.neighbours(ctx, obj.(*v1alpha1.GitTarget)) // they come back by themselves too
	return requestsFor(neighbours)
}

// contest returns why a target may not have its folder, or nil if it may. It
// loses to an older neighbour, unless that one is not admitted or has lost its own folder.
func (r *targetReconciler) contest(ctx context.Context, target *v1alpha1.GitTarget) (*outcome, error) {
	neighbours, err := r.neighbours(ctx, target)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(neighbours, func(x, y v1alpha1.GitTarget) int { return bySeniority(r.claimOf(&x), r.claimOf(&y)) })
	for _, other := range neighbours {
		exists, err := reread(ctx, r.live, &other)
		if err != nil {
			return nil, err
		}
		if !exists || !overlaps(&other, target) || bySeniority(r.claimOf(&other), r.claimOf(target)) >= 0 {
			continue
		}
		if admitted, err := r.admitterOf(ctx, branchOf(target), r.live).admits(ctx, &other); err != nil {
			return nil, err
		} else if !admitted {
			continue
		}
		if lost, err := r.contest(ctx, &other); err != nil {
			return nil, err
		} else if lost == nil {
			return new(because(stalled, v1alpha1.ReasonPathConflict,
				"spec.path overlaps the folder %s of the older GitTarget %s; choose a folder of its own",
				other.Spec.Path, client.ObjectKeyFromObject(&other))), nil
		}
	}
	return nil, nil
}

func (r *targetReconciler) claimOf(target *v1alpha1.GitTarget) claim {
	path, _ := folder.CleanPath(target.Spec.Path)
	return claim{
		obj: target, holds: r.pool.Holds(branchOf(target), client.ObjectKeyFromObject(target), path),
		lost: lostFor(v1alpha1.ReasonPathConflict, target.Status.Conditions),
	}
}
