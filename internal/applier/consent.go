package applier

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
)

// Allowed returns the namespaces whose targets may drive an applier: its own,
// and those that its annotation names. There is no wildcard.
func Allowed(o metav1.Object) []string {
	allowed := []string{o.GetNamespace()}
	for name := range strings.SplitSeq(o.GetAnnotations()[v1alpha1.AllowedNamespacesAnnotation], ",") {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(allowed, name) {
			allowed = append(allowed, name)
		}
	}
	return allowed
}

// Consents reports whether at least one of the namespaces is allowed.
func Consents(allowed, namespaces []string) bool {
	return slices.ContainsFunc(namespaces, func(name string) bool { return slices.Contains(allowed, name) })
}
