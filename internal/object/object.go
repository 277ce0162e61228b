package object

import (
	"strings"
	"time"
)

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
	if !o.isDerived() || o.writtenBy(IsApplierManager) {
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

// ManagedBy returns "Helm", "Flux" or "Argo CD" when that tool keeps the object,
// and otherwise "". Labels that any manifest may carry prove nothing.
func (o *Object) ManagedBy() string {
	switch {
	case o.annotation(helmRelease) != "", o.writtenBy(func(manager string) bool { return manager == "helm" }):
		return "Helm" // its hooks and CRDs have no annotation
	case o.Labels["kustomize.toolkit.fluxcd.io/name"] != "", o.Labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux"
	case o.trackedByArgoCD():
		return "Argo CD"
	}
	return ""
}

const (
	helmRelease   = "meta.helm.sh/release-name"
	argoCDManager = "argocd-controller"
	instanceLabel = "app.kubernetes.io/instance"
)

func (o *Object) trackedByArgoCD() bool {
	// Controllers copy annotations to other objects, so the id must name this one.
	if id := o.annotation("argocd.argoproj.io/tracking-id"); id != "" {
		return strings.Contains(id, ":"+o.ID.Group+"/"+o.ID.Kind+":") && strings.HasSuffix(id, "/"+o.ID.Name)
	}
	if o.Labels[instanceLabel] == "" && o.Labels["argocd.argoproj.io/instance"] == "" {
		return false
	}
	return Applier{Tool: ArgoCD}.Wrote(o)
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

func (o *Object) text(keys ...string) string { return o.content.get(keys...).text() }

func (o *Object) annotation(name string) string { return o.text("metadata", "annotations", name) }

// Content decodes all but the identity, status and managedFields afresh. The caller owns the result.
func (o *Object) Content() Fields {
	if fields, ok := o.content.decode().(Fields); ok {
		return fields
	}
	return Fields{"metadata": Fields{}}
}
