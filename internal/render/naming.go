package render

import (
	"cmp"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// Naming is what a kustomization or an applier does to the identity of each object.
type Naming struct{ Namespace, Prefix, Suffix string }

// Apply sets the namespace whether or not the kind has one.
func (n Naming) Apply(id object.ID) object.ID {
	switch id.Kind {
	case "Namespace":
		id.Name = cmp.Or(n.Namespace, id.Name)
	case "CustomResourceDefinition", "APIService":
	default:
		id.Name, id.Namespace = n.Prefix+id.Name+n.Suffix, cmp.Or(n.Namespace, id.Namespace)
	}
	return id
}

// Undo returns the barest identity that Apply turns into id. A part that Apply cannot give stays as it is.
func (n Naming) Undo(id object.ID) object.ID {
	bare := id
	bare.Name = strings.TrimSuffix(strings.TrimPrefix(id.Name, n.Prefix), n.Suffix)
	if bare.Name != "" && n.Apply(bare).Name == id.Name {
		id.Name = bare.Name
	}
	if id.Namespace == n.Namespace {
		id.Namespace = ""
	}
	return id
}
