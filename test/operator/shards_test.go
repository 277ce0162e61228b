package operator_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/scenario"
)

// editWhile makes edits and deletions before, during and after an event, until that is
// over. Only a replay can find the deletions that nobody was there to see.
func editWhile(s *scenario.Scenario, prefix string, event func(), over func() bool) {
	s.T.Helper()
	round := 0
	edit := func() {
		round++
		s.ConfigMap(fmt.Sprint(prefix, round), "one")
		s.SetValue("a", fmt.Sprint(prefix, round))
		s.Delete(fmt.Sprint("ConfigMap/", prefix, "-doomed", round))
	}
	const rounds = 6
	for i := range rounds {
		s.ConfigMap(fmt.Sprint(prefix, "-doomed", i+1), "one")
	}
	waitEqual(s)
	edit()
	edit()
	event()
	for round < rounds-1 {
		edit()
	}
	s.Eventually(func() error {
		if !over() {
			return fmt.Errorf("the %s is not over", prefix)
		}
		return nil
	})
	edit()
	waitEqual(s)
	noneDoubled(s)
}

func TestShardsShareTheBranchesAndHandThemOver(t *testing.T) {
	s := private(t)
	run := func(selector string) *cluster.Operator {
		return s.RunOperator("--leader-elect", "--implicit-local-provider=false", "--watch-label-selector", selector)
	}
	serves := func(operator *cluster.Operator, in *scenario.Scenario) bool {
		_, found, err := operator.Metric(t.Context(), "git_writes_dropped_total", map[string]string{"namespace": in.Namespace})
		s.Must(err)
		return found
	}
	large, rest := run("size=large"), run("size!=large")
	other := s.Scenario(t)
	other.Create("{apiVersion: backflow.dev/v1alpha1, kind: GitBranch, metadata: {name: main, labels: {size: large}}, spec: {url: %q}}", other.Repo.URL)
	other.CreateTarget("shop", "")
	other.WaitNotReady(scenario.Target, "KubeProviderNotFound")
	s.Create("{apiVersion: backflow.dev/v1alpha1, kind: KubeProvider, metadata: {name: local}, spec: {allowedGitTargets: [{from: All}]}}")
	other.WaitReady(scenario.Target)
	s.ConfigMap("a", "one")
	s.Mirror("", "")
	equal(t, "who serves what", []bool{serves(large, other), serves(large, s), serves(rest, other), serves(rest, s)}, []bool{true, false, false, true})

	s.CreateBranch("rival", "url: %q", other.Repo.URL)
	s.WaitNotReady("GitBranch/rival", "BranchConflict", other.Namespace)
	other.WaitReady(scenario.Branch)

	waitJournals(s, 2)
	editWhile(s, "handover", func() { s.Patch(scenario.Branch, "metadata: {labels: {size: large}}") },
		func() bool { return serves(large, s) && !serves(rest, s) })

	standby := run("size=large")
	editWhile(s, "failover", large.Kill, func() bool { return serves(standby, s) })
	equal(t, "the other shard serves it", serves(rest, s), false)

	rest.Kill()
	s.Patch(scenario.Branch, "metadata: {labels: {size: small}}")
	s.WaitCondition(scenario.Branch, v1alpha1.ConditionReady, metav1.ConditionUnknown, "until a shard")
	equal(t, "a branch that is served, and one that is not", []float64{other.Metric("backflow_branch_served"), s.Metric("backflow_branch_served", "name", "main")}, []float64{1, 0})
}
