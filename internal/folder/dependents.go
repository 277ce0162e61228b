package folder

import (
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/object"
)

// protect refuses to remove a Namespace or a CustomResourceDefinition that other
// documents need. What went with it in the cluster stays in the folder, which
// could not be applied without it.
func (f *Folder) protect(c *change) {
	var needs func(object.ID) bool
	switch {
	case c.found == nil:
		return
	case c.id.Group == "" && c.id.Kind == "Namespace":
		needs = func(id object.ID) bool { return id.Namespace == c.id.Name && id.Kind != c.id.Kind }
	case c.id.Group == "apiextensions.k8s.io" && c.id.Kind == "CustomResourceDefinition":
		spec := asMap(c.found.fields["spec"])
		needs = func(id object.ID) bool { return id.Group == spec["group"] && id.Kind == asMap(spec["names"])["kind"] }
	default:
		return
	}
	// They are counted and not named, as the target may not be allowed to read them.
	if n := len(slices.DeleteFunc(f.housed(), func(id object.ID) bool { return !needs(id) })); n > 0 {
		c.problem = c.found.blame(nil, fmt.Sprintf(
			"%d of the folder's documents could not be applied without it; remove them and it in Git, or create it again", n))
	}
}

// housed returns every object of the folder. One whose document names no
// namespace is taken to be in the folder's own.
func (f *Folder) housed() []object.ID {
	ids := f.declared()
	for i := range ids {
		if ids[i].Namespace == "" {
			ids[i].Namespace = f.config.homeNamespace()
		}
	}
	return ids
}
