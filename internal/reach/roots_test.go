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
	} {
		t.Run(name, func(t *testing.T) {
			remote, _ := gitrepo.ParseURL(url)
			repo := commit(t, c.files)
			index := reach.New(repo, kustomize.NewNeighbours(repo), func(docs []applier.Document) []applier.Declaration {
				return append(flux.Declared(docs), argocd.Declared(docs)...)
			})
			if roots, err := index.Roots(applier.Branch{URL: remote, Name: "main"}, "web", c.dir); strings.Join(roots, " ") != c.want || err != nil {
				t.Errorf("the roots are %q, want %q: %v", roots, c.want, err)
			}
		})
	}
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
