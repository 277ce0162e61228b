package reach_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/reach"
	"backflow.dev/backflow/internal/source/kustomize"
)

const shopURL = "https://example.org/shop"

// tenant is a source for the shop's repository, with an applier of one of its folders.
func tenant(branch, dir string) string {
	return fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: shop}, spec: {url: 'ssh://git@example.org/shop.git', ref: {branch: %s}}}\n", branch) +
		strings.Replace(kustomization("web, namespace: shop", dir), "name: flux-system", "name: shop", 1)
}

func twoClusters(more files) files {
	more["staging/flux/sync.yaml"], more["prod/flux/sync.yaml"] = bootstrap("staging", "branch: main"), bootstrap("prod", "branch: main")
	return more
}

// overlays has two clusters include a base, each with some more settings, in which DIR stands for its own folder.
func overlays(base, staging, production string) files {
	content := twoClusters(files{"tenants/base/kustomization.yaml": "resources: [web.yaml]\n", "tenants/base/web.yaml": base})
	for name, settings := range map[string]string{"staging": staging, "prod": production} {
		content[name+"/tenants.yaml"] = kustomization("tenants", "tenants/"+name)
		content["tenants/"+name+"/kustomization.yaml"] = "resources: [../base]\n" + strings.ReplaceAll(settings, "DIR", name)
		if strings.Contains(settings, "path.yaml") {
			content["tenants/"+name+"/path.yaml"] = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: web, namespace: shop}, spec: {path: " + name + "}}"
		} else if strings.Contains(settings, "ops.yaml") {
			content["tenants/"+name+"/ops.yaml"] = "- {op: replace, path: /spec/path, value: " + name + "}"
		}
	}
	return content
}

func TestRootsInOtherRepositories(t *testing.T) {
	const (
		in        = " (example.org/fleet, branch main)"
		one, both = "staging/flux/sync.yaml" + in, "prod/flux/sync.yaml" + in + " staging/flux/sync.yaml" + in
		merge     = "patches: [{path: path.yaml}]"
	)
	direct := func(staging, production string) files {
		return twoClusters(files{"staging/web.yaml": staging, "prod/web.yaml": production})
	}
	patched := func(dir, settings string) files { return overlays(tenant("main", dir), settings, settings) }
	inline := func(target string) string {
		return "patches: [{target: {" + target + "}, patch: '[{op: replace, path: /spec/path, value: DIR}]'}]"
	}
	byFlux := overlays(tenant("main", "staging"), "", "")
	byFlux["prod/tenants.yaml"] = kustomization("tenants", "tenants/base, "+strings.ReplaceAll(inline("name: web"), "DIR", "prod"))
	besideFlux := maps.Clone(byFlux)
	besideFlux["prod/tenants.yaml"] += kustomization("again", "tenants/base")
	app := func(dir string) string { return strings.Replace(application(dir, ""), url, shopURL, 1) }
	argoPatch := "patches: [{target: {kind: Application, name: web}, patch: '[{op: replace, path: /spec/source/path, value: DIR}]'}]"
	nested := files{"deploy/all.yaml": kustomization("web", "web"), "staging/all.yaml": kustomization("web", "apps/staging")}
	for name, c := range map[string]struct {
		fleet, shop files
		dir, want   string
	}{
		"a folder of two":                {direct(tenant("main", "deploy"), tenant("main", "./deploy")), nil, "deploy", both},
		"a folder for each":              {direct(tenant("main", "staging"), tenant("main", "prod")), nil, "staging", one},
		"a branch for each":              {direct(tenant("main", "deploy"), tenant("release", "deploy")), nil, "deploy", one},
		"a base in the application's":    {direct(tenant("main", "deploy"), tenant("main", "prod")), files{"prod/kustomization.yaml": "resources: [../deploy]"}, "deploy", both},
		"a folder of that name in fleet": {direct(tenant("main", "deploy"), kustomization("web", "deploy")), nil, "deploy", one},
		"an applier made by hand":        {direct(tenant("main", "deploy"), tenant("main", "deploy")), nil, "other", ""},
		"Applications":                   {direct(app("deploy"), app("deploy")), nil, "deploy", both},
		"an applier in a shared folder":  {direct(tenant("main", "deploy"), tenant("main", "deploy")), nested, "web", both},
		"an applier in a patched folder": {patched(".", merge), nested, "apps/staging", one},
		"a cluster in each repository":   {direct(tenant("main", "deploy"), ""), files{"prod.yaml": app("deploy")}, "deploy", "prod.yaml " + one},
		"two clusters below one applier": {direct(tenant("main", "all"), ""), files{"all/a.yaml": app("deploy"), "all/b.yaml": app("deploy")}, "deploy", "all/a.yaml all/b.yaml"},
		"a guess that would hide one":    {patched(".", merge), files{"a.yaml": app("staging")}, "staging", "a.yaml " + one},

		"a shared base":                 {patched("deploy", ""), nil, "deploy", both},
		"a merge patch for each":        {patched(".", merge), nil, "staging", one},
		"a strategic patch for each":    {patched(".", "patchesStrategicMerge: [path.yaml]"), nil, "staging", one},
		"a JSON patch for each":         {patched(".", "patches: [{path: ops.yaml, target: {name: web}}]"), nil, "staging", one},
		"an inline patch for each":      {patched(".", inline("kind: Kustomization, name: web")), nil, "staging", one},
		"a patch of an Application":     {overlays(app("staging"), "", argoPatch), nil, "staging", one},
		"a patch for one":               {overlays(tenant("main", "staging"), "", merge), nil, "staging", one},
		"a patch by Flux":               {byFlux, nil, "staging", one},
		"a way around a patch by Flux":  {besideFlux, nil, "staging", both},
		"patches to one folder":         {patched("x", strings.ReplaceAll(inline("name: web"), "DIR", "deploy")), nil, "deploy", both},
		"a patch to the other's folder": {overlays(tenant("main", "prod"), "", merge), nil, "prod", both},
		"a patch of another name":       {patched("staging", inline("name: db")), nil, "staging", both},
		"a patch of another namespace":  {patched("staging", inline("name: web, namespace: other")), nil, "staging", both},
		"a patch of another kind":       {patched("staging", inline("name: web, kind: Application")), nil, "staging", both},
		"a patch by labels":             {patched("staging", inline("name: web, labelSelector: a=b")), nil, "staging", both},
		"a patch of another field":      {patched("staging", strings.Replace(inline("name: web"), "/spec/path", "/spec/interval", 1)), nil, "staging", both},
	} {
		t.Run(name, func(t *testing.T) {
			expectRoots(t, branch(t, shopURL, "main", c.shop), []reach.Branch{branch(t, url, "main", c.fleet)}, c.dir, c.want)
		})
	}
}

