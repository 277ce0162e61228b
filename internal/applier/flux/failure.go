package flux

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/applier"
)

// These differ between two runs that fail for one cause.
var (
	workFolder = regexp.MustCompile(`[^\s'"]*/kustomization-\d+`)
	elapsed    = regexp.MustCompile(` after (?:[\d.]+(?:h|ms|m|s|µs|ns))+`)
)

// quote makes one of Flux's messages safe to show, and the same for each retry.
func quote(message string) string {
	return applier.Quote(elapsed.ReplaceAllLiteralString(workFolder.ReplaceAllLiteralString(message, "."), ""))
}

// fetchFailure is why the source's last fetch failed, or empty.
func (v view) fetchFailure() string {
	if v.source == nil {
		return ""
	}
	// FetchFailed stays through a retry, while Ready may not.
	c := apimeta.FindStatusCondition(v.source.Status.Conditions, sourcev1.FetchFailedCondition)
	if c == nil || c.Status != metav1.ConditionTrue {
		if c = new(ready(v.source.Status.Conditions)); c.Status != metav1.ConditionFalse {
			return ""
		}
	}
	return fmt.Sprintf("%s: %s: %s", nameOf(v.source), c.Reason, quote(c.Message))
}

// runFailure is why the Kustomization's last run failed, or empty.
func (v view) runFailure() string {
	c := ready(v.kustomization.Status.Conditions)
	if c.Status != metav1.ConditionFalse || postponed(c) {
		return ""
	}
	return v.describe(c)
}

// postponed reports whether Ready is false only because Flux waits for its
// turn, and will run again by itself.
func postponed(c metav1.Condition) bool {
	switch c.Reason {
	case meta.HealthCheckCanceledReason:
		return true
	case meta.DependencyNotReadyReason:
		return !strings.Contains(c.Message, "not found")
	case meta.ArtifactFailedReason:
		// A source that is missing or failing is reported in its own right.
		return strings.Contains(c.Message, "artifact not found") || strings.Contains(c.Message, "artifact digest changed") ||
			strings.HasSuffix(c.Message, `" not found`)
	}
	return false
}

// describe words the Kustomization's Ready condition.
func (v view) describe(c metav1.Condition) string {
	message := quote(c.Message)
	beforeBuild := c.Reason == meta.ArtifactFailedReason || c.Reason == meta.DependencyNotReadyReason
	switch {
	case !beforeBuild && handlesSecrets(&v.kustomization.Spec):
		message = "see its Ready condition, which is not repeated here because it may quote a Secret"
	case strings.Contains(c.Message, "path not found") && v.source != nil && (v.source.Spec.Ignore != nil || len(v.source.Spec.SparseCheckout) > 0):
		message += "; check that spec.ignore and spec.sparseCheckout of " + nameOf(v.source) + " keep the path"
	}
	return fmt.Sprintf("%s: %s: %s", v.name(), c.Reason, message)
}

func handlesSecrets(spec *kustomizev1.KustomizationSpec) bool {
	return spec.Decryption != nil || spec.PostBuild != nil && slices.ContainsFunc(spec.PostBuild.SubstituteFrom, isSecret)
}
