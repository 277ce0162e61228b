package mirror

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// A snapshot is no second writer. It leaves alone each field that has an edit of
// its own, and what it cannot write becomes an edit like any other.

// spared returns what the collection's snapshot must leave alone.
func (c *collection) spared() map[object.ID]model.Spare {
	t, spared := c.target, map[object.ID]model.Spare{}
	if len(t.changes) == 0 {
		return nil
	}
	listed := index(c.snapshot.contents)
	for id, ch := range t.changes {
		spare := ch.spare(func(e *edit) bool {
			return e.seq < c.snapshot.seq || e.op == model.Restate || e.wasListed() || e.byController()
		}, listed[id], c.snapshot.seq)
		if len(spare.Fields) > 0 {
			spared[id] = spare
		}
	}
	return spared
}

// spare returns the parts of a listed state, which may be nil, that belong to those of the record's edits
// which pass a test. The state is written at a seq, and so after the queued edits that are older.
func (ch *change) spare(test func(*edit) bool, state *object.Object, seq uint64) (spare model.Spare) {
	var (
		deltas []object.Delta
		whole  *edit
	)
	for _, e := range ch.edits {
		// These are in Git, or ahead of the write in its push.
		ahead := e.stage == model.StagePushed || e.stage == model.StageQueued && e.seq < seq && e.proposal == nil
		switch {
		case e.stage == stageEnded || !test(e):
		case e.deletes():
			if e.keepsSnapshotsOff() {
				whole = cmp.Or(whole, e)
			}
		case e.op == model.Restate && e.shownAs().IsRefusal(): // the snapshot is its next try
		case ch.id.IsSecret() && e.stage == model.StagePushed:
		case ch.id.IsSecret() || e.op == model.Restate || e.op == model.Create && e.stage != model.StagePushed && (!e.remade || e.setAside() || e.reason == model.ReasonRejected):
			whole = cmp.Or(whole, e)
		default:
			for _, f := range e.fields {
				if len(f.Path) > 0 && (f.state != replaced || !ahead || f.replacedBy > seq || f.replacedBy < ch.remadeAt) {
					spare.Fields = append(spare.Fields, f.Path)
				}
			}
			if e.stage != model.StagePushed && e.op == model.Update {
				deltas = append(deltas, e.deltas()...)
			}
		}
	}
	switch {
	case state == nil:
		return model.Spare{}
	case whole == nil && len(spare.Fields) > 0:
		spare.Initial = state.Before(deltas)
	case whole != nil:
		spare.Fields = []object.Path{nil}
		// A new folder without the object could have the applier prune it.
		if t := ch.collection.target; t.folder >= folderMissing && (whole.onItsWay() || whole.proposed()) && !whole.shownAs().Waits() && t.applier.hasApplied(ch.id) {
			spare.Initial = cmp.Or(whole.After, state).As(state.Type)
		}
	}
	return spare
}

// keepsSnapshotsOff reports whether a deletion keeps snapshots from writing its object. If the object exists, the
// applier has made it again, perhaps from an older commit.
func (e *edit) keepsSnapshotsOff() bool {
	return e.unpushed() && e.standsAsPersons() && e.existence() != replaced && e.target().folder < folderMissing
}

// restate records that the live state of an object is yet to be written. It returns nil if there is none.
func (m *Machine) restate(c *collection, id object.ID, state *object.Object) *edit {
	ch := c.target.change(c, id)
	if ch.live = cmp.Or(ch.live, state); state == nil || ch.isGone() {
		return nil
	}
	ch.listedAfter = c.appliedBefore
	return m.add(ch, model.Restate, model.Person, object.Edit{})
}

// noteRefusals replaces the refusals of the collection's last snapshot with those of a new one, and
// has the refused edits tried again. Each object is counted once, however many snapshots meet it.
func (m *Machine) noteRefusals(c *collection, w model.Write, problems []model.Problem) {
	t, listed, earlier := c.target, index(*w.Snapshot), map[object.ID]*edit{}
	for _, e := range t.edits(func(e *edit) bool {
		return e.op == model.Restate && e.shownAs().IsRefusal() && e.change.collection == c
	}) {
		earlier[e.ID] = e
	}
	m.retryRefused(t, func(e *edit) bool { return e.op != model.Restate && e.change.collection == c })
	for _, p := range problems {
		e := earlier[p.Object]
		if delete(earlier, p.Object); e == nil {
			if e = m.restate(c, p.Object, listed[p.Object]); e == nil {
				continue
			}
			e.counted = e.change.has((*edit).unpushed) // another edit meets the same problem
		}
		m.refuse(e, p)
	}
	for id, e := range earlier {
		// The snapshot has not tried an object that it left to an edit, which the same push may have found refused.
		if !w.Spared[id].Whole() {
			m.end(e)
		}
	}
}

// proposeListed queues what a snapshot would have written. That takes in a value which the applier
// has overwritten since, as a commit would, and leaves out any that another edit has touched.
func (m *Machine) proposeListed(ch *change, deltas []object.Delta) {
	if d := ch.last(func(e *edit) bool { return e.op == model.Delete && e.unpushed() }); d != nil && d.stage != model.StageDiscarded && len(deltas) > 0 {
		d.spared = true // they would take the place of a deletion that is newer
		return
	}
	if c := ch.last(func(e *edit) bool { return e.creates() && e.unpushed() && e.standsAsPersons() }); c != nil && len(deltas) > 0 {
		c.spared = true // it is newer, and also says which fields the object lacks
		return
	}
	if len(deltas) == 0 {
		if !ch.has(func(e *edit) bool { return e.op == model.Restate && e.wanted() || e.keepsObjectOut() }) {
			m.enqueue(m.restate(ch.collection, ch.id, ch.live))
		}
		return
	}
	holds := ch.live.Holds()
	deltas = slices.DeleteFunc(slices.Clone(deltas), func(d object.Delta) bool {
		return ch.has(func(e *edit) bool { return slices.ContainsFunc(e.deltas(), d.Touches) })
	})
	if len(deltas) == 0 {
		return
	}
	e := m.add(ch, model.Update, model.Person, object.Edit{Deltas: deltas})
	for i, f := range e.fields {
		if !holds(f.Delta) {
			e.fields[i].state = overwritten
		}
	}
	m.enqueue(e)
}

// noteDoubts has what a snapshot left to a person wait, as far as it is still live.
func (m *Machine) noteDoubts(c *collection, listed map[object.ID]*object.Object, doubts []model.Doubt) {
	for _, doubt := range doubts {
		id := doubt.Problem.Object
		ch := c.target.change(c, id)
		if ch.live = cmp.Or(ch.live, listed[id]); ch.live == nil || ch.isGone() {
			continue
		}
		if doubt.Reason == model.ReasonInReview {
			m.proposeListed(ch, doubt.Deltas)
			continue
		}
		holds, op := ch.live.Holds(), model.Update
		found := object.Edit{Deltas: slices.DeleteFunc(slices.Clone(doubt.Deltas), func(d object.Delta) bool { return !holds(d) })}
		switch {
		case id.IsSecret():
			op = model.Restate
		case len(doubt.Deltas) == 0 && ch.has((*edit).keepsObjectOut):
			continue
		case len(doubt.Deltas) == 0:
			op, found = model.Create, c.target.rules.Entry(nil, ch.live)
			found.ResourceVersion, found.Manager = "", ""
		case len(found.Deltas) == 0:
			continue
		}
		m.wait(m.add(ch, op, model.Person, found), doubt.Reason, doubt.Problem)
	}
}