func TestAPatchInTheFoldersOwnBranchLeavesThePathOfTheBase(t *testing.T) {
	content := overlays(kustomization("web, namespace: shop", "web"), "", "patches: [{path: path.yaml}]")
	expectRoots(t, branch(t, url, "main", content), nil, "web", "prod/flux/sync.yaml staging/flux/sync.yaml")
}

func TestRootsInParentBranches(t *testing.T) {
	shop := branch(t, shopURL, "main", nil)
	unnamed := branch(t, url, "main", files{"a.yaml": kustomization("web", "deploy")})
	trial := files{"root.yaml": application("apps", ""), "apps/web.yaml": application("deploy", "targetRevision: trial")}
	follows := func(name string) files {
		return files{"flux/sync.yaml": bootstrap(".", "branch: "+name), "web.yaml": application("deploy", "targetRevision: prod")}
	}
	const in = " (example.org/fleet, branch main)"
	for name, c := range map[string]struct {
		own    reach.Branch
		others []reach.Branch
		want   string
	}{
		"a parent's source in no file":  {shop, []reach.Branch{unnamed}, "a.yaml" + in},
		"a copy of the parent":          {branch(t, url, "trial", trial), []reach.Branch{branch(t, url, "main", trial)}, "root.yaml" + in},
		"a branch that a cluster roots": {branch(t, url, "prod", follows("prod")), []reach.Branch{branch(t, url, "main", follows("main"))}, "flux/sync.yaml flux/sync.yaml" + in},
	} {
		t.Run(name, func(t *testing.T) { expectRoots(t, c.own, c.others, "deploy", c.want) })
	}
}

func TestAMapFollowsCommits(t *testing.T) {
	content := overlays(tenant("main", "staging"), "", "# path.yaml")
	repo := commit(t, content)
	neighbours := kustomize.NewNeighbours(repo)
	index, shop, fleet := reach.New(repo, neighbours, declared), branch(t, shopURL, "main", nil), branch(t, url, "main", nil)
	for _, step := range []struct {
		file, text string
		roots      int
	}{
		{"README.md", "", 2},
		{"tenants/prod/kustomization.yaml", "resources: [../base]\npatches: [{path: path.yaml}]", 1},
		{"tenants/prod/kustomization.yaml", "resources: [../base]", 2},
		{"tenants/prod/kustomization.yaml", "resources: []", 1},
		{"dev/main.jsonnet", "import 'web.libsonnet'", 1},
		{"dev/web.libsonnet", "{apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', spec: {source: {path: dir}}}", 2},
		{"dev/main.jsonnet", "[]", 1},
		{"dev/main.jsonnet", "import 'web.libsonnet'", 2},
		{"dev/web.libsonnet", "", 1},
	} {
		if content[step.file] = step.text; step.text == "" {
			delete(content, step.file)
		}
		repo, changed := commit(t, content), []string{step.file}
		index.Move(repo, changed)
		err := neighbours.Move(repo, changed)
		if err == nil {
			fleet.Map, err = index.Map()
		}
		if roots := reach.Roots(shop, []reach.Branch{fleet}, "web", "staging"); err != nil || len(roots) != step.roots {
			t.Errorf("with %q in %s the roots are %s, want %d: %v", step.text, step.file, roots, step.roots, err)
		}
	}
}
