//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

const (
	chartProvider = "backflow.dev/v1alpha1 KubeProvider/local"
	chartCRD      = "apiextensions.k8s.io/v1 CustomResourceDefinition/gittargets.backflow.dev"
)

func TestChartInstallsUpgradesAndUninstalls(t *testing.T) {
	t.Parallel()
	// Helm 3 applies on the client's side only.
	for name, serverSide := range map[string]bool{"ServerSide": true, "ClientSide": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			chartLifecycle(newHelmRelease(t, "platform"), serverSide)
		})
	}
}

func chartLifecycle(r *helmRelease, serverSide bool) {
	const target = "GitTarget/quickstart"
	values := fmt.Sprintf("quickStart: {url: %q, namespace: %s, path: apps/shop, gitBranch: {commit: {window: 0s}}}", r.Repo.URL, r.Namespace)
	apply := func(command, chart string, more ...string) string {
		return r.helm(values, append([]string{command, "backflow", chart, fmt.Sprint("--server-side=", serverSide), "--values=-"}, more...)...)
	}
	uids := func() (all string) {
		lasting := []string{chartCRD, "GitBranch/quickstart"}
		if serverSide { // or else those whose values change are replaced
			lasting = append(lasting, chartProvider, target)
		}
		for _, name := range lasting {
			all += string(r.Get(name).GetUID())
		}
		return all
	}

	r.ConfigMap("a", "one")
	notes := apply("install", chartDir, "--create-namespace", "--set=localProvider.clusterWideGitTargets[0].from=All")
	if !strings.Contains(notes, "gittarget/quickstart") {
		r.T.Errorf("the notes do not name the target:\n%s", notes)
	}
	waitControlled(r.In(r.home), "Deployment/backflow", "{.spec.replicas}", "2")
	leader := r.runPod("backflow")
	r.WaitReady(target)
	standby := r.runPod("backflow")
	r.WaitReviewed("ConfigMap/a", leader)
	r.AsUser("alice").SetValue("a", "two")
	r.WaitValue("a", "two")
	if author := r.RunGit("log", "-1", "--format=%an", "main"); author != "alice" {
		r.T.Errorf("the author of alice's edit is %s", author)
	}
	r.waitAccess(false, "update validatingwebhookconfigurations.admissionregistration.k8s.io default",
		"update mutatingwebhookconfigurations.admissionregistration.k8s.io default", "update secrets default")
	r.waitAccess(true, "update secrets "+r.home) // the journals
	r.waitAccess(false, "list secrets default", "patch configmaps default", "list pods default",
		"get leases.coordination.k8s.io kube-system", "update gittargets.backflow.dev default")
	installed := uids()

	// An upgrade changes the CRDs and the chart's objects.
	apply("upgrade", chartWithCategory(r, "upgraded"), "--set=quickStart.path=apps/moved",
		"--set=rbac.appliers.flux=false,rbac.readable[0].apiGroups={*},rbac.readable[0].resources={configmaps,deployments,services,pods}")
	waitControlled(r.Scenario, chartCRD, `{.spec.names.categories[0]}`, "upgraded")
	if got := r.kubectl("get", "kubeprovider/local", "--output=jsonpath={.spec.clusterWideGitTargets[*].from}"); got != "" {
		r.T.Errorf("a grant that the values no longer hold is still there: %s", got)
	}
	r.waitAccess(true, "list pods default", "patch applications.argoproj.io argocd", "list appprojects.argoproj.io argocd")
	r.waitAccess(false, "patch kustomizations.kustomize.toolkit.fluxcd.io default", "patch helmreleases.helm.toolkit.fluxcd.io default", "list statefulsets.apps default")
	r.Must(leader.Stop())
	r.SetValue("a", "three")
	r.WaitFile("apps/moved/"+r.Namespace+"/configmaps/a.yaml", "three")
	r.Must(standby.Stop())

	r.helm("", "uninstall", "backflow")
	if err := r.Client.Get(r.T.Context(), client.ObjectKey{Namespace: r.home, Name: "backflow"}, r.Ref("Deployment/backflow")); !apierrors.IsNotFound(err) {
		r.T.Errorf("reading the Deployment after the uninstall: %v", err)
	}
	r.expectNoWebhook()
	r.waitAccess(false, "get secrets default", "list configmaps default")

	apply("install", chartDir)
	waitControlled(r.Scenario, target, "{.spec.path}", "apps/shop")
	if uids() != installed {
		r.T.Error("an upgrade, an uninstall or a second install replaced the CRD or one of the chart's objects")
	}
}

