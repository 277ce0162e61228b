package worker

import (
	"context"
	"errors"
	"fmt"

	"backflow.dev/backflow/internal/model"
)

// askRelease ends the request to that release which is under way, if there is one.
func (w *worker) askRelease(e model.AskRelease) {
	f := w.followers[e.Applier]
	var namespaces []string
	for _, id := range e.Targets {
		namespaces = append(namespaces, w.targets[id].asksAs())
	}
	if earlier := f.releases[e.Release]; earlier != nil {
		(*earlier)()
	}
	ctx, cancel := context.WithTimeout(f.ctx, e.Timeout)
	f.releases[e.Release] = &cancel
	verbosity := 1
	if len(e.Rewrite) > 0 {
		verbosity = 0
	}
	w.log.V(verbosity).Info("Waiting for a release", "release", e.Release.String(), "objectsToRewrite", len(e.Rewrite))
	go func() {
		defer cancel()
		why, err := f.client.AwaitRelease(ctx, namespaces, e.ReleaseRequest)
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("it has not taken its values in %s; see its status, and check that its controller is running", e.Timeout)
		}
		if err != nil && why == (model.Hindrance{}) {
			why = model.Hindrance{Phase: model.ApplyFailing, Cause: err.Error()}
		}
		_ = w.read(f)     // the machine has been told of a failure
		_ = w.do(func() { // a worker that has stopped waits for nothing
			if f.releases[e.Release] == &cancel {
				delete(f.releases, e.Release)
			}
			w.step(model.ReleaseAnswered{Applier: e.Applier, Release: e.Release, Job: e.Job, Hindrance: why})
		})
	}()
}
