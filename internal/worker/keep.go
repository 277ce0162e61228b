package worker

import (
	"context"
	"time"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// keepsEdits reports whether the webhook can keep a target's edits, and may.
func (w *worker) keepsEdits(t *target) bool {
	return w.options.KeepEdits && t.Policy.KeepEdits && !t.Cluster.Remote && !t.Folder.Applier.IsZero()
}

// keep runs off the loop, and returns a write of a target's applier as the machine amends
// it, or nil. The machine is first told what the applier is applying. If that takes half of
// the time that is left, its last reading has to do.
func (w *worker) keep(ctx context.Context, in model.Keep) *object.Object {
	var (
		read   <-chan struct{}
		client applier.Applier
		by     object.Applier
	)
	if w.doWithin(ctx, func() {
		if w.machine.MayKeep(in.Target, in.Live.ID) {
			id := w.targets[in.Target].Folder.Applier
			read, client, by = w.followers[id].readAnew(), w.followers[id].client, id.Release(in.Write)
		}
	}) != nil || read == nil {
		return nil
	}
	deadline, _ := ctx.Deadline()
	reading, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	if !by.IsZero() {
		in.Release, _ = client.ReadRelease(reading, by) // without an answer, it is taken for an ordinary run
	}
	select {
	case <-read:
	case <-reading.Done():
	}
	var kept model.Kept
	_ = w.doWithin(ctx, func() { // an answer that would be late is none
		if kept = answerOf[model.Kept](w, in); kept.Write != nil {
			t := w.targets[in.Target]
			t.metrics.Kept.Inc()
			t.log.V(1).Info("Kept an edit from the applier's write", "object", t.context.Conceal(in.Live.ID).String(), "dryRun", in.DryRun)
		}
	})
	return kept.Write
}
