//go:build e2e

package e2e_test

import (
	"fmt"
	"testing"
)

func smokeConfigMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %s}\n", name, value)
}

func stopAfterSmokeTest(t *testing.T, applier controllers) {
	t.Cleanup(func() {
		if err := applier.Stop(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log(applier.Log())
		}
	})
}
