package flux_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
)

// follow reads only when the watch says so, as a worker does. It returns a wait for an obstacle.
func (f *fixture) follow() (await func(kind model.ObstacleKind, words string)) {
	var (
		mu       sync.Mutex
		state    applier.State
		err      = fmt.Errorf("nothing was reported")
		watching sync.WaitGroup
	)
	ctx, cancel := context.WithCancel(f.T.Context())
	f.T.Cleanup(func() { cancel(); watching.Wait() })
	watching.Go(func() {
		_ = applier.Await(ctx, f.adapter.Watch, func(ctx context.Context) (bool, error) { // it ends with ctx
			mu.Lock()
			defer mu.Unlock()
			state, err = f.adapter.Read(ctx)
			return false, nil
		})
	})
	return func(kind model.ObstacleKind, words string) {
		f.T.Helper()
		f.Eventually(func() error {
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				return err
			}
			return obstructed(state, kind, words)
		})
	}
}

// This test is not parallel, so it runs before any other has defined the kinds.
func TestWatchPicksUpKindsAndSources(t *testing.T) {
	f := emptyFixture(t)
	for _, name := range []string{"kustomizations.kustomize", "gitrepositories.source"} { // of an earlier -count
		definition := f.Ref("apiextensions.k8s.io/v1 CustomResourceDefinition/" + name + ".toolkit.fluxcd.io")
		f.Eventually(func() error {
			if err := f.Client.Delete(t.Context(), definition); err != nil {
				return client.IgnoreNotFound(err)
			}
			return fmt.Errorf("%s is still defined", name)
		})
	}
	proxy, err := stage.Cluster.StartProxy()
	f.Must(err)
	t.Cleanup(proxy.Close)
	f.connect(proxy.Config)
	await := f.follow()
	await(model.ApplierNotFound, "install Flux")

	f.define()
	await(model.ApplierNotFound, "/web does not exist")
	f.createKustomization()
	await(model.ApplierNotFound, "GitRepository "+f.Namespace+"/web does not exist")
	f.createSource("web")
	await("", "")

	f.Patch(kustomization, `spec: {sourceRef: {name: second}}`)
	await(model.ApplierNotFound, "/second does not exist")
	f.createSource("second")
	await("", "")

	proxy.CloseWatches()
	f.Patch("source.toolkit.fluxcd.io/v1 GitRepository/second", `spec: {suspend: true}`)
	await(model.ApplierSuspended, "/second")
	f.Delete(kustomization)
	await(model.ApplierNotFound, "Kustomization "+f.Namespace+"/web does not exist")
}

func TestPermissionsArePickedUpOneByOne(t *testing.T) {
	f := newFixture(t)
	f.Patch(kustomization, `spec: {postBuild: {substituteFrom: [{kind: Secret, name: vars, optional: true}]}}`)
	config, err := stage.Cluster.User(f.Namespace)
	f.Must(err)
	f.connect(config)
	grant := func(group, resource string) {
		f.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %[2]s},
  rules: [{apiGroups: [%[1]s.toolkit.fluxcd.io], resources: [%[2]s], verbs: [list, watch]}]}`, group, resource)
		f.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[2]s}]}`, resource, f.Namespace)
	}
	await := f.follow()
	await(model.ApplierForbidden, "may not list kustomizations.kustomize.toolkit.fluxcd.io")
	grant("kustomize", "kustomizations")
	await(model.ApplierForbidden, "may not list gitrepositories.source.toolkit.fluxcd.io")
	grant("source", "gitrepositories")
	await("", "")

	if got := f.read().Roots[0].Substitution; got == nil || !got.Partial {
		t.Errorf("with an unreadable Secret, the substitution is %+v", got)
	}
	if err := f.adapter.Apply(t.Context(), f.request()); err == nil || !strings.Contains(err.Error(), "may not patch kustomizations") {
		t.Errorf("got %v", err)
	}
}
