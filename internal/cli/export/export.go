// Package export plans one snapshot of a cluster into a folder, as the
// operator does when a target starts, and shows the plan as a diff.
package export

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/internal/workspace"
)

// Request says what to export. Names of resources may have any spelling that
// kubectl takes, also in the placement.
type Request struct {
	// Folder has the namespace to read, too, or none for all.
	Folder    folder.Config
	Resources []string
	Selector  labels.Selector
	// Prune removes the documents whose objects do not exist, unless they are
	// more than one and over MaxPrunePercent of their type's.
	Prune           bool
	MaxPrunePercent int
	// Progress is told what is going on. It is called often.
	Progress func(activity string)
}

// Result is what an export would do.
type Result struct {
	folder.Plan
	// Live counts the objects that were compared with the folder.
	Live int
	// Refused objects are left as they are; the plan has the rest.
	Refused []model.Problem
	// Withheld is what looks like a credential: some fields, or all of an object that has no document.
	Withheld []model.Problem
	// Diverged is what the folder cannot account for. With any, nothing is planned.
	Diverged []model.Problem
	// Unrendered says of each release that is left out why.
	Unrendered []model.Problem
	// Retained documents have no object, and pruning was not asked for.
	Retained []object.ID
	// Unpruned says, for each type, why documents stay although it was.
	Unpruned []error
	// Elsewhere are the objects that get no document, since Helm or an applier has their manifests.
	Elsewhere []Elsewhere
}

// Elsewhere is an object whose manifest is in another place.
type Elsewhere struct {
	ID     object.ID
	Keeper string
	// Edited is set if somebody other than its keeper has set a value of it.
	Edited bool
}

// Plan compares the cluster with the files, and changes neither. It fails as
// a whole if any type cannot be listed.
func Plan(ctx context.Context, config *rest.Config, files workspace.Files, request Request) (Result, error) {
	cluster, err := watch.NewCluster(config, logr.Discard())
	if err != nil {
		return Result{}, err
	}
	e := exporter{Request: request, cluster: cluster}
	e.Progress("Looking up the resource types")
	scopes, named, err := e.scopes(ctx)
	if err != nil {
		return Result{}, err
	}
	e.Folder.Unnamed = func(o *object.Object) bool { return !named[o.Type.GroupResource()] }
	if e.Folder.Rules, err = e.rules(ctx); err != nil {
		return Result{}, err
	}
	e.filter = watch.Filter{Selectors: []object.Selector{{Labels: e.Selector}}, Rules: e.Folder.Rules}
	if e.Folder.Placement, err = e.placement(ctx); err != nil {
		return Result{}, err
	}
	snapshots := make([]snapshot.Snapshot, len(scopes))
	for i, scope := range scopes {
		if snapshots[i], err = e.list(ctx, scope); err != nil {
			return Result{}, err
		}
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return Result{}, err
	}
	releases := &e.Folder.Releases
	releases.Cluster, releases.Stamps = helm.NewCluster(ctx, client), stampsIn(snapshots)
	releases.Capabilities = func() (c chart.Capabilities, err error) {
		c.KubeVersion, c.APIVersions, err = cluster.Served(ctx)
		return c, err
	}
	return e.plan(ctx, files, scopes, snapshots)
}

func stampsIn(snapshots []snapshot.Snapshot) []object.Applier {
	stamps := map[object.Applier]bool{}
	for _, s := range snapshots {
		for _, o := range s.Contents.Objects {
			stamps[o.Stamp()] = true
		}
	}
	return slices.Collect(maps.Keys(stamps))
}

type exporter struct {
	Request
	cluster *watch.Cluster
	filter  watch.Filter
}

// scopes has each type once, in the first version named. In one namespace, "*"
// leaves out the cluster-scoped ones. Named has the types that are not there through "*" alone.
func (e exporter) scopes(ctx context.Context) (scopes []watch.Scope, named map[string]bool, err error) {
	named = map[string]bool{}
	for _, name := range e.Resources {
		resources, err := e.cluster.ResolveMirrored(ctx, name, false)
		if err != nil {
			return nil, nil, err
		}
		for _, resource := range resources {
			if name != watch.AllResources {
				named[resource.String()] = true
			}
			scope := watch.Scope{Resource: resource}
			if resource.Namespaced {
				scope.Namespace = e.Folder.Namespace
			} else if name == watch.AllResources && e.Folder.Namespace != "" {
				continue
			}
			if !slices.ContainsFunc(scopes, func(s watch.Scope) bool { return s.ID() == scope.ID() }) {
				scopes = append(scopes, scope)
			}
		}
	}
	return scopes, named, nil
}

