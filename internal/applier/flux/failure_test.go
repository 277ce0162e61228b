package flux

import (
	"strings"
	"testing"
	"unicode/utf8"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/applier"
)

func TestRunFailure(t *testing.T) {
	for change, want := range map[string]string{
		"start": "",
		"fail DependencyNotReady dependency 'shop/db' revision is not up to date":    "",
		"fail HealthCheckCanceled New reconciliation triggered":                      "",
		"fail ArtifactFailed Source is not ready: artifact digest changed":           "",
		"fail ArtifactFailed Source artifact not found":                              "",
		`fail ArtifactFailed GitRepository.source.toolkit.fluxcd.io "web" not found`: "",
		"fail DependencyNotReady dependency 'shop/db' not found: gone":               "DependencyNotReady: dependency 'shop/db' not found: gone",
		"fail ArtifactFailed path not found: stat /tmp/kustomization-817/apps: no":   "ArtifactFailed: path not found: stat ./apps: no",
		"fail HealthCheckFailed health check failed after 1m0.003s: timeout":         "HealthCheckFailed: health check failed: timeout",
		"fail BuildFailed cloning 'https://bot:p@ss@git.example/base'":               "BuildFailed: cloning 'https://git.example/base'",
	} {
		v := settled()
		play(v, change)
		if got := strings.TrimPrefix(v.runFailure(), "Kustomization shop/web: "); got != want {
			t.Errorf("%s: got %q, want %q", change, got, want)
		}
	}
}

func TestAFailureNeverQuotesASecret(t *testing.T) {
	for _, spec := range []kustomizev1.KustomizationSpec{
		{Decryption: &kustomizev1.Decryption{Provider: "sops"}},
		{PostBuild: &kustomizev1.PostBuild{SubstituteFrom: []kustomizev1.SubstituteReference{{Kind: "Secret", Name: "vars"}}}},
	} {
		v := settled()
		v.kustomization.Spec = spec
		play(v, `fail ReconciliationFailed Invalid value: "hunter2"`)
		if got := v.runFailure(); strings.Contains(got, "hunter2") || !strings.Contains(got, "ReconciliationFailed") {
			t.Errorf("got %q", got)
		}
	}
}

func TestAFailedFetchStaysThroughARetry(t *testing.T) {
	v := settled()
	play(v, "source False")
	failure := v.fetchFailure()
	play(v, "source Unknown")
	if got := v.fetchFailure(); got != "" {
		t.Errorf("a fetch under way is the failure %q", got)
	}
	v.source.Status.Conditions = append(v.source.Status.Conditions, metav1.Condition{Type: "FetchFailed", Status: "True", Reason: "GitOperationFailed", Message: "no route"})
	if got := v.fetchFailure(); got != failure || got == "" {
		t.Errorf("the failure went from %q to %q", failure, got)
	}
}

func TestALongMessageIsCut(t *testing.T) {
	if got := quote("x" + strings.Repeat("é", 10000)); len(got) > applier.MaxQuote+3 || !utf8.ValidString(got) {
		t.Errorf("got %d bytes that end in %q", len(got), got[len(got)-8:])
	}
}
