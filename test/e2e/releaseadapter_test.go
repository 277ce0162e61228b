//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/test/cluster/charts"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// These are parts of the adapters' tests, and share their clusters.

const (
	adapterRelease = "helm.toolkit.fluxcd.io/v2 HelmRelease/web"
	adapterChild   = "argoproj.io/v1alpha1 Application/"
)

// webChart has the ConfigMap web, and fails for the value "bad".
func webChart() map[string]string {
	return map[string]string{
		"Chart.yaml":         "{apiVersion: v2, name: web, version: 1.0.0}",
		"templates/web.yaml": `{{ if eq .Values.value "bad" }}{{ fail (print "refusing " .Values) }}{{ end }}` + smokeConfigMap("web", "{{ .Values.value }} "),
	}
}

func withChart(files map[string]string) map[string]string {
	for name, content := range webChart() {
		files["chart/"+name] = content
	}
	return files
}

// chartedObject returns the chart's ConfigMap, and fails unless that has a value already.
func chartedObject(s *scenario.Scenario, want string) *object.Object {
	s.T.Helper()
	found := s.Get("ConfigMap/web")
	if got, _, _ := unstructured.NestedString(found.Object, "data", "value"); got != want {
		s.T.Fatalf("the value is %q, want %q", got, want)
	}
	text, err := found.MarshalJSON()
	s.Must(err)
	o, err := object.Decode(&object.Type{Version: "v1", Kind: "ConfigMap", Tools: tools.All()}, text)
	s.Must(err)
	return o
}

// wantAnswer returns the cause of the hindrance.
func wantAnswer(s *scenario.Scenario, a applier.Applier, namespace string, r model.ReleaseRequest, want model.ApplyPhase) string {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(s.T.Context(), scenario.Patience)
	defer cancel()
	r.Commit = model.Revision(s.Head())
	why, err := a.AwaitRelease(ctx, []string{namespace}, r)
	if err != nil || why.Phase != want {
		s.T.Fatalf("got %+v and %v, want the phase %d", why, err, want)
	}
	return why.Cause
}

// waitUninvited has an asker without consent wait for a moment, and reports whether the release answered.
func waitUninvited(s *scenario.Scenario, a applier.Applier, r model.ReleaseRequest) bool {
	ctx, cancel := context.WithTimeout(s.T.Context(), 300*time.Millisecond)
	defer cancel()
	r.Commit = model.Revision(s.Head())
	why, err := a.AwaitRelease(ctx, []string{"stranger"}, r)
	return err == nil && why == model.Hindrance{}
}

