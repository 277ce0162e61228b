package admission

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
	"backflow.dev/backflow/internal/applier/tools"
)

// observers cover every write in the scopes, and the creation of CommitRequests.
func observers(scopes []Scope, client registrationv1.WebhookClientConfig) []registrationv1.ValidatingWebhook {
	observer := func(name string, namespaces *metav1.LabelSelector, rules ...registrationv1.RuleWithOperations) registrationv1.ValidatingWebhook {
		return registrationv1.ValidatingWebhook{
			Name: name, ClientConfig: client, Rules: rules, NamespaceSelector: namespaces, AdmissionReviewVersions: []string{"v1"},
			FailurePolicy:  new(registrationv1.Ignore),
			SideEffects:    new(registrationv1.SideEffectClassNoneOnDryRun),
			TimeoutSeconds: new(int32(reviewTimeout / time.Second)),
			// The server converts a write in another version to the one that is watched.
			MatchPolicy: new(registrationv1.Equivalent),
		}
	}
	all := []registrationv1.ValidatingWebhook{
		observer("commitrequests.backflow.dev", nil, rule(v1alpha1.GroupVersion.WithResource("commitrequests"), registrationv1.Create)),
	}
	for i, a := range audiencesOf(scopes) {
		rules := a.rules(registrationv1.Create, registrationv1.Update, registrationv1.Delete)
		for j := range rules {
			rules[j].Resources = append(rules[j].Resources, rules[j].Resources[0]+"/scale")
		}
		all = append(all, observer(fmt.Sprintf("edits-%d.backflow.dev", i+1), a.selector(), rules...))
	}
	return all
}

// keepers cover the updates that appliers make in the scopes. The API server itself leaves out everybody else's.
func keepers(scopes []Scope, client registrationv1.WebhookClientConfig) (all []registrationv1.MutatingWebhook) {
	var signs []string
	for _, tool := range tools.All() {
		signs = append(signs, fmt.Sprintf("request.userInfo.username.endsWith(%q) || has(request.options.fieldManager) && request.options.fieldManager == %q",
			tool.Traits().Account, tool.Traits().Manager))
	}
	byApplier := `request.userInfo.username.startsWith("system:serviceaccount:") && (` + strings.Join(signs, " || ") + ")"
	for i, a := range audiencesOf(scopes) {
		all = append(all, registrationv1.MutatingWebhook{
			Name: fmt.Sprintf("keep-%d.backflow.dev", i+1), ClientConfig: client, AdmissionReviewVersions: []string{"v1"},
			Rules: a.rules(registrationv1.Update), NamespaceSelector: a.selector(),
			MatchConditions: []registrationv1.MatchCondition{
				{Name: "by-an-applier", Expression: byApplier},
				// Flux makes a dry run for each object in each run, and most change nothing.
				{Name: "changes-something", Expression: "object != oldObject"},
			},
			FailurePolicy:  new(registrationv1.Ignore),
			SideEffects:    new(registrationv1.SideEffectClassNone),
			TimeoutSeconds: new(int32(keepTimeout / time.Second)),
			MatchPolicy:    new(registrationv1.Equivalent),
			// Only after another webhook has rewritten a value, such as an image, may that be the one that was live.
			ReinvocationPolicy: new(registrationv1.IfNeededReinvocationPolicy),
		})
	}
	return all
}

// audience is the resources of one webhook. The server calls a
// webhook once, in one version, and has one namespace selector for it.
type audience struct {
	version string
	// namespaces are sorted, and none means all.
	namespaces []string
	resources  []schema.GroupVersionResource
}

// audiencesOf covers exactly the scopes, and gives the same result for any order of them.
func audiencesOf(scopes []Scope) (all []audience) {
	namespaces := map[schema.GroupVersionResource][]string{}
	for _, scope := range scopes {
		namespaces[scope.Resource] = append(namespaces[scope.Resource], scope.Namespace)
	}
	for _, r := range slices.SortedFunc(maps.Keys(namespaces), compareResources) {
		a := audience{version: r.Version}
		if names := namespaces[r]; !slices.Contains(names, "") {
			a.namespaces = slices.Compact(slices.Sorted(slices.Values(names)))
		}
		i, found := slices.BinarySearchFunc(all, a, compareAudiences)
		if !found {
			all = slices.Insert(all, i, a)
		}
		all[i].resources = append(all[i].resources, r)
	}
	return all
}

func compareResources(a, b schema.GroupVersionResource) int {
	return cmp.Compare(a.String(), b.String())
}

func compareAudiences(a, b audience) int {
	return cmp.Or(slices.Compare(a.namespaces, b.namespaces), cmp.Compare(a.version, b.version))
}

func (a audience) rules(operations ...registrationv1.OperationType) (rules []registrationv1.RuleWithOperations) {
	for _, r := range a.resources {
		rules = append(rules, rule(r, operations...))
	}
	return rules
}

func rule(r schema.GroupVersionResource, operations ...registrationv1.OperationType) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: operations,
		Rule:       registrationv1.Rule{APIGroups: []string{r.Group}, APIVersions: []string{r.Version}, Resources: []string{r.Resource}},
	}
}

func (a audience) selector() *metav1.LabelSelector {
	if len(a.namespaces) == 0 {
		return nil
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: a.namespaces},
	}}
}

// scopesOf returns those whose updates a webhook covers.
func scopesOf(selector *metav1.LabelSelector, rules []registrationv1.RuleWithOperations) (scopes []Scope) {
	namespaces := []string{""}
	for _, e := range cmp.Or(selector, &metav1.LabelSelector{}).MatchExpressions {
		if e.Key == corev1.LabelMetadataName && e.Operator == metav1.LabelSelectorOpIn {
			namespaces = e.Values
		}
	}
	for _, r := range rules {
		// A wildcard is somebody else's change, which is to be undone.
		resource := schema.GroupVersionResource{Group: r.APIGroups[0], Version: r.APIVersions[0], Resource: r.Resources[0]}
		if !slices.Contains(r.Operations, registrationv1.Update) || strings.Contains(resource.String(), "*") {
			continue
		}
		for _, namespace := range namespaces {
			scopes = append(scopes, Scope{Resource: resource, Namespace: namespace})
		}
	}
	return scopes
}
