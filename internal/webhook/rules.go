package webhook

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/author"
)

const (
	requestsWebhook = "commitrequests.backflow.dev"
	scale           = "/scale"
)

// audience is what the rules of one webhook must share. The server calls a
// webhook once, in one version, and has one namespace selector for it.
type audience struct {
	version string
	// namespaces are sorted and joined by spaces. None means all.
	namespaces string
}

// webhooks covers exactly the scopes, and the creation of CommitRequests.
func webhooks(scopes []author.Scope, client registrationv1.WebhookClientConfig) []registrationv1.ValidatingWebhook {
	namespaces := map[schema.GroupVersionResource][]string{}
	for _, scope := range scopes {
		namespaces[scope.Resource] = append(namespaces[scope.Resource], scope.Namespace)
	}
	rules := map[audience][]registrationv1.RuleWithOperations{}
	for _, r := range slices.SortedFunc(maps.Keys(namespaces), compareResources) {
		a := audience{version: r.Version}
		if names := namespaces[r]; !slices.Contains(names, "") {
			a.namespaces = strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " ")
		}
		rules[a] = append(rules[a], rule(r.GroupVersion(), []string{r.Resource, r.Resource + scale},
			registrationv1.Create, registrationv1.Update, registrationv1.Delete))
	}
	all := []registrationv1.ValidatingWebhook{
		observer(requestsWebhook, client, nil, rule(v1alpha1.GroupVersion, []string{"commitrequests"}, registrationv1.Create)),
	}
	for i, a := range slices.SortedFunc(maps.Keys(rules), compareAudiences) {
		all = append(all, observer(fmt.Sprintf("edits-%d.backflow.dev", i+1), client, strings.Fields(a.namespaces), rules[a]...))
	}
	return all
}

func compareResources(a, b schema.GroupVersionResource) int {
	return cmp.Compare(a.String(), b.String())
}

func compareAudiences(a, b audience) int {
	return cmp.Or(cmp.Compare(a.namespaces, b.namespaces), cmp.Compare(a.version, b.version))
}

func rule(gv schema.GroupVersion, resources []string, operations ...registrationv1.OperationType) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: operations,
		Rule:       registrationv1.Rule{APIGroups: []string{gv.Group}, APIVersions: []string{gv.Version}, Resources: resources},
	}
}

func observer(
	name string, client registrationv1.WebhookClientConfig, namespaces []string, rules ...registrationv1.RuleWithOperations,
) registrationv1.ValidatingWebhook {
	w := registrationv1.ValidatingWebhook{
		Name: name, ClientConfig: client, Rules: rules, AdmissionReviewVersions: []string{"v1"},
		FailurePolicy:  new(registrationv1.Ignore),
		SideEffects:    new(registrationv1.SideEffectClassNoneOnDryRun),
		TimeoutSeconds: new(int32(reviewTimeout / time.Second)),
		// The server converts a write in another version to the one that is watched.
		MatchPolicy: new(registrationv1.Equivalent),
	}
	if len(namespaces) > 0 {
		w.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces},
		}}
	}
	return w
}

// scopesOf is the inverse of webhooks.
func scopesOf(all []registrationv1.ValidatingWebhook) (scopes []author.Scope) {
	for _, w := range all {
		namespaces := []string{""}
		for _, e := range cmp.Or(w.NamespaceSelector, &metav1.LabelSelector{}).MatchExpressions {
			if e.Key == corev1.LabelMetadataName && e.Operator == metav1.LabelSelectorOpIn {
				namespaces = e.Values
			}
		}
		for _, r := range w.Rules {
			if len(r.Resources) != 2 || r.Resources[1] != r.Resources[0]+scale {
				continue
			}
			resource := schema.GroupVersionResource{Group: r.APIGroups[0], Version: r.APIVersions[0], Resource: r.Resources[0]}
			for _, namespace := range namespaces {
				scopes = append(scopes, author.Scope{Resource: resource, Namespace: namespace})
			}
		}
	}
	return scopes
}
