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

func (m *Machine) takeHistory(t *target, history []model.Logged) {
	r := &t.recovery
	r.pending, r.coveredTo = false, map[model.CollectionID]string{}
	var removed []object.ID
	unexplained := false
	for _, commit := range history {
		r.covered, removed = append(r.covered, commit.Covers...), append(removed, commit.Removed...)
		for _, covered := range commit.Covers {
			if !older(covered.Last, r.coveredTo[covered.Collection]) {
				r.coveredTo[covered.Collection] = covered.Last
			}
			r.opaque = r.opaque || t.collection(covered.Collection) == nil && t.away[covered.Collection] == nil
		}
		r.opaque = r.opaque || commit.Own && (len(commit.Covers) == 0 || r.since == "")
		unexplained = unexplained || len(commit.Covers) == 0
	}
	for _, e := range t.edits((*edit).unpushed) {
		// If it has been committed, somebody may have removed the document since.
		e.incomplete = e.incomplete || e.op == model.Create && e.mayBeOvertaken() && slices.Contains(removed, e.ID)
		m.skipCovered(e)
	}
	if unexplained {
		m.folderChanged(t, removed)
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
	if earlier := e.earlier(); e.op == model.Create && len(earlier) > 0 && earlier[len(earlier)-1].unpushed() && !earlier[len(earlier)-1].deletes() {
		e.restoreEarlier(e.After.Holds())
		m.end(e)
		m.noteUnexplained(t, e.seq)
		return
	}
	e.replaceEarlier()
	if m.settle(e, true); e.deletes() {
		m.noteRemovals(t, []object.ID{e.ID}, e.seq)
	}
}

// repeats reports whether the record has a replayed edit already. That of a Secret
// has no values, and gives way to the replayed one, which gets its author.
func (m *Machine) repeats(ch *change, in *model.Edited) bool {
	known := ch.last(func(e *edit) bool { return e.stage != stageEnded && e.ResourceVersion == in.Edit.ResourceVersion })
	if known != nil && known.op == model.Restate && known.stage == model.StageStored {
		in.Edit.Author, in.Actor = known.Author, known.actor
		m.end(known)
		return false
	}
	// The event of a deletion that was only counted has the name.
	if known != nil && known.deletes() && known.actor == model.Unknown && in.Actor != model.Unknown &&
		(known.stage == model.StageUnconfirmed || known.stage == model.StageWaiting) {
		m.end(known)
		return false
	}
	return known != nil
}

// endRecovery is for when the replays are over. An edit that the branch has and
// no replay brought is in no record, so what its apply does cannot be explained.
func (m *Machine) endRecovery(t *target) {
	r := &t.recovery
	if len(r.covered) == 0 {
		return
	}
	r.covered = slices.DeleteFunc(r.covered, func(covered model.Coverage) bool {
		c := cmp.Or(t.collection(covered.Collection), t.away[covered.Collection])
		if c != nil && c.replaying || c == nil && len(t.journal.stored) > 0 {
			return false
		}
		if c != nil && !c.departed() && older(c.replayedTo, covered.Last) {
			m.noteUnknownPast(t, 0)
		}
		return true
	})
}
