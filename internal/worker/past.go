package worker

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/workspace"
)

// maxPast bounds the earlier commits at which a folder is read.
const maxPast = 50

// pastOf returns what the snapshots or restated objects of a commit are compared with. If
// the folder's whole history is asked for and cannot be read, the cause goes to failed.
func (w *writer) pastOf(ctx context.Context, j *job, commit model.Commit, failed *error) (*snapshot.Past, error) {
	id := commit.Writes[0].Target
	past, err := w.past(ctx, j, id, commit.Applied, commit.Unsettled)
	if err != nil {
		return nil, err
	}
	if past.Lapse, err = w.lapse(ctx, j, id, cmp.Or(hashOf(commit.Base), w.at)); err != nil {
		return nil, err
	}
	past.Lapse.Whole = sync.OnceValue(func() (whole *snapshot.Lapse) {
		log, err := w.repo.Log(ctx, w.at, gitrepo.Hash{}, maxHistory)
		log = log[max(0, slices.IndexFunc(log, func(entry gitrepo.LogEntry) bool { return entry.Commit == hashOf(commit.Began) })):]
		if slices.ContainsFunc(log, func(entry gitrepo.LogEntry) bool { return w.isMirrored(j, id, entry) }) {
			whole, err = w.lapse(ctx, j, id, gitrepo.Hash{})
		}
		*failed = cmp.Or(*failed, err)
		return whole
	})
	return past, nil
}

// isMirrored reports whether a commit is Backflow's own into a target's folder.
func (w *writer) isMirrored(j *job, id model.TargetID, entry gitrepo.LogEntry) bool {
	return isMarked(entry, j.branch.Committer) && w.changes(entry, j.targets[id].Folder.Path)
}

// lapse returns the commits after a base, which is zero for all.
func (w *writer) lapse(ctx context.Context, j *job, id model.TargetID, base gitrepo.Hash) (*snapshot.Lapse, error) {
	tips, complete, err := w.between(ctx, base, w.at)
	merged := false
	if err == nil && !complete && len(tips) <= maxPast {
		merged, err = w.repo.Contains(ctx, w.at, base) // it came in as a merge's second parent
	}
	if tips = w.touching(w.folders[id], tips); err != nil || !complete && !merged || len(tips) > maxPast {
		return &snapshot.Lapse{Unread: true}, err
	}
	lapse := &snapshot.Lapse{}
	if merged {
		lapse.Steps = []snapshot.Step{{Before: commitFiles{repo: w.repo, commit: base}}}
	}
	for _, entry := range tips {
		changed, err := w.repo.Changed(base, entry.Parent, ".")
		if err != nil {
			return nil, err
		}
		step := snapshot.Step{Before: commitFiles{repo: w.repo, commit: entry.Parent}, Changed: changed, Mirrored: w.isMirrored(j, id, entry)}
		base, lapse.Steps = entry.Parent, append(lapse.Steps, step)
	}
	return lapse, nil
}

// past returns what a target's applier, if it has one, may have put into the cluster.
func (w *writer) past(ctx context.Context, j *job, id model.TargetID, applied model.Revision, unsettled bool) (*snapshot.Past, error) {
	t := j.targets[id]
	if t.Folder.Applier.IsZero() {
		return &snapshot.Past{}, nil
	}
	past, state := &snapshot.Past{Unsettled: unsettled}, j.appliers[t.Folder.Applier]
	inventory := state.Inventory
	if inventory == nil && !w.folders[id].Exists() {
		inventory = state.Tracked
	}
	if covering, _ := contextFor(state, j.links, t); covering == nil {
		root := rootOf(state, j.links, t)
		past.Concealed = root != nil && root.Path == t.Folder.Path && state.Prunes && len(inventory) > 0
		past.Unread = state.UID == "" && state.Obstacle != nil && state.Obstacle.Kind == model.ApplierForbidden
		past.Elsewhere = root == nil && state.Obstacle == nil && len(state.Roots) > 0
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
	past.Commits = []workspace.Files{commitFiles{repo: w.repo, commit: commit}}
	for _, entry := range slices.Backward(touching[:min(len(touching), maxPast)]) {
		past.Mirrored = append(past.Mirrored, w.isMirrored(j, id, entry))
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
