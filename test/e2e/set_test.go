//go:build e2e

package e2e_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/charts"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// These are parts of the chart's test, so the operator has the chart's permissions, and its webhooks are on.

// estate is a repository whose appliers one set covers.
type estate struct {
	*scenario.Scenario
	// home is in the operator's namespace.
	home, alice *scenario.Scenario
}

func newEstate(s *scenario.Scenario, home string) estate {
	return estate{Scenario: s, home: s.In(home), alice: s.AsUser("alice").As("kubectl-edit")}
}

func workload(name, namespace string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
  namespace: %[2]s
  labels: {app: %[1]s}
spec:
  replicas: 1
  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      containers:
      - {name: main, image: "shop/%[1]s:1.0"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: %[1]s-settings
  namespace: %[2]s
data:
  value: one
`, name, namespace)
}

// adopt creates the set, which must commit nothing.
func (e estate) adopt(targets, covered int32) v1alpha1.GitTargetSetStatus {
	e.T.Helper()
	head := e.Head()
	e.Create("{apiVersion: backflow.dev/v1alpha1, kind: GitTargetSet, metadata: {name: %s}, spec: {repositories: [{url: %q, gitBranch: {commit: {window: 0s}}}]}}", e.Namespace, e.Repo.URL)
	status := e.WaitSet(e.Namespace, func(s v1alpha1.GitTargetSetStatus) bool {
		return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady) && s.ReadyTargets == targets && s.CoveredAppliers == covered
	})
	e.waitSettled()
	if e.Head() != head {
		e.T.Fatalf("adoption has committed %q", e.ChangedLines(head))
	}
	return status
}

// waitSettled waits until every target is applied, and has nothing pending.
func (e estate) waitSettled() {
	e.T.Helper()
	e.Eventually(func() error {
		var targets v1alpha1.GitTargetList
		e.Must(e.Client.List(e.T.Context(), &targets, client.MatchingLabels{v1alpha1.SetLabel: e.Namespace}))
		for _, t := range targets.Items {
			if s := t.Status; s.PendingChanges+s.HeldEdits > 0 || len(s.Dropped) > 0 || !meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionApplied) {
				return fmt.Errorf("%s has the status %+v", t.Name, s)
			}
		}
		return nil
	})
}

// lands makes some edits, each of which must change one line of one file.
func (e estate) lands(edit func(), files ...string) {
	e.T.Helper()
	head := e.Head()
	edit()
	var want []string
	for _, name := range slices.Sorted(slices.Values(files)) {
		want = append(want, "1\t1\t"+name)
	}
	e.Eventually(func() error {
		if got := e.RunGit("diff", "--numstat", head, "main"); got != strings.Join(want, "\n") {
			return fmt.Errorf("the changes are\n%s", got)
		}
		return nil
	})
	e.waitSettled()
	if authors := slices.Compact(strings.Fields(e.RunGit("log", "--format=%an", head+"..main"))); !slices.Equal(authors, []string{"alice"}) {
		e.T.Errorf("the authors are %q", authors)
	}
}

// dissolve deletes the set, which must leave Git alone.
func (e estate) dissolve() {
	head := e.Head()
	e.Delete("backflow.dev/v1alpha1 GitTargetSet/" + e.Namespace)
	e.Eventually(func() error {
		var branches v1alpha1.GitBranchList
		var targets v1alpha1.GitTargetList
		for _, list := range []client.ObjectList{&branches, &targets} {
			e.Must(e.Client.List(e.T.Context(), list, client.InNamespace(e.home.Namespace)))
		}
		if n := len(branches.Items) + len(targets.Items); n > 0 {
			return fmt.Errorf("%d objects are left", n)
		}
		return nil
	})
	if e.Head() != head {
		e.T.Errorf("deleting the set has committed %q", e.ChangedLines(head))
	}
}

func aSetCoversNestedKustomizations(e estate) {
	const kustomization = "kustomize.toolkit.fluxcd.io/v1 Kustomization/"
	other := e.Stage.Scenario(e.T).Namespace
	namespaceOf := func(i int) string { return []string{e.Namespace, other}[i%2] }
	files, listed := map[string]string{}, "resources:\n"
	add := func(i int) {
		name := fmt.Sprint("app", i)
		files["apps/"+name+"/ks.yaml"] = fmt.Sprintf("apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: %s, namespace: %s}\n"+
			"spec:\n  interval: 1h\n  prune: true\n  path: ./apps/%[1]s/app\n  sourceRef: {kind: GitRepository, name: root}\n", name, e.Namespace)
		if files["apps/"+name+"/app/all.yaml"] = workload(name, namespaceOf(i)); i%3 == 0 {
			files["apps/"+name+"/app/kustomization.yaml"] = "resources:\n- all.yaml\n"
		}
		listed += "- " + name + "/ks.yaml\n"
		files["apps/kustomization.yaml"] = listed
	}
	for i := range 12 {
		add(i)
	}
	server := charts.Start(e.T)
	server.Add(charts.Pack(charts.Created(e.T, "web")))
	files["apps/app2/app/role.yaml"] = fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader, namespace: %s}}\n", e.Namespace)
	files["apps/app4/app/charts.yaml"] = fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts, namespace: %s}, spec: {interval: 1h, url: %q}}\n", e.Namespace, server.RepositoryURL)
	files["apps/app4/app/web.yaml"] = releaseDocument("web\n  namespace: "+e.Namespace, "chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: charts}}}") + "  values:\n    replicaCount: 1\n"
	e.Commit(files)
	e.Must(e.Client.Create(e.T.Context(), gitops.GitRepository{Namespace: e.Namespace, Name: "root", Remote: gitops.Remote{URL: e.Repo.URL, Branch: "main"}, Interval: time.Hour}.Object()))
	// As in many home clusters, the root has no kustomization file of its own, and patches its children.
	e.Create(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: root}, spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: root},
  patches: [{target: {kind: Kustomization}, patch: "- {op: add, path: /spec/timeout, value: 5m}"}]}}`)
	e.Create("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: packaged}, spec: {interval: 1h, suspend: true, prune: false, sourceRef: {kind: OCIRepository, name: x}}}")
	e.ConfigMap("by-hand", "one")
	for i := range 12 {
		e.In(namespaceOf(i)).WaitExists(fmt.Sprint("Deployment/app", i))
	}
	e.WaitExists("Deployment/web")

	if status := e.adopt(13, 13); !slices.Equal(status.Unreadable, []string{"roles.rbac.authorization.k8s.io"}) {
		e.T.Errorf("the unreadable kinds are %q", status.Unreadable)
	}
	const source = "source.toolkit.fluxcd.io/v1 GitRepository/root"
	if asked := e.Get(source).GetAnnotations(); len(asked) > 0 {
		e.T.Errorf("adoption has asked Flux: %v", asked)
	}
	report, _ := exec.CommandContext(e.T.Context(), os.Getenv("BACKFLOW_TEST_BINARY"), "status", "-A", "--kubeconfig", e.Cluster.Kubeconfig).Output() // other tests' targets may be failing
	for _, words := range []string{"mirrored: 13 of", e.Namespace + "/packaged (UnsupportedSource)", `extraReadable: [{apiGroups: ["rbac.authorization.k8s.io"], resources: [roles]}]`} {
		if !strings.Contains(string(report), words) {
			e.T.Errorf("the report lacks %q:\n%s", words, report)
		}
	}

	edited := []string{"apps/app7/ks.yaml", "apps/app4/app/web.yaml"}
	for i := range 12 {
		edited = append(edited, fmt.Sprintf("apps/app%d/app/all.yaml", i))
	}
	e.lands(func() {
		for i := range 12 {
			e.alice.In(namespaceOf(i)).Patch(fmt.Sprint("Deployment/app", i), "spec: {replicas: 3}")
		}
		e.alice.Patch("Deployment/web", "spec: {replicas: 3}")
		e.alice.Patch(kustomization+"app7", "spec: {interval: 2h}")
	}, edited...)

	e.T.Log("One commit removes an applier with its folder, and adds another")
	removed := []string{"apps/app1/ks.yaml", "apps/app1/app/all.yaml"}
	clear(files)
	listed = strings.Replace(listed, "- app1/ks.yaml\n", "", 1)
	add(12)
	head := e.Commit(files, removed...)
	e.Patch(source, "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}")
	e.WaitSet(e.Namespace, func(s v1alpha1.GitTargetSetStatus) bool {
		gone := e.Client.Get(e.T.Context(), client.ObjectKey{Namespace: e.home.Namespace, Name: "app1"}, &v1alpha1.GitTarget{}) != nil
		return gone && s.Targets == 13 && s.ReadyTargets == 13
	})
	e.WaitExists("Deployment/app12")
	if e.waitSettled(); e.Head() != head {
		e.T.Errorf("that has committed %q", e.ChangedLines(head))
	}
	e.lands(func() { e.alice.SetValue("app12-settings", "two") }, "apps/app12/app/all.yaml")

	e.T.Log("A folder gains a kind")
	e.Commit(map[string]string{"apps/app2/app/budget.yaml": fmt.Sprintf("apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: app2, namespace: %s}\nspec:\n  minAvailable: 1\n", e.Namespace)})
	e.Patch(source, "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: again}}")
	e.WaitExists("policy/v1 PodDisruptionBudget/app2")
	// An edit that comes before the first snapshot of its kind waits for a decision.
	e.home.WaitStatus("GitTarget/app2", func(s v1alpha1.GitTargetStatus) bool {
		isMirrored := func(c v1alpha1.RenderedCollection) bool { return c.Kind == "PodDisruptionBudget" && c.Since != nil }
		return slices.ContainsFunc(s.Rendered.Collections, isMirrored) && meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady)
	})
	e.waitSettled()
	e.lands(func() { e.alice.Patch("policy/v1 PodDisruptionBudget/app2", "spec: {minAvailable: 2}") }, "apps/app2/app/budget.yaml")

	aNewObjectHasOneHome(e)
	e.dissolve()
}

