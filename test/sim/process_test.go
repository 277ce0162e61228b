package sim

import (
	"errors"
	"time"

	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/model"
)

// process is what a crash takes away.
type process struct {
	machine *mirror.Machine
	// startedAt is the cluster's version when the process started. Its webhook knows no earlier write's user.
	startedAt int
	streams   [numSlots]stream
	lastCheck model.Check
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
	// busy is set by any effect but a fetch, and but the retries of what the host's hook rejects.
	busy bool
}

// step gives the machine one input, and sets its effects going.
func (w *world) step(in model.Input) {
	w.steps++
	if w.trace != nil {
		w.note("> %s", describe(in))
	}
	w.referee.input(in)
	if observed, ok := in.(model.Observed); ok && observed.Err == nil {
		w.observed[w.applierNamed(observed.Applier).tenants[0]] = observed.State
	}
	effects := w.machine.Step(w.now, in)
	if w.trace != nil {
		for _, e := range effects {
			w.note("    %s", describe(e))
		}
	}
	if err := w.machine.Check(); err != nil {
		violate("an invariant is broken: %v", err)
	}
	for _, e := range effects {
		w.perform(e)
	}
	w.referee.output(in, effects)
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
		if w.begin(job{push: w.plan(e)}); w.remote.objectsTo(w.job.push) || e.Propose != nil && e.Propose.Empty && e.Propose.Number == 0 {
			return
		}
	case model.Kept:
		w.kept = e.Write
		return
	case model.Watch:
		w.watch(e)
	case model.Unwatch:
		*w.streamOf(e.Source) = stream{}
	case model.TakeSnapshot:
		w.takeSnapshot(e)
	case model.Confirm, model.ReadVersion:
		w.reads = append(w.reads, read{request: e})
	case model.SaveJournal:
		if w.saveJournal(e); errors.Is(w.machine.Branch().PushErr, errDeclined) {
			return
		}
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
	w.referee.restarted()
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
	w.referee.checkJournals()
	if w.chance(50) {
		w.completeLatePush()
		if w.job.push != nil && w.job.result == nil && w.job.push.is != nil {
			w.propose(w.job.push)
		} else if w.job.push != nil && w.job.result == nil {
			w.accept(w.job.push)
		}
	}
	w.remote.late, w.streams = nil, [numSlots]stream{}
	for t := range w.journals {
		w.journals[t].asked = nil
	}
	for range w.rand.IntN(w.editsWhileDown + 1) {
		if oneOf(w, w.editObject, w.deleteObject)(); w.forge != nil && w.chance(30) {
			w.review()
		}
		for _, a := range w.appliers {
			a.advanceWhile(80)
		}
	}
	w.now = w.now.Add(time.Second)
	w.start()
}

// restart shuts down, but gives up at some point as a kubelet would.
func (w *world) restart() {
	w.gitFailed = w.job.result != nil
	w.step(model.Shutdown{})
	end := w.now.Add(20 * time.Second)
	for patience := oneOf(w, 2, 100); !w.machine.Drained() && patience > 0; patience-- {
		if w.advanceAny() {
			continue
		}
		next := w.machine.Deadline()
		if next.IsZero() || next.After(end) {
			violate("a shutdown waits for nothing")
		}
		w.waitUntil(next)
	}
	for t := range tenant(numTargets) {
		status, _ := w.machine.Target(t.id())
		if w.machine.Drained() && !w.gitFailed && !w.settings.Paused && status.Unpushed > 0 {
			violate("a shutdown left %d edits of %s unpushed", status.Unpushed, t.id())
		}
		w.storeJournal(t)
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
	} else {
		w.startAfresh()
	}
	w.known, w.fetched = 0, false
	w.repoints++
	w.step(model.Repoint{})
}

func (w *world) deliverVoid() bool {
	in := w.void
	if w.void = nil; in != nil {
		w.step(in)
	}
	return in != nil
}
