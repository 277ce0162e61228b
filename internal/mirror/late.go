package mirror

import (
	"slices"

	"backflow.dev/backflow/internal/model"
)

// An edit is normally written as it was made, also if a later one has replaced it, so that each gets
// its commit. That is only safe while Git has nothing newer, and the later one is sure to follow.

// mayBeOvertaken reports whether the branch may have had the edit at the start, or something newer, though no trailer says so.
// None names an edit that changed nothing, or one that a snapshot made up for. Later edits may well pass a deletion,
// and a replay that got as far as the trailers has shown whether any was of its object.
func (e *edit) mayBeOvertaken() bool {
	t, c := e.target(), e.change.collection
	if t.recovery.opaque && (e.restored || notAfter(e.ResourceVersion, c.replayedTo)) {
		return true
	}
	return slices.ContainsFunc([]model.CollectionID{e.from, c.id}, func(id model.CollectionID) bool {
		last := t.recovery.coveredTo[id]
		return older(e.ResourceVersion, last) && (!e.deletes() || !notAfter(last, c.replayedTo))
	})
}

// keepsItsTurn takes out of an edit that comes late what could take Git back, and reports whether it is still on its way.
func (m *Machine) keepsItsTurn(e *edit) bool {
	overtaken, applier := e.mayBeOvertaken(), e.target().applier != nil
	switch stale := e.op == model.Create && e.incomplete; {
	case overtaken && stale && !applier:
		m.end(e)
	case overtaken && !e.outlived() && (stale || len(e.paths(overwritten))+len(e.paths(unseen)) > 0):
		m.wait(e, model.ReasonConflict, model.Problem{})
	case overtaken, e.reason != "", e.rejectedAt != 0, e.incomplete && applier, e.change.collection.departed():
		m.keepLastWords(e)
	}
	return e.onItsWay()
}

// keepLastWords takes out of an edit what people have replaced.
func (m *Machine) keepLastWords(e *edit) {
	switch {
	case e.outlived(), e.op == model.Create && e.fields[0].state == replaced:
		m.end(e)
	case e.op == model.Update && len(e.paths(replaced)) > 0:
		m.forgetFields(e, func(f field) bool { return f.state == replaced })
	case e.op == model.Create && (e.rejectedAt != 0 || e.reason == model.ReasonRejected) && e.change.live != nil && len(e.paths(replaced)) > 0:
		e.After = e.After.With(e.change.live.DeltasAt(nil, e.paths(replaced)))
	}
}
