package operator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/charts"
	"backflow.dev/backflow/test/scenario"
)

// fleet has Flux's kinds with no controller, so its appliers stay at one commit. Those in test/e2e are real.
type fleet struct {
	*scenario.Scenario
	// home is in the operator's namespace.
	home *scenario.Scenario
}

// apply does what Flux would for a Kustomization whose folder has a ConfigMap of the same name.
func (f fleet) apply(name, dir string) {
	f.Eventually(func() error {
		return f.TryCreate("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s}, spec: {path: %s, targetNamespace: %s, sourceRef: {kind: GitRepository, name: fleet}}}", name, dir, f.Namespace)
	})
	f.As("kustomize-controller").Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {kustomize.toolkit.fluxcd.io/name: %[1]s, kustomize.toolkit.fluxcd.io/namespace: %s}}, data: {value: one}}", name, f.Namespace)
	f.report(name)
}

// report has a Kustomization say that it has applied the branch's head.
func (f fleet) report(name string) {
	status := fmt.Appendf(nil, `{"status": {"lastAppliedRevision": "main@sha1:%s", "lastAttemptedRevision": "main@sha1:%[1]s"}}`, f.Head())
	f.Must(f.Client.Status().Patch(f.T.Context(), f.Ref("kustomize.toolkit.fluxcd.io/v1 Kustomization/"+name), client.RawPatch(types.MergePatchType, status)))
}

func (f fleet) createSet(name, repository string) {
	f.Create("{apiVersion: backflow.dev/v1alpha1, kind: GitTargetSet, metadata: {name: %s}, spec: {repositories: [{gitBranch: {commit: {window: 0s}, interval: 200ms, insecure: true}, %s}]}}", name, repository)
}

func (f fleet) waitSet(name, reason, words string) {
	f.T.Helper()
	f.WaitSet(name, func(s v1alpha1.GitTargetSetStatus) bool {
		c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady)
		return c != nil && c.Reason == reason && strings.Contains(c.Message, words)
	})
}

