package build_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
	"backflow.dev/backflow/internal/workspace"
)

// files are by path. Content that starts with "-> " is a symbolic link.
type files map[string]string

const (
	root      = "app/kustomization.yaml"
	configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}\n"
)

var renderer = child.NewPool(child.DefaultLimits()).Renderer(context.Background())

func TestMain(m *testing.M) {
	child.Serve(map[string]child.Tool{build.Tool: build.Kustomize})
	m.Run()
}

func newBuilder() *build.Builder { return build.NewBuilder(renderer) }

func repository(t *testing.T, content files) *localdir.Dir {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		name = filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if to, isLink := strings.CutPrefix(text, "-> "); isLink {
			err = errors.Join(err, os.Symlink(to, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(text), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	opened, err := localdir.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.Close() })
	return opened
}

// refusal returns "file:line: reason".
func refusal(t *testing.T, content files) string {
	t.Helper()
	result, err := newBuilder().Build(repository(t, content), "app")
	var fault *render.Error
	if len(result.Unrendered) > 0 {
		fault = result.Unrendered[0]
	} else if !errors.As(err, &fault) {
		t.Fatalf("building %q gave the error %v", content, err)
	}
	return fmt.Sprintf("%s:%d: %s", fault.File, fault.Line, fault.Reason)
}

func TestKustomizeItselfFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	const builtin = `"{apiVersion: builtin, metadata: {name: a}, kind: %s}"`
	for _, text := range []string{
		"resources: [URL]", "Resources: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]", "openapi: {path: URL}",
		"resources: ['git::URL']", "resources: ['ssh://" + host + "/a/b']", "resources: ['git@" + host + "/a/b']", "resources: ['HTTP://" + host + "/a']",
		"resources: ['http://alice:hunter2@" + host + "/a/b?token=hunter2']",
		"patches: [{path: URL}]", "patchesStrategicMerge: [URL]", "patchesJson6902: [{path: URL}]", "replacements: [{path: URL}]",
		"configMapGenerator: [{name: a, files: [k=URL]}]", "configMapGenerator: [{name: a, env: URL}]", "secretGenerator: [{name: a, envs: [URL]}]",
		"generators: [URL]", "transformers: [URL]", "validators: [URL]", "transformers: [settings]",
		"transformers: [" + fmt.Sprintf(builtin, "PatchTransformer, Path: URL") + "]",
		"transformers: [" + fmt.Sprintf(builtin, "PatchStrategicMergeTransformer, paths: [URL]") + "]",
		"transformers: [" + fmt.Sprintf(builtin, "ReplacementTransformer, replacements: [{path: URL}]") + "]",
		"transformers: [" + fmt.Sprintf(builtin, "ValueAddTransformer, targetFilePath: URL") + "]",
		"generators: [" + fmt.Sprintf(builtin, "ConfigMapGenerator, files: [URL]") + "]",
	} {
		got := refusal(t, files{
			root:                              strings.ReplaceAll(text, "URL", server.URL+"/a/b"),
			"app/settings/kustomization.yaml": "resources: [list.yaml]",
			"app/settings/list.yaml":          "{kind: List, apiVersion: v1, items: [{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: '" + server.URL + "'}]}",
		})
		if !strings.HasPrefix(got, root) || !strings.Contains(got, "copy it into the repository") || strings.Contains(got, "hunter2") {
			t.Errorf("%s gave %s", text, got)
		}
	}
}

