package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/api/v1alpha1"
)

// state sums up an object's conditions.
type state string

const (
	ready       state = "ready"
	progressing state = "progressing"
	retrying    state = "retrying"
	stalled     state = "stalled"
	suspended   state = "suspended"

	applied state = "applied"
	waiting state = "waiting"
	failing state = "failing"
)

// SetTargetState shows the states that a GitTarget's conditions describe: its own, and that of its applier if it has one.
func (m *Metrics) SetTargetState(name types.NamespacedName, conditions []metav1.Condition) {
	setState(m.targetState, name, stateOf(conditions), ready, progressing, retrying, stalled, suspended)
	if c := meta.FindStatusCondition(conditions, v1alpha1.ConditionApplied); c != nil {
		setState(m.applierState, name, applierStateOf(c), applied, progressing, waiting, failing, stalled)
	} else {
		forget(name, m.applierState.MetricVec)
	}
}

// SetBranchState shows the state that a GitBranch's conditions describe.
func (m *Metrics) SetBranchState(name types.NamespacedName, conditions []metav1.Condition) {
	setState(m.branchState, name, stateOf(conditions), ready, progressing, retrying, stalled, suspended)
}

// SetBranchServed shows whether a GitBranch is this shard's. Every shard shows
// that of every branch, so that one which none of them takes is seen.
func (m *Metrics) SetBranchServed(name types.NamespacedName, served bool) {
	m.branchServed.With(labelsOf(name)).Set(oneIf(served))
}

// ForgetBranchServed removes that series of a GitBranch that is gone.
func (m *Metrics) ForgetBranchServed(name types.NamespacedName) {
	m.branchServed.Delete(labelsOf(name))
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func stateOf(conditions []metav1.Condition) state {
	switch {
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady):
		return ready
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled):
		return stalled
	case !meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionReady):
		return progressing
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReconciling):
		return retrying
	default:
		return suspended
	}
}

func applierStateOf(c *metav1.Condition) state {
	switch c.Reason {
	case v1alpha1.ReasonSucceeded, v1alpha1.ReasonSucceededWithNote:
		return applied
	case v1alpha1.ReasonApplierSuspended, v1alpha1.ReasonAwaitingSync, v1alpha1.ReasonRolledBack, v1alpha1.ReasonSyncWindow:
		return waiting // people want it so
	case v1alpha1.ReasonApplierFailing:
		return failing
	}
	if c.Status == metav1.ConditionUnknown {
		return progressing
	}
	return stalled
}

func setState(gauges *prometheus.GaugeVec, name types.NamespacedName, current state, all ...state) {
	for _, s := range all {
		gauges.WithLabelValues(name.Namespace, name.Name, string(s)).Set(oneIf(s == current))
	}
}
