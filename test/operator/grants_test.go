package operator_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

// createProvider returns the name of a KubeProvider that is named after the namespace.
func createProvider(s *scenario.Scenario, spec string, args ...any) string {
	s.T.Helper()
	s.Create("{apiVersion: backflow.dev/v1alpha1, kind: KubeProvider, metadata: {name: %s}, spec: {%s}}", s.Namespace, fmt.Sprintf(spec, args...))
	return "backflow.dev/v1alpha1 KubeProvider/" + s.Namespace
}

// anotherNamespace returns the scenario in a new namespace, with the same repository.
func anotherNamespace(s *scenario.Scenario, suffix string) *scenario.Scenario {
	s.T.Helper()
	s.Create("{apiVersion: v1, kind: Namespace, metadata: {name: %s-%s}}", s.Namespace, suffix)
	return s.In(s.Namespace + "-" + suffix)
}

// label sets, or with "null" removes, the label "team" of the scenario's namespace.
func label(s *scenario.Scenario, value string) {
	s.T.Helper()
	s.Patch("Namespace/"+s.Namespace, "metadata: {labels: {team: %s}}", value)
}

func noneInGit(s *scenario.Scenario, words ...string) {
	s.T.Helper()
	history := s.RunGit("log", "--patch", "main")
	for _, word := range words {
		if strings.Contains(history, word) {
			s.T.Errorf("%q is in Git:\n%s", word, history)
		}
	}
}

func TestABranchIsOnlyForTheTargetsThatItAdmits(t *testing.T) {
	s := shared(t)
	tenant := anotherNamespace(s, "tenant")
	tenant.ConfigMap("a", "ungranted")
	tenant.ConfigMap("doomed", "one")
	tenant.CreateTarget("shop", "{path: ., gitBranchRef: {name: main, namespace: %s}}", s.Namespace)
	missing := tenant.WaitCondition(scenario.Target, v1alpha1.ConditionStalled, metav1.ConditionTrue, "GitBranchNotAllowed", "allowedGitTargets")

	// The older target claims no folder, and cannot tell that the branch has come.
	s.Mirror("", "")
	tenant.Reconcile(scenario.Target)
	barrier(s)
	status, _ := tenant.Status(scenario.Target)
	equal(t, "the tenant's last commit", status.LastCommit, "")
	tenant.WaitNotReady(scenario.Target, missing.Message)
	noneInGit(s, tenant.Namespace)

	tenant.SetValue("a", "one")
	tenant.Patch(scenario.Target, "spec: {path: tenant, placement: {default: '{name}.yaml'}}")
	s.Patch(scenario.Branch, "spec: {allowedGitTargets: [{from: Same}, {from: Selector, selector: {matchLabels: {team: %s}}}]}", s.Namespace)
	label(tenant, s.Namespace)
	tenant.WaitReady(scenario.Target)
	tenant.SetValue("a", "two")
	s.WaitFile("tenant/a.yaml", "two")

	label(tenant, "null")
	tenant.WaitNotReady(scenario.Target, "GitBranchNotAllowed")
	tenant.SetValue("a", "revoked")
	tenant.Delete("ConfigMap/doomed")
	barrier(s)
	noneInGit(s, "revoked")
	s.WaitFile("tenant/doomed.yaml")

	// A written list admits its own namespace only if an entry does.
	s.Patch(scenario.Branch, "spec: {allowedGitTargets: [{from: Names, names: [%s]}]}", tenant.Namespace)
	s.WaitNotReady(scenario.Target, "GitBranchNotAllowed")
	s.WaitFile("tenant/a.yaml", "revoked")
	s.WaitGone("tenant/doomed.yaml")
	noneInGit(s, "ungranted")
}

