package sim

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
)

// finish stops the faults and the appliers' own timers, so that whatever is put back was asked
// for, and checks the outcome. It checks again once people have decided what waits and
// everything has been applied and listed anew. From then on nothing may happen.
func (w *world) finish() {
	w.heal()
	w.settle()
	w.restoreFolders()
	if len(w.remote.late) > 0 {
		w.completeLatePush()
		w.settle()
	}
	w.syncIfAsked()
	for name, n := range w.referee.checkWords() {
		w.referee.reached[name] += n
	}
	w.checkConverged(false)

	w.decideTheRest(w.chance(50))
	w.syncIfAsked()
	w.note("everything is applied and listed again")
	for t := range tenant(w.tenants) {
		if a := w.applierOf(t); a != nil {
			a.applyUnasked()
			w.settle()
		}
		w.resnapshot(t, true)
		w.settle()
	}
	w.decideTheRest(false)
	w.syncIfAsked()
	w.referee.checkWords()
	w.checkConverged(true)
	w.checkQuiet()

	if len(w.appliers) == 0 && w.chance(25) {
		tip := w.remote.tip
		w.editsWhileDown = 0
		oneOf(w, w.crash, w.restart)()
		if w.settle(); w.remote.tip != tip {
			violate("a restart with nothing changed made a commit, of %v", w.remote.differences(tip, w.remote.tip))
		}
	}
}

// heal ends every fault but the host's hook, which must block nothing else.
func (w *world) heal() {
	w.note("the faults stop")
	w.gitFaults, w.readFaults, w.applierFaults, w.outage, w.remote.protected = 0, 0, 0, false, false
	if w.forge != nil {
		w.webhookFaults = 0 // self-heal meets an edit in review again and again, and would overwrite it now and then for ever
	}
	for s := range slot(numSlots) {
		w.setFailing(s, false)
	}
	w.fixFoldersIfNeeded()
	if w.settings.Paused {
		w.setPaused(false)
	}
	for t := range tenant(w.tenants) {
		if spec := &w.specs[t]; !spec.present || spec.policy.Suspended {
			spec.present, spec.policy.Suspended = true, false
			w.expect()
			w.setTarget(t)
		}
	}
	w.restoreCollections()
	for _, a := range w.appliers {
		if a.deleted {
			a.advanceWhile(100)
			a.replace()
		}
		a.broken, a.frozen, a.elsewhere = false, false, false
		a.changed()
		a.setSuspended(false)
		a.fetchDue = a.fetchDue || a.fetchFailure != ""
		a.due = a.due || a.failure != ""
	}
}

// fixFoldersIfNeeded otherwise leaves the branch where a late push can move it.
func (w *world) fixFoldersIfNeeded() {
	tree := w.remote.tree()
	for o, d := range tree.documents {
		if d.token || d.locked || tree.broken[thing(o).tenant()] {
			w.fixFolders()
			return
		}
	}
}

// settle runs until nothing but fetches has happened for longer than any timer.
func (w *world) settle() {
	quietSince := w.now
	for range 20000 {
		if w.busy {
			w.busy, quietSince = false, w.now
		}
		switch {
		case w.advanceAny(), w.finishStreams():
		case w.now.Sub(quietSince) <= time.Duration(1+len(w.appliers)*2)*time.Minute:
			next := w.machine.Deadline()
			if next.IsZero() {
				violate("the machine has stopped looking for foreign commits")
			}
			w.waitUntil(next)
		case w.endReview():
		default:
			return
		}
	}
	violate("the machine does not come to rest")
}

// finishStreams stores the journals and sends the bookmarks that are due, and reports whether there were any.
func (w *world) finishStreams() (moved bool) {
	for t := range tenant(w.tenants) {
		moved = w.storeJournal(t) || moved
		for _, s := range t.slots() {
			moved = w.bookmark(s) || moved
		}
	}
	return moved
}

// restoreFolders is a person's answer to a folder that cannot be made without a prune, without what the host rejects, or of what reviewers have turned down.
func (w *world) restoreFolders() {
	for t := range tenant(w.tenants) {
		if status, _ := w.machine.Target(t.id()); (status.Stalled || w.machine.Branch().PushErr != nil || w.forge != nil) && w.remote.tree().missing[t] {
			w.referee.reached["a missing folder stalls"]++
			w.foreignCommit(w.remote.tip, func(tree *tree) { tree.missing[t] = false })
			w.settle()
		}
	}
}

// syncIfAsked is a person who syncs an Application because the status asks for that.
func (w *world) syncIfAsked() {
	if tip := w.remote.tip; w.forge != nil {
		defer func() {
			if w.remote.tip != tip {
				w.syncIfAsked() // a further pull request was merged
			}
		}()
	}
	for _, a := range w.appliers {
		if a.fetched != w.remote.tip && (a.failure != "" || !w.awaitsFetch(a) || !w.remote.contains(number(w.observed[a.tenants[0]].Applied))) {
			w.note("the interval of an applier that failed on an earlier commit, has applied one that is gone, or lacks only those of others")
			a.fetchDue = true
			w.settle()
		}
		if slices.ContainsFunc(a.tenants, func(t tenant) bool {
			phase := w.applyStatus(t).Phase
			// No sync is asked for an edit whose record went with the branch, the applier or the spec that it was pushed under,
			// or whose repair a rollback has ended.
			forgotten := w.rewrites+a.replacements+w.specs[t].revision > 0 || slices.ContainsFunc(a.runs, func(r *applyRun) bool { return r.rollback })
			return phase == model.ApplyManual && forgotten || phase == model.ApplyForeign || phase == model.ApplyUnasked || a.rolledBack || phase == model.ApplyFailing && !a.flux()
		}) {
			w.note("a person syncs, as the status asks")
			w.referee.reached["left to a person"]++
			a.applyUnasked()
			w.settle()
		}
	}
}

// awaitsFetch reports whether an applier has yet to fetch a commit of the machine's.
func (w *world) awaitsFetch(a *applier) bool {
	return slices.ContainsFunc(a.tenants, func(t tenant) bool {
		return slices.ContainsFunc(w.remote.stages(a.fetched, w.remote.tip, t), func(s stage) bool { return !s.foreign })
	})
}

// decideTheRest discards what the host's hook rejects, which would be tried for ever.
// With all set, it decides every other waiting change too.
func (w *world) decideTheRest(all bool) {
	for t := range tenant(w.tenants) {
		for range 2 * numObjects {
			waiting := w.waiting(t)
			i := slices.IndexFunc(waiting, func(c model.Change) bool { return all || c.Reason == model.ReasonRejected })
			if i < 0 {
				break
			}
			c := waiting[i]
			discard := c.Reason == model.ReasonRefused || c.Reason == model.ReasonRejected && w.remote.hook || w.chance(50)
			w.step(model.Decide{Target: t.id(), Discard: discard, Names: []string{c.ID}})
			w.settle()
		}
	}
}

func (w *world) applyStatus(t tenant) *model.ApplyStatus {
	status, _ := w.machine.Target(t.id())
	return status.Apply
}
