package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// finishApplied stops the faults and the appliers' own timers, so that whatever
// is put back was asked for. Then they run again, and must change nothing in Git.
func (w *world) finishApplied() {
	w.applierFaults = 0
	w.heal()
	w.restoreCollections()
	for _, a := range w.appliers {
		if a.deleted {
			a.advanceWhile(100)
			a.replace()
		}
		a.broken = false
		a.setSuspended(false)
		a.fetchDue = a.fetchDue || a.fetchFailure != ""
		a.due = a.due || a.failure != ""
	}
	w.settle()
	w.restoreFolders()
	if len(w.remote.late) > 0 {
		w.completeLatePush()
		w.settle()
	}
	for t := range tenant(w.tenants) {
		if phase := w.applyStatus(t).Phase; phase == model.ApplyForeign || phase == model.ApplyFailing && !w.applierOf(t).flux() {
			w.note("a person syncs, as the status asks")
			w.referee.reached["left to a person"]++
			w.applierOf(t).applyUnasked()
			w.settle()
		}
	}
	w.checkWords()
	w.checkApplied()

	w.note("everything is applied and listed again")
	for range 2 {
		for t := range tenant(w.tenants) {
			w.applierOf(t).applyUnasked()
			w.settle()
			w.resnapshot(t, true)
			w.settle()
		}
	}
	w.checkWords()
	w.checkApplied()
	w.checkQuiet()
}

// restoreFolders is a person's answer to a folder that cannot be made without a prune.
func (w *world) restoreFolders() {
	for t := range tenant(w.tenants) {
		if status, _ := w.machine.Target(t.id()); status.Stalled && w.remote.tree().missing[t] {
			w.referee.reached["a missing folder stalls"]++
			w.foreignCommit(w.remote.tip, func(tree *tree) { tree.missing[t] = false })
			w.settle()
		}
	}
}

func (w *world) applyStatus(t tenant) *model.ApplyStatus {
	status, _ := w.machine.Target(t.id())
	return status.Apply
}

// checkWords demands that what people did last is live and in Git.
func (w *world) checkWords() {
	for o := range thing(numObjects) {
		w.referee.excuseUnderNever(o)
		last, live, d := &w.referee.last[o], w.cluster.live[o], w.remote.tree().documents[o]
		for _, word := range last.all() {
			switch {
			case last.met(word, d.exists, d.fields) && last.met(word, live.exists, live.fields):
			case word.excuse != "" && !word.landed:
				w.referee.reached["excused: "+string(word.excuse)]++
			case word.life == 0 && !word.landed:
				w.referee.reached["excused: "+string(inGap)]++
			case !last.met(word, d.exists, d.fields):
				violate("the edit at version %d of %v is not in Git", word.after.version, o)
			case !word.after.exists && !w.applierOf(o.tenant()).prunes:
				w.referee.reached["brought back for good"]++
			case !word.after.exists && slices.Contains(w.applyStatus(o.tenant()).Objects, o.id()) && !w.applierOf(o.tenant()).inventory[o]:
				w.referee.reached["left out of the inventory, and named"]++
			default:
				violate("the edit at version %d of %v is in Git and not live", word.after.version, o)
			}
		}
	}
}

// sawAllOf reports whether the machine was given each word that stands for an object.
func (r *referee) sawAllOf(id object.ID) bool {
	return !slices.ContainsFunc(r.last[thingOf(id)].all(), func(w *word) bool { return w.life == 0 })
}

// checkApplied demands that nothing is left to do, and that status says so.
func (w *world) checkApplied() {
	if branch := w.machine.Branch(); branch.Head != revision(w.remote.tip) || branch.RetainedBytes != 0 {
		violate("the branch is at %d, and its status is %+v", w.remote.tip, branch)
	}
	for t := range tenant(w.tenants) {
		a := w.applierOf(t)
		status, _ := w.machine.Target(t.id())
		if status.Gate != model.GateOpen || status.Held+status.Unpushed > 0 || status.CatchingUp {
			violate("the status of %s is %+v", t.id(), status)
		}
		switch phase := status.Apply.Phase; {
		case phase == model.ApplyCurrent:
			if a.differ(number(status.Apply.Commit), w.remote.tip) {
				violate("%s is said to be current at %s", a.id, status.Apply.Commit)
			}
		case phase == model.ApplyManual && !a.automated, phase == model.ApplyUnpruned && !a.prunes:
		case phase == model.ApplyUnrepaired && !slices.ContainsFunc(status.Apply.Objects, w.referee.sawAllOf):
			w.referee.reached["an unseen edit outlasts a repair, and is named"]++
		case phase == model.ApplyProgressing && !a.flux() && !a.prunes && !a.synced:
			// With an object that it may not prune, an Application neither syncs nor reports that it need not.
		default:
			violate("the applier of %s is left at %+v", t.id(), *status.Apply)
		}
	}
}
