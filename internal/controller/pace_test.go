package controller

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// statusCounter is a server that only counts status writes.
type statusCounter struct {
	client.Client
	writes int
}

func (c *statusCounter) Status() client.SubResourceWriter { return countingWriter{counter: c} }

type countingWriter struct {
	client.SubResourceWriter
	counter *statusCounter
}

func (w countingWriter) Update(context.Context, client.Object, ...client.SubResourceUpdateOption) error {
	w.counter.writes++
	return nil
}

func TestOnlyNewsOfAPushWaitsForItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &statusCounter{}
		s, fine := shared{live: server, pace: newPace()}, because(ready, v1alpha1.ReasonSucceeded, "Fine")
		read := &v1alpha1.GitTarget{}
		fine.setConditions(&read.Status.ReconcileStatus, 0)
		finish := func(n *note, held int32, wantWrites int) time.Duration {
			t.Helper()
			target := read.DeepCopy()
			target.Status.LastCommit, target.Status.HeldEdits, n.announced = "new", held, fine.reason
			result, err := s.finish(t.Context(), read, target, &target.Status.ReconcileStatus, n, fine)
			if err != nil || server.writes != wantWrites {
				t.Fatalf("%d writes, %v; want %d", server.writes, err, wantWrites)
			}
			return result.RequeueAfter
		}
		for i := range routineBurst {
			finish(&note{}, 0, i+1)
		}
		waiting := &note{}
		wait := finish(waiting, 0, routineBurst)
		if again, next := finish(waiting, 0, routineBurst), finish(&note{}, 0, routineBurst); again != wait || next != wait+routineGap {
			t.Errorf("one waits %v and then %v, and the next %v", wait, again, next)
		}
		finish(waiting, 1, routineBurst+1)
		if again := finish(waiting, 0, routineBurst+1); again != wait {
			t.Errorf("after other news it waits %v, want its turn in %v", again, wait)
		}
		time.Sleep(wait)
		finish(waiting, 0, routineBurst+2)
	})
}
