package controller

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/object"
)

// maxEventBytes is the API server's limit on the note of an Event.
const maxEventBytes = 1024

// observer turns what workers say into reconciles and Events.
type observer struct {
	events                     record.EventRecorder
	outcomes                   *outcomes
	branches, targets, workers trigger
}

func (o *observer) BranchChanged(name types.NamespacedName) { o.branches.fire(name) }
func (o *observer) TargetChanged(name types.NamespacedName) { o.targets.fire(name) }
func (o *observer) WorkerChanged(name types.NamespacedName) { o.workers.fire(name) }

func (o *observer) Warn(target types.NamespacedName, uid types.UID, reason, note string) {
	o.events.Event(&corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "GitTarget", Namespace: target.Namespace, Name: target.Name, UID: uid,
	}, corev1.EventTypeWarning, reason, truncate(note, maxEventBytes))
}

func (o *observer) Outcome(live *object.Object, eventType, reason, note string) {
	o.outcomes.add(live, eventType, reason, note)
}

// trigger is a controller's source that can be fired without blocking. Before
// the controller starts it does nothing, as every object is then reconciled anyway.
type trigger struct {
	// expand, if set, maps the fired name to the objects to reconcile.
	expand func(context.Context, types.NamespacedName) []reconcile.Request

	mu      sync.Mutex
	enqueue func(types.NamespacedName)
}

// Start implements source.Source.
func (t *trigger) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.enqueue = func(name types.NamespacedName) {
		if t.expand == nil {
			queue.Add(reconcile.Request{NamespacedName: name})
			return
		}
		go func() {
			for _, request := range t.expand(ctx, name) {
				queue.Add(request)
			}
		}()
	}
	return nil
}

// String keeps the controller from logging the fields.
func (*trigger) String() string { return "workers" }

func (t *trigger) fire(name types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.enqueue != nil {
		t.enqueue(name)
	}
}
