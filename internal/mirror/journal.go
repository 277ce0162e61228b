package mirror

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	// ripeAge is how long an edit is pending before it is stored and shown.
	ripeAge = 5 * time.Second
	// The journal is written soon when its entries have changed, and rarely when only a cursor has moved.
	journalSoon   = time.Second
	journalRarely = time.Minute
)

type journalState struct {
	// young edits may yet become ripe, and stored ones have come from the journal. Both are oldest first.
	young, stored  []*edit
	savedAt, dueAt time.Time
	// unsettled is what the last journal said. While it does, a restart doubts every edit that it replays.
	unsettled bool
}

func (m *Machine) ripe(e *edit) bool { return e.restored || !e.arrived.Add(ripeAge).After(m.now) }

func (m *Machine) touchJournal(t *target) {
	t.journal.dueAt = earliest(t.journal.dueAt, m.now.Add(journalRarely))
}

func (m *Machine) hurryJournal(t *target) {
	t.journal.dueAt = earliest(t.journal.dueAt, t.journal.savedAt.Add(journalSoon))
}

// ripen has the edits stored that have been pending for long enough. From then on each keeps only its deltas.
func (m *Machine) ripen(t *target) {
	for j := &t.journal; len(j.young) > 0 && (!j.young[0].unpushed() || m.ripe(j.young[0])); j.young[0], j.young = nil, j.young[1:] {
		if e := j.young[0]; e.unpushed() {
			if m.hurryJournal(t); !e.ID.IsSecret() {
				e.pare()
			}
		}
	}
}

// journalDue is zero if there is nothing to save.
func (t *target) journalDue() time.Time {
	switch j := &t.journal; {
	case t.removed:
		return time.Time{} // by now it may be another branch's to write
	case j.unsettled && t.unexplained == nil && t.recovered():
		return j.savedAt.Add(journalSoon)
	default:
		return j.dueAt
	}
}

func (m *Machine) saveJournal(t *target) {
	j := &t.journal
	if m.git.head != "" && t.recovered() {
		t.recovery.since = m.git.head
	}
	saved := model.Journal{
		Cursors: map[model.CollectionID]model.Position{}, Since: t.recovery.since,
		Applier: t.knownUID, Prunable: sortedIDs(t.removals), Unsettled: t.unexplained != nil,
	}
	// The next start could not tell if a force-push took away the commits after Since.
	if t.applier != nil && m.git.head != "" && saved.Since != m.git.head {
		saved.Prunable, saved.Unsettled = []object.ID{{}}, true
	}
	j.savedAt, j.dueAt, j.unsettled = m.now, time.Time{}, saved.Unsettled
	for _, c := range slices.AppendSeq(slices.Clone(t.collections), maps.Values(t.away)) {
		if c.seen.Version != "" {
			saved.Cursors[c.id] = c.seen
		}
	}
	for _, e := range t.edits(func(e *edit) bool { return e.stage != stageEnded }) {
		c := e.change.collection
		// Only a replay can find the values of a Secret again.
		if e.ID.IsSecret() && e.droppable() && !e.deletes() && older(e.previous.Version, saved.Cursors[c.id].Version) {
			saved.Cursors[c.id] = e.previous
		}
		saved.Entries = append(saved.Entries, m.entry(e))
	}
	m.emit(model.SaveJournal{Target: t.id, Journal: saved})
}

func (m *Machine) entry(e *edit) model.Entry {
	entry := model.Entry{
		Collection: e.change.collection.id, Object: e.ID, Op: e.op, Version: e.ResourceVersion, Previous: e.previous,
		Actor: e.actor, Author: e.Author, Manager: e.Manager, Arrived: e.arrived, Time: e.Trace.Time,
		Stage: e.stage, Reason: e.reason, Problem: e.problem, Contested: e.contested,
	}
	switch {
	case e.onItsWay() && e.inquiry != nil && e.inquiry.check != 0:
		entry.Stage = model.StageUnconfirmed
	case e.stage == model.StageWaiting && slices.Contains(m.git.rejected, e):
		entry.Stage = model.StageQueued // it is still being tried
	}
	if !e.ID.IsSecret() {
		if entry.Deltas = e.deltas(); e.op == model.Create && e.After != nil {
			entry.Created = e.After.JSON()
		}
		for i, f := range e.fields {
			if f.state == overwritten {
				entry.Overwritten = append(entry.Overwritten, i)
			}
		}
	}
	return entry
}

