package mirror

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/model"
)

// maxLost bounds the pushes remembered as perhaps still on their way.
const maxLost = 16

// lostPush is a push whose answer was lost. A server may still complete it until
// the branch has moved.
type lostPush struct {
	*flight
	// overtaken is set once a later push has succeeded without a commit, because Git already had
	// all of its edits. needless has copies of those. If this push lands after all, it may
	// undo them, and they are written again.
	overtaken bool
	needless  []edit
}

// mayBePushing reports whether the edit may reach the branch whatever the machine does.
// A host that rejects it will not complete a lost push with it either.
func (g *gitState) mayBePushing(e *edit) bool {
	return slices.Contains(g.flight.edits(), e) || e.reason != model.ReasonRejected && slices.ContainsFunc(g.lost, func(p *lostPush) bool { return slices.Contains(p.edits(), e) })
}

// unanswered returns the edits of the pushes whose outcome is not known.
func (g *gitState) unanswered() []*edit {
	edits := g.flight.edits()
	for _, p := range g.lost {
		if p.flight != g.flight {
			edits = append(edits, p.edits()...)
		}
	}
	return edits
}

// resolveLost settles a push whose answer was lost if the branch contains
// it, and puts the rest back in line.
func (m *Machine) resolveLost(in model.Fetched) {
	g := &m.git
	m.requeueFlight()
	if i := slices.IndexFunc(g.lost, func(p *lostPush) bool { return p.result.Head == in.Landed }); i >= 0 {
		p := g.lost[i]
		m.land(p.flight)
		for w, v := range p.writes() {
			if p.overtaken {
				w.collection.owe()
			}
			if t := w.collection.target; v.Changed && p.proposal == nil && t.folder == folderMissing {
				t.folder = folderUnknown // if the fetch finds none, it has gone missing again
			}
		}
		for _, e := range p.needless {
			m.repeat(e)
		}
	}
	g.lost = slices.DeleteFunc(g.lost, func(p *lostPush) bool { return p.base != in.Head })
}

// overtakeLost updates the lost pushes after a later one was accepted, and must run before that one is settled. If it
// made no commit, the server may still complete an earlier push.
func (m *Machine) overtakeLost(f *flight) {
	if f.result.Head != f.base {
		m.git.lost = nil
	}
	for _, p := range m.git.lost {
		p.overtaken = true
		own := p.edits()
		for w, v := range f.writes() {
			for _, e := range w.edits {
				if e.stage == model.StageQueued && v.Taken() && !slices.Contains(own, e) {
					kept := *e
					kept.fields = slices.Clone(e.fields)
					p.needless = append(p.needless, kept)
				}
			}
		}
	}
}

// repeat puts a copy of an edit on its way, in the place of the original.
func (m *Machine) repeat(e edit) {
	t, was := e.target(), e.change
	if m.target(t.id) != t {
		return
	}
	ch := t.change(was.collection, e.ID)
	ch.live = cmp.Or(ch.live, was.live)
	e.change, e.stage, e.size, e.save, e.counted = ch, stageEnded, 0, nil, false
	if i, found := slices.BinarySearchFunc(ch.edits, &e, bySeq); found {
		e.fields, ch.edits[i] = ch.edits[i].fields, &e
	} else {
		ch.edits = slices.Insert(ch.edits, i, &e)
		e.markUnseen()
	}
	m.hold(&e)
	m.leaveOutReplaced(&e)
}
