package worker

import (
	"context"
	"fmt"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/render"
)

// presentReader returns how the writer learns what the Secrets hold that the appliers of some
// commits substitute. Nothing tells of a rotation, so that takes a reading from after the edits.
//
// The machine does not get that reading. Until the applier runs, the live objects have the
// earlier values, and the folder must be built with those to account for them.
func (w *worker) presentReader(commits []model.Commit) func(context.Context) (map[model.TargetID]*render.Context, error) {
	readers := map[*follower]map[model.TargetID]*Target{}
	for _, commit := range commits {
		for _, write := range commit.Writes {
			t := w.targets[write.Target].Target
			if f := w.followers[t.Folder.Applier]; f != nil && f.state.ReadsSecrets {
				if readers[f] == nil {
					readers[f] = map[model.TargetID]*Target{}
				}
				readers[f][write.Target] = t
			}
		}
	}
	if len(readers) == 0 {
		return nil
	}
	links := w.links
	return func(ctx context.Context) (map[model.TargetID]*render.Context, error) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		present := map[model.TargetID]*render.Context{}
		for f, targets := range readers {
			state, err := f.client.Read(ctx)
			if err != nil {
				return nil, fmt.Errorf("the edits cannot be checked for the values of the Secrets that %s substitutes: %w", f.id, err)
			}
			for id, t := range targets {
				present[id] = rootOf(state, links, t) // it takes no consent to keep a value out of Git
			}
		}
		return present, w.do(func() {
			for id, root := range present {
				if t := w.targets[id]; t != nil {
					t.present = root
				}
			}
		})
	}
}
