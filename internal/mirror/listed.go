package mirror

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// compareRecords brings the records up to date with a list, for the writes that a gap in the stream hid.
func (m *Machine) compareRecords(c *collection, in model.Listed) {
	t := c.target
	if len(t.changes) == 0 {
		return
	}
	listed := index(in.Contents)
	for _, id := range sortedIDs(t.changes) {
		ch := t.changes[id]
		state, exists := listed[id]
		// It goes by object, since a changed spec may have moved one to another collection.
		if ch.collection.id != c.id && (!exists || !ch.collection.departed()) {
			continue
		}
		t.change(c, id)
		for _, e := range ch.edits {
			switch {
			case e.stage == stageEnded:
			case e.stage == model.StageUnconfirmed && e.previous.Lineage != "" && e.previous.Lineage != in.Position.Lineage:
				m.end(e) // it may have gone with its namespace or its type
			default:
				m.compareEdit(e, state, exists)
			}
		}
		if state != nil {
			m.settleReplaced(ch, state)
		}
		for _, e := range ch.edits {
			if e.deletes() {
				e.spared = e.spared || state != nil && e.keepsSnapshotsOff()
			} else {
				e.spared = state != nil && e.unpushed() && (e.byPerson() || e.existence() == replaced) && e.stage != model.StageDiscarded
			}
			e.incomplete = e.incomplete || state != nil && e.needsAnotherSnapshot(state)
		}
		ch.live, ch.listedAfter = cmp.Or(state, ch.live), c.appliedBefore
	}
}

// needsAnotherSnapshot reports whether a listed state has something, among
// what the snapshot leaves to this edit, that no edit of the record will write.
func (e *edit) needsAnotherSnapshot(state *object.Object) bool {
	writtenWhole := e.After != nil && (e.op == model.Create || e.ID.IsSecret())
	switch {
	case !e.unpushed() || !e.byPerson() || e.deletes():
		return false
	case e.deletedSince():
		last := e.change.last(func(later *edit) bool { return later.standsAsPersons() && (later.deletes() || later.creates()) })
		return last.deletes() && last.existence() == replaced // the object was made anew in the gap
	case writtenWhole && (e.op == model.Create && e.existence() == replaced || !e.leadsTo(state, (*edit).unpushed)):
		return true
	}
	later := deltasOf(e.later(), (*edit).unpushed)
	return slices.ContainsFunc(e.fields, func(f field) bool { return f.state == replaced && !slices.ContainsFunc(later, f.Touches) })
}

// compareFields sets the states of an edit's fields from a list, and reports whether a person has replaced any unseen.
// The state is nil for an object that is gone, or exists and is not mirrored.
func (m *Machine) compareFields(e *edit, state *object.Object, exists bool) (overtaken bool) {
	ch, a, holds := e.change, e.target().applier, state.Holds()
	// The stream has then shown every write, and who made it.
	unchanged := func(path object.Path) bool {
		if state == nil || ch.live == nil {
			return false
		}
		return ch.live.SameContent(state) && (e.setAside() || !ch.collection.owed) ||
			e.setAside() && len(path) > 0 && holds(ch.live.DeltasAt(nil, []object.Path{path})[0])
	}
	for i := range e.fields {
		switch f := &e.fields[i]; {
		case f.state == replaced:
		case exists && state == nil && !e.deletes():
			f.state = unseen
		case holds(f.Delta) && (state != nil || !exists):
			f.state = live
		case !exists && (f.state == overwritten || a != nil && e.op == model.Update):
			f.state = overwritten // its deletion is known, or may be the applier's
		case f.state == overwritten && unchanged(f.Path):
		case e.stage == model.StageWaiting && e.ResourceVersion == model.LostVersion:
			f.state = overwritten // the cluster is restored or another, so no person need have taken it back
		case state != nil && a != nil && actor.Undid(a.id, state, f.Delta, e.Trace.Time):
			if f.state == live {
				ch.repair.overwrittenAt, ch.repair.done = m.counter, false
				e.incomplete = e.incomplete || e.deletes() && e.unpushed() // a person may have made the object anew
			}
			f.state = overwritten
		default:
			f.state, overtaken = replaced, true
		}
	}
	return overtaken
}

// changedUnseen reports whether a listed state has something that the record does not know of. The edit must be of a
// whole object.
func (e *edit) changedUnseen(state *object.Object) bool {
	switch ch := e.change; {
	case ch.live != nil && ch.live.SameContent(state), e.deletedSince():
		return false
	case e.After == nil:
		return older(e.previous.Version, state.ResourceVersion)
	}
	return !e.leadsTo(state, anyEdit)
}

// compareEdit ends or sets aside an edit that a list shows to be out of date.
func (m *Machine) compareEdit(e *edit, state *object.Object, exists bool) {
	switch overtaken := m.compareFields(e, state, exists); {
	case state != nil && e.stage == model.StageDiscarded && e.keepsObjectOut() && e.changedUnseen(state):
		e.setWrite(model.Restate, object.Edit{})
		m.conflict(e, "the object was discarded as a whole, and has changed since")
	case e.stage == model.StageWaiting && e.lostItsValues(state):
		m.reportUnrestored(e, noValues)
		m.end(e)
	case !overtaken || !e.unpushed():
	case e.deletes():
		m.end(e) // a person has made the object anew
	case e.op == model.Create && !exists && (e.onItsWay() || e.waitsAs(model.ReasonRejected)) && !slices.ContainsFunc(e.later(), (*edit).deletes):
		m.conflict(e, "the object has vanished, and somebody may have deleted it")
	case e.op == model.Update && e.byController() && state != nil:
		m.followUnseen(e, state)
	}
}

// settleReplaced is for the updates that stay out of Git for now, and so keep snapshots off their fields. Where what
// has replaced such a field is in no record, since it was dropped or made in a gap, the object's latest state decides.
// Either the field is still live, or it is left to a snapshot. It reports whether any was left to one.
func (m *Machine) settleReplaced(ch *change, state *object.Object) (left bool) {
	holds := state.Holds()
	for _, e := range slices.Backward(ch.edits) {
		if e.op != model.Update || !e.setAside() && !e.proposed() {
			continue
		}
		lost := func(f field) bool {
			return f.state == replaced && !slices.ContainsFunc(e.later(), func(later *edit) bool {
				return later.stage != stageEnded && slices.ContainsFunc(later.fields, func(own field) bool { return own.Touches(f.Delta) })
			})
		}
		for i, f := range e.fields {
			if lost(f) && holds(f.Delta) && !e.byController() { // a person may adopt a controller's value
				e.fields[i] = field{Delta: f.Delta, state: live}
			}
		}
		if slices.ContainsFunc(e.fields, lost) {
			m.forgetFields(e, lost)
			left = true
		}
	}
	return left
}
