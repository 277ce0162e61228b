package mirror

import (
	"maps"
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// applier is a Kustomization or an Application that targets name. The methods
// that targets call take a nil one.
type applier struct {
	id object.Applier
	// targets name it, and are sorted by ID.
	targets  []*target
	state    ApplierState
	observed bool
	readErr  error
	accounts accounts
	// fetchSeen is when a reading first named the fetched commit.
	fetchSeen time.Time

	standing
	held       HoldReason
	asking     asking
	inspection inspection
}

// applierLink is what a target has because it names an applier.
type applierLink struct {
	applier *applier
	// introduced is set once a reading has said whether the applier covers the
	// target. If not, barred is why.
	introduced bool
	barred     *Obstacle
	folder     folderState
	// folderAsked is set once a fetch has begun that should tell.
	folderAsked bool
	// held is why it keeps appliers waiting. repointed is set from a change of branch until it does not.
	held      HoldReason
	repointed bool
	window    applyWindow
	// doubts counts the withheld changes that a person may have made, since the last [Resnapshot].
	doubts int
}

// awaitsApplier keeps the streams closed: what the applier had applied must be
// known from before the first snapshot.
func (t *target) awaitsApplier() bool { return t.applier != nil && !t.introduced }

func (t *target) covered() bool { return t.applier != nil && t.introduced && t.barred == nil }

func (t *target) obstacle() *Obstacle {
	if t.barred != nil {
		return t.barred
	}
	return t.applier.state.Obstacle
}

// applierUID is empty unless an applier is known to be applying the folder. An
// applier that leaves takes its objects along, and their deletions are nobody's choice.
func (t *target) applierUID() string {
	if !t.applier.followsBranch() || t.barred != nil && t.barred.Kind == ApplierMismatch {
		return ""
	}
	return t.applier.state.UID
}

// applierRests reports whether no absence can be the applier's work in progress.
func (t *target) applierRests() bool {
	return t.applier == nil || t.applierUID() != "" && t.applier.state.Run == ""
}

func (a *applier) followsBranch() bool {
	return a != nil && a.state.UID != "" && (a.state.Obstacle == nil || a.state.Obstacle.Kind == ApplierSuspended)
}

func (a *applier) appliedRevision() Revision {
	if !a.followsBranch() {
		return ""
	}
	return a.state.Applied
}

// lists is true unless the applier is known to do without the object.
func (a *applier) lists(id object.ID) bool {
	return a == nil || a.state.Inventory == nil || a.state.Inventory[id]
}

// hasApplied is false unless the applier is known to have the object.
func (a *applier) hasApplied(id object.ID) bool { return a == nil || a.state.Inventory[id] }

func (m *Machine) applier(id object.Applier) *applier {
	i := slices.IndexFunc(m.appliers, func(a *applier) bool { return a.id == id })
	if i < 0 {
		return nil
	}
	return m.appliers[i]
}

func (m *Machine) setApplier(t *target, id object.Applier) {
	old := t.applier
	if old == nil && id.IsZero() || old != nil && old.id == id {
		return
	}
	if old != nil {
		m.withholdSuspects(t)
		old.targets = slices.DeleteFunc(old.targets, func(other *target) bool { return other == t })
	}
	t.applierLink, t.keeper = applierLink{}, ""
	if id.IsZero() {
		return
	}
	a := m.applier(id)
	if a == nil {
		a = &applier{id: id}
		m.appliers = append(m.appliers, a)
		m.emit(Follow{Applier: id})
	}
	t.applier, t.window = a, newApplyWindow()
	a.targets = slices.DeleteFunc(slices.Clone(m.targets), func(other *target) bool { return other.applier != a })
}

// releaseAppliers forgets those that no target names.
func (m *Machine) releaseAppliers() {
	m.appliers = slices.DeleteFunc(m.appliers, func(a *applier) bool {
		if len(a.targets) > 0 {
			return false
		}
		m.setBarrier(a, "", "")
		m.emit(Unfollow{Applier: a.id})
		return true
	})
}

func (m *Machine) onExpect(in Expect) { m.expected = in.Targets }

func (m *Machine) onObserved(in Observed) {
	a := m.applier(in.Applier)
	if a == nil {
		return
	}
	if a.readErr = in.Err; in.Err != nil {
		return
	}
	was, known := a.state, a.observed
	a.state, a.observed = in.State, true
	if in.State.Run != "" && in.State.Failure == "" {
		a.state.Failure = was.Failure // each run of Flux wipes the last one's result
	}
	if was.Fetched != in.State.Fetched {
		a.fetchSeen = m.now
	}
	respecified := known && (was.Spec != in.State.Spec || was.UID != in.State.UID)
	if respecified {
		a.unsure()
	}
	if respecified || was.Obstacle != nil && in.State.Obstacle == nil {
		m.tryAgain(a)
	}
	m.place(a)
	if was.Completed != in.State.Completed {
		a.redo = false
	}
	if was.Completed != in.State.Completed || was.Applied != in.State.Applied {
		m.awaitWrites(a)
	}
	for _, t := range a.targets {
		if barred, named := in.Targets[t.id]; named {
			m.introduce(t, barred, respecified)
			t.applierMoved(was, m.now)
		}
	}
}

// introduce tells a target whether its applier covers it.
func (m *Machine) introduce(t *target, barred *Obstacle, respecified bool) {
	first, changed := !t.introduced, (barred == nil) != (t.barred == nil)
	t.introduced, t.barred = true, barred
	if first || changed {
		t.applier.unsure() // what it builds now includes another folder
	}
	switch {
	case first && !t.policy.Suspended:
		for _, c := range t.collections {
			m.watch(c)
		}
	case respecified || changed:
		m.remeasure(t)
		for _, c := range t.collections {
			c.wakeRefusals()
			c.owed = c.owed || changed && barred == nil // only a snapshot can tell what is yet to be adopted
		}
	}
}

// applierMoved lets go of the remembered deletions that may be the applier's.
func (t *target) applierMoved(was ApplierState, now time.Time) {
	t.noteUnlisted(was.Inventory)
	t.noteRetired(was.Inventory, now)
	if t.applier.state.Applied != was.Applied {
		t.wakeUnapplied()
	}
	for _, c := range t.collections {
		if c.watching && !c.awaiting {
			c.followApplier()
		}
		c.forgetListedStrays()
		maps.DeleteFunc(c.sweep.deleted, func(id object.ID, _ *remembered) bool {
			return was.Inventory[id] && !t.applier.lists(id)
		})
		c.sweep.due = c.sweep.due || len(c.sweep.absent)+len(c.sweep.deleted) > 0
	}
}

// followApplier is for a stream that has caught up: what it reports from here
// on happened under the present applier.
func (c *collection) followApplier() {
	if uid := c.target.applierUID(); uid != c.applierUID {
		c.applierUID = uid
		clear(c.sweep.deleted)
		c.target.cursor.hurry()
	}
}