// waitPending waits until the set's targets show exactly some changes, each written as "REASON NAME".
func (e estate) waitPending(want ...string) {
	e.T.Helper()
	e.Eventually(func() error {
		var targets v1alpha1.GitTargetList
		e.Must(e.Client.List(e.T.Context(), &targets, client.MatchingLabels{v1alpha1.SetLabel: e.Namespace}))
		var got []string
		for _, t := range targets.Items {
			for _, c := range t.Status.Pending {
				got = append(got, c.Reason+" "+path.Base(c.Object))
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("pending are %q", got)
		}
		return nil
	})
}

// aNewObjectHasOneHome uses the namespace that the even apps share.
func aNewObjectHasOneHome(e estate) {
	head := e.Head()
	e.alice.SetValue("by-hand", "two")
	e.alice.ConfigMap("stray", "one")
	e.alice.ConfigMap("brief", "one")
	e.waitPending("NoHome brief", "NoHome stray")
	e.alice.Delete("ConfigMap/brief")
	e.waitPending("NoHome stray")
	if e.Head() != head {
		e.T.Fatalf("with no home, %q was committed", e.ChangedLines(head))
	}

	e.alice.Patch("ConfigMap/stray", "metadata: {annotations: {backflow.dev/target: app8}}")
	e.alice.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: labelled, labels: {app: app10}}}")
	e.alice.Create("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: only}, spec: {minAvailable: 1}}")
	want := []string{"apps/app10/app labelled", "apps/app2/app only", "apps/app8/app stray"}
	e.Eventually(func() error {
		var got []string
		for name := range strings.FieldsSeq(e.RunGit("diff", "--name-only", head, "main")) {
			got = append(got, strings.Join(strings.Split(name, "/")[:3], "/")+" "+strings.TrimSuffix(path.Base(name), ".yaml"))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the new files are %q", got)
		}
		return nil
	})
	e.waitSettled()
	e.lands(func() { e.alice.SetValue("stray", "two") }, strings.TrimSpace(e.RunGit("diff", "--name-only", head, "main", "--", "apps/app8")))
}

