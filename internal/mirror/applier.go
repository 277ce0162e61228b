package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// releasePause lets the reports of many appliers share one look for their releases.
const releasePause = 3 * time.Second

// applier is a Kustomization or an Application that targets name. The methods
// that targets call take a nil one.
type applier struct {
	id object.Applier
	// targets name it, and are sorted by ID.
	targets  []*target
	state    model.ApplierState
	observed bool
	readErr  error
	// readAt is when a reading last showed a change in what it applies, or has applied.
	readAt uint64
	// fetchSeen is when a reading first named the fetched commit.
	fetchSeen time.Time
	sightings sightings

	standing
	// requested is set from a reconcile request until the applier has fetched the commits of its snapshots.
	requested bool
	// needsRefresh is set if the webhook hid an edit from the applier's comparison, and has stopped keeping that edit.
	// Until it compares again, the applier believes that the cluster matches its commit.
	needsRefresh bool
	// rerun has the objects that need one apply which no record calls for, since their pull request was
	// closed with its edits live. The zero ID stands for all, after an amendment has made a run fail.
	rerun      []object.ID
	held       model.HoldReason
	asking     asking
	inspection inspection
	releases   map[object.Applier]*release
}

// applierLink is what a target has because it names an applier.
type applierLink struct {
	applier *applier
	// introduced is set once a reading has said whether the applier covers the
	// target. If not, barred is why.
	introduced bool
	barred     *model.Obstacle
	// moved is set while that reading is of a folder that the target has left.
	moved  bool
	folder folderState
	// folderAsked is set once a fetch has begun that should tell.
	folderAsked bool
	// held is why it keeps appliers waiting. repointed is set from a change of branch until it does not.
	held      model.HoldReason
	repointed bool
	// knownUID is the applier's as it was last read, also by an earlier process.
	knownUID string
	// reviewedAt is what the applier had applied when the pushed edits were last reviewed.
	reviewedAt point
	// appliedAfter has the ages of the edits that this step has found applied.
	appliedAfter []time.Duration
	// hasAdded is set once an edit has added a field to a document, and the applier may never come to own it.
	hasAdded bool
	hazards
}

// awaitsApplier keeps the streams closed: what the applier had applied must be
// known from before the first snapshot.
func (t *target) awaitsApplier() bool { return t.applier != nil && !t.introduced }

// covered reports whether the applier may be asked on the target's behalf.
func (t *target) covered() bool {
	return t.applier != nil && t.introduced && t.barred == nil && !t.removed
}

func (t *target) obstacle() *model.Obstacle {
	if t.barred != nil {
		return t.barred
	}
	return t.applier.state.Obstacle
}

// mismatched reports whether the applier follows another branch or folder, so that edits are not meant for this one.
func (t *target) mismatched() bool {
	return t.applier != nil && t.obstacle().Mismatches()
}

// applierUID is empty unless an applier is known to be applying the folder. An
// applier that leaves takes its objects along, and their deletions are nobody's choice.
func (t *target) applierUID() string {
	if !t.applier.followsBranch() || t.barred.Mismatches() {
		return ""
	}
	return t.applier.state.UID
}

func (a *applier) followsBranch() bool {
	return a != nil && a.state.UID != "" && (a.state.Obstacle == nil || a.state.Obstacle.Kind == model.ApplierSuspended)
}

// name is zero without an applier.
func (a *applier) name() object.Applier {
	if a == nil {
		return object.Applier{}
	}
	return a.id
}

func (a *applier) appliedRevision() model.Revision {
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
		// It can no longer be asked about a deletion.
		for _, e := range t.edits(func(e *edit) bool { return e.unpushed() && e.inquiry != nil && e.inquiry.reading }) {
			m.doubt(e)
		}
		for _, e := range t.edits(func(e *edit) bool { return e.stage == model.StagePushed }) {
			m.end(e)
		}
		t.touchAll()
		old.targets = slices.DeleteFunc(old.targets, func(other *target) bool { return other == t })
	}
	t.applierLink = applierLink{}
	if id.IsZero() {
		return
	}
	a := m.applier(id)
	if a == nil {
		a = &applier{id: id, releases: map[object.Applier]*release{}}
		m.appliers = append(m.appliers, a)
		m.emit(model.Follow{Applier: id})
	}
	// Unless a journal says more, nothing is known of what it has applied.
	t.applier, t.hazards = a, hazards{removals: map[object.ID]*milestone{{}: newMilestone()}, unexplained: newMilestone()}
	t.touchAll()
	a.targets = append(a.targets, t)
	slices.SortFunc(a.targets, func(x, y *target) int { return cmp.Compare(x.id, y.id) })
}

