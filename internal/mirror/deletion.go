package mirror

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// inquiryPatience is how long a deletion's inquiry holds up the edits of other objects.
const inquiryPatience = time.Second

// inquiry is what must be ruled out before a deletion counts as a person's. Its event
// names no actor, so it may be part of a cascade, or the applier's prune.
type inquiry struct {
	// check is the stream's test for a cascade from a namespace or a type's definition. It is zero once answered.
	check model.Check
	// reading is set until the applier has been read after the deletion, and run is
	// the one that the first reading found under way.
	reading bool
	run     string
	// unadopted is set if the applier had never written the object, and so has no reason to list it.
	unadopted bool
	// suspect is set if it is not known what the object was like, or which commits the applier may
	// have applied. There is still a proof that it was no prune: the applier, between runs, lists
	// the object as applied while that is gone. restedAt is when a reading showed it listed. That
	// it was still gone then is known once the stream has passed a mark from after that reading.
	suspect  bool
	restedAt uint64
}

// inspection runs one Inspect at a time.
type inspection struct {
	request
	deletions []*edit
}

// inquire begins the inquiry into a deletion that has just been recorded. Only one
// that was seen as it happened comes with the very last state of its object.
func (m *Machine) inquire(e *edit, check model.Check, seen bool) {
	c, a, last := e.change.collection, e.target().applier, e.change.live
	if !e.unpushed() {
		return
	}
	if e.inquiry = (&inquiry{check: check}); check != 0 {
		c.unchecked = append(c.unchecked, e)
	}
	if a != nil {
		e.inquiry.unadopted = last != nil && !a.id.Wrote(last)
		// An applier prunes only what it has marked as its own.
		if seen && !a.id.Stamps(last) && !a.id.Wrote(last) && !a.state.Forces && a.followsBranch() {
			e.actor = model.Person
		}
		e.inquiry.reading = e.actor == model.Unknown || seen && a.id.Stamps(last)
		e.inquiry.suspect = e.actor == model.Unknown && (e.target().mayPruneAny(c) || last == nil && e.op == model.Delete)
		mayBeRecreated := last != nil && a.id.Recreates(last)
		mayBeStray := e.inquiry.unadopted && a.state.PrunesStrays // a copy that has the applier's stamp
		if e.actor == model.Unknown && (e.target().mayPrune(c, e.ID) || mayBeRecreated || mayBeStray) {
			m.doubt(e)
		}
	}
	e.conclude()
}

// conclude ends an inquiry that has nothing left to ask. A deletion that has not been doubted is then a person's.
func (e *edit) conclude() {
	if q := e.inquiry; q != nil && q.check == 0 && !q.reading {
		if e.inquiry = nil; e.wanted() {
			e.replaceEarlier()
		}
		e.change.touch()
	}
}

func (m *Machine) checked(in model.Checked) {
	c := m.watched(in.Source)
	if c == nil {
		return
	}
	c.unchecked = slices.DeleteFunc(c.unchecked, func(e *edit) bool {
		switch {
		case e.inquiry == nil || !e.unpushed():
		case e.inquiry.check != in.Check:
			return false
		case in.Cascade:
			e.replaceEarlier()
			m.end(e)
		default:
			e.inquiry.check = 0
			e.conclude()
		}
		return true
	})
}

// abandonChecks is for a stream that closes. A direct read takes the place of each answer that will not come.
func (m *Machine) abandonChecks(c *collection) {
	for _, e := range c.unchecked {
		if e.inquiry == nil || !e.unpushed() {
			continue
		}
		if e.inquiry.check = 0; e.onItsWay() {
			m.moveTo(e, model.StageUnconfirmed)
		}
		e.conclude()
	}
	c.unchecked = nil
}

// inspect has the applier read for the held deletions that are not waiting for a run to end.
func (m *Machine) inspect(a *applier) {
	in := &a.inspection
	if !in.idle(m.now) {
		return
	}
	for _, t := range a.targets {
		for _, e := range t.hold {
			if e.needsReading(a) {
				in.deletions = append(in.deletions, e)
			}
		}
	}
	if len(in.deletions) > 0 {
		in.id = m.next()
		m.emit(model.Inspect{Applier: a.id, Job: model.Job(in.id)})
	}
}

