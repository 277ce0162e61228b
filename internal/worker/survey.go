package worker

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/workspace"
)

// survey is what lies between an applier's commits and a tip. The next fetch
// extends it, so that an applier that lags costs only the new commits.
type survey struct {
	of               model.Revisions
	tip              gitrepo.Hash
	fetched, applied model.Location
	// files have changed since the applied commit. They are not known if unread is set.
	files   map[changedFile]bool
	unread  bool
	commits int
}

// changedFile is marked if the commit that changed it is.
type changedFile struct {
	path   string
	marked bool
}

// survey answers a fetch's questions about appliers, and changes nothing.
func (w *writer) survey(ctx context.Context, j *job, tip gitrepo.Tip, rewritten bool) (map[object.Applier]survey, error) {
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
			s = survey{fetched: s.fetched, files: map[changedFile]bool{}}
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
func hashOf(revision model.Revision) gitrepo.Hash {
	commit, _ := gitrepo.ParseHash(string(revision))
	return commit
}

func (w *writer) locate(ctx context.Context, tip gitrepo.Hash, revision model.Revision, heads []model.Revision) (model.Location, error) {
	commit := hashOf(revision)
	if commit.IsZero() {
		return model.Location{}, nil
	}
	if contained, err := w.repo.Contains(ctx, tip, commit); !contained {
		return model.Location{}, err
	}
	later, err := w.repo.Log(ctx, tip, commit, maxHistory)
	location := model.Location{OnBranch: true}
	if err != nil || len(later) == maxHistory {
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
	log, err := w.repo.Log(ctx, tip, from, maxHistory)
	s.files, s.unread = maps.Clone(s.files), len(log) == maxHistory
	s.commits += len(log)
	for _, entry := range log {
		changed, err := w.repo.Changed(entry.Parent, entry.Commit, ".")
		s.unread = s.unread || err != nil
		marked := isMarked(entry, committer)
		for _, name := range changed {
			s.files[changedFile{name, marked}] = true
		}
	}
	return s, err
}

// anchors are the commits from which the next fetch or snapshot reads on.
func (w *writer) anchors() []gitrepo.Hash {
	anchors := []gitrepo.Hash{w.tip.Commit, w.latest}
	for _, s := range w.surveys {
		if anchors = append(anchors, s.tip); !s.unread && s.commits < maxHistory {
			anchors = append(anchors, hashOf(s.of.Applied))
		}
	}
	for _, s := range w.sides {
		anchors = append(anchors, s.head)
	}
	return anchors
}

func (w *writer) standings(j *job) map[object.Applier]model.Standing {
	standings := map[object.Applier]model.Standing{}
	for id, s := range w.surveys {
		standing := model.Standing{Fetched: s.fetched, Applied: s.applied}
		if s.unread {
			standing.Touches = []model.Touch{{Built: true}}
		}
		alike := map[model.Touch][]string{}
		for file := range s.files {
			kind := model.Touch{Marked: file.marked, Target: j.targetAt(id, file.path)}
			alike[kind] = append(alike[kind], file.path)
		}
		for touch, paths := range alike {
			touch.Built, touch.MayBeBuilt = w.reads(j, id, paths), j.buildsMore(id) && slices.ContainsFunc(paths, mayBeBuilt)
			standing.Touches = append(standing.Touches, touch)
		}
		standings[id] = standing
	}
	return standings
}

// targetAt returns the one that names an applier and has a path in its folder, if any does.
func (j *job) targetAt(id object.Applier, name string) model.TargetID {
	for _, target := range j.byApplier[id] {
		if t := j.targets[target]; workspace.Overlap(t.Folder.Path, name) {
			return target
		}
	}
	return ""
}

// reads reports whether an applier is known to build with any of the paths.
func (w *writer) reads(j *job, id object.Applier, changed []string) bool {
	roots := j.appliers[id].Roots
	for _, target := range j.byApplier[id] {
		if f := w.folders[target]; f != nil && f.Reads(changed) {
			return true
		} else if f != nil { // the folder knows which of its files are not built
			roots = slices.DeleteFunc(slices.Clone(roots), func(root *render.Context) bool { return root.Path == f.Config().Path })
		}
	}
	return slices.ContainsFunc(roots, func(root *render.Context) bool { return slices.ContainsFunc(changed, root.Covers) })
}

// buildsMore reports whether an applier has a root that is no target's folder, and so may read any file.
func (j *job) buildsMore(id object.Applier) bool {
	return slices.ContainsFunc(j.appliers[id].Roots, func(root *render.Context) bool {
		return !slices.ContainsFunc(j.byApplier[id], func(target model.TargetID) bool { return j.targets[target].Folder.Path == root.Path })
	})
}

// mayBeBuilt is false for the files that no base is expected to read.
func mayBeBuilt(name string) bool { return path.Ext(name) != ".md" && !strings.HasPrefix(name, ".git") }
