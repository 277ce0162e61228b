package metrics_test

import (
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/metrics"
)

func TestAnObjectIsInOneStateUntilItIsForgotten(t *testing.T) {
	registry := prometheus.NewRegistry()
	m, name := metrics.New(registry), types.NamespacedName{Namespace: "shop", Name: "main"}
	for _, test := range []struct {
		ready      metav1.ConditionStatus
		also, want string
	}{
		{metav1.ConditionUnknown, v1alpha1.ConditionReconciling, "progressing"},
		{metav1.ConditionTrue, v1alpha1.ConditionStreamsRunning, "ready"},
		{metav1.ConditionFalse, v1alpha1.ConditionReconciling, "retrying"},
		{metav1.ConditionFalse, v1alpha1.ConditionStalled, "stalled"},
		{metav1.ConditionFalse, v1alpha1.ConditionStreamsRunning, "suspended"},
	} {
		conditions := []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: test.ready}, {Type: test.also, Status: metav1.ConditionTrue}}
		m.SetTargetState(name, conditions)
		m.SetBranchState(name, conditions)
		if got := shownStates(t, registry); !slices.Equal(got, []string{test.want, test.want}) {
			t.Errorf("Ready=%s and %s: states = %q, want %s for both", test.ready, test.also, got, test.want)
		}
	}
	m.ForgetTarget(name)
	m.ForgetBranch(name)
	if got := shownStates(t, registry); len(got) > 0 {
		t.Errorf("states = %q after the objects have gone", got)
	}
}

func TestAnApplierIsInOneStateWhileItsTargetHasOne(t *testing.T) {
	registry := prometheus.NewRegistry()
	m, name := metrics.New(registry), types.NamespacedName{Namespace: "shop", Name: "main"}
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}
	for want, applied := range map[string]metav1.Condition{
		"applied":     {Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonSucceeded},
		"progressing": {Status: metav1.ConditionUnknown, Reason: v1alpha1.ReasonApplierHeld},
		"waiting":     {Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonRolledBack},
		"failing":     {Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonApplierFailing},
		"stalled":     {Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonApplierNotAllowed},
	} {
		applied.Type = v1alpha1.ConditionApplied
		m.SetTargetState(name, []metav1.Condition{ready, applied})
		if got := shownStates(t, registry); !slices.Equal(got, []string{want, "ready"}) {
			t.Errorf("%s: states = %q, want %s and ready", applied.Reason, got, want)
		}
	}
	m.SetTargetState(name, []metav1.Condition{ready})
	if got := shownStates(t, registry); !slices.Equal(got, []string{"ready"}) {
		t.Errorf("states = %q without an applier", got)
	}
}

func shownStates(t *testing.T, gatherer prometheus.Gatherer) (states []string) {
	families, err := gatherer.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if label.GetName() == "state" && series.GetGauge().GetValue() == 1 {
					states = append(states, label.GetValue())
				}
			}
		}
	}
	return states
}
