package applier_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
)

func TestConsent(t *testing.T) {
	for _, c := range []struct {
		annotation string
		asking     []string
		want       bool
	}{
		{"", []string{"flux-system"}, true},
		{"", []string{"shop"}, false},
		{"billing, shop ,", []string{"blog", "shop"}, true},
		{"shop-staging", []string{"shop"}, false},
		{"*", []string{"shop"}, false},
		{",", []string{""}, false},
		{"shop", nil, false},
	} {
		allowed := applier.Allowed(&metav1.ObjectMeta{
			Namespace: "flux-system", Annotations: map[string]string{v1alpha1.AllowedNamespacesAnnotation: c.annotation},
		})
		if got := applier.Consents(allowed, c.asking); got != c.want || !slices.Contains(allowed, "flux-system") {
			t.Errorf("%q allows %q; its consent to %q is %t", c.annotation, allowed, c.asking, got)
		}
	}
}
