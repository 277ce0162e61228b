package controller

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/model"
)

const (
	// targetPatience is how long a request waits for its target to be in a worker.
	targetPatience = 30 * time.Second
	targetPoll     = 250 * time.Millisecond
	// requestLifetime is how long a request is kept after it has ended.
	requestLifetime = 10 * time.Minute
)

type requestReconciler struct {
	shared
	authors *author.Ledger
	ended   trigger

	mu    sync.Mutex
	saves map[types.NamespacedName]*save
}

// save is what this process has done about a request.
type save struct {
	uid  types.UID
	seen time.Time
	// answer is nil until a worker has the request, and holds a value once that has answered.
	answer chan *model.Saved
}

// +kubebuilder:rbac:groups=backflow.dev,resources=commitrequests,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=backflow.dev,resources=commitrequests/status,verbs=update

func (r *requestReconciler) setup(mgr ctrl.Manager) error {
	r.saves = map[types.NamespacedName]*save{}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.CommitRequest{}, builder.WithPredicates(notStatus())).
		WatchesRawSource(&r.ended).
		WithOptions(controllerOptions()).
		Complete(quietOnShutdown(r))
}

func (r *requestReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	read := &v1alpha1.CommitRequest{}
	if err := r.live.Get(ctx, request.NamespacedName, read); apierrors.IsNotFound(err) {
		r.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if c := meta.FindStatusCondition(read.Status.Conditions, v1alpha1.ConditionReady); c != nil && c.Status != metav1.ConditionUnknown {
		r.forget(request.NamespacedName)
		if left := requestLifetime - time.Since(c.LastTransitionTime.Time); left > 0 {
			return reconcile.Result{RequeueAfter: left}, nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(r.live.Delete(ctx, read, client.Preconditions{UID: &read.UID}))
	}

	updated := read.DeepCopy()
	found, again, err := r.advance(ctx, updated)
	if found == nil || err != nil {
		return reconcile.Result{RequeueAfter: again}, err
	}
	status := v1alpha1.ReconcileStatus{Conditions: updated.Status.Conditions}
	found.setConditions(&status, updated.Generation)
	updated.Status.Conditions, updated.Status.ObservedGeneration = status.Conditions, status.ObservedGeneration
	if equality.Semantic.DeepEqual(read, updated) {
		return reconcile.Result{}, nil
	}
	if err := r.live.Status().Update(ctx, updated); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return reconcile.Result{}, fmt.Errorf("writing the status: %w", err)
	}
	return reconcile.Result{RequeueAfter: time.Millisecond}, nil
}

// advance returns what a request's status should say, or else when to look again.
func (r *requestReconciler) advance(ctx context.Context, request *v1alpha1.CommitRequest) (*outcome, time.Duration, error) {
	s := r.saveOf(request)
	if s.answer != nil {
		return s.progress(request), 0, nil
	}
	name, target := types.NamespacedName{Namespace: request.Namespace, Name: request.Spec.GitTargetRef.Name}, &v1alpha1.GitTarget{}
	if err := r.live.Get(ctx, name, target); apierrors.IsNotFound(err) {
		return new(because(stalled, v1alpha1.ReasonGitTargetNotFound, "GitTarget %s does not exist; name one of this namespace", name)), 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	admission, waited := r.admitterOf(ctx, coverage.BranchOf(target), r.live), time.Since(s.seen)
	p, refusal, err := admission.admit(ctx, target)
	switch {
	case err != nil:
		return nil, 0, err
	case refusal != nil:
		return new(because(stalled, v1alpha1.ReasonGitTargetNotReady, "GitTarget %s is not mirroring: %s", name, refusal.message)), 0, nil
	case !r.shard.serves(admission.branch) && (waited < targetPatience || len(request.Status.Conditions) > 0 && admission.branch.Status.Shard != ""):
		return nil, recheckNotReady, nil
	case len(request.Status.Conditions) > 0:
		return interrupted(), 0, nil
	}

	// Where no edit has an author, neither has the request.
	in := model.Save{ID: model.SaveID(request.UID), Message: request.Spec.Message}
	if r.authors != nil && p.provider.Spec.KubeConfig == nil {
		var known bool
		if in.Author, known = r.authors.Creator(request.UID); !known {
			return new(because(stalled, v1alpha1.ReasonUnknownRequester,
				"The webhook did not see who made this request, so the edits land without its message; try again")), 0, nil
		}
	}
	// The worker must not read the request, which a status write overwrites.
	answer, key := make(chan *model.Saved, 1), client.ObjectKeyFromObject(request)
	if r.pool.Save(name, in, func(saved *model.Saved) {
		answer <- saved
		r.ended.fire(key)
	}) {
		s.answer = answer
		return s.progress(request), 0, nil
	}
	if waited < targetPatience {
		return nil, targetPoll, nil
	}
	return new(because(stalled, v1alpha1.ReasonGitTargetNotReady, "GitTarget %s is not mirroring; see its status", name)), 0, nil
}

func (s *save) progress(request *v1alpha1.CommitRequest) *outcome {
	select {
	case saved := <-s.answer:
		s.answer <- saved // until the status is written
		if saved == nil {
			return interrupted()
		}
		request.Status.Commit, request.Status.URL = string(saved.Commit), saved.URL
		return new(savedOutcome(*saved))
	default:
		return new(because(progressing, v1alpha1.ReasonProgressing, "Waiting for the edits to be pushed"))
	}
}

func interrupted() *outcome {
	return new(because(stalled, v1alpha1.ReasonInterrupted, "The branch's worker stopped; the edits may land without the message"))
}

// savedOutcome is no success if some of the edits were of objects that belong elsewhere.
func savedOutcome(s model.Saved) outcome {
	rest := outcomeOfMirrored(s)
	if len(s.NotMirrored) == 0 {
		return rest
	}
	o := because(stalled, v1alpha1.ReasonNotMirrored, "Not in Git, since the manifest is elsewhere; make the change there: %s",
		summarize(s.NotMirrored, func(text string) string { return text }))
	if s.Outcome != model.SaveNothing {
		o.message += ". Of your other edits: " + rest.message
	}
	return o
}

func outcomeOfMirrored(s model.Saved) outcome {
	switch s.Outcome {
	case model.SaveCommitted:
		return because(ready, v1alpha1.ReasonCommitted, "Pushed commit %.7s", s.Commit)
	case model.SaveProposed:
		if s.Earlier {
			return because(ready, v1alpha1.ReasonProposed, "Your edits were proposed already, and so without a message, in %s", s.URL)
		}
		return because(ready, v1alpha1.ReasonProposed, "Proposed in %s", s.URL)
	case model.SaveNothing:
		return because(ready, v1alpha1.ReasonNothingToSave, "No edit of yours was waiting for a commit; a longer spec.commit.window leaves more time to save")
	case model.SaveSuperseded:
		return because(ready, v1alpha1.ReasonSuperseded, "The edits reached Git another way, without the message")
	case model.SaveDropped:
		return because(stalled, v1alpha1.ReasonEditsDropped, "Edits were dropped (%s); see the GitTarget's status", s.Reason)
	case model.SaveWaiting:
		return because(stalled, v1alpha1.ReasonChangesWaiting, "Some of your changes wait for a decision; run backflow pending")
	case model.SaveTimedOut:
		return because(stalled, v1alpha1.ReasonTimedOut, "Nothing was pushed within the hold timeout, and edits are still retained; see the GitTarget's status")
	default:
		return because(stalled, v1alpha1.ReasonGitTargetNotReady, "The GitTarget is not mirroring; see its status")
	}
}

func (r *requestReconciler) saveOf(request *v1alpha1.CommitRequest) *save {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := client.ObjectKeyFromObject(request)
	if s := r.saves[name]; s == nil || s.uid != request.UID {
		r.saves[name] = &save{uid: request.UID, seen: time.Now()}
	}
	return r.saves[name]
}

func (r *requestReconciler) forget(name types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.saves, name)
}
