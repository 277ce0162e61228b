package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

type target struct {
	id          model.TargetID
	policy      model.Policy
	rules       *object.Rules
	collections []*collection // sorted by ID
	// away are collections that have left the spec, perhaps by a typo or because
	// their type is not served just now. One that returns goes on where it was.
	away map[model.CollectionID]*collection
	// removed is set for a target that is only kept, suspended, until its queued edits are pushed.
	removed bool

	changes map[object.ID]*change
	// touched records await a review, and the applier has undone something of the overwritten ones.
	touched     map[*change]bool
	overwritten map[object.ID]*change
	// released are those that may need something of a release.
	released map[object.ID]*change
	// checks are edits that were set aside, and that Git may have by now.
	checks map[*edit]bool

	// strangers maps a field manager to the unknown service account that has used it. told has the accounts whose
	// waiting writes have been reported.
	strangers map[string]object.Author
	told      map[string]bool

	// Both are oldest first.
	hold, settling []*edit
	proposals      []*proposal
	// passAt is when edits may pass the inquiry that they are held behind, and expiry when a waiting one may expire.
	passAt, expiry time.Time
	// bytes is the size of the edits on their way. Of that, bytesInFlight is in the push under way.
	bytes, bytesInFlight int64

	// began is the head that the target first found.
	began      model.Revision
	base       base
	journal    journalState
	recovery   recovery
	lastCommit model.Revision

	applierLink
}

type collection struct {
	id     model.CollectionID
	target *target

	watching   bool
	generation model.Generation
	seen       model.Position
	err        error // why the stream is failing
	// objectType is nil until the first list.
	objectType *object.Type
	// lastEdit is the seq of the latest edit, or zero if some may have been missed since. listedAt is when the last list arrived.
	lastEdit, listedAt uint64
	// replaying is set from a restored cursor until the snapshot that ends the replay, which got to replayedTo.
	replaying  bool
	replayedTo string
	// journaled is the cursor as the journal had it. The replay begins before that if it has to find a Secret's values.
	journaled model.Position
	// unchecked deletions await the stream's word on a cascade.
	unchecked []*edit

	awaiting bool      // a snapshot is on its way from the stream
	snapshot *snapshot // arrived, and not yet on the branch
	owed     bool      // Git lacks something that only a new snapshot can bring
	// behind is set while the collection needs the base to stay where it is.
	agreement model.Agreement
	behind    bool
	unproven  model.Unproven
	// divergences are the last ones measured. They lie dormant while the
	// collection is being measured again.
	divergences []model.Problem

	// absent documents have no object. With listedNone, the snapshot that found them had no object at all.
	absent               map[object.ID]bool
	listedNone, sweepDue bool
	confirming           confirming
	// documents counts those that it has, and removed has when others were lately removed without approval.
	// The last snapshot has added some, which must not make a sweep look small.
	documents, added int
	removed          map[object.ID]time.Time

	// appliedBefore is a commit whose apply the stream has passed. It stays put while a snapshot is under way.
	appliedBefore model.Revision
	appliedAsOf   uint64
	// appliedAt is when the last write of the applier arrived.
	appliedAt uint64
	// serverTime is the latest that the stream has shown. No write that it has yet to deliver was made before it.
	serverTime time.Time
	marks      marks
	strays     map[object.ID]bool
}

func (c *collection) departed() bool { return c.target.collection(c.id) != c }

func (c *collection) source() model.Source {
	return model.Source{Target: c.target.id, Collection: c.id}
}

func (t *target) collection(id model.CollectionID) *collection {
	i := slices.IndexFunc(t.collections, func(c *collection) bool { return c.id == id })
	if i < 0 {
		return nil
	}
	return t.collections[i]
}

// collectionFor finds or makes one, whether or not the spec has it.
func (t *target) collectionFor(id model.CollectionID) *collection {
	if c := t.collection(id); c != nil {
		return c
	}
	if t.away[id] == nil {
		t.away[id] = &collection{id: id, target: t, absent: map[object.ID]bool{}, strays: map[object.ID]bool{}, removed: map[object.ID]time.Time{}}
	}
	return t.away[id]
}

