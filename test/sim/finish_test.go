package sim

import (
	"reflect"
	"time"

	"backflow.dev/backflow/internal/model"
)

// finish stops the faults, and checks that Git comes to match the cluster: first
// unprompted, then to the letter after a new snapshot, and then without a sound.
func (w *world) finish() {
	w.heal()
	w.settle()
	if len(w.remote.late) > 0 {
		w.completeLatePush()
		w.settle()
	}
	w.checkConverged(false)

	w.note("everything is listed again")
	for t := range tenant(w.tenants) {
		w.resnapshot(t, true)
	}
	w.settle()
	w.checkConverged(true)
	w.checkQuiet()

	if w.chance(25) {
		tip := w.remote.tip
		w.editsWhileDown = 0
		oneOf(w, w.crash, w.restart)()
		if w.settle(); w.remote.tip != tip {
			violate("a restart with nothing changed made a commit")
		}
	}
}

func (w *world) heal() {
	w.note("the faults stop")
	w.gitFaults, w.readFaults, w.outage = 0, 0, false
	for s := range slot(numSlots) {
		w.setFailing(s, false)
	}
	w.fixFoldersIfNeeded()
	if w.settings.Paused {
		w.setPaused(false)
	}
	for t := range tenant(w.tenants) {
		if spec := &w.specs[t]; !spec.present || spec.policy.Suspended {
			if !spec.present {
				w.oracle.reborn(t)
			}
			spec.present, spec.policy.Suspended = true, false
			w.setTarget(t)
		}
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
	for range 5000 {
		if w.busy {
			w.busy, quietSince = false, w.now
		}
		switch {
		case w.advanceAny():
		case w.now.Sub(quietSince) <= time.Duration(1+len(w.appliers)*2)*time.Minute:
			next := w.machine.Deadline()
			if next.IsZero() {
				violate("the machine has stopped looking for foreign commits")
			}
			w.waitUntil(next)
		case !w.approve(0) && !w.approve(1):
			return
		}
	}
	violate("the machine does not come to rest")
}

func (w *world) checkConverged(listed bool) {
	branch := w.machine.Branch()
	if branch.Head != revision(w.remote.tip) || branch.RetainedBytes != 0 || branch.FetchErr != nil || branch.PushErr != nil {
		violate("the branch is at %d, and its status is %+v", w.remote.tip, branch)
	}
	for t := range tenant(w.tenants) {
		retained := 0
		for i, s := range t.slots() {
			for _, o := range s.things() {
				if !w.specs[t].omitted[i] && w.checkDocument(o, listed) {
					retained++
				}
			}
		}
		status, _ := w.machine.Target(t.id())
		want := model.TargetStatus{Gate: model.GateOpen, LastCommit: status.LastCommit, RetainedDocuments: status.RetainedDocuments}
		if listed {
			want.RetainedDocuments = retained
		}
		if !reflect.DeepEqual(status, want) {
			violate("the status of %s is %+v, want %+v", t.id(), status, want)
		}
	}
}

// checkDocument reports whether a document rightly outlives its object. What a
// foreign commit wrote may stand until the collection is listed.
func (w *world) checkDocument(o thing, listed bool) (retained bool) {
	live, d := w.cluster.live[o], w.remote.tree().documents[o]
	switch {
	case live.mirrored() && !d.exists:
		if listed || !d.foreignRemoval {
			violate("%v has no document", o)
		}
	case live.mirrored():
		for f, value := range live.fields {
			if d.fields[f] != value && (listed || !d.foreignFields[f]) {
				violate("%v is %v, and its document has %v", o, live.fields, d.fields)
			}
		}
	case live.exists || !d.exists:
	case w.oracle.owed(o):
		violate("the deletion of %v was forgotten", o)
	case w.specs[o.tenant()].policy.Prune == model.PruneAlways && w.oracle.things[o].lackedAt >= max(live.version, 1):
		violate("%v was not swept", o)
	default:
		return true
	}
	return false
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
