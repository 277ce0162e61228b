package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// snapshotPatience is how long a snapshot waits for the others of its target,
// so that a start makes one commit and not one for each collection.
const snapshotPatience = time.Second

type snapshot struct {
	contents model.Contents
	seq      uint64
	arrived  time.Time
	// since has the states that the stream has shown after the list. That of a deleted object is nil.
	since map[object.ID]*object.Object
}

// latest maps each object to the last state that is known.
func (s *snapshot) latest() map[object.ID]*object.Object {
	states := index(s.contents)
	maps.Copy(states, s.since)
	return states
}

func (m *Machine) resnapshot(in model.Resnapshot) {
	for _, id := range in.Collections {
		if c := m.watched(model.Source{Target: in.Target, Collection: id}); c != nil {
			if m.requestSnapshot(c); in.Reselected && c.agreement == model.Agreed {
				c.agreement = model.AgreementNew
			}
		}
	}
	m.git.retryAt = time.Time{}
	if t := m.target(in.Target); t != nil && t.applier != nil {
		m.tryAgain(t.applier)
		t.applier.requested = t.applier.requested || in.Requested
	}
}

func (m *Machine) requestSnapshot(c *collection) {
	if c.watching {
		m.startGeneration(c)
		m.emit(model.TakeSnapshot{Source: c.source(), Generation: c.generation})
	}
}

// startGeneration voids the collection's snapshot and reads, wherever they are.
func (m *Machine) startGeneration(c *collection) {
	c.generation = model.Generation(m.next())
	c.awaiting, c.owed, c.snapshot = true, c.owed || c.snapshot != nil, nil
	c.confirming.id, c.confirming.due = 0, true
}

// passApplied records that the collection's next list will show all that the applier has reported as applied.
func (m *Machine) passApplied(c *collection) {
	c.appliedBefore, c.appliedAsOf = c.target.applier.appliedRevision(), m.counter
}

// owe notes that Git lacks something of the collection. If that has left the
// spec, any of the others may have its objects now.
func (c *collection) owe() {
	for _, other := range c.target.collections {
		other.owed = other.owed || other == c || c.departed()
	}
}

// requestOwedSnapshots waits for a working remote, so that an outage costs one
// snapshot and not one for each drop.
func (m *Machine) requestOwedSnapshots(t *target) {
	if !m.git.healthy() || m.settings.Paused || m.stopping || t.stalled() {
		return
	}
	for _, c := range t.collections {
		if c.owed && !c.awaiting && c.snapshot == nil {
			m.requestSnapshot(c)
		}
	}
}

func (m *Machine) relisting(in model.Relisting) {
	if c := m.watched(in.Source); c != nil {
		if !c.pending() {
			m.passApplied(c)
		}
		c.awaiting = true
	}
}

func (m *Machine) listed(in model.Listed) {
	c := m.watched(in.Source)
	if c == nil {
		return
	}
	// What the stream saw is true even if it answers an older request.
	c.objectType, c.lastEdit, c.listedAt, c.err, c.replaying = in.Type, 0, m.next(), nil, false
	for i, id := range in.Vanished {
		d := model.Deletion{Object: id, Managed: in.Managed[id]}
		if len(in.Checks) > 0 {
			d.Check = in.Checks[i]
		}
		m.missedDeletion(c, d)
	}
	m.compareRecords(c, in)
	c.marks.passed = max(c.marks.passed, c.marks.opened)
	c.findStrays(in.Contents)
	c.noteTime(in.Contents.Objects...)
	m.advanceCursor(c, in.Position)
	if in.Generation != c.generation {
		return
	}
	c.awaiting, c.owed, c.snapshot = false, false, nil
	c.passMarks(in.Position.Version, notAfter)
	c.snapshot = &snapshot{contents: in.Contents, seq: m.next(), arrived: m.now, since: map[object.ID]*object.Object{}}
	m.queue.closeWindowOn(func(e *edit) bool { return e.target() == c.target })
}

// dueSnapshots returns the collections whose snapshots can be committed now,
// behind whatever was just taken from the queue.
func (m *Machine) dueSnapshots(t *target) []*collection {
	if t.recovery.pending {
		return nil
	}
	var due []*collection
	impatient := m.stopping
	for _, c := range t.collections {
		if c.snapshot == nil {
			continue
		}
		if slices.ContainsFunc(m.queue.edits, func(e *edit) bool { return e.target() == t && e.seq < c.snapshot.seq }) {
			return nil
		}
		due = append(due, c)
		impatient = impatient || !c.snapshot.arrived.Add(snapshotPatience).After(m.now)
	}
	listing := func(c *collection) bool { return c.pending() && c.snapshot == nil }
	// A part of a folder would have the applier prune the rest.
	impatient = impatient && t.folder != folderMissing
	// Nothing is written past a divergence that has not been measured again.
	if t.has(func(c *collection) bool { return c.stalls() && c.snapshot == nil }) || t.has(listing) && !impatient {
		return nil
	}
	return due
}

