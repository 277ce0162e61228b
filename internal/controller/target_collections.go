package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/provider"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/internal/worker"
)

// resolution turns a spec's collections into scopes, as far as the cluster and
// the permit allow. What it has to leave out stops none of the rest.
type resolution struct {
	target *v1alpha1.GitTarget
	from   origin
	permit permit
	// requested is set while a reconcile request has no answer.
	requested bool

	wants []want
	// namespaces are those in which the spec asks for objects, granted or not.
	namespaces sets.Set[string]
	// unresolved says what is left out, and denied what "*" passes over.
	unresolved []outcome
	denied     []provider.Denial
	// pending is set if the cluster has not said all that is needed.
	pending bool
}

// want is a scope that a collection asks for.
type want struct {
	watch.Scope
	selector object.Selector
}

// reach is where one collection looks.
type reach struct {
	// scopes are the namespaces to read, or just "" for all.
	scopes []string
	// selected narrows that, unless it is nil.
	selected sets.Set[string]
}

// resolve adds the collections and the placement by resource to a configuration.
func (r *resolution) resolve(ctx context.Context, config *worker.Target) {
	r.namespaces = sets.New[string]()
	for i, c := range r.target.Spec.Collections {
		r.addCollection(ctx, fmt.Sprintf("spec.collections[%d]", i), c)
	}
	if len(r.target.Spec.Collections) == 0 {
		r.addRendered(ctx, config)
	}
	// A type that is read in all namespaces is read only so, or an object would be in two collections.
	everywhere := sets.New[schema.GroupResource]()
	for _, w := range r.wants {
		if w.Namespace == "" {
			everywhere.Insert(w.Resource.GroupResource())
		}
	}
	for _, w := range r.wants {
		if w.Namespace != "" && everywhere.Has(w.Resource.GroupResource()) {
			w.Namespace, w.selector.Namespaces = "", sets.New(w.Namespace)
		}
		config.AddCollection(w.Scope, w.selector)
	}
	if r.namespaces.Len() == 1 && !r.namespaces.Has(v1alpha1.Wildcard) {
		config.Folder.Namespace = r.namespaces.UnsortedList()[0]
	}

	templates := r.target.Spec.Placement.ByResource
	config.Folder.Placement.ByResource = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		types := r.from.Resolve(ctx, name, false)
		r.failLookup("spec.placement.byResource", types.Err)
		for _, resource := range types.Resources {
			config.Folder.Placement.ByResource[resource.String()] = templates[name]
		}
	}
}

func (r *resolution) addCollection(ctx context.Context, field string, c v1alpha1.Collection) {
	var named []watch.Resource
	namespaced := false
	for _, name := range c.Resources {
		if name == v1alpha1.Wildcard {
			namespaced = true
			continue
		}
		// A failing stream may mean that its type has moved to another version.
		types := r.from.Resolve(ctx, name, meta.IsStatusConditionFalse(r.target.Status.Conditions, v1alpha1.ConditionStreamsRunning))
		r.failLookup(field, types.Err)
		named = append(named, r.permitted(field, types.Resources)...)
		namespaced = namespaced || types.Err != nil || slices.ContainsFunc(types.Resources, func(t watch.Resource) bool { return t.Namespaced })
	}
	var where reach
	if namespaced {
		where = r.reach(ctx, field, c)
	}

	selector, _ := selectorOf(c.LabelSelector) // targetConfig has checked it
	add := func(resource watch.Resource, namespace string, selected sets.Set[string]) {
		r.wants = append(r.wants, want{
			watch.Scope{Resource: resource, Namespace: namespace},
			object.Selector{Namespaces: selected, Labels: selector, Wildcard: !slices.Contains(named, resource)},
		})
	}
	for _, resource := range named {
		if !resource.Namespaced {
			add(resource, "", nil)
			continue
		}
		for _, namespace := range where.scopes {
			add(resource, namespace, where.selected)
		}
	}
	if !slices.Contains(c.Resources, v1alpha1.Wildcard) {
		return
	}
	for _, namespace := range where.scopes {
		for _, resource := range r.readable(ctx, field, namespace) {
			// Cluster-scoped types come only with the whole cluster.
			if resource.Namespaced || where.selected == nil {
				add(resource, namespace, where.selected)
			}
		}
	}
}

