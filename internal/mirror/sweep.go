package mirror

import (
	"maps"
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// sweepState tracks a collection's documents that outlive their objects. One
// is removed only if a snapshot lacked the object, the prune mode allows it,
// and a direct read then found nothing.
type sweepState struct {
	// absent documents have no object.
	absent map[object.ID]bool
	// deleted objects were seen to go, but not as an edit that was committed.
	deleted map[object.ID]*remembered
	// gone objects were confirmed by a direct read, at confirmedAt.
	gone        map[object.ID]bool
	confirmedAt uint64
	// refused removals wait for the folder to change.
	refused map[object.ID]*refusal

	// seq, documents and fromEmpty describe the snapshot that found the absences.
	seq       uint64
	documents int
	fromEmpty bool
	// approved absences have passed the guard against mass removal.
	approved bool

	due      bool       // there may be something to confirm
	read     Generation // of the direct read under way, or zero
	failures int
	retryAt  time.Time
	err      error
}

type remembered struct {
	version string
	seq     uint64
	// lacked is set once a later snapshot has lacked the object.
	lacked bool
}

func newSweepState() sweepState {
	return sweepState{
		absent: map[object.ID]bool{}, deleted: map[object.ID]*remembered{},
		gone: map[object.ID]bool{}, refused: map[object.ID]*refusal{},
	}
}

// remember keeps the latest deletion of an object.
func (c *collection) remember(d Deletion, seq uint64) *remembered {
	c.gaps++
	if known := c.sweep.deleted[d.Object]; known == nil || known.seq <= seq {
		c.sweep.deleted[d.Object] = &remembered{version: d.Version, seq: seq}
	}
	return c.sweep.deleted[d.Object]
}

// forget is for an object that exists, or a document that does not.
func (s *sweepState) forget(id object.ID) {
	s.wake(id)
	delete(s.absent, id)
	delete(s.deleted, id)
	delete(s.gone, id)
	delete(s.refused, id)
}

// forgetReturned is for any snapshot that has landed, even an outdated one. It
// goes by versions, since an overflow is reported after later snapshots.
func (s *sweepState) forgetReturned(listed map[object.ID]*object.Object) {
	for id, d := range s.deleted {
		if state := listed[id]; state != nil && older(d.version, state.ResourceVersion) {
			s.forget(id)
		}
	}
}

// outlived reports whether an edit's object is known to have gone since.
func (s *sweepState) outlived(e *entry) bool {
	d := s.deleted[e.edit.ID]
	return d != nil && d.seq > e.seq || s.absent[e.edit.ID] && s.seq > e.seq
}

// editLanded forgets what an edit has made out of date. A deletion that was
// not written leaves its document behind.
func (s *sweepState) editLanded(e *entry, written bool) {
	if s.outlived(e) {
		return
	}
	id := e.edit.ID
	s.forget(id)
	if !written {
		s.absent[id] = true
	}
}

// wake has the sweep looked at again if it concerns the object.
func (s *sweepState) wake(id object.ID) {
	s.due = s.due || s.absent[id] || s.deleted[id] != nil
}

// noteAbsences notes what a snapshot that has just landed lacks.
func (m *Machine) noteAbsences(c *collection, snap *snapshot, listed map[object.ID]*object.Object, v Verdict) {
	earlier := c.sweep
	c.sweep = newSweepState()
	s := &c.sweep
	s.seq, s.documents, s.fromEmpty, s.due = snap.seq, v.Documents, len(snap.contents.Objects) == 0, true

	for _, id := range v.Absent {
		s.absent[id] = true
	}
	for id, d := range earlier.deleted {
		_, exists := listed[id]
		// Two snapshots have found nothing to remove for it, and no apply is due that could bring the object back.
		spent := c.target.applier != nil && d.lacked && !earlier.absent[id] && !s.absent[id] && !v.Ahead
		if d.seq > snap.seq || !exists && !spent && c.target.policy.Prune != PruneNever {
			d.lacked = d.seq < snap.seq
			s.deleted[id] = d
		}
	}
	// A retained edit decides about its own object, but one from before the
	// snapshot only writes a document that is then absent too.
	for id, e := range lastEdits(m.retained(c.target)) {
		if _, exists := listed[id]; e.deletion() || e.seq > snap.seq {
			delete(s.absent, id)
		} else if !exists && e.collection == c && !s.absent[id] {
			s.absent[id] = true
			s.documents++
		}
	}
	for id, r := range earlier.refused {
		if s.absent[id] {
			r.due, s.refused[id] = true, r
		}
	}
}

// unexplained returns the absences that no observed deletion accounts for.
func (s *sweepState) unexplained() []object.ID {
	return slices.DeleteFunc(sortedIDs(s.absent), func(id object.ID) bool { return s.deleted[id] != nil })
}

// prunable reports whether the prune mode lets the document go.
func (c *collection) prunable(id object.ID) bool {
	s, mode := &c.sweep, c.target.policy.Prune
	if d := s.deleted[id]; d != nil {
		// With an applier, a document that is not among the absent ones is not applied yet, and may be newer than the deletion.
		return d.lacked && mode != PruneNever && (c.target.applier == nil || s.absent[id] || s.refused[id] != nil)
	}
	return s.absent[id] && s.approved && mode == PruneAlways && c.target.applier.hasApplied(id)
}

func (c *collection) removable(id object.ID) bool {
	r := c.sweep.refused[id]
	return (r == nil || r.due) && c.prunable(id)
}

// maySweep reports whether the collection's last snapshot still stands.
func (c *collection) maySweep() bool {
	return c.watching && !c.awaiting && c.snapshot == nil && !c.owed && !c.target.has((*collection).stalls) && c.target.applierRests()
}

func (m *Machine) confirmAbsences(t *target) {
	ready := func(c *collection) bool {
		return c.sweep.due && c.sweep.read == 0 && !c.sweep.retryAt.After(m.now) && c.maySweep()
	}
	if m.stopping || !t.has(ready) {
		return
	}
	t.approveSweeps()
	for _, c := range t.collections {
		if !ready(c) {
			continue
		}
		s := &c.sweep
		// A held edit would bring the document back, so it goes first.
		held := lastEdits(t.hold)
		ids := slices.DeleteFunc(append(s.unexplained(), sortedIDs(s.deleted)...), func(id object.ID) bool {
			return !c.removable(id) || s.gone[id] || held[id] != nil
		})
		s.due = false
		if len(ids) > 0 {
			s.read = Generation(m.next())
			m.emit(Confirm{Source: c.source(), Generation: s.read, Objects: ids})
		} else {
			s.failures, s.err = 0, nil
		}
	}
}

func (m *Machine) onConfirmed(in Confirmed) {
	c := m.watched(in.Source)
	if c == nil || in.Generation != c.sweep.read {
		return
	}
	s := &c.sweep
	s.read, s.err, s.confirmedAt = 0, in.Err, m.next()
	for _, id := range in.Present {
		s.forget(id)
	}
	for _, id := range in.Gone {
		if c.removable(id) {
			s.gone[id] = true
		}
	}
	if in.Err != nil {
		s.failures++
		s.due, s.retryAt = true, m.now.Add(backoff(s.failures))
	}
	if len(s.gone) > 0 {
		m.queue.closeWindowOf(c.target)
	}
}

// confirmed returns the documents to remove.
func (c *collection) confirmed() []object.ID {
	if len(c.sweep.gone) == 0 || !c.maySweep() {
		return nil
	}
	return slices.DeleteFunc(sortedIDs(c.sweep.gone), func(id object.ID) bool { return !c.removable(id) })
}

func (m *Machine) sweepLanded(c *collection, ids []object.ID, v Verdict) {
	if len(v.Diverged) > 0 {
		c.divergences, c.owed = v.Diverged, true
		return
	}
	if v.Changed {
		c.contestOverwritten()
	}
	s := &c.sweep
	for _, p := range v.Refused {
		if !s.gone[p.Object] || c.replaced() {
			continue
		}
		// A remembered deletion was counted when it was dropped.
		if s.refused[p.Object] == nil && s.deleted[p.Object] == nil {
			m.countRefusal(c, p, true)
		}
		s.refused[p.Object] = &refusal{problem: p}
		delete(s.gone, p.Object)
	}
	for _, id := range ids {
		// The object may have come and gone again since the push began.
		if s.gone[id] {
			s.forget(id)
			delete(c.refusals, id)
		}
	}
	c.target.cursor.hurry()
}

func sortedIDs[V any](set map[object.ID]V) []object.ID {
	if len(set) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(set), object.ID.Compare)
}