// discardSnapshots sets aside the snapshots of a stalled target. They are
// taken again when it recovers.
func (t *target) discardSnapshots() {
	for _, c := range t.collections {
		if c.snapshot != nil && !c.stalls() {
			c.snapshot, c.owed = nil, true
		}
	}
}

func (m *Machine) planSnapshots(t *target) plannedCommit {
	p := plannedCommit{Commit: model.Commit{Isolate: t.policy.Isolate, Base: t.base.revision, Began: t.began, Trial: m.settings.Proposing.Enabled()}}
	due := m.dueSnapshots(t)
	if len(due) > 0 && t.applier.followsBranch() {
		p.Applied = slices.MinFunc(due, func(a, b *collection) int { return cmp.Compare(a.appliedAsOf, b.appliedAsOf) }).appliedBefore
	}
	for _, c := range due {
		p.Unsettled = p.Unsettled || c.unsettled()
		w := model.Write{Source: c.source(), Snapshot: &c.snapshot.contents, Agreement: c.agreed(), Unproven: maps.Clone(c.unproven), Spared: c.spared()}
		p.add(w, plannedWrite{collection: c, snapshot: c.snapshot})
	}
	return p
}

// unsettled reports whether a listed value may be from the apply of another commit than the last one reported.
func (c *collection) unsettled() bool {
	a := c.target.applier
	return c.target.unexplained.aheadOf(c) || a != nil && (a.state.Run != "" || c.appliedAt > min(uint64(c.generation), a.readAt))
}

// snapshotsLanded settles the snapshots of one commit.
func (m *Machine) snapshotsLanded(commit plannedCommit, verdicts []model.Verdict) {
	withheld := slices.ContainsFunc(verdicts, func(v model.Verdict) bool {
		return len(v.Diverged) > 0 && !commit.Isolate || slices.ContainsFunc(v.Diverged, model.Problem.WholeFolder)
	})
	for i, w := range commit.writes {
		c, t, v := w.collection, w.collection.target, verdicts[i]
		t.touchAll()
		if m.hurryJournal(t); v.Changed {
			m.noteUnexplained(t, w.snapshot.seq)
		}
		if v.Ahead && !withheld {
			// Without an agreement, the commit may be another cluster's.
			if t.noteAhead(); v.Undone && commit.Writes[i].Agreement == model.Agreed && t.covered() {
				t.applier.undid = true
			}
		}
		if c.snapshot != w.snapshot {
			continue // a later generation has begun
		}
		if c.snapshot, c.divergences, c.owed = nil, v.Diverged, c.owed || withheld; withheld {
			continue
		}
		if commit.Trial && t.folder == folderMissing {
			t.folder = folderProposed
		}
		m.noteRefusals(c, commit.Writes[i], v.Refused)
		states := w.snapshot.latest()
		m.noteDoubts(c, states, v.Doubts)
		c.absent, c.listedNone, c.sweepDue = map[object.ID]bool{}, len(w.snapshot.contents.Objects) == 0, true
		c.documents, c.added = v.Documents+v.Added, v.Added
		for _, id := range v.Written {
			delete(c.removed, id)
		}
		c.noteUnproven(commit.Writes[i], states, v)
		m.noteAgreement(c, v, commit.Applied)
		for _, e := range t.edits(func(e *edit) bool { return e.deletes() && e.unpushed() && c.unproven.Has(e.ID, nil) }) {
			e.contested = true
		}
		for _, id := range v.Absent {
			ch := t.changes[id]
			if ch != nil && ch.collection.departed() {
				t.change(c, id)
			}
			if ch == nil || !ch.has(func(e *edit) bool { return e.seq > w.snapshot.seq && e.op == model.Create }) {
				c.absent[id] = true
			}
		}
	}
}

// index maps every object that exists to its state, or to nil if it is not mirrored.
func index(c model.Contents) map[object.ID]*object.Object {
	index := make(map[object.ID]*object.Object, len(c.Objects)+len(c.Unmirrored))
	for _, id := range c.Unmirrored {
		index[id] = nil
	}
	for _, o := range c.Objects {
		index[o.ID] = o
	}
	return index
}
