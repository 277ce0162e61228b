package mirror

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
)

// queue holds the edits that have passed their gates, in the order in which
// they will be committed. Only its last window can be open.
type queue struct {
	edits []*edit

	// window is the one that is open, and zero if none is. It began with opener.
	window uint64
	opener *edit
	last   time.Time
}

// enqueue goes by arrival times, so edits that waited in a hold fall into the
// commits that they would have made without it.
func (m *Machine) enqueue(e *edit) {
	q := &m.queue
	m.moveTo(e, model.StageQueued)
	if m.enqueueBeforeLater(e) {
		return
	}
	if q.window == 0 || !sharesCommit(q.opener, e) || e.droppable() && (m.settings.Window == 0 || !e.readyAt().Before(q.closesAt(m.settings))) {
		q.window, q.opener, q.last = m.next(), e, e.readyAt()
	}
	if e.readyAt().After(q.last) {
		q.last = e.readyAt()
	}
	e.window, q.edits = q.window, append(q.edits, e)
}

// enqueueBeforeLater puts an edit that was set aside before the later ones of its object, and reports whether the queue has any.
func (m *Machine) enqueueBeforeLater(e *edit) bool {
	// A creation that has only waited for Git's answer was never shown as waiting, and keeps its place in its collection.
	unnoticed := e.creates() && e.reason == "" && !e.droppable()
	if !unnoticed && !slices.ContainsFunc(e.later(), func(later *edit) bool { return later.stage == model.StageQueued }) {
		return false
	}
	q := &m.queue
	i := slices.IndexFunc(q.edits, func(other *edit) bool {
		return (other.change == e.change || unnoticed && other.change.collection == e.change.collection) && other.seq > e.seq
	})
	if i >= 0 {
		e.window, q.edits = m.next(), slices.Insert(q.edits, i, e)
		q.closeWindow()
	}
	return i >= 0
}

// byPerson is false for what a snapshot asks for.
func (e *edit) byPerson() bool { return e.op != model.Sweep && e.op != model.Restate }

func sharesCommit(a, b *edit) bool {
	return a.Author == b.Author && (a.byPerson() && b.byPerson() || a.op == b.op && a.target() == b.target() && a.change.listedAfter == b.change.listedAfter)
}

// closesAt is zero if there is nothing to wait for. An edit that is not on its first way has waited already.
func (q *queue) closesAt(s model.Settings) time.Time {
	if q.window == 0 || !q.opener.droppable() {
		return time.Time{}
	}
	return earliest(q.last.Add(s.Window), q.opener.readyAt().Add(s.MaxWait))
}

func (q *queue) closeWindow() { q.window, q.opener = 0, nil }

// closeWindowOn closes the open window if one of its edits passes a test.
func (q *queue) closeWindowOn(test func(*edit) bool) {
	for _, e := range slices.Backward(q.edits) {
		if e.window != q.window {
			return
		}
		if test(e) {
			q.closeWindow()
		}
	}
}

// take removes the edits of closed windows from the front, as commits, up to so many of each.
func (q *queue) take(commits, edits int) (taken [][]*edit) {
	for len(taken) < commits && edits > 0 && len(q.edits) > 0 && q.edits[0].window != q.window {
		first := q.edits[0]
		n := slices.IndexFunc(q.edits, func(e *edit) bool { return e.window != first.window || e.save != first.save })
		if n < 0 {
			n = len(q.edits)
		}
		n = min(n, edits)
		taken, edits = append(taken, slices.Clone(q.edits[:n])), edits-n
		clear(q.edits[:n])
		q.edits = q.edits[n:]
	}
	return taken
}

// takeOf removes up to so many of a proposal's edits that are in closed windows.
func (q *queue) takeOf(p *proposal, edits int) []*edit {
	return extract(&q.edits, func(e *edit) bool {
		if e.proposal != p || e.window == q.window {
			return false
		}
		edits--
		return edits >= 0
	})
}

// extract takes the edits that pass a test out of a list.
func extract(edits *[]*edit, test func(*edit) bool) (taken []*edit) {
	*edits = slices.DeleteFunc(*edits, func(e *edit) bool {
		passes := test(e)
		if passes {
			taken = append(taken, e)
		}
		return passes
	})
	return taken
}

// hasQueued reports whether an edit of the target that passes a test is queued, or in the push under way.
func (m *Machine) hasQueued(t *target, test func(*edit) bool) bool {
	matches := func(e *edit) bool { return e.stage == model.StageQueued && e.target() == t && test(e) }
	return slices.ContainsFunc(m.queue.edits, matches) || slices.ContainsFunc(m.git.flight.edits(), matches)
}

func anyEdit(*edit) bool { return true }
