package controller

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/worker"
)

const (
	// A shard that has not let go of a branch after handoverTimeout is taken to be gone.
	handoverTimeout = worker.ShutdownGrace + 10*time.Second
	handoverPoll    = 100 * time.Millisecond
	// Another shard's branch is looked at only so that its metrics are removed once it is deleted.
	recheckForeign = 3 * time.Minute
)

// shard is the GitBranch objects that a process serves. Labels say which shard
// should have a branch, and status.shard which one does, so that the worker of
// one has stopped and saved its journals before that of the next starts.
type shard struct{ selector labels.Selector }

func (s shard) String() string { return cmp.Or(s.selector.String(), "*") }

func (s shard) selects(branch *v1alpha1.GitBranch) bool {
	return s.selector.Matches(labels.Set(branch.Labels))
}

// serves reports whether the shard answers for a branch and its targets.
func (s shard) serves(branch *v1alpha1.GitBranch) bool {
	return s.selects(branch) && cmp.Or(branch.Status.Shard, s.String()) == s.String()
}

// shardChanged passes a GitBranch that a shard has taken or let go of.
func shardChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.(*v1alpha1.GitBranch).Status.Shard != e.ObjectNew.(*v1alpha1.GitBranch).Status.Shard
	}}
}

// handOver takes the next step with a branch that the shard should not have, or does not yet.
func (r *branchReconciler) handOver(ctx context.Context, branch *v1alpha1.GitBranch) (reconcile.Result, error) {
	name, holder := client.ObjectKeyFromObject(branch), branch.Status.Shard
	if stopped := r.pool.HandOver(name); !stopped {
		return reconcile.Result{RequeueAfter: handoverPoll}, nil
	}
	r.forget(name)

	if r.shard.selects(branch) {
		if holder != "" {
			if left := handoverTimeout - r.waits.waited(name, holder); left > 0 {
				return reconcile.Result{RequeueAfter: left}, nil
			}
			log.FromContext(ctx).Info("Taking the branch from a shard that has not let go of it; if that one still runs, the selectors overlap", "shard", holder)
		}
		branch.Status.Shard = r.shard.String()
	} else if holder == r.shard.String() {
		branch.Status.Shard = ""
		// There may be no next shard to correct it.
		if meta.IsStatusConditionTrue(branch.Status.Conditions, v1alpha1.ConditionReady) {
			because(progressing, v1alpha1.ReasonProgressing, "Nothing is mirrored until a shard whose selector matches the labels takes the branch").
				setConditions(&branch.Status.ReconcileStatus, branch.Status.ObservedGeneration)
		}
	}
	r.waits.forget(name)
	if branch.Status.Shard == holder {
		return reconcile.Result{RequeueAfter: recheckForeign}, nil
	}
	if err := r.live.Status().Update(ctx, branch); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return reconcile.Result{}, fmt.Errorf("writing status.shard: %w", err)
	}
	return reconcile.Result{RequeueAfter: time.Millisecond}, nil
}

// waits remembers since when each branch has been expected from another shard.
type waits struct {
	mu    sync.Mutex
	begun map[types.NamespacedName]awaited
}

type awaited struct {
	holder string
	since  time.Time
}

func (w *waits) waited(name types.NamespacedName, holder string) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.begun == nil {
		w.begun = map[types.NamespacedName]awaited{}
	}
	if w.begun[name].holder != holder {
		w.begun[name] = awaited{holder: holder, since: time.Now()}
	}
	return time.Since(w.begun[name].since)
}

func (w *waits) forget(name types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.begun, name)
}
