// Package coverage works out which GitBranch and GitTarget objects the GitTargetSets of a cluster ask for. It does no I/O.
package coverage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/object"
)

// Errors of [Cluster.Branch].
var (
	ErrPending  = errors.New("its repository is being asked which branch that is")
	ErrNoBranch = errors.New("no branch")
)

// Cluster is all that a plan depends on. None of it is modified.
type Cluster struct {
	// Namespace is the operator's.
	Namespace string
	Sets      []v1alpha1.GitTargetSet
	Branches  []v1alpha1.GitBranch
	Targets   []v1alpha1.GitTarget
	Appliers  []applier.Listing
	// Unlisted are the kinds whose appliers are not known. Their targets stay.
	Unlisted map[v1alpha1.ApplierKind]error
	// Labels are those of each applier's namespace.
	Labels map[string]labels.Set
	// Branch returns the one that a revision names in a repository. An empty revision is HEAD.
	Branch func(repository v1alpha1.GitBranchSpec, revision string) (string, error)
}

// Plan is what one set asks for.
type Plan struct {
	Set *v1alpha1.GitTargetSet
	// Invalid is set if its spec cannot be used. What it has made then stays as it is.
	Invalid error
	// Branches include those of others that its targets write to.
	Branches  []*v1alpha1.GitBranch
	Targets   []*v1alpha1.GitTarget
	Covered   int
	Uncovered []v1alpha1.UncoveredApplier
	// Unmatched are the indexes of the repositories that no applier has.
	Unmatched []int
	// Pending is set while a repository has yet to answer.
	Pending bool
}

// Owner returns the set that has made an object, or nil.
func Owner(obj metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && owner.Kind == "GitTargetSet" && owner.APIVersion == v1alpha1.GroupVersion.String() {
		return owner
	}
	return nil
}

// KindOf returns that of an applier.
func KindOf(id object.Applier) v1alpha1.ApplierKind {
	return v1alpha1.ApplierKind(id.Tool.Traits().Kind)
}

// planner makes the plans of all sets, the oldest first.
type planner struct {
	Cluster
	objects
	// claims has the set that each applier belongs to.
	claims   map[object.Applier]string
	stampers map[object.Applier][]object.Applier
}

// Plans returns one for each set that is not being deleted.
func (c Cluster) Plans() (plans []*Plan) {
	c.Appliers = slices.SortedFunc(slices.Values(c.Appliers), func(a, b applier.Listing) int { return cmp.Compare(a.ID.String(), b.ID.String()) })
	p := &planner{Cluster: c, objects: index(c), claims: map[object.Applier]string{}, stampers: stampers(c.Appliers)}
	for _, set := range oldestFirst(c.Sets) {
		if set.DeletionTimestamp == nil {
			plans = append(plans, p.plan(set))
		}
	}
	return plans
}

// refusal is why an applier is not covered. The zero value is none.
type refusal struct {
	reason  v1alpha1.UncoveredReason
	message string
	// denied is set if Backflow has no access to the repository.
	denied bool
}

func refuse(reason v1alpha1.UncoveredReason, format string, args ...any) refusal {
	return refusal{reason: reason, message: fmt.Sprintf(format, args...)}
}

// passes reports whether the cause may go by itself. An applier's targets then stay, with what is pending in them.
func (r refusal) passes() bool {
	return slices.Contains([]v1alpha1.UncoveredReason{
		v1alpha1.UncoveredSourceNotFound, v1alpha1.UncoveredPinned, v1alpha1.UncoveredBranchNotReady, v1alpha1.UncoveredSharedFolder,
	}, r.reason)
}

// draft is the plan of one set while it is being made.
type draft struct {
	*planner
	*Plan
	selects func(applier.Listing) bool
	// places are those of all appliers in the set's repositories, and refusals say why one has none.
	places   map[object.Applier][]place
	refusals map[object.Applier]refusal
	// users are the appliers that build each folder or read each file of values.
	users map[location][]object.Applier
	// matched are the indexes of the repositories that an applier has.
	matched map[int]bool
}

