package mirror

import (
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// restore takes in the journal of a target that is new to the machine.
func (m *Machine) restore(t *target, j model.Journal) {
	t.recovery, t.knownUID = recovery{since: j.Since, recent: j.Recent, pending: j.Since != "" || len(j.Cursors)+len(j.Entries) > 0}, j.Applier
	for id, position := range j.Cursors {
		c := t.collectionFor(id)
		c.seen, c.journaled, c.replayedTo, c.replaying = position, position, position.Version, true
	}
	for id, agreement := range j.Agreements {
		c := t.collectionFor(id)
		c.agreement, c.unproven = agreement, maps.Clone(j.Unproven[id])
	}
	for _, r := range j.Removals {
		t.collectionFor(r.Collection).removed[r.Object] = r.At
	}
	if len(j.Agreements) > 0 {
		t.pinBase(j.Base, j.ForeignSinceBase)
	}
	if t.applier != nil && j.Since != "" {
		if clear(t.removals); !j.Unsettled {
			t.unexplained = nil
		}
		for _, id := range j.Prunable {
			t.removals[removalKey(id)] = newMilestone()
		}
	}
	for _, p := range j.Proposals {
		t.addProposal(p)
	}
	for _, entry := range j.Entries {
		if entry.Op == model.Delete && t.applier != nil && entry.Stage == model.StageQueued {
			t.removals[removalKey(entry.Object)] = newMilestone() // it may have been pushed since
		}
		m.restoreEntry(t.change(t.collectionFor(entry.Collection), entry.Object), entry)
	}
	t.journal.recent = nil // these are stored already
}

// writeOf returns what an entry holds of its write. One without values, as of a Secret, becomes a Restate.
func writeOf(entry model.Entry) (model.Op, object.Edit) {
	write := object.Edit{
		ResourceVersion: entry.Version, Author: entry.Author, Manager: entry.Manager, Deltas: entry.Deltas,
		Trace: object.Trace{Time: entry.Time, Entered: entry.Reason.IsRefusal()},
	}
	if entry.Op == model.Create && entry.Created != nil {
		// If that fails, the live state is written.
		write.After, _ = object.Decode(&object.Type{Group: entry.Object.Group, Kind: entry.Object.Kind}, entry.Created)
	}
	if entry.Op == model.Create && write.After == nil && entry.Stage != model.StagePushed || entry.Op == model.Update && len(write.Deltas) == 0 {
		return model.Restate, write
	}
	return entry.Op, write
}

func (m *Machine) restoreEntry(ch *change, entry model.Entry) {
	t, pushed := ch.collection.target, entry.Stage == model.StagePushed
	op, write := writeOf(entry)
	if pushed && op == model.Restate {
		return
	}
	e := m.add(ch, op, entry.Actor, write)
	e.stage, e.reason, e.problem = entry.Stage, entry.Reason, entry.Problem
	e.theirs, e.round, e.incomplete, e.remade, e.rival = entry.Theirs, entry.Round, entry.Incomplete, entry.Remade, entry.Rival
	e.arrived, e.previous, e.milestone = entry.Arrived, entry.Previous, *newMilestone()
	e.journaled, e.restored = true, true
	// A later edit may have been pushed too, and be in no record.
	e.contested, e.counted = entry.Contested || pushed, entry.Reason == model.ReasonRefused
	if entry.Reason == model.ReasonRejected {
		e.rejectedAt = e.seq
	}
	for _, i := range entry.Overwritten {
		if i < len(e.fields) {
			e.fields[i].state = overwritten
		}
	}
	if i := slices.IndexFunc(t.proposals, func(p *proposal) bool { return p.Branch == entry.Proposal }); i >= 0 {
		e.membership, e.save = membership{proposal: t.proposals[i], sent: true, proposedAt: entry.Proposed}, &save{Save: model.Save{Message: entry.Message}}
	} else if e.proposed() {
		e.stage = model.StageQueued
	}
	switch e.left = entry.Left; {
	case e.setAside():
		if t.checks[e] = true; e.actor == model.Stranger {
			t.noteStranger(e)
		}
	case e.onItsWay() && op == model.Sweep:
		e.stage = model.StageUnconfirmed
	case e.onItsWay():
		e.stage, t.journal.stored = model.StageStored, append(t.journal.stored, e)
		if e.reason == "" && !e.sent {
			e.charge()
		}
		// Only a replay can find the values of a Secret again.
		if c := ch.collection; op == model.Restate && e.ResourceVersion != "" && e.droppable() && older(e.previous.Version, c.seen.Version) {
			c.seen, c.replayedTo = e.previous, e.previous.Version
		}
	}
	if !e.doubted() {
		e.told = e.reason
	}
	switch {
	case e.setAside() && (e.doubted() || e.wasListed() && op != model.Restate):
		// It is nobody's word, and replaces nothing.
	case e.deletes() && e.actor == model.Unknown && e.wanted() && !pushed && !e.proposed():
		// The applier may have pruned it, which this process has yet to rule out.
		e.inquiry = &inquiry{reading: t.applier != nil, suspect: t.mayPruneAny(ch.collection)}
		e.conclude()
	default:
		e.replaceEarlier()
	}
}

func (m *Machine) reportUnrestored(e *edit, cause string) {
	reason := "its edit was pending at a restart, and could not be restored since " + cause + "; check the object, and make the edit again"
	m.count(e.target(), []*edit{e}, model.DropRefused, &model.Problem{Object: e.ID, Reason: reason})
}

const noValues = "the journal holds no values of a Secret"

// lostItsValues reports whether the edit is a Secret's from the journal, which the applier may have undone.
func (e *edit) lostItsValues(state *object.Object) bool {
	a := e.target().applier
	return e.op == model.Restate && e.ResourceVersion != "" && !e.doubted() &&
		a != nil && state != nil && e.ResourceVersion != state.ResourceVersion && a.id.Wrote(state)
}

// resumeStored puts the edits from the journal on their way, once their objects
// have been listed and it is known which of them the branch has.
func (m *Machine) resumeStored(t *target) {
	if len(t.journal.stored) == 0 || t.recovery.pending {
		return
	}
	for _, e := range extract(&t.journal.stored, func(e *edit) bool {
		c := e.change.collection
		return e.stage != model.StageStored || c.watching && c.objectType != nil || c.departed() && !t.holding()
	}) {
		// The edit goes ahead without the replay, which could then only bring older ones.
		if c := e.change.collection; c.departed() && older(c.seen.Version, e.ResourceVersion) {
			c.seen, c.replaying = model.Position{}, false
		}
		switch state := e.change.live; {
		case e.stage != model.StageStored:
		case !e.writable() && e.change.collection.departed():
			m.wait(e, model.ReasonRefused, model.Problem{Object: e.ID, Reason: "the target does not mirror its collection just now; restore that in spec.collections"})
		case !e.writable():
			if !e.deletedSince() {
				m.reportUnrestored(e, "the object is gone, or no longer mirrored")
			}
			for _, earlier := range e.earlier() {
				if earlier.op == model.Create && earlier.unpushed() {
					m.yield(earlier, e) // or Git would be left with the object as it was first made
				}
			}
			m.end(e)
		case e.op == model.Restate && e.ResourceVersion != "" && e.ResourceVersion != state.ResourceVersion:
			if e.lostItsValues(state) {
				m.reportUnrestored(e, noValues)
			}
			e.Author = object.Author{} // somebody has written it since
			m.hold(e)
		default:
			m.hold(e)
		}
	}
}
