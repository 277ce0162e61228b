package controller

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/record"

	"backflow.dev/backflow/internal/object"
)

func TestOutcomesArePacedAndKeepTheLatestOfEachObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, events := newOutcomes(), record.NewFakeRecorder(2*maxOutcomes)
		for _, commit := range []string{"first", "second"} {
			for i := range 100 {
				o.add(&object.Object{ID: object.ID{Name: fmt.Sprint(i)}, Type: &object.Type{}}, "Normal", "Committed", commit)
			}
		}
		go o.write(t.Context(), events)
		if time.Sleep(time.Second); len(events.Events) > 2*outcomesPerSecond {
			t.Errorf("%d Events were written in a second", len(events.Events))
		}
		if time.Sleep(time.Minute); len(events.Events) != 100 || <-events.Events != "Normal Committed second" {
			t.Errorf("got %d Events, want one of the second commit for each object", len(events.Events))
		}
	})
}
