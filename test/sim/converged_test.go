package sim

import (
	"reflect"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// checkConverged demands that nothing is left to do but what waits, and that status says so.
// Listed is set once every collection has been listed since the last foreign commit.
func (w *world) checkConverged(listed bool) {
	rejected := false
	for t := range tenant(w.tenants) {
		status, _ := w.machine.Target(t.id())
		waiting := onlyWaiting(status.Pending.Changes)
		rejected = rejected || status.Pending.Counts[model.ReasonRejected] > 0
		if status.Gate != model.GateOpen || status.Stalled || status.CatchingUp || status.SweepErr != nil || len(waiting) != len(w.machine.Pending(t.id())) ||
			status.Held+status.Unpushed+len(status.Listing)+len(status.Failing)+len(status.Divergences) > 0 {
			violate("the status of %s is %+v", t.id(), status)
		}
		if a := w.applierOf(t); a != nil {
			w.checkApplied(a, status.Apply)
			continue
		}
		retained := 0
		for _, o := range t.things() {
			if w.specs[t].omitted[o.slot()%perTarget] {
				continue
			}
			if w.checkDocument(o, waiting, listed); w.remote.tree().documents[o].exists && !w.cluster.live[o].exists {
				retained++
			}
		}
		if listed && status.RetainedDocuments != retained {
			violate("%s retains %d documents, and says %d", t.id(), retained, status.RetainedDocuments)
		}
	}
	branch := w.machine.Branch()
	if branch.Head != revision(w.remote.tip) || branch.FetchErr != nil || !rejected && (branch.RetainedBytes != 0 || branch.PushErr != nil) {
		violate("the branch is at %d, and its status is %+v", w.remote.tip, branch)
	}
}

// checkDocument is for a target without an applier, whose folder must come to match the cluster
// wherever nothing waits or was discarded. What a foreign commit wrote stands.
func (w *world) checkDocument(o thing, waiting []model.Change, listed bool) {
	live, d := w.cluster.live[o], w.remote.tree().documents[o]
	if live.hidden || !live.exists && (!listed || w.specs[o.tenant()].policy.Prune != model.PruneAlways) {
		return
	}
	for p := range numParts {
		discardedUntil := w.referee.things[o].discardedUntil[p]
		switch {
		case live.at(p) == d.at(p), p != existence && (!d.exists || !live.exists):
		case d.from[p] == origin{} && w.referee.things[o].foreign[p]:
		case w.forge != nil && d.from[p].version != 0 && live.by[p] > d.from[p].version && (!w.cluster.events[live.by[p]].seen || w.cluster.events[live.by[p]].droppable):
			// A merge is a foreign commit too, and a snapshot does not take it back for a write that was dropped or made in a gap.
		case !d.exists && slices.ContainsFunc(waiting, func(c model.Change) bool { return c.Object == o.id() }): // any edit makes the document
		case waitsFor(waiting, o, p), discardedUntil > 0 && (live.by[p] <= discardedUntil || w.cluster.events[live.by[p]].kept[p]):
		case slices.Max(w.referee.things[o].discardedUntil[:]) > 0 && w.isControllers(o, p):
			// What a controller goes on to write joins its discarded change.
		case discardedUntil > 0 && (!w.cluster.events[live.by[p]].seen || w.cluster.events[live.by[p]].droppable):
			// A write that was dropped, or made in a gap, cannot be told from the one that was discarded.
		default:
			violate("%v is %v, and its document is %v", o, live.body, d.body)
		}
	}
}

// isControllers reports whether a controller gave a part its live value, or that same one before somebody did so unseen.
func (w *world) isControllers(o thing, p part) bool {
	live := w.cluster.live[o]
	last := w.cluster.events[live.by[p]]
	return slices.ContainsFunc(w.cluster.eventsOf[o], func(e *event) bool {
		return e.author == controllerOf(o) && (e == last || !last.seen && e.changes(p) && e.after.at(p) == live.at(p))
	})
}

func (w *world) checkApplied(a *applier, status *model.ApplyStatus) {
	switch phase := status.Phase; {
	case phase == model.ApplyCurrent:
		if a.differ(number(status.Commit), w.remote.tip) {
			violate("%s is said to be current at %s", a.id, status.Commit)
		}
	case phase == model.ApplyManual && (!a.automated || !a.flux() && !a.synced), phase == model.ApplyUnpruned && !a.prunes:
	case phase == model.ApplyUnasked && slices.ContainsFunc(a.tenants, func(t tenant) bool { return w.specs[t].policy.CatchUp == model.CatchUpNever }):
	case phase == model.ApplyUnpruned && !slices.ContainsFunc(status.Objects, func(id object.ID) bool { return a.inventory[thingOf(id)] }):
	case phase == model.ApplyUnrepaired && !slices.ContainsFunc(status.Objects, w.referee.wroteAllOf):
		w.referee.reached["an edit that is not in Git outlasts a repair, and is named"]++
	default:
		violate("%s is left at %+v", a.id, *status)
	}
}

// wroteAllOf reports whether the machine has pushed each of the last words on an object, and nothing else that was approved.
func (r *referee) wroteAllOf(id object.ID) bool {
	return r.things[thingOf(id)].approvedUntil == [numParts]int{} && !slices.ContainsFunc(r.things[thingOf(id)].last[:], func(word *event) bool { return word != nil && (!word.written || !word.seen || word.remade) })
}

// checkQuiet watches one more look for foreign commits.
func (w *world) checkQuiet() {
	type statuses struct {
		branch  model.BranchStatus
		targets [numTargets]model.TargetStatus
	}
	look := func() statuses {
		s := statuses{branch: w.machine.Branch()}
		for t := range tenant(numTargets) {
			s.targets[t], _ = w.machine.Target(t.id())
		}
		return s
	}
	before := look()
	w.waitUntil(w.now.Add(pollInterval))
	for moved := true; moved; moved = w.advanceAny() {
		if now := look(); w.busy || !reflect.DeepEqual(now, before) {
			violate("a converged machine did something, or changed its status to %+v", now)
		}
	}
}
