// Package operator_test uses the real binary as a user would, against a real
// API server and a real Git server.
package operator_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/scenario"
)

var sharedStage *scenario.Stage

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them fit than there are cores.
	if err := errors.Join(flag.Set("test.parallel", "4"), run(m)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// Asking the toolchain at each start of an operator would be most of the work.
	binary, err := cluster.BuildOperator(context.Background())
	if err = errors.Join(err, os.Setenv("BACKFLOW_TEST_BINARY", binary)); err != nil {
		return err
	}
	if sharedStage, err = scenario.Start(context.Background()); err != nil {
		return err
	}
	if _, err = sharedStage.StartOperator(context.Background()); err == nil {
		m.Run()
		err = sharedStage.Operator.Stop()
	}
	return errors.Join(err, sharedStage.Stop())
}

// shared is for a test that leaves the operator and the proxy alone.
func shared(t *testing.T) *scenario.Scenario {
	t.Helper()
	t.Parallel()
	return sharedStage.Scenario(t)
}

// private is for a test that needs a cluster of its own. It starts no operator.
func private(t *testing.T) *scenario.Scenario {
	t.Helper()
	t.Parallel()
	return scenario.NewStage(t).Scenario(t)
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2   # peak
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: "shop/web:1.0"
`

const withDeployments = "collections: [{resources: [configmaps, deployments.apps]}]"
