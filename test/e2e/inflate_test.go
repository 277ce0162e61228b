//go:build e2e

package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/test/cluster/charts"
	"backflow.dev/backflow/test/cluster/gitops"
)

// echoChart prints all that Helm is given.
func echoChart(version string) map[string]string {
	hook := func(name, events string) string {
		return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", annotations: {helm.sh/hook: '" + events + "'}}}\n"
	}
	return map[string]string{
		"Chart.yaml":  "{apiVersion: v2, name: echo, version: " + version + "}",
		"values.yaml": "a: chart\nb: chart\nbig: 12345678\nword: yes\nlist: [{name: x}]\nmap: {c: chart, d: chart}\n",
		"crds/a.yaml": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: echoes.example.com}}",
		"templates/echo.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  given: {{ list .Values .Release.Namespace .Chart.Version (print .Values.big) | toJson | quote }}
  cluster: '{{ if .Capabilities.APIVersions.Has "example.com/v1" }}{{ .Capabilities.KubeVersion }}{{ end }}'
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}-placed, namespace: own}}
`,
		"templates/hooks.yaml": hook("install", "pre-install, post-upgrade") + hook("test", "test") + hook("unknown", "crd-install"),
	}
}

func TestChartsAreInflatedAsKustomizeDoes(t *testing.T) {
	t.Parallel()
	server := charts.Start(t)
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0-rc.1"} {
		server.Add(charts.Pack(echoChart(version)))
	}
	const inline = "valuesInline: {a: inline, b: null, list: [{name: z}], map: {c: inline}, big: 87654321, e: inline}"
	for _, entry := range []string{
		"{name: echo}",
		"{name: echo, releaseName: mine, namespace: far, includeCRDs: true, skipTests: true}",
		"{name: echo, nameTemplate: named, skipHooks: true, apiVersions: [example.com/v1], kubeVersion: 1.31.2}",
		"{name: echo, " + inline + "}",
		"{name: echo, valuesFile: one.yaml, additionalValuesFiles: [two.yaml], " + inline + "}",
		"{name: echo, valuesMerge: merge, " + inline + "}",
		"{name: echo, valuesFile: one.yaml, valuesMerge: merge, " + inline + "}",
		"{name: echo, valuesFile: one.yaml, valuesMerge: replace, " + inline + "}",
		"{name: echo, valuesFile: one.yaml, valuesMerge: replace}",
		"{name: echo, repo: REPO}",
		"{name: echo, repo: REPO, version: 1.0.0, " + inline + "}",
		"{name: echo, repo: REPO, version: '^1'}",
		"{name: echo, repo: REPO, devel: true}]\nhelmGlobals: {chartHome: pulled}\nresources: [",
		"]\nhelmChartInflationGenerator: [{chartName: echo, releaseName: old, values: one.yaml, valuesLocal: {a: local}}",
		"{name: hello, releaseName: hi, valuesInline: {ingress: {enabled: true}, replicaCount: 3}}",
		"{name: store, releaseName: store, valuesInline: {password: fixed, cache: {replicaCount: 2}}}",
	} {
		files := map[string]string{
			"prod/kustomization.yaml": "{namespace: shop, namePrefix: p-, resources: [../base], labels: [{pairs: {env: prod}}]}",
			"base/kustomization.yaml": "helmCharts: [" + strings.ReplaceAll(entry, "REPO", server.RepositoryURL) + "]\n",
			"base/one.yaml":           "a: one\nb: one\nword: off\nmap: {d: null}\n", "base/two.yaml": "e: two\n---\nmap: {f: two}\n",
		}
		for name, content := range map[string]map[string]string{"echo": echoChart("0.1.0"), "hello": charts.Created(t, "hello"), "store": charts.Store(t)} {
			for file, text := range content {
				files["base/charts/"+name+"/"+file] = text
			}
		}
		dir := t.TempDir()
		for name, text := range files {
			name = filepath.Join(dir, name)
			if os.MkdirAll(filepath.Dir(name), 0o755) != nil || os.WriteFile(name, []byte(text), 0o644) != nil {
				t.Fatalf("cannot write %s", name)
			}
		}
		got := inflatedByBackflow(t, dir) // kustomize leaves what it pulls in the folder
		if diff := cmp.Diff(inflatedByKustomize(t, dir), got); diff != "" {
			t.Errorf("%s (-kustomize +Backflow):\n%s", entry, diff)
		}
	}
}

func inflatedByBackflow(t *testing.T, dir string) map[object.ID]object.Fields {
	t.Helper()
	files, err := localdir.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	b := build.NewBuilder(func(r child.Request) ([][]byte, error) {
		return map[string]child.Tool{build.Tool: build.Kustomize, chart.Tool: chart.Helm}[r.Tool](r)
	})
	b.Remotes = build.NewRemotes(remote.NewCache(remote.Policy{AllowedHosts: []string{"127.0.0.1"}}).Fetcher(t.Context(), gitrepo.Remote{}))
	result, err := b.Build(files, "prod")
	if err != nil {
		t.Fatal(err)
	}
	objects := map[object.ID]object.Fields{}
	for _, o := range result.Objects {
		objects[o.ID] = o.Fields
	}
	return objects
}

func inflatedByKustomize(t *testing.T, dir string) map[object.ID]object.Fields {
	t.Helper()
	out, err := runClusterTool(t, os.DevNull, gitops.Kustomize, "", "build", "--enable-helm", "--helm-command", installedTool(t, gitops.Helm), filepath.Join(dir, "prod"))
	if err != nil {
		t.Fatal(err)
	}
	objects := map[object.ID]object.Fields{}
	for _, text := range regexp.MustCompile(`(?m)^---\n`).Split(out, -1) {
		var fields object.Fields
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil || utiljson.Unmarshal(data, &fields) != nil {
			t.Fatalf("kustomize printed %s", text)
		}
		id, _ := object.Identify(fields)
		objects[id] = fields
	}
	return objects
}
