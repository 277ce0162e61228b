package operator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

// terminal is a user who reads the warnings of each write.
type terminal struct {
	*scenario.Scenario
	warnings []string
}

func newTerminal(s *scenario.Scenario, user string) *terminal {
	t, config := &terminal{}, s.ConfigOf(user)
	config.WarningHandlerWithContext = t
	t.Scenario = s.With(config)
	return t
}

func (t *terminal) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	t.warnings = append(t.warnings, text)
}

// expect wants the writes since the last call to have had one warning with the words, or with no words none.
func (t *terminal) expect(what string, words ...string) string {
	t.T.Helper()
	got := strings.Join(t.warnings, "\n")
	if len(t.warnings) != min(len(words), 1) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(got, word) }) {
		t.T.Errorf("%s had the warnings %q, want %q", what, t.warnings, words)
	}
	t.warnings = nil
	return got
}

func (t *terminal) scale(name string, replicas int32) {
	t.T.Helper()
	t.Must(t.Client.SubResource("scale").Update(t.T.Context(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: name}},
		client.WithSubResourceBody(&autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: replicas}})))
}

// follow runs the command that a warning gives.
func follow(s *scenario.Scenario, warning string) {
	s.T.Helper()
	newShell(s).run(0, strings.Split(warning, "`")[1])
}

func waitOutcome(s *scenario.Scenario, name, reason string, words ...string) {
	s.T.Helper()
	s.Eventually(func() error {
		if !slices.ContainsFunc(s.Events(), func(e corev1.Event) bool {
			return e.InvolvedObject.Kind+"/"+e.InvolvedObject.Name == name && e.Reason == reason &&
				!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.Message, word) })
		}) {
			return fmt.Errorf("%s has no Event %s with %q", name, reason, words)
		}
		return nil
	})
}