// releaseAppliers forgets those that no target names.
func (m *Machine) releaseAppliers() {
	m.appliers = slices.DeleteFunc(m.appliers, func(a *applier) bool {
		if len(a.targets) > 0 {
			return false
		}
		m.setBarrier(a, "", "")
		m.emit(model.Unfollow{Applier: a.id})
		return true
	})
}

func (m *Machine) observed(in model.Observed) {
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
	failedAt := a.sightings.failedAt
	if a.sightings.note(was, in.State, m.counter); a.sightings.failedAt != failedAt && a.amendedSince(failedAt) {
		a.rerun = append(a.rerun, object.ID{})
	}
	respecified := known && (was.Spec != in.State.Spec || was.UID != in.State.UID)
	if respecified || !known || was.Applied != in.State.Applied || was.Run != in.State.Run || !maps.Equal(was.Inventory, in.State.Inventory) {
		a.readAt = m.next()
	}
	if respecified {
		a.unsure()
	}
	if respecified || was.Obstacle != nil && in.State.Obstacle == nil {
		m.tryAgain(a)
	}
	m.place(a)
	if was.Applied != in.State.Applied {
		a.asking.failed = false // it has succeeded since
		if m.git.retry > 0 {
			m.git.pollAt = earliest(m.git.pollAt, m.now.Add(releasePause)) // it may have made the release
		}
	}
	if was.Completed != in.State.Completed {
		a.redo = false
	}
	if was.Completed != in.State.Completed || was.Applied != in.State.Applied {
		m.awaitWrites(a)
	}
	for _, t := range a.targets {
		if barred, named := in.Targets[t.id]; named {
			first := !t.introduced
			m.introduce(t, barred, respecified)
			m.applierMoved(t, was, respecified)
			for _, c := range t.collections {
				if first && !t.policy.Suspended {
					m.watch(c)
				}
			}
		}
	}
}

// introduce tells a target whether its applier covers it.
func (m *Machine) introduce(t *target, barred *model.Obstacle, respecified bool) {
	first, changed := !t.introduced, (barred == nil) != (t.barred == nil)
	t.introduced, t.barred, t.moved = true, barred, false
	if first || changed {
		t.applier.unsure() // what it builds now includes another folder
	}
	if !first && (respecified || changed) {
		m.remeasure(t)
		m.retryRefused(t, anyEdit)
		for _, c := range t.collections {
			c.owed = c.owed || changed && barred == nil // only a snapshot can tell what is yet to be adopted
		}
	}
}

// applierMoved updates a target after a reading of its applier.
func (m *Machine) applierMoved(t *target, was model.ApplierState, respecified bool) {
	// An applier that is deleted, or whose spec changes, may prune any object.
	if uid := t.applierUID(); uid != t.knownUID || uid == "" || respecified {
		t.knownUID, t.applier.readAt = uid, m.next()
		m.noteUnknownPast(t, 0)
		m.touchJournal(t)
	}
	m.noteRemovals(t, slices.DeleteFunc(slices.Collect(maps.Keys(was.Inventory)), t.applier.lists), 0)
	if t.applier.state.RolledBack != was.RolledBack {
		t.touchAll()
	}
	if t.applier.state.Applied != was.Applied {
		m.retryRefused(t, func(e *edit) bool { return e.problem.Lacks == model.LacksApply })
	}
	for _, c := range t.collections {
		c.forgetListedStrays()
		c.sweepDue = c.sweepDue || len(c.absent) > 0
	}
}
