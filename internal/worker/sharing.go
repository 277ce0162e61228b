package worker

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/reach"
	"backflow.dev/backflow/internal/source/kustomize"
)

// sharer is the part of a writer that finds out whether other clusters apply a folder, and lets other writers do so.
type sharer struct {
	name     types.NamespacedName
	readings *readings
	// reading is that of its own branch.
	reading *reading
	stopped <-chan struct{}

	// followed and fetchErr are from the last fetch. Unoffered is set if the reading lacks that, or a later push.
	followed  applier.Branch
	fetchErr  error
	unoffered bool
	// latest is the last commit that was fetched or pushed. Unlike the tip, it takes no right to push.
	latest gitrepo.Hash
	// offered is the map of the commit offeredAt, or nil.
	offered   *reach.Map
	offeredAt gitrepo.Hash

	// refused has the targets with parents that were found unwritable, until their edits are tried again.
	refused map[model.TargetID]refusal
}

type refusal struct {
	target *Target
	why    string
}

func (w *writer) noteFetch(j *job, commit gitrepo.Hash, err error) {
	w.followed, w.fetchErr, w.unoffered = j.followed, err, true
	if w.followed.HeadIsElsewhere = w.repo.HeadIsElsewhere(); err == nil {
		w.latest = commit
	}
}

// offer brings the branch's reading up to date, if it is a parent.
func (w *writer) offer() {
	if !w.unoffered || !w.readings.isAsked(w.name) {
		return
	}
	err := w.fetchErr
	if w.unoffered = false; errors.Is(err, gitrepo.ErrDenied) {
		err = nil // a repository that Backflow has no access to counts as it was last seen, or as empty
	}
	if err == nil && (w.offered == nil || w.offeredAt != w.latest) {
		if w.offered, err = w.mapAt(w.latest); err != nil {
			w.log.Error(err, "Cannot read the branch's appliers, so edits of those that descend from them are refused")
		}
		w.offeredAt = w.latest
	}
	w.readings.update(w.reading, func(r *reading) { r.Branch, r.outdated = reach.Branch{Branch: w.followed, Map: w.offered}, err != nil })
}

func (w *writer) mapAt(commit gitrepo.Hash) (_ *reach.Map, err error) {
	defer w.containPanic(&err)
	if len(w.folders) > 0 && w.at == commit {
		return w.reach.Map()
	}
	files := commitFiles{repo: w.repo, commit: commit}
	return reach.New(files, kustomize.NewNeighbours(files), w.declared).Map()
}

// sharing says why an edit of a target's folder may reach another cluster, if it may.
func (w *writer) sharing(t *Target) string {
	for _, name := range t.Parents {
		w.awaitReading(name)
	}
	why := w.whyShared(t)
	if why != "" && len(t.Parents) > 0 {
		w.refused[targetID(t.Name)] = refusal{t, why}
	}
	return why
}

// awaitReading holds up the push until a branch has answered once, so that a restart refuses nothing.
func (w *writer) awaitReading(name types.NamespacedName) {
	for {
		changed := w.readings.nextChange()
		r, until := w.readings.ask(name)
		if r != (reading{}) {
			return
		}
		w.offer() // that branch may be waiting for this one
		select {
		case <-changed:
		case <-at(until):
			return
		case <-w.stopped:
			return
		}
	}
}

func (w *writer) whyShared(t *Target) string {
	var parents []reach.Branch
	for _, name := range t.Parents {
		r, _ := w.readings.ask(name)
		if r.Map == nil || r.outdated || r.paused {
			return fmt.Sprintf("its applier comes from GitBranch %s, which cannot be read just now and may show that another cluster applies its folder too; "+
				"see the status of that branch; the edit is tried again once it can", name)
		}
		parents = append(parents, r.Branch)
	}
	own, err := w.mapAt(w.at)
	if err != nil {
		return err.Error()
	}
	if roots := reach.Roots(reach.Branch{Branch: w.followed, Map: own}, parents, t.Folder.Applier.Name, t.Folder.Path); len(roots) > 1 {
		return fmt.Sprintf("%s and %s both lead to its folder, so another cluster may deploy the edit too; "+
			"make the change in Git, or to allow it, set gitBranch.pullRequest in the GitTargetSet or write a GitTarget for the folder", roots[0], roots[1])
	}
	return ""
}

// retryRefused runs on a writer's goroutine. Each target for which the answer has changed takes snapshots, which has its refused edits tried again.
func (w *worker) retryRefused(wr *writer) {
	for id, r := range wr.refused {
		if wr.whyShared(r.target) == r.why {
			continue
		}
		delete(wr.refused, id)
		_ = w.do(func() { // a worker that has stopped writes nothing
			if t := w.targets[id]; t != nil {
				again := model.Resnapshot{Target: id}
				for _, c := range t.Collections {
					again.Collections = append(again.Collections, c.Scope.ID())
				}
				w.step(again)
			}
		})
	}
}
