package mirror

import (
	"slices"

	"backflow.dev/backflow/internal/model"
)

// An edit is normally written as it was made, even if a later one has replaced it, so that each gets
// its commit. That is only safe while Git has nothing newer, and the later edit is sure to follow. Neither
// holds for an edit that comes late: one that has waited, or is from before a restart.

// mayBeOvertaken reports whether the branch may have got the edit, or a newer one, before this
// process started, although no trailer names it. None names an edit that changed nothing, or one
// that a snapshot made up for.
func (e *edit) mayBeOvertaken() bool {
	t, c := e.target(), e.change.collection
	if e.proposed() {
		return false // the host tells how its pull request has ended
	}
	if t.recovery.opaque && (e.restored || notAfter(e.ResourceVersion, c.replayedTo)) {
		return true
	}
	return slices.ContainsFunc([]model.CollectionID{e.from, c.id}, func(id model.CollectionID) bool {
		// It is usual for later edits to pass a deletion. If the replay has brought
		// all of those, the record shows whether any was of the same object.
		last := t.recovery.coveredTo[id]
		return older(e.ResourceVersion, last) && (!e.deletes() || e.incomplete || !notAfter(last, c.replayedTo))
	})
}

// prepareLate keeps an edit that comes late from taking Git back, and reports whether it is still on its way.
func (m *Machine) prepareLate(e *edit) bool {
	overtaken := e.mayBeOvertaken()
	outdated := e.op == model.Create && e.incomplete
	// A replay that was cut short has not shown what became of it.
	notLive := len(e.paths(overwritten))+len(e.paths(unseen)) > 0 || e.change.collection.replaying && !e.deletes()
	retried := e.reason != "" || e.told != "" || e.rejectedAt != 0 || e.sent || e.wasListed()
	// What replaced it may never be committed: nobody watches the object, the applier
	// may have written it, or it is a deletion that has yet to be confirmed.
	sequelUnsure := e.change.collection.departed() || e.incomplete ||
		e.restored && e.change.has(func(other *edit) bool { return other.stage == model.StageUnconfirmed })
	switch {
	case e.approved():
		if overtaken && e.op == model.Update {
			m.leaveOutReplaced(e)
		}
	case overtaken && (outdated || notLive) && !e.deletedSince():
		m.conflict(e, "it is from before a restart and no longer live, and Git may have something newer")
	case overtaken || retried || sequelUnsure:
		m.leaveOutReplaced(e)
	}
	return e.onItsWay()
}

// leaveOutReplaced takes out of an edit what people have replaced since.
func (m *Machine) leaveOutReplaced(e *edit) {
	paths, rejected := e.paths(replaced), e.rejectedAt != 0 || e.reason == model.ReasonRejected
	switch {
	case e.deletedSince(), e.op == model.Create && e.existence() == replaced:
		m.end(e)
	case len(paths) == 0:
	case e.op == model.Update && rejected && e.reason != "" && !e.approved() && len(paths) == len(e.fields) && slices.ContainsFunc(e.later(), (*edit).revives):
		// It goes on waiting, untried, since the edit that makes the document must know to leave its values out.
		m.wait(e, e.reason, e.problem)
		m.git.rejected = without(m.git.rejected, e)
	case e.op == model.Update:
		m.forgetFields(e, func(f field) bool { return f.state == replaced })
	case e.op == model.Create && rejected && e.change.live != nil:
		// The host may have objected to a value that was taken back. A new document needs some value there.
		e.After = e.After.With(e.change.live.DeltasAt(nil, paths))
	}
}
