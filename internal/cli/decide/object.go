package decide

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/api/v1alpha1"
)

// objectName is an object as a person named it.
type objectName struct {
	given string
	// kind is in lower case. The namespace is empty if any will do, and the group nil.
	kind, namespace, name string
	group                 *string
}

// parseObject takes a type that this cluster lacks for a kind, since a target may mirror another cluster.
func parseObject(given string, lookUp func(string) (schema.GroupKind, bool)) (objectName, error) {
	parts := strings.Split(strings.Replace(given, " ", "/", 1), "/") // status has a space after the kind
	if len(parts) > 3 || slices.Contains(parts, "") {
		return objectName{}, fmt.Errorf("%q cannot be read; write an ID, KIND/NAME or KIND/NAMESPACE/NAME", given)
	}
	kind, found := lookUp(parts[0])
	if !found {
		kind = schema.ParseGroupKind(parts[0])
	}
	object := objectName{given: given, kind: strings.ToLower(kind.Kind), name: parts[len(parts)-1]}
	if len(parts) == 3 {
		object.namespace = parts[1]
	}
	if strings.Contains(parts[0], ".") {
		object.group = &kind.Group
	}
	return object, nil
}

// String is the name as a decision spells it.
func (o objectName) String() string { return path.Join(o.kind, o.namespace, o.name) }

// names reports whether a change is of this object, in whichever group.
func (o objectName) names(change v1alpha1.PendingChange) bool {
	kind, rest, _ := strings.Cut(change.Object, " ")
	namespace, name := path.Split(rest)
	return kind == o.kind && name == o.name && (o.namespace == "" || namespace == o.namespace+"/")
}

func (o objectName) allows(group string) bool { return o.group == nil || *o.group == group }