// permitted returns the types of one name that may be mirrored. A category
// stands for those of its members.
func (r *resolution) permitted(field string, resources []watch.Resource) []watch.Resource {
	var (
		kept    []watch.Resource
		refusal outcome
	)
	for _, resource := range resources {
		switch {
		case resource.IsSecrets() && len(resources) > 1: // only by their own name
		case resource.IsSecrets() && !r.permit.Secrets:
			refusal = because(stalled, v1alpha1.ReasonNotGranted,
				"%s: secrets are not granted; %s, or leave them out", field, r.permit.remedy("set spec.allowSecrets"))
		case !resource.Namespaced && !r.permit.ClusterWide:
			refusal = r.notClusterWide(field, resource.String()+" is cluster-scoped")
		default:
			kept = append(kept, resource)
		}
	}
	if len(kept) == 0 && len(resources) > 0 {
		r.fail(refusal)
	}
	return kept
}

func (r *resolution) reach(ctx context.Context, field string, c v1alpha1.Collection) reach {
	own := r.target.Namespace
	selector, _ := selectorOf(c.NamespaceSelector) // targetConfig has checked it
	names := sets.New(c.Namespaces...)
	switch {
	case names.Has(v1alpha1.Wildcard), names.Len() == 0 && !selector.Empty():
		names = sets.New(v1alpha1.Wildcard)
	case names.Len() == 0:
		names.Insert(own)
	}
	r.namespaces = r.namespaces.Union(names)

	if others := names.Difference(sets.New(own)); others.Len() > 0 && !r.permit.ClusterWide {
		r.fail(r.notClusterWide(field, fmt.Sprintf("it reaches other namespaces (%s)", strings.Join(sets.List(others), ", "))))
		names = names.Difference(others)
	}
	var selected sets.Set[string]
	if names.Len() > 0 && !selector.Empty() {
		var err error
		selected, err = r.from.Namespaces(ctx, client.ObjectKeyFromObject(r.target), selector)
		if errors.Is(err, provider.ErrPending) {
			r.pending = true
		} else if err != nil {
			r.fail(because(retrying, v1alpha1.ReasonStreamFailed, "%s.namespaceSelector: %v", field, err))
		}
		if selected == nil {
			return reach{}
		}
	}
	switch {
	case names.Has(v1alpha1.Wildcard):
		return reach{scopes: []string{""}, selected: selected}
	case selected != nil:
		names = names.Intersection(selected)
	}
	return reach{scopes: sets.List(names)}
}

func (r *resolution) readable(ctx context.Context, field, namespace string) []watch.Resource {
	types := r.from.Readable(ctx, namespace, r.requested)
	r.failLookup(field, types.Err)
	for _, denial := range types.Denied {
		if !slices.Contains(r.denied, denial) {
			r.denied = append(r.denied, denial)
		}
	}
	if len(types.Resources) == 0 && len(types.Denied) > 0 {
		r.fail(because(retrying, v1alpha1.ReasonStreamFailed, `%s: the operator may read no type of "*"; grant it get, list and watch on some`, field))
	}
	return types.Resources
}

func (r *resolution) notClusterWide(field, why string) outcome {
	return because(stalled, v1alpha1.ReasonNotGranted, "%s: %s; %s, or leave that out",
		field, why, r.permit.remedy("add namespace "+r.target.Namespace+" to spec.clusterWideGitTargets"))
}

func (r *resolution) failLookup(field string, err error) {
	switch {
	case errors.Is(err, provider.ErrPending):
		r.pending = true
	case errors.Is(err, watch.ErrUndiscovered):
		r.fail(because(retrying, v1alpha1.ReasonStreamFailed, "%s: %v", field, err))
	case err != nil:
		r.fail(because(stalled, v1alpha1.ReasonInvalidResource, "%s: %v", field, err))
	}
}

func (r *resolution) fail(o outcome) {
	if !slices.Contains(r.unresolved, o) {
		r.unresolved = append(r.unresolved, o)
	}
}
