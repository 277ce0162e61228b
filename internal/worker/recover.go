package worker

import (
	"context"
	"slices"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// maxRecoveredCommits bounds the history read after a restart.
const maxRecoveredCommits = 1000

// readSinceCursors adds to a fetch's result what has happened on the branch since each target's cursor.
func (w *writer) readSinceCursors(ctx context.Context, j job, tip gitrepo.Tip, result *model.Fetched) error {
	result.Added = map[model.TargetID][]object.ID{}
	for id, since := range j.fetch.Recover {
		base := hashOf(since) // none means the whole history
		if !tip.Exists || base == tip.Commit {
			continue
		}
		log, err := w.repo.Log(ctx, tip.Commit, base, maxRecoveredCommits)
		if err != nil {
			return err
		}
		for _, entry := range log {
			result.Covered = append(result.Covered, slices.DeleteFunc(message.Covers(entry.Message), func(c model.Coverage) bool { return c.Target != id })...)
		}
		if base.IsZero() || j.targets[id].Folder.Applier.IsZero() {
			continue
		}
		if result.Added[id], err = w.added(j, id, log); err != nil {
			w.log.Error(err, "Cannot tell which documents were added while the operator was away", "target", string(id))
		}
	}
	return nil
}

// added returns the documents that others' commits brought into a target's folder. It walks
// the folder back through those commits, and after an error returns what it has found so far.
func (w *writer) added(j job, id model.TargetID, log []gitrepo.LogEntry) (ids []object.ID, err error) {
	defer w.containPanic(&err)
	var (
		f  *folder.Folder
		at gitrepo.Hash
	)
	moveTo := func(commit gitrepo.Hash) (removed []object.ID, err error) {
		changed, err := w.repo.Changed(at, commit, ".")
		if err != nil {
			return nil, err
		}
		update, err := f.Sync(commitFiles{repo: w.repo, commit: commit}, changed)
		at = commit
		return update.Removed, err
	}
	foreign := slices.DeleteFunc(slices.Clone(log), func(e gitrepo.LogEntry) bool { return e.Parent.IsZero() || isOurs(e, j.branch.Committer) })
	if open := w.folders[id]; open != nil {
		foreign = w.touching(open, foreign)
	}
	for _, entry := range foreign[:min(len(foreign), maxPast)] {
		if f == nil {
			at = entry.Commit
			f, err = folder.Open(commitFiles{repo: w.repo, commit: at}, w.folderConfig(j, id))
		} else {
			// The commits in between add nothing, but may show what a later one added.
			undecided := f.Undecided()
			var removed []object.ID
			removed, err = moveTo(entry.Commit)
			ids = append(ids, slices.DeleteFunc(removed, func(id object.ID) bool { return !slices.Contains(undecided, id) })...)
		}
		if err != nil {
			return ids, err
		}
		removed, err := moveTo(entry.Parent)
		if ids = append(ids, removed...); err != nil {
			return ids, err
		}
	}
	if f != nil {
		// What the earliest commit hides counts as added, since that only ever keeps a document.
		ids = append(ids, f.Undecided()...)
	}
	return ids, nil
}
