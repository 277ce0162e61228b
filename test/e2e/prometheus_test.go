//go:build e2e

package e2e_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

// watchedShop is a scenario whose operators a Prometheus scrapes.
type watchedShop struct {
	*scenario.Scenario
	prometheus prometheusServer
	panels     map[string][]string
}

func TestPrometheusShowsWhatIsAtRisk(t *testing.T) {
	t.Parallel()
	s := scenario.NewStage(t).Scenario(t)
	monitoring := renderMonitoring(t, "")
	for i := range monitoring.rules {
		monitoring.rules[i].For = 0 // TestAlertsFireWhenDue covers the waits
	}
	leader := s.RunOperator("--leader-elect")
	seedForChart(s)
	runFlux(s)
	chartedApplierApplies(s, applyWithFlux(s))
	standby := s.RunOperator("--leader-elect")
	w := watchedShop{Scenario: s, prometheus: startPrometheus(t, monitoring, leader.MetricsURL, standby.MetricsURL), panels: monitoring.panels}

	// The quantiles need an edit between two scrapes.
	w.waitValue("sum(up)", 2)
	s.SetValue("a", "three")
	for title, queries := range w.panels {
		for _, query := range queries {
			s.Eventually(func() error {
				result, err := w.prometheus.query(w.interpolate(query))
				s.Must(err)
				if len(result) == 0 || math.IsNaN(float64(result[0].Value)) {
					return fmt.Errorf("the panel %q has no data: %v", title, result)
				}
				return nil
			})
		}
	}
	w.waitPanels(0, "Dropped writes", "Appliers held", "Held edits", "Waiting changes", "Failing targets")
	w.waitValue(`count(ALERTS{alertname!="BackflowTargetNotReady",alertname!="BackflowNoLeader"}) or vector(0)`, 0)
	w.waitValue(`count(ALERTS{alertname="BackflowNoLeader"}) or vector(0)`, 0)

	// A list that never ends holds the edits and the applier.
	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/serviceaccounts") {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
	s.Patch(scenario.Target, "spec: {collections: [{resources: [configmaps]}, {resources: [serviceaccounts]}]}")
	s.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionUnknown)
	s.SetValue("a", "four")
	s.SetValue("a", "five")
	w.waitPanels(2, "Held edits", "Held edits by target")
	w.waitPanels(1, "Appliers held", "Appliers held by reason")
	// The two edits are one change, which is on its way.
	w.waitPanels(1, "Pending changes by reason")
	w.waitPanels(0, "Waiting changes")
	w.waitAlert("BackflowEditsHeld", "shop")
	w.waitAlert("BackflowAppliersHeld", "main")

	s.Patch(scenario.Target, "spec: {fidelity: {holdTimeout: 1s}}")
	w.waitPanels(2, "Dropped writes", "Dropped writes by reason")
	w.waitAlert("BackflowWritesDropped", "shop")

	// A sweep from an empty snapshot waits for a person.
	s.Commit(map[string]string{"apps/swept/gone.yaml": "{apiVersion: v1, kind: LimitRange, metadata: {name: gone}}\n"})
	s.Reconcile(scenario.Branch)
	s.CreateTarget("swept", "{path: apps/swept, collections: [{resources: [limitranges]}], prune: {mode: Always}}")
	w.waitPanels(1, "Waiting changes")
	w.waitAlert("BackflowChangesWaiting", "swept")
	s.Delete("GitTarget/swept")
	w.waitPanels(0, "Waiting changes")

	s.CreateTarget("orphan", "gitBranchRef: {name: missing}")
	w.waitPanels(1, "Failing targets")
	w.waitAlert("BackflowTargetStalled", "orphan")
	s.Delete("GitTarget/orphan")
	w.waitPanels(0, "Failing targets")

	s.Patch(scenario.Target, "spec: {applier: {name: missing}}")
	w.waitAlert("BackflowApplierFailing", "shop")

	s.FailGit()
	s.Reconcile(scenario.Branch)
	w.waitAlert("BackflowPushesFailing", "main")

	leader.Kill()
	standby.Kill()
	w.waitValue(`count(ALERTS{alertname="BackflowNoLeader"})`, 1)
}

// interpolate does what Grafana does with the dashboard's variables.
func (w watchedShop) interpolate(query string) string {
	return strings.NewReplacer("$namespace", w.Namespace, "$target", ".+", "$branch", ".+", "$__range", "6h", "$__rate_interval", "10m").Replace(query)
}

// waitPanels waits until the series of each panel add up to a value.
func (w watchedShop) waitPanels(want float64, titles ...string) {
	w.T.Helper()
	for _, title := range titles {
		w.waitValue("sum("+w.interpolate(w.panels[title][0])+")", want)
	}
}

func (w watchedShop) waitAlert(alert, name string) {
	w.T.Helper()
	w.waitValue(fmt.Sprintf(`count(ALERTS{alertname=%q, alertstate="firing", namespace=%q, name=%q})`, alert, w.Namespace, name), 1)
}

func (w watchedShop) waitValue(query string, want float64) {
	w.T.Helper()
	w.Eventually(func() error {
		result, err := w.prometheus.query(query)
		w.Must(err)
		if !slices.ContainsFunc(result, func(s *model.Sample) bool { return float64(s.Value) == want }) {
			return fmt.Errorf("%s = %v, want %v", query, result, want)
		}
		return nil
	})
}