func TestAProviderGivesOnlyWhatItGrants(t *testing.T) {
	s := shared(t)
	named, chosen := anotherNamespace(s, "named"), anotherNamespace(s, "chosen")
	for _, in := range []*scenario.Scenario{s, named, chosen} {
		in.ConfigMap("a", "one")
	}
	label(chosen, s.Namespace)
	s.Create("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s, labels: {team: %[1]s}}}", s.Namespace)
	role := "apps/shop/_cluster/clusterroles.rbac.authorization.k8s.io/" + s.Namespace + ".yaml"
	s.CreateBranch("main", "")
	s.CreateTarget("shop", `
kubeProviderRef: {name: %[1]s}
prune: {mode: Always, maxPercent: 100}
collections:
- {resources: [configmaps], namespaces: [%[1]s, %[2]s]}
- {resources: [configmaps], namespaceSelector: {matchLabels: {team: %[1]s}}}
- {resources: [clusterroles], labelSelector: {matchLabels: {team: %[1]s}}}`, s.Namespace, named.Namespace)

	s.WaitNotReady(scenario.Target, "KubeProviderNotFound")
	provider := createProvider(s, "allowedGitTargets: [{from: Same}]")
	s.WaitReady(provider)
	s.WaitNotReady(scenario.Target, "KubeProviderNotAllowed", "allowedGitTargets")
	s.Patch(provider, "spec: {allowedGitTargets: [{from: All}], allowedGitBranches: [{from: Names, names: [elsewhere]}]}")
	s.WaitNotReady(scenario.Target, "KubeProviderNotAllowed", "allowedGitBranches")
	equal(t, "head", s.Head(), "")

	s.Patch(provider, "spec: {allowedGitBranches: [{from: Names, names: [%s]}]}", s.Namespace)
	s.WaitNotReady(scenario.Target, "NotGranted", "clusterWideGitTargets of KubeProvider", named.Namespace, "(*)", "is cluster-scoped")
	barrier(s)
	equal(t, "files", paths(s), []string{s.Path("configmaps", "a")})

	const wide = "spec: {clusterWideGitTargets: [{from: Names, names: [%s]}]}"
	s.Patch(provider, wide, s.Namespace)
	s.WaitReady(scenario.Target)
	all := []string{role, chosen.Path("configmaps", "a"), named.Path("configmaps", "a"), s.Path("configmaps", "a")}
	equal(t, "files", paths(s), all)

	// A namespace that two collections match gives each edit once, and one that leaves keeps its documents.
	label(chosen, "null")
	label(named, s.Namespace)
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return st.Objects == 3 })
	chosen.Delete("ConfigMap/a")
	named.SetValue("a", "two")
	named.WaitValue("a", "two")
	noneDoubled(s)

	s.Patch(provider, wide, "elsewhere")
	s.WaitNotReady(scenario.Target, "NotGranted")
	named.SetValue("a", "revoked")
	barrier(s)
	s.Delete(provider)
	s.WaitNotReady(scenario.Target, "KubeProviderNotFound")
	s.SetValue("a", "orphaned")
	s.CreateTarget("witness", "{path: witness, collections: [{resources: [services]}]}")
	s.WaitReady("GitTarget/witness")
	noneInGit(s, "revoked", "orphaned")
	for _, path := range all {
		s.WaitFile(path)
	}

	createProvider(s, "clusterWideGitTargets: [{from: All}]")
	named.WaitValue("a", "revoked")
	s.WaitValue("a", "orphaned")
}

func TestAWrongGrantIsNamed(t *testing.T) {
	s := shared(t)
	for grant, want := range map[string]string{
		"{from: Names}":                  "names must be given",
		"{from: All, names: [a]}":        "names must be given",
		"{from: Names, names: ['*']}":    "should match",
		"{from: Selector}":               "selector must be given",
		"{from: Selector, selector: {}}": "use from: All",
		"{from: Everybody}":              "Unsupported value",
	} {
		err := s.TryCreate("{apiVersion: backflow.dev/v1alpha1, kind: KubeProvider, metadata: {name: bad}, spec: {allowedGitTargets: [%s]}}", grant)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", grant, err, want)
		}
	}
	provider := createProvider(s, "allowedGitTargets: [{from: Selector, selector: {matchExpressions: [{key: a, operator: Near}]}}]")
	s.WaitNotReady(provider, "InvalidSpec", "spec.allowedGitTargets[0].selector")
}

// Reading such a name would fail for ever, and a failed read leaves a worker as it is.
func TestAReferenceThatCanNameNothingIsRefused(t *testing.T) {
	s := shared(t)
	for kind, spec := range map[string]string{
		"GitTarget": "gitBranchRef: {name: team/main}, path: a, collections: [{resources: [configmaps]}]",
		"GitBranch": "url: 'https://git.invalid/a.git', secretRef: {name: team/git}",
	} {
		err := s.TryCreate("{apiVersion: backflow.dev/v1alpha1, kind: %s, metadata: {name: bad}, spec: {%s}}", kind, spec)
		if err == nil || !strings.Contains(err.Error(), "Ref.name in body should match") {
			t.Errorf("%s: got %v, want the name refused", kind, err)
		}
	}
}
