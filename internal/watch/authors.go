package watch

import (
	"sync"

	"backflow.dev/backflow/internal/object"
)

// Authors tells who writes to a cluster. It must not block.
type Authors interface {
	// Author returns who turned one state of an object into the very next, or the zero value.
	Author(before, after *object.Object) object.Author
}

// AttributeWith gives edits their authors. Call it before the first subscription.
func (c *Cluster) AttributeWith(authors Authors) { c.authors = authors }

// nobody stands in where authors are not known.
type nobody struct{}

func (nobody) Author(_, _ *object.Object) object.Author { return object.Author{} }

// authorOf asks once at most, however many subscribers the change is an edit to.
func (c *Cluster) authorOf(change change) func() object.Author {
	return sync.OnceValue(func() object.Author { return c.authors.Author(change.before, change.after) })
}
