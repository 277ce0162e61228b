//go:build e2e

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// These tests run no operator. They call the adapter as a worker does.

func TestArgoAdapter(t *testing.T) {
	t.Parallel()
	for _, version := range []gitops.ArgoVersion{gitops.ArgoV2, gitops.ArgoV3} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			stage := scenario.NewStage(t)
			argo, err := gitops.StartArgoCD(t.Context(), stage.Cluster, version, gitops.Options{Log: t.Output()})
			if err != nil {
				t.Fatal(err)
			}
			stopAfterSmokeTest(t, argo)
			tests := map[string]func(*adaptedApp){
				"manual":      adapterFollowsManualApp,
				"wiped token": adapterConfirmsByHistory,
				"automated":   adapterRepairsSeveralSources,
			}
			if version == gitops.ArgoV3 {
				tests["newer fields"] = adapterKnowsNewerFields
				tests["child"] = adapterAwaitsChild
			}
			for name, test := range tests {
				t.Run(name, func(t *testing.T) { test(newAdaptedApp(stage.Scenario(t))) })
			}
		})
	}
}

// adaptedApp is a manual Application of the folder apps, yet to be created, and its adapter.
type adaptedApp struct {
	*scenario.Scenario
	spec    gitops.Application
	adapter *argocd.Application
	// afterPatch runs between the adapter's next patch and its reading of the answer.
	afterPatch atomic.Pointer[func()]
}

type adapterTransport struct {
	next http.RoundTripper
	app  *adaptedApp
}

func (t adapterTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err == nil && r.Method == http.MethodPatch && response.StatusCode == http.StatusOK {
		if after := t.app.afterPatch.Swap(nil); after != nil {
			(*after)()
		}
	}
	return response, err
}

func newAdaptedApp(s *scenario.Scenario) *adaptedApp {
	a := &adaptedApp{Scenario: s, spec: gitops.Application{
		Name: s.Namespace, Remote: gitops.Remote{URL: s.Repo.URL, Branch: "main"}, Path: "apps", DestinationNamespace: s.Namespace,
	}}
	url, err := gitrepo.ParseURL(s.Repo.URL)
	s.Must(err)
	config := rest.CopyConfig(s.Cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return adapterTransport{next, a} })
	name := object.Applier{Tool: argotool.Tool, Namespace: gitops.ArgoNamespace, Name: a.spec.Name}
	a.adapter = argocd.New(applier.NewClient(dynamic.NewForConfigOrDie(config)), name, applier.Branch{URL: url, Name: "main"})
	return a
}

func (a *adaptedApp) commit(files map[string]string) model.Revision {
	return model.Revision(a.Commit(files))
}

func (a *adaptedApp) id(name string) object.ID {
	return object.ID{Kind: "ConfigMap", Namespace: a.Namespace, Name: name}
}

func (a *adaptedApp) await(what string, holds func(applier.State) bool) (state applier.State) {
	a.T.Helper()
	a.Eventually(func() (err error) {
		if state, err = a.adapter.Read(a.T.Context()); err == nil && !holds(state) {
			err = fmt.Errorf("waiting until %s: %+v", what, state)
		}
		return err
	})
	return state
}

// now is await for what must hold already.
func (a *adaptedApp) now(what string, holds func(applier.State) bool) applier.State {
	a.T.Helper()
	state, err := a.adapter.Read(a.T.Context())
	a.Must(err)
	if !holds(state) {
		a.T.Fatalf("want that %s: %+v", what, state)
	}
	return state
}

func (a *adaptedApp) ask(method func(context.Context, applier.Request) error, commit model.Revision, known applier.State) error {
	ctx, cancel := context.WithTimeout(a.T.Context(), scenario.Patience)
	defer cancel()
	return method(ctx, applier.Request{Commit: commit, Namespaces: []string{gitops.ArgoNamespace}, Completed: known.Completed})
}

func adapterFollowsManualApp(a *adaptedApp) {
	first := a.commit(map[string]string{"apps/kept.yaml": smokeConfigMap("kept", "first")})
	a.Must(a.Client.Create(a.T.Context(), a.spec.Object()))
	a.Must(a.ask(a.adapter.Refresh, first, applier.State{}))
	state := a.now("nothing is applied", func(s applier.State) bool {
		return s.Obstacle == nil && s.Fetched == first && s.Applied == "" && s.Drifted && !s.Automated && s.Inventory != nil && len(s.Inventory) == 0
	})

	a.Must(a.ask(a.adapter.Apply, first, state))
	synced := a.now("the sync shows", func(s applier.State) bool {
		return s.Applied == first && s.Run == "" && s.Completed != "" && s.Inventory[a.id("kept")]
	})
	waitControlled(a.Scenario, "ConfigMap/kept", "{.data.value}", "first")

	a.SetValue("kept", "edited")
	mirrored := a.commit(map[string]string{"apps/kept.yaml": smokeConfigMap("kept", "edited")})
	a.Must(a.ask(a.adapter.Refresh, mirrored, synced))
	a.now("the edit is fetched", func(s applier.State) bool { return s.Fetched == mirrored })
	a.await("it counts as applied with no sync", func(s applier.State) bool {
		return s.Applied == mirrored && s.Completed == synced.Completed
	})

	broken := a.commit(map[string]string{"apps/broken.yaml": smokeConfigMap("Not_A_Name", "first")})
	a.Must(a.ask(a.adapter.Refresh, broken, synced))
	if err := a.ask(a.adapter.Apply, broken, synced); !errors.Is(err, applier.ErrFailed) {
		a.T.Fatalf("the sync of a broken commit gave %v", err)
	}
	a.now("the failure shows", func(s applier.State) bool {
		return s.Failure != "" && s.Applied == mirrored && s.Completed == synced.Completed && !s.Inventory[a.id("Not_A_Name")]
	})
}

