package author

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Scope is the objects of one type in one namespace, or with none in all.
type Scope struct {
	Resource  schema.GroupVersionResource
	Namespace string
}

// Coverage is the scopes whose writes need reviews. It is safe for concurrent use.
type Coverage struct {
	mu      sync.Mutex
	users   map[Scope]int
	changed chan struct{}
}

func newCoverage() Coverage {
	return Coverage{users: map[Scope]int{}, changed: make(chan struct{}, 1)}
}

// Cover adds a scope, until release is called.
func (c *Coverage) Cover(resource schema.GroupVersionResource, namespace string) (release func()) {
	scope := Scope{Resource: resource, Namespace: namespace}
	c.adjust(scope, 1)
	return func() { c.adjust(scope, -1) }
}

func (c *Coverage) adjust(scope Scope, users int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users[scope] += users; c.users[scope] == 0 {
		delete(c.users, scope)
	}
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Scopes returns those that are covered, in no order.
func (c *Coverage) Scopes() []Scope {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.users))
}

// ScopesChanged receives after one or more changes. It serves one reader.
func (c *Coverage) ScopesChanged() <-chan struct{} { return c.changed }
