//go:build e2e

package e2e_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/charts"
	"backflow.dev/backflow/test/cluster/gitea"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// Each of these stories has two releases. One is web, whose chart is what `helm create`
// writes, and is on a server. The other is store, whose chart is in Git.
const (
	webFile, storeFile = "apps/shop/web.yaml", "apps/shop/store.yaml"
	chartCollections   = "collections: [{resources: [deployments, configmaps]}],"
)

// addCharts returns the server that has one chart, and the files of the other.
func (f *fleet) addCharts() (*charts.Server, map[string]string) {
	server, files := charts.Start(f.T), map[string]string{}
	server.Add(charts.Pack(charts.Created(f.T, "web")))
	for name, content := range charts.Store(f.T) {
		files["charts/store/"+name] = content
	}
	f.names = []string{"web", "store-web", "store-worker", "store-cache"}
	return server, files
}

func releaseDocument(name, chart string) string {
	return fmt.Sprintf(`apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: %s
spec:
  interval: 1h
  install: {disableWait: true}
  upgrade: {disableWait: true}
  %s
`, name, chart)
}

func (f *fleet) storeRelease() string {
	return releaseDocument("store", "chart: {spec: {chart: charts/store, sourceRef: {kind: GitRepository, name: "+f.Namespace+"}}}")
}

// ownReleases are HelmReleases under Flux. Under Argo CD they are the sources of the one Application, with files of values.
func (f *fleet) ownReleases() (files map[string]string, sources func(repository string) func(*unstructured.Unstructured)) {
	server, files := f.addCharts()
	files[webFile], files[storeFile] = "replicaCount: 1 # at night\n", "web:\n  replicas: 2\n"
	if f.rig.product == (fluxCD{}) {
		files["apps/shop/charts.yaml"] = fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts}, spec: {interval: 1h, url: %q}}\n", server.RepositoryURL)
		files[webFile] = releaseDocument("web", "chart: {spec: {chart: web, version: '0.x', sourceRef: {kind: HelmRepository, name: charts}}}") + "  values:\n    " + files[webFile]
		files[storeFile] = f.storeRelease() + "  values:\n    web:\n      replicas: 2\n"
	}
	return files, func(repository string) func(*unstructured.Unstructured) {
		return func(obj *unstructured.Unstructured) {
			unstructured.RemoveNestedField(obj.Object, "spec", "source")
			f.with("GitRepository", "spec.url", repository)(obj)
			f.with("Application", "spec.sources", fmt.Sprintf(`[{repoURL: %[1]q, targetRevision: main, ref: values},
  {repoURL: %[2]q, chart: web, targetRevision: 0.1.0, helm: {releaseName: web, valueFiles: [$values/%[3]s]}},
  {repoURL: %[1]q, targetRevision: main, path: charts/store, helm: {releaseName: store, valueFiles: [/%[4]s]}}]`,
				repository, server.RepositoryURL, webFile, storeFile))(obj)
		}
	}
}

// adoptReleases points a target at the releases once they are installed, which must commit nothing.
func (f *fleet) adoptReleases(changes ...func(*unstructured.Unstructured)) {
	f.T.Helper()
	f.watch()
	f.install(f.applier, changes...)
	f.waitStates(func(states []string) bool { return len(states) == 1 }, f.names...)
	f.mirror(values{"store-settings.currency": "EUR"}, chartCollections)
	f.WaitPending()
}

// lands makes an edit, and waits until it has changed exactly some lines and is applied.
func (f *fleet) lands(name, patch string, lines ...string) {
	f.T.Helper()
	head := f.Head()
	f.alice.StrategicPatch(name, "%s", patch)
	f.waitChanged(head, lines...)
}

func (f *fleet) waitChanged(since string, lines ...string) {
	f.T.Helper()
	f.Eventually(func() error {
		changed := f.ChangedLines(since)
		for i, line := range changed {
			changed[i] = line[:1] + strings.TrimSpace(strings.ReplaceAll(line[1:], `"`, "'"))
		}
		if !slices.Equal(changed, lines) {
			return fmt.Errorf("the changed lines are %q, want %q", changed, lines)
		}
		return f.checkApplied()
	})
}

func inContainer(name, fields string) string {
	return fmt.Sprintf("spec: {template: {spec: {containers: [{name: %s, %s}]}}}", name, fields)
}

// expectStates says how many states each Deployment has had. One more would be a rollout.
func (f *fleet) expectStates(want map[string]int) {
	f.T.Helper()
	for name, count := range want {
		f.waitStates(func(states []string) bool { return len(states) == count }, name)
	}
}

