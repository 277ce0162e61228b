package metrics_test

import (
	"maps"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/metrics"
	"backflow.dev/backflow/internal/model"
)

func TestPendingChangesAreShownByReasonUntilTheTargetIsForgotten(t *testing.T) {
	registry := prometheus.NewRegistry()
	m, name := metrics.New(registry), types.NamespacedName{Namespace: "shop", Name: "web"}
	target := m.Target(name)
	target.SetPending(map[model.Reason]int{model.ReasonHeld: 3, model.ReasonConflict: 1})
	target.SetPending(map[model.Reason]int{model.ReasonConflict: 2})
	m.Target(name) // as each reconcile does

	want := map[string]float64{}
	for _, reason := range model.Reasons() {
		want[string(reason)] = 0
	}
	want["Conflict"] = 2
	if got := byReason(t, registry, "backflow_pending_changes"); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, found := byReason(t, registry, "git_writes_dropped_total")["expired"]; !found {
		t.Error("the drops have no series for expired changes")
	}

	m.ForgetTarget(name)
	target.SetPending(map[model.Reason]int{model.ReasonConflict: 1})
	if got := byReason(t, registry, "backflow_pending_changes"); len(got) > 0 {
		t.Errorf("got %v after the target has gone", got)
	}
}

func byReason(t *testing.T, gatherer prometheus.Gatherer, name string) map[string]float64 {
	families, err := gatherer.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if family.GetName() == name && label.GetName() == "reason" {
					values[label.GetValue()] = series.GetGauge().GetValue()
				}
			}
		}
	}
	return values
}
