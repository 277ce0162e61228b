package kustomize_test

import (
	"path"
	"slices"
	"testing"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

func TestTheWayToAFolderBesideTheAppliers(t *testing.T) {
	for name, test := range map[string]struct {
		tool render.Tool
		// resources are those of each folder's kustomization. The applier builds eu, and the folder is apps/shop.
		resources map[string]string
		want      []string
	}{
		"direct":               {argocd.Builder{}, map[string]string{"eu": "../apps/shop/"}, []string{"eu"}},
		"through a parent":     {flux.Builder{}, map[string]string{"eu": "../apps", "apps": "shop"}, []string{"eu", "apps"}},
		"by its files":         {flux.Builder{}, map[string]string{"eu": "../apps/shop/web.yaml"}, []string{"eu"}},
		"by a parent's list":   {flux.Builder{}, map[string]string{"eu": "../apps", "apps": "shop/web"}, []string{"eu", "apps"}},
		"twice":                {flux.Builder{}, map[string]string{"eu": "a, b", "eu/a": "../../apps/shop", "eu/b": "../../apps/shop"}, []string{"eu", "eu/b", "eu/a"}},
		"past a cycle":         {flux.Builder{}, map[string]string{"eu": "../us, ../apps/shop", "us": "../eu"}, []string{"eu"}},
		"from a made-up list":  {flux.Builder{}, map[string]string{"eu/x/y": "../../../apps/shop"}, []string{"eu/x/y"}},
		"with no list made up": {argocd.Builder{}, map[string]string{"eu/x": "../../apps/shop"}, nil},
		"below the topmost":    {flux.Builder{}, map[string]string{"eu/x": "a.yaml", "eu/x/y": "../../../apps/shop"}, nil},
		"left out by a parent": {flux.Builder{}, map[string]string{"eu": "../apps", "apps": "blog"}, nil},
		"only a subfolder":     {flux.Builder{}, map[string]string{"eu": "../apps/shop/eu", "apps/shop/eu": "web.yaml"}, nil},
		"another cluster's":    {flux.Builder{}, map[string]string{"eu": "../apps/shopping", "us": "../apps/shop"}, nil},
	} {
		links := kustomize.Links{}
		for dir, resources := range test.resources {
			file := path.Join(dir, "kustomization.yaml")
			links[file] = build.OutlineOf(file, []byte("resources: ["+resources+"]"))
		}
		var got []string
		for _, file := range links.Way(&render.Context{Tool: test.tool, Path: "eu"}, "apps/shop") {
			got = append(got, path.Dir(file))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: the way is %q, want %q", name, got, test.want)
		}
	}
}
