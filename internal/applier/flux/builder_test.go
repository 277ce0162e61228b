package flux_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	generator "github.com/fluxcd/pkg/kustomize"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

const oracleWeb = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {since: 2020-01-02}}
spec:
  template:
    spec:
      containers:
      - {name: web, image: "web:1", envFrom: [{configMapRef: {name: settings}}]}
`

// The same files and spec go through Flux's own generator, which rewrites the kustomization on disk, and through ours.
func TestAFolderIsBuiltAsFluxsOwnGeneratorBuildsIt(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")) // they exist
	}
	rapid.Check(t, func(r *rapid.T) {
		pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(r, label) + "\n" }
		settings := func(name string) string {
			return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {a: yes}}"
		}
		files := map[string]string{
			"app/web.yaml": oracleWeb, "app/deep/settings.yml": settings("settings"), "app/unread.json": settings("json"),
			"app/unit/kustomization.yaml": "namePrefix: unit-\nresources: [a.yaml]", "app/unit/a.yaml": settings("a"), "app/unit/b.yaml": settings("unlisted"),
			"part/kustomization.yaml": "kind: Component\nresources: [c.yaml]\nlabels: [{pairs: {part: c}}]", "part/c.yaml": settings("c"),
			"own/kustomization.yaml": "kind: Component\nlabels: [{pairs: {part: own}}]",
		}
		if rapid.Bool().Draw(r, "has a kustomization") {
			files["app/kustomization.yaml"] = "resources: [web.yaml, deep/settings.yml]\n" +
				pick("own names", "", "namespace: own", "namePrefix: own-\nnameSuffix: -own") + pick("own components", "", "components: [../own]") +
				pick("own images", "", "images: [{name: web, newTag: own}]", "images: [{name: web, newName: own/web}]",
					"images: [{name: web, newName: own/web, digest: 'sha256:0'}]", "images: [{name: web, tagSuffix: -own}]") +
				pick("own patches", "", "patches: [{target: {name: web}, patch: '- {op: add, path: /spec/replicas, value: 2}'}]")
		}
		var spec kustomizev1.KustomizationSpec
		must(r, yaml.UnmarshalStrict([]byte("path: ./app\n"+pick("names", "", "targetNamespace: live", "namePrefix: p-", "nameSuffix: -s")+
			pick("components", "", "components: [../part]", "components: [../none]\nignoreMissingComponents: true")+
			pick("images", "", "images: [{name: web, newTag: '2'}]", "images: [{name: web, newName: mirror/web}]", "images: [{name: web, digest: 'sha256:1'}]")+
			pick("patches", "", "patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/replicas, value: 3}'}]")), &spec))
		root := t.TempDir()
		for name, text := range files {
			name = filepath.Join(root, name)
			must(r, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)))
		}
		got := ourBuild(r, root, &spec)
		if diff := cmp.Diff(fluxsBuild(r, root, &spec), got); diff != "" {
			r.Fatalf("(-Flux +ours):\n%s", diff)
		}
	})
}

func must(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ourBuild(t *rapid.T, root string, spec *kustomizev1.KustomizationSpec) map[object.ID]object.Fields {
	dir, err := localdir.Open(root)
	must(t, err)
	defer dir.Close()
	c, err := flux.Context(spec, nil).In(dir)
	must(t, err)
	result, err := build.NewBuilder(build.Kustomize).BuildApplied(dir, c, "app")
	must(t, err)
	objects := map[object.ID]object.Fields{}
	for _, o := range result.Objects {
		objects[o.ID] = o.Fields
	}
	return objects
}

func fluxsBuild(t *rapid.T, root string, spec *kustomizev1.KustomizationSpec) map[object.ID]object.Fields {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&kustomizev1.Kustomization{Spec: *spec})
	must(t, err)
	_, err = generator.NewGenerator(root, unstructured.Unstructured{Object: fields}).WriteFile(filepath.Join(root, "app"))
	must(t, err)
	built, err := generator.SecureBuild(root, filepath.Join(root, "app"), false)
	must(t, err)
	objects := map[object.ID]object.Fields{}
	for _, resource := range built.Resources() {
		text, err := resource.MarshalJSON()
		must(t, err)
		var o object.Fields
		must(t, utiljson.Unmarshal(text, &o))
		id, _ := object.Identify(o)
		objects[id] = o
	}
	return objects
}
