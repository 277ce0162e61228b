package reach_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/reach"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/workspace"
)

const url = "https://example.org/fleet"

type files = map[string]string

func kustomization(name, dir string) string {
	return fmt.Sprintf("---\n{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s}, "+
		"spec: {interval: '${EVERY}', path: %s, sourceRef: {kind: GitRepository, name: flux-system}}}\n", name, dir)
}

func bootstrap(dir, ref string) string {
	return fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system}, spec: {url: %q, ref: {%s}}}\n", url, ref) +
		kustomization("flux-system", dir)
}

const artifact = `apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
spec:
  sources: [{alias: repo, kind: GitRepository, name: flux-system}]
  artifacts: [{name: part, copy: [{from: "@repo/infra/**", to: "@artifact/"}]}]
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: infra}, spec: {sourceRef: {kind: ExternalArtifact, name: part}}}
`

func application(dir, more string) string {
	return fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web}, spec: {source: {repoURL: %q, path: %s, %s}}}\n", url, dir, more)
}

func applicationSet(generator, source string) string {
	return fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, spec: {generators: [%s], template: {spec: {source: {repoURL: %q, %s}}}}}\n", generator, url, source)
}

// chartOfAppliers adds a chart that makes one.
func chartOfAppliers(dir string, more files) files {
	more["chart/Chart.yaml"] = "name: apps\n"
	more["chart/templates/apps.yaml"] = "{{- range .Values.apps }}\napiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source:\n    " + dir + "\n{{- end }}\n"
	return more
}

const release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system}}}}}\n"

