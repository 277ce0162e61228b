package helm

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/internal/object"
)

// Documents stand in for a [Cluster]. One that names no namespace is in each.
type Documents []object.Fields

// Get implements [Cluster]. Of several, it returns the first.
func (d Documents) Get(ref Ref) (object.Fields, error) {
	if i := slices.IndexFunc(d, ref.matches); i >= 0 {
		return d[i], nil
	}
	return nil, nil
}

// List implements [Cluster].
func (d Documents) List(kind Ref, selector string) ([]object.Fields, error) {
	wanted, err := labels.Parse(selector)
	return slices.DeleteFunc(slices.Clone(d), func(fields object.Fields) bool {
		return err != nil || !kind.matches(fields) || !wanted.Matches(labels.Set((&unstructured.Unstructured{Object: fields}).GetLabels()))
	}), err
}

// matches takes an empty name or namespace for any.
func (r Ref) matches(fields object.Fields) bool {
	id, _ := object.Identify(fields)
	return id.Group == schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).Group && id.Kind == r.Kind && cmp.Or(r.Name, id.Name) == id.Name &&
		(r.Namespace == "" || id.Namespace == "" || r.Namespace == id.Namespace)
}
