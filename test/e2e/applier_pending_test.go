//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

// anUndoneEditOutlivesTheServersHistory leaves the journal as the only trace of an edit.
func anUndoneEditOutlivesTheServersHistory(s *shop) {
	s.Operator.Kill()
	operator, _ := s.RunWebhook("--log-level=debug")
	s.open(values{"a": "one"})
	s.WaitReviewed("ConfigMap/a", operator)
	seeded := s.Head()

	restore := s.FailGit()
	s.AsUser("alice").As("kubectl-edit").SetValue("a", "two")
	s.WaitJournal(scenario.Target, "alice")
	operator.Kill()
	s.rig.product.rerun(s, s.applier)
	s.waitLive(values{"a": "one"})
	s.Must(s.Cluster.Compact(s.T.Context()))

	restore()
	s.RunWebhook("--log-level=debug")
	s.converge(values{"a": "two"})
	s.expectCommits(seeded, "two")
	if author := s.RunGit("log", "-1", "--format=%an", "main"); author != "alice" {
		s.T.Errorf("the author of alice's edit is %s", author)
	}
}

const webDeployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: %s
`

// anOvertakenEditWaits has Flux deploy a release of the field that an unpushed edit changed.
func anOvertakenEditWaits(s *shop) {
	const file = "apps/shop/web.yaml"
	waitImage := func(want string) {
		s.T.Helper()
		waitControlled(s.Scenario, "Deployment/web", "{.spec.template.spec.containers[0].image}", want)
	}
	s.Commit(map[string]string{file: fmt.Sprintf(webDeployment, "web:1")})
	s.install(s.applier, s.with("GitRepository", "spec.interval", "1s"))
	waitImage("web:1")
	s.mirror(values{}, "collections: [{resources: [deployments.apps]}],")

	s.Must(s.Repo.SetHook("pre-receive", "exit 1"))
	s.As("kubectl-set").StrategicPatch("Deployment/web", "spec: {template: {spec: {containers: [{name: web, image: 'web:debug'}]}}}")
	s.WaitNotReady(scenario.Branch, "PushFailed")
	released := s.Commit(map[string]string{file: fmt.Sprintf(webDeployment, "web:2")})
	waitImage("web:2")
	s.Must(s.Repo.SetHook("pre-receive", ""))

	change := s.WaitPending("Conflict deployment/web")[0]
	if !slices.Equal(change.Fields, []string{"spec.template.spec.containers[name=web].image"}) {
		s.T.Errorf("the change has the fields %q", change.Fields)
	}
	s.Reconcile(scenario.Target)
	s.Eventually(s.checkApplied)
	s.expectCommits(released)
	waitImage("web:2")

	approve := func() {
		s.T.Helper()
		command := exec.CommandContext(s.T.Context(), os.Getenv("BACKFLOW_TEST_BINARY"),
			"approve", "--kubeconfig", s.Cluster.Kubeconfig, "-n", s.Namespace, change.ID)
		if out, err := command.CombinedOutput(); err != nil {
			s.T.Fatalf("backflow approve: %v\n%s", err, out)
		}
	}

	// An approval is not for a release that comes before its push.
	s.Patch(scenario.Branch, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Branch, v1alpha1.ReasonSuspended)
	approve()
	s.WaitPending("Unpushed deployment/web")
	released = s.Commit(map[string]string{file: fmt.Sprintf(webDeployment, "web:3")})
	waitImage("web:3")
	s.Patch(scenario.Branch, "spec: {suspend: false}")
	s.WaitPending("Conflict deployment/web")
	s.Eventually(s.checkApplied)
	s.expectCommits(released)

	approve()
	waitImage("web:debug")
	s.expectCommits(released, "web:debug")
	s.WaitPending()
}