func (e *edit) needsReading(a *applier) bool {
	q := e.inquiry
	// Until the commits from before the start are known, a reading would clear what one of them may have pruned.
	if q == nil || !q.reading || e.target().recovery.pending || q.suspect && (q.restedAt != 0 || e.change.collection.hasGap()) {
		return false
	}
	return q.run == "" || q.run != a.state.Run
}

func (m *Machine) inspected(in model.Inspected) {
	a := m.applier(in.Applier)
	if a == nil || !a.inspection.answered(uint64(in.Job), in.Err, m.now) {
		return
	}
	deletions := a.inspection.deletions
	a.inspection.deletions = nil
	for _, e := range deletions {
		if in.Err == nil && e.stage == model.StageHeld && e.inquiry != nil && e.inquiry.reading && e.target().applier == a {
			m.judgeDeletion(e, a)
		}
	}
}

// judgeDeletion goes by a reading of the applier that was made after the deletion.
// What the branch's commits say against it is in the target's hazards.
func (m *Machine) judgeDeletion(e *edit, a *applier) {
	q := e.inquiry
	// Flux lists a new object only at the end of the run that first writes it.
	isNew := q.unadopted || a.state.Run != "" && e.change.live != nil && slices.ContainsFunc(e.earlier(), func(earlier *edit) bool {
		return earlier.op == model.Create && earlier.wanted() && earlier.applied == 0
	})
	switch {
	case e.target().applierUID() == "":
		m.doubt(e) // an applier that leaves takes its objects along, under whatever name it has
	case e.actor != model.Unknown:
		q.reading = false
	case !e.change.release.IsZero():
		m.doubt(e) // no reading of the applier shows an upgrade that drops an object, or an uninstall
	case a.state.Forces, !a.lists(e.ID) && !isNew, q.suspect && !a.hasApplied(e.ID):
		m.doubt(e)
	case a.state.Run != "" && (q.run == "" || q.suspect):
		q.run = a.state.Run // its inventory may be out of date until that ends
	case q.suspect && a.state.Failure != "":
		m.doubt(e) // a run that failed may have pruned what it still lists
	case q.suspect && a.state.PrunesStrays && a.state.Applied != a.state.Fetched:
		m.doubt(e) // Argo CD keeps no inventory, and one is only inferred for sure from a full sync
	case q.suspect:
		q.restedAt, q.run = m.next(), ""
		e.change.touch()
	default:
		q.reading = false
	}
	e.conclude()
}

// reviewSuspect ends the inquiry into a deletion that a prune could explain, as soon as it can.
func (m *Machine) reviewSuspect(e *edit) {
	switch q, c, t := e.inquiry, e.change.collection, e.target(); {
	case !e.isLive() || c.departed() || t.introduced && (t.applierUID() == "" || !t.applier.hasApplied(e.ID)):
		m.doubt(e)
	case q.restedAt == 0:
	case c.hasGap():
		q.restedAt = 0
	case q.restedAt < c.marks.passed:
		e.actor, q.reading, q.suspect = model.Person, false, false
		e.conclude()
	default:
		c.marks.wanted = max(c.marks.wanted, q.restedAt)
	}
}

// mayBeForcedBy reports whether a deletion that is not pushed yet and a write of the applier may
// be the two halves of a forced re-creation. The new object may be the first to ask for that,
// and an applier may run under a person's name.
func (e *edit) mayBeForcedBy(write object.Edit) bool {
	a := e.target().applier
	return e.onItsWay() && !e.approved() && (e.Author.User == "" || e.Author.User == write.Author.User) &&
		write.After != nil && (a.state.Forces || a.id.Recreates(write.After))
}

// doubt has an edit wait that may be the applier's. Until a person says
// otherwise it counts as that, so what it undid is put back.
func (m *Machine) doubt(e *edit) {
	reason := model.ReasonUnknownActor
	if e.actor == model.Person || e.target().mismatched() {
		reason = model.ReasonApplierMismatch
	}
	if e.overwriteEarlier(); e.inquiry != nil {
		e.inquiry.reading = false
	}
	m.wait(e, reason, model.Problem{})
	if e.inquiry != nil && e.inquiry.check == 0 {
		e.inquiry = nil
	}
}
