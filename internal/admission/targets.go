package admission

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Scope is the objects of one type in one namespace, or with none in all.
type Scope struct {
	Resource  schema.GroupVersionResource
	Namespace string
}

// Target is what the webhooks know of one, as of its last status. It is never changed.
type Target struct {
	Name        types.NamespacedName
	Collections map[Scope]Collection
	Rules       *object.Rules
	Policy      model.Policy
	Proposing   model.Proposing
	Applier     object.Applier
	Editors     []string
	Accounts    *actor.Accounts
	// Documented are those objects of Helm and of other appliers that have a document in the folder.
	Documented map[object.ID]bool
	// Trouble, unless it is empty, ends a sentence about the target that says why no edit reaches Git.
	Trouble string
	// Diverging objects are left out, while the others are mirrored.
	Diverging map[object.ID]bool
	// Home, if set, reports whether the target answers for an object that nothing keeps, and why none may take that, if so.
	Home func(*object.Object) (here bool, undecided string)
	// Keep returns a write of the applier with the edits that it must not undo, or nil. It is nil if edits are not kept.
	Keep func(context.Context, model.Keep) *object.Object
}

// Collection is a target's part of a scope.
type Collection struct {
	Type      *object.Type
	Selectors []object.Selector
	// Stream is nil while the target does not watch.
	Stream Stream
}

// Stream is the watch of a collection.
type Stream interface {
	// Await returns once the target has been told of the edits up to a version, or cannot be in time.
	Await(ctx context.Context, version string)
	// Object returns nil for one that it has not seen.
	Object(object.ID) *object.Object
}

// Targets are those that this replica mirrors from its own cluster. They are safe
// for concurrent use. A nil one stands for webhooks that are off, and ignores what it is told.
type Targets struct {
	mu      sync.Mutex
	byName  map[types.NamespacedName]*Target
	byScope map[Scope]map[*Target]bool
	// changed is raised when the webhooks may have to cover other scopes.
	changed signal
}

// NewTargets returns none.
func NewTargets() *Targets {
	return &Targets{byName: map[types.NamespacedName]*Target{}, byScope: map[Scope]map[*Target]bool{}, changed: newSignal()}
}

// Set adds a target, or replaces the one of its name.
func (ts *Targets) Set(t *Target) { ts.update(t.Name, func(*Target) *Target { return t }) }

// Stop is for a target that has left its worker. Unless another has set it since, people are warned of that.
func (ts *Targets) Stop(t *Target) {
	ts.update(t.Name, func(present *Target) *Target {
		if present != t {
			return present
		}
		stopped := *t
		stopped.Trouble, stopped.Keep, stopped.Collections = "has stopped", nil, maps.Clone(t.Collections)
		for scope, c := range t.Collections {
			c.Stream = nil
			stopped.Collections[scope] = c
		}
		return &stopped
	})
}

// Forget is for a target that is gone, is another shard's, or may not mirror anything.
func (ts *Targets) Forget(name types.NamespacedName) {
	ts.update(name, func(*Target) *Target { return nil })
}

func (ts *Targets) update(name types.NamespacedName, replace func(*Target) *Target) {
	if ts == nil {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	old := ts.byName[name]
	t := replace(old)
	was, is := old.scopes(), t.scopes()
	for scope := range was {
		if delete(ts.byScope[scope], old); len(ts.byScope[scope]) == 0 {
			delete(ts.byScope, scope)
		}
	}
	for scope := range is {
		if ts.byScope[scope] == nil {
			ts.byScope[scope] = map[*Target]bool{}
		}
		ts.byScope[scope][t] = true
	}
	if ts.byName[name] = t; t == nil {
		delete(ts.byName, name)
	}
	if !maps.Equal(was, is) {
		ts.changed.raise()
	}
}

// scopes says of each whether edits are kept in it. It takes a nil target.
func (t *Target) scopes() map[Scope]bool {
	if t == nil {
		return nil
	}
	scopes := make(map[Scope]bool, len(t.Collections))
	for scope := range t.Collections {
		scopes[scope] = t.Keep != nil
	}
	return scopes
}

// scopes returns those that are mirrored, and those of them in which edits are kept, in no order.
func (ts *Targets) scopes() (mirrored, kept []Scope) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for scope, targets := range ts.byScope {
		mirrored = append(mirrored, scope)
		if slices.ContainsFunc(slices.Collect(maps.Keys(targets)), func(t *Target) bool { return t.Keep != nil }) {
			kept = append(kept, scope)
		}
	}
	return mirrored, kept
}

// watching returns the targets that have a resource in a namespace, each with that collection.
func (ts *Targets) watching(resource schema.GroupVersionResource, namespace string) map[*Target]Collection {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	found := map[*Target]Collection{}
	for _, scope := range []Scope{{resource, ""}, {resource, namespace}} {
		for t := range ts.byScope[scope] {
			found[t] = t.Collections[scope]
		}
	}
	return found
}
