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
		{metav1.ConditionTrue, v1alpha1.ConditionApplied, "ready"},
		{metav1.ConditionFalse, v1alpha1.ConditionReconciling, "retrying"},
		{metav1.ConditionFalse, v1alpha1.ConditionStalled, "stalled"},
		{metav1.ConditionFalse, v1alpha1.ConditionApplied, "suspended"},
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
