package folder

import (
	"cmp"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/object"
)

// Contents sums up what a folder renders. It is never changed.
type Contents struct {
	// Kinds are in order.
	Kinds []Kind
	// Releases may install further objects.
	Releases []object.Applier
	// Partial is set if a fault may hide some.
	Partial bool
}

// Kind is a type of objects in one namespace.
type Kind struct{ APIVersion, Kind, Namespace string }

// Contents returns the same value until the folder changes.
func (f *Folder) Contents() *Contents {
	if f.contents != nil {
		return f.contents
	}
	kinds := map[object.ID]Kind{}
	for _, id := range slices.SortedFunc(slices.Values(f.objects()), object.ID.Compare) {
		key := object.ID{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace}
		if _, known := kinds[key]; known {
			continue
		}
		if found, _ := f.Find(id); found != nil && !f.config.Applier.Skips(found.Fields) {
			version, _ := found.Fields["apiVersion"].(string)
			kinds[key] = Kind{APIVersion: version, Kind: id.Kind, Namespace: id.Namespace}
		}
	}
	f.contents = &Contents{
		Releases: f.releases.Stamps(), Partial: f.broken != nil || len(f.Faults())+len(f.undecided) > 0,
		Kinds: slices.SortedFunc(maps.Values(kinds), func(a, b Kind) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Namespace, b.Namespace))
		}),
	}
	return f.contents
}
