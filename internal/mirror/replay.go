package mirror

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// recovery finds out which of the edits that a start replays, or reads from the
// journal, were pushed before it. The commits' trailers say so.
type recovery struct {
	// since is the commit after which the branch may hold such edits. Without one, all of its history is read.
	since model.Revision
	// recent are the commits that the applier listed at that time.
	recent []model.Revision
	// pending is set until the fetch job has told what the commits after since cover.
	pending bool
	job     model.Job
	covered []model.Coverage
	// coveredTo has the version of the last edit that they cover. opaque is set if one is Backflow's and does not
	// say what it holds: it is a snapshot's, or the journal is of another spec, whose collections the trailers name.
	coveredTo map[model.CollectionID]string
	opaque    bool
}

// mayRecover waits for the applier's first reading, since the folder is built in that one's context.
func (t *target) mayRecover() bool { return t.recovery.pending && !t.awaitsApplier() }

// recovered reports whether the commits from before the start have ceased to matter:
// every replay has ended, and no edit is left that they may have overtaken.
func (t *target) recovered() bool {
	r := &t.recovery
	if r.pending || len(r.covered) > 0 || t.has(func(c *collection) bool { return c.replaying }) {
		return false
	}
	return !r.opaque && len(r.coveredTo) == 0 || len(t.edits(func(e *edit) bool { return e.shownAs() != "" && e.mayBeOvertaken() })) == 0
}

// movesMeanwhile returns the moves that the applier has come to list since the journal was saved.
func (t *target) movesMeanwhile() []model.Move {
	if t.applier == nil {
		return nil
	}
	moves := movesOf(t.applier.state.Recent)
	for _, known := range movesOf(t.recovery.recent) {
		if i := slices.IndexFunc(moves, func(m model.Move) bool { return m == known || m == model.Move{To: known.To} }); i >= 0 {
			moves = slices.Delete(moves, i, i+1)
		}
	}
	return moves
}

func movesOf(applied []model.Revision) (moves []model.Move) {
	var from model.Revision
	for _, to := range applied {
		moves, from = append(moves, model.Move{From: from, To: to}), to
	}
	return moves
}

func (m *Machine) takeHistory(t *target, in model.Fetched) {
	r := &t.recovery
	r.pending, r.coveredTo = false, map[model.CollectionID]string{}
	var removed []object.ID
	// A rollback is in no history, and nor is a commit that was force-pushed away. Either may have removed anything.
	astray := slices.ContainsFunc(t.movesMeanwhile(), func(move model.Move) bool { return slices.Contains(in.Astray, move) })
	unexplained := astray
	if astray {
		removed, t.base.foreign = []object.ID{{}}, true
	}
	for _, commit := range in.History[t.id] {
		r.covered, removed = append(r.covered, commit.Covers...), append(removed, commit.Removed...)
		for _, covered := range commit.Covers {
			if !older(covered.Last, r.coveredTo[covered.Collection]) {
				r.coveredTo[covered.Collection] = covered.Last
			}
			r.opaque = r.opaque || t.collection(covered.Collection) == nil
		}
		t.base.foreign = t.base.foreign || !commit.Own
		r.opaque = r.opaque || commit.Own && (len(commit.Covers) == 0 || r.since == "")
		unexplained = unexplained || len(commit.Covers) == 0
	}
	for _, e := range t.edits((*edit).unpushed) {
		// If it has been committed, somebody may have removed the document since.
		e.incomplete = e.incomplete || e.op == model.Create && e.mayBeOvertaken() && slices.Contains(removed, e.ID)
		m.skipCovered(e)
	}
	if len(in.History[t.id]) > 0 {
		t.outdateProposals()
	}
	if unexplained {
		m.folderChanged(t, removed)
	}
	// Whoever had the applier go back does not want what that undid put back.
	for _, e := range t.edits(func(e *edit) bool { return astray && e.restored && e.stage == model.StagePushed }) {
		e.cancelRepair()
	}
}

// skipCovered settles an edit that the branch has. It may not be applied yet,
// and what the branch has now may be somebody else's.
func (m *Machine) skipCovered(e *edit) {
	t := e.target()
	holds := func(r model.Coverage) bool {
		return (r.Collection == e.from || r.Collection == e.change.collection.id) && r.Includes(e.ResourceVersion)
	}
	if !e.unpushed() || !slices.ContainsFunc(t.recovery.covered, holds) {
		return
	}
	// To a replay that lacks the state before, an update looks like a creation. The commit
	// had only what it changed, so the earlier edits that it left standing are still due.
	due := func(earlier *edit) bool { return earlier.unpushed() && !earlier.deletes() }
	if earlier := e.earlier(); e.op == model.Create && slices.ContainsFunc(earlier, due) && !earlier[len(earlier)-1].deletes() {
		e.restoreEarlier(e.After.Holds())
		m.end(e)
		m.noteUnexplained(t, e.seq)
		return
	}
	e.replaceEarlier()
	if m.settle(e, true); e.deletes() {
		m.noteRemovals(t, []object.ID{e.ID}, e.seq)
	} else {
		delete(e.change.collection.removed, e.ID) // the document is back, and must not count twice
	}
}

// repeats reports whether a record is past a write already. That happens when a replay begins before
// the journal's last edits: to find the values of a Secret, or the edits that a full journal left out.
// Such a write is not judged again, so that a record is always in the order of its versions.
func (m *Machine) repeats(ch *change, in model.Edited) bool {
	version := in.Edit.ResourceVersion
	next := ch.first(func(e *edit) bool { return e.stage != stageEnded && notAfter(version, e.ResourceVersion) })
	switch {
	case next == nil:
		// What the journal had passed and does not hold was settled, perhaps by a discard.
		c := ch.collection
		return in.Actor != model.Applier && c.repeating() && notAfter(version, c.journaled.Version)
	case next.ResourceVersion != version:
	case next.op == model.Restate && next.stored():
		next.refill(in.Edit)
	case next.isExplainedBy(in) && len(next.later()) == 0:
		m.end(next)
		return false
	}
	return true
}

// repeating reports whether the replay has yet to reach the journal's cursor.
func (c *collection) repeating() bool {
	return c.replaying && older(c.seen.Version, c.journaled.Version)
}

// isExplainedBy reports whether the edit is a nameless deletion of which its own event tells more. An unconfirmed
// one gains the object's last state, by which it can be told from a prune. One that waits can only gain a name.
func (e *edit) isExplainedBy(event model.Edited) bool {
	return e.deletes() && e.actor == model.Unknown &&
		(e.stage == model.StageUnconfirmed || e.stage == model.StageWaiting && event.Actor != model.Unknown)
}

// refill gives a Secret's edit from the journal its values back.
func (e *edit) refill(write object.Edit) {
	write.Author = e.Author
	e.setWrite(opOf(write), write)
	if e.droppable() {
		e.charge()
	}
	e.replaceEarlier()
	e.reapplyLater()
}

// endRecovery forgets what the commits from before the start cover, as each replay ends. An edit that the branch has and
// no replay brought is in no record, so the writes of its apply cannot be explained.
func (m *Machine) endRecovery(t *target) {
	r := &t.recovery
	if len(r.covered) == 0 {
		return
	}
	r.covered = slices.DeleteFunc(r.covered, func(covered model.Coverage) bool {
		c := cmp.Or(t.collection(covered.Collection), t.away[covered.Collection])
		if c != nil && c.replaying {
			return false
		}
		if c != nil && !c.departed() && older(c.replayedTo, covered.Last) {
			m.noteUnknownPast(t, 0)
		}
		return true
	})
}
