package controller

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/grant"
)

const maxMessageBytes = 4096

// phase is how an object stands, in kstatus's terms.
type phase int

const (
	ready       phase = iota
	progressing       // on its way, with nothing wrong
	retrying          // failing in a way that may pass
	stalled           // failing until somebody corrects something
	suspended
)

// outcome is what a reconcile found.
type outcome struct {
	phase           phase
	reason, message string
}

func because(p phase, reason, format string, args ...any) outcome {
	return outcome{phase: p, reason: reason, message: fmt.Sprintf(format, args...)}
}

func (o outcome) failing() bool { return o.phase == retrying || o.phase == stalled }

func (o outcome) condition(conditionType string) metav1.Condition {
	status := metav1.ConditionFalse
	switch o.phase {
	case ready:
		status = metav1.ConditionTrue
	case progressing:
		status = metav1.ConditionUnknown
	}
	return metav1.Condition{Type: conditionType, Status: status, Reason: o.reason, Message: truncate(o.message, maxMessageBytes)}
}

func setCondition(status *v1alpha1.ReconcileStatus, generation int64, condition metav1.Condition) {
	condition.ObservedGeneration = generation
	meta.SetStatusCondition(&status.Conditions, condition)
}

func (o outcome) setConditions(status *v1alpha1.ReconcileStatus, generation int64) {
	status.ObservedGeneration = generation
	setCondition(status, generation, o.condition(v1alpha1.ConditionReady))
	abnormal := func(conditionType string, holds bool) {
		if condition := o.condition(conditionType); holds {
			condition.Status = metav1.ConditionTrue
			setCondition(status, generation, condition)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, conditionType)
		}
	}
	abnormal(v1alpha1.ConditionReconciling, o.phase == progressing || o.phase == retrying)
	abnormal(v1alpha1.ConditionStalled, o.phase == stalled)
}

// reporter ends the reconciles of one kind: it writes the status if that
// changed, and records an Event if the object began or ceased to fail.
type reporter struct {
	mu    sync.Mutex
	notes map[types.NamespacedName]*note
}

// note is what a reporter remembers of an object. Only the object's own
// reconcile uses it.
type note struct {
	uid types.UID
	// announced is the reason of the last outcome that was not progress.
	announced string
	// requests are the values of the two annotations, and request the one that changed last.
	requests [2]string
	request  string
	// turn is when a routine status may be written, and zero if the object has no turn.
	turn time.Time
	// decision is the last answer to a request to approve or discard.
	decision v1alpha1.DecisionAnswer
	// applier is the one that a target has found.
	applier *v1alpha1.FoundApplier
	// introduced is set once the targets that wait for this one's applier to be read have been woken.
	introduced bool
	// provider and access are what a target's streams were last started with.
	provider string
	access   grant.Access
}

func (r *reporter) note(obj client.Object, status *v1alpha1.ReconcileStatus) *note {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, requests := client.ObjectKeyFromObject(obj), requestsOf(obj)
	n := r.notes[name]
	if n == nil || n.uid != obj.GetUID() {
		// A new process takes over what the last one had said.
		n = &note{uid: obj.GetUID(), requests: requests, request: cmp.Or(requests[0], requests[1])}
		if c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); c != nil {
			n.announced = c.Reason
		}
		if status.LastHandledReconcileAt == requests[1] && requests[1] != "" {
			n.request = requests[1]
		}
		if r.notes == nil {
			r.notes = map[types.NamespacedName]*note{}
		}
		r.notes[name] = n
	}
	for i, value := range requests {
		if value != n.requests[i] && value != "" {
			n.request = value
		}
	}
	n.requests = requests
	return n
}

func requestsOf(obj client.Object) [2]string {
	annotations := obj.GetAnnotations()
	return [2]string{annotations[v1alpha1.ReconcileAnnotation], annotations[v1alpha1.ReconcileAliasAnnotation]}
}

func (r *reporter) forget(name types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.notes, name)
}

// finish sets the conditions in status, which is a part of obj, and writes obj
// if it then differs from read. A routine change waits for its turn.
func (s shared) finish(ctx context.Context, read, obj client.Object, status *v1alpha1.ReconcileStatus, n *note, o outcome) (reconcile.Result, error) {
	o.message = redirect(obj, o.message)
	o.setConditions(status, obj.GetGeneration())
	if o.phase != progressing && n.request != "" {
		status.LastHandledReconcileAt = n.request
	}
	again := recheckReady
	if o.failing() {
		again = recheckNotReady
	}
	changed := !equality.Semantic.DeepEqual(read, obj)
	if changed && isRoutine(read, obj) {
		if n.turn.IsZero() {
			n.turn = time.Now().Add(s.pace.Reserve().Delay())
		}
		if wait := time.Until(n.turn); wait > 0 {
			return reconcile.Result{RequeueAfter: min(wait, again)}, nil
		}
	}
	// A turn that is still to come is kept. Taking another each time would let the queue outrun the clock.
	if time.Until(n.turn) <= 0 {
		n.turn = time.Time{}
	}
	if changed {
		err := s.live.Status().Update(ctx, obj)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{RequeueAfter: time.Millisecond}, nil
		}
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("writing the status: %w", err)
		}
	}
	if o.phase != progressing && o.reason != n.announced {
		n.announced = o.reason
		eventType := corev1.EventTypeNormal
		if o.failing() {
			eventType = corev1.EventTypeWarning
		}
		s.events.Event(obj, eventType, o.reason, truncate(o.message, maxEventBytes))
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

func truncate(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit-3] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

// summarize joins the first few items, and counts the rest.
func summarize[T any](items []T, describe func(T) string) string {
	const shown = 5
	var parts []string
	for _, item := range items[:min(len(items), shown)] {
		parts = append(parts, describe(item))
	}
	if len(items) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(parts, "; ")
}
