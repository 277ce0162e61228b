package worker

import (
	"context"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

const (
	// maxUnapplied bounds the history read after an applier's commit. Past it,
	// somebody else is taken to have changed the folder.
	maxUnapplied = 1000
	// maxPast bounds the commits that a snapshot's values are looked up in.
	maxPast = 50
)

// survey is what lies between an applier's commits and a tip. The next fetch
// extends it, so that an applier that lags costs only the new commits.
type survey struct {
	of               mirror.Revisions
	tip              gitrepo.Hash
	fetched, applied mirror.Location
	// ours and foreign are the paths that the commits after the applied one
	// change. They are not known if unread is set.
	ours, foreign map[string]bool
	unread        bool
}

// survey answers a fetch's questions about appliers, and changes nothing.
func (w *writer) survey(ctx context.Context, j job, tip gitrepo.Tip, rewritten bool) (map[object.Applier]survey, error) {
	surveys := map[object.Applier]survey{}
	for id, revisions := range j.fetch.Locate {
		s, known := w.surveys[id]
		known = known && !rewritten
		var err error
		if !known || s.of.Fetched != revisions.Fetched {
			if s.fetched, err = w.locate(ctx, tip.Commit, revisions.Fetched, j.fetch.Heads); err != nil {
				return nil, err
			}
		}
		if !known || s.of.Applied != revisions.Applied {
			s = survey{fetched: s.fetched, ours: map[string]bool{}, foreign: map[string]bool{}}
			if s.applied, err = w.locate(ctx, tip.Commit, revisions.Applied, j.fetch.Heads); err != nil {
				return nil, err
			}
			s.tip, s.unread = hashOf(revisions.Applied), revisions.Applied != "" && !s.applied.OnBranch
		}
		s.of = revisions
		if surveys[id], err = w.extend(ctx, s, tip.Commit, j.branch.Committer); err != nil {
			return nil, err
		}
	}
	return surveys, nil
}

// hashOf is zero for anything but a commit hash.
func hashOf(revision mirror.Revision) gitrepo.Hash {
	commit, _ := gitrepo.ParseHash(string(revision))
	return commit
}

func (w *writer) locate(ctx context.Context, tip gitrepo.Hash, revision mirror.Revision, heads []mirror.Revision) (mirror.Location, error) {
	commit := hashOf(revision)
	if commit.IsZero() {
		return mirror.Location{}, nil
	}
	if contained, err := w.repo.Contains(ctx, tip, commit); !contained {
		return mirror.Location{}, err
	}
	later, err := w.repo.Log(ctx, tip, commit, maxUnapplied)
	location := mirror.Location{OnBranch: true}
	if err != nil || len(later) == maxUnapplied {
		return location, err
	}
	for _, head := range slices.Backward(heads) {
		if h := hashOf(head); !slices.ContainsFunc(later, func(e gitrepo.LogEntry) bool { return e.Commit == h }) {
			location.After = head
			break
		}
	}
	return location, nil
}

func (w *writer) extend(ctx context.Context, s survey, tip gitrepo.Hash, committer object.Author) (survey, error) {
	from := s.tip
	if s.tip = tip; s.unread || from == tip {
		return s, nil
	}
	log, err := w.repo.Log(ctx, tip, from, maxUnapplied)
	s.ours, s.foreign, s.unread = maps.Clone(s.ours), maps.Clone(s.foreign), len(log) == maxUnapplied
	for _, entry := range log {
		paths := s.foreign
		if isOurs(entry, committer) {
			paths = s.ours
		}
		changed, err := w.repo.Changed(entry.Parent, entry.Commit, ".")
		s.unread = s.unread || err != nil
		for _, name := range changed {
			paths[name] = true
		}
	}
	return s, err
}

// isOurs is false for a cherry-pick, which keeps the trailers and has another committer.
func isOurs(entry gitrepo.LogEntry, committer object.Author) bool {
	return entry.Committer == committer.Email && message.HasTrailers(entry.Message)
}

// anchors are the commits from which the next fetch reads on.
func (w *writer) anchors() []gitrepo.Hash {
	anchors := []gitrepo.Hash{w.tip.Commit}
	for _, s := range w.surveys {
		anchors = append(anchors, s.tip)
	}
	return anchors
}

func (w *writer) standings(j job) map[object.Applier]mirror.Standing {
	standings := map[object.Applier]mirror.Standing{}
	for id, s := range w.surveys {
		foreign := s.unread || w.builds(j, id, s.foreign)
		standings[id] = mirror.Standing{Fetched: s.fetched, Applied: s.applied, Foreign: foreign, Changed: foreign || w.builds(j, id, s.ours)}
	}
	return standings
}

// builds reports whether changes to some paths may affect what an applier
// builds. That is known only of the folders that are a target's.
func (w *writer) builds(j job, id object.Applier, paths map[string]bool) bool {
	changed := slices.Collect(maps.Keys(paths))
	return len(changed) > 0 && slices.ContainsFunc(j.appliers[id].Roots, func(root *render.Context) bool {
		for target, f := range w.folders {
			if config := j.targets[target].Folder; config.Applier == id && config.Path == root.Path {
				return f.Reads(changed)
			}
		}
		return true
	})
}

// past returns what a target's applier may have put into the cluster, or nil if it has none.
func (w *writer) past(ctx context.Context, j job, id mirror.TargetID, applied mirror.Revision) (*folder.Past, error) {
	t := j.targets[id]
	if t.Folder.Applier.IsZero() {
		return nil, nil
	}
	past, state := &folder.Past{}, j.appliers[t.Folder.Applier]
	inventory := state.Inventory
	if inventory == nil && !w.folders[id].Exists() {
		inventory = state.Tracked
	}
	if covering, _ := coverage(state, t); covering == nil {
		root := rootOf(state, t)
		past.Concealed = root != nil && root.Path == t.Folder.Path && state.Prunes && len(inventory) > 0
		past.Unread = state.UID == "" && state.Obstacle != nil && state.Obstacle.Kind == mirror.ApplierForbidden
		return past, nil
	}
	past.Inventory, past.Prunes = inventory, state.Prunes
	commit := hashOf(applied)
	if commit.IsZero() {
		return past, nil
	}
	if contained, err := w.repo.Contains(ctx, w.at, commit); !contained {
		return past, err
	}
	log, err := w.repo.Log(ctx, w.at, commit, maxUnapplied)
	if err != nil {
		return nil, err
	}
	touching := slices.DeleteFunc(slices.Clone(log), func(e gitrepo.LogEntry) bool {
		changed, err := w.repo.Changed(e.Parent, e.Commit, ".")
		return err == nil && !w.folders[id].Reads(changed)
	})
	past.Complete = len(log) < maxUnapplied && len(touching) <= maxPast
	past.Current = past.Complete && len(touching) == 0
	past.Commits = []folder.Files{commitFiles{repo: w.repo, commit: commit}}
	for _, entry := range slices.Backward(touching[:min(len(touching), maxPast)]) {
		past.Mirrored = append(past.Mirrored, isOurs(entry, j.branch.Committer))
		if entry.Commit != w.at {
			past.Commits = append(past.Commits, commitFiles{repo: w.repo, commit: entry.Commit})
		}
	}
	return past, nil
}
