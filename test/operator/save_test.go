package operator_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

const longWindow = "commit: {window: 1h, maxWait: 1h}"

// save runs the command as the user of a kubeconfig, and returns what it printed and its exit code.
func save(s *scenario.Scenario, kubeconfig string, args ...string) (string, int) {
	cmd := exec.CommandContext(s.T.Context(), os.Getenv("BACKFLOW_TEST_BINARY"),
		append([]string{"save", "--kubeconfig", kubeconfig, "-n", s.Namespace}, args...)...)
	out, _ := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), cmd.ProcessState.ExitCode()
}

func TestSave(t *testing.T) {
	s := shared(t)
	s.ConfigMap("a", "one")
	s.Mirror(longWindow, "")
	before := s.Head()

	s.SetValue("a", "two")
	out, code := save(s, s.Cluster.Kubeconfig, "-m", "Prepare for the sale")
	equal(t, "output", out, "Pushed commit "+s.Head())
	equal(t, "exit code", code, 0)
	equal(t, "subjects", s.Subjects(before), []string{"Prepare for the sale"})

	if out, code := save(s, s.Cluster.Kubeconfig, "-m", "Again"); code != 0 || !strings.Contains(out, "No edit") {
		t.Errorf("with nothing to save: %d, %q", code, out)
	}
	if out, code := save(s, s.Cluster.Kubeconfig, "-m", "Lost", "nowhere"); code != 1 || !strings.Contains(out, "nowhere does not exist") {
		t.Errorf("with no such target: %d, %q", code, out)
	}

	var requests v1alpha1.CommitRequestList
	s.Must(s.Client.List(t.Context(), &requests, client.InNamespace(s.Namespace)))
	equal(t, "requests", len(requests.Items), 3)
	old := &requests.Items[0]
	changed := old.DeepCopy()
	changed.Spec.Message = "Something else"
	if err := s.Client.Update(t.Context(), changed); !apierrors.IsInvalid(err) {
		t.Errorf("changing a request gave %v", err)
	}
	for i := range old.Status.Conditions {
		old.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
	}
	s.Must(s.Client.Status().Update(t.Context(), old))
	s.Patch("backflow.dev/v1alpha1 CommitRequest/"+old.Name, "metadata: {labels: {look: again}}")
	s.Eventually(func() error {
		s.Must(s.Client.List(t.Context(), &requests, client.InNamespace(s.Namespace)))
		if len(requests.Items) != 2 {
			return os.ErrExist
		}
		return nil
	})
}

func TestARequestThatCommitsNothingSaysWhy(t *testing.T) {
	s := shared(t)
	request := func(name, target string) string {
		s.Create("{apiVersion: backflow.dev/v1alpha1, kind: CommitRequest, metadata: {name: %s}, spec: {gitTargetRef: {name: %s}}}", name, target)
		return "backflow.dev/v1alpha1 CommitRequest/" + name
	}
	s.ConfigMap("a", "one")
	s.Mirror(longWindow, "")
	s.CreateTarget("astray", "gitBranchRef: {name: typo}")
	s.WaitNotReady(request("missing", "nowhere"), "GitTargetNotFound")
	s.WaitNotReady(request("stalled", "astray"), "GitTargetNotReady", "typo")
	s.WaitCondition(request("idle", "shop"), v1alpha1.ConditionReady, metav1.ConditionTrue, "NothingToSave")

	s.Patch(scenario.Target, "spec: {fidelity: {holdTimeout: 1s}}")
	s.WaitReady(scenario.Target)
	s.FailGit()
	s.SetValue("a", "two")
	waitRetained(s)
	s.WaitNotReady(request("outage", "shop"), "TimedOut")
}

func TestASaveTakesOnlyTheCallersEdits(t *testing.T) {
	s := private(t)
	s.ConfigMap("a", "one")
	s.ConfigMap("b", "one")
	s.CreateBranch("main", longWindow)
	s.CreateTarget("shop", "")
	s.Create("{apiVersion: backflow.dev/v1alpha1, kind: CommitRequest, metadata: {name: unseen}, spec: {gitTargetRef: {name: shop}}}")
	operator, _ := s.RunWebhook()
	s.WaitNotReady("backflow.dev/v1alpha1 CommitRequest/unseen", v1alpha1.ReasonUnknownRequester)
	s.WaitReady(scenario.Target)
	s.WaitReviewed("ConfigMap/a", operator)
	config, err := s.Cluster.User("alice", "system:masters")
	s.Must(err)
	alices, err := s.Cluster.WriteKubeconfig(config)
	s.Must(err)
	before := s.Head()

	s.AsUser("bob").SetValue("b", "two")
	s.Eventually(func() error {
		if s.Total("backflow_attributions_total", map[string]string{"outcome": "named"}, operator) == 0 {
			return errors.New("the edit has not been seen")
		}
		return nil
	})
	if out, code := save(s, alices, "-m", "Not mine"); code != 0 || !strings.Contains(out, "No edit of yours") {
		t.Errorf("with only another user's edit waiting: %d, %q", code, out)
	}
	equal(t, "the head", s.Head(), before)

	s.AsUser("alice").SetValue("a", "two")
	out, code := save(s, alices, "-m", "Prepare for the sale")
	equal(t, "output", out, "Pushed commit "+s.Head())
	equal(t, "exit code", code, 0)
	equal(t, "authors", s.RunGit("log", "--format=%an", before+"..main"), "alice\nbob")
	equal(t, "the commit with a message", s.RunGit("log", "--format=%an: %s", "--name-only", "--grep=sale", "--grep=mine", before+"..main"),
		"alice: Prepare for the sale\n\n"+s.Path("configmaps", "a"))
}

func TestASaveThatACrashCutsShortStillEnds(t *testing.T) {
	s := private(t)
	operator := s.RunOperator()
	s.ConfigMap("a", "one")
	s.Mirror(longWindow, "")
	restore := s.FailGit()
	s.SetValue("a", "two")
	const request = "backflow.dev/v1alpha1 CommitRequest/why"
	s.Create("{apiVersion: backflow.dev/v1alpha1, kind: CommitRequest, metadata: {name: why}, spec: {gitTargetRef: {name: shop}, message: Why}}")
	s.WaitCondition(request, v1alpha1.ConditionReconciling, metav1.ConditionTrue)

	operator.Kill()
	restore()
	s.RunOperator()
	s.WaitNotReady(request, v1alpha1.ReasonInterrupted)
	s.WaitValue("a", "two")
}
