package mirror

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// editOverhead is what an edit costs besides its deltas.
const editOverhead = 400

func (m *Machine) edited(in model.Edited) {
	c := m.watched(in.Source)
	if c == nil {
		return
	}
	t, write := c.target, in.Edit
	c.passMarks(write.ResourceVersion, older)
	c.noteStray(write)
	if write.After != nil {
		delete(c.absent, write.ID)
	}
	if c.snapshot != nil {
		c.snapshot.since[write.ID] = write.After
	}
	ch := t.change(c, write.ID)
	for _, e := range ch.edits {
		if c.hasGap() && write.Before != nil && e.op == model.Update && len(e.paths(unseen)) > 0 {
			m.compareFields(e, write.Before, true) // it shows what the missed writes have left, and a list may come too late for that
		}
	}
	if m.repeats(ch, in) {
		ch.live = cmp.Or(write.After, ch.live)
	} else {
		ch.live = cmp.Or(write.After, write.Before)
		m.judge(ch, in)
	}
	if c.replaying {
		c.replayedTo = write.ResourceVersion
		if n := len(ch.edits); n > 0 {
			m.skipCovered(ch.edits[n-1])
		}
	}
	c.noteTime(write.After)
	c.err = nil // a replay may be the first sign that a stream works again
	m.advanceCursor(c, model.Position{Version: write.ResourceVersion, Lineage: in.Lineage})
}

// judge decides what a write means for its record: it is the applier's, it is
// an edit to commit, or it may be either and waits.
func (m *Machine) judge(ch *change, in model.Edited) {
	if writer, known := ch.collection.target.strangers[in.Edit.Manager]; known && in.Edit.Author.User == "" && in.Actor != model.Applier {
		in.Actor, in.Edit.Author = model.Stranger, writer // the webhook has missed this one of its writes
	}
	c, write, deletion := ch.collection, in.Edit, ch.deletion()
	in.Actor = ch.actorOf(in)
	unknown := in.Actor == model.Unknown && c.target.applier != nil
	// A deletion stays compared with what the person deleted, so a later creation is no update of that if the applier's state was another.
	if write.After == nil && in.Actor != model.Person && deletion != nil && deletion.unpushed() && deletion.Before != nil {
		deletion.spared = deletion.spared || write.Before == nil || !deletion.Before.SameContent(write.Before)
	}
	switch {
	case in.Actor == model.Applier:
		m.withhold(ch, write)
		m.forgetWriter(ch, write.Author) // it runs under that account
		if deletion != nil && deletion.mayBeForcedBy(write) {
			deletion.actor = model.Unknown
			m.doubt(deletion)
		}
	case in.Actor == model.Controller || in.Actor == model.Stranger:
		m.setAsideWrite(ch, in.Actor, write)
	case write.After == nil && unknown && deletion != nil && deletion.op == model.Delete && deletion.unpushed() && !deletion.proposed() && !c.target.recovery.pending:
		m.markOverwritten(ch, write) // what the applier brought back is gone again, and the branch is known to lack the deletion
		deletion.counted = false
	case write.After == nil:
		differs := ch.has(func(e *edit) bool { return !e.deletes() && (e.setAside() || e.undone() || e.op == model.Restate) })
		m.markOverwritten(ch, write)
		nameless := ch.last(func(e *edit) bool {
			return e.deletes() && (e.waitsAs(model.ReasonUnknownActor) || e.stage == model.StageUnconfirmed && e.ResourceVersion == "")
		})
		if nameless != nil && in.Actor == model.Person {
			m.end(nameless) // it may be this very one, which a list had found first
		}
		e := m.add(ch, model.Delete, in.Actor, write)
		e.spared = differs || c.snapshot != nil || c.owed // a snapshot may yet find a difference
		e.rival = write.Before != nil && c.target.applier.name().Rivals(write.Before)
		m.enter(e)
		m.inquire(e, in.Check, write.Before != nil)
	// Two kinds of write wait as possibly the applier's. One is an automatic update of an object that a person has
	// deleted, which would bring its document back. The other has no known author, and the apply of a commit or a Helm
	// upgrade could explain it.
	case (in.Actor != model.Person || actor.MayBeAutomatic(write)) && write.Before != nil && deletion != nil,
		unknown && (write.Trace.Helm || ch.mayExplain(write) || c.target.unexplained.aheadOf(c)):
		c.lastEdit = 0 // no trailer may span it
		m.noteApplierWrite(ch, write)
		m.doubt(m.add(ch, opOf(write), model.Unknown, write))
	case write.Before == nil && m.remake(ch, in):
	default:
		m.accept(m.add(ch, opOf(write), in.Actor, write))
	}
}

// accept sends a person's creation or update on its way, or has it wait if it may not belong in the folder as it is.
func (m *Machine) accept(e *edit) {
	blind := e.creates() && slices.ContainsFunc(e.earlier(), func(d *edit) bool {
		return d.op == model.Delete && d.contested && !d.doubted() && m.mayCancel(d)
	})
	m.cancelDeletions(e.change)
	switch e.replaceEarlier(); {
	case e.target().mismatched():
		m.doubt(e)
	case blind:
		m.conflict(e, madeAnewCause)
	default:
		m.enter(e)
		return
	}
	e.change.collection.lastEdit = 0 // no trailer may span it
}

