//go:build e2e

package e2e_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

const (
	adapterKustomization = "kustomize.toolkit.fluxcd.io/v1 Kustomization/shop"
	adapterSource        = "source.toolkit.fluxcd.io/v1 GitRepository/shop"
)

// TestFluxAdapter runs no operator. Flux's intervals are an hour, so what happens was asked for.
func TestFluxAdapter(t *testing.T) {
	t.Parallel()
	stage := scenario.NewStage(t)
	controllers, err := gitops.StartFlux(t.Context(), stage.Cluster, gitops.Options{Log: t.Output()})
	if err != nil {
		t.Fatal(err)
	}
	stopAfterSmokeTest(t, controllers)

	for name, test := range map[string]func(*fluxFixture){
		"a commit is fetched and applied": (*fluxFixture).fetchAndApply,
		"an apply undoes drift":           (*fluxFixture).undoDrift,
		"another client stamps too":       (*fluxFixture).competingStamps,
		"a fetch fails":                   (*fluxFixture).failedFetch,
		"a run fails":                     (*fluxFixture).failedRun,
		"the source leaves the path out":  (*fluxFixture).ignoredPath,
		"a dependency is not ready":       (*fluxFixture).lateDependency,
		"variables":                       (*fluxFixture).variables,
		"a release takes its values":      (*fluxFixture).releaseTakesValues,
		"a release writes again":          (*fluxFixture).releaseRewrites,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFluxFixture(t, stage))
		})
	}
}

type fluxFixture struct {
	*scenario.Scenario
	adapter *flux.Kustomization
}

func newFluxFixture(t *testing.T, stage *scenario.Stage) *fluxFixture {
	f := &fluxFixture{Scenario: stage.Scenario(t)}
	f.connect(stage.Cluster.Config)

	f.commitValue("first")
	source := gitops.GitRepository{Namespace: f.Namespace, Name: "shop", Remote: gitops.Remote{URL: f.Repo.URL, Branch: "main"}, Interval: time.Hour}
	f.Must(f.Client.Create(t.Context(), source.Object()))
	f.createKustomization("shop", "./apps")
	f.Must(f.adapter.Refresh(f.patiently(), f.request()))
	f.Must(f.adapter.Apply(f.patiently(), f.request()))
	f.wantValue("first")
	return f
}

// patiently bounds one wait.
func (f *fluxFixture) patiently() context.Context {
	ctx, cancel := context.WithTimeout(f.T.Context(), scenario.Patience)
	f.T.Cleanup(cancel)
	return ctx
}

func (f *fluxFixture) connect(config *rest.Config) {
	api, err := dynamic.NewForConfig(config)
	f.Must(err)
	url, err := gitrepo.ParseURL(f.Repo.URL)
	f.Must(err)
	f.adapter = flux.New(applier.NewClient(api), object.Applier{Tool: fluxtool.Tool, Namespace: f.Namespace, Name: "shop"}, applier.Branch{URL: url, Name: "main"})
}

func (f *fluxFixture) createKustomization(name, path string) {
	f.Must(f.Client.Create(f.T.Context(), gitops.Kustomization{
		Namespace: f.Namespace, Name: name, Source: "shop", Path: path, TargetNamespace: f.Namespace, Interval: time.Hour, Prune: true,
	}.Object()))
}

func (f *fluxFixture) commitValue(value string) {
	f.Commit(map[string]string{"apps/settings.yaml": smokeConfigMap("settings", value)})
}

func (f *fluxFixture) request() applier.Request {
	return applier.Request{Commit: model.Revision(f.Head()), Namespaces: []string{f.Namespace}}
}

// wantValue does not wait: an answer means that the work is done.
func (f *fluxFixture) wantValue(want string) {
	f.T.Helper()
	settings := f.Ref("ConfigMap/settings")
	f.Must(f.Client.Get(f.T.Context(), client.ObjectKeyFromObject(settings), settings))
	if got, _, _ := unstructured.NestedString(settings.Object, "data", "value"); got != want {
		f.T.Fatalf("the value is %q, want %q", got, want)
	}
}

// atRest returns the first state between two runs.
func (f *fluxFixture) atRest() (state applier.State) {
	f.T.Helper()
	f.Must(applier.Await(f.patiently(), f.adapter.Watch, func(ctx context.Context) (done bool, err error) {
		state, err = f.adapter.Read(ctx)
		return state.Run == "", err
	}))
	return state
}

func (f *fluxFixture) wantFailure(err error, words string) string {
	f.T.Helper()
	failure := f.atRest().Failure
	if !errors.Is(err, applier.ErrFailed) || !strings.Contains(err.Error(), words) || !strings.Contains(failure, words) {
		f.T.Fatalf("got %v and the failure %q, want both with %q", err, failure, words)
	}
	return failure
}

