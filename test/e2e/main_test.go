//go:build e2e

// Package e2e_test uses the real binary together with the programs that task e2e installs.
package e2e_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"backflow.dev/backflow/test/cluster"
)

func TestMain(m *testing.M) {
	// Asking the toolchain at each start of an operator would be most of the work.
	binary, err := cluster.BuildOperator(context.Background())
	// These tests mostly wait, so more of them fit than there are cores.
	if err := errors.Join(err, os.Setenv("BACKFLOW_TEST_BINARY", binary), flag.Set("test.parallel", "4")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}
