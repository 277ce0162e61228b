package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	// lingerAge is how long an edit is pending before it is stored and shown.
	lingerAge = 5 * time.Second
	// The journal is written soon when its entries have changed, and rarely when only a cursor has moved.
	journalSoon   = time.Second
	journalRarely = time.Minute
)

type journalState struct {
	// recent edits have not been pending for lingerAge yet, and stored ones have come from the journal. Both are oldest first.
	recent, stored []*edit
	savedAt, dueAt time.Time
	// unsettled is what the last journal said. While it does, a restart doubts every edit that it replays.
	unsettled bool
}

// lingers reports whether an edit has been pending for long enough to be stored and shown.
func (m *Machine) lingers(e *edit) bool { return e.restored || !e.arrived.Add(lingerAge).After(m.now) }

func (m *Machine) touchJournal(t *target) {
	t.journal.dueAt = earliest(t.journal.dueAt, m.now.Add(journalRarely))
}

func (m *Machine) hurryJournal(t *target) {
	t.journal.dueAt = earliest(t.journal.dueAt, t.journal.savedAt.Add(journalSoon))
}

// noteLingering has the edits stored that have begun to linger. From then on each keeps only its deltas.
func (m *Machine) noteLingering(t *target) {
	for j := &t.journal; len(j.recent) > 0 && (!j.recent[0].unpushed() || m.lingers(j.recent[0])); j.recent[0], j.recent = nil, j.recent[1:] {
		if e := j.recent[0]; e.unpushed() {
			if m.hurryJournal(t); !e.ID.IsSecret() {
				e.dropStates()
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
		if t.recovery.since = m.git.head; t.applier.followsBranch() {
			t.recovery.recent = t.applier.state.Recent
		}
	}
	saved := model.Journal{
		Cursors: map[model.CollectionID]model.Position{}, Since: t.recovery.since, Recent: t.recovery.recent,
		Base: cmp.Or(t.base.revision, m.git.head), ForeignSinceBase: t.base.foreign, Agreements: map[model.CollectionID]model.Agreement{},
		Unproven: map[model.CollectionID]model.Unproven{}, Applier: t.knownUID, Prunable: sortedIDs(t.removals), Unsettled: t.unexplained != nil,
	}
	// The next start could not tell if a force-push took away the commits after Since.
	if t.applier != nil && m.git.head != "" && saved.Since != m.git.head {
		saved.Prunable, saved.Unsettled = []object.ID{{}}, true
	}
	j.savedAt, j.dueAt, j.unsettled = m.now, time.Time{}, saved.Unsettled
	for _, c := range t.collections {
		for _, id := range sortedIDs(m.recentRemovals(c)) {
			saved.Removals = append(saved.Removals, model.Removal{Collection: c.id, Object: id, At: c.removed[id]})
		}
	}
	for _, c := range t.allCollections() {
		if c.agreement != model.AgreementUnknown {
			saved.Agreements[c.id], saved.Unproven[c.id] = c.agreement, maps.Clone(c.unproven)
		}
		if c.repeating() {
			saved.Cursors[c.id] = c.journaled
		} else if c.seen.Version != "" {
			saved.Cursors[c.id] = c.seen
		}
	}
	for _, e := range t.edits(func(e *edit) bool { return e.stage != stageEnded }) {
		saved.Entries, e.journaled = append(saved.Entries, m.entry(e)), true
	}
	for _, p := range t.proposals {
		stored := p.Proposal
		if m.git.flight.proposes(p) || len(p.heads) > 0 && p.heads[len(p.heads)-1].revision != p.Head {
			stored.Stale, stored.Head = true, ""
		}
		saved.Proposals = append(saved.Proposals, stored)
	}
	m.emit(model.SaveJournal{Target: t.id, Journal: saved})
}

func (m *Machine) entry(e *edit) model.Entry {
	// The journal has no values of a discarded Secret or live state. In their place it keeps
	// the cursor up to which the stream has shown every write, so that a later list can tell a change.
	if c := e.change.collection; e.stage == model.StageDiscarded && (e.op == model.Restate || e.ID.IsSecret()) && !c.hasGap() {
		e.previous = c.seen
	}
	entry := model.Entry{
		Collection: e.change.collection.id, Object: e.ID, Op: e.op, Version: e.ResourceVersion, Previous: e.previous,
		Actor: e.actor, Author: e.Author, Manager: e.Manager, Arrived: e.arrived, Time: e.Trace.Time,
		Stage: e.stage, Reason: e.reason, Problem: e.problem, Contested: e.contested, Incomplete: e.incomplete, Remade: e.remade,
		Rival: e.rival, Theirs: e.theirs, Round: e.round, Left: e.left,
	}
	if e.proposal != nil {
		entry.Proposal, entry.Proposed, entry.Message = e.proposal.Branch, e.proposedAt, e.save.message()
	}
	switch {
	case e.onItsWay() && e.inquiry != nil && e.inquiry.check != 0:
		entry.Stage = model.StageUnconfirmed
	case e.stage == model.StageSettling:
		entry.Stage = model.StageHeld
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
