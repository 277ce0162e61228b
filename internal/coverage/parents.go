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

// stampers returns for each applier those that have applied its document.
func stampers(all []applier.Listing) map[object.Applier][]object.Applier {
	named, found := map[string][]object.Applier{}, map[object.Applier][]object.Applier{}
	for _, l := range all {
		named[l.ID.Name] = append(named[l.ID.Name], l.ID)
	}
	for _, l := range all {
		// A listing lacks the field managers that would make a tracking label count as a stamp. Such a label may begin with a namespace.
		name := cmp.Or(l.ID.Tool.Stamp(l.Marks).Name, l.Marks.Labels[l.ID.Tool.Traits().TrackingLabel])
		for _, parent := range named[name[strings.IndexByte(name, '_')+1:]] {
			if parent.Tool == l.ID.Tool && parent.Stamps(l.Marks) {
				found[l.ID] = append(found[l.ID], parent)
			}
		}
	}
	return found
}

// ancestors returns the appliers that one descends from.
func (p *planner) ancestors(id object.Applier) []object.Applier {
	line := []object.Applier{id}
	for i := 0; i < len(line); i++ {
		for _, parent := range p.stampers[line[i]] {
			if !slices.Contains(line, parent) {
				line = append(line, parent)
			}
		}
	}
	return line[1:]
}

// awaitParents refuses an applier its first target until the branches that it descends from are known, or its edits would go unchecked.
func (d *draft) awaitParents(id object.Applier) refusal {
	for _, parent := range d.ancestors(id) {
		if why := d.refusals[parent]; why.reason == v1alpha1.UncoveredBranchNotReady && !why.denied && d.made[d.Set.UID][id] == nil {
			return refuse(why.reason, "it comes from %s, whose branch shows whether another cluster applies its folder too: %s", parent, why.message)
		}
	}
	return refusal{}
}

// noteParents tells a target the other branches that its applier descends from. They show which other clusters have that applier.
func (d *draft) noteParents(t *v1alpha1.GitTarget) {
	var names []string
	by := ApplierOf(t)
	unsure := d.Unlisted[KindOf(by)] != nil
	for _, parent := range d.ancestors(by) {
		names, unsure = append(names, d.branchesOf(parent)...), unsure || d.refusals[parent].passes()
	}
	// While some are not known, as after a start, the former ones stand.
	for i, former := 0, d.made[d.Set.UID][by]; unsure && i < len(former); i++ {
		for _, name := range ParentsOf(former[i]) {
			if d.keepBranch(name); d.named[name] != nil {
				names = append(names, name.String())
			}
		}
	}
	slices.Sort(names)
	if names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == BranchOf(t).String() }); len(names) > 0 {
		t.Annotations = map[string]string{v1alpha1.ParentBranchesAnnotation: strings.Join(names, ",")}
	}
}

// branchesOf names those that an applier follows, as far as any set has them. In this set's repositories it gets one even if it is not covered.
func (d *draft) branchesOf(id object.Applier) (names []string) {
	for _, p := range d.places[id] {
		b, _ := d.useBranch(p.branch)
		if b == nil { // the owner lacks a safeguard, which reading does not need
			b = d.ownerOf(remoteOf(p.branch))
		}
		names = append(names, nameOf(b).String())
	}
	for set, made := range d.made {
		for i := 0; set != d.Set.UID && i < len(made[id]); i++ {
			names = append(names, BranchOf(made[id][i]).String())
		}
	}
	return names
}