func TestRoots(t *testing.T) {
	staging := files{
		"staging/flux/sync.yaml":          bootstrap("./staging", "branch: main"),
		"staging/all.yaml":                kustomization("infra", "./infra") + kustomization("web", "./apps/staging"),
		"apps/staging/kustomization.yaml": "resources: [../base]\n",
	}
	with := func(more files) files {
		maps.Copy(more, staging)
		return more
	}
	production := func(ref, all string) files {
		return with(files{"prod/flux/sync.yaml": bootstrap("prod", ref), "prod/all.yaml": all, "apps/prod/kustomization.yaml": "resources: [../base]\n"})
	}
	const one, both = "staging/flux/sync.yaml", "prod/flux/sync.yaml staging/flux/sync.yaml"
	values := func(file string) string { return application("chart", "helm: {valueFiles: [all.yaml, "+file+"]}") }
	patched := func(settings string) files {
		content := production("branch: main", kustomization("infra", "elsewhere"))
		content["prod/kustomization.yaml"] = "resources: [flux/sync.yaml, all.yaml]\n" + settings
		content["prod/ops.yaml"] = "- {op: replace, path: /spec/path, value: ./infra}\n"
		return content
	}
	moved := func(ref, settings string) files {
		content := production(ref, kustomization("infra", "infra"))
		content["prod/kustomization.yaml"] = "resources: [flux/sync.yaml, all.yaml]\n" + settings
		return content
	}
	movedApp := func(revision, patch string) files {
		return files{"a.yaml": application("web", ""), "b/web.yaml": application("web", "targetRevision: "+revision), "b/patch.yaml": patch}
	}
	besideWeb := func(generator, source string) files {
		return files{"a.yaml": application("apps/web", ""), "b.yaml": applicationSet(generator, source)}
	}
	const folders = "{git: {directories: [{path: 'apps/*'}]}}"
	for name, c := range map[string]struct {
		files     files
		dir, want string
	}{
		"one cluster":                  {staging, "infra", one},
		"a cluster's own folder":       {production("branch: main", kustomization("infra", "infra")), "staging", one},
		"a folder of two":              {production("branch: main", kustomization("other", "infra/")), "infra", both},
		"overlays of one base":         {production("branch: main", kustomization("web", "apps/prod")), "apps/staging", one},
		"a base of the other":          {production("branch: main", kustomization("web", "apps/prod")), "apps/base", both},
		"a folder above":               {production("branch: main", kustomization("all", "apps")), "apps/staging", both},
		"a copy of it in an artifact":  {production("branch: main", artifact), "infra", both},
		"another branch":               {production("branch: release", kustomization("infra", "infra")), "infra", one},
		"a tag":                        {production("tag: v1", kustomization("infra", "infra")), "infra", one},
		"a file as Windows saves it":   {production("branch: main", "\xff\xfe"+strings.Join(strings.Split(kustomization("infra", "infra"), ""), "\x00")+"\x00"), "infra", both},
		"two ways within one cluster":  {with(files{"staging/again.yaml": kustomization("again", "infra")}), "infra", one},
		"one document that two have":   {with(files{"prod/flux/sync.yaml": bootstrap("prod", "branch: main"), "prod/kustomization.yaml": "resources: [flux/sync.yaml, ../staging/all.yaml]\n"}), "infra", both},
		"sources that are in no file":  {files{"a/x.yaml": kustomization("x", "infra"), "b/x.yaml": kustomization("x", "infra")}, "infra", "a/x.yaml b/x.yaml"},
		"an app of apps, and its copy": {files{"root.yaml": application("apps", ""), "apps/root.yaml": application("apps", ""), "apps/web.yaml": application("web", "")}, "web", "root.yaml"},
		"two apps of apps":             {files{"a.yaml": application("a", ""), "b.yaml": application("b", ""), "a/web.yaml": application("web", ""), "b/web.yaml": application("web", "")}, "web", "a.yaml b.yaml"},
		"an Application above":         {files{"a.yaml": application("apps", ""), "b.yaml": application("apps/web", "")}, "apps/web", "b.yaml"},
		"one that recurses":            {files{"a.yaml": application("apps", "directory: {recurse: true}"), "b.yaml": application("apps/web", "")}, "apps/web", "a.yaml b.yaml"},
		"values of their own":          {files{"a.yaml": values("a.yaml"), "b.yaml": values("b.yaml")}, "chart", "a.yaml"},
		"the same values":              {files{"a.yaml": values("a.yaml"), "b.yaml": values("a.yaml")}, "chart", "a.yaml b.yaml"},

		"a variable":                      {production("branch: main", kustomization("web", "'./apps/${ENV}'")), "apps/staging", both},
		"a variable of other folders":     {production("branch: main", kustomization("web", "'./apps/${ENV}'")), "infra", one},
		"a variable that may be empty":    {production("branch: main", kustomization("web", "'infra/${PART}'")), "infra", both},
		"a variable that may hide a root": {production("branch: main", kustomization("web", "'${DIR}'")), "infra", both},
		"a variable in one cluster":       {with(files{"staging/any.yaml": kustomization("any", "'${DIR}'")}), "infra", one},
		"a variable branch":               {production("branch: '${BRANCH}'", kustomization("infra", "infra")), "infra", both},
		"a JSON patch":                    {patched("patches: [{path: ops.yaml}]"), "infra", both},
		"an inline JSON patch":            {patched("patches: [{patch: '[{op: add, path: /spec/path, value: apps/staging}]'}]"), "apps/staging", both},
		"an inline merge patch":           {patched("patches: [{patch: '{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {path: apps/staging}}'}]"), "apps/staging", both},
		"a patch of the source alone":     {patched("patches: [{patch: '{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {sourceRef: {name: flux-system}, patches: [{patch: path}]}}'}]"), "apps/staging", one},
		"a replacement":                   {patched("replacements: [{targets: [{fieldPaths: [spec.path]}]}]"), "apps/staging", both},
		"patches of other folders":        {patched("patches: [{path: ops.yaml}]"), "apps/staging", one},
		"a root that patches itself":      {with(files{"staging/flux/kustomization.yaml": "resources: [sync.yaml]\npatches: [{patch: '[{op: add, path: /spec/path, value: staging}]'}]"}), "infra", "staging/flux/kustomization.yaml"},
		"a patch of the branch":           {moved("branch: release", "patches: [{patch: '[{op: replace, path: /spec/ref/branch, value: main}]'}]"), "infra", both},
		"a patch to another branch":       {moved("branch: release", "patches: [{patch: '[{op: replace, path: /spec/ref/branch, value: next}]'}]"), "infra", one},
		"a patch of a whole ref":          {moved("tag: v1", "patches: [{patch: '[{op: replace, path: /spec/ref, value: {branch: main}}]'}]"), "infra", both},
		"a merge patch of the branch":     {moved("branch: release", "patches: [{patch: '{kind: GitRepository, spec: {ref: {name: refs/heads/main}}}'}]"), "infra", both},
		"a replacement of the branch":     {moved("branch: release", "replacements: [{targets: [{fieldPaths: [spec.ref.branch]}]}]"), "infra", both},
		"a patch of the revision":         {movedApp("release", "- {op: add, path: /spec/sources/0/targetRevision, value: HEAD}"), "web", "a.yaml b/web.yaml"},
		"a merge patch of a commit":       {movedApp(strings.Repeat("a", 40), "{kind: Application, spec: {source: {targetRevision: main}}}"), "web", "a.yaml b/web.yaml"},
		"a patch of a chart's version":    {movedApp("release", "{kind: Application, spec: {source: {targetRevision: 1.2.3}}}"), "web", "a.yaml"},
		"a set of folders":                {besideWeb(folders, "path: '{{ .path.path }}'"), "apps/web", "a.yaml b.yaml"},
		"a set of other folders":          {besideWeb("{git: {directories: [{path: 'infra/*'}]}}", "path: '{{path}}'"), "apps/web", "a.yaml"},
		"a matrix of other folders":       {besideWeb("{matrix: {generators: [{clusters: {}}, "+folders+"]}}", "path: '{{path}}/prod'"), "apps/web", "a.yaml"},
		"a list":                          {besideWeb("{list: {elements: [{app: db}, {app: web}]}}", "path: 'apps/{{app}}'"), "apps/web", "a.yaml b.yaml"},
		"a list of others":                {besideWeb("{list: {elements: [{app: db}]}}", "path: 'apps/{{app}}'"), "apps/web", "a.yaml"},
		"a generator that asks elsewhere": {besideWeb("{list: {elements: [{name: db}]}}, {clusters: {}}", "path: 'apps/{{name}}'"), "apps/web", "a.yaml b.yaml"},
		"a set of apps of apps":           {files{"set.yaml": applicationSet(folders, "path: '{{path}}'"), "apps/a/web.yaml": application("web", "")}, "web", "set.yaml"},
		"a set that may share values":     {files{"a.yaml": values("a.yaml"), "b.yaml": applicationSet("{clusters: {}}", "path: chart, helm: {valueFiles: ['{{name}}.yaml']}")}, "chart", "a.yaml b.yaml"},
		"a chart of another cluster":      {chartOfAppliers("path: {{ .path }}", production("branch: main", release)), "infra", both},
		"a chart that does not say where": {chartOfAppliers("{{ toYaml .source }}", production("branch: main", release)), "infra", both},
		"a chart of other folders":        {chartOfAppliers(`path: "apps/{{ .name }}"`, production("branch: main", release)), "infra", one},
		"a chart in one cluster":          {chartOfAppliers("path: {{ .path }}", files{"root.yaml": application("chart", "")}), "web", "root.yaml"},
		"a chart with values, in one":     {chartOfAppliers("path: {{ .path }}", files{"root.yaml": values("a.yaml")}), "web", "root.yaml"},
		"the values of a chart from afar": {production("branch: main", "{kind: HelmRelease, spec: {values: {apps: [{source: {repoURL: '"+url+"', path: infra}}]}}}"), "infra", both},
	} {
		t.Run(name, func(t *testing.T) {
			expectRoots(t, branch(t, url, "main", c.files), nil, c.dir, c.want)
		})
	}
}

func expectRoots(t *testing.T, own reach.Branch, others []reach.Branch, dir, want string) {
	t.Helper()
	roots := reach.Roots(own, others, "web", dir)
	if strings.ReplaceAll(strings.Join(roots, " "), `"`, "") != want {
		t.Errorf("the roots are %s, want %q", roots, want)
	}
}

func declared(docs []applier.Document) []applier.Declaration {
	return append(flux.Declared(docs), argocd.Declared(docs)...)
}

func branch(t *testing.T, url, name string, content files) reach.Branch {
	repo := commit(t, content)
	remote, _ := gitrepo.ParseURL(url)
	m, err := reach.New(repo, kustomize.NewNeighbours(repo), declared).Map()
	if err != nil {
		t.Fatal(err)
	}
	return reach.Branch{Branch: applier.Branch{URL: remote, Name: name, HeadIsElsewhere: name != "main"}, Map: m}
}

func commit(t *testing.T, content files) workspace.Files {
	dir := t.TempDir()
	for name, text := range content {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	files, err := localdir.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = files.Close() })
	return files
}
