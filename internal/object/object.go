package object

import (
	"fmt"
	"slices"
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
}

// Decode reads an object of type t from the API server's JSON. It keeps no
// reference to raw. As in the items of a LIST, apiVersion and kind may be missing.
func Decode(t *Type, raw []byte) (*Object, error) {
	whole, err := compact(raw)
	if err != nil {
		return nil, fmt.Errorf("decode an object of %s: %w", t.GroupResource(), err)
	}
	o := &Object{ID: ID{Group: t.Group, Kind: t.Kind}, Type: t}
	content := append(make([]byte, 0, len(whole)), '{')
	for key, value := range whole.members() {
		switch string(key) {
		case `"apiVersion"`, `"kind"`, `"status"`:
		case `"metadata"`:
			content = o.readMetadata(appendMember(content, key, nil), value)
		default:
			content = appendMember(content, key, value)
		}
	}
	if o.ID.Name == "" {
		return nil, fmt.Errorf("decode an object of %s: it has no metadata.name", t.GroupResource())
	}
	o.content = slices.Clone(append(content, '}'))
	return o, nil
}

// readMetadata fills in o's own fields, and appends the rest of metadata to content.
func (o *Object) readMetadata(content []byte, metadata rawJSON) []byte {
	content = append(content, '{')
	for key, value := range metadata.members() {
		switch string(key) {
		case `"name"`:
			o.ID.Name = value.text()
		case `"namespace"`:
			o.ID.Namespace = value.text()
		case `"uid"`:
			o.UID = value.text()
		case `"resourceVersion"`:
			o.ResourceVersion = value.text()
		case `"deletionTimestamp"`:
			o.Deleting = value.text() != ""
		case `"managedFields"`:
			o.managedFields = slices.Clone(value)
		case `"creationTimestamp"`:
			o.Created, _ = time.Parse(time.RFC3339, value.text()) // zero if there is none
		case `"generation"`, `"deletionGracePeriodSeconds"`, `"selfLink"`:
		case `"labels"`:
			o.Labels = map[string]string{}
			for name, label := range value.members() {
				o.Labels[name.text()] = label.text()
			}
			fallthrough
		default:
			content = appendMember(content, key, value)
		}
	}
	return append(content, '}')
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

func (o *Object) annotation(name string) string {
	return o.content.get("metadata", "annotations", name).text()
}

// fields decodes the content afresh. The caller owns the result.
func (o *Object) fields() Fields {
	if fields, ok := o.content.decode().(Fields); ok {
		return fields
	}
	return Fields{"metadata": Fields{}}
}
