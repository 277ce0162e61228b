package build_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// each fills in a format with each number below n.
func each(n int, format string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(format, "#", fmt.Sprint(i)))
	}
	return b.String()
}

// crowd is some objects, more of the kustomization, and pairs of a path and its content.
func crowd(objects int, more string, others ...string) files {
	content := files{
		root: "resources:\n- a.yaml\n" + more, "app/a.yaml": each(objects, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a#}}\n---\n"),
	}
	for i := 0; i < len(others); i += 2 {
		content[others[i]] = others[i+1]
	}
	return content
}

func TestAScanPastALimitIsRefusedWithoutABuild(t *testing.T) {
	for want, content := range map[string]files{
		"app/a.yaml: with this file the build has more than 20000 objects": crowd(7000, "- a.yaml\n- a.yaml"),
		"app/k: with this file the build has more than 64 MiB": crowd(1, "configMapGenerator: [{name: b, files: ["+each(65, "k#=k, ")+"]}]",
			"app/k", strings.Repeat("x", 1<<20)),
		"app/b.yaml: with this file the build has more than 64 MiB": crowd(0, each(70, "- b.yaml\n"), "app/b.yaml",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, a: &a "+strings.Repeat("x", 1000)+", b: ["+each(1000, "*a, ")+"]}"),
		root + ": with this file the build has more than 20 million pairs": crowd(5000,
			"replacements: [{source: {name: a0}, targets: [{select: {kind: ConfigMap}, fieldPaths: ["+each(4001, "a, ")+"]}]}]"),
	} {
		if _, err := build.NewBuilder(nil).Build(content, "app"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestABuildThatRepeatsAValueInEveryObjectEndsAtALimit(t *testing.T) {
	built := 0
	b := build.NewBuilder(func(r child.Request) (objects [][]byte, _ error) {
		// This stands in for kustomize, which takes half a minute for so much text.
		for _, content := range r.Files {
			for range strings.Count(string(content), "kind: ConfigMap") {
				built++
				objects = append(objects, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a%d", "annotations": {"a": "%s"}}}`,
					built, strings.Repeat("x", 200<<10)))
			}
		}
		return objects, nil
	})
	_, err := b.Build(crowd(2000, ""), "app")
	if want := root + ": with this file the build has more than 128 MiB of rendered objects"; err == nil || !strings.HasPrefix(err.Error(), want) || built > 750 {
		t.Errorf("got %v after %d objects\nwant %s", err, built, want)
	}
}

func TestARunawayBuildIsStoppedAndTheNextOneWorks(t *testing.T) {
	const (
		kind  = `"T": {"Schema": {"properties": {"kind": {}, "apiVersion": {}, "metadata": {}, "a": {"$ref": "A"}}}}`
		known = `"T": {"properties": {"data": {"$ref": "#/definitions/A"}},
			"x-kubernetes-group-version-kind": [{"group": "", "kind": "ConfigMap", "version": "v1"}]}`
	)
	for name, test := range map[string]struct {
		content files
		timeout time.Duration
		want    string
	}{
		"a reference to itself": {crowd(0, "- b.yaml\nopenapi: {path: s.json}\npatches: [{path: b.yaml}]", "app/b.yaml", configMap,
			"app/s.json", `{"definitions": {`+known+`, "A": {"$ref": "#/definitions/A"}}}`), time.Second, "did not finish within 1s"},
		"a type in itself": {crowd(1, "crds: [s.json]", "app/s.json", `{`+kind+`, "A": {"Schema": {"properties": {"next": {"$ref": "A"}}}}}`),
			time.Minute, "needed more than 128 MiB of memory"},
		"a value that doubles": {crowd(0, "- b.yaml\npatches: [{path: p.yaml, target: {name: a}}]", "app/b.yaml", configMap,
			"app/p.yaml", each(60, "- {op: copy, from: /data, path: /data/k#}\n")), time.Minute, "needed more than 128 MiB of memory"},
	} {
		t.Run(name, func(t *testing.T) {
			b := build.NewBuilder(child.NewPool(child.Limits{Time: test.timeout, Memory: 128 << 20}).Renderer(t.Context()))
			result, err := b.Build(test.content, "app")
			if fault, _ := errors.AsType[*render.Error](err); fault == nil || !fault.Stopped || !strings.HasPrefix(err.Error(), root+": kustomize "+test.want) {
				t.Fatalf("got %v, want %s", err, test.want)
			}
			if !result.Inputs.AffectedBy(root) {
				t.Error("a commit to the kustomization would go unnoticed")
			}
			if test.timeout == time.Second {
				return // a busy machine may need longer for any build
			}
			if result, err := b.Build(crowd(1, ""), "app"); err != nil || len(result.Objects) != 1 {
				t.Errorf("the next build gave %v", err)
			}
		})
	}
}

func TestManyPatchesByLabelBuild(t *testing.T) {
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d#, labels: {app: d#}}, spec: {replicas: 1}}\n---\n"
	result, err := newBuilder().Build(crowd(0, "- b.yaml\npatches:\n"+each(60, "- {path: p.yaml, target: {labelSelector: app=d#}}\n"),
		"app/b.yaml", each(500, deployment), "app/p.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: any}, spec: {replicas: 2}}"), "app")
	if err != nil {
		t.Fatal(err)
	}
	patched := slices.DeleteFunc(result.Objects, func(o *build.Object) bool { return object.AsMap(o.Fields["spec"])["replicas"] != int64(2) })
	if len(patched) != 60 {
		t.Errorf("%d objects are patched", len(patched))
	}
}
