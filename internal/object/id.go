package object

import (
	"cmp"
	"strings"
)

// ID identifies an object in a cluster, whichever version it is read in.
type ID struct{ Group, Kind, Namespace, Name string }

// String returns the ID as people write it: "deployment shop/web".
func (id ID) String() string {
	if id.Namespace == "" {
		return strings.ToLower(id.Kind) + " " + id.Name
	}
	return strings.ToLower(id.Kind) + " " + id.Namespace + "/" + id.Name
}

// Compare orders IDs by group, kind, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(
		strings.Compare(id.Group, other.Group),
		strings.Compare(id.Kind, other.Kind),
		strings.Compare(id.Namespace, other.Namespace),
		strings.Compare(id.Name, other.Name),
	)
}

// Anywhere returns the identity without its namespace.
func (id ID) Anywhere() ID {
	id.Namespace = ""
	return id
}

// groupKind returns "Deployment.apps", or "ConfigMap" in the core group.
func (id ID) groupKind() string { return qualified(id.Kind, id.Group) }

// Identify returns the ID that a document declares. It reports false when the
// document is not a manifest, which needs apiVersion, kind and metadata.name.
func Identify(doc Fields) (ID, bool) {
	apiVersion := text(doc, "apiVersion")
	id := ID{
		Kind:      text(doc, "kind"),
		Namespace: text(doc, "metadata", "namespace"),
		Name:      text(doc, "metadata", "name"),
	}
	if apiVersion == "" || id.Kind == "" || id.Name == "" {
		return ID{}, false
	}
	if group, _, ok := strings.Cut(apiVersion, "/"); ok {
		id.Group = group
	}
	return id, true
}

// Type is a resource type in one version. It is immutable once in use.
type Type struct {
	Group, Version, Kind, Resource string
	Namespaced                     bool
	// Schema may be nil. Every list is then one value, and no default is known.
	Schema *Schema
	// Tools tell what appliers have done to its objects. Without them, an applier's marks and writes pass for a person's.
	Tools Tools
}

// GroupResource returns "deployments.apps", or "configmaps" in the core group.
func (t *Type) GroupResource() string { return qualified(t.Resource, t.Group) }

// APIVersion returns "apps/v1", or "v1" in the core group.
func (t *Type) APIVersion() string {
	if t.Group == "" {
		return t.Version
	}
	return t.Group + "/" + t.Version
}

func qualified(name, group string) string {
	if group == "" {
		return name
	}
	return name + "." + group
}