func TestFaultsNameTheFileAndTheCause(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	doubling := files{root: "resources: [../l0]", "l30/kustomization.yaml": "resources: []"}
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
		doubling[fmt.Sprintf("l%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../l%d, ../l%d]", i+1, i+1)
	}
	listing := func(text string) files { return files{root: "resources:\n- a.yaml\n", "app/a.yaml": text} }
	for want, content := range map[string]files{
		root + `:2: the Helm chart "shop" cannot be`:         {root: "resources: []\nhelmCharts: [{name: shop}]"},
		root + `:1: the Helm chart "shop" cannot be`:         {root: "helmChartInflationGenerator: [{chartName: shop}]"},
		root + ":0: HelmChartInflationGenerator is a plug":   {root: "generators: ['{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: a}}']"},
		"app/p.yaml:0: Sealer is a plugin":                   {root: "transformers: [p.yaml]", "app/p.yaml": "{apiVersion: example.com/v1, kind: Sealer, metadata: {name: a}}"},
		"app/p/kustomization.yaml:0: it changes the sett":    {root: "transformers: [p]", "app/p/kustomization.yaml": "patchesStrategicMerge: [a.yaml]"},
		root + ":1: count must be a number; write it with":   {root: `replicas: [{name: a, count: "3"}]`},
		root + ":1: resources must be a list":                {root: "resources: a.yaml"},
		"base/kustomization.yaml:1: app includes itself":     {root: "resources: [../base]", "base/kustomization.yaml": "resources: [../app]"},
		root + ":1: ../../far is outside the repository":     {root: "resources: [../../far]"},
		root + ":1: /a.yaml is outside the repository":       {root: "resources: [/a.yaml]"},
		root + ":1: link is a symbolic link":                 {root: "resources: [../link/a.yaml]", "link": "-> base", "base/a.yaml": configMap},
		root + ":2: app/a.yaml is a symbolic link":           listing("-> kustomization.yaml"),
		root + ":0: it is a symbolic link":                   {root: "-> real.yaml", "app/real.yaml": "resources: []"},
		root + ":1: base has no kustomization file":          {root: "resources: [../base]", "base/a.yaml": configMap},
		root + ":1: base is a Kustomization where":           {root: "components: [../base]", "base/kustomization.yaml": "resources: []"},
		root + ":2: kustomize has no field resorces":         {root: "namespace: a\nresorces: []"},
		root + ":1: newTag must be text; write it in quotes": {root: "images: [{name: a, newTag: 1}]"},
		"app/a.yaml:2: ": listing("a: 1\nb: [\n"),
		"app/a.yaml:0: document 2 needs apiVersion": listing(configMap + "---\nreplicas: 2\n"),
		"app/a.yaml:0: data has an empty key":       listing(strings.Replace(configMap, "k:", `"":`, 1)),
		"app/a.yaml:0: the file is larger than":     listing(strings.Repeat("#", workspace.MaxFileSize+1)),
		"alias":                                     listing(bomb),
		"more than 2000 kustomizations":             doubling,
		"base/kustomization.yaml:0: kustomize cannot build it: may not add resource with an already registered id: ConfigMap.v1.[noGrp]/a.[noNs]": {
			root: "resources: [../base]", "base/kustomization.yaml": "resources: [a.yaml, b.yaml]", "base/a.yaml": configMap, "base/b.yaml": configMap,
		},
		root + ":0: kustomize cannot build it: kustomize gave up: invalid schema file": {
			root: "openapi: {path: s.json}\nresources: [a.yaml]\npatches: [{path: a.yaml}]", "app/a.yaml": configMap, "app/s.json": `{"definitions": 1}`,
		},
	} {
		if got := refusal(t, content); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestAPatchMayNotAddAnEmptyKey(t *testing.T) {
	for _, operation := range []string{"path: /data/, value: x", `path: /data, value: {"": x}`} {
		got := refusal(t, files{
			root:                      "resources: [../base]\nconfigMapGenerator: [{name: a, behavior: merge, literals: [b=c]}]",
			"base/kustomization.yaml": "resources: [a.yaml]\npatches: [{target: {name: a}, path: p.yaml}]",
			"base/a.yaml":             configMap,
			"base/p.yaml":             "- {op: add, " + operation + "}",
		})
		if !strings.HasPrefix(got, "base/p.yaml:0: data has an empty key") {
			t.Errorf("%s gave %s", operation, got)
		}
	}
}

func TestAFaultyPatchIsExplained(t *testing.T) {
	if got := refusal(t, files{root: "patches: [{target: {name: a}}]"}); !strings.Contains(got, "PatchTransformer: must specify one of patch and path") {
		t.Errorf("got %s", got)
	}
}

func TestFaultsNeverQuoteASecret(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: hunter2}}"
	for _, content := range []files{
		{root: "secretGenerator: [{name: a, literals: [k=hunter2, hunter2]}]"},
		{root: "secretGenerator: [{name: a, literals: [hunter2: 1]}]"},
		{root: "secretGenerator: [{name: a, envs: [a.env]}]", "app/a.env": "k=hunter2\xff"},
		{root: "patches: [{patch: '" + secret + "'}]"},
		{root: "patches: [{patch: '" + secret + "', path: a.yaml}]", "app/a.yaml": configMap},
		{root: "patchesStrategicMerge: ['{kind: Secret, stringData: {k: hunter2}}']"},
		{root: "resources: [a.yaml]", "app/a.yaml": "{kind: Secret, stringData: {k: hunter2}}"},
		{root: "resources: [a.yaml]\npatches: [{target: {name: a}, patch: '[{op: test, path: /stringData/k, value: hunter2x}]'}]", "app/a.yaml": secret},
	} {
		if got := refusal(t, content); strings.Contains(got, "hunter2") {
			t.Errorf("the value is in: %s", got)
		}
	}
}