// chartWithCategory copies the chart, and adds a category to the GitTarget CRD.
func chartWithCategory(r *helmRelease, category string) string {
	dir := r.T.TempDir()
	r.Must(os.CopyFS(dir, os.DirFS(chartDir)))
	path := filepath.Join(dir, "generated", "crd", "backflow.dev_gittargets.yaml")
	crd, err := os.ReadFile(path)
	r.Must(err)
	r.Must(os.WriteFile(path, []byte(strings.Replace(string(crd), "categories:\n", "categories:\n    - "+category+"\n", 1)), 0o600))
	return dir
}

func TestChartShardsAndRollsBack(t *testing.T) {
	t.Parallel()
	r := newHelmRelease(t, "platform")
	const shards = `shards: [{name: large, selector: size=large}, {name: rest, selector: "size notin (large)"}]`
	r.helm(shards, "install", "backflow", chartDir, "--create-namespace", "--values=-")
	r.helm(shards, "upgrade", "backflow", chartDir, "--values=-", "--set=localProvider.allowedGitTargets=null")

	large, rest := r.runPod("backflow-large"), r.runPod("backflow-rest")
	r.ConfigMap("a", "one")
	r.CreateBranch("main", "")
	r.CreateTarget("shop", "")
	r.WaitNotReady(scenario.Target, "KubeProvider")
	r.helm("", "rollback", "backflow", "1")
	r.WaitValue("a", "one")

	// Whichever shard serves the branch, its figures are shown once.
	waitServed := func(byLarge, byRest bool) {
		r.Eventually(func() error {
			for _, name := range []string{"backflow_target_state", "backflow_branch_state", "git_writes_dropped_total", "appliers_held"} {
				_, inLarge, err := large.Metric(t.Context(), name, nil)
				r.Must(err)
				_, inRest, err := rest.Metric(t.Context(), name, nil)
				r.Must(err)
				if inLarge != byLarge || inRest != byRest {
					return fmt.Errorf("%s is shown by large: %t, by rest: %t", name, inLarge, inRest)
				}
			}
			return nil
		})
	}
	waitServed(false, true)
	r.Patch(scenario.Branch, "metadata: {labels: {size: large}}")
	waitServed(true, false)
	r.SetValue("a", "two")
	r.WaitValue("a", "two")
}

func TestChartPermitsBothAppliers(t *testing.T) {
	t.Parallel()
	r := newHelmRelease(t, "platform")
	r.helm("", "install", "backflow", chartDir, "--create-namespace")
	pod := r.runPod("backflow")

	runFlux(r.Scenario)
	t.Run("Flux", func(t *testing.T) {
		s := r.Stage.Scenario(t)
		seedForChart(s)
		chartedApplierApplies(s, applyWithFlux(s))
		chartedWebhookKeeps(s, s.AsUser(gitops.KustomizeControllerUser).As("kustomize-controller"))
		aSetCoversNestedKustomizations(newEstate(r.Stage.Scenario(t), r.home))
	})
	argo, err := gitops.StartArgoCD(t.Context(), r.Cluster, gitops.ArgoV3, gitops.Options{Log: t.Output()})
	r.Must(err)
	stopAfterSmokeTest(t, argo)
	t.Run("ArgoCD", func(t *testing.T) {
		s := r.Stage.Scenario(t)
		seedForChart(s)
		app := gitops.Application{
			Name: "shop", Remote: gitops.Remote{URL: s.Repo.URL, Branch: "main"}, Path: "apps/shop", Recurse: true,
			DestinationNamespace: s.Namespace, Automated: true,
		}.Object()
		app.SetAnnotations(map[string]string{"backflow.dev/allowed-namespaces": s.Namespace})
		s.Must(s.Client.Create(t.Context(), app))
		chartedApplierApplies(s, "applier: {kind: Application, name: shop, namespace: argocd}")
		chartedWebhookKeeps(s, s.AsUser(gitops.ArgoControllerUser).As("argocd-controller"))
		aSetCoversAnAppOfApps(newEstate(r.Stage.Scenario(t), r.home))
	})
	uninstallLeavesBothAppliers(r, pod)
}

func seedForChart(s *scenario.Scenario) {
	s.Commit(map[string]string{s.Path("configmaps", "a"): "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  value: one\n"})
}

// runFlux starts a Flux that lasts as long as the scenario's test.
func runFlux(s *scenario.Scenario) {
	flux, err := gitops.StartFlux(s.T.Context(), s.Cluster, gitops.Options{Log: s.T.Output()})
	s.Must(err)
	s.T.Cleanup(func() { s.Must(flux.Stop()) })
}

