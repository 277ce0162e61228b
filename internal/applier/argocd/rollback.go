package argocd

import (
	"cmp"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
)

// maxCompared bounds the commits that are remembered as older than the compared one.
const maxCompared = 256

// rollbackWatch tells whether the last full sync is a rollback. Argo CD does not record that, and a
// person's sync of another commit than the compared one is as often of a newer one: it resolves the branch anew.
type rollbackWatch struct {
	// compared has the commits that were compared while no sync was under way, the last one last.
	compared []model.Revision
	// completed and failed name the last syncs that were seen to end so.
	completed, failed string
	// last is about the last full sync, and judged what was known of that when it ended.
	last, judged verdict
}

// verdict is about one full sync. The zero one is for a sync that is no rollback.
type verdict struct {
	// to is the commit that a person synced, and from the one that had been compared by then. A rollback to that very commit undoes live edits.
	from, to model.Revision
	// older is set once it is known that to is not the newer one.
	older bool
}

// open reports whether only the comparison after the sync can tell.
func (v verdict) open() bool { return v.to != "" && !v.older }

// observe takes the last commit that was compared, and whether the cluster rests at that. It reports a rollback.
func (w *rollbackWatch) observe(r reading, fetched model.Revision, rests bool) bool {
	if fetched == "" {
		return false
	}
	first := len(w.compared) == 0
	if first {
		w.compared = []model.Revision{fetched}
	}
	if w.observeEnd(r) && first && r.comparedSinceSync() >= 0 {
		// The compared commit may have come after that sync, so only the sync itself can show a rollback.
		if w.last.older = w.last.older || w.last.to != "" && r.likeRollback(); !w.last.older || rests {
			w.last = verdict{}
		}
	}
	switch v := &w.last; {
	case fetched == v.to && v.to != v.from && (v.open() || r.comparedSinceSync() >= 0), fetched != v.from && (rests || v.open()):
		*v = verdict{}
	case v.open() && r.Operation == nil && r.comparedSinceSync() >= 0: // a new request wipes the time of the last sync
		v.older = true // Argo CD has resolved the branch again, and found it where it was
	}

	v := w.last
	switch op := r.Operation; {
	case op == nil && fetched != w.compared[len(w.compared)-1]:
		w.compared = append(w.compared[max(0, len(w.compared)+1-maxCompared):], fetched)
	case op != nil && op.Sync.full():
		// The state of a sync under way may still have the initiator and the result of the one before.
		v = w.judge(r, op.InitiatedBy, deployment{r.Spec.sourceList, op.Sync.revisionList}, r.Status.History)
	}
	return v.older && (v.to != fetched || v.to == v.from)
}

// observeEnd reports whether a full sync has ended since the last reading. A rollback that failed still says what was wanted.
func (w *rollbackWatch) observeEnd(r reading) (ended bool) {
	history, state := r.Status.History, r.Status.OperationState
	if name, synced := r.lastFullSync(); name != "" && name != w.completed {
		w.completed, ended = name, true
		if n := len(history) - 1; n >= 0 {
			w.last = w.judge(r, history[n].InitiatedBy, synced, history[:n])
		} else {
			w.last = w.judge(r, state.Operation.InitiatedBy, synced, nil)
		}
		w.judged = w.last
	}
	if state.failed() && state.Operation.Sync.full() {
		if name := fmt.Sprint(state.StartedAt.Unix(), state.SyncResult.revisionList); name != w.failed {
			w.failed, ended = name, true
			w.last = w.judge(r, state.Operation.InitiatedBy, state.SyncResult.deployment, history)
		}
	}
	return ended
}

func (w *rollbackWatch) judge(r reading, by initiator, synced deployment, earlier []historyEntry) verdict {
	// A rollback also brings back the source of its time, which may have had another path.
	commitOf := func(d deployment) model.Revision { return cmp.Or(d.commit(r.roots), model.Revision(d.Revision)) }
	v := verdict{from: w.compared[len(w.compared)-1], to: commitOf(synced)}
	repeats := slices.ContainsFunc(earlier, func(entry historyEntry) bool { return commitOf(entry.deployment) == v.to })
	if repeats && v.to == v.from && !w.last.older {
		// A release can be taken back before Argo CD has compared it.
		v.from = commitOf(earlier[len(earlier)-1].deployment)
	}
	// Only its form tells a rollback to the compared commit from a sync. Argo CD allows none under automation.
	plainSync := v.to == v.from && (!repeats || !r.likeRollback() || r.Spec.SyncPolicy.automated())
	if by.Automated || by.Username == username || !isCommit(string(v.to)) || plainSync {
		return verdict{}
	}
	// To sync a release again, before Argo CD has compared it, makes it no older.
	again := v == w.judged && !w.last.older
	v.older = repeats && !again || slices.Contains(w.compared, v.to)
	return v
}

// likeRollback reports whether the last sync has the form that "argocd app rollback" gives it.
func (app *manifest) likeRollback() bool {
	op := app.Operation
	if state := app.Status.OperationState; op == nil && state != nil {
		op = &state.Operation
	}
	return op != nil && op.Sync.full() && op.Sync.SyncStrategy.Apply != nil
}
