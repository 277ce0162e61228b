package watch

import (
	"sync"

	"backflow.dev/backflow/internal/object"
)

// Authors tells who writes to a cluster. It must not block.
type Authors interface {
	// Origin returns who turned one state of an object into the very next, or the zero value.
	Origin(before, after *object.Object) object.Origin
}

// AttributeWith gives edits their authors. Call it before the first subscription.
func (c *Cluster) AttributeWith(authors Authors) { c.authors = authors }

// nobody stands in where authors are not known.
type nobody struct{}

func (nobody) Origin(_, _ *object.Object) object.Origin { return object.Origin{} }

// originOf asks once at most, however many subscribers the change is an edit to.
func (c *Cluster) originOf(change change) func() object.Origin {
	return sync.OnceValue(func() object.Origin { return c.authors.Origin(change.before, change.after) })
}