func (p *planner) plan(set *v1alpha1.GitTargetSet) *Plan {
	d := &draft{
		planner: p, Plan: &Plan{Set: set},
		places: map[object.Applier][]place{}, refusals: map[object.Applier]refusal{}, users: map[location][]object.Applier{}, matched: map[int]bool{},
	}
	if d.selects, d.Invalid = p.selector(set); d.Invalid == nil {
		d.Invalid = checkRepositories(set)
	}
	if d.Invalid != nil {
		for by := range p.made[set.UID] {
			p.claims[by] = cmp.Or(p.claims[by], set.Name)
		}
		return d.Plan
	}
	for _, l := range p.Appliers {
		d.locate(l)
	}
	// A release is left to what applies it, so that must be settled first.
	var covered []applier.Listing
	for _, releases := range []bool{false, true} {
		for _, l := range p.Appliers {
			// What a chart yields has no document, and so no values that could be written.
			if l.Release == releases && d.cover(l, covered) && !releases && slices.ContainsFunc(d.places[l.ID], func(p place) bool { return len(p.Writes) == 0 }) {
				covered = append(covered, l)
			}
		}
	}
	for _, by := range slices.SortedFunc(maps.Keys(p.made[set.UID]), func(a, b object.Applier) int { return cmp.Compare(a.String(), b.String()) }) {
		if !by.IsZero() && p.Unlisted[KindOf(by)] != nil {
			d.keep(by, false)
		}
	}
	for _, t := range d.Targets {
		d.noteParents(t)
	}
	for i := range set.Spec.Repositories {
		if !d.matched[i] {
			d.Unmatched = append(d.Unmatched, i)
		}
	}
	return d.Plan
}

func (p *planner) selector(set *v1alpha1.GitTargetSet) (func(applier.Listing) bool, error) {
	parse := func(field string, s *metav1.LabelSelector) (labels.Selector, error) {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(s, &metav1.LabelSelector{}))
		if err != nil {
			err = fmt.Errorf("spec.appliers.%s: %w", field, err)
		}
		return selector, err
	}
	spec := set.Spec.Appliers
	own, ownErr := parse("labelSelector", spec.LabelSelector)
	namespaces, err := parse("namespaceSelector", spec.NamespaceSelector)
	return func(l applier.Listing) bool {
		return (len(spec.Kinds) == 0 || slices.Contains(spec.Kinds, KindOf(l.ID))) && own.Matches(labels.Set(l.Marks.Labels)) && namespaces.Matches(p.Labels[l.ID.Namespace])
	}, cmp.Or(ownErr, err)
}

// cover adds an applier's targets to the plan, or why it has none, and reports which.
func (d *draft) cover(l applier.Listing, parents []applier.Listing) bool {
	by, why := l.ID, d.refusals[l.ID]
	byParent := l.Release && slices.ContainsFunc(parents, func(parent applier.Listing) bool { return parent.ID.Tool == l.ID.Tool && parent.ID.Stamps(l.Marks) })
	switch mine := len(d.places[l.ID]) > 0 || why.passes() && d.made[d.Set.UID][by] != nil; {
	case byParent:
		why = refusal{}
	case !d.selects(l):
		why = refuse(v1alpha1.UncoveredNotSelected, "spec.appliers does not select it")
	case mine && d.claims[by] != "":
		why = refuse(v1alpha1.UncoveredOtherSet, "the older GitTargetSet %s has it; leave it out of one, with spec.appliers", d.claims[by])
	case mine:
		if d.claims[by] = d.Set.Name; why == (refusal{}) {
			why = d.addTargets(l)
		}
		if why.passes() {
			d.keep(by, why.reason == v1alpha1.UncoveredSharedFolder)
		}
	}
	if why == (refusal{}) {
		d.Covered++
	} else {
		d.Uncovered = append(d.Uncovered, v1alpha1.UncoveredApplier{Kind: KindOf(by), Namespace: by.Namespace, Name: by.Name, Reason: why.reason, Message: why.message})
	}
	return why == refusal{}
}
