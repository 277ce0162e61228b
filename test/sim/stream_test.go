package sim

import (
	"errors"

	"backflow.dev/backflow/internal/model"
)

var errInjected = errors.New("injected")

// stream follows one collection, and queues its inputs in order.
type stream struct {
	open       bool
	source     model.Source
	generation model.Generation
	// version is how far it has read, or before its first list where it replays from.
	version int
	// started is set by the first list, and synced while no other is needed.
	started, synced bool
	wantsSnapshot   bool
	inputs          []model.Input
}

func (s *stream) send(in model.Input) { s.inputs = append(s.inputs, in) }

func (w *world) working(s slot) bool { return w.streams[s].synced && !w.failing[s] }

func (w *world) watch(e model.Watch) {
	s := slotOf(e.Collection)
	if w.streams[s].open {
		violate("%v is watched twice", e.Source)
	}
	w.streams[s] = stream{open: true, source: e.Source, generation: e.Generation, version: number(e.From.Version)}
	if w.failing[s] {
		w.streams[s].send(model.StreamHealth{Source: e.Source, Err: errInjected})
	}
}

func (w *world) streamOf(source model.Source) *stream {
	st := &w.streams[slotOf(source.Collection)]
	if !st.open || st.source != source {
		violate("%v is not being watched", source)
	}
	return st
}

func (w *world) takeSnapshot(e model.TakeSnapshot) {
	st := w.streamOf(e.Source)
	st.generation, st.wantsSnapshot = e.Generation, true
	if s := slotOf(e.Collection); w.working(s) {
		st.send(w.snapshot(s))
	}
}

func (w *world) snapshot(s slot) model.Listed {
	st := &w.streams[s]
	st.wantsSnapshot = false
	return model.Listed{
		Source: st.source, Generation: st.generation,
		Position: position(st.version), Contents: w.cluster.contents(s, st.version),
	}
}

// follow lets a working stream catch up with the cluster.
func (w *world) follow(s slot) {
	if w.working(s) {
		w.sendEdits(s, false)
	}
}

// sendEdits queues the edits after the stream's version. If blind, the stream
// does not know the states that they began from.
func (w *world) sendEdits(s slot, blind bool) {
	st := &w.streams[s]
	for v := st.version + 1; v <= w.cluster.version(); v++ {
		e := w.cluster.events[v]
		if e.thing.slot() != s {
			continue
		}
		if edit, ok := w.edit(v, blind && e.before.version <= st.version); ok {
			st.send(model.Edited{Source: st.source, Edit: edit})
		}
	}
	st.version = w.cluster.version()
}

// list ends a stream's first list, with its replay, or a later one.
func (w *world) list(s slot) {
	st := &w.streams[s]
	replays := !st.started && st.version > 0 && st.version >= w.cluster.compacted
	blind := replays && w.chance(25)
	if !st.started {
		w.oracle.resumed(s, st.version, replays)
	}
	if !st.started && w.referee != nil {
		w.referee.resumed(s, replays && !blind)
	}
	if replays {
		w.sendEdits(s, blind)
	}
	// A server may still list an old version that it can no longer watch from.
	from, compares := st.version, st.started || st.version > 0 && w.chance(25)
	st.version, st.started, st.synced = w.cluster.version(), true, true
	listed := w.snapshot(s)
	if compares {
		listed.Vanished = w.cluster.vanished(s, from)
	}
	st.send(listed)
}

// advanceStream delivers a stream's next input, or else lets it work.
func (w *world) advanceStream(s slot) bool {
	st := &w.streams[s]
	if len(st.inputs) == 0 {
		if st.open && !st.synced && !w.failing[s] {
			w.list(s)
			return true
		}
		if w.follow(s); len(st.inputs) == 0 {
			return false
		}
	}
	in := st.inputs[0]
	st.inputs = st.inputs[1:]
	w.step(in)
	return true
}

func (w *world) bookmark() {
	if s := w.someSlot(); w.working(s) {
		w.follow(s)
		w.streams[s].send(model.Progressed{Source: w.streams[s].source, Position: position(w.streams[s].version)})
	}
}

func (w *world) expireWatch() {
	if st := &w.streams[w.someSlot()]; st.synced {
		st.synced = false
		st.send(model.Relisting{Source: st.source})
	}
}

func (w *world) toggleFailure() {
	s := w.someSlot()
	w.setFailing(s, !w.failing[s])
}

func (w *world) setFailing(s slot, failing bool) {
	st, was := &w.streams[s], w.failing[s]
	w.failing[s] = failing
	switch {
	case !st.open || was == failing:
	case failing:
		st.send(model.StreamHealth{Source: st.source, Err: errInjected})
	case st.synced:
		st.send(model.StreamHealth{Source: st.source})
		if st.wantsSnapshot {
			st.send(w.snapshot(s))
		}
	}
}

// overflow empties a stream's queue as a full one does: the edits past some
// point are only counted, and their report comes after everything else.
func (w *world) overflow() {
	st := &w.streams[w.someSlot()]
	if len(st.inputs) == 0 {
		return
	}
	inputs, room := st.inputs, w.rand.IntN(len(st.inputs))
	st.inputs = nil
	lost := model.Overflowed{Source: st.source}
	for i, in := range inputs {
		edited, isEdit := in.(model.Edited)
		if !isEdit || i < room {
			w.step(in)
			continue
		}
		lost.Edits++
		if edit := edited.Edit; edit.After == nil {
			lost.Deletions = append(lost.Deletions, model.Deletion{Object: edit.ID, Version: edit.ResourceVersion})
		}
	}
	if lost.Edits > 0 {
		w.step(lost)
	}
}
