package mirror

import (
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// suspicion is what is known of a deletion that may be the applier's. It waits
// in the hold for a reading of the applier that was made after it and, unless it
// is known to be a person's, for the end of any run that this finds.
type suspicion struct {
	claim      *claim
	applierUID string
	// actor is ByEither unless the user name tells.
	actor object.Writer
	// fresh is set if the object was too new for any commit to prune it, and
	// exposed if an older commit would.
	fresh, exposed bool
	// preceded is the object's creation, if the applier was early to write it.
	preceded *intent
	// forced is set if the applier recreates the object when it cannot patch it.
	forced bool
	// checked is set if the last inspection called for a direct read, and unread if there was
	// no stream to make it with. back is set if any has found the object.
	checked, unread, back bool
	// run was under way at the first reading.
	run string
}

// inspection runs one [Inspect] at a time.
type inspection struct {
	job      Job
	suspects []*entry
	failures int
	retryAt  time.Time
}

func (m *Machine) judgeDeletion(e *entry, known *claim, actor object.Writer) bool {
	t, last := e.target(), e.edit.Before
	a := t.applier
	switch {
	case a.id.Disposes(last), t.covered() && actor != object.ByPerson && a.id.Rivals(last) && a.id.Wrote(last) && !a.lists(last.ID):
		m.withhold(t, last.ID, SuspectApplied)
		return false
	case known.deleted() && known.deletionStands(a): // what the applier brought back is gone again
		known.present = false
		known.touch()
		return false
	}
	c, creation := t.window.claim(e.collection, last.ID), known.creation()
	if actor != object.ByApplier && !a.id.Stamps(last) && !a.id.Wrote(last) {
		e.intent = c.enter(e)
		return true
	}
	e.suspicion = &suspicion{
		claim: c, actor: actor, applierUID: e.collection.applierUID, forced: a.id.Recreates(last) || a.state.Forces,
		fresh: creation != nil && !creation.exposed, exposed: creation != nil && creation.exposed,
	}
	switch s, adopted := e.suspicion, a.id.Wrote(last); {
	case creation == nil && !adopted: // a person's copy, stamp and all
		s.exposed = a.state.PrunesStrays || a.state.Inventory[last.ID]
		s.fresh = !s.exposed
	case creation != nil && (creation.early || adopted && !creation.landed):
		creation.early, s.preceded = true, creation
	}
	if s := e.suspicion; s.fresh && t.window.unlisted[last.ID] { // the stream lags behind the applier's report
		s.fresh, s.exposed = false, true
	}
	c.suspects, c.present = c.suspects+1, false
	c.touch()
	return true
}

// deletionStands is false if a foreign commit, even one that is not fetched yet, may have brought the document back.
func (c *claim) deletionStands(a *applier) bool {
	last := c.intents[len(c.intents)-1]
	return !last.contested && (!last.landed || a.placed())
}

// early asks the creation, since a replay learns only later that it was in Git in time.
func (s *suspicion) early() bool { return s.preceded != nil && s.preceded.early }

func (s *suspicion) isFresh() bool   { return s.fresh && !s.early() }
func (s *suspicion) isExposed() bool { return s.exposed || s.early() }

// rememberDeletion is for one that will not be committed. If it looks like a
// prune, it must not cost a document that a later commit brings back.
func (e *entry) rememberDeletion() {
	if e.replayed && e.target().cursor.added[e.edit.ID] {
		return
	}
	if s := e.suspicion; s == nil || s.actor == object.ByPerson ||
		s.actor == object.ByEither && !e.cascades() && (s.isFresh() || e.target().applier.lists(e.edit.ID)) {
		e.collection.remember(e.remains(), e.seq)
		if s != nil { // a repair of earlier edits would bring the object back
			s.claim.intents = slices.DeleteFunc(s.claim.intents, func(i *intent) bool { return i.seq < e.seq })
		}
	}
}

// cascades reports whether a suspected deletion came while the applier was missing, or another than now.
func (e *entry) cascades() bool {
	return e.suspicion.applierUID == "" || e.suspicion.applierUID != e.target().applierUID()
}

func (e *entry) clearSuspicion() {
	if s := e.suspicion; s != nil {
		s.claim.suspects--
		s.claim.touch()
		e.suspicion = nil
	}
}

// inspect asks about the deletions that are not waiting for a run to end, or for what a restart has to learn from Git.
func (m *Machine) inspect(a *applier) {
	in := &a.inspection
	if in.job != 0 || in.retryAt.After(m.now) {
		return
	}
	request := Inspect{Applier: a.id}
	for _, t := range a.targets {
		for _, e := range t.hold {
			s := e.suspicion
			if s == nil || t.cursor.recovering && !e.cascades() || s.run != "" && s.run == a.state.Run {
				continue
			}
			in.suspects = append(in.suspects, e)
			s.checked = s.forced || s.isExposed() || a.state.Forces || e.unlisted() && a.lists(e.edit.ID)
			s.unread = s.checked && !e.collection.watching
			if source := e.collection.source(); s.checked && !s.unread {
				if request.Objects == nil {
					request.Objects = map[Source][]object.ID{}
				}
				request.Objects[source] = append(request.Objects[source], e.edit.ID)
			}
		}
	}
	if len(in.suspects) > 0 {
		in.job = Job(m.next())
		request.Job = in.job
		m.emit(request)
	}
}

func (m *Machine) onInspected(in Inspected) {
	a := m.applier(in.Applier)
	if a == nil || in.Job != a.inspection.job {
		return
	}
	suspects := a.inspection.suspects
	if in.Err != nil {
		failures := a.inspection.failures + 1
		a.inspection = inspection{failures: failures, retryAt: m.now.Add(backoff(failures))}
		return
	}
	a.inspection = inspection{}
	for _, e := range suspects {
		if e.suspected() {
			e.suspicion.back = e.suspicion.back || slices.Contains(in.Present, e.edit.ID)
			m.decide(e)
		}
	}
}

// decide settles a suspected deletion, if it can.
func (m *Machine) decide(e *entry) {
	s, t := e.suspicion, e.target()
	a := t.applier
	s.forced = s.forced || a.state.Forces
	listed, unlisted := a.lists(e.edit.ID), e.unlisted()
	switch {
	case e.cascades():
		s.claim.intents = nil
		m.convict(e, SuspectCascade)
	case s.actor == object.ByPerson:
		delete(t.window.unlisted, e.edit.ID)
		m.acquit(e)
	case s.run == "" && a.state.Run != "":
		s.run = a.state.Run
	case s.actor == object.ByApplier:
		delete(t.window.unlisted, e.edit.ID)
		m.convict(e, SuspectApplied)
	case unlisted && listed && !s.checked: // the next inspection reads it: a later apply may have made it again
	case s.isExposed() && (s.back || !listed), unlisted && s.back:
		m.convict(e, SuspectAmbiguous)
	case !s.isFresh() && !listed && !t.window.unlisted[e.edit.ID] && t.mayGainDocument(e): // perhaps it was only not listed yet
		m.convict(e, SuspectAmbiguous)
	case !s.isFresh() && !listed, s.forced && s.back:
		delete(t.window.unlisted, e.edit.ID)
		m.convict(e, SuspectApplied)
	case s.unread:
		m.convict(e, SuspectAmbiguous)
	default:
		delete(t.window.unlisted, e.edit.ID)
		m.acquit(e)
	}
}

// unlisted reports whether a deleted object is known to have been missing from a commit that may have been applied.
func (e *entry) unlisted() bool {
	t := e.target()
	return t.window.unlisted[e.edit.ID] || e.replayed && t.cursor.added[e.edit.ID]
}

// spellings is for the ID of a document, which does not say whether its kind has a namespace.
func spellings(id object.ID) []object.ID {
	return []object.ID{id, {Group: id.Group, Kind: id.Kind, Name: id.Name}}
}

// mayGainDocument reports whether the folder may render more than the applier has listed.
func (t *target) mayGainDocument(e *entry) bool {
	return t.applier.applied.at < t.applier.changedAt || len(e.suspicion.claim.intents) > 0
}

// noteRemoved is for the documents that a foreign commit took out.
func (t *target) noteRemoved(ids []object.ID) {
	for _, id := range ids {
		for _, id := range spellings(id) {
			if t.applier != nil && t.applier.state.Inventory[id] {
				t.window.unlisted[id] = true
			}
		}
	}
}

// noteUnlisted compares the inventory with an earlier one.
func (t *target) noteUnlisted(earlier map[object.ID]bool) {
	if len(t.window.unlisted) > maxClaims { // not all of them are ever seen to go
		clear(t.window.unlisted)
	}
	for id := range earlier {
		if !t.applier.lists(id) && !t.window.claims[id].deleted() {
			t.window.unlisted[id] = true
		}
	}
}

// convict takes the applier's deletion out of the hold.
func (m *Machine) convict(e *entry, reason Suspect) {
	t, c := e.target(), e.suspicion.claim
	t.hold = releaseIf(t.hold, func(other *entry) bool { return other == e })
	if d := e.collection.sweep.deleted[e.edit.ID]; d != nil && d.version == e.edit.ResourceVersion {
		delete(e.collection.sweep.deleted, e.edit.ID) // a cursor named it
	}
	if c.undone() {
		c.overwrittenAt, c.repaired = m.next(), false
	}
	if len(t.window.convicted) > maxClaims { // most never return
		clear(t.window.convicted)
	}
	t.window.convicted[e.edit.ID] = !c.present
	if !c.present && !t.applier.lists(e.edit.ID) {
		t.window.retired[e.edit.ID] = m.now
	}
	m.withhold(t, e.edit.ID, reason)
}

// withholdSuspects is for a target that leaves its applier, and so cannot ask it.
func (m *Machine) withholdSuspects(t *target) {
	for _, e := range slices.Clone(t.hold) {
		if e.suspected() {
			m.convict(e, SuspectCascade)
		}
	}
}

// acquit makes a deletion a person's. The object may have come back while it waited.
func (m *Machine) acquit(e *entry) {
	c := e.suspicion.claim
	e.clearSuspicion()
	later := slices.DeleteFunc(slices.Clone(c.intents), func(i *intent) bool { return i.seq < e.seq })
	if len(later) == 0 {
		back := c.present
		e.intent = c.enter(e)
		c.present, c.overwrittenAt, c.repaired = back, m.next(), false
		return
	}
	c.intents = later
	for _, next := range e.target().hold {
		if next.seq > e.seq && next.edit.ID == e.edit.ID {
			if !next.deletion() && next.edit.Before != nil {
				next.edit.Before = nil // its document is about to go
				later[0].creates, later[0].exposed = true, true
			}
			return
		}
	}
}
