package controller

import (
	"context"
	"sync"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"backflow.dev/backflow/internal/object"
)

const (
	// Events on edited objects are written at this rate, so that a burst of edits does not become a second burst of writes.
	outcomesPerSecond = 10
	maxOutcomes       = 5000
)

// outcomes are the Events on edited objects that have yet to be written. One that waits
// is replaced by a later one of the same object and reason, and past maxOutcomes the oldest goes.
type outcomes struct {
	mu      sync.Mutex
	order   []outcomeKey
	waiting map[outcomeKey]outcomeEvent
	added   chan struct{}
}

type outcomeKey struct {
	object corev1.ObjectReference
	reason string
}

type outcomeEvent struct{ eventType, note string }

func newOutcomes() *outcomes {
	return &outcomes{waiting: map[outcomeKey]outcomeEvent{}, added: make(chan struct{}, 1)}
}

// add never blocks.
func (o *outcomes) add(live *object.Object, eventType, reason, note string) {
	key := outcomeKey{reason: reason, object: corev1.ObjectReference{
		APIVersion: live.Type.APIVersion(), Kind: live.ID.Kind, Namespace: live.ID.Namespace, Name: live.ID.Name, UID: types.UID(live.UID),
	}}
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, waits := o.waiting[key]; !waits {
		o.order = append(o.order, key)
	}
	if o.waiting[key] = (outcomeEvent{eventType, truncate(note, maxEventBytes)}); len(o.order) > maxOutcomes {
		o.takeOldest()
	}
	select {
	case o.added <- struct{}{}:
	default:
	}
}

// takeOldest needs the lock, and an outcome that waits.
func (o *outcomes) takeOldest() (outcomeKey, outcomeEvent) {
	key := o.order[0]
	event := o.waiting[key]
	o.order = o.order[1:]
	delete(o.waiting, key)
	return key, event
}

// write hands the outcomes to a recorder, until ctx ends.
func (o *outcomes) write(ctx context.Context, events record.EventRecorder) {
	pace := rate.NewLimiter(outcomesPerSecond, outcomesPerSecond)
	for pace.Wait(ctx) == nil {
		for !o.writeOldest(events) {
			select {
			case <-o.added:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (o *outcomes) writeOldest(events record.EventRecorder) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.order) == 0 {
		return false
	}
	key, event := o.takeOldest()
	events.Event(&key.object, event.eventType, key.reason, event.note)
	return true
}
