package argocd

import (
	"maps"

	"backflow.dev/backflow/internal/object"
)

// observeInventory works out what has been applied, of which Argo CD keeps no
// list. Its resources are those of the compared commit, applied or not, and the
// live ones that this commit lacks. A map that was handed out is never changed.
func (m *memory) observeInventory(r reading) {
	results, compared := r.results(m.inventory), r.compared().commit(r.roots)
	outdated := r.comparedSinceSync() <= 0
	inventory := map[object.ID]bool{}
	if r.Status.Sync.conclusive() && compared != "" {
		allApplied := compared == m.applied.commit(r.roots) || m.inventory == nil && r.mayHaveAppliedMore()
		for _, resource := range r.Status.Resources {
			id, result := resource.id(), results[resource.id()]
			delete(results, id)
			switch {
			case resource.Status == "", resource.RequiresPruning:
			case result == pruned && (outdated || resource.Status != synced):
			case allApplied, resource.Status == synced, result == synced, m.inventory[id]:
				inventory[id] = true
			}
		}
	} else {
		if m.inventory == nil {
			return
		}
		maps.Copy(inventory, m.inventory)
	}
	// A sync may be of a commit that has not been compared yet.
	for id, result := range results {
		switch {
		case !outdated:
		case result == synced:
			inventory[id] = true
		case result == pruned:
			delete(inventory, id)
		}
	}
	m.inventory = inventory
}

// tracked returns the live objects that a failed comparison lists.
func (r reading) tracked() map[object.ID]bool {
	tracked := map[object.ID]bool{}
	for _, resource := range r.Status.Resources {
		if resource.RequiresPruning && resource.Status != "" {
			tracked[resource.id()] = true
		}
	}
	return tracked
}

// results returns what the present or last sync did to each object but its hooks.
// Argo CD reports a cluster-scoped one under the destination's namespace; kinds known to have none lose that.
func (r reading) results(known map[object.ID]bool) map[object.ID]string {
	state := r.Status.OperationState
	if state == nil || state.Operation.Sync.DryRun {
		return nil
	}
	clusterScoped := map[object.ID]bool{}
	note := func(id object.ID) { clusterScoped[object.ID{Group: id.Group, Kind: id.Kind}] = id.Namespace == "" }
	for id := range known {
		note(id)
	}
	for _, resource := range r.Status.Resources {
		note(resource.id())
	}
	results := map[object.ID]string{}
	for _, result := range state.SyncResult.Resources {
		id := result.id()
		if clusterScoped[object.ID{Group: id.Group, Kind: id.Kind}] {
			id.Namespace = ""
		}
		if result.HookType == "" {
			results[id] = result.Status
		}
	}
	return results
}

// mayHaveAppliedMore reports whether earlier syncs may have applied objects that the last one does not name.
func (r reading) mayHaveAppliedMore() bool {
	state := r.Status.OperationState
	namesAll := state.appliedAll() && !state.hasOption("ApplyOutOfSyncOnly=true")
	return !namesAll && (len(r.Status.History) > 0 || state != nil)
}
