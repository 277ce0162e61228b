package sim

import (
	"slices"
	"strconv"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// link is a worker's side of one applier. Its readings and answers arrive late, and in order.
type link struct {
	followed, changed bool
	inputs            []model.Input
	request           *request
	inspection        *inspection
	// history and applied are what it remembers of an Application.
	history, applied int
}

type request struct {
	model.Ask
	sent bool
	// fetches and runs are how many the applier had begun when it was sent.
	fetches, runs int
}

type inspection struct {
	model.Inspect
	read bool
}

func (a *applier) link() *link { return &a.w.links[a.tenants[0]] }
func (a *applier) changed()    { a.link().changed = true }

func (w *world) applierNamed(id object.Applier) *applier {
	return w.appliers[slices.IndexFunc(w.appliers, func(a *applier) bool { return a.id == id })]
}

func (w *world) performForApplier(e model.Effect) {
	switch e := e.(type) {
	case model.Follow:
		*w.applierNamed(e.Applier).link() = link{followed: true, changed: true}
	case model.Unfollow:
		*w.applierNamed(e.Applier).link() = link{}
	case model.Ask:
		w.applierNamed(e.Applier).link().request = &request{Ask: e}
	case model.Inspect:
		w.applierNamed(e.Applier).link().inspection = &inspection{Inspect: e}
	}
}

// advanceLink reports false if there is nothing to read, send or deliver.
func (a *applier) advanceLink() bool {
	l := a.link()
	steps := [...]func() bool{a.deliver, a.advanceRequest, a.advanceInspection, a.deliver, func() bool {
		return l.followed && l.changed && a.read()
	}}
	first := a.w.rand.IntN(len(steps))
	for i := range steps {
		if steps[(first+i)%len(steps)]() {
			return true
		}
	}
	return false
}

func (a *applier) deliver() bool {
	l := a.link()
	if len(l.inputs) == 0 {
		return false
	}
	in := l.inputs[0]
	l.inputs = l.inputs[1:]
	a.w.step(in)
	return true
}

// read reports false if it failed.
func (a *applier) read() bool {
	l := a.link()
	if l.changed = a.w.chance(a.w.applierFaults); l.changed {
		l.inputs = append(l.inputs, model.Observed{Applier: a.id, Err: errInjected})
		return false
	}
	in := model.Observed{Applier: a.id, State: a.state(), Targets: map[model.TargetID]*model.Obstacle{}}
	for _, t := range a.tenants {
		if !a.w.referee.targets[t].retired {
			in.Targets[t.id()] = nil
		}
	}
	l.inputs = append(l.inputs, in)
	return true
}

func (a *applier) advanceRequest() bool {
	r := a.link().request
	switch {
	case r == nil:
		return false
	case a.w.chance(a.w.applierFaults) || a.suspended || a.deleted:
		a.answer(model.AskUnanswered)
	case !r.sent:
		a.send(r)
	case r.Purpose != model.ToRefresh:
		return a.awaitRun(r)
	case a.fetches == r.fetches:
		return false
	case a.fetchFailure != "":
		a.answer(model.AskFailed)
	default:
		a.answer(model.AskDone)
	}
	return true
}

func (a *applier) send(r *request) {
	r.sent, r.fetches, r.runs = true, a.fetches, len(a.runs)
	switch {
	case r.Purpose == model.ToRefresh:
		a.fetchDue = true
	case a.flux():
		a.due = true
	case a.run != nil || a.frozen || a.rolledBack || strconv.Itoa(a.history) != r.Completed:
		a.answer(model.AskBusy)
	default:
		a.begin(number(r.Commit))
		a.run.only, a.run.partial = r.Rewrite, r.Rewrite != nil
	}
}

// awaitRun takes a run that began after the request, but none of Flux's previous artifact.
func (a *applier) awaitRun(r *request) bool {
	for _, run := range a.runs[r.runs:] {
		switch {
		case !run.ended || a.flux() && run.commit != a.fetched && run.commit < number(r.Commit):
			continue
		case run.succeeded:
			a.answer(model.AskDone)
		default:
			a.answer(model.AskFailed)
		}
		return true
	}
	return false
}

func (a *applier) answer(outcome model.AskOutcome) {
	l := a.link()
	in := model.Answered{Applier: a.id, Job: l.request.Job, Outcome: outcome}
	if !a.read() {
		in.Outcome = model.AskUnanswered
	}
	if in.Outcome != model.AskDone {
		in.Err = errInjected
	}
	l.request, l.inputs = nil, append(l.inputs, in)
}

func (a *applier) advanceInspection() bool {
	l := a.link()
	i := l.inspection
	if i == nil {
		return false
	}
	in := model.Inspected{Applier: a.id, Job: i.Job}
	if !i.read {
		if i.read = a.read(); i.read {
			return true
		}
		in.Err = errInjected
	}
	l.inspection, l.inputs = nil, append(l.inputs, in)
	return true
}
