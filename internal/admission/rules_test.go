package admission

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWebhooksCoverJustTheScopes(t *testing.T) {
	scope := func(version, resource, namespace string) Scope {
		return Scope{Resource: schema.GroupVersionResource{Group: "g", Version: version, Resource: resource}, Namespace: namespace}
	}
	all := observers([]Scope{
		scope("v1", "bolts", "shop"), scope("v1", "nuts", "shop"), scope("v1", "nuts", "shop"), scope("v2", "nuts", "shop"),
		scope("v1", "nails", "shop"), scope("v1", "nails", "bank"), scope("v1", "pins", "shop"), scope("v1", "pins", ""),
	}, registrationv1.WebhookClientConfig{})
	var got []string
	for _, w := range all {
		for _, r := range w.Rules {
			got = append(got, fmt.Sprintf("%s %s %s %s", w.Name, r.APIVersions, r.Resources, metav1.FormatLabelSelector(w.NamespaceSelector)))
		}
	}
	if diff := cmp.Diff([]string{
		"commitrequests.backflow.dev [v1alpha1] [commitrequests] <none>",
		"edits-1.backflow.dev [v1] [pins pins/scale] <none>",
		"edits-2.backflow.dev [v1] [nails nails/scale] kubernetes.io/metadata.name in (bank,shop)",
		"edits-3.backflow.dev [v1] [bolts bolts/scale] kubernetes.io/metadata.name in (shop)",
		"edits-3.backflow.dev [v1] [nuts nuts/scale] kubernetes.io/metadata.name in (shop)",
		"edits-4.backflow.dev [v2] [nuts nuts/scale] kubernetes.io/metadata.name in (shop)",
	}, got); diff != "" {
		t.Errorf("rules (-want +got):\n%s", diff)
	}
	var inherited []Scope
	for _, w := range all {
		inherited = append(inherited, scopesOf(w.NamespaceSelector, w.Rules)...)
	}
	if diff := cmp.Diff(all, observers(inherited, registrationv1.WebhookClientConfig{})); diff != "" {
		t.Errorf("what a new leader inherits (-want +got):\n%s", diff)
	}
}
