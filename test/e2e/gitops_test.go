//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/cluster/gitserver"
	"backflow.dev/backflow/test/scenario"
)

// These tests run no operator. They show that the appliers work as
// test/cluster/gitops starts them.

func TestHarnessRunsFlux(t *testing.T) {
	t.Parallel()
	shop, remote := smokeScenario(t)
	flux, err := gitops.StartFlux(t.Context(), shop.Cluster, gitops.Options{Log: t.Output()})
	shop.Must(err)
	stopAfterSmokeTest(t, flux)

	source := gitops.GitRepository{Namespace: shop.Namespace, Name: "shop", Remote: remote, Interval: time.Second}
	kustomization := gitops.Kustomization{
		Namespace: shop.Namespace, Name: "shop", Path: "apps", TargetNamespace: shop.Namespace,
		Interval: time.Second, Prune: true,
	}
	for _, obj := range []client.Object{source.Secret(), source.Object(), kustomization.Object()} {
		shop.Must(shop.Client.Create(t.Context(), obj))
	}
	smokeTest(shop, flux, func() {})
}

func TestHarnessRunsArgoCD(t *testing.T) {
	t.Parallel()
	for _, version := range []gitops.ArgoVersion{gitops.ArgoV2, gitops.ArgoV3} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			shop, remote := smokeScenario(t)
			argo, err := gitops.StartArgoCD(t.Context(), shop.Cluster, version, gitops.Options{Log: t.Output()})
			shop.Must(err)
			stopAfterSmokeTest(t, argo)
			collector, err := shop.Cluster.StartControllerManager(t.Context(), "garbage-collector-controller")
			shop.Must(err)
			t.Cleanup(collector.Kill)

			app := gitops.Application{
				Name: "shop", Remote: remote, Path: "apps", Recurse: true, DestinationNamespace: shop.Namespace,
				Automated: true, Prune: true, SelfHeal: true,
			}
			shop.Must(shop.Client.Create(t.Context(), app.Secret()))
			shop.Must(shop.Client.Create(t.Context(), app.Object()))
			smokeTest(shop, argo, func() {
				refresh := []byte(`{"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}`)
				shop.Must(shop.Client.Patch(t.Context(), app.Object(), client.RawPatch(types.MergePatchType, refresh)))
			})
		})
	}
}

type smokeApplier interface {
	Restart(context.Context) error
	Stop() error
	Log() string
}

// smokeScenario has a repository that needs a password, and holds two ConfigMaps.
func smokeScenario(t *testing.T) (*scenario.Scenario, gitops.Remote) {
	t.Helper()
	shop := scenario.NewStage(t).Scenario(t)
	remote := gitops.Remote{Branch: "main", Username: "applier", Password: "open sesame"}
	server, err := gitserver.Start(t.TempDir(), gitserver.Options{Username: remote.Username, Password: remote.Password})
	shop.Must(err)
	t.Cleanup(func() { shop.Must(server.Close()) })
	shop.Repo, err = server.Create("private")
	shop.Must(err)
	remote.URL = shop.Repo.URL
	shop.Commit(map[string]string{
		"apps/kept.yaml":        smokeConfigMap("kept", "first"),
		"apps/old/removed.yaml": smokeConfigMap("removed", "first"),
	})
	return shop, remote
}

func smokeConfigMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %s}\n", name, value)
}

func stopAfterSmokeTest(t *testing.T, applier smokeApplier) {
	t.Cleanup(func() {
		if err := applier.Stop(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log(applier.Log())
		}
	})
}

// smokeTest calls announce after a commit, for an applier that seldom polls.
func smokeTest(shop *scenario.Scenario, applier smokeApplier, announce func()) {
	waitControlled(shop, "ConfigMap/kept", "{.data.value}", "first")
	waitControlled(shop, "ConfigMap/removed", "{.data.value}", "first")

	shop.SetValue("kept", "drifted")
	waitControlled(shop, "ConfigMap/kept", "{.data.value}", "first")

	shop.Must(applier.Restart(shop.T.Context()))
	shop.Commit(map[string]string{"apps/kept.yaml": smokeConfigMap("kept", "second")}, "apps/old/removed.yaml")
	announce()
	waitControlled(shop, "ConfigMap/kept", "{.data.value}", "second")
	shop.Eventually(func() error {
		removed := shop.Ref("ConfigMap/removed")
		if err := shop.Client.Get(shop.T.Context(), client.ObjectKeyFromObject(removed), removed); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("%s is not pruned; its finalizers are %q", removed.GetName(), removed.GetFinalizers())
	})
}
