package cluster

import (
	"os"
	"strings"
	"testing"
)

func startPlayedOperator(t *testing.T, args ...string) (*Operator, error) {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	op, err := StartOperator(t.Context(), OperatorOptions{
		Binary: self, Kubeconfig: shared.Kubeconfig, Namespace: "ops", Args: args,
	})
	if err == nil {
		t.Cleanup(op.Kill)
	}
	return op, err
}

func TestOperatorMetricsAndLogs(t *testing.T) {
	op, err := startPlayedOperator(t)
	check(t, err)
	for _, tc := range []struct {
		name   string
		labels map[string]string
		value  float64
		found  bool
	}{
		{"drops_total", nil, 5, true},
		{"drops_total", map[string]string{"name": "shop", "reason": "bytes"}, 3, true},
		{"drops_total", map[string]string{"name": "blog"}, 0, true},
		{"drops_total", map[string]string{"name": "wiki"}, 0, false},
		{"push_seconds_count", nil, 4, true},
		{"drops", nil, 0, false},
	} {
		value, found, err := op.Metric(t.Context(), tc.name, tc.labels)
		check(t, err)
		if value != tc.value || found != tc.found {
			t.Errorf("%s%v: got %v, %t; want %v, %t", tc.name, tc.labels, value, found, tc.value, tc.found)
		}
	}
	check(t, op.Stop())
	if got, want := op.Logs(), "running in ops\n"; !strings.Contains(got, want) {
		t.Errorf("logs: got %q, want %q", got, want)
	}
}

func TestOperatorFailuresShowItsOutput(t *testing.T) {
	if _, err := startPlayedOperator(t, "--bogus"); err == nil || !strings.Contains(err.Error(), "bogus") {
		t.Errorf("start: got %v, want the unknown flag named", err)
	}
	op, err := startPlayedOperator(t, "--fail-on-stop", "unpushed commits")
	check(t, err)
	if err := op.Stop(); err == nil || !strings.Contains(err.Error(), "unpushed commits") {
		t.Errorf("stop: got %v, want the operator's last words", err)
	}
}

func TestKillIsNoFailure(t *testing.T) {
	op, err := startPlayedOperator(t, "--fail-on-stop", "no chance to say this")
	check(t, err)
	op.Kill()
	select {
	case <-op.Done():
	default:
		t.Error("Kill returned before the process was gone")
	}
	check(t, op.Stop())
}
