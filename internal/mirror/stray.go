package mirror

import (
	"maps"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// A stray is a live object that an applier wrote and does not list, and so will
// never prune. Flux leaves one if it is killed before it records its inventory,
// or if the next run is queued by then, and starts from a cached copy of the old one.

// These bound the wait for an inventory, from the fetch: until a run begins, and until it ends.
const (
	startPatience  = 2 * time.Second
	recordPatience = time.Minute
)

// fetchMayStray reports whether a fetch now could queue a run that forgets a new object.
// The object need not be deleted yet, since a fetch takes the tip that it finds.
func (m *Machine) fetchMayStray(a *applier) bool {
	for t := range a.reach(m.targets) {
		if t.covered() && t.applier.recordsUntil().After(m.now) && t.hasUnrecorded() {
			return a.state.Source != ""
		}
	}
	return false
}

// recordsUntil is how long to wait for the inventory of the fetched commit. It is zero if that is not due.
func (a *applier) recordsUntil() time.Time {
	switch {
	case a.state.Source == "" || !a.state.Prunes || a.state.Obstacle != nil || a.state.Applied == a.state.Fetched:
		return time.Time{}
	case a.state.Run == "":
		return a.fetchSeen.Add(startPatience)
	}
	return a.fetchSeen.Add(recordPatience)
}

// hasUnrecorded reports whether the fetched commit may have an object that the inventory lacks.
func (t *target) hasUnrecorded() bool {
	a := t.applier
	fetched := func(e *edit) bool { return e.stage == model.StagePushed && e.at <= a.fetched.at }
	for id, ch := range t.changes {
		e := ch.last(func(e *edit) bool { return e.wanted() && e.op != model.Update })
		if e != nil && e.applied == 0 && !a.state.Inventory[id] && fetched(e) != e.deletes() {
			return true
		}
	}
	return false
}

// findStrays notes a snapshot's. Until the applier rests, they may be work in progress.
func (c *collection) findStrays(contents model.Contents) {
	clear(c.strays)
	for _, o := range contents.Objects {
		c.checkForStray(o)
	}
}

func (c *collection) checkForStray(o *object.Object) {
	a := c.target.applier
	if c.target.covered() && a.state.Prunes && !a.state.PrunesStrays && !a.lists(o.ID) && a.id.Stamps(o) && a.id.Wrote(o) && !a.id.Spares(o) {
		c.strays[o.ID] = true
	}
}

// checkForStray is for an edit that ends because Git has it. If it is a deletion, the applier may have brought the object back for good.
func (e *edit) checkForStray() {
	if ch := e.change; e.deletes() && e.existence() == overwritten && ch.live != nil {
		ch.collection.checkForStray(ch.live)
	}
}

// noteStray follows an object through a change.
func (c *collection) noteStray(edit object.Edit) {
	if len(c.strays) == 0 || c.target.applier == nil {
		return
	}
	if a := c.target.applier.id; edit.After == nil || a.Spares(edit.After) || !a.Stamps(edit.After) {
		delete(c.strays, edit.ID)
	}
}

func (c *collection) forgetListedStrays() {
	maps.DeleteFunc(c.strays, func(id object.ID, _ bool) bool { return c.target.applier.state.Inventory[id] })
}

func (t *target) strays() (ids []object.ID) {
	for _, c := range t.collections {
		ids = append(ids, sortedIDs(c.strays)...)
	}
	return ids
}
