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

// maxHistory bounds the commits that are read after a known one.
const maxHistory = 1000

// isMarked reports whether some Backflow with this committer made a commit. It is
// false for a cherry-pick, which keeps the trailers and has another committer.
func isMarked(entry gitrepo.LogEntry, committer object.Author) bool {
	return entry.Committer == committer.Email && message.HasTrailers(entry.Message)
}

// changes reports whether a commit changed a file in a folder. That tells a target's own
// commits from those of a target with the same name in another cluster.
func (w *writer) changes(entry gitrepo.LogEntry, dir string) bool {
	changed, err := w.repo.Changed(entry.Parent, entry.Commit, dir)
	return err == nil && len(changed) > 0
}

// between returns the tips that the branch had after one commit, oldest first, and whether those are all.
func (w *writer) between(ctx context.Context, since, tip gitrepo.Hash) (tips []gitrepo.LogEntry, complete bool, err error) {
	log, err := w.repo.Log(ctx, tip, since, maxHistory)
	entries := map[gitrepo.Hash]gitrepo.LogEntry{}
	for _, entry := range log {
		entries[entry.Commit] = entry
	}
	for entry, found := entries[tip]; found; entry, found = entries[tip] {
		tips, tip = append(tips, entry), entry.Parent
	}
	slices.Reverse(tips)
	return tips, tip == since, err
}

// gap is what has happened to the branch since a target's cursor.
type gap struct {
	// own are Backflow's commits into its folder.
	own []model.Logged
	// others cover none of its edits. They are all of them if complete is set.
	others   []gitrepo.LogEntry
	complete bool
}

func (w *writer) readGap(ctx context.Context, j *job, id model.TargetID, tip gitrepo.Hash) (g gap, err error) {
	t, since := j.targets[id], hashOf(j.fetch.Recover[id])
	log, err := w.repo.Log(ctx, tip, since, maxHistory)
	if err != nil {
		return g, err
	}
	covering := map[gitrepo.Hash]bool{}
	for _, entry := range log {
		covers := slices.DeleteFunc(message.Covers(entry.Message), func(c model.Coverage) bool { return c.Target != id })
		if inFolder := w.changes(entry, t.Folder.Path); inFolder && message.HasTrailers(entry.Message) {
			g.own, covering[entry.Commit] = append(g.own, model.Logged{Own: true, Covers: covers}), len(covers) > 0
		} else if inFolder {
			g.others = append(g.others, entry)
		}
	}
	if g.complete = true; !t.Folder.Applier.IsZero() {
		g.others, g.complete, err = w.between(ctx, since, tip)
		g.others = slices.DeleteFunc(g.others, func(e gitrepo.LogEntry) bool { return covering[e.Commit] })
	}
	return g, err
}

// history returns the commits of a gap that changed a target's folder. That must be open
// at the tip, or it would not know which files outside itself it is built from.
func (w *writer) history(j *job, id model.TargetID, g gap) []model.Logged {
	others := g.others
	if f := w.folders[id]; f != nil {
		others = w.touching(f, others)
	}
	if j.targets[id].Folder.Applier.IsZero() { // nothing prunes, so it is enough to know of them
		return append(g.own, make([]model.Logged, min(len(others), 1))...)
	}
	if g.complete && len(others) <= maxPast {
		walked, err := w.walk(j, id, others)
		if err == nil {
			return append(g.own, walked...)
		}
		w.log.Error(err, "Cannot tell which documents were removed while the operator was away", "target", string(id))
	}
	return append(g.own, model.Logged{Removed: []object.ID{{}}})
}

// walk takes a copy of a target's folder through some commits, for the documents that each removes.
func (w *writer) walk(j *job, id model.TargetID, commits []gitrepo.LogEntry) (history []model.Logged, err error) {
	defer w.containPanic(&err)
	if len(commits) == 0 {
		return nil, nil
	}
	at := commits[0].Parent
	f, err := folder.Open(commitFiles{repo: w.repo, commit: at}, w.folderConfig(j, id))
	if err != nil || f.Broken() != nil {
		return []model.Logged{{Removed: []object.ID{{}}}}, err
	}
	for _, entry := range commits {
		changed, err := w.repo.Changed(at, entry.Commit, ".")
		if err != nil {
			return nil, err
		}
		update, err := f.Sync(commitFiles{repo: w.repo, commit: entry.Commit}, changed)
		if err != nil {
			return nil, err
		}
		at, history = entry.Commit, append(history, model.Logged{Removed: update.Removed})
	}
	return history, nil
}

// follow moves the folders through somebody else's commits, and returns those that are
// touched with the documents that they lose, if only for one commit: an applier may prune then.
func (w *writer) follow(j *job, tips []gitrepo.LogEntry, complete bool, tip gitrepo.Hash) map[model.TargetID][]object.ID {
	stops := map[gitrepo.Hash]bool{}
	for id, f := range w.folders {
		if !j.targets[id].Folder.Applier.IsZero() {
			for _, entry := range w.touching(f, tips) {
				stops[entry.Commit] = true
			}
		}
	}
	complete = complete && len(stops) <= maxPast
	touched := map[model.TargetID][]object.ID{}
	moveTo := func(commit gitrepo.Hash) {
		for id, removed := range w.moveFolders(commit) {
			if touched[id] = append(touched[id], removed...); !complete || w.folders[id] == nil {
				touched[id] = append(touched[id], object.ID{})
			}
		}
	}
	for _, entry := range tips {
		if complete && stops[entry.Commit] {
			moveTo(entry.Commit)
		}
	}
	moveTo(tip)
	return touched
}

// astray returns the moves that end off the branch, or at a commit that lacks the one they began at.
func (w *writer) astray(ctx context.Context, tip gitrepo.Hash, moves []model.Move) (astray []model.Move, err error) {
	for _, move := range moves {
		forwards, err := w.repo.Contains(ctx, tip, hashOf(move.To))
		if forwards && move.From != "" {
			forwards, err = w.repo.Contains(ctx, hashOf(move.To), hashOf(move.From))
		}
		if err != nil {
			return nil, err
		}
		if !forwards {
			astray = append(astray, move)
		}
	}
	return astray, nil
}