func (m *Machine) setTarget(in model.SetTarget) {
	t := m.target(in.Target)
	known := t != nil
	if !known {
		t = &target{
			id: in.Target, away: map[model.CollectionID]*collection{}, changes: map[object.ID]*change{},
			touched: map[*change]bool{}, overwritten: map[object.ID]*change{}, released: map[object.ID]*change{}, checks: map[*edit]bool{},
			strangers: map[string]object.Author{}, told: map[string]bool{},
		}
		m.targets = append(m.targets, t)
		slices.SortFunc(m.targets, func(a, b *target) int { return cmp.Compare(a.id, b.id) })
	}
	if t.removed {
		m.hurryJournal(t)
	}
	was := t.policy
	t.policy, t.rules, t.removed = in.Policy, in.Rules, false
	if in.Moved {
		t.forgetBase(model.AgreementUnknown)
		t.outdateProposals()
	}
	if m.setApplier(t, in.Applier); in.Moved && t.applier != nil {
		t.moved = true
		t.folder, m.git.stale = folderUnknown, true // an edit must not be what creates it
	}
	// The replay of a collection that returns goes back to before hazards that are over for the others.
	if slices.ContainsFunc(in.Collections, func(id model.CollectionID) bool { return t.away[id] != nil && t.away[id].seen.Version != "" }) {
		m.noteUnknownPast(t, m.counter)
	}
	if !known {
		m.restore(t, in.Journal)
	}
	m.setCollections(t, in.Collections)
	m.reviewWriters(t, in.Editors)
	if was != t.policy {
		t.touchAll()
	}
	if was.MaxPrunePercent < t.policy.MaxPrunePercent && was != (model.Policy{}) {
		for _, e := range t.edits((*edit).waitsAsLargeSweep) {
			m.end(e) // it is judged anew
		}
	}
	for _, c := range t.collections {
		c.sweepDue = c.sweepDue || was != t.policy
		if was.OtherCluster && !t.policy.OtherCluster { // a person has confirmed that what this one lacks may go
			maps.DeleteFunc(c.unproven, func(id object.ID, _ []object.Path) bool { return c.absent[id] })
		}
		switch {
		case t.policy.Suspended || t.awaitsApplier():
			m.unwatch(c)
		case !c.watching:
			m.watch(c)
		case t.sweeps() && (was.Prune != model.PruneAlways || was.OtherCluster):
			m.requestSnapshot(c)
		}
	}
}

func (t *target) sweeps() bool { return t.policy.Prune == model.PruneAlways && !t.policy.OtherCluster }

func (m *Machine) setCollections(t *target, ids []model.CollectionID) {
	t.collections = slices.DeleteFunc(t.collections, func(c *collection) bool {
		if slices.Contains(ids, c.id) {
			return false
		}
		m.unwatch(c)
		t.away[c.id], c.divergences = c, nil
		t.touchAll()
		m.touchJournal(t)
		return true
	})
	newcomer := false
	for _, id := range ids {
		if t.collection(id) == nil {
			c := t.collectionFor(id)
			if c.agreement == model.AgreementUnknown && slices.ContainsFunc(t.allCollections(), func(other *collection) bool { return other.agreement == model.Agreed }) {
				c.agreement, c.behind = model.AgreementNew, t.base.revision != ""
			}
			delete(t.away, id)
			t.collections, newcomer = append(t.collections, c), newcomer || c.seen == model.Position{}
		}
	}
	// A newcomer may take over their objects, and a replay would then repeat its edits.
	if newcomer {
		for _, c := range t.away {
			c.seen, c.replaying = model.Position{}, false
		}
	}
	slices.SortFunc(t.collections, func(a, b *collection) int { return cmp.Compare(a.id, b.id) })
}

func (m *Machine) watch(c *collection) {
	c.watching = true
	m.passApplied(c)
	m.startGeneration(c)
	c.marks.opened, c.marks.read = m.counter, m.counter
	m.emit(model.Watch{Source: c.source(), Generation: c.generation, From: c.seen})
}

func (m *Machine) unwatch(c *collection) {
	if !c.watching {
		return
	}
	c.watching, c.awaiting, c.owed, c.snapshot, c.err = false, false, c.owed || c.snapshot != nil, nil, nil
	c.confirming.id, c.marks.id = 0, 0
	m.abandonChecks(c)
	m.emit(model.Unwatch{Source: c.source()})
}

func (m *Machine) removeTarget(in model.RemoveTarget) {
	t := m.target(in.Target)
	if t != nil && !t.removed {
		m.stop(t)
		m.saveJournal(t)
	}
	if t != nil && in.AtOnce {
		m.retire(t)
	}
}

func (m *Machine) stop(t *target) {
	t.removed, t.policy.Suspended = true, true
	for _, c := range t.collections {
		m.unwatch(c)
	}
	m.queue.closeWindowOn(func(e *edit) bool { return e.target() == t })
}

// drained reports whether a target is removed, and has nothing left to push.
func (m *Machine) drained(t *target) bool {
	return t.removed && !m.hasQueued(t, anyEdit) && !m.git.flight.involves(t)
}

func (m *Machine) retire(t *target) {
	m.emit(model.Retired{Target: t.id, Left: m.Pending(t.id)})
	for _, e := range t.edits(anyEdit) {
		e.save.noteDrop(model.DropPending)
		m.end(e)
	}
	m.setApplier(t, object.Applier{})
	m.targets = slices.DeleteFunc(m.targets, func(other *target) bool { return other == t })
}

func (m *Machine) streamHealth(in model.StreamHealth) {
	if c := m.watched(in.Source); c != nil {
		c.err = in.Err
	}
}