func TestOddNamesAndEmptyKustomizationsBuild(t *testing.T) {
	result, err := newBuilder().Build(repository(t, files{
		root:                  "resources: [größe 1.yaml, ../empty]\nconfigMapGenerator: [{name: b, files: [logo=logo@2x.png]}]",
		"app/größe 1.yaml":    configMap,
		"app/logo@2x.png":     "\x89PNG",
		"empty/Kustomization": "kind: Kustomization\n",
	}), "app")
	if err != nil || len(result.Objects) != 2 || result.Objects[0].Hashed || !result.Objects[1].Hashed {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestDeprecatedFieldsPrintNothing(t *testing.T) {
	dir := repository(t, files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap, "app/a.yaml": configMap, root: `
bases: [../base]
commonLabels: {a: b}
imageTags: [{name: a, newTag: b}]
patchesStrategicMerge: [a.yaml]
patchesJson6902: [{target: {name: a}, patch: "- {op: remove, path: /data}"}]
`})
	capture, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer capture.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = capture
	_, buildErr := newBuilder().Build(dir, "app")
	if printed, err := os.ReadFile(capture.Name()); len(printed) > 0 || errors.Join(buildErr, err) != nil {
		t.Errorf("the build printed %q, with the error %v", printed, errors.Join(buildErr, err))
	}
}

// With its schema, a Widget's parts merge by name. Without, a patch replaces them.
func TestASchemaAffectsOnlyItsOwnBuild(t *testing.T) {
	const widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, parts: [{name: %s}]}"
	const common = "resources: [../a.yaml]\npatches: [{path: ../patch.yaml}]\n"
	dir := repository(t, files{
		"a.yaml": fmt.Sprintf(widget, "one"), "patch.yaml": fmt.Sprintf(widget, "two"),
		"without/kustomization.yaml": common,
		"with/kustomization.yaml":    common + "openapi: {path: schema.yaml}\n",
		"with/schema.yaml": `definitions:
  Widget:
    x-kubernetes-group-version-kind: [{group: example.com, version: v1, kind: Widget}]
    properties:
      parts: {type: array, items: {type: object}, x-kubernetes-patch-merge-key: name, x-kubernetes-patch-strategy: merge}
`,
	})
	var builds sync.WaitGroup
	for range 2 {
		for name, want := range map[string]int{"with": 2, "without": 1} {
			builds.Go(func() {
				for range 2 {
					result, err := newBuilder().Build(dir, name)
					if err != nil {
						t.Error(err)
					} else if parts := result.Objects[0].Fields["parts"].([]any); len(parts) != want {
						t.Errorf("%s its schema, the parts are %v", name, parts)
					}
				}
			})
		}
	}
	builds.Wait()
	ports := patch.MergeKeys(object.Fields{"apiVersion": "v1", "kind": "Service"}, object.Path{{Key: "spec"}, {Key: "ports"}})
	if fmt.Sprint(ports) != "[port protocol]" {
		t.Errorf("afterwards, ports merge by %v", ports)
	}
}
