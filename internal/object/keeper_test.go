package object_test

import (
	"testing"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/object"
)

func TestWhoKeepsAnObject(t *testing.T) {
	const (
		flux = `"kustomize.toolkit.fluxcd.io/name":"apps","kustomize.toolkit.fluxcd.io/namespace":"flux-system"`
		helm = `"annotations":{"meta.helm.sh/release-name":"db","meta.helm.sh/release-namespace":"shop"}`
	)
	kustomization := object.Applier{Tool: fluxtool.Tool, Namespace: "flux-system", Name: "apps"}
	for metadata, want := range map[string]struct {
		keeper string
		stamp  object.Applier
	}{
		`"labels":{"app.kubernetes.io/instance":"db"}`:                                        {},
		`"annotations":{"argocd.argoproj.io/tracking-id":"shop:apps/Deployment:shop/copied"}`: {},
		`"labels":{` + flux + `}`:         {"Kustomization flux-system/apps", kustomization},
		helm:                              {keeper: "Helm release shop/db"},
		`"labels":{` + flux + `},` + helm: {"Helm release shop/db", kustomization},
		`"labels":{"helm.toolkit.fluxcd.io/name":"db","helm.toolkit.fluxcd.io/namespace":"infra"},` + helm: {
			"HelmRelease infra/db", object.Applier{Tool: fluxtool.Releases, Namespace: "infra", Name: "db"},
		},
		`"annotations":{"argocd.argoproj.io/tracking-id":"shop:/ConfigMap:shop/a"}`: {
			"Application shop", object.Applier{Tool: argotool.Tool, Name: "shop"},
		},
		`"labels":{"app.kubernetes.io/instance":"team_shop"},"managedFields":[{"manager":"argocd-controller"}]`: {
			"Application team/shop", object.Applier{Tool: argotool.Tool, Namespace: "team", Name: "shop"},
		},
	} {
		o, err := object.Decode(&object.Type{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true, Tools: tools.All()},
			[]byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","namespace":"shop",`+metadata+`}}`))
		if err != nil {
			t.Fatal(err)
		}
		if o.Keeper() != want.keeper || o.Stamp() != want.stamp {
			t.Errorf("with %s: the keeper is %q, and the stamp %#v", metadata, o.Keeper(), o.Stamp())
		}
	}
}
