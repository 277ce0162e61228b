package mirror

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// field is one delta of an edit. A creation or a deletion begins with that of the object's existence.
type field struct {
	object.Delta
	state fieldState
	// replacedBy is the seq of the edit that replaced it, if one did.
	replacedBy uint64
}

// fieldState says whether the cluster still has what an edit made of a field.
type fieldState uint8

const (
	live        fieldState = iota
	overwritten            // by the applier
	replaced               // by a person
	unseen                 // it is not known until the object is listed, or a controller has replaced it
)

// existence returns the state of the first field of a creation or a deletion.
func (e *edit) existence() fieldState { return e.fields[0].state }

// isLive reports whether the cluster has anything of the edit.
func (e *edit) isLive() bool {
	fields := e.fields
	if e.op != model.Update && len(fields) > 1 && fields[0].state == live {
		fields = fields[1:] // that the object exists says nothing of its content
	}
	return slices.ContainsFunc(fields, func(f field) bool { return f.state == live })
}

// undone reports whether the cluster needs an apply for the edit's sake: most often
// because the applier has taken back something that is wanted.
func (e *edit) undone() bool {
	if e.proposed() && (e.op != model.Update || e.lapsed || !e.target().keepsLive()) {
		return false // only an amended apply could put it back
	}
	return e.keptAgainstRevert() || e.wanted() && e.stage != model.StageUnconfirmed && (!e.contested || e.applied == 0) &&
		slices.ContainsFunc(e.fields, func(f field) bool { return f.state == overwritten })
}

func (e *edit) deltas() []object.Delta {
	var deltas []object.Delta
	for _, f := range e.fields {
		if len(f.Path) > 0 {
			deltas = append(deltas, f.Delta)
		}
	}
	return deltas
}

func (e *edit) paths(state fieldState) (paths []object.Path) {
	for _, f := range e.fields {
		if f.state == state {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// replaceEarlier marks the fields of earlier edits that a person's edit has replaced. Those are not put back.
func (e *edit) replaceEarlier() {
	if e.op == model.Restate || e.op == model.Create && e.remade {
		return // neither is written over the fields that other edits have
	}
	holds := e.After.Holds()
	for _, earlier := range e.earlier() {
		for i := range earlier.fields {
			f := &earlier.fields[i]
			replaces := func(own field) bool {
				return own.Replaces(f.Delta) || f.state == live && e.After != nil && own.Touches(f.Delta) && !holds(f.Delta)
			}
			if f.state != replaced && (earlier.deletes() || slices.ContainsFunc(e.fields, replaces)) {
				f.state, f.replacedBy = replaced, e.seq
			}
		}
	}
}

// overwriteEarlier corrects the record when an edit that was taken for a person's may be the applier's after all. What
// the edit had replaced then counts as overwritten, and is put back.
func (e *edit) overwriteEarlier() {
	if e.deletes() && !e.isLive() { // the object is back
		e.restoreEarlier(e.change.live.Holds())
	}
	e.resetEarlier(overwritten, func(object.Delta) bool { return true })
}

// restoreEarlier marks as live again the fields that the edit had replaced, where they still hold.
func (e *edit) restoreEarlier(holds func(object.Delta) bool) { e.resetEarlier(live, holds) }

func (e *edit) resetEarlier(state fieldState, test func(object.Delta) bool) {
	for _, earlier := range e.earlier() {
		for i, f := range earlier.fields {
			if f.replacedBy == e.seq && test(f.Delta) {
				earlier.fields[i] = field{Delta: f.Delta, state: state}
			}
		}
	}
	e.reapplyLater()
}

// reapplyLater lets the later edits of people replace the fields that have just been reset.
func (e *edit) reapplyLater() {
	for _, later := range e.later() {
		if later.standsAsPersons() {
			later.replaceEarlier()
		}
	}
}

// markUnseen notes that an edit's fields may no longer be live, since the stream has missed some writes.
func (e *edit) markUnseen() {
	for i, f := range e.fields {
		if f.state == live && !e.deletes() {
			e.fields[i].state = unseen
		}
	}
}

// cancelRepair keeps an edit from being repaired.
func (e *edit) cancelRepair() {
	for i := range e.fields {
		e.fields[i].state = replaced
	}
}

// markTakenOver marks the fields that a controller's write has replaced. They are not put back, and no longer win
// against a change in Git.
func (ch *change) markTakenOver(holds func(object.Delta) bool) {
	for _, e := range ch.edits {
		for i, f := range e.fields {
			if f.state == live && !e.byController() && !holds(f.Delta) {
				e.fields[i].state = unseen
			}
		}
	}
}

// markOverwritten compares the record with a write that is not known to be a person's,
// and reports whether that undid something that is wanted.
func (m *Machine) markOverwritten(ch *change, write object.Edit) (undid bool) {
	held, holds := write.Before.Holds(), write.After.Holds()
	for _, e := range ch.edits {
		for i := range e.fields {
			switch f := &e.fields[i]; {
			case f.state == replaced:
			case holds(f.Delta):
				if f.state == overwritten && e.proposed() {
					ch.repair = repair{} // a long review may see several outages of the webhook
				}
				f.state = live
			case write.Before == nil && len(f.Path) > 0 && ch.setByOther(write.After, f.Path):
				f.state = replaced // to a replay, a person's update of an applied object may look like the applier's creation
			case write.Before == nil || write.After == nil || e.setAside() || held(f.Delta):
				// A value that was gone before is the doing of an ignored writer.
				f.state, undid = overwritten, undid || e.wanted()
				if e.proposed() && e.contested {
					e.proposal.Stale = true // it has the last word against Git only while it is live
				}
			}
		}
		if ch.id.IsSecret() {
			e.dropStates() // a Secret is replaced whole, so it must be written with what the applier brought
		}
	}
	if undid {
		ch.repair.overwrittenAt, ch.repair.done = m.next(), false
	}
	return undid
}

// setByOther reports whether the value at a path has a field manager, and that is not the applier.
func (ch *change) setByOther(state *object.Object, path object.Path) bool {
	a := ch.collection.target.applier
	return a != nil && state != nil && len(state.Managers(path)) > 0 && !a.id.Owns(state, path)
}
