package coverage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/object"
)

func nameOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// objects are the cluster's, and those that earlier plans add.
type objects struct {
	// branches are the oldest first.
	branches map[remote][]*v1alpha1.GitBranch
	named    map[types.NamespacedName]*v1alpha1.GitBranch
	// made are the targets of each set, and written those of each branch that no set has made and that are admitted.
	made    map[types.UID]map[object.Applier][]*v1alpha1.GitTarget
	written map[types.NamespacedName][]*v1alpha1.GitTarget
	// used are the branches of the sets' targets.
	used map[types.NamespacedName]bool
	// taken are the names of the targets in the operator's namespace.
	taken map[string]bool
}

func oldestFirst[T any, P interface {
	*T
	metav1.Object
}](items []T) (sorted []P) {
	for i := range items {
		sorted = append(sorted, &items[i])
	}
	slices.SortFunc(sorted, func(a, b P) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return sorted
}

func index(c Cluster) objects {
	x := objects{
		branches: map[remote][]*v1alpha1.GitBranch{}, named: map[types.NamespacedName]*v1alpha1.GitBranch{}, taken: map[string]bool{},
		made: map[types.UID]map[object.Applier][]*v1alpha1.GitTarget{}, written: map[types.NamespacedName][]*v1alpha1.GitTarget{}, used: map[types.NamespacedName]bool{},
	}
	for _, b := range oldestFirst(c.Branches) {
		x.branches[remoteOf(b.Spec)], x.named[nameOf(b)] = append(x.branches[remoteOf(b.Spec)], b), b
	}
	for _, t := range oldestFirst(c.Targets) {
		x.taken[t.Name] = x.taken[t.Name] || t.Namespace == c.Namespace
		if owner := Owner(t); owner != nil && t.Namespace == c.Namespace {
			if x.used[BranchOf(t)] = true; x.made[owner.UID] == nil {
				x.made[owner.UID] = map[object.Applier][]*v1alpha1.GitTarget{}
			}
			x.made[owner.UID][ApplierOf(t)] = append(x.made[owner.UID][ApplierOf(t)], t)
		} else if !says(t.Status.ReconcileStatus, v1alpha1.ReasonGitBranchNotAllowed, v1alpha1.ReasonKubeProviderNotAllowed) && t.Status.ObservedGeneration > 0 {
			x.written[BranchOf(t)] = append(x.written[BranchOf(t)], t)
		}
	}
	return x
}

// says reports whether Ready has one of some reasons.
func says(s v1alpha1.ReconcileStatus, reasons ...string) bool {
	c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady)
	return c != nil && slices.Contains(reasons, c.Reason)
}

func (d *draft) owns(obj metav1.Object) bool {
	owner := Owner(obj)
	return owner != nil && owner.UID == d.Set.UID && obj.GetNamespace() == d.Namespace
}

func (d *draft) metadata(name string) metav1.ObjectMeta {
	owner := metav1.NewControllerRef(d.Set, v1alpha1.GroupVersion.WithKind("GitTargetSet"))
	owner.BlockOwnerDeletion = nil // that would take a further permission
	return metav1.ObjectMeta{Namespace: d.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{*owner}}
}

// useBranch returns the GitBranch that the set's targets write to. Only one can own a remote branch, so an older one that works is used as it is.
func (d *draft) useBranch(spec v1alpha1.GitBranchSpec) (*v1alpha1.GitBranch, refusal) {
	at := remoteOf(spec)
	if i := slices.IndexFunc(d.Branches, func(b *v1alpha1.GitBranch) bool { return remoteOf(b.Spec) == at }); i >= 0 {
		return d.Branches[i], refusal{}
	}
	owner := d.ownerOf(at)
	b := &v1alpha1.GitBranch{ObjectMeta: d.metadata(uniqueName(path.Base(at.repository)+"-"+at.branch, d.Set.Name, at.repository, at.branch)), Spec: spec}
	switch {
	case owner == nil || d.owns(owner):
		d.branches[at] = append(d.branches[at], b)
	case lacks(owner.Spec, spec) != "":
		return nil, refuse(v1alpha1.UncoveredBranchNotReady, "GitBranch %s owns its branch; give that %s as in the set, or delete it", nameOf(owner), lacks(owner.Spec, spec))
	default:
		b = owner
	}
	d.Branches = append(d.Branches, b)
	return b, refusal{}
}

// ownerOf returns the oldest GitBranch of a remote branch that works, or nil.
func (d *draft) ownerOf(at remote) *v1alpha1.GitBranch {
	for _, b := range d.branches[at] {
		// Any tenant can name the repository, so one of another namespace must first show that it can push.
		trusted := b.Namespace == d.Namespace || meta.IsStatusConditionTrue(b.Status.Conditions, v1alpha1.ConditionReady) || d.used[nameOf(b)]
		if trusted && !says(b.Status.ReconcileStatus, v1alpha1.ReasonBranchConflict, v1alpha1.ReasonAccessDenied, v1alpha1.ReasonInvalidCredentials, v1alpha1.ReasonInvalidSpec) {
			return b
		}
	}
	return nil
}

