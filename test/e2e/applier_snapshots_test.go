//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"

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

func aRevertedAdditionIsFoundUnasked(s *shop) {
	s.open(values{"a": "one", "b": "one"})
	s.As("kubectl-edit").Patch("ConfigMap/a", "data: {debug: all}")
	s.converge(values{"a": "one", "a.debug": "all", "b": "one"})

	s.seed(values{"a": "one"})
	s.announce()
	n := 0
	s.Eventually(func() error {
		// An edit stands in for a bookmark, which this etcd is too old to bring about.
		n++
		s.set("b", fmt.Sprint("v", n))
		s.WaitFile("apps/shop/b.yaml", fmt.Sprint("v", n))
		s.Eventually(s.checkApplied)
		if status, _ := s.Status(scenario.Target); status.WaitingChanges == 0 {
			return errors.New("no change waits")
		}
		return nil
	})
	s.WaitPending("Drift configmap/a")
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