// rules checks the namespace, and adds what it says about its objects.
func (e exporter) rules(ctx context.Context) (*object.Rules, error) {
	// A list does not tell a typing error from an empty namespace.
	if name := e.Folder.Namespace; name != "" && e.cluster.LacksNamespace(ctx, name) {
		return nil, fmt.Errorf("the namespace %s does not exist; check -n and --context", name)
	}
	targets, err := e.cluster.Autoscaled(ctx, e.Folder.Namespace)
	return e.Folder.Rules.WithAutoscalers(targets.Has), err
}

// placement spells each resource as the folder expects.
func (e exporter) placement(ctx context.Context) (source.Placement, error) {
	given := e.Folder.Placement
	resolved := source.Placement{Default: given.Default, ByResource: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(given.ByResource)) {
		resources, err := e.cluster.Resolve(ctx, name, false)
		if err != nil {
			return resolved, fmt.Errorf("placement: %w", err)
		}
		for _, resource := range resources {
			resolved.ByResource[resource.String()] = given.ByResource[name]
		}
	}
	return resolved, nil
}

func (e exporter) list(ctx context.Context, scope watch.Scope) (snapshot.Snapshot, error) {
	r := scope.Resource
	e.Progress(fmt.Sprintf("Listing %s", r))
	contents, err := e.cluster.List(ctx, scope, e.filter, func(n int) { e.Progress(fmt.Sprintf("Listing %s: %d", r, n)) })
	if err != nil {
		return snapshot.Snapshot{}, fmt.Errorf("listing %s: %w", r, err)
	}
	return snapshot.Snapshot{
		Scope:    folder.Scope{Type: r.Type(), Namespace: scope.Namespace, Selectors: e.filter.Selectors},
		Contents: contents,
	}, nil
}

func (e exporter) plan(ctx context.Context, files workspace.Files, scopes []watch.Scope, snapshots []snapshot.Snapshot) (Result, error) {
	var result Result
	for _, snapshot := range snapshots {
		result.Live += len(snapshot.Contents.Objects)
	}
	e.Progress("Reading the folder")
	f, err := folder.Open(files, e.Folder)
	if err != nil {
		return Result{}, err
	}
	result.Unrendered = f.Faults()
	e.Progress(fmt.Sprintf("Comparing %d objects with the folder", result.Live))
	verdicts := snapshot.NewPlanner(f, nil).Snapshots(snapshots, false)
	for i, v := range verdicts {
		result.note(v)
		for _, o := range snapshots[i].Contents.Objects {
			if keeper := o.Keeper(); keeper != "" && !f.HoldsLive(o.ID) {
				result.Elsewhere = append(result.Elsewhere, Elsewhere{ID: o.ID, Keeper: keeper, Edited: e.Folder.Rules.EditedByHand(o)})
			}
		}
	}
	for i, v := range verdicts {
		if len(v.Absent) == 0 || len(result.Diverged) > 0 {
			continue
		}
		if !e.Prune {
			result.Retained = append(result.Retained, v.Absent...)
			continue
		}
		gone, err := e.prunable(ctx, scopes[i], snapshots[i].Contents, v)
		if err != nil {
			result.Unpruned = append(result.Unpruned, fmt.Errorf("not pruning %s: %w", scopes[i].Resource, err))
		}
		if len(gone) > 0 {
			result.note(f.Remove(gone))
		}
	}
	if len(result.Diverged) == 0 {
		result.Plan, err = f.TakePlan()
	}
	return result, cmp.Or(err, ctx.Err())
}

func (r *Result) note(v model.Verdict) {
	r.Refused = append(r.Refused, v.Refused...)
	for _, doubt := range v.Doubts {
		if doubt.Reason == model.ReasonPossibleSecret {
			r.Withheld = append(r.Withheld, doubt.Problem)
		}
	}
	// A fault of the whole folder comes with the verdict on every type.
	r.Diverged = slices.Compact(append(r.Diverged, v.Diverged...))
}
