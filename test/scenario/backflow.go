package scenario

import (
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/api/v1alpha1"
)

// The objects that Mirror creates.
const (
	Branch = "GitBranch/main"
	Target = "GitTarget/shop"
)

// CreateBranch creates a GitBranch for the repository, with a window of 0s.
// The spec, in YAML, replaces those fields and adds others.
func (s *Scenario) CreateBranch(name, spec string, args ...any) {
	s.T.Helper()
	s.createWithSpec("GitBranch/"+name, fmt.Sprintf("{url: %q, commit: {window: 0s}}", s.Repo.URL), fmt.Sprintf(spec, args...))
}

// CreateTarget creates a GitTarget that mirrors ConfigMaps into apps/shop of
// the GitBranch main, and whose deletions need neither time nor approval. The spec, in
// YAML, replaces those fields and adds others: with "prune: {}", deletions are as by default.
func (s *Scenario) CreateTarget(name, spec string, args ...any) {
	s.T.Helper()
	s.createWithSpec("GitTarget/"+name,
		"{gitBranchRef: {name: main}, path: apps/shop, collections: [{resources: [configmaps]}], prune: {mode: OnEvent, delay: 0s, maxPercent: 100}}",
		fmt.Sprintf(spec, args...))
}

func (s *Scenario) createWithSpec(name string, layers ...string) {
	s.T.Helper()
	spec := map[string]any{}
	for _, layer := range layers {
		var fields map[string]any
		s.Must(yaml.Unmarshal([]byte(layer), &fields))
		maps.Copy(spec, fields)
	}
	obj := s.Ref(name)
	obj.Object["spec"] = spec
	s.Must(s.Client.Create(s.T.Context(), obj))
}

// Mirror creates [Branch] and [Target], and waits until they are ready.
func (s *Scenario) Mirror(branchSpec, targetSpec string) {
	s.T.Helper()
	s.CreateBranch("main", "%s", branchSpec)
	s.CreateTarget("shop", "%s", targetSpec)
	s.WaitReady(Target)
}

// Status returns the status of a GitTarget, or the shared part of that of a GitBranch.
func (s *Scenario) Status(name string) (status v1alpha1.GitTargetStatus, generation int64) {
	s.T.Helper()
	obj := s.Ref(name)
	s.Must(s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(obj), obj))
	fields, _ := obj.Object["status"].(map[string]any)
	s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status))
	return status, obj.GetGeneration()
}

// WaitStatus waits until a status that describes the current spec passes the test.
func (s *Scenario) WaitStatus(name string, test func(v1alpha1.GitTargetStatus) bool) v1alpha1.GitTargetStatus {
	s.T.Helper()
	var status v1alpha1.GitTargetStatus
	s.Eventually(func() error {
		var generation int64
		if status, generation = s.Status(name); status.ObservedGeneration == generation && test(status) {
			return nil
		}
		text, _ := yaml.Marshal(status)
		return fmt.Errorf("%s at generation %d has the status\n%s", name, generation, text)
	})
	return status
}

// WaitSet is WaitStatus for a GitTargetSet.
func (s *Scenario) WaitSet(name string, test func(v1alpha1.GitTargetSetStatus) bool) v1alpha1.GitTargetSetStatus {
	s.T.Helper()
	var set v1alpha1.GitTargetSet
	s.Eventually(func() error {
		set = v1alpha1.GitTargetSet{}
		if s.Must(s.Client.Get(s.T.Context(), client.ObjectKey{Name: name}, &set)); set.Status.ObservedGeneration == set.Generation && test(set.Status) {
			return nil
		}
		text, _ := yaml.Marshal(set.Status)
		return fmt.Errorf("the set %s at generation %d has the status\n%s", name, set.Generation, text)
	})
	return set.Status
}

// WaitCondition waits for a condition whose "reason: message" contains each of the words.
func (s *Scenario) WaitCondition(name, conditionType string, want metav1.ConditionStatus, words ...string) metav1.Condition {
	s.T.Helper()
	status := s.WaitStatus(name, func(status v1alpha1.GitTargetStatus) bool {
		c := meta.FindStatusCondition(status.Conditions, conditionType)
		return c != nil && c.Status == want && containsAll(c.Reason+": "+c.Message, words)
	})
	return *meta.FindStatusCondition(status.Conditions, conditionType)
}

// WaitReady waits for Ready to be True.
func (s *Scenario) WaitReady(name string) {
	s.T.Helper()
	s.WaitCondition(name, v1alpha1.ConditionReady, metav1.ConditionTrue)
}

// WaitNotReady waits for Ready to be False, with each of the words.
func (s *Scenario) WaitNotReady(name string, words ...string) {
	s.T.Helper()
	s.WaitCondition(name, v1alpha1.ConditionReady, metav1.ConditionFalse, words...)
}

// Reconcile makes a reconcile request, and waits for the answer.
func (s *Scenario) Reconcile(name string) {
	s.T.Helper()
	token := rand.String(8)
	s.Patch(name, "metadata: {annotations: {%q: %q}}", v1alpha1.ReconcileAnnotation, token)
	s.WaitStatus(name, func(status v1alpha1.GitTargetStatus) bool { return status.LastHandledReconcileAt == token })
}

// Events returns those of the namespace.
func (s *Scenario) Events() []corev1.Event {
	s.T.Helper()
	var events corev1.EventList
	s.Must(s.Client.List(s.T.Context(), &events, client.InNamespace(s.Namespace)))
	return events.Items
}

// WaitEvent waits for an Event whose "reason: message" contains each of the words.
func (s *Scenario) WaitEvent(words ...string) {
	s.T.Helper()
	s.Eventually(func() error {
		var seen []string
		for _, event := range s.Events() {
			if seen = append(seen, event.Reason+": "+event.Message); containsAll(seen[len(seen)-1], words) {
				return nil
			}
		}
		return fmt.Errorf("no Event has %q among %q", words, seen)
	})
}

// Metric sums the operator's series of this namespace that have the labels,
// given as names and values. There must be one.
func (s *Scenario) Metric(name string, labelPairs ...string) float64 {
	s.T.Helper()
	labels := map[string]string{"namespace": s.Namespace}
	for i := 0; i < len(labelPairs); i += 2 {
		labels[labelPairs[i]] = labelPairs[i+1]
	}
	value, found, err := s.Operator.Metric(s.T.Context(), name, labels)
	s.Must(err)
	if !found {
		s.T.Fatalf("there is no series %s%v", name, labels)
	}
	return value
}

func containsAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}
