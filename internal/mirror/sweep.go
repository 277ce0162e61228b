package mirror

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// A document whose object was not seen to go, or whose deletion was dropped, is
// removed only once a direct read has found nothing.

// confirming runs one direct read of a collection's absences at a time.
type confirming struct {
	request
	edits []*edit
	// due is set if there may be something to confirm.
	due bool
	err error
}

// missedDeletion records one that the stream did not deliver. It returns nil if that says nothing new.
func (m *Machine) missedDeletion(c *collection, d model.Deletion) *edit {
	t := c.target
	ch := t.change(c, d.Object)
	gone := object.Edit{ResourceVersion: d.Version}
	known := func(e *edit) bool {
		return e.stage != stageEnded && notAfter(d.Version, e.ResourceVersion) || e.op == model.Delete && e.stage == model.StageWaiting && e.isLive()
	}
	if ch.has(known) {
		return nil
	}
	earlier := ch.deletion()
	if m.markOverwritten(ch, gone); earlier != nil && earlier.op == model.Delete && earlier.unpushed() {
		return nil
	}
	e := m.add(ch, model.Delete, t.unseenActor(), gone)
	e.rival = d.Managed && t.applier == nil // an applier's inventory tells which objects are its own
	m.moveTo(e, model.StageUnconfirmed)
	m.inquire(e, d.Check, false)
	return e
}

// unseenActor is that of a deletion which no event told of.
func (t *target) unseenActor() model.Actor {
	if t.applier != nil {
		return model.Unknown
	}
	return model.Person
}

// reviewSweep gives each absent document of a collection an edit that removes it,
// if the prune mode allows that. Too many at once wait for a person.
func (m *Machine) reviewSweep(c *collection) {
	t := c.target
	// While the applier may prune, an absence may be its doing.
	if !c.sweepDue || !c.mayJudgeAbsences() || t.sweeps() && len(t.removals) > 0 {
		return
	}
	c.sweepDue = false
	for _, e := range t.edits(func(e *edit) bool { return e.op == model.Sweep && e.unpushed() && e.change.collection == c }) {
		if !c.absent[e.ID] || !t.sweeps() && e.stage != model.StageDiscarded {
			m.end(e)
		}
	}
	if !t.sweeps() {
		return
	}
	var unexplained []object.ID
	for _, id := range sortedIDs(c.absent) {
		if ch := t.changes[id]; ch == nil || !ch.has(func(e *edit) bool { return e.unpushed() && e.op == model.Delete }) {
			unexplained = append(unexplained, id)
		}
	}
	tooMany := c.listedNone || m.excess(c, len(unexplained), c.documents-c.added) > 1
	for _, id := range unexplained {
		if ch := t.changes[id]; !t.applier.hasApplied(id) || ch != nil && ch.has(func(e *edit) bool { return e.unpushed() && (e.deletes() || e.onItsWay()) }) {
			continue
		}
		e := m.add(t.change(c, id), model.Sweep, t.unseenActor(), object.Edit{})
		switch m.moveTo(e, model.StageUnconfirmed); {
		case tooMany:
			m.wait(e, model.ReasonMassDeletion, model.Problem{})
		case c.unproven.Has(id, nil):
			m.wait(e, model.ReasonDrift, model.Problem{})
		default:
			m.inquire(e, 0, false)
		}
	}
	if t.policy.PruneDigest != "" && t.policy.PruneDigest == t.pendingPrune().Digest {
		for _, e := range t.edits((*edit).waitsAsLargeSweep) {
			m.approve(e)
		}
	}
}

func (e *edit) waitsAsLargeSweep() bool {
	return e.op == model.Sweep && e.waitsAs(model.ReasonMassDeletion)
}

// pendingPrune is a view of the sweeps that wait.
func (t *target) pendingPrune() (p model.PendingPrune) {
	edits := t.edits((*edit).waitsAsLargeSweep)
	slices.SortFunc(edits, func(a, b *edit) int {
		return cmp.Or(cmp.Compare(a.change.collection.id, b.change.collection.id), a.ID.Compare(b.ID))
	})
	hash := sha256.New()
	for _, e := range edits {
		p.Objects = append(p.Objects, e.ID)
		_, _ = fmt.Fprintf(hash, "%q %q %q %q\n", e.ID.Group, e.ID.Kind, e.ID.Namespace, e.ID.Name)
	}
	if len(edits) > 0 {
		p.Digest = hex.EncodeToString(hash.Sum(nil)[:8])
	}
	return p
}

// mayJudgeAbsences reports whether the collection's last snapshot still stands, and no absence can be the applier's work in progress.
func (c *collection) mayJudgeAbsences() bool {
	t := c.target
	return c.watching && !c.awaiting && c.snapshot == nil && !c.owed && !t.has((*collection).stalls) &&
		(t.applier == nil || t.applier.state.Run == "" && (t.applierUID() != "" || !c.sweepDue))
}

func (m *Machine) confirmAbsences(c *collection) {
	s := &c.confirming
	if !s.due || !s.idle(m.now) || m.stopping || !c.mayJudgeAbsences() {
		return
	}
	s.due, s.edits = false, c.target.edits(func(e *edit) bool {
		return e.stage == model.StageUnconfirmed && e.change.collection == c && (e.inquiry == nil || e.inquiry.check == 0)
	})
	if len(s.edits) == 0 {
		s.failures, s.err = 0, nil
		return
	}
	s.id = m.next()
	request := model.Confirm{Source: c.source(), Generation: model.Generation(s.id)}
	for _, e := range s.edits {
		request.Objects = append(request.Objects, e.ID)
	}
	m.emit(request)
}

func (m *Machine) confirmed(in model.Confirmed) {
	c := m.watched(in.Source)
	if c == nil || !c.confirming.answered(uint64(in.Generation), in.Err, m.now) {
		return
	}
	s := &c.confirming
	gone, removals := map[object.ID]bool{}, m.pendingRemovals(c.target)
	for _, id := range in.Present {
		gone[id] = false
		delete(c.absent, id)
	}
	for _, id := range in.Gone {
		gone[id] = true
	}
	for _, e := range s.edits {
		switch isGone, read := gone[e.ID]; {
		case e.stage != model.StageUnconfirmed:
		case isGone && e.passesGate():
			m.release(e, removals)
		case isGone:
			m.hold(e)
		case read:
			m.foundBack(e)
		case in.Err == nil:
			m.end(e) // it went with its namespace
		}
	}
	s.edits, s.err, s.due = nil, in.Err, s.due || in.Err != nil
}

// passesGate reports whether a confirmed absence may skip the hold. It completes its own collection's snapshot, and so
// does not wait for those of the others.
func (e *edit) passesGate() bool {
	t := e.target()
	return e.inquiry == nil && !t.recovery.pending && t.folder != folderMissing &&
		!e.change.collection.pending() && !e.change.collection.diverges(e.ID) && !e.change.has(func(other *edit) bool { return other != e && other.onItsWay() })
}

// foundBack handles an unconfirmed deletion whose object exists. Only an applier can have brought that back against a
// person's wish.
func (m *Machine) foundBack(e *edit) {
	e.fields[0].state = overwritten
	switch {
	case e.op == model.Sweep || e.target().applier == nil:
		m.end(e)
	case e.approved():
		m.hold(e)
	case e.actor == model.Unknown:
		m.doubt(e)
	default:
		e.inquiry = nil
		m.conflict(e, "the applier has brought the object back")
	}
}
