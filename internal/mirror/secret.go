package mirror

import (
	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// A Secret is replaced whole, from the state that an edit left. Once the applier
// has written it, that state may lack what a foreign commit brought.

// outdateSecret marks what is retained of a Secret that the applier has just written.
func (m *Machine) outdateSecret(c *collection, id object.ID) {
	if !id.IsSecret() {
		return
	}
	for _, e := range m.retained(c.target) {
		e.outdated = e.outdated || e.edit.ID == id
	}
	if r := c.refusals[id]; r != nil {
		r.before = nil
	}
}

// wakeUnapplied has the Secrets that waited for an apply tried again.
func (t *target) wakeUnapplied() {
	for _, c := range t.collections {
		for _, r := range c.refusals {
			r.due = r.due || r.problem.Lacks == LacksApply
		}
	}
}