// restore takes in the journal of a target that is new to the machine.
func (m *Machine) restore(t *target, j model.Journal) {
	t.recovery, t.knownUID = recovery{since: j.Since, pending: len(j.Cursors)+len(j.Entries) > 0}, j.Applier
	for id, position := range j.Cursors {
		c := t.collectionFor(id)
		c.seen, c.replayedTo, c.replaying = position, position.Version, true
	}
	if t.applier != nil && j.Since != "" {
		if clear(t.removals); !j.Unsettled {
			t.unexplained = nil
		}
		for _, id := range j.Prunable {
			t.removals[removalKey(id)] = newMilestone()
		}
	}
	for _, entry := range j.Entries {
		if entry.Op == model.Delete && t.applier != nil && entry.Stage == model.StageQueued {
			t.removals[removalKey(entry.Object)] = newMilestone() // it may have been pushed since
		}
		m.restoreEntry(t.change(t.collectionFor(entry.Collection), entry.Object), entry)
	}
}

func (m *Machine) restoreEntry(ch *change, entry model.Entry) {
	t, op := ch.collection.target, entry.Op
	made := object.Edit{
		ResourceVersion: entry.Version, Author: entry.Author, Manager: entry.Manager, Deltas: entry.Deltas,
		Trace: object.Trace{Time: entry.Time, Entered: entry.Reason == model.ReasonRefused},
	}
	if op == model.Create && entry.Created != nil {
		made.After, _ = object.Decode(&object.Type{Group: ch.id.Group, Kind: ch.id.Kind}, entry.Created) // without it, the live state is written
	}
	pushed := entry.Stage == model.StagePushed
	if op == model.Create && made.After == nil && !pushed || op == model.Update && len(made.Deltas) == 0 {
		op = model.Restate
	}
	if pushed && op == model.Restate {
		return
	}
	e := m.add(ch, op, entry.Actor, made)
	e.arrived, e.previous, e.restored, e.contested = entry.Arrived, entry.Previous, true, entry.Contested || pushed
	e.reason, e.problem, e.milestone = entry.Reason, entry.Problem, *newMilestone()
	e.counted = entry.Reason == model.ReasonRefused
	for _, i := range entry.Overwritten {
		if i < len(e.fields) {
			e.fields[i].state = overwritten
		}
	}
	if e.stage = entry.Stage; e.onItsWay() && op == model.Sweep {
		e.stage = model.StageUnconfirmed
	} else if e.onItsWay() {
		e.stage, t.journal.stored = model.StageStored, append(t.journal.stored, e)
		if e.reason == "" {
			e.charge()
		}
	}
	if !e.doubted() {
		e.told = e.reason
	}
	if e.setAside() {
		t.checks[e] = true
	}
	switch {
	case e.setAside() && (e.doubted() || e.reason == model.ReasonDrift), !e.byPerson() && !e.deletes():
	case e.deletes() && e.actor == model.Unknown && e.wanted() && !pushed:
		e.inquiry = &inquiry{reading: t.applier != nil, suspect: t.mayPruneAny(ch.collection)}
		e.conclude()
	default:
		e.replaceEarlier()
	}
}

const unstoredReason = "its edit was pending at a restart, and could not be restored since %s; check the object, and make the edit again"

// resumeStored puts the edits from the journal on their way, once their objects
// have been listed and it is known which of them the branch has.
func (m *Machine) resumeStored(t *target) {
	if len(t.journal.stored) == 0 || t.recovery.pending {
		return
	}
	for _, e := range extract(&t.journal.stored, func(e *edit) bool {
		c := e.change.collection
		return e.stage != model.StageStored || c.watching && !c.awaiting || c.departed() && !t.holding()
	}) {
		report := func(cause string) {
			m.count(t, []*edit{e}, model.DropRefused, &model.Problem{Object: e.ID, Reason: fmt.Sprintf(unstoredReason, cause)})
		}
		switch state := e.change.live; {
		case e.stage != model.StageStored:
		case !e.writable() && e.change.collection.departed():
			m.wait(e, model.ReasonRefused, model.Problem{Object: e.ID, Reason: "the target does not mirror its collection just now; restore that in spec.collections"})
		case !e.writable():
			if !e.outlived() {
				report("the object is gone, or no longer mirrored")
			}
			for _, earlier := range e.earlier() {
				if earlier.op == model.Create && earlier.unpushed() {
					m.yield(earlier, e) // or Git would be left with the object as it was first made
				}
			}
			m.end(e)
		case e.op == model.Restate && e.ResourceVersion != "" && e.ResourceVersion != state.ResourceVersion:
			if t.applier != nil && t.applier.id.Wrote(state) {
				report("the journal holds no values of a Secret")
			}
			e.Author = object.Author{} // somebody has written it since
			m.hold(e)
		default:
			m.hold(e)
		}
	}
}
