package worker

import (
	"context"
	"slices"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
)

// maxPast bounds the earlier commits at which a folder is read.
const maxPast = 50

// past returns what a target's applier may have put into the cluster, or nil if it has none.
func (w *writer) past(ctx context.Context, j job, id model.TargetID, applied model.Revision, unsettled bool) (*folder.Past, error) {
	t := j.targets[id]
	if t.Folder.Applier.IsZero() {
		return nil, nil
	}
	past, state := &folder.Past{Unsettled: unsettled}, j.appliers[t.Folder.Applier]
	inventory := state.Inventory
	if inventory == nil && !w.folders[id].Exists() {
		inventory = state.Tracked
	}
	if covering, _ := contextFor(state, t); covering == nil {
		root := rootOf(state, t)
		past.Concealed = root != nil && root.Path == t.Folder.Path && state.Prunes && len(inventory) > 0
		past.Unread = state.UID == "" && state.Obstacle != nil && state.Obstacle.Kind == model.ApplierForbidden
		return past, nil
	}
	past.Inventory, past.Prunes, past.PrunesStrays = inventory, state.Prunes, state.PrunesStrays
	commit := hashOf(applied)
	if s := w.surveys[t.Folder.Applier]; commit.IsZero() || s.of.Applied == applied && !s.applied.OnBranch {
		return past, nil
	}
	if contained, err := w.repo.Contains(ctx, w.at, commit); !contained {
		return past, err
	}
	log, err := w.repo.Log(ctx, w.at, commit, maxHistory)
	if err != nil {
		return nil, err
	}
	touching := w.touching(w.folders[id], log)
	past.Complete = len(log) < maxHistory && len(touching) <= maxPast
	past.Current = past.Complete && len(touching) == 0
	past.Commits = []folder.Files{commitFiles{repo: w.repo, commit: commit}}
	for _, entry := range slices.Backward(touching[:min(len(touching), maxPast)]) {
		past.Mirrored = append(past.Mirrored, isMarked(entry, j.branch.Committer) && w.changes(entry, t.Folder.Path))
		if entry.Commit != w.at {
			past.Commits = append(past.Commits, commitFiles{repo: w.repo, commit: entry.Commit})
		}
	}
	return past, nil
}

// touching returns the commits that may have changed what a folder renders.
func (w *writer) touching(f *folder.Folder, log []gitrepo.LogEntry) []gitrepo.LogEntry {
	return slices.DeleteFunc(slices.Clone(log), func(e gitrepo.LogEntry) bool {
		changed, err := w.repo.Changed(e.Parent, e.Commit, ".")
		return err == nil && !f.Reads(changed)
	})
}
