package mirror

import (
	"maps"

	"backflow.dev/backflow/internal/object"
)

// A stray is a live object that an applier wrote and does not list, and so will
// never prune. Flux leaves one if it is killed before it records its inventory.

// findStrays notes a snapshot's. Until the applier rests, they may be work in progress.
func (c *collection) findStrays(contents Contents) {
	c.strays = map[object.ID]bool{}
	a := c.target.applier
	if !c.target.covered() || !a.state.Prunes || a.state.PrunesStrays {
		return
	}
	for _, o := range contents.Objects {
		if !a.lists(o.ID) && a.id.Stamps(o) && a.id.Wrote(o) && !a.id.Spares(o) {
			c.strays[o.ID] = true
		}
	}
}

// noteStray follows an object through a change.
func (c *collection) noteStray(edit object.Edit) {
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
