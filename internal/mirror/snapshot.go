package mirror

import (
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// snapshotPatience is how long a snapshot waits for the others of its target,
// so that a start makes one commit and not one for each collection.
const snapshotPatience = time.Second

type snapshot struct {
	contents Contents
	seq      uint64
	arrived  time.Time
}

func (m *Machine) onResnapshot(in Resnapshot) {
	for _, id := range in.Collections {
		if c := m.watched(Source{Target: in.Target, Collection: id}); c != nil {
			m.requestSnapshot(c)
		}
	}
	m.git.retryAt = time.Time{}
	if t := m.target(in.Target); t != nil && t.applier != nil {
		t.doubts = 0
		m.tryAgain(t.applier)
	}
}

func (m *Machine) requestSnapshot(c *collection) {
	if c.watching {
		m.startGeneration(c)
		m.emit(TakeSnapshot{Source: c.source(), Generation: c.generation})
	}
}

// startGeneration voids the collection's snapshot and reads, wherever they are.
func (m *Machine) startGeneration(c *collection) {
	c.generation = Generation(m.next())
	c.awaiting, c.snapshot, c.appliedBefore = true, nil, c.target.applier.appliedRevision()
	c.sweep.read = 0
}

// owe notes that Git lacks something of the collection. If that has left the
// spec, any of the others may have its objects now.
func (c *collection) owe() {
	for _, other := range c.target.collections {
		other.owed = other.owed || other == c || c.replaced()
	}
}

func (c *collection) replaced() bool { return c.target.collection(c.id) != c }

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

func (m *Machine) onRelisting(in Relisting) {
	if c := m.watched(in.Source); c != nil {
		if !c.pending() {
			c.appliedBefore = c.target.applier.appliedRevision()
		}
		c.awaiting = true
	}
}

func (m *Machine) onListed(in Listed) {
	c := m.watched(in.Source)
	if c == nil {
		return
	}
	// What the stream saw is true even if it answers an older request.
	for _, id := range in.Vanished {
		c.remember(Deletion{Object: id, Version: in.Position.Version}, m.next())
	}
	c.seen, c.err, c.replaying = in.Position, nil, false
	c.target.cursor.hurry()
	c.followApplier()
	m.measureWindow(c, in.Contents)
	c.findStrays(in.Contents)
	if in.Generation != c.generation {
		return
	}
	c.awaiting, c.owed = false, false
	c.snapshot = &snapshot{contents: in.Contents, seq: m.next(), arrived: m.now}
	m.queue.closeWindowOf(c.target)
}

// dueSnapshots returns the collections whose snapshots can be committed now,
// behind whatever was just taken from the queue.
func (m *Machine) dueSnapshots(t *target) []*collection {
	if t.cursor.recovering {
		return nil
	}
	var due []*collection
	impatient := m.stopping
	for _, c := range t.collections {
		if c.snapshot == nil {
			continue
		}
		if m.queue.hasBefore(t, c.snapshot.seq) {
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

// deferRuns returns the snapshot without the objects that have several held edits.
// A write of the applier, even during the push, keeps those from being
// superseded, and the first would then undo what the snapshot wrote.
func (c *collection) deferRuns() (contents Contents, deferred []object.ID) {
	t, contents := c.target, c.snapshot.contents
	if t.applier == nil || t.folder != folderPresent || len(t.hold) < 2 {
		return contents, nil
	}
	held := map[object.ID]int{}
	for _, e := range t.hold {
		if e.seq < c.snapshot.seq {
			held[e.edit.ID]++
		}
	}
	contents.Objects = slices.DeleteFunc(slices.Clone(contents.Objects), func(o *object.Object) bool {
		defers := held[o.ID] > 1
		if defers {
			deferred = append(deferred, o.ID)
		}
		return defers
	})
	contents.Unmirrored = slices.Concat(contents.Unmirrored, deferred)
	return contents, deferred
}

// snapshotsLanded settles the snapshots of one commit.
func (m *Machine) snapshotsLanded(commit Commit, writes []plannedWrite, verdicts []Verdict) {
	withheld := slices.ContainsFunc(verdicts, func(v Verdict) bool {
		return len(v.Diverged) > 0 && !commit.Isolate || slices.ContainsFunc(v.Diverged, Problem.WholeFolder)
	})
	for i, w := range writes {
		c, v := w.collection, verdicts[i]
		var listed map[object.ID]*object.Object
		if !withheld {
			listed = index(w.snapshot.contents)
			if v.Changed {
				c.contestOverwritten()
			}
			v.Kept = slices.Concat(v.Kept, w.deferred)
			m.supersede(c.target, w.snapshot.seq, listed, v)
			for _, e := range c.target.hold {
				e.deferred = e.deferred || slices.Contains(w.deferred, e.edit.ID)
			}
			c.sweep.forgetReturned(listed)
			if v.Ahead {
				c.target.noteAhead()
			}
		}
		if c.snapshot != w.snapshot {
			continue // a later generation has begun
		}
		c.snapshot, c.divergences = nil, v.Diverged
		if withheld {
			c.owed = true
			continue
		}
		m.snapshotRefusals(c, w.snapshot.seq, listed, v.Refused)
		m.noteAbsences(c, w.snapshot, listed, v)
	}
}

// index maps every object that exists to its state, or to nil if it is not mirrored.
func index(c Contents) map[object.ID]*object.Object {
	index := make(map[object.ID]*object.Object, len(c.Objects)+len(c.Unmirrored))
	for _, id := range c.Unmirrored {
		index[id] = nil
	}
	for _, o := range c.Objects {
		index[o.ID] = o
	}
	return index
}

// supersede removes the edits whose outcome a snapshot has put in Git. That
// leaves those of objects that it lacks, could not write, or found overwritten
// by the applier. It goes by object, since a changed spec may have moved one to
// another collection, and it looks in the queue too, since a push may land long
// after it was given up.
func (m *Machine) supersede(t *target, seq uint64, listed map[object.ID]*object.Object, v Verdict) {
	unwritten := map[object.ID]bool{}
	for _, p := range slices.Concat(v.Refused, v.Diverged) {
		unwritten[p.Object] = true
	}
	for _, id := range v.Kept {
		unwritten[id] = true
	}
	superseded := func(e *entry) bool {
		state, exists := listed[e.edit.ID]
		if e.target() != t || e.seq > seq || !exists {
			return false
		}
		if e.overtaken = t.applier != nil && e.seq <= e.collection.gapAt; t.disputes(e.edit.ID, state) {
			return false
		}
		// The deletion of an object that is back must never be carried out.
		if e.deletion() {
			e.intent.forfeit()
		}
		return e.deletion() || state != nil && !unwritten[e.edit.ID]
	}
	t.hold = releaseIf(t.hold, superseded)
	m.queue.entries = releaseIf(m.queue.entries, superseded)
	t.cursor.hurry()
}
