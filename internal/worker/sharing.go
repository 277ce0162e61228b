package worker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/reach"
	"backflow.dev/backflow/internal/source/kustomize"
)

// recheckSharing is how often a writer that has refused an edit looks for news of any branch.
const recheckSharing = time.Second

// sharer is the part of a writer that finds out whether other clusters apply a folder, and lets other writers do so.
type sharer struct {
	name      types.NamespacedName
	atlas     *atlas
	page      *page
	consulted func([]types.NamespacedName) []types.NamespacedName

	// followed is zero until a fetch has ended, and fetchErr is from the last.
	followed applier.Branch
	fetchErr error
	// latest is the last commit that was fetched or pushed. Unlike the tip, it takes no right to push.
	latest gitrepo.Hash
	// shared is the map on the page, as of the commit sharedAt.
	shared   *reach.Map
	sharedAt gitrepo.Hash

	// refused has the targets that were last found unwritable. Recheck fires while there are any.
	refused map[model.TargetID]refusal
	recheck <-chan time.Time
}

// refusal is why a target was unwritable, with what the branches said then.
type refusal struct {
	target   *Target
	why      string
	readings []reading
}

func (w *writer) noteFetch(j *job, commit gitrepo.Hash, err error) {
	w.followed, w.fetchErr = j.followed, err
	if w.followed.HeadIsElsewhere = w.repo.HeadIsElsewhere(); err == nil {
		w.latest = commit
	}
}

// share brings the page up to date, if any other branch needs it.
func (w *writer) share() {
	if w.followed == (applier.Branch{}) || !w.atlas.wants(w.page) {
		return
	}
	err, failure := w.fetchErr, ""
	if err == nil && (w.shared == nil || w.sharedAt != w.latest) {
		var m *reach.Map
		if m, err = w.mapAt(w.latest); err == nil {
			w.shared, w.sharedAt = m, w.latest
		}
	}
	if err != nil {
		failure = err.Error()
	}
	w.atlas.update(w.page, func(r *reading) { r.Branch, r.failure = reach.Branch{Branch: w.followed, Map: w.shared}, failure })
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
	id, readings := targetID(t.Name), w.readings(t)
	why := whyShared(t, readings)
	if earlier, found := w.refused[id]; found {
		w.refused[id] = refusal{t, earlier.why, earlier.readings} // the edits of that time may still be owed a retry
	} else if why != "" {
		w.refused[id], w.recheck = refusal{t, why, readings}, cmp.Or(w.recheck, time.After(recheckSharing))
	}
	return why
}

// readings returns that of the writer's own branch, and then those of the others.
func (w *writer) readings(t *Target) []reading {
	own, err := w.mapAt(w.at)
	if err != nil {
		return []reading{{failure: err.Error()}}
	}
	all := []reading{{Branch: reach.Branch{Branch: w.followed, Map: own}}}
	for _, name := range w.consulted(t.Parents) {
		if r := w.atlas.read(name); name != w.name {
			r.Parent = slices.Contains(t.Parents, name)
			all = append(all, r)
		}
	}
	return all
}

// whyShared needs a first answer of every branch. After that, only a parent's outage counts, or one repository's would stop the edits of all.
func whyShared(t *Target, readings []reading) string {
	if readings[0].Map == nil {
		return readings[0].failure
	}
	var (
		branches []reach.Branch
		doubt    string
	)
	for _, r := range readings[1:] {
		if r.paused {
			r.failure = "it is suspended, or its spec cannot be used"
		}
		if r.Map != nil {
			branches = append(branches, r.Branch)
		}
		if r.failure != "" && r.Parent {
			doubt = fmt.Sprintf("its applier comes from GitBranch %s, which shows whether another cluster applies its folder too, and cannot be read: %s; "+
				"the edit is tried again once it can", r.name, r.failure)
		} else if r.failure == "" && r.Map == nil && doubt == "" {
			doubt = fmt.Sprintf("GitBranch %s may show that another cluster applies its folder too, and has not been read yet; the edit is tried again once it has", r.name)
		}
	}
	if roots := reach.Roots(readings[0].Branch, branches, t.Folder.Applier.Name, t.Folder.Path); len(roots) > 1 {
		return fmt.Sprintf("%s and %s both lead to its folder, so another cluster may deploy the edit too; "+
			"make the change in Git, or to allow it, set gitBranch.pullRequest in the GitTargetSet or write a GitTarget for the folder", roots[0], roots[1])
	}
	return doubt
}

// outdatedRefusals returns the targets for which news of a branch has changed the answer.
func (w *writer) outdatedRefusals() (ids []model.TargetID) {
	for id, r := range w.refused {
		if now := w.readings(r.target); !slices.Equal(now, r.readings) {
			why := whyShared(r.target, now)
			if w.refused[id] = (refusal{r.target, why, now}); why == "" {
				delete(w.refused, id)
			}
			if why != r.why {
				ids = append(ids, id)
			}
		}
	}
	if w.recheck = nil; len(w.refused) > 0 {
		w.recheck = time.After(recheckSharing)
	}
	return ids
}

// retry runs on a writer's goroutine. A snapshot has a target's refused edits tried again.
func (w *worker) retry(ids []model.TargetID) {
	for _, id := range ids {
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