func (f *fluxFixture) fetchAndApply() {
	f.commitValue("second")
	skipped := f.request()
	f.Commit(map[string]string{
		"apps/settings.yaml": smokeConfigMap("settings", "third"),
		"apps/role.yaml":     `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "shop:reader"}}`,
	})
	f.Must(f.adapter.Refresh(f.patiently(), skipped))
	f.Must(f.adapter.Apply(f.patiently(), skipped))
	f.wantValue("third")

	state, head := f.atRest(), f.request().Commit
	inventory := map[object.ID]bool{
		{Kind: "ConfigMap", Namespace: f.Namespace, Name: "settings"}:                                   true,
		{Group: "rbac.authorization.k8s.io", Kind: "Role", Namespace: f.Namespace, Name: "shop:reader"}: true,
	}
	if state.Fetched != head || state.Applied != head || state.Failure != "" || state.Obstacle != nil || !maps.Equal(state.Inventory, inventory) {
		f.T.Errorf("at %s, the state is %+v", head, state.ApplierState)
	}
}

func (f *fluxFixture) undoDrift() {
	for range 5 {
		f.SetValue("settings", "drifted")
		f.Must(f.adapter.Apply(f.patiently(), f.request()))
		f.wantValue("first")
	}
}

func (f *fluxFixture) competingStamps() {
	// Each of our stamps is replaced at once, as a rule before Flux has seen it.
	proxy, err := f.Cluster.StartProxy()
	f.Must(err)
	defer proxy.Close()
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(w, r)
		if r.Method != http.MethodPatch {
			return
		}
		name := adapterSource
		if strings.Contains(r.URL.Path, "/kustomizations/") {
			name = adapterKustomization
		}
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": %q}}}`, rand.Text())
		if err := f.Client.Patch(f.T.Context(), f.Ref(name), client.RawPatch(types.MergePatchType, patch)); err != nil {
			f.T.Error(err)
		}
	})
	f.connect(proxy.Config)
	for _, value := range []string{"second", "third", "fourth"} {
		f.commitValue("skipped")
		skipped := f.request()
		f.commitValue(value)
		f.Must(f.adapter.Refresh(f.patiently(), skipped))
		f.SetValue("settings", "drifted")
		f.Must(f.adapter.Apply(f.patiently(), skipped))
		f.wantValue(value)
	}
}

func (f *fluxFixture) failedFetch() {
	f.commitValue("second")
	restore := f.FailGit()
	f.wantFailure(f.adapter.Refresh(f.patiently(), f.request()), "GitOperationFailed")
	restore()
	f.Must(f.adapter.Refresh(f.patiently(), f.request()))
	f.Must(f.adapter.Apply(f.patiently(), f.request()))
	f.wantValue("second")
}

func (f *fluxFixture) failedRun() {
	f.Commit(map[string]string{"apps/broken.yaml": "kind: ["})
	f.Must(f.adapter.Refresh(f.patiently(), f.request()))
	first := f.wantFailure(f.adapter.Apply(f.patiently(), f.request()), "broken.yaml")
	if second := f.wantFailure(f.adapter.Apply(f.patiently(), f.request()), "broken.yaml"); second != first {
		f.T.Errorf("a retry changed the failure from %q to %q", first, second)
	}
	f.Commit(nil, "apps/broken.yaml")
	f.Must(f.adapter.Refresh(f.patiently(), f.request()))
	f.Must(f.adapter.Apply(f.patiently(), f.request()))
	if failure := f.atRest().Failure; failure != "" {
		f.T.Errorf("it still fails: %s", failure)
	}
}

func (f *fluxFixture) ignoredPath() {
	f.Patch(adapterSource, `spec: {ignore: /other}`)
	f.Patch(adapterKustomization, `spec: {path: other}`)
	f.Commit(map[string]string{"other/settings.yaml": smokeConfigMap("settings", "other")})
	f.Must(f.adapter.Refresh(f.patiently(), f.request()))
	f.wantFailure(f.adapter.Apply(f.patiently(), f.request()), "spec.ignore")
}

func (f *fluxFixture) lateDependency() {
	f.createKustomization("base", "base")
	f.Patch(adapterKustomization, `spec: {dependsOn: [{name: base}]}`)
	f.SetValue("settings", "drifted")
	answer, request := make(chan error, 1), f.request()
	go func() { answer <- f.adapter.Apply(f.patiently(), request) }()
	waitControlled(f.Scenario, adapterKustomization, `{.status.conditions[?(@.type=="Ready")].reason}`, "DependencyNotReady")
	if failure := f.atRest().Failure; failure != "" || len(answer) > 0 {
		f.T.Fatalf("while it waits, there are %d answers and the failure %q", len(answer), failure)
	}
	f.Commit(map[string]string{"base/base.yaml": smokeConfigMap("base", "first")})
	f.Must(f.adapter.Refresh(f.patiently(), f.request()))
	f.Must(<-answer)
	f.wantValue("first")
}

func (f *fluxFixture) variables() {
	f.Create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: vars}, data: {A: "m\nap", B: map, C: map}}`)
	f.Create(`{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {B: secret, C: secret}}`)
	f.Patch(adapterKustomization, `spec: {postBuild: {substitute: {C: inline}, substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}]}}`)
	const text = "${A}-${B}-${C}"
	f.commitValue(`"` + text + `"`)
	f.Must(f.adapter.Refresh(f.patiently(), f.request()))
	f.Must(f.adapter.Apply(f.patiently(), f.request()))
	known := f.atRest().Roots[0].Substitution.Variables
	f.wantValue(os.Expand(text, func(name string) string { return known[name] }))
}
