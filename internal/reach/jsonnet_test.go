package reach_test

import (
	"maps"
	"strings"
	"testing"
)

// library makes an Application in several ways.
const library = `
local repo = '` + url + `';
{
  local base(name) = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: { name: name } },
  // app('commented', 'web')
  app(name, path='apps/%s' % name, url=repo, revision='HEAD'):: base(name) + {
    spec+: { source: { repoURL: url, targetRevision: revision, path: path } },
  },
  overlay(name, env):: local dir = 'apps/' + name; self.app(name, dir + '/' + env),
  of(settings):: $.app(settings.name, settings.dir),
  monitoring():: self.app('monitoring', 'monitoring'),
  unused():: { spec: { source: { path: 'web' } } },
  probe:: { httpGet: { path: 'web' } },
}`

const generated = `{ new(name): { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' },
  spec: { source: { withPath(path): { spec+: { source+: { path: path } } } } } }`

func TestRootsInJsonnet(t *testing.T) {
	const lib = "local lib = import 'apps.libsonnet';\n"
	with := func(more files) files {
		content := files{
			"lib/apps.libsonnet":                       library,
			"vendor/argo/main.libsonnet":               "{ argoproj:: import '_gen/application.libsonnet' }",
			"vendor/argo/_gen/application.libsonnet":   generated,
			"vendor/argo/examples/application.jsonnet": "{ apiVersion: 'argoproj.io/v1alpha1', spec: { source: { path: 'web' } } }",
			"dashboards/main.jsonnet":                  "{ title: 'argoproj', panels: [{ path: 'web' }] }",
			"projects/main.jsonnet":                    "(import 'argo/main.libsonnet').argoproj.appProject.new('web') + { rules: std.map(function(r) r.withPath('web'), []) }",
			"workloads/main.jsonnet":                   lib + "{ kind: 'Pod', probe: lib.probe }",
		}
		maps.Copy(content, more)
		return content
	}
	// beside has one cluster apply a folder in YAML, and another run a program.
	beside := func(dir, program string) files {
		return with(files{"a.yaml": application(dir, ""), "prod/main.jsonnet": lib + program})
	}
	two := func(program string) files {
		return with(files{"prod/main.jsonnet": lib + strings.ReplaceAll(program, "ENV", "prod"), "staging/main.jsonnet": lib + strings.ReplaceAll(program, "ENV", "staging")})
	}
	const (
		alone, shared = "a.yaml", "a.yaml prod/main.jsonnet"
		one, both     = "staging/main.jsonnet", "prod/main.jsonnet staging/main.jsonnet"
		setters       = "local app = (import 'argo/main.libsonnet').argoproj.application;\napp.new('web') + app.spec.source.withPath('apps/' + 'db')"
		methods       = "local k = import 'k.libsonnet'; local argo = { new(name):: lib.app(name) }; local secret = { new(name):: {} };\n"
		flux          = "{ apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', spec: { path: './apps' } }"
		values        = "lib.app('web', 'chart') + { spec+: { sources: [{ helm: { valueFiles: ['$values/web/all.yaml'] + [] } }] } }"
	)
	appOfApps := files{
		"root.jsonnet":          lib + "lib.app('root', path='apps/')",
		"apps/all.jsonnet":      lib + "[lib.app(name) for name in ['team', 'db']] + import 'more/part.jsonnet'",
		"apps/any.jsonnet":      lib + "function(dir) lib.app('any', dir)",
		"apps/team/web.jsonnet": lib + "lib.app('web')",
		"lib/more/part.jsonnet": lib + "[lib.app('web')]",
	}
	for name, c := range map[string]struct {
		files     files
		dir, want string
	}{
		"Jsonnet that makes none":       {with(files{"a.yaml": application("web", "")}), "web", alone},
		"a function that nobody calls":  {beside("monitoring", "lib.app('db')"), "monitoring", alone},
		"a literal":                     {beside("monitoring", "lib.monitoring()"), "monitoring", shared},
		"an argument":                   {two("lib.app('web', 'web')"), "web", both},
		"a named argument":              {two(`lib.app(path="web", name='x')`), "web", both},
		"a default":                     {two("lib.app('web')"), "apps/web", both},
		"a default that is not used":    {beside("apps/web", "lib.app('web', 'other')"), "apps/web", alone},
		"a folder for each":             {two("lib.overlay('web', 'ENV')"), "apps/web/staging", one},
		"a variable for each":           {two("local env = 'ENV'; lib.app('web', '%s/%s' % ['web', env])"), "web/staging", one},
		"a field for each":              {two("lib.of({ name: 'web', dir: 'web/%(env)s' % self, env:: 'ENV' })"), "web/staging", one},
		"a loop":                        {two("local more = ['web']; [lib.app(n) for n in ['db'] + more if n != 'x']"), "apps/web", both},
		"a loop over others":            {beside("apps/web", "[lib.app(n) for n in ['db', 'mail']]"), "apps/web", alone},
		"a condition":                   {beside("b", "lib.app('web', if std.extVar('x') == 'y' then 'a' else 'b')"), "b", shared},
		"another name for the function": {beside("apps/web", "local make = lib.app; make('web')"), "apps/web", shared},
		"a function that is passed":     {beside("apps/web", "std.map(lib.app, ['db'])"), "apps/web", shared},
		"a function without a name":     {beside("apps/web", "std.map(function(n) lib.app(n), ['db'])"), "apps/web", shared},
		"a variable from outside":       {beside("apps/web", "lib.app(std.extVar('app'))"), "apps/web", shared},
		"one of other folders":          {beside("infra", "lib.app(std.extVar('app'))"), "infra", alone},
		"an argument from outside":      {beside("apps/web", "function(app='db') lib.app(app)"), "apps/web", shared},
		"a field of imported data":      {beside("web", "[lib.of(a) for a in [{ dir: 'db' }] + import 'apps.json']"), "web", shared},
		"another repository":            {beside("web", "lib.app('web', 'web', 'https://example.org/other')"), "web", alone},
		"another branch":                {beside("web", "lib.app('web', 'web', revision='release')"), "web", alone},
		"a folder above":                {beside("apps/web", "lib.app('all', 'apps')"), "apps/web", alone},
		"one that recurses":             {beside("apps/web", "lib.app('all', 'apps') + { spec+: { source+: { directory: { recurse: true } } } }"), "apps/web", shared},
		"a generated library":           {beside("apps/db", setters), "apps/db", shared},
		"its other folders":             {beside("apps/web", setters), "apps/web", alone},
		"a Kustomization":               {beside("apps/web", flux), "apps/web", shared},
		"a file of values":              {two(values), "web", both},
		"a method of another object":    {beside("apps/web", methods+"[argo.new('db'), k.pod.new('web'), secret.new('web')]"), "apps/web", alone},
		"a method by another way":       {beside("apps/web", methods+"local a = argo; a.new('web')"), "apps/web", shared},
		"a method that is inherited":    {beside("apps/web", methods+"local a = argo + {}; a.new('web')"), "apps/web", shared},
		"a source by itself":            {beside("web", "local s = { repoURL: '"+url+"', path: 'web' }; { spec: { source: s } }"), "web", shared},
		"a program that never ends":     {beside("web", "local f(dir) = f(dir + '/x') + lib.app('x', dir); f('web')"), "web", shared},
		"one that is cut short":         {beside("web", "lib.app('web', 'web'), [{ '"), "web", shared},

		"a file that is a function":    {with(files{"a.jsonnet": "(import 'f.libsonnet')('web')", "b.jsonnet": "local f = import 'f.libsonnet'; f('db')", "f.libsonnet": lib + "function(n) lib.app(n)"}), "apps/web", "a.jsonnet"},
		"an app of apps":               {with(appOfApps), "apps/web", "root.jsonnet"},
		"one with a computed list":     {with(files{"all.jsonnet": lib + "[lib.app(n) for n in std.objectFields({ team: {} })]", "apps/team/web.jsonnet": lib + "lib.app('web')"}), "apps/web", "all.jsonnet"},
		"a computed list of paths":     {with(files{"all.jsonnet": lib + "[lib.app('x', n) for n in std.objectFields({})]", "prod/web.jsonnet": lib + "lib.app('web')"}), "apps/web", "all.jsonnet prod/web.jsonnet"},
		"a root that was made by hand": {with(files{"apps/a.jsonnet": lib + "lib.app('web')", "apps/b.jsonnet": lib + "lib.app('db')"}), "apps/web", "apps/a.jsonnet"},
		"an entry that is imported":    {with(files{"staging/main.jsonnet": lib + "lib.app('web')", "prod/main.jsonnet": "import '../staging/main.jsonnet'"}), "apps/web", both},
		"a root with its copy":         {with(files{"root.jsonnet": lib + "lib.app('root', 'apps')", "apps/all.jsonnet": lib + "[lib.app('root', 'apps'), lib.app('web')]"}), "apps/web", "root.jsonnet"},
		"a root that manages itself":   {with(files{"apps/root.jsonnet": lib + "lib.app('root', 'apps')", "apps/web.jsonnet": lib + "lib.app('web')"}), "apps/web", "apps/root.jsonnet"},
		"a default that is a cluster":  {two("local all = { id: 'staging' } + { id: 'ENV' }; [lib.app('root', all.id), lib.app('web')]"), "apps/web", both},
		"a list of all clusters":       {two("local all = { prod: { dir: 'prod' }, staging: { dir: 'staging' } }; [lib.app('root', all.ENV.dir), lib.app('web')]"), "apps/web", both},
	} {
		t.Run(name, func(t *testing.T) { expectRoots(t, branch(t, url, "main", c.files), nil, c.dir, c.want) })
	}
}