// actorOf settles an unknown actor, where the record tells more than the write alone.
func (ch *change) actorOf(in model.Edited) model.Actor {
	switch writer := in.Edit.Trace.Writer; {
	case in.Actor != model.Unknown || ch.collection.target.applier == nil:
	case writer == object.ByEither && ch.collection.target.keepsLive() && ch.onlyPutsBack(in.Edit):
		return model.Applier // an apply that is amended to remove a field leaves no trace
	case writer == object.ByEither && !in.Edit.Trace.Helm && !ch.mayBeApply(in.Edit.After):
		return model.Person
	case writer == object.ByApplier && (ch.deletion() != nil || ch.wouldUndo(in.Edit)):
		return model.Applier // it runs under a person's name
	}
	return in.Actor
}

// opOf returns the operation of a write that is not a deletion.
func opOf(write object.Edit) model.Op {
	if write.Before == nil {
		return model.Create
	}
	return model.Update
}

// enter starts an edit on its way. Every one enters the hold, so that it cannot
// overtake an earlier one. With an open gate it leaves again in the same step.
func (m *Machine) enter(e *edit) {
	c := e.change.collection
	e.charge()
	e.follows, c.lastEdit = c.lastEdit, e.seq
	e.change.repair.attempts = 0
	m.hold(e)
	m.offerToSaves(e)
}

// charge counts the edit against the byte limit.
func (e *edit) charge() {
	size := editOverhead
	for _, f := range e.fields {
		size += f.Size()
	}
	if e.op == model.Create || e.ID.IsSecret() { // these are never pared for their age
		size += e.Before.Size() + e.After.Size()
	}
	e.target().bytes += int64(size) - e.size
	e.size = int64(size)
}

// wouldUndo reports whether a write takes back something that is wanted.
func (ch *change) wouldUndo(write object.Edit) bool {
	held, holds := write.Before.Holds(), write.After.Holds()
	return ch.has(func(e *edit) bool {
		return e.wanted() && slices.ContainsFunc(e.fields, func(f field) bool { return f.state == live && held(f.Delta) && !holds(f.Delta) })
	})
}

// onlyPutsBack reports whether an update does nothing but restore what pending edits want.
func (ch *change) onlyPutsBack(write object.Edit) bool {
	holds := write.After.Holds()
	return write.Before != nil && len(write.Deltas) > 0 && !slices.ContainsFunc(write.Deltas, func(d object.Delta) bool {
		restored := func(f field) bool {
			return f.state == overwritten && f.Replaces(d) && len(f.Path) > 0 && holds(f.Delta)
		}
		return !ch.has(func(e *edit) bool { return e.wanted() && e.unpushed() && slices.ContainsFunc(e.fields, restored) })
	})
}

// mayBeApply reports whether a write that managedFields attribute to nobody may be the applier's. An apply updates the
// applier's time in managedFields, so it was none if that time is older than an earlier write.
func (ch *change) mayBeApply(after *object.Object) bool {
	since := ch.collection.serverTime
	for _, e := range ch.edits {
		if e.Trace.Time.After(since) {
			since = e.Trace.Time
		}
	}
	return ch.collection.target.applier.id.MayHaveWritten(after, since)
}

func (c *collection) noteTime(states ...*object.Object) {
	for _, o := range states {
		if o == nil || c.target.applier == nil {
			return
		}
		if at := o.LastWritten(); at.After(c.serverTime) {
			c.serverTime = at
		}
	}
}

// mayExplain reports whether the apply of a commit that lacks one of the record's edits may have made a write.
// A side branch may still have edits that the record has forgotten.
func (ch *change) mayExplain(write object.Edit) bool {
	return ch.collection.target.leftIn(ch.id) != nil || ch.has(func(e *edit) bool {
		return e.stage != stageEnded && slices.ContainsFunc(e.fields, func(f field) bool { return slices.ContainsFunc(write.Deltas, f.Touches) })
	})
}

// withhold records and reports a write of the applier, which is never mirrored.
func (m *Machine) withhold(ch *change, write object.Edit) {
	reason := model.SuspectApplied
	if m.noteApplierWrite(ch, write) {
		reason = model.SuspectOverwrite
	}
	m.emit(model.Withheld{Target: ch.collection.target.id, Object: ch.id, Reason: reason})
}

// noteApplierWrite reports whether the write undid something that is wanted.
func (m *Machine) noteApplierWrite(ch *change, write object.Edit) bool {
	c, t := ch.collection, ch.collection.target
	undid := m.markOverwritten(ch, write)
	ch.mixedAt = 0
	if write.Before == nil {
		ch.remadeAt = m.next()
	}
	if e := ch.deletion(); e != nil && write.After != nil && (e.stage == model.StageUnconfirmed || e.op == model.Sweep && m.mayCancel(e)) {
		m.foundBack(e)
	}
	// No record has what a snapshot committed, so this write may have undone that.
	c.appliedAt = m.next()
	if a := t.applier; a != nil && a.snapshotAt > a.applied.at {
		a.aheadAt, a.undid = max(a.aheadAt, a.snapshotAt), true
	}
	if c.diverged() && c.diverges(ch.id) {
		m.remeasure(t)
	}
	return undid
}

func (m *Machine) progressed(in model.Progressed) {
	if c := m.watched(in.Source); c != nil && c.seen != in.Position {
		m.advanceCursor(c, in.Position)
	}
}

func (m *Machine) advanceCursor(c *collection, to model.Position) {
	c.seen = to
	m.touchJournal(c.target)
}
