package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
)

// thingFacts is what the machine has been told of one object.
type thingFacts struct {
	// shown is the latest state that the machine knows Git to have had.
	shown struct{ life, version int }

	// deletedAt is the version of the last deletion that was reported, and
	// seenToGo is set until a later state has been mirrored.
	deletedAt int
	seenToGo  bool
	// lackedAt is the version of the last snapshot, if it lacked the object.
	lackedAt             int
	readAsGone, approved bool

	debt debt
	// excusedAt is the version up to which a deletion need not remove the document.
	excusedAt int
	// fragileAt is the version of a deletion that a crash may lose.
	fragileAt int
}

// debt is a reported deletion, which must end in the document's removal.
type debt struct {
	// version is the deletion's own, and reportedAt the one that it came with.
	version, reportedAt int
	// inherited debts were reported before the target's last start.
	inherited bool
	// replayable debts are found again in the server's history.
	replayable bool
}

func (f *thingFacts) show(life, version int) {
	if life > f.shown.life || life == f.shown.life && version > f.shown.version {
		f.shown.life, f.shown.version = life, version
	}
}

func (f *thingFacts) inherit() {
	f.seenToGo, f.debt.inherited = f.deletedAt > 0, true
	f.excusedAt = max(f.excusedAt, f.fragileAt)
}

func (o *oracle) deleted(thing thing, version int, replayable bool) {
	f := &o.things[thing]
	f.seenToGo, f.deletedAt = true, max(f.deletedAt, version)
	if live := o.w.cluster.live[thing]; !live.exists && live.version <= version {
		f.debt = debt{version: live.version, reportedAt: version, replayable: replayable}
		// An overflow is reported after later positions, and a cursor may be saved in between.
		if replayable && version <= o.slots[thing.slot()].reached {
			f.fragileAt = version
		}
	}
}

// excuse is for what may leave a deleted object's document in place: a foreign
// commit that adds it, another branch or collection, or a spell under Never.
func (o *oracle) excuse(thing thing) {
	o.things[thing].excusedAt = o.w.cluster.version()
	o.things[thing].lackedAt = 0
}

func (o *oracle) excuseAll(s slot) {
	for _, thing := range s.things() {
		o.excuse(thing)
	}
}

// resumed forgives the inherited deletions that lie after a stream's cursor,
// unless it can replay them.
func (o *oracle) resumed(s slot, from int, replays bool) {
	for _, thing := range s.things() {
		if d := &o.things[thing].debt; d.inherited && d.reportedAt > from && (!replays || !d.replayable) {
			*d = debt{}
		}
	}
}

func (o *oracle) owed(thing thing) bool {
	f := &o.things[thing]
	return f.debt.version > f.excusedAt && f.debt.version == o.w.cluster.live[thing].version &&
		o.w.specs[thing.tenant()].policy.Prune != model.PruneNever
}

// checkRemovals demands evidence for each document that a write removes.
func (o *oracle) checkRemovals(w model.Write) {
	policy := o.w.specs[tenantOf(w.Target)].policy
	if deletion := w.Edit != nil && w.Edit.After == nil; deletion && o.seen(w.Edit) == nil {
		violate("%s is removed by a deletion that nobody made", w.Edit.ID)
	} else if (deletion || len(w.Sweep) > 0) && policy.Prune == model.PruneNever {
		violate("a document is removed under Never")
	}
	unexplained, approved := 0, true
	for _, id := range w.Sweep {
		switch f := &o.things[thingOf(id)]; {
		case thingOf(id).slot() != slotOf(w.Collection):
			violate("%s is swept from outside its collection", id)
		case !f.readAsGone:
			violate("%s is swept, and no direct read has found it gone", id)
		case f.seenToGo:
		case policy.Prune != model.PruneAlways || exists(&o.slots[slotOf(w.Collection)].last, thingOf(id)):
			violate("%s is swept, and was not seen to be deleted", id)
		default:
			unexplained++
			approved = approved && f.approved
		}
	}
	s := &o.slots[slotOf(w.Collection)]
	if !approved && (s.empty || unexplained > 1 && unexplained*100 > policy.MaxPrunePercent*max(s.documents, unexplained)) {
		violate("%v are swept without approval", w.Sweep)
	}
}

// checkCoverage makes sure that a commit of edits does not claim a deletion that
// it lacks, since a replay would take its word.
func (o *oracle) checkCoverage(commit model.Commit) {
	for _, c := range commit.Covers {
		s := slotOf(c.Collection)
		o.slots[s].covered = max(o.slots[s].covered, number(c.Last))
		for _, thing := range s.things() {
			version := o.things[thing].debt.version
			if c.First == "" || !o.owed(thing) || version < number(c.First) || version > number(c.Last) || o.things[thing].debt.inherited {
				continue
			}
			if !slices.ContainsFunc(commit.Writes, func(w model.Write) bool {
				return w.Edit != nil && number(w.Edit.ResourceVersion) == version
			}) {
				violate("a commit claims the deletion of %v, and lacks it", thing)
			}
		}
	}
}