// commitRelease has the Kustomization apply a HelmRelease and the ConfigMap of its values.
func (f *fluxFixture) commitRelease(value, more string) {
	f.Commit(withChart(map[string]string{
		"apps/values.yaml": fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: values}, data: {values.yaml: "value: %s"}}`, value),
		"apps/web.yaml": `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}, spec: {
  interval: 1h, chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: shop}}}, values: {count: 1},
  install: {disableWait: true}, upgrade: {disableWait: true},
  valuesFrom: [{kind: ConfigMap, name: values}, {kind: Secret, name: token, valuesKey: token, targetPath: token}], ` + more + `}}`,
	}))
	f.Must(f.adapter.Refresh(f.patiently(), f.request()))
	f.Must(f.adapter.Apply(f.patiently(), f.request()))
}

func (f *fluxFixture) installRelease() model.ReleaseRequest {
	f.Create(`{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: hunter2}}`)
	f.commitRelease("first", "")
	r := model.ReleaseRequest{Release: object.Applier{Tool: fluxtool.Releases, Namespace: f.Namespace, Name: "web"}}
	f.wantRelease(r, 0, "first")
	return r
}

func (f *fluxFixture) wantRelease(r model.ReleaseRequest, phase model.ApplyPhase, value string) string {
	f.T.Helper()
	cause := wantAnswer(f.Scenario, f.adapter, f.Namespace, r, phase)
	chartedObject(f.Scenario, value)
	return cause
}

func (f *fluxFixture) releaseTakesValues() {
	r, self := f.installRelease(), object.Applier{Tool: fluxtool.Tool, Namespace: f.Namespace, Name: "shop"}
	parent, err := flux.Parent(f.T.Context(), dynamic.NewForConfigOrDie(f.Cluster.Config), r.Release)
	if stamp := self.Release(chartedObject(f.Scenario, "first")); err != nil || parent != self || stamp != r.Release {
		f.T.Errorf("the object's release is %s, and the parent %s: %v", stamp, parent, err)
	}

	f.commitRelease("second", "")
	if waitUninvited(f.Scenario, f.adapter, r) {
		f.T.Error("it passes for having values that it has not looked at")
	}
	if marks := f.Get(adapterRelease).GetAnnotations(); len(marks) > 0 {
		f.T.Errorf("it was asked without need or consent: %v", marks)
	}
	other := flux.New(applier.NewClient(dynamic.NewForConfigOrDie(f.Cluster.Config)), object.Applier{Tool: fluxtool.Tool, Namespace: f.Namespace, Name: "other"}, applier.Branch{})
	wantAnswer(f.Scenario, other, f.Namespace, r, 0)
	chartedObject(f.Scenario, "first")
	f.wantRelease(r, 0, "second")

	const patched = `postRenderers: [{kustomize: {patches: [{target: {name: web}, patch: '[{"op": "replace", "path": "/data/value", "value": "patched"}]'}]}}]`
	f.commitRelease("second", "suspend: true, "+patched)
	waitControlled(f.Scenario, adapterRelease, "{.status.observedGeneration}", "2")
	f.wantRelease(r, model.ApplyObstructed, "second")
	f.commitRelease("second", patched)
	f.wantRelease(r, 0, "patched")

	f.commitRelease("bad", patched)
	if cause := f.wantRelease(r, model.ApplyFailing, "patched"); strings.Contains(cause, "hunter2") || !strings.Contains(cause, "UpgradeFailed") {
		f.T.Errorf("the cause is %q", cause)
	}
}

func (f *fluxFixture) releaseRewrites() {
	r := f.installRelease()
	for _, c := range []struct {
		mode, version, value string
		want                 model.ApplyPhase
	}{{"disabled", "2", "first", 0}, {"enabled", "2", "first", 0}, {"warn", "2", "edited", model.ApplyFailing}} {
		r.Rewrite = nil
		f.commitRelease("first", "driftDetection: {mode: "+c.mode+"}")
		f.wantRelease(r, 0, "first")
		f.SetValue("web", "edited")
		r.Rewrite = []*object.Object{chartedObject(f.Scenario, "edited")}
		f.wantRelease(r, c.want, c.value)
		waitControlled(f.Scenario, adapterRelease, "{.status.history[0].version}", c.version)
	}
}

func adapterAwaitsChild(a *adaptedApp) {
	name, home := a.Namespace+"-web", a.In(gitops.ArgoNamespace)
	// With the chart beside its $values, Argo CD fails a sync if a commit comes between its looks at the two sources.
	server := charts.Start(a.T)
	server.Add(charts.Pack(webChart()))
	commitChild := func(value, project, policy string) {
		commit := a.commit(map[string]string{
			"values/web.yaml": "value: " + value,
			"apps/web.yaml": fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s, namespace: argocd}, spec: {
  project: %s, destination: {server: "https://kubernetes.default.svc", namespace: %s}, syncPolicy: {%s}, sources: [
    {repoURL: %[5]q, targetRevision: main, ref: values},
    {repoURL: %[6]q, targetRevision: 1.0.0, chart: web, helm: {valueFiles: [$values/values/web.yaml], valuesObject: {count: 0}, skipCrds: false}}]}}`,
				name, project, a.Namespace, policy, a.Repo.URL, server.RepositoryURL),
		})
		if a.spec.Automated { // it exists
			a.Must(a.ask(a.adapter.Refresh, commit, applier.State{}))
		} else {
			a.spec.Automated = true
			a.Must(a.Client.Create(a.T.Context(), a.spec.Object()))
		}
		a.await("the parent has it", func(s applier.State) bool { return s.Applied == commit && s.Run == "" })
	}
	r := model.ReleaseRequest{Release: object.Applier{Tool: argotool.Tool, Name: name}}
	want := func(phase model.ApplyPhase, value string) *object.Object {
		a.T.Helper()
		wantAnswer(a.Scenario, a.adapter, gitops.ArgoNamespace, r, phase)
		return chartedObject(a.Scenario, value)
	}

	commitChild("first", "default", "automated: {}")
	self := object.Applier{Tool: argotool.Tool, Namespace: gitops.ArgoNamespace, Name: a.spec.Name}
	stamp := self.Release(want(0, "first"))
	if ids, err := argocd.WithParents(a.T.Context(), dynamic.NewForConfigOrDie(a.Cluster.Config), stamp); err != nil || stamp != r.Release || len(ids) != 2 || ids[1] != self {
		a.T.Errorf("the stamp %s nominates %v: %v", stamp, ids, err)
	}
	commitChild("second", "default", "automated: {}")
	a.afterPatch.Store(new(func() { a.T.Error("it was asked without consent") }))
	if waitUninvited(a.Scenario, a.adapter, r) { // a comparison after its last sync may have found the commit
		chartedObject(a.Scenario, "second")
	}
	a.afterPatch.Store(nil)
	want(0, "second")
	wantAnswer(a.Scenario, a.adapter, "stranger", r, 0) // it can also tell without asking

	a.SetValue("web", "edited")
	r.Rewrite = []*object.Object{chartedObject(a.Scenario, "edited")}
	want(0, "second")
	waitControlled(home, adapterChild+name, "{.status.operationState.operation.sync.resources[*].name}", "web")

	// A manual child has yet to be given this value.
	r.Rewrite = nil
	commitChild("second", "default", "syncOptions: [Force=true]")
	want(0, "second")
	if run, err := a.adapter.ReadRelease(a.T.Context(), r.Release); err != nil || run != (model.ReleaseRun{Forces: true}) {
		a.T.Errorf("its run is %+v: %v", run, err)
	}
	home.Create(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: %s}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}],
  syncWindows: [{kind: deny, schedule: "* * * * *", duration: 1h, applications: ["*"], manualSync: true}]}}`, name)
	commitChild("third", name, "")
	r.Rewrite = []*object.Object{want(0, "second")}
	want(model.ApplyForeign, "second")
	r.Always = true
	want(model.ApplyFrozen, "second")
}
