// Package contract_test holds the test data of internal/applier/argocd against
// Argo CD's own types, which the operator cannot link. That package's tests show
// that the files have every field that it reads, and are the patches that it sends.
package contract_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argoproj/argo-cd/v2/common"
	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
)

const testdata = "../../../../internal/applier/argocd/testdata"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load decodes a file strictly, and returns it also as plain JSON values.
func load(t *testing.T, name string) (app *v1alpha1.Application, plain any) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testdata, name))
	must(t, err)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	must(t, decoder.Decode(&app))
	must(t, json.Unmarshal(text, &plain))
	return app, plain
}

// Decoding ignores the case of names, so only the way back shows that each is spelled right.
func TestFilesSurviveArgoCDsTypes(t *testing.T) {
	for _, pattern := range []string{"*.app.json", "*.patch.json"} {
		files, err := filepath.Glob(filepath.Join(testdata, pattern))
		must(t, err)
		if len(files) == 0 {
			t.Errorf("no file in %s matches %s", testdata, pattern)
		}
		for _, file := range files {
			t.Run(filepath.Base(file), func(t *testing.T) {
				app, want := load(t, filepath.Base(file))
				text, err := json.Marshal(app)
				must(t, err)
				var got any
				must(t, json.Unmarshal(text, &got))
				wantWithin(t, "", want, got)
			})
		}
	}
}

// wantWithin lets got have further fields, since Argo CD writes some that are empty.
func wantWithin(t *testing.T, path string, want, got any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			wantWithin(t, path+"."+name, value, fields[name])
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			t.Fatalf("%s has %d items, want %d", path, len(items), len(want))
		}
		for i := range want {
			wantWithin(t, fmt.Sprintf("%s[%d]", path, i), want[i], items[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %v, want %v", path, got, want)
		}
	}
}

func TestValuesMeanTheSameToArgoCD(t *testing.T) {
	automated, _ := load(t, "automated.app.json")
	manual, _ := load(t, "manual.app.json")
	hydrated, _ := load(t, "hydrated.app.json")
	refresh, _ := load(t, "automated.refresh.patch.json")
	kind, asked := refresh.IsRefreshRequested()
	status := automated.Status
	for meaning, holds := range map[string]bool{
		"refresh":         asked && kind == v1alpha1.RefreshTypeNormal,
		"skip":            hydrated.Annotations[common.AnnotationKeyAppSkipReconcile] == "true",
		"its own cluster": automated.Spec.Destination.Server == v1alpha1.KubernetesInternalAPIServerAddr,
		"out of sync":     status.Sync.Status == v1alpha1.SyncStatusCodeOutOfSync,
		"synced":          status.Resources[0].Status == v1alpha1.SyncStatusCodeSynced,
		"sync error":      status.Conditions[0].Type == v1alpha1.ApplicationConditionSyncError,
		"succeeded":       status.OperationState.Phase.Successful(),
		"failed":          manual.Status.OperationState.Phase.Failed(),
		"forced":          status.OperationState.Operation.Sync.SyncStrategy.Force(),
		"Helm":            manual.Status.SourceTypes[0] == v1alpha1.ApplicationSourceTypeHelm,
		"plugin":          manual.Status.SourceTypes[3] == v1alpha1.ApplicationSourceTypePlugin,
	} {
		if !holds {
			t.Errorf("Argo CD has another word for %q", meaning)
		}
	}
}

func TestSyncsAreFullAndCarryThePolicy(t *testing.T) {
	commit := strings.Repeat("b", 40)
	automated, _ := load(t, "automated.app.json")
	patch, _ := load(t, "automated.sync.patch.json")
	op, policy := patch.Operation, automated.Spec.SyncPolicy
	if op.DryRun() || len(op.Sync.Resources) > 0 || op.Sync.IsApplyStrategy() || op.Sync.SyncStrategy.Force() || op.InitiatedBy.Automated {
		t.Errorf("not a plain, full sync: %+v", op)
	}
	if op.Sync.Revision != commit || !op.Sync.Prune || !slices.Equal(op.Sync.SyncOptions, policy.SyncOptions) || op.Retry.Limit != policy.Retry.Limit {
		t.Errorf("%+v does not carry %+v", op, policy)
	}

	// With another number of revisions, Argo CD would ignore them all.
	manual, _ := load(t, "manual.app.json")
	patch, _ = load(t, "manual.sync.patch.json")
	if sync := patch.Operation.Sync; len(sync.Revisions) != len(manual.Spec.GetSources()) || sync.Revisions[1] != commit || sync.Prune {
		t.Errorf("%+v does not line up with the sources", sync)
	}
}
