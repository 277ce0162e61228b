package object

import "time"

// Object is one state of a live object. It is immutable, so goroutines may
// share it.
type Object struct {
	ID                   ID
	Type                 *Type
	UID, ResourceVersion string
	Labels               map[string]string
	// Created is by the API server's clock, in whole seconds.
	Created time.Time
	// Deleting is true once the object has a deletionTimestamp.
	Deleting bool

	// content lacks status and what changes on every write, so two states that
	// differ in nothing else have the same bytes.
	content       rawJSON
	managedFields rawJSON
	// pared is set if both have been dropped.
	pared bool
}

// Pared returns what is worth keeping of o to follow it: o itself, or if no rules
// would mirror it, only its identity. Most of a cluster's bytes are in such objects.
// What an applier wrote stays whole, to tell whose write takes its controller off.
func (o *Object) Pared() *Object {
	if !o.isDerived() || o.writtenBy(func(manager string) bool { return o.tools().applying(manager) != nil }) {
		return o
	}
	return &Object{ID: o.ID, Type: o.Type, UID: o.UID, ResourceVersion: o.ResourceVersion, Created: o.Created, Deleting: o.Deleting, pared: true}
}

// isDerived reports whether o has a controller, or is generated and holds nothing of a person's.
func (o *Object) isDerived() bool {
	for owner := range o.content.get("metadata", "ownerReferences").elements() {
		if string(owner.get("controller")) == "true" {
			return true
		}
	}
	return o.pared || o.Generated() && !o.mayBeCustomized()
}

// Size estimates the bytes of memory that o holds. It is zero for nil.
func (o *Object) Size() int {
	if o == nil {
		return 0
	}
	const fixed, perLabel = 200, 48
	size := fixed + len(o.content) + len(o.managedFields) +
		len(o.ID.Namespace) + len(o.ID.Name) + len(o.UID) + len(o.ResourceVersion)
	for name, value := range o.Labels {
		size += perLabel + len(name) + len(value)
	}
	return size
}

// writtenBy reports whether any of o's field managers passes the test.
func (o *Object) writtenBy(test func(manager string) bool) bool {
	for entry := range o.managedFields.elements() {
		if test(entry.get("manager").text()) {
			return true
		}
	}
	return false
}

func (o *Object) tools() Tools {
	if o == nil || o.Type == nil {
		return nil
	}
	return o.Type.Tools
}

func (o *Object) text(keys ...string) string { return o.content.get(keys...).text() }

// Annotation is empty for one that o lacks.
func (o *Object) Annotation(name string) string { return o.text("metadata", "annotations", name) }

// Content decodes all but the identity, status and managedFields afresh. The caller owns the result.
func (o *Object) Content() Fields {
	if fields, ok := o.content.decode().(Fields); ok {
		return fields
	}
	return Fields{"metadata": Fields{}}
}