// lacks names a safeguard that is wanted and missing, if any.
func lacks(has, want v1alpha1.GitBranchSpec) string {
	switch {
	case want.PullRequest != nil && (has.PullRequest == nil || has.PullRequest.AutoMerge && !want.PullRequest.AutoMerge):
		return "spec.pullRequest"
	case want.Commit.Signing != nil && has.Commit.Signing == nil:
		return "spec.commit.signing"
	}
	return ""
}

var unsafeRunes = regexp.MustCompile(`[^a-z0-9]+`)

// uniqueName ends some words in a hash of what tells the object from others.
func uniqueName(words string, identity ...string) string {
	words = unsafeRunes.ReplaceAllString(strings.ToLower(words), "-")
	sum := sha256.Sum256([]byte(strings.Join(identity, "\x00")))
	return strings.TrimLeft(fmt.Sprintf("%s-%x", strings.TrimRight(words[:min(len(words), 54)], "-"), sum[:4]), "-")
}

// addTargets adds all of an applier's, or none.
func (d *draft) addTargets(l applier.Listing) refusal {
	by, places := l.ID, d.places[l.ID]
	if why := d.awaitParents(by); why != (refusal{}) {
		return why
	}
	branches := make([]*v1alpha1.GitBranch, len(places))
	for i, p := range places {
		var why refusal
		if branches[i], why = d.useBranch(p.branch); why == (refusal{}) {
			why = cmp.Or(d.handWritten(by, branches[i], p), d.sharing(l.ID, p))
		}
		if why != (refusal{}) {
			return why
		}
	}
	// A target keeps its name, and so its journal, also when its applier moves.
	names := make([]string, len(places))
	for _, fits := range []func(*v1alpha1.GitTarget, place) bool{
		func(t *v1alpha1.GitTarget, p place) bool { return t.Spec.Path == p.Path },
		func(*v1alpha1.GitTarget, place) bool { return true },
	} {
		for _, t := range d.made[d.Set.UID][by] {
			for i, p := range places {
				if names[i] == "" && fits(t, p) && !slices.Contains(names, t.Name) {
					names[i] = t.Name
				}
			}
		}
	}
	for i, p := range places {
		if names[i] == "" {
			if names[i] = by.Name; d.taken[by.Name] {
				names[i] = uniqueName(by.Name, d.Set.Name, l.ID.String(), p.branch.Branch, p.Path)
			}
			d.taken[names[i]] = true
		}
		d.addTarget(names[i], by, branches[i], p.Path)
	}
	return refusal{}
}

func (d *draft) handWritten(by object.Applier, branch *v1alpha1.GitBranch, p place) refusal {
	for _, t := range d.written[nameOf(branch)] {
		if its := ApplierOf(t); its == by || its.IsZero() && path.Clean(t.Spec.Path) == p.Path {
			return refuse(v1alpha1.UncoveredHandWritten, "GitTarget %s mirrors it; delete that to leave it to the set", nameOf(t))
		}
	}
	return refusal{}
}

// keep leaves an applier's targets where they are, for as long as that is in the set's repositories. One that the set has suspended stays so.
func (d *draft) keep(by object.Applier, suspend bool) {
	for _, t := range d.made[d.Set.UID][by] {
		if branch := d.keepBranch(BranchOf(t)); branch != nil {
			kept := d.addTarget(t.Name, by, branch, t.Spec.Path)
			kept.Suspend = kept.Suspend || suspend || t.Annotations[v1alpha1.SuspendedBySetAnnotation] != ""
		}
	}
}

// keepBranch goes on using the remote branch of a GitBranch. It returns nil if that is gone, or not in the set's repositories.
func (d *draft) keepBranch(name types.NamespacedName) (branch *v1alpha1.GitBranch) {
	if was := d.named[name]; was != nil {
		if spec, _, found := d.specFor(was.Spec.URL); found {
			spec.Branch = was.Spec.Branch
			branch, _ = d.useBranch(spec)
		}
	}
	return branch
}

func (d *draft) addTarget(name string, by object.Applier, branch *v1alpha1.GitBranch, dir string) *v1alpha1.GitTargetSpec {
	template := d.Set.Spec.GitTarget
	d.Targets = append(d.Targets, &v1alpha1.GitTarget{ObjectMeta: d.metadata(name), Spec: v1alpha1.GitTargetSpec{
		GitBranchRef:    v1alpha1.GitBranchReference{Namespace: branch.Namespace, Name: branch.Name},
		KubeProviderRef: v1alpha1.KubeProviderReference{Name: v1alpha1.LocalProvider},
		Applier:         &v1alpha1.Applier{Kind: KindOf(by), Namespace: by.Namespace, Name: by.Name, ApplierSettings: template.Applier},
		Path:            dir, GitTargetSettings: template.GitTargetSettings,
	}})
	return &d.Targets[len(d.Targets)-1].Spec
}
