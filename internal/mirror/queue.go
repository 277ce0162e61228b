package mirror

import (
	"iter"
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// entry is a retained edit. It moves from its target's hold to the queue to
// a flight, and back to the queue if that push fails.
type entry struct {
	collection *collection
	edit       object.Edit
	seq        uint64
	arrived    time.Time
	size       int64
	// previous is where the cursor must stay while this entry is retained.
	previous Position
	// replayed entries may already be on the branch.
	replayed bool
	// retry entries repeat an edit that was refused, and counted, before.
	retry bool
	// gaps differs between two entries of a collection if a deletion between
	// them was dropped.
	gaps int
	// window is shared by the entries of one commit.
	window uint64
	// settled entries have landed or were dropped.
	settled bool
	// save, if set, gives it a message. No commit has entries that differ in this.
	save *save

	// intent is its place in the apply window, if the target has an applier.
	intent *intent
	// overtaken entries go to Git after a snapshot that may have later edits of their object.
	overtaken bool
	// deferred entries are of an object that a snapshot left out. The next one brings the rest of its state.
	deferred bool
	// outdated entries are of a Secret that the applier has written since.
	outdated bool
	// suspicion is set for a deletion until it is known not to be the applier's.
	suspicion *suspicion
}

func (m *Machine) newEntry(c *collection, edit object.Edit) *entry {
	return &entry{
		collection: c, edit: edit, seq: m.next(), arrived: m.now,
		size:     int64(edit.Before.Size() + edit.After.Size()),
		previous: c.seen, replayed: c.replaying, gaps: c.gaps,
	}
}

func (e *entry) deletion() bool  { return e.edit.After == nil }
func (e *entry) suspected() bool { return e.suspicion != nil }
func (e *entry) target() *target { return e.collection.target }

// queue holds the edits that have passed their gates, in the order in which
// they will be committed. Only its last window can be open.
type queue struct {
	entries []*entry

	window      uint64
	open        bool
	author      object.Author
	first, last time.Time
}

// push goes by arrival times, so edits that waited in a hold fall into the
// commits that they would have made without it.
func (q *queue) push(e *entry, s Settings) {
	if e.edit.Author != q.author || s.Window == 0 || !e.arrived.Before(q.closesAt(s)) {
		q.closeWindow()
	}
	if !q.open {
		q.window++
		q.open, q.author, q.first, q.last = true, e.edit.Author, e.arrived, e.arrived
	}
	if e.arrived.After(q.last) {
		q.last = e.arrived
	}
	e.window = q.window
	q.entries = append(q.entries, e)
}

// closesAt is zero when no window is open.
func (q *queue) closesAt(s Settings) time.Time {
	if !q.open {
		return time.Time{}
	}
	silence, longest := q.last.Add(s.Window), q.first.Add(s.MaxWait)
	if longest.Before(silence) {
		return longest
	}
	return silence
}

func (q *queue) closeWindow() { q.open = false }

// openWindow returns the entries of the window that is open.
func (q *queue) openWindow() []*entry {
	start := len(q.entries)
	for q.open && start > 0 && q.entries[start-1].window == q.window {
		start--
	}
	return q.entries[start:]
}

// closeWindowOf closes the open window if it has edits of the target.
func (q *queue) closeWindowOf(t *target) {
	if slices.ContainsFunc(q.openWindow(), func(e *entry) bool { return e.target() == t }) {
		q.closeWindow()
	}
}

// takeWindows removes up to limit closed windows from the front.
func (q *queue) takeWindows(limit int) [][]*entry {
	var windows [][]*entry
	for len(windows) < limit && len(q.entries) > 0 {
		window, save := q.entries[0].window, q.entries[0].save
		if q.open && window == q.window {
			break
		}
		n := slices.IndexFunc(q.entries, func(e *entry) bool { return e.window != window || e.save != save })
		if n < 0 {
			n = len(q.entries)
		}
		windows = append(windows, slices.Clone(q.entries[:n]))
		clear(q.entries[:n])
		q.entries = q.entries[n:]
	}
	return windows
}

// hasBefore reports whether an edit of the target that arrived before seq is queued.
func (q *queue) hasBefore(t *target, seq uint64) bool {
	return slices.ContainsFunc(q.entries, func(e *entry) bool { return e.target() == t && e.seq < seq })
}

// extract splits entries into those that fail the test and those that pass it.
func extract(entries []*entry, test func(*entry) bool) (rest, taken []*entry) {
	rest = slices.DeleteFunc(entries, func(e *entry) bool {
		if !test(e) {
			return false
		}
		taken = append(taken, e)
		return true
	})
	return rest, taken
}

// unpushed yields the target's edits that have passed its gate and are not
// known to be on the branch, oldest first.
func (m *Machine) unpushed(t *target) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, entries := range [][]*entry{m.git.flight.entries(), m.queue.entries} {
			for _, e := range entries {
				if e.target() == t && !yield(e) {
					return
				}
			}
		}
	}
}

func (m *Machine) hasUnpushed(t *target) bool {
	for range m.unpushed(t) {
		return true
	}
	return false
}

// retained returns the target's unpushed edits and then its held ones.
func (m *Machine) retained(t *target) []*entry {
	return append(slices.Collect(m.unpushed(t)), t.hold...)
}

// lastEdits returns the newest of the entries for each object.
func lastEdits(entries []*entry) map[object.ID]*entry {
	last := map[object.ID]*entry{}
	for _, e := range entries {
		last[e.edit.ID] = e
	}
	return last
}
