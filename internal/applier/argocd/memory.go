package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// memory turns successive readings into states. An Application forgets: nothing
// records a commit that needed no sync, and each sync wipes the state of the last.
type memory struct {
	uid types.UID
	// fetched is the last comparison that resolved the branch.
	fetched deployment
	applied deployment
	// completed names the last successful full sync, and replaced is what was applied before it.
	completed string
	replaced  deployment
	// run names the sync under way. runStart is zero until Argo CD takes it up.
	run       string
	runStart  time.Time
	inventory map[object.ID]bool
	rollbacks rollbackWatch
}

// observe takes readings in the order in which they were made.
func (m *memory) observe(r reading) applier.State {
	first := m.uid != r.UID
	if first {
		*m = memory{uid: r.UID}
	}
	if r.compared().commit(r.roots) != "" {
		m.fetched = r.compared()
	}
	m.observeRun(r)
	m.observeCompletion(r, first)
	rests := m.rests(r)
	if rests {
		m.applied = r.compared()
	}
	m.observeInventory(r)

	policy := r.Spec.SyncPolicy
	state := applier.State{
		Allowed: applier.Allowed(r),
		ApplierState: model.ApplierState{
			UID: string(r.UID), Obstacle: r.obstacle, Spec: r.specDigest,
			Automated: policy.automated(), Prunes: policy.prunes(), Forces: r.forces(),
			// Whatever the policy, a person may sync with pruning, which goes by the stamp alone.
			PrunesStrays: true,
			Fetched:      m.fetched.commit(r.roots), Applied: m.applied.commit(r.roots),
			Drifted:    r.Status.Sync.Status == outOfSync && !r.matches() && (!r.Status.OperationState.appliedAll() || r.comparedSinceSync() >= 0),
			RolledBack: m.rollbacks.observe(r, m.fetched.commit(r.roots), rests && r.comparedSinceSync() > 0),
			Run:        m.run, Completed: m.completed, Failure: r.failure(), Inventory: m.inventory,
		},
	}
	if op := r.Operation; op != nil {
		state.Applying = deployment{r.Spec.sourceList, op.Sync.revisionList}.commit(r.roots)
	}
	for _, entry := range r.Status.History {
		if commit := entry.commit(r.roots); commit != "" {
			state.Recent = append(state.Recent, commit)
		}
	}
	if m.inventory == nil && len(r.Status.Resources) > 0 {
		state.Tracked = r.tracked()
	}
	state.Roots = r.contexts(r.roots)
	return state
}

// observeRun keeps one name for a sync from its request to its end, retries included.
func (m *memory) observeRun(r reading) {
	var start time.Time
	if state := r.Status.OperationState; state.underWay() {
		start = state.StartedAt.Time
	}
	switch {
	case r.Operation == nil:
		m.run = ""
	case m.run == "" || !m.runStart.IsZero() && !m.runStart.Equal(start):
		m.run = r.ResourceVersion
	}
	m.runStart = start
}

func (m *memory) observeCompletion(r reading, first bool) {
	name, last := r.lastFullSync()
	if name == "" || name == m.completed {
		return
	}
	m.completed = name
	// A sync that was not there at the last reading is newer than all that is remembered.
	if !first || !r.overtook(last) {
		m.replaced, m.applied = m.applied, last
	}
}

// lastFullSync names the last that succeeded, unless the Application has forgotten it.
func (r reading) lastFullSync() (name string, synced deployment) {
	if history := r.Status.History; len(history) > 0 {
		last := history[len(history)-1]
		return fmt.Sprintf("%d@%d", last.ID, last.DeployedAt.Unix()), last.deployment
	}
	if state := r.Status.OperationState; state.appliedAll() { // the history may be turned off
		result := state.SyncResult.deployment
		return fmt.Sprintf("%s@%d-%d", result.commit(r.roots), state.StartedAt.Unix(), state.FinishedAt.Unix()), result
	}
	return "", deployment{}
}

// overtook reports whether the cluster shows signs of another commit than that of the last full sync.
func (r reading) overtook(last deployment) bool {
	other := func(d deployment) bool {
		return cmp.Or(d.commit(r.roots), last.commit(r.roots)) != last.commit(r.roots)
	}
	if state := r.Status.OperationState; state != nil && len(state.Operation.Sync.Resources) > 0 && !state.Operation.Sync.DryRun && other(state.SyncResult.deployment) {
		return true
	}
	return r.matches() && other(r.compared()) && (r.Operation != nil || r.comparedSinceSync() >= 0)
}

// matches reports whether the cluster has all of the compared commit. Leftovers
// keep an Application OutOfSync for good if its automation does not prune, and
// Argo CD starts no sync for them.
func (r reading) matches() bool {
	if policy := r.Spec.SyncPolicy; r.Status.Sync.Status != outOfSync || !policy.automated() || policy.prunes() {
		return r.Status.Sync.Status == synced
	}
	leftover := func(o resourceStatus) bool { return o.RequiresPruning }
	differs := func(o resourceStatus) bool { return o.Status != "" && o.Status != synced && !o.RequiresPruning }
	return slices.ContainsFunc(r.Status.Resources, leftover) && !slices.ContainsFunc(r.Status.Resources, differs)
}

// rests reports whether the cluster matches the compared commit, with no sync
// under way. For a moment after a sync, the comparison is still the one from before.
func (m *memory) rests(r reading) bool {
	commit := r.compared().commit(r.roots)
	if r.Operation != nil || !r.matches() || commit == "" {
		return false
	}
	if order := r.comparedSinceSync(); order != 0 {
		return order > 0
	}
	return commit != m.replaced.commit(r.roots) || commit == m.applied.commit(r.roots)
}

// comparedSinceSync is positive if Argo CD compared after its last sync ended,
// negative if not, and zero if both fell into one second. Both times are by its clock.
func (r reading) comparedSinceSync() int {
	switch state := r.Status.OperationState; {
	case state == nil, state.Operation.Sync.DryRun, state.underWay() && r.Operation == nil:
		return 1 // no comparison is due
	case state.underWay():
		return -1
	default:
		return r.Status.ReconciledAt.Compare(state.FinishedAt.Time)
	}
}

// forces counts a person's forced sync for as long as its deletions may still be on their way.
func (r reading) forces() bool {
	forced := func(op *operation) bool {
		return op != nil && (op.Sync.SyncStrategy.Apply != nil && op.Sync.SyncStrategy.Apply.Force || op.Sync.SyncStrategy.Hook.Force)
	}
	state := r.Status.OperationState
	return slices.Contains(r.Spec.SyncPolicy.SyncOptions, "Force=true") || forced(r.Operation) ||
		state != nil && forced(&state.Operation) && r.comparedSinceSync() <= 0
}
