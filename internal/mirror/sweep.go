package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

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

	// documents and fromEmpty describe the snapshot that found the absences.
	documents int
	fromEmpty bool
	// approved absences have passed the guard against mass removal.
	approved bool

	due      bool // there may be something to confirm
	reading  bool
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
	return sweepState{absent: map[object.ID]bool{}, deleted: map[object.ID]*remembered{}, gone: map[object.ID]bool{}}
}

func (s *sweepState) remember(d Deletion, seq uint64) {
	s.deleted[d.Object] = &remembered{version: d.Version, seq: seq}
}

// forget is for an object that exists, or a document that does not.
func (s *sweepState) forget(id object.ID) {
	s.wake(id)
	delete(s.absent, id)
	delete(s.deleted, id)
	delete(s.gone, id)
}

// wake has the sweep looked at again if it concerns the object.
func (s *sweepState) wake(id object.ID) {
	s.due = s.due || s.absent[id] || s.deleted[id] != nil
}

// planSweep notes what a snapshot that has just landed lacks.
func (m *Machine) planSweep(c *collection, snap *snapshot, listed map[object.ID]*object.Object, v Verdict) {
	deleted := c.sweep.deleted
	c.sweep = newSweepState()
	s := &c.sweep
	s.documents, s.fromEmpty, s.due = v.Documents, len(snap.contents.Objects) == 0, true

	for id, d := range deleted {
		_, exists := listed[id]
		if d.seq > snap.seq || !exists && c.target.policy.Prune != PruneNever {
			d.lacked = d.seq < snap.seq
			s.deleted[id] = d
		}
	}
	// An edit that is still on its way decides about its own object.
	edited := objectsOf(m.retained(c.target), c)
	for _, id := range v.Absent {
		if !edited[id] {
			s.absent[id] = true
		}
	}
}

// unexplained returns the absences that no observed deletion accounts for.
func (s *sweepState) unexplained() []object.ID {
	return slices.DeleteFunc(sortedIDs(s.absent), func(id object.ID) bool { return s.deleted[id] != nil })
}

// guarded returns the absences that need a person's approval to be swept.
func (c *collection) guarded() []object.ID {
	s, policy := &c.sweep, c.target.policy
	if policy.Prune != PruneAlways || s.approved || c.awaiting || c.snapshot != nil {
		return nil
	}
	ids := s.unexplained()
	if s.fromEmpty || len(ids) > 1 && len(ids)*100 > policy.MaxPrunePercent*s.documents {
		return ids
	}
	return nil
}

// PendingPrune is a sweep that waits for approval.
type PendingPrune struct {
	// Digest stands for exactly this set of objects.
	Digest  string
	Objects []object.ID
}

func (t *target) pendingPrune() PendingPrune {
	var p PendingPrune
	for _, c := range t.collections {
		p.Objects = append(p.Objects, c.guarded()...)
	}
	if len(p.Objects) > 0 {
		hash := sha256.New()
		for _, id := range p.Objects {
			_, _ = fmt.Fprintf(hash, "%q %q %q %q\n", id.Group, id.Kind, id.Namespace, id.Name)
		}
		p.Digest = hex.EncodeToString(hash.Sum(nil)[:8])
	}
	return p
}

// removable reports whether the prune mode lets the document go.
func (c *collection) removable(id object.ID) bool {
	s, mode := &c.sweep, c.target.policy.Prune
	if d := s.deleted[id]; d != nil {
		return d.lacked && mode != PruneNever
	}
	return s.absent[id] && s.approved && mode == PruneAlways
}

// maySweep reports whether the collection's last snapshot still stands.
func (c *collection) maySweep() bool {
	return c.watching && !c.awaiting && c.snapshot == nil && !c.target.has((*collection).stalls)
}

// approveSweeps passes the absences that are few enough, or that the target's digest names.
func (t *target) approveSweeps() {
	confirmed := t.policy.PruneDigest != "" && t.policy.PruneDigest == t.pendingPrune().Digest
	for _, c := range t.collections {
		if t.policy.Prune == PruneAlways && c.maySweep() && !c.sweep.approved && (confirmed || len(c.guarded()) == 0) {
			c.sweep.approved, c.sweep.due = true, true
		}
	}
}

func (m *Machine) confirmAbsences(t *target) {
	ready := func(c *collection) bool {
		return c.sweep.due && !c.sweep.reading && !c.sweep.retryAt.After(m.now) && c.maySweep()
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
		held := objectsOf(t.hold, c)
		ids := slices.DeleteFunc(append(s.unexplained(), sortedIDs(s.deleted)...), func(id object.ID) bool {
			return !c.removable(id) || s.gone[id] || held[id]
		})
		s.due, s.reading = false, len(ids) > 0
		if s.reading {
			m.emit(Confirm{Source: c.source(), Generation: c.generation, Objects: ids})
		} else {
			s.failures, s.err = 0, nil
		}
	}
}

func (in Confirmed) apply(m *Machine) {
	c := m.watched(in.Source)
	if c == nil || in.Generation != c.generation || !c.sweep.reading {
		return
	}
	s := &c.sweep
	s.reading, s.err, s.confirmedAt = false, in.Err, m.next()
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
	for _, id := range ids {
		// The object may have come and gone again since the push began.
		if c.sweep.gone[id] {
			c.sweep.forget(id)
			delete(c.refusals, id)
		}
	}
	for _, p := range v.Refused {
		m.refuse(c, object.Edit{ID: p.Object}, p, true)
	}
}

func sortedIDs[V any](set map[object.ID]V) []object.ID {
	return slices.SortedFunc(maps.Keys(set), object.ID.Compare)
}
