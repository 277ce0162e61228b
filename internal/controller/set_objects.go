package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/coverage"
)

// setObjects are those that sets have made, by name. They are the cache's own.
type setObjects struct {
	shared
	branches map[string]*v1alpha1.GitBranch
	targets  map[string]*v1alpha1.GitTarget
}

func (r *setReconciler) made(c coverage.Cluster) setObjects {
	return setObjects{shared: r.shared, branches: madeOf(c.Branches, c.Namespace), targets: madeOf(c.Targets, c.Namespace)}
}

func madeOf[T any, P objectPointer[T]](items []T, namespace string) map[string]P {
	made := map[string]P{}
	for i := range items {
		if obj := P(&items[i]); obj.GetNamespace() == namespace && coverage.Owner(obj) != nil {
			made[obj.GetName()] = obj
		}
	}
	return made
}

func hasUID(sets []v1alpha1.GitTargetSet, uid types.UID) bool {
	return slices.ContainsFunc(sets, func(set v1alpha1.GitTargetSet) bool { return set.UID == uid })
}

// all returns the targets first, so that they are deleted before the branches that they need.
func (o setObjects) all() (objects []client.Object) {
	for _, t := range o.targets {
		objects = append(objects, t)
	}
	for _, b := range o.branches {
		objects = append(objects, b)
	}
	return objects
}

// removeOrphans deletes what a set has left that the server no longer has.
func (o setObjects) removeOrphans(ctx context.Context, cached []v1alpha1.GitTargetSet) error {
	orphans := slices.DeleteFunc(o.all(), func(obj client.Object) bool { return hasUID(cached, coverage.Owner(obj).UID) })
	if len(orphans) == 0 {
		return nil
	}
	var sets v1alpha1.GitTargetSetList
	if err := o.live.List(ctx, &sets); err != nil {
		return fmt.Errorf("listing the GitTargetSets: %w", err)
	}
	return o.remove(ctx, slices.DeleteFunc(orphans, func(obj client.Object) bool { return hasUID(sets.Items, coverage.Owner(obj).UID) }))
}

// remove leaves an object that has changed since it was read, and may no longer be a set's.
func (o setObjects) remove(ctx context.Context, objects []client.Object) error {
	for _, obj := range objects {
		err := o.live.Delete(ctx, obj.DeepCopyObject().(client.Object), client.Preconditions{ResourceVersion: new(obj.GetResourceVersion())})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("deleting %s: %w", obj.GetName(), err)
		}
	}
	return nil
}

// carryOut goes on after a failure, so that one object that the server refuses holds up no other.
func (o setObjects) carryOut(ctx context.Context, plan *coverage.Plan) error {
	var errs []error
	isOwn := func(obj client.Object) bool {
		owner := coverage.Owner(obj)
		return owner != nil && owner.UID == plan.Set.UID
	}
	wanted := map[client.Object]bool{}
	for _, want := range plan.Branches {
		if have := o.branches[want.Name]; isOwn(want) {
			wanted[have] = true
			errs = append(errs, ensure(ctx, o.live, have, want, o.labels(plan.Set), func(b *v1alpha1.GitBranch) (*v1alpha1.GitBranchSpec, *bool) { return &b.Spec, &b.Spec.Suspend }))
		}
	}
	for _, want := range plan.Targets {
		have := o.targets[want.Name]
		wanted[have] = true
		errs = append(errs, ensure(ctx, o.live, have, want, o.labels(plan.Set), func(t *v1alpha1.GitTarget) (*v1alpha1.GitTargetSpec, *bool) { return &t.Spec, &t.Spec.Suspend }))
	}
	errs = append(errs, o.remove(ctx, slices.DeleteFunc(o.all(), func(obj client.Object) bool { return wanted[obj] || !isOwn(obj) })))
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}

// labels returns those of a set's objects: its name, and its own that choose a shard. An empty value stands for none.
func (o setObjects) labels(set *v1alpha1.GitTargetSet) map[string]string {
	labels := map[string]string{}
	if len(validation.IsValidLabelValue(set.Name)) == 0 {
		labels[v1alpha1.SetLabel] = set.Name
	}
	requirements, _ := o.shard.selector.Requirements()
	for _, r := range requirements {
		labels[r.Key()] = set.Labels[r.Key()]
	}
	return labels
}

// ensure makes an object, which may be nil, as it is wanted. A person may suspend one, and the set then does not resume it.
func ensure[T, Spec any, P objectPointer[T]](ctx context.Context, live client.Client, have, want P, labels map[string]string, parts func(P) (spec *Spec, suspend *bool)) error {
	next := want.DeepCopyObject().(P)
	if have != nil {
		next = have.DeepCopyObject().(P)
	}
	spec, suspend := parts(next)
	wantedSpec, bySet := parts(want)
	byPerson := *suspend && next.GetAnnotations()[v1alpha1.SuspendedBySetAnnotation] == "" && have != nil
	*spec, *suspend = *wantedSpec, *bySet || byPerson
	marks := map[string]string{v1alpha1.SuspendedBySetAnnotation: "", v1alpha1.ParentBranchesAnnotation: want.GetAnnotations()[v1alpha1.ParentBranchesAnnotation]}
	if *bySet && !byPerson {
		marks[v1alpha1.SuspendedBySetAnnotation] = "true"
	}
	next.SetAnnotations(merged(next.GetAnnotations(), marks))
	next.SetLabels(merged(next.GetLabels(), labels))
	next.SetOwnerReferences(want.GetOwnerReferences())

	var err error
	if have == nil {
		err = client.IgnoreAlreadyExists(live.Create(ctx, next.DeepCopyObject().(P)))
	} else if !equality.Semantic.DeepEqual(have, next) {
		err = live.Update(ctx, next.DeepCopyObject().(P))
	}
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) { // the cache has yet to hear of a change
		return fmt.Errorf("writing %s: %w", want.GetName(), err)
	}
	return nil
}

// merged takes out the keys whose new value is empty.
func merged(old, changes map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, old)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(key, value string) bool { _, changed := changes[key]; return changed && value == "" })
	return all
}

// redirect has a remedy name the set's fields if a set writes the object, since that would undo a change of its spec.
func redirect(obj client.Object, message string) string {
	owner := coverage.Owner(obj)
	if owner == nil || !strings.Contains(message, "spec.") {
		return message
	}
	if _, isBranch := obj.(*v1alpha1.GitBranch); isBranch {
		return fmt.Sprintf("%s (in GitTargetSet %s)", asRepository(message), owner.Name)
	}
	return fmt.Sprintf("%s (the target's own settings are under spec.gitTarget in GitTargetSet %s)", message, owner.Name)
}

// asRepository spells the fields of a GitBranch in a message as a set has them.
func asRepository(message string) string {
	var pairs []string
	for _, field := range []string{"url", "secretRef"} {
		pairs = append(pairs, "spec."+field, "spec.repositories[]."+field)
	}
	for _, field := range []string{"insecure", "interval", "retainedBytesLimit", "commit", "pullRequest", "allowedGitTargets"} {
		pairs = append(pairs, "spec."+field, "spec.repositories[].gitBranch."+field)
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
