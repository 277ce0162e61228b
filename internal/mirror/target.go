package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

type target struct {
	id          TargetID
	policy      Policy
	collections []*collection // sorted by ID
	// departed collections have left the spec, perhaps by a typo or because
	// their type is not served just now. One that returns goes on where it was.
	departed map[CollectionID]*collection
	removed  bool

	hold  []*entry
	bytes int64 // of held and queued entries

	cursor     cursorState
	lastCommit Revision

	applierLink
	// keeper is a tool that was found to manage an edited object, while the target names no applier.
	keeper object.Tool
}

func (m *Machine) noteKeeper(t *target, o *object.Object) {
	if t.applier != nil || t.keeper != "" || t.removed || m.target(t.id) != t {
		return
	}
	if tool := object.Tool(o.ManagedBy()); tool == object.Flux || tool == object.ArgoCD {
		t.keeper = tool
		m.emit(Unnamed{Target: t.id, Tool: tool})
	}
}

type collection struct {
	id     CollectionID
	target *target

	watching   bool
	generation Generation
	seen       Position
	err        error // why the stream is failing
	mendedAt   time.Time

	awaiting bool      // a snapshot is on its way from the stream
	snapshot *snapshot // arrived, and not yet on the branch
	owed     bool      // Git lacks something that only a new snapshot can bring

	// divergences are the last ones measured. They lie dormant while the
	// collection is being measured again.
	divergences []Problem
	refusals    map[object.ID]*refusal
	sweep       sweepState
	// gaps counts the deletions that were remembered instead of committed.
	gaps int
	// replaying is set from a restored checkpoint until the snapshot that ends the replay.
	replaying bool

	// applierUID is that of the applier under which the stream's events happened.
	applierUID string
	// appliedBefore is what that had applied when the snapshot was asked for.
	appliedBefore Revision
	// appliedAt is when the last write of the applier arrived.
	appliedAt uint64
	// gapAt is when the stream was last found to have missed changes.
	gapAt  uint64
	strays map[object.ID]bool
}

func (c *collection) source() Source {
	return Source{Target: c.target.id, Collection: c.id}
}

func (t *target) collection(id CollectionID) *collection {
	i := slices.IndexFunc(t.collections, func(c *collection) bool { return c.id == id })
	if i < 0 {
		return nil
	}
	return t.collections[i]
}

func (m *Machine) onSetTarget(in SetTarget) {
	t := m.target(in.Target)
	if t == nil {
		t = &target{id: in.Target, removed: true}
		m.targets = append(m.targets, t)
		slices.SortFunc(m.targets, func(a, b *target) int { return cmp.Compare(a.id, b.id) })
	}
	if t.removed {
		t.removed, t.cursor, t.departed = false, restoreCursor(in.Cursor), map[CollectionID]*collection{}
	}
	startsSweeping := in.Policy.Prune == PruneAlways && t.policy.Prune != PruneAlways
	t.policy = in.Policy
	if m.setApplier(t, in.Applier); in.Moved && t.applier != nil {
		t.folder, m.git.stale = folderUnknown, true // an edit must not be what creates it
	}
	m.setCollections(t, in.Collections)

	for _, c := range t.collections {
		c.sweep.due = true
		switch {
		case t.policy.Suspended || t.awaitsApplier():
			m.unwatch(c)
		case !c.watching:
			m.watch(c)
		case startsSweeping:
			m.requestSnapshot(c)
		}
	}
}

func (m *Machine) setCollections(t *target, ids []CollectionID) {
	t.collections = slices.DeleteFunc(t.collections, func(c *collection) bool {
		if slices.Contains(ids, c.id) {
			return false
		}
		m.unwatch(c)
		t.departed[c.id] = c
		t.cursor.touch()
		return true
	})
	replaced := false
	for _, id := range ids {
		if t.collection(id) == nil {
			c := &collection{id: id, target: t, refusals: map[object.ID]*refusal{}, sweep: newSweepState()}
			t.cursor.restoreInto(c)
			if earlier := t.departed[id]; earlier != nil {
				c.seen, c.replaying, c.gaps, c.applierUID = earlier.seen, earlier.replaying, earlier.gaps, earlier.applierUID
				c.sweep.deleted = maps.Clone(earlier.sweep.deleted)
				delete(t.departed, id)
			}
			replaced = replaced || c.seen == Position{}
			t.collections = append(t.collections, c)
			m.reattach(c)
		}
	}
	// A newcomer may take over their objects, and a replay would then repeat its edits.
	if replaced {
		clear(t.departed)
		clear(t.cursor.unclaimed)
	}
	slices.SortFunc(t.collections, func(a, b *collection) int { return cmp.Compare(a.id, b.id) })
}

// reattach gives a collection that has come back the edits that it left behind.
func (m *Machine) reattach(c *collection) {
	for _, e := range m.retained(c.target) {
		if e.collection.id == c.id {
			e.collection = c
		}
	}
}

func (m *Machine) watch(c *collection) {
	c.watching = true
	m.startGeneration(c)
	m.emit(Watch{Source: c.source(), Generation: c.generation, From: c.seen})
}

func (m *Machine) unwatch(c *collection) {
	if !c.watching {
		return
	}
	c.watching, c.awaiting, c.snapshot, c.err = false, false, nil, nil
	m.emit(Unwatch{Source: c.source()})
}

func (m *Machine) onRemoveTarget(in RemoveTarget) {
	t := m.target(in.Target)
	if t == nil {
		return
	}
	m.setCollections(t, nil)
	m.dropHold(t, DropPending)
	m.setApplier(t, object.Applier{})
	t.removed, t.cursor = true, cursorState{}
}

// retireTargets forgets the removed targets that have nothing left to push.
func (m *Machine) retireTargets() {
	m.targets = slices.DeleteFunc(m.targets, func(t *target) bool {
		if !t.removed || m.hasUnpushed(t) || m.git.flight.involves(t) {
			return false
		}
		m.emit(Retired{Target: t.id})
		return true
	})
}

func (m *Machine) onStreamHealth(in StreamHealth) {
	if c := m.watched(in.Source); c != nil {
		c.setHealth(in.Err, m.now)
	}
}
