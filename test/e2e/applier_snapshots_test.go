//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"
	"strings"

	"backflow.dev/backflow/test/scenario"
)

// aRevertedAdditionIsDrift relies on Argo CD removing only the fields that it has applied.
func aRevertedAdditionIsDrift(s *shop) {
	s.openWorkloads(defaultPrune, map[string]string{})
	s.As("kubectl-set").StrategicPatch("Deployment/web", "spec: {template: {spec: {containers: [{name: web, env: [{name: DEBUG, value: '1'}]}]}}}")
	s.WaitFile("apps/shop/web.yaml", "DEBUG")
	s.Eventually(s.checkApplied)

	reverted := s.Commit(map[string]string{"apps/shop/web.yaml": fmt.Sprintf(webDeployment, "web:1")})
	s.Reconcile(scenario.Target)
	s.Eventually(s.checkApplied)
	s.Reconcile(scenario.Target) // in place of a bookmark, which this etcd is too old to bring about
	s.WaitPending("Drift deployment/web")
	s.WaitEvent("Waiting", "kubectl edit", "DEBUG")
	s.Reconcile(scenario.Target)
	s.As("kubectl-set").StrategicPatch("Deployment/web", "spec: {template: {spec: {containers: [{name: web, env: null}]}}}")
	s.WaitPending()
	s.expectCommits(reverted)
}

// The document has no replicas, so the applier never comes to own them, and does not set them back.
func aRevertedScaleIsDrift(s *shop) {
	s.Commit(map[string]string{"apps/shop/web.yaml": fmt.Sprintf(webDeployment, "web:1")})
	s.install(s.applier)
	s.waitImage("web:1")
	s.mirror(values{}, "collections: [{resources: [deployments.apps]}],")
	s.run("kubectl", "", "scale", "deployment", "web", "--replicas=4")
	s.WaitFile("apps/shop/web.yaml", "replicas: 4")
	s.Eventually(s.checkApplied)

	reverted := s.Commit(map[string]string{"apps/shop/web.yaml": fmt.Sprintf(webDeployment, "web:1")})
	s.announce()
	s.editUntilAChangeWaits(func(value string) {
		s.As("kubectl-label").Patch("Deployment/web", "metadata: {labels: {n: %s}}", value)
		s.WaitFile("apps/shop/web.yaml", value)
	})
	s.WaitPending("Drift deployment/web")
	s.run("kubectl", "", "scale", "deployment", "web", "--replicas=1")
	s.WaitPending()
	if changed := strings.Join(s.ChangedLines(reverted), "|"); strings.Contains(changed, "replicas") {
		s.T.Errorf("the changed lines are %q", changed)
	}
}

func aRevertedAdditionIsFoundUnasked(s *shop) {
	s.open(values{"a": "one", "b": "one"})
	s.As("kubectl-edit").Patch("ConfigMap/a", "data: {debug: all}")
	s.converge(values{"a": "one", "a.debug": "all", "b": "one"})

	s.seed(values{"a": "one"})
	s.announce()
	s.editUntilAChangeWaits(func(value string) {
		s.set("b", value)
		s.WaitFile("apps/shop/b.yaml", value)
	})
	s.WaitPending("Drift configmap/a")
}

// editUntilAChangeWaits has edits stand in for a bookmark, which this etcd is too old to bring about.
func (s *shop) editUntilAChangeWaits(edit func(value string)) {
	s.T.Helper()
	n := 0
	s.Eventually(func() error {
		if n++; n > 30 {
			s.T.Fatal("no change waits, and 40 commits would bring a snapshot by themselves")
		}
		edit(fmt.Sprint("try-", n))
		s.Eventually(s.checkApplied)
		if status, _ := s.Status(scenario.Target); status.WaitingChanges == 0 {
			return errors.New("no change waits")
		}
		return nil
	})
}

func aFieldThatIsKeptFromBeingAppliedStays(s *shop) {
	s.seed(values{"a": "one"})
	s.install(s.applier, s.with("Application", "spec.ignoreDifferences", "[{kind: ConfigMap, jsonPointers: [/data/extra]}]"),
		s.with("Kustomization", "spec.ignore", "[{paths: [/data/extra], target: {kind: ConfigMap}}]"))
	s.mirror(values{"a": "one"}, "")

	head := s.Commit(map[string]string{"apps/shop/a.yaml": document("a", "one") + "  extra: unapplied\n"})
	s.Reconcile(scenario.Target)
	s.settle(values{"a": "one"})
	for range 2 {
		s.Reconcile(scenario.Target)
	}
	s.expectCommits(head)
	s.WaitPending()
}