func aSetCoversAnAppOfApps(e estate) {
	argo, server := e.In(gitops.ArgoNamespace), charts.Start(e.T)
	server.Add(charts.Pack(charts.Created(e.T, "web")))
	child := func(name, source string) string {
		return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: %s, namespace: argocd}\nspec:\n  project: default\n  revisionHistoryLimit: 5\n"+
			"  destination: {server: 'https://kubernetes.default.svc', namespace: %s}\n  syncPolicy: {automated: {selfHeal: true}}\n  %s\n", name, e.Namespace, source)
	}
	folder := func(dir, revision string) string {
		return fmt.Sprintf("source: {repoURL: %q, path: %s, targetRevision: %s}", e.Repo.URL, dir, revision)
	}
	chart := fmt.Sprintf("repoURL: %q, chart: web, targetRevision: 0.1.0", server.RepositoryURL)
	files := map[string]string{
		"apps/cart.yaml": child("cart", folder("apps/cart", "main")), "apps/cart/all.yaml": workload("cart", e.Namespace),
		"apps/mail.yaml": child("mail", folder("apps/mail", "HEAD")), "apps/mail/all.yaml": workload("mail", e.Namespace), "apps/mail/kustomization.yaml": "resources:\n- all.yaml\n",
		"apps/inline.yaml": child("inline", "source: {"+chart+", helm: {valuesObject: {replicaCount: 1}}}"),
	}
	for _, name := range []string{"blue", "green"} {
		maps.Copy(files, map[string]string{
			"apps/" + name + ".yaml":   child(name, fmt.Sprintf("sources: [{repoURL: %q, targetRevision: main, ref: values}, {%s, helm: {valueFiles: [$values/values/%s.yaml]}}]", e.Repo.URL, chart, name)),
			"values/" + name + ".yaml": "replicaCount: 1\n",
		})
	}
	files["tenants/made/all.yaml"] = workload("made", e.Namespace)
	e.Commit(files)
	e.RunGit("symbolic-ref", "HEAD", "refs/heads/main")
	// The tests' Argo CD has no ApplicationSet controller, so this is written as that would.
	argo.AsUser("system:serviceaccount:argocd:argocd-applicationset-controller").Create("%s", strings.Replace(child("made", folder("tenants/made", "main")), "namespace: argocd",
		"ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: tenants, uid: x, controller: true}]", 1))
	e.Must(e.Client.Create(e.T.Context(), gitops.Application{Name: "root", Remote: gitops.Remote{URL: e.Repo.URL, Branch: "main"}, Path: "apps", DestinationNamespace: gitops.ArgoNamespace, Automated: true}.Object()))
	workloads := []string{"cart", "mail", "made", "inline-web", "blue-web", "green-web"}
	for _, name := range workloads {
		e.WaitExists("Deployment/" + name)
	}
	syncs := func() (n int) {
		for _, name := range []string{"root", "cart", "mail", "made", "inline", "blue", "green"} {
			waitControlled(argo, adapterChild+name, "{.status.sync.status} {.status.operationState.phase}", "Synced Succeeded")
			history, _, _ := unstructured.NestedSlice(argo.Get(adapterChild+name).Object, "status", "history")
			n += len(history)
		}
		return n
	}
	before := syncs()
	if e.adopt(6, 7); syncs() != before {
		e.T.Error("adoption has started a sync")
	}
	e.lands(func() {
		for _, name := range workloads {
			e.alice.Patch("Deployment/"+name, "spec: {replicas: 3}")
		}
		e.alice.In(gitops.ArgoNamespace).Patch(adapterChild+"cart", "spec: {revisionHistoryLimit: 7}")
	}, "apps/cart.yaml", "apps/cart/all.yaml", "apps/mail/all.yaml", "apps/inline.yaml", "tenants/made/all.yaml", "values/blue.yaml", "values/green.yaml")
	for _, name := range workloads {
		waitControlled(e.Scenario, "Deployment/"+name, "{.spec.replicas}", "3")
	}
	e.dissolve()
}
