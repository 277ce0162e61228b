//go:build e2e

package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/test/cluster"
)

// chartMonitoring is what the chart gives to Prometheus and Grafana.
type chartMonitoring struct {
	honorLabels bool
	rules       []alertRule
	// panels holds the queries of each title.
	panels map[string][]string
}

type alertRule struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         model.Duration    `json:"for,omitempty"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

func renderMonitoring(t *testing.T, values string) chartMonitoring {
	t.Helper()
	var (
		monitor struct {
			Spec struct{ Endpoints []struct{ HonorLabels bool } }
		}
		rule struct {
			Spec struct{ Groups []struct{ Rules []alertRule } }
		}
		configMap struct{ Data map[string]string }
		dashboard struct {
			Panels []struct {
				Title   string
				Targets []struct{ Expr string }
			}
		}
	)
	render := func(template, value string, into any) error {
		text, err := renderChart(t, values, "--show-only=templates/"+template+".yaml", "--set=monitoring."+value+".enabled=true")
		return errors.Join(err, yaml.Unmarshal([]byte(text), into))
	}
	if err := errors.Join(
		render("servicemonitor", "serviceMonitor", &monitor),
		render("prometheusrule", "prometheusRule", &rule),
		render("dashboard", "dashboard", &configMap),
		json.Unmarshal([]byte(configMap.Data["backflow.json"]), &dashboard),
	); err != nil {
		t.Fatal(err)
	}
	m := chartMonitoring{honorLabels: monitor.Spec.Endpoints[0].HonorLabels, rules: rule.Spec.Groups[0].Rules, panels: map[string][]string{}}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			m.panels[panel.Title] = append(m.panels[panel.Title], target.Expr)
		}
	}
	return m
}

// prometheusServer is the address of a running Prometheus.
type prometheusServer string

// The label is that which the Prometheus Operator gives to a pod's series.
const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.yaml]
scrape_configs:
- job_name: backflow
  honor_labels: %t
  static_configs: [{targets: %s, labels: {namespace: platform}}]
`

func startPrometheus(t *testing.T, m chartMonitoring, metricsURLs ...string) prometheusServer {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var hosts []string
	for _, metricsURL := range metricsURLs {
		parsed, err := url.Parse(metricsURL)
		must(err)
		hosts = append(hosts, parsed.Host)
	}
	targets, err := json.Marshal(hosts)
	must(err)
	rules, err := json.Marshal(m.rules)
	must(err)
	dir := t.TempDir()
	must(os.WriteFile(filepath.Join(dir, "prometheus.yml"), fmt.Appendf(nil, prometheusConfig, m.honorLabels, targets), 0o600))
	must(os.WriteFile(filepath.Join(dir, "rules.yaml"), fmt.Appendf(nil, "groups: [{name: backflow, rules: %s}]", rules), 0o600))

	binary := installedTool(t, "prometheus")
	addresses, err := cluster.FreeAddresses(1)
	must(err)
	process, err := cluster.StartDaemon(t.Context(), cluster.Daemon{
		Name: "prometheus", Path: binary, Dir: dir, Ready: "Server is ready to receive web requests",
		// Samples that bring their own time get no mark when their series ends, so look back one sample only.
		Args: []string{"--web.listen-address=" + addresses[0], "--query.lookback-delta=35s"},
	})
	must(err)
	t.Cleanup(process.Kill)
	return prometheusServer(addresses[0])
}

func (p prometheusServer) query(expr string) (result model.Vector, err error) {
	err = p.ask("query", url.Values{"query": {expr}}, &result)
	return result, err
}

func (p prometheusServer) ask(endpoint string, form url.Values, result any) error {
	response, err := http.PostForm("http://"+string(p)+"/api/v1/"+endpoint, form)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var body struct {
		Error string
		Data  struct{ Result json.RawMessage }
	}
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		return err
	}
	if body.Error != "" {
		return fmt.Errorf("%s: %s", form.Get("query"), body.Error)
	}
	return json.Unmarshal(body.Data.Result, result)
}