// Each run of this hook leaves one more ConfigMap.
const countedHook = `
apiVersion: v1
kind: ConfigMap
metadata:
  generateName: hook-
  labels: {role: hook}
  annotations: {argocd.argoproj.io/hook: PreSync}
`

func adapterConfirmsByHistory(a *adaptedApp) {
	commit := a.commit(map[string]string{"apps/kept.yaml": smokeConfigMap("kept", "first"), "apps/hook.yaml": countedHook})
	app := a.spec.Object()
	a.Must(a.Client.Create(a.T.Context(), app))
	before := a.await("it is compared", func(s applier.State) bool { return s.Fetched == commit })
	awaitSyncBy := func(user string) {
		a.Eventually(func() error {
			a.Must(a.Client.Get(a.T.Context(), client.ObjectKeyFromObject(app), app))
			by, _, _ := unstructured.NestedString(app.Object, "status", "operationState", "operation", "initiatedBy", "username")
			if phase, _, _ := unstructured.NestedString(app.Object, "status", "operationState", "phase"); by != user || phase != "Succeeded" {
				return fmt.Errorf("the sync by %q is %q", by, phase)
			}
			return nil
		})
	}

	// The adapter sees nothing of its sync. The second is partial, so that it runs no hook itself.
	a.afterPatch.Store(new(func() {
		awaitSyncBy("backflow")
		a.Must(a.Client.Patch(a.T.Context(), app, client.RawPatch(types.MergePatchType, []byte(`{
			"operation": {"initiatedBy": {"username": "admin"}, "sync": {"resources": [{"kind": "ConfigMap", "name": "kept"}]}},
			"status": {"operationState": null}}`))))
		awaitSyncBy("admin")
	}))
	a.Must(a.ask(a.adapter.Apply, commit, before))

	if err := a.ask(a.adapter.Apply, commit, before); !errors.Is(err, applier.ErrBusy) {
		a.T.Errorf("a request from before the sync gave %v", err)
	}
	a.now("it is applied and idle", func(s applier.State) bool { return s.Applied == commit && s.Run == "" })
	awaitSyncBy("admin")
	var hooks corev1.ConfigMapList
	a.Must(a.Client.List(a.T.Context(), &hooks, client.InNamespace(a.Namespace), client.MatchingLabels{"role": "hook"}))
	if len(hooks.Items) != 1 {
		a.T.Errorf("the hook ran %d times", len(hooks.Items))
	}
}

func adapterRepairsSeveralSources(a *adaptedApp) {
	commit := a.commit(map[string]string{"apps/kept.yaml": smokeConfigMap("kept", "first"), "more/other.yaml": smokeConfigMap("other", "first")})
	app := a.spec.Object()
	// The cluster has no garbage collector, so a prune ends only if the sync has this option.
	var spec map[string]any
	a.Must(yaml.Unmarshal(fmt.Appendf(nil, `
project: default
destination: {name: in-cluster, namespace: %s}
sources: [{repoURL: %[2]q, path: apps, targetRevision: main}, {repoURL: %[2]q, path: more, targetRevision: main}]
syncPolicy: {automated: {prune: true}, syncOptions: [PrunePropagationPolicy=background]}
`, a.Namespace, a.Repo.URL), &spec))
	app.Object["spec"] = spec
	a.Must(a.Client.Create(a.T.Context(), app))
	state := a.await("it has synced by itself", func(s applier.State) bool {
		return s.Applied == commit && s.Run == "" && !s.Drifted && s.Completed != "" && len(s.Roots) == 2 && s.Automated && s.Prunes
	})

	kept := &corev1.ConfigMap{}
	a.Must(a.Client.Get(a.T.Context(), client.ObjectKey{Namespace: a.Namespace, Name: "kept"}, kept))
	stray := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: "stray", Labels: kept.Labels, Annotations: map[string]string{
		"argocd.argoproj.io/tracking-id": fmt.Sprintf("%s:/ConfigMap:%s/stray", a.spec.Name, a.Namespace),
	}}}
	a.Must(a.Client.Create(a.T.Context(), stray))
	a.SetValue("other", "drifted")
	a.await("it has drifted", func(s applier.State) bool {
		a.Must(a.Client.Get(a.T.Context(), client.ObjectKeyFromObject(app), app))
		resources, _, _ := unstructured.NestedSlice(app.Object, "status", "resources")
		return len(resources) == 3 && s.Drifted
	})
	a.now("the stray is not in the inventory", func(s applier.State) bool { return s.Applied == commit && len(s.Inventory) == 2 })

	a.Must(a.ask(a.adapter.Apply, commit, state))
	waitControlled(a.Scenario, "ConfigMap/other", "{.data.value}", "first")
	if err := a.Client.Get(a.T.Context(), client.ObjectKeyFromObject(stray), stray); !apierrors.IsNotFound(err) {
		a.T.Errorf("the stray was not pruned: %v, with the finalizers %q", err, stray.Finalizers)
	}
}

// The contract test has the types of 2.14, which lack these fields.
func adapterKnowsNewerFields(a *adaptedApp) {
	text, err := os.ReadFile("../../internal/applier/argocd/testdata/v3.json")
	a.Must(err)
	app := &unstructured.Unstructured{}
	a.Must(app.UnmarshalJSON(text))
	app.SetResourceVersion("")
	a.Must(a.Client.Create(a.T.Context(), app, client.DryRunAll, client.FieldValidation("Strict")))
}