func editsOfChartsBecomeValues(f *fleet, reviewer *cluster.Operator) {
	files, sources := f.ownReleases()
	f.Commit(files)
	f.adoptReleases(sources(f.Repo.URL))
	f.WaitReviewed("Deployment/web", reviewer)

	f.T.Log("The checksum of the settings rolls the web server once")
	f.lands("ConfigMap/store-settings", "data: {currency: USD}", "+settings:", "+currency: USD")
	f.expectStates(map[string]int{"store-web": 2})

	f.T.Log("Edits outlast an upgrade for another's commit")
	f.pushes.shut()
	f.alice.StrategicPatch("Deployment/web", "spec: {replicas: 4}")
	f.alice.StrategicPatch("Deployment/web", "%s", inContainer("web", "image: 'nginx:1.27', resources: {limits: {memory: 1Gi}}"))
	f.alice.StrategicPatch("Deployment/store-web", "%s", inContainer("web", "env: [{name: LOG_LEVEL, value: debug}]"))
	f.alice.StrategicPatch("Deployment/store-cache", "spec: {replicas: 3}")
	f.waitHeld(&f.pushes)
	indent := map[bool]string{true: "    "}[f.rig.product == (fluxCD{})]
	head := f.Commit(map[string]string{storeFile: f.Files()[storeFile] + indent + "worker: {replicas: 2}\n"})
	f.fetch()
	f.waitHas(2, 2, "replicas: 2")
	f.pushes.open()
	f.waitChanged(head, "+cache:", "+replicaCount: 3", "+logLevel: debug",
		"-replicaCount: 1 # at night", "+image:", "+tag: '1.27'", "+replicaCount: 4 # at night", "+resources:", "+limits:", "+memory: 1Gi")
	if authors := f.RunGit("log", "--format=%an", head+"..main"); strings.ReplaceAll(authors, "alice", "") != strings.Repeat("\n", strings.Count(authors, "\n")) {
		f.T.Errorf("the authors are %q", authors)
	}
	f.expectHelmAgrees("web", webFile, charts.Created(f.T, "web"))
	f.expectHelmAgrees("store", storeFile, charts.Store(f.T))

	f.T.Log("No value changes the image of the worker alone")
	head = f.Head()
	f.alice.StrategicPatch("Deployment/store-worker", "%s", inContainer("worker", "image: 'example.com/store:1.1'"))
	if f.rig.product == (fluxCD{}) {
		f.WaitFile(storeFile, "postRenderers:", "image: example.com/store:1.1")
		f.Eventually(f.checkApplied)
		f.expectStates(map[string]int{"store-worker": 3})
	} else {
		if pending := f.WaitPending("Refused deployment/store-worker"); !strings.Contains(pending[0].Message, "image.tag") {
			f.T.Errorf("the nearest value is not named: %s", pending[0].Message)
		}
		f.expectCommits(head)
	}
	f.expectStates(map[string]int{"web": 3, "store-web": 3, "store-cache": 2})
	if f.rig.product != (fluxCD{}) {
		return
	}

	f.T.Log("A rollback by hand takes no commit back, even if it only removes a field, on the client side")
	f.lands("Deployment/web", "spec: {template: {metadata: {annotations: {team: shop}}}}", "+podAnnotations:", "+team: shop")
	head = f.Head()
	f.run("helm", "", "rollback", "web", "--server-side=false")
	f.WaitPending("UnknownActor deployment/web")
	f.run("helm", "", "rollback", "store", "1", "--force-conflicts")
	f.WaitPending("UnknownActor configmap/store-settings", "UnknownActor deployment/store-cache", "UnknownActor deployment/store-web",
		"UnknownActor deployment/store-worker", "UnknownActor deployment/web")
	f.expectCommits(head)
}

// expectHelmAgrees has the helm program render a chart with the values in Git, and compares its Deployments with the live ones.
func (f *fleet) expectHelmAgrees(release, file string, chart map[string]string) {
	f.T.Helper()
	given := []byte(f.Files()[file])
	if f.rig.product == (fluxCD{}) {
		var document struct {
			Spec struct{ Values map[string]any }
		}
		f.Must(yaml.Unmarshal(given, &document))
		given, _ = yaml.Marshal(document.Spec.Values)
	}
	archive := filepath.Join(f.T.TempDir(), "chart.tgz")
	f.Must(os.WriteFile(archive, charts.Pack(chart), 0o600))
	compared := 0
	for document := range strings.SplitSeq(f.run("helm", string(given), "template", release, archive, "--values=-"), "\n---\n") {
		if !strings.Contains(document, "\nkind: Deployment\n") {
			continue
		}
		var rendered, live appsv1.Deployment
		f.Must(yaml.Unmarshal([]byte(document), &rendered))
		f.Must(f.Client.Get(f.T.Context(), client.ObjectKey{Namespace: f.Namespace, Name: rendered.Name}, &live))
		rendered.Namespace, rendered.Name = f.Namespace, "with-defaults"
		f.Must(f.Client.Create(f.T.Context(), &rendered, client.DryRunAll))
		if diff := cmp.Diff(rendered.Spec, live.Spec); diff != "" {
			f.T.Errorf("helm disagrees about %s (-helm +live):\n%s", live.Name, diff)
		}
		compared++
	}
	if compared == 0 {
		f.T.Errorf("helm has rendered no Deployment of %s", release)
	}
}

