package watch

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/internal/object"
)

// Authors tells who writes to a cluster. Its methods must not block.
type Authors interface {
	// Cover asks it to observe a type in one namespace, or with none in all.
	Cover(resource schema.GroupVersionResource, namespace string) (release func())
	// Author returns who turned one state of an object into the very next, or the zero value.
	Author(before, after *object.Object) object.Author
}

// AttributeWith gives edits their authors. Call it before the first subscription.
func (c *Cluster) AttributeWith(authors Authors) { c.authors = authors }

// nobody stands in where authors are not known.
type nobody struct{}

func (nobody) Cover(schema.GroupVersionResource, string) func() { return func() {} }
func (nobody) Author(_, _ *object.Object) object.Author         { return object.Author{} }

// authorOf asks once at most, however many subscribers the change is an edit to.
func (c *Cluster) authorOf(change change) func() object.Author {
	return sync.OnceValue(func() object.Author { return c.authors.Author(change.before, change.after) })
}
