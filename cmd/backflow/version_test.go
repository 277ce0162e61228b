package main_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/test/cluster"
)

func TestTheVersionIsTheCharts(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../charts/backflow/Chart.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var chart struct{ Version, AppVersion string }
	if err := yaml.Unmarshal(text, &chart); err != nil || chart.Version != chart.AppVersion {
		t.Fatalf("the chart has %+v: %v", chart, err)
	}
	program, err := cluster.BuildOperator(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, arg := range []string{"version", "--version"} {
		out, err := exec.CommandContext(t.Context(), program, arg).Output()
		if said := strings.ReplaceAll(string(out), "+", " "); err != nil || !strings.HasPrefix(said, "backflow "+chart.Version+" ") {
			t.Errorf("backflow %s prints %q, and the chart is %s: %v", arg, out, chart.Version, err)
		}
	}
}
