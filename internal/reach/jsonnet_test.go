package reach_test

import (
	"maps"
	"testing"
)

// library makes an Application of any folder.
const library = `{ app(name, path='apps/' + name):: { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', spec: { source: { path: path } } } }`

const generated = `{ new(name): { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' },
  spec: { source: { withPath(path): { spec+: { source+: { path: path } } } } } }`

func TestRootsInJsonnet(t *testing.T) {
	const lib = "local lib = import 'apps.libsonnet';\n"
	with := func(more files) files {
		content := files{
			"lib/apps.libsonnet":                       library,
			"vendor/argo/main.libsonnet":               "{ application:: import '_gen/application.libsonnet' }",
			"vendor/argo/_gen/application.libsonnet":   generated,
			"vendor/argo/examples/application.jsonnet": library,
			"vendor/k8s/main.libsonnet":                "{ probe(path):: { path: path } }",
			"dashboards/apps.libsonnet":                "{ title: 'Application', annotations: { 'argocd.argoproj.io/hook': 'Skip' } }",
			"dashboards/main.jsonnet":                  lib + "lib { path: 'web' }",
			"workloads/main.jsonnet":                   "(import 'k8s/main.libsonnet') { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' }",
		}
		maps.Copy(content, more)
		return content
	}
	app := func(source string) string {
		return "{ apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', spec: { source: { " + source + " } } }"
	}
	// beside has one cluster apply the folder in YAML, and another run a program.
	beside := func(program string) files {
		return with(files{"a.yaml": application("web", ""), "prod/main.jsonnet": program})
	}
	// below has a root apply a folder of programs.
	below := func(root files) files {
		root["apps/web.jsonnet"], root["apps/db.jsonnet"] = lib+"lib.app('web', 'web')", lib+"lib.app('db')"
		return with(root)
	}
	const alone, shared, both = "a.yaml", "a.yaml prod/main.jsonnet", "prod/main.jsonnet staging/main.jsonnet"
	clusters := "{ prod: { path: 'prod' }, staging: { path: 'staging' }, web: { path: 'web' } } + " + app("")
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"Jsonnet that makes none":       {beside("{}"), alone},
		"a literal":                     {beside(app("path: './web'")), shared},
		"literals of other folders":     {beside("[" + app("path: 'db'") + ", " + app(`"path": "mail",`) + "]"), alone},
		"a path that is computed":       {beside(app("path: 'w' + 'eb'")), shared},
		"one beside a literal":          {beside("[" + app("path: 'db'") + ", " + app("path: dir") + "]"), shared},
		"a path that is added to":       {beside(app("path: 'w'") + " + { spec+: { source+: { path+: 'eb' } } }"), shared},
		"no path":                       {beside(app("")), shared},
		"a file of values":              {beside(app("path: 'chart', helm: { valueFiles: all }")), shared},
		"imported data":                 {beside(app("path: 'db'") + " + import 'more.json'"), shared},
		"a Kustomization":               {beside(`{ "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", spec: { path: 'web' } }`), shared},
		"a library":                     {beside(lib + "lib.app('db')"), shared},
		"a generated library":           {beside("(import 'argo/main.libsonnet').application.new('web')"), shared},
		"a library behind a link":       {beside("(import 'argo-cd/main.libsonnet').application.new('web')"), shared},
		"a program that imports itself": {beside("(import 'main.jsonnet') + " + app("path: 'db'")), alone},

		"a root in YAML":             {below(files{"root.yaml": application("apps", "")}), "root.yaml"},
		"a root in Jsonnet":          {below(files{"root.jsonnet": app("path: 'apps'")}), "root.jsonnet"},
		"a root from a library":      {below(files{"root.jsonnet": lib + "lib.app('root', path='apps/')"}), "root.jsonnet"},
		"a root with a setter":       {below(files{"root.jsonnet": "(import 'argo/main.libsonnet').application.withPath('apps')"}), "root.jsonnet"},
		"a root that is imported":    {below(files{"root.jsonnet": "import 'root.libsonnet'", "root.libsonnet": app("path: 'apps'")}), "root.jsonnet"},
		"a root that manages itself": {below(files{"apps/root.jsonnet": app("path: 'apps'")}), "apps/root.jsonnet"},
		"a root with no literal":     {below(files{"root.jsonnet": lib + "lib.app('root', 'apps')"}), "apps/db.jsonnet apps/web.jsonnet root.jsonnet"},
		"an entry that is imported":  {with(files{"staging/main.jsonnet": lib + "lib.app('web')", "prod/main.jsonnet": "import '../staging/main.jsonnet'"}), both},
		"a list of all clusters":     {files{"all.libsonnet": clusters, "staging/main.jsonnet": "import 'all.libsonnet'", "prod/main.jsonnet": "import 'all.libsonnet'"}, both},
	} {
		t.Run(name, func(t *testing.T) { expectRoots(t, branch(t, url, "main", c.files), nil, "web", c.want) })
	}
}
