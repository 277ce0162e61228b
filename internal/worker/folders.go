package worker

import (
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"sync"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/reach"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/workspace"
)

func (w *writer) folderConfig(j *job, id model.TargetID) folder.Config {
	t := j.targets[id]
	config := t.Folder
	config.Unnamed, config.Renderer, config.Fetcher = t.unnamed, w.renderer, w.fetcher
	config.Nested = func(name string) bool { return j.isNested(t, name) }
	if config.Applier.IsZero() {
		return config
	}
	config.Home = func(o *object.Object) folder.Home {
		for other, f := range w.folders {
			if !f.Config().Applier.IsZero() && j.targets[other].Cluster.ID == t.Cluster.ID && f.Holds(o.ID) {
				return folder.Home{}
			}
		}
		return w.home(t, o)
	}
	if t.Rendered != nil {
		config.Adopts = func(o *object.Object) bool {
			c, _ := t.selecting(o)
			since, known := t.Rendered.Since[c.Scope.ID()]
			return t.isNamedBy(o) || known && o.Created.After(since)
		}
	}
	// Whoever writes a target by hand has chosen its folder, and a reviewer sees where an edit goes.
	if reviews := j.branch.PullRequests; t.TrustedWith != "" && (reviews == nil || reviews.AutoMerge) {
		config.Unwritable = sync.OnceValue(func() string { return w.sharing(t) })
	}
	state := j.appliers[config.Applier]
	config.Context, config.Present, config.Releases = j.contexts[id], j.present[id], w.releases(j, id)
	// A folder that the applier has left for this one keeps nothing from being pruned.
	sibling := func(other *Target) bool {
		return other.Folder.Applier == config.Applier && (rootOf(state, j.links, other) != nil || rootOf(state, j.links, t) == nil)
	}
	config.HeldElsewhere = func(o object.ID) bool {
		for other, f := range w.folders {
			if other != id && sibling(j.targets[other]) && f.Holds(o) {
				return true
			}
		}
		return false
	}
	return config
}

// configureFolders closes those that a job's configuration does not fit.
func (w *writer) configureFolders(j *job) {
	for id, f := range w.folders {
		if j.targets[id] == nil || !f.Reconfigure(w.folderConfig(j, id)) {
			w.closeFolder(id)
		}
	}
	maps.DeleteFunc(w.refused, func(id model.TargetID, _ refusal) bool { return j.targets[id] == nil })
	maps.DeleteFunc(w.doubts, func(id model.TargetID, _ folder.Doubts) bool { return j.targets[id] == nil })
}

// closeFolder has a folder opened anew when it is next needed.
func (w *writer) closeFolder(id model.TargetID) {
	w.doubts[id] = w.folders[id].Doubts()
	delete(w.folders, id)
}

func (w *writer) openFolder(j *job, id model.TargetID) (err error) {
	defer w.containPanic(&err)
	if w.folders[id] != nil {
		return nil
	}
	w.meetNeighbours()
	f, err := folder.OpenAmong(w.neighbours, w.files(), w.folderConfig(j, id))
	if err == nil {
		f.Inherit(w.doubts[id])
		delete(w.doubts, id)
		w.folders[id] = f
	}
	return err
}

// meetNeighbours begins anew unless a folder is open, since they move only with the folders.
func (w *writer) meetNeighbours() {
	if len(w.folders) == 0 {
		w.neighbours = kustomize.NewNeighbours(w.files())
		w.reach = reach.New(w.files(), w.neighbours, w.declared)
	}
}

// containPanic is deferred around code that reads whatever is in the repository.
// A fault that one folder brings out must fail its branch, and not every tenant's operator.
func (w *writer) containPanic(err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("reading the folder hit a bug in Backflow; please report it with the log: %v", fault)
		w.log.Error(*err, "Recovered from a panic", "stack", string(debug.Stack()))
	}
}

// openAppliedFolders opens those that have an applier, and reports which exist.
// One that cannot be opened counts as existing; its next commit reports the error. So does one that its target may not create.
func (w *writer) openAppliedFolders(j *job) map[model.TargetID]bool {
	exists := map[model.TargetID]bool{}
	for id, t := range j.targets {
		if !t.Folder.Applier.IsZero() {
			exists[id] = w.openFolder(j, id) != nil || w.folders[id].Exists() || t.Rendered != nil || w.pathConflict[id]
		}
	}
	return exists
}

// moveFolders indexes the folders at another commit, and returns those that it
// touches, with the documents that they lose. One that cannot be moved is closed.
func (w *writer) moveFolders(to gitrepo.Hash) map[model.TargetID][]object.ID {
	from := w.at
	w.at = to
	if from == to || len(w.folders) == 0 {
		return nil
	}
	changed, diffErr := w.repo.Changed(from, to, ".")
	diffErr = errors.Join(diffErr, w.moveNeighbours(changed))
	touched := map[model.TargetID][]object.ID{}
	for id, f := range w.folders {
		update, err := w.sync(f, changed)
		if err = errors.Join(diffErr, err); err != nil {
			w.closeFolder(id)
		}
		if update.Touched || err != nil {
			touched[id] = update.Removed
		}
	}
	return touched
}

func (w *writer) moveNeighbours(changed []string) (err error) {
	defer w.containPanic(&err)
	w.reach.Move(w.files(), changed)
	return w.neighbours.Move(w.files(), changed)
}

func (w *writer) sync(f *folder.Folder, changed []string) (_ folder.Update, err error) {
	defer w.containPanic(&err)
	return f.Sync(w.files(), changed)
}

func (w *writer) files() workspace.Files { return commitFiles{repo: w.repo, commit: w.at} }

type commitFiles struct {
	repo   *gitrepo.Repo
	commit gitrepo.Hash
}

func (c commitFiles) Stat(name string) (gitrepo.Entry, error)  { return c.repo.Stat(c.commit, name) }
func (c commitFiles) List(dir string) ([]gitrepo.Entry, error) { return c.repo.List(c.commit, dir) }
func (c commitFiles) Read(name string) ([]byte, error)         { return c.repo.Read(c.commit, name) }
