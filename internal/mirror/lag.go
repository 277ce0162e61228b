package mirror

import (
	"maps"
	"time"

	"backflow.dev/backflow/internal/object"
)

// streamLag is how far a working stream is taken to trail the readings of an applier.
const streamLag = time.Second

func (c *collection) setHealth(err error, now time.Time) {
	if c.err != nil && err == nil {
		c.mendedAt = now
	}
	c.err = err
}

// lags reports whether the stream may still deliver what happened before a moment.
func (c *collection) lags(moment, now time.Time) bool {
	return c.err != nil || now.Sub(moment) < streamLag || now.Sub(c.mendedAt) < streamLag
}

// noteRetired compares the inventory with an earlier one.
func (t *target) noteRetired(earlier map[object.ID]bool, now time.Time) {
	maps.DeleteFunc(t.window.retired, func(_ object.ID, at time.Time) bool {
		return !t.has(func(c *collection) bool { return c.lags(at, now) })
	})
	for id, c := range t.window.claims {
		if c.deleted() && earlier[id] && !t.applier.lists(id) {
			t.window.retired[id] = now
		}
	}
}

// mayPrecedePrune reports whether an object may have been made anew before the
// apply of its deletion, which then pruned it.
func (c *collection) mayPrecedePrune(id object.ID, now time.Time) bool {
	at, retired := c.target.window.retired[id]
	return retired && c.lags(at, now)
}