func TestSets(t *testing.T) {
	s := private(t)
	f := fleet{s, s.In("default")}
	operator := s.RunOperator()
	url := fmt.Sprintf("url: %q", s.Repo.URL)

	t.Log("A set comes before Flux, and before its credentials")
	f.createSet("all", url+", secretRef: {name: git}")
	f.waitSet("all", v1alpha1.ReasonNoAppliers, "spec.repositories[0]")
	s.Define("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
	s.Define("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories")
	document := func(name string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  value: one\n", name)
	}
	s.Commit(map[string]string{"a/kustomization.yaml": "resources: [a.yaml]\n", "a/a.yaml": document("a"), "a/b/b.yaml": document("b")})
	s.Eventually(func() error {
		return s.TryCreate("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: fleet}, spec: {%s, ref: {branch: main}}}", url)
	})
	f.apply("a", "a")
	f.apply("b", "a/b")
	f.waitSet("all", v1alpha1.ReasonGitBranchNotReady, "git")
	f.home.Create("{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {username: u, password: p}}")
	f.waitSet("all", v1alpha1.ReasonSucceeded, "2 of 2")

	t.Log("A remedy names the set's field, and not that of its branch")
	const insecure = "spec: {repositories: [{%s, secretRef: {name: git}, gitBranch: {commit: {window: 0s}, interval: 200ms, insecure: %t}}]}"
	s.Patch("backflow.dev/v1alpha1 GitTargetSet/all", insecure, url, false)
	f.waitSet("all", v1alpha1.ReasonGitBranchNotReady, "set spec.repositories[].gitBranch.insecure to true")
	s.Patch("backflow.dev/v1alpha1 GitTargetSet/all", insecure, url, true)
	f.waitSet("all", v1alpha1.ReasonSucceeded, "2 of 2")

	t.Log("Other sets are at fault, and harm no target")
	f.createSet("again", url)
	f.createSet("none", "url: 'http://127.0.0.1:1/none'")
	f.createSet("open", "url: 'http://127.0.0.*'")
	f.waitSet("again", v1alpha1.ReasonSetConflict, "the older GitTargetSet all")
	f.waitSet("none", v1alpha1.ReasonNoAppliers, "/none")
	f.waitSet("open", v1alpha1.ReasonInvalidSpec, "spec.repositories[0].url")
	s.Delete("backflow.dev/v1alpha1 GitTargetSet/again")

	t.Log("A target that only claims to be a set's gets no consent")
	var made v1alpha1.GitTarget
	s.Must(s.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "a"}, &made))
	claimant := &v1alpha1.GitTarget{Spec: *made.Spec.DeepCopy()}
	claimant.Namespace, claimant.Name, claimant.OwnerReferences, claimant.Spec.Path = s.Namespace, "claimant", made.OwnerReferences, "elsewhere"
	s.Must(s.Client.Create(t.Context(), claimant))
	s.WaitNotReady("GitTarget/claimant", v1alpha1.ReasonGitBranchNotAllowed)

	t.Log("An object with no home waits in one place, also after a restart, and an edit meanwhile is not lost")
	head := s.Head()
	s.ConfigMap("stray", "one")
	waitsOnce := func() {
		f.home.WaitStatus("GitTarget/a", func(status v1alpha1.GitTargetStatus) bool {
			return len(status.Pending) == 1 && status.Pending[0].Reason == "NoHome"
		})
		if status, _ := f.home.Status("GitTarget/b"); slices.ContainsFunc(status.Pending, func(c v1alpha1.PendingChange) bool { return strings.HasSuffix(c.Object, "stray") }) {
			t.Errorf("b has the changes %+v", status.Pending)
		}
	}
	waitsOnce()
	s.Must(operator.Stop())
	s.SetValue("b", "two")
	s.RunOperator()
	s.WaitFile("a/b/b.yaml", "value: two")
	waitsOnce()
	equal(t, "changes", s.RunGit("diff", "--name-only", head, "main"), "a/b/b.yaml")

	t.Log("The outer folder takes a file of the inner one")
	s.Commit(map[string]string{"a/kustomization.yaml": "resources: [a.yaml, b/b.yaml]\n"})
	f.home.WaitNotReady("GitTarget/b", v1alpha1.ReasonPathConflict, "a/b")
	f.waitSet("all", v1alpha1.ReasonTargetsNotReady, "b (PathConflict)")
	head = s.Commit(map[string]string{"a/kustomization.yaml": "resources: [a.yaml]\n"})
	f.waitSet("all", v1alpha1.ReasonSucceeded, "2 of 2")
	equal(t, "head", s.Head(), head)

	t.Log("A folder that another cluster applies too is not written")
	const sync = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: b}, spec: {path: a/b, sourceRef: {kind: GitRepository, name: fleet}}}"
	head = s.Commit(map[string]string{"staging/b.yaml": sync, "production/b.yaml": sync})
	s.SetValue("b", "three")
	f.home.WaitStatus("GitTarget/b", func(status v1alpha1.GitTargetStatus) bool {
		return len(status.Pending) == 1 && status.Pending[0].Reason == "Refused" && strings.Contains(status.Pending[0].Message, "production/b.yaml")
	})
	equal(t, "head", s.Head(), head)
	s.Commit(nil, "production/b.yaml")
	s.SetValue("b", "four")
	s.WaitFile("a/b/b.yaml", "value: four")

	t.Log("An edit waits for the target to follow its folder")
	s.Commit(map[string]string{"c/c.yaml": document("c")})
	f.apply("c", "c")
	f.waitSet("all", v1alpha1.ReasonSucceeded, "3 of 3")
	s.Commit(map[string]string{"moved/c.yaml": document("c")}, "c/c.yaml")
	f.home.WaitNotReady("GitTarget/c", "no such folder")
	s.As("kubectl-edit").SetValue("c", "two")
	f.home.WaitStatus("GitTarget/c", func(status v1alpha1.GitTargetStatus) bool { return status.HeldEdits == 1 })
	s.Patch("kustomize.toolkit.fluxcd.io/v1 Kustomization/c", "spec: {path: moved}")
	f.report("c")
	s.WaitFile("moved/c.yaml", "value: two")

	t.Log("An edit of a kind that the folder has only just gained is not lost")
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: b%s}, automountServiceAccountToken: true}\n"
	s.As("kustomize-controller").Create(account, ", labels: {kustomize.toolkit.fluxcd.io/name: b, kustomize.toolkit.fluxcd.io/namespace: "+s.Namespace+"}")
	s.As("kubectl-edit").Patch("ServiceAccount/b", "automountServiceAccountToken: false")
	s.Commit(map[string]string{"a/b/account.yaml": fmt.Sprintf(account, "")})
	f.report("b")
	f.home.WaitStatus("GitTarget/b", func(status v1alpha1.GitTargetStatus) bool {
		return len(status.Pending) == 1 && status.Pending[0].Reason == "Drift"
	})
}

func TestAChartIsWatchedSoonAfterItsReleaseIsApplied(t *testing.T) {
	s := private(t)
	f, server := fleet{s, s}, charts.Start(t)
	server.Add(charts.Pack(charts.Created(t, "web")))
	s.Define("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
	s.Define("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories")
	s.Define("source.toolkit.fluxcd.io/v1", "HelmRepository", "helmrepositories")
	s.Define("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases")
	const release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web%s}, spec: {chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: charts}}}}}"
	s.Commit(map[string]string{"apps/shop/web.yaml": fmt.Sprintf(release, "")})
	s.Eventually(func() error {
		return s.TryCreate("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: fleet}, spec: {url: %q, ref: {branch: main}}}", s.Repo.URL)
	})
	f.apply("shop", "apps/shop")
	s.RunOperator()
	s.CreateBranch("main", "interval: 1h")
	s.CreateTarget("shop", "{collections: null, applier: {kind: Kustomization, name: shop}}")
	s.WaitReady(scenario.Target)

	s.As("kustomize-controller").Create(release, ", labels: {kustomize.toolkit.fluxcd.io/name: shop, kustomize.toolkit.fluxcd.io/namespace: "+s.Namespace+"}")
	s.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionFalse, "HelmRepository")
	s.Create("{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts}, spec: {url: %q}}", server.RepositoryURL)
	s.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool {
		return slices.ContainsFunc(status.Rendered.Collections, func(c v1alpha1.RenderedCollection) bool { return c.Kind == "Deployment" })
	})
}