// nestedReleases are documents that correct drift: HelmReleases, one of them from a registry, or Applications.
func (f *fleet) nestedReleases() map[string]string {
	server, files := f.addCharts()
	if f.rig.product == (fluxCD{}) {
		const corrected = "  driftDetection: {mode: enabled}\n"
		maps.Copy(files, map[string]string{
			"apps/shop/charts.yaml": fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: web},
  spec: {interval: 1h, insecure: true, url: %s/web, ref: {tag: 0.1.0}, layerSelector: {operation: copy}}}`, server.RegistryURL),
			"apps/shop/values.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web-values\ndata:\n  values.yaml: |\n    replicaCount: 1\n",
			webFile:                 releaseDocument("web", "chartRef: {kind: OCIRepository, name: web}") + corrected + "  valuesFrom: [{kind: ConfigMap, name: web-values}]\n",
			storeFile:               f.storeRelease() + corrected,
		})
		return files
	}
	child := func(name, source, helm string) string {
		f.objects = append(f.objects, f.In(gitops.ArgoNamespace).Ref(adapterChild+f.Namespace+"-"+name))
		return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %[1]s-%[2]s, namespace: argocd}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: %[1]s}
  syncPolicy: {automated: {selfHeal: true}}
  source:
    %[3]s
    helm:
      releaseName: %[2]s
      %[4]s
`, f.Namespace, name, source, helm)
	}
	files[webFile] = child("web", fmt.Sprintf("repoURL: %s\n    chart: web\n    targetRevision: 0.1.0", server.RepositoryURL), "valuesObject:\n        replicaCount: 1")
	files[storeFile] = child("store", fmt.Sprintf("repoURL: %s\n    path: charts/store\n    targetRevision: main", f.Repo.URL), "valuesObject:\n        password: fixed-for-argo")
	return files
}

// publishStore commits another version of that chart, with a template that is broken or empty. Flux takes no change without a new version.
func (f *fleet) publishStore(version, template string) (commit string) {
	commit = f.Commit(map[string]string{
		"charts/store/Chart.yaml":          strings.Replace(charts.Store(f.T)["Chart.yaml"], "version: 1.0.0", "version: "+version, 1),
		"charts/store/templates/more.yaml": template,
	})
	f.announce()
	// Flux packs the chart some time after the commit, and the operator looks for it at each fetch.
	f.Eventually(func() error {
		f.Reconcile(scenario.Branch)
		if status, _ := f.Status(scenario.Target); meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionRenderMatchesLive) != (template == "") {
			return fmt.Errorf("the conditions are still %v", status.Conditions)
		}
		return nil
	})
	return commit
}

func editsOfNestedReleasesAreRepaired(s *shop) {
	f := emptyFleet(s)
	f.Commit(f.nestedReleases())
	live := values{"store-settings.currency": "EUR"}
	if f.rig.product == (fluxCD{}) {
		live["web-values.values.yaml"] = "replicaCount: 1\n"
	}
	f.watch()
	f.install(f.applier)
	f.waitStates(func(states []string) bool { return len(states) == 1 }, f.names...)
	f.mirror(live, chartCollections)
	f.WaitPending()

	f.T.Log("With no webhook, the release takes the edit back, and then gets it from Git")
	head := f.Head()
	f.pushes.shut()
	f.edit(0, "spec: {replicas: 4}")
	if f.rig.product == (fluxCD{}) {
		f.Patch(adapterRelease, "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}")
	}
	f.waitHas(0, 3, "replicas: 1")
	f.pushes.open()
	f.waitChanged(head, "-replicaCount: 1", "+replicaCount: 4")
	f.waitHas(0, 4, "replicas: 4")

	f.T.Log("A chart that does not render stops only its own objects")
	f.publishStore("1.0.1", `{{ fail "not yet" }}`)
	f.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionFalse, v1alpha1.ReasonChartFailed, "store", "not yet")
	f.edit(3, "spec: {replicas: 3}")
	f.WaitPending("Refused deployment/store-cache")
	f.lands("Deployment/web", "spec: {replicas: 5}", "-replicaCount: 4", "+replicaCount: 5")

	head = f.publishStore("1.0.2", "")
	f.WaitFile(storeFile, "replicaCount: 3")
	f.WaitPending()
	f.Eventually(f.checkApplied)
	f.waitStates(func(states []string) bool { return strings.Contains(states[len(states)-1], "replicas: 3") }, "store-cache")
	f.expectCommits(head, "store-cache")
}

func editsOfChartsAreReviewed(s *shop, host *gitea.Server) {
	f := &reviewedFleet{fleet: emptyFleet(s), host: host}
	files, sources := f.ownReleases()
	f.open(files, sources)

	f.edit(0, "spec: {replicas: 4}")
	f.waitRequest(1, "-replicaCount: 1 # at night", "+replicaCount: 4 # at night")
	f.WaitPending("InReview deployment/web")
	f.merge(1, gitea.Squash)
	f.WaitPending()

	f.edit(3, "spec: {replicas: 3}")
	f.waitRequest(2, "+cache:", "+replicaCount: 3")
	f.WaitPending("InReview deployment/store-cache")
	f.Must(f.repo.Close(2))
	f.Reconcile(scenario.Branch)
	f.waitHas(3, 3, "replicas: 1")
	f.WaitPending()
	f.expectStates(map[string]int{"web": 2})
}