// applyWithFlux has Flux apply the folder and seldom poll, and returns a target's spec for that.
func applyWithFlux(s *scenario.Scenario) string {
	s.Must(s.Client.Create(s.T.Context(), gitops.GitRepository{
		Namespace: s.Namespace, Name: "shop", Remote: gitops.Remote{URL: s.Repo.URL, Branch: "main"}, Interval: time.Hour,
	}.Object()))
	s.Must(s.Client.Create(s.T.Context(), gitops.Kustomization{
		Namespace: s.Namespace, Name: "shop", Path: "apps/shop", TargetNamespace: s.Namespace, Interval: time.Hour,
	}.Object()))
	return "applier: {kind: Kustomization, name: shop}"
}

// chartedApplierApplies passes only if the operator may ask the applier, which would not look by itself in time.
func chartedApplierApplies(s *scenario.Scenario, targetSpec string) {
	waitControlled(s, "ConfigMap/a", "{.data.value}", "one")
	s.Mirror("", targetSpec)
	s.WaitCondition(scenario.Target, v1alpha1.ConditionApplied, metav1.ConditionTrue)
	s.SetValue("a", "two")
	s.WaitValue("a", "two")
	head := s.Head()
	s.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool { return status.LastAppliedCommit == head })
}

// chartedWebhookKeeps passes only if the operator may register its mutating webhook.
func chartedWebhookKeeps(s, applier *scenario.Scenario) {
	s.Patch(scenario.Branch, "spec: {commit: {window: 1h, maxWait: 1h}}")
	s.WaitReady(scenario.Branch)
	s.AsUser("alice").SetValue("a", "three")
	s.Eventually(func() error {
		written := s.Ref("ConfigMap/a")
		err := applier.Client.Patch(s.T.Context(), written, client.RawPatch(types.MergePatchType, []byte(`{"data": {"value": "two"}}`)), client.DryRunAll)
		if value, _, _ := unstructured.NestedString(written.Object, "data", "value"); err == nil && value != "three" {
			err = fmt.Errorf("the applier would set %q", value)
		}
		return err
	})
}

func TestChartAddsToWhatIsReadable(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]string{
		"{}": {"- deployments", "- kustomizations", "- applicationsets"},
		"rbac: {extraReadable: [{apiGroups: [cert-manager.io], resources: [certificates]}]}": {"- deployments", "- certificates"},
		"rbac: {readEverything: true}": {"- '*'"},
	} {
		out, err := renderChart(t, values)
		_, role, _ := strings.Cut(out, "name: backflow-readable\n")
		role, _, _ = strings.Cut(role, "\n---")
		lacks := func(words string) bool { return !strings.Contains(role, words) }
		if err != nil || slices.ContainsFunc(want, lacks) || lacks("'*'") == strings.Contains(values, "Everything") {
			t.Errorf("%s gives %v, and the role\n%s", values, err, role)
		}
	}
}

func TestChartNamesABadValue(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicaCount: 3":                                          "replicaCount",
		"rbac: {appliers: {argo: false}}":                          "argo",
		"rbac: {readable: [{apiGroups: [a], verbs: [delete]}]}":    "verbs",
		"localProvider: {allowedGitTargets: [{from: Everyone}]}":   "/localProvider/allowedGitTargets/0/from",
		"quickStart: {secretName: git}":                            "quickStart.url",
		"shards: [{name: a}]":                                      "selector",
		"shards: [{name: a, selector: b}, {name: a, selector: c}]": `two are named "a"`,
	} {
		_, err := renderChart(t, values)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want one that names %s", values, err, want)
		}
	}
}

func TestKustomizeFilesInstallTheSame(t *testing.T) {
	t.Parallel()
	r := newHelmRelease(t, "backflow")
	r.kubectl("apply", "--server-side", "--kustomize=../../config")
	r.kubectl("wait", "--for=condition=Established", "crd", "--all")
	r.kubectl("apply", "--server-side", "--kustomize=../../config/provider")
	r.kubectl("kustomize", "../../config/monitoring")
	r.kubectl("create", "namespace", "shop")
	r.kubectl("create", "--dry-run=server", "--validate=strict", "--filename=../../config/samples")

	pod := r.runPod("backflow")
	r.ConfigMap("a", "one")
	r.Mirror("", "")
	r.WaitValue("a", "one")

	// No controller empties the namespace here, so its deletion would never end.
	r.uninstallUnder(pod, func() { r.kubectl("delete", "--kustomize=../../config", "--wait=false") })
}
