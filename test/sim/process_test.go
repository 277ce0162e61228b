package sim

import (
	"maps"
	"time"

	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/model"
)

// process is what a crash takes away.
type process struct {
	machine *mirror.Machine
	// startedAt is the cluster's version when the process started.
	startedAt int
	streams   [numSlots]stream
	reads     []read
	job       job
	// links and observed are kept under each applier's first target.
	links    [numTargets]link
	observed [numTargets]model.ApplierState
	// void is an answer from the branch that was left.
	void model.Input
	// known is the last tip fetched or pushed.
	known   int
	fetched bool

	gitFailed bool
	// busy is set by any effect but a fetch.
	busy bool
}

type savedCursor struct {
	model.Cursor
	revisions [perTarget]int
}

// cursorStore lags behind the requests to save.
type cursorStore struct{ stored, asked *savedCursor }

func (w *world) storeCursor(t tenant) bool {
	store := &w.cursors[t]
	if store.asked == nil {
		return false
	}
	store.stored, store.asked = store.asked, nil
	return true
}

func (w *world) loadCursor(t tenant) model.Cursor {
	stored := w.cursors[t].stored
	if stored == nil {
		return model.Cursor{}
	}
	cursor := model.Cursor{Since: stored.Since, Collections: maps.Clone(stored.Collections), Prunable: stored.Prunable}
	maps.DeleteFunc(cursor.Collections, func(id model.CollectionID, _ model.Checkpoint) bool {
		i := slotOf(id) % perTarget
		return stored.revisions[i] != w.specs[t].revisions[i]
	})
	return cursor
}

// step gives the machine one input, and sets its effects going.
func (w *world) step(in model.Input) {
	in = w.oracle.before(in)
	if w.referee != nil {
		w.referee.input(in)
	}
	if observed, ok := in.(model.Observed); ok && observed.Err == nil {
		w.observed[w.applierNamed(observed.Applier).tenants[0]] = observed.State
	}
	if w.trace != nil {
		w.note("> %s", describe(in))
	}
	for _, e := range w.machine.Step(w.now, in) {
		if w.trace != nil {
			w.note("    %s", describe(e))
		}
		w.perform(e)
		w.oracle.effect(e)
		if w.referee != nil {
			w.referee.effect(e)
		}
	}
	w.oracle.after()
	if w.chance(10) {
		w.expectIdle()
	}
}

func (w *world) perform(e model.Effect) {
	switch e := e.(type) {
	case model.Fetch:
		w.begin(job{fetch: &e})
		return
	case model.Publish:
		if !w.fetched {
			violate("a push was planned before any fetch")
		}
		w.begin(job{push: w.plan(e)})
	case model.Watch:
		w.watch(e)
	case model.Unwatch:
		*w.streamOf(e.Source) = stream{}
	case model.TakeSnapshot:
		w.takeSnapshot(e)
	case model.Confirm:
		w.reads = append(w.reads, read{request: e})
	case model.SaveCursor:
		t := tenantOf(e.Target)
		w.cursors[t].asked = &savedCursor{Cursor: e.Cursor, revisions: w.specs[t].revisions}
	default:
		w.performForApplier(e)
	}
	w.busy = true
}

func (w *world) begin(j job) {
	if w.job.fetch != nil || w.job.push != nil {
		violate("two fetches or pushes are under way")
	}
	if w.settings.Paused {
		violate("a suspended branch was contacted")
	}
	w.job = j
}

func (w *world) start() {
	w.process = process{machine: mirror.New(w.settings), startedAt: w.cluster.version()}
	w.oracle.restarted()
	w.step(model.Tick{})
	w.expect()
	for t := range tenant(numTargets) {
		w.setTarget(t)
	}
}

// crash ends the process at once. A push of its own completes before the next
// process looks, or never.
func (w *world) crash() {
	w.note("the process ends")
	if w.chance(50) {
		w.completeLatePush()
		if w.job.push != nil && w.job.result == nil {
			w.accept(w.job.push)
		}
	}
	w.remote.late, w.streams = nil, [numSlots]stream{}
	for t := range w.cursors {
		w.cursors[t].asked = nil
	}
	for range w.rand.IntN(w.editsWhileDown + 1) {
		oneOf(w, w.editObject, w.deleteObject)()
		for _, a := range w.appliers {
			a.advanceWhile(80)
		}
	}
	if len(w.appliers) > 0 {
		w.now = w.now.Add(time.Second)
	}
	w.start()
}

// restart shuts down, but gives up at some point as a kubelet would.
func (w *world) restart() {
	w.gitFailed = w.job.result != nil
	w.step(model.Shutdown{})
	for patience := oneOf(w, 2, 100); !w.machine.Drained() && patience > 0; patience-- {
		if !w.advanceAny() {
			violate("a shutdown waits for nothing")
		}
	}
	for t := range tenant(numTargets) {
		status, _ := w.machine.Target(t.id())
		if w.machine.Drained() && !w.gitFailed && !w.settings.Paused && status.Unpushed > 0 {
			violate("a shutdown left %d edits of %s unpushed", status.Unpushed, t.id())
		}
	}
	for t := range tenant(numTargets) {
		w.storeCursor(t)
	}
	w.crash()
}

// repoint moves to a branch that shares some of the old one's history, or none.
func (w *world) repoint() {
	if w.job.result == nil && w.chance(50) {
		w.advanceJob()
	}
	w.void, w.job = w.job.result, job{}
	if w.fetched && w.known != 0 && w.chance(50) {
		w.forcePush()
	} else if len(w.appliers) > 0 {
		// Appliers are pointed at the new branch too, so it has the same files.
		files := *w.remote.tree()
		w.foreignCommit(0, func(t *tree) { *t = files })
	} else {
		w.remote.tip, w.remote.late = 0, nil
		for s := range slot(numSlots) {
			w.oracle.excuseAll(s)
		}
	}
	w.known, w.fetched = 0, false
	w.step(model.Repoint{})
}

func (w *world) deliverVoid() bool {
	in := w.void
	if w.void = nil; in != nil {
		w.step(in)
	}
	return in != nil
}