func TestAnAuthorHearsWhatBecomesOfAnEdit(t *testing.T) {
	s := private(t)
	const leaked = "hunter2"
	const helmMarks = "annotations: {meta.helm.sh/release-name: db, meta.helm.sh/release-namespace: data}"
	s.Create(deployment)
	s.As("helm").Create("%s", strings.Replace(deployment, "  name: web\n", "  name: chart\n  "+helmMarks+"\n", 1))
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		s.ConfigMap(name, "one")
	}
	service := s.NewService()
	args := []string{"--leader-elect", "--webhook-url", service.URL}
	leader, _ := s.RunWebhook(args...)
	s.Mirror("", "{"+withDeployments+", prune: {mode: Confirm, delay: 0s, maxPercent: 100}}")
	standby, address := s.RunWebhook(args...)
	service.Route(address)
	s.WaitReviewed("ConfigMap/a", standby)
	s.WaitReviewed("Deployment/web", standby)
	alice, robot := newTerminal(s, "alice"), newTerminal(s, "system:serviceaccount:apps:reloader")
	retarget := func(spec string) {
		s.Patch(scenario.Target, "spec: %s", spec)
		s.WaitReady(scenario.Target)
	}

	alice.SetValue("a", "two")
	alice.ConfigMap("new", "one")
	alice.scale("web", 3)
	alice.StrategicPatch("Deployment/web", "spec: {template: {spec: {containers: [{name: web, env: [{name: TOKEN_TTL, value: 1h}]}]}}}")
	alice.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: own, annotations: {%s: 'true'}}, data: {password: %s}}", v1alpha1.IgnoreAnnotation, leaked)
	alice.Delete("ConfigMap/own")
	alice.As("helm").StrategicPatch("Deployment/chart", "spec: {replicas: 3}")
	alice.expect("ordinary edits")
	robot.Delete("ConfigMap/e")
	robot.expect("a controller's deletion")
	s.WaitFile(s.Path("deployments.apps", "web"), "TOKEN_TTL")
	waitOutcome(s, "Deployment/web", "Committed", s.Head())

	alice.Patch("ConfigMap/a", "data: {password: %s}", leaked)
	warning := alice.expect("a password", "configmap/a", "data.password", "backflow approve")
	waitOutcome(s, "ConfigMap/a", "Waiting", "PossibleSecret")
	if told := fmt.Sprint(warning, s.Events()); strings.Contains(told, leaked) {
		t.Errorf("the password is in %s", told)
	}
	s.WaitPending("PossibleSecret configmap/a")
	follow(s, warning)
	s.WaitFile(s.Path("configmaps", "a"), leaked)
	alice.SetValue("a", "three")
	alice.expect("an edit beside a password that Git has")

	alice.scale("chart", 5)
	alice.expect("an edit of Helm's object", "deployment/chart", "Helm release data/db", "where its manifest is")
	waitOutcome(s, "Deployment/chart", "NotMirrored")

	alice.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}}")
	alice.expect("a copy of Flux's object", "labels or annotations of Kustomization flux/apps", "if it is a copy")
	waitOutcome(s, "ConfigMap/copy", "NotMirrored", "if it is a copy")

	alice.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: scratch}, data: {password: %s}}", leaked)
	alice.expect("a new object with a password", "backflow approve")
	s.WaitPending("PossibleSecret configmap/scratch")
	newShell(s).run(0, "backflow discard -n NS configmap/scratch")
	alice.Delete("ConfigMap/scratch")
	alice.expect("a deletion of what Git never had", "if it was ever committed, configmap/scratch")

	alice.Delete("ConfigMap/b")
	warning = alice.expect("a deletion under Confirm", "configmap/b stays in Git", "backflow approve")
	s.WaitPending("Removal configmap/b")
	follow(s, warning)
	s.WaitGone(s.Path("configmaps", "b"))

	retarget("{prune: {mode: Never}}")
	alice.Delete("ConfigMap/c")
	alice.expect("a deletion under Never", "never prunes")

	retarget("{prune: {mode: OnEvent, delay: 1h}}")
	alice.Delete("ConfigMap/d")
	follow(s, alice.expect("a deletion under OnEvent", "will be removed from Git in 1h", "backflow discard"))

	restore := s.FailGit()
	s.Reconcile(scenario.Branch)
	s.WaitNotReady(scenario.Target)
	alice.SetValue("a", "four")
	alice.expect("an edit while Git fails", "cannot push", "backflow status")
	restore()
	s.WaitValue("a", "four")

	s.Patch(scenario.Branch, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Target, "suspend")
	alice.SetValue("a", "paused")
	alice.expect("an edit under a suspended branch", "has a branch that is suspended")
	s.Patch(scenario.Branch, "spec: {suspend: false}")
	s.WaitValue("a", "paused")

	s.Patch(scenario.Target, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Target, v1alpha1.ReasonSuspended)
	alice.scale("web", 4)
	alice.expect("an edit under a suspended target", "suspended", "deployment/web")
	retarget("{suspend: false}")

	s.Commit(map[string]string{"apps/shop/kustomization.yaml": "resources: [missing.yaml]\n"})
	s.Reconcile(scenario.Branch)
	s.Reconcile(scenario.Target)
	s.WaitCondition(scenario.Target, v1alpha1.ConditionStalled, metav1.ConditionTrue)
	alice.SetValue("a", "five")
	alice.expect("an edit under a stalled target", "is stalled", "backflow status")
	waitOutcome(s, "ConfigMap/a", "NotMirrored", "dropped")

	s.Delete(scenario.Branch)
	s.Eventually(func() error {
		alice.warnings = nil
		if alice.Patch("ConfigMap/a", "data: {value: v%s}", alice.Get("ConfigMap/a").GetResourceVersion()); !strings.Contains(fmt.Sprint(alice.warnings), "has stopped") {
			return fmt.Errorf("without a branch, the warnings are %q", alice.warnings)
		}
		return nil
	})
	alice.warnings = nil

	t.Log("A write goes through while the leader hangs")
	s.Must(leader.Signal(syscall.SIGSTOP))
	alice.SetValue("a", "six")
	alice.expect("an edit while the leader hangs")
}

func TestEditsAreKeptOnlyWhereThereIsAnApplier(t *testing.T) {
	s := private(t)
	s.RunWebhook()
	s.Mirror("", "")
	waitKept := func(want ...string) {
		t.Helper()
		s.Eventually(func() error {
			var (
				config registrationv1.MutatingWebhookConfiguration
				got    []string
			)
			err := client.IgnoreNotFound(s.Client.Get(t.Context(), client.ObjectKey{Name: "backflow-webhook"}, &config))
			for _, w := range config.Webhooks {
				got = append(got, fmt.Sprint(w.Rules[0].Operations, w.Rules[0].Resources, w.NamespaceSelector.MatchExpressions[0].Values, *w.FailurePolicy))
			}
			if !slices.Equal(got, want) {
				err = errors.Join(err, fmt.Errorf("the webhooks are %q, want %q", got, want))
			}
			return err
		})
	}
	waitKept()
	s.Patch(scenario.Target, "spec: {applier: {kind: Kustomization, name: shop}}")
	waitKept("[UPDATE] [configmaps] [" + s.Namespace + "]Ignore")
	s.Patch(scenario.Target, "spec: {applier: {keepEdits: false}}")
	waitKept()
}
