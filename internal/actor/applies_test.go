package actor_test

import (
	"testing"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
)

func TestWhoseWriteMayBeTheAppliers(t *testing.T) {
	flux, argo := object.Applier{Tool: fluxtool.Tool, Namespace: "shop"}, object.Applier{Tool: argotool.Tool, Namespace: "argocd"}
	const account = "system:serviceaccount:"
	for _, c := range []struct {
		applier       object.Applier
		user, manager string
		want          string
	}{
		{flux, account + "flux-system:kustomize-controller", "kustomize-controller", "own"},
		{argo, account + "argocd:my-argocd-application-controller", "", "own"},
		{flux, account + "shop:tenant", "kustomize-controller", "impersonated"},
		{argo, account + "shop:tenant", "argocd-controller", "impersonated"},
		{flux, account + "ci:deployer", "kustomize-controller", "other"},
		{flux, account + "shop:portal", "kustomize-controller", "other"},
		{flux, account + "shop:tenant", "kubectl", "other"},
		{flux, account + "argocd:argocd-application-controller", "argocd-controller", "other"},
		{flux, "alice", "kustomize-controller", "other"},
	} {
		got := "other"
		if may, impersonated := actor.Applies(c.applier, []string{"shop/portal"}, object.Edit{Author: object.Author{User: c.user}, Manager: c.manager}); may {
			got = map[bool]string{false: "own", true: "impersonated"}[impersonated]
		}
		if got != c.want {
			t.Errorf("%s as %q under %s: got %s, want %s", c.user, c.manager, c.applier.Tool, got, c.want)
		}
	}
}
