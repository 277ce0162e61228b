package coverage

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/object"
)

// ParentsOf returns the other branches that the applier of a set's target descends from.
func ParentsOf(target *v1alpha1.GitTarget) (names []types.NamespacedName) {
	for text := range strings.SplitSeq(target.Annotations[v1alpha1.ParentBranchesAnnotation], ",") {
		if namespace, name, found := strings.Cut(text, "/"); found {
			names = append(names, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	return names
}

// noteParents follows the stamps on each target's applier. The branches that they lead to show which other clusters have that applier.
func (d *draft) noteParents() {
	named, parents := map[string][]applier.Listing{}, map[object.Applier][]applier.Listing{}
	for _, l := range d.Appliers {
		named[l.ID.Name] = append(named[l.ID.Name], l)
	}
	for _, l := range d.Appliers {
		// A listing lacks the field managers that would make a tracking label count as a stamp.
		name := cmp.Or(l.ID.Tool.Stamp(l.Marks).Name, l.Marks.Labels[l.ID.Tool.Traits().TrackingLabel])
		for _, parent := range named[name[strings.IndexByte(name, '_')+1:]] {
			if parent.ID.Tool == l.ID.Tool && parent.ID.Stamps(l.Marks) {
				parents[l.ID] = append(parents[l.ID], parent)
			}
		}
	}
	for _, t := range d.Targets {
		var names []string
		for line, i := []object.Applier{ApplierOf(t)}, 0; i < len(line); i++ {
			for _, parent := range parents[line[i]] {
				if !slices.Contains(line, parent.ID) {
					line, names = append(line, parent.ID), append(names, d.branchesOf(parent)...)
				}
			}
		}
		slices.Sort(names)
		if names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == BranchOf(t).String() }); len(names) > 0 {
			t.Annotations = map[string]string{v1alpha1.ParentBranchesAnnotation: strings.Join(names, ",")}
		}
	}
}

// branchesOf names those that an applier follows. If the set has its repository, it gets one even if it is not covered.
func (d *draft) branchesOf(l applier.Listing) (names []string) {
	for _, p := range d.places[l.ID] {
		if b, _ := d.useBranch(p.branch); b != nil {
			names = append(names, nameOf(b).String())
		}
	}
	for i := 0; names == nil && i < len(l.Folders); i++ {
		repository := applier.Repository(l.Folders[i].URL)
		for at, all := range d.branches {
			for _, b := range all {
				// Any tenant can name the repository, so one of another namespace must have read it.
				trusted := (b.Namespace == d.Namespace || b.Status.Head != "") && !says(b.Status.ReconcileStatus, v1alpha1.ReasonBranchConflict)
				if revision := l.Folders[i].Revision; trusted && at.repository == repository && (revision == "" || revision == at.branch) {
					names = append(names, nameOf(b).String())
				}
			}
		}
	}
	return names
}
