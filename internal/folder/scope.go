package folder

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"backflow.dev/backflow/internal/object"
)

// Scope is the documents that a snapshot speaks for.
type Scope struct {
	// Type needs no schema.
	Type *object.Type
	// Namespace is empty for all, and for a cluster-scoped type.
	Namespace string
	// Selectors admit a document if any of them matches its namespace and labels.
	Selectors []object.Selector
}

// Reaches reports whether a snapshot would name an object that exists, as mirrored or not.
func (s Scope) Reaches(id object.ID) bool {
	return id.Group == s.Type.Group && id.Kind == s.Type.Kind &&
		(s.Namespace == "" || s.Namespace == id.Namespace) && object.Reaches(s.Selectors, id.Namespace)
}

// Documents returns the objects that the folder has in a scope, in order, except those that skip accepts.
func (f *Folder) Documents(scope Scope, skip func(object.ID) bool) (ids []object.ID) {
	for _, s := range f.sources() {
		for _, declared := range s.Objects() {
			id := object.ID{Group: scope.Type.Group, Kind: scope.Type.Kind, Namespace: scope.Namespace, Name: declared.Name}
			if scope.Type.Namespaced {
				id.Namespace = cmp.Or(id.Namespace, declared.Namespace, f.target.HomeNamespace())
			}
			if (id.Namespace != "") == scope.Type.Namespaced && f.target.Gives(declared, id) && scope.Reaches(id) && !skip(id) && f.inScope(scope, id) {
				ids = append(ids, id)
			}
		}
	}
	slices.SortFunc(ids, object.ID.Compare)
	return ids
}

// Count returns the number of documents in a scope.
func (f *Folder) Count(scope Scope) int {
	return len(f.Documents(scope, func(object.ID) bool { return false }))
}

// inScope is false for a document that cannot be read, or told from another.
func (f *Folder) inScope(scope Scope, id object.ID) bool {
	found, _ := f.Find(id)
	if found == nil {
		return false
	}
	set := labels.Set{}
	for key, value := range object.AsMap(object.AsMap(found.Fields["metadata"])["labels"]) {
		set[key], _ = value.(string)
	}
	return object.Selects(scope.Selectors, id.Namespace, set) && f.config.Rules.Covers(scope.Type, id, found.Fields)
}
