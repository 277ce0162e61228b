package render_test

import (
	"fmt"
	"strings"
	"testing"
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

func TestABuildThatWouldTakeMinutesIsRefused(t *testing.T) {
	const (
		pod  = "apiVersion: v1\nkind: Pod\nmetadata: {name: b}\nspec:\n  "
		keys = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\ndata:\n"
	)
	for name, content := range map[string]files{
		"objects":        crowd(9000, "namespace: a"),
		"components":     crowd(1000, "components: ["+each(200, "c, ")+"]", "app/c/kustomization.yaml", "kind: Component\nnamespace: a"),
		"patches":        crowd(2500, "patches:\n"+each(100, "- {path: p.yaml, target: {name: a0}}\n"), "app/p.yaml", configMap),
		"images":         crowd(2000, "images:\n"+each(3000, "- {name: i#, newTag: b}\n")),
		"targets":        crowd(2000, "replacements:\n- source: {name: a0}\n  targets:\n"+each(3000, "  - {select: {name: b}, fieldPaths: [a]}\n")),
		"references":     crowd(3000, "- b.yaml", "app/b.yaml", pod+"imagePullSecrets:\n"+each(40_000, "  - name: s#\n")),
		"keys":           crowd(1, "- b.yaml", "app/b.yaml", keys+each(101_000, "  k#: v\n")),
		"generated keys": crowd(1, "configMapGenerator: [{name: b, envs: [b.env]}]", "app/b.env", each(100_000, "k#=v\n")),
		"merged items": crowd(1, "- b.yaml\npatches: [{path: p.yaml}]",
			"app/b.yaml", pod+"volumes:\n"+each(10_000, "  - name: v#\n"), "app/p.yaml", pod+"volumes: [{name: w}]"),
	} {
		if got := refusal(t, content); !strings.HasPrefix(got, "app/") || !strings.Contains(got, "would take minutes") {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

func TestCopiesOfALargeValueAreRefusedWhereverItIsFrom(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	copies := func(from, to string) string {
		return "\nreplacements: [{source: {name: b, fieldPath: '" + from + "'}, targets: [{select: {name: 'a.*'}, fieldPaths: [" + to + "], options: {create: true}}]}]"
	}
	const b = "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {%s}}"
	small, patched := fmt.Sprintf(b, ""), "- b.yaml\npatches: [{path: p.yaml, target: {name: b}}]"
	for name, content := range map[string]files{
		"a generator":   crowd(100, "configMapGenerator: [{name: b, files: [k]}]"+copies("data.k", "data.k"), "app/k", large),
		"a merge patch": crowd(100, patched+copies("data.k", "data.k"), "app/b.yaml", small, "app/p.yaml", fmt.Sprintf(b, "k: "+large)),
		"a JSON patch":  crowd(100, patched+copies("data.k", "data.k"), "app/b.yaml", small, "app/p.yaml", "[{op: add, path: /data/k, value: "+large+"}]"),
		"a dotted key":  crowd(100, "- b.yaml"+copies("data.[k.txt]", "data.k"), "app/b.yaml", fmt.Sprintf(b, "k.txt: "+large)),
		"a common annotation": crowd(100, "- b"+copies("metadata.annotations.k", "data.k"),
			"app/b/kustomization.yaml", "resources: [b.yaml]\ncommonAnnotations: {k: "+large+"}", "app/b/b.yaml", small),
		"a wildcard": crowd(0, "- b.yaml"+copies("data.k", "items.*.k"), "app/b.yaml", fmt.Sprintf(b, "k: "+large),
			"app/a.yaml", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, items: ["+each(100, "{}, ")+"]}"),
		"a prefix": crowd(1, "components: ["+each(1000, "c, ")+"]", "app/c/kustomization.yaml", "kind: Component\nnamePrefix: "+large[:200]),
	} {
		if got := refusal(t, content); !strings.Contains(got, "past 64 MiB") {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

// The scan comes to the missing file last, which spares the test the build.
func TestALargeBuildThatIsQuickIsNotRefused(t *testing.T) {
	const last = "transformers: [missing.yaml]\n"
	definition := "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: b}\nspec:\n" +
		each(200, "  k#:\n"+each(100, "    p#: {type: string, description: text}\n"))
	for name, content := range map[string]files{
		"a patch for each object": crowd(3000, "patches:\n"+each(3000, "- path: p.yaml\n")+last, "app/p.yaml", configMap),
		"patches of both styles":  crowd(3000, "patchesStrategicMerge: [p.yaml]\npatches:\n"+each(100, "- path: p.yaml\n")+last, "app/p.yaml", configMap),
		"patches by label, and a large definition": crowd(1, "- b.yaml\npatches:\n"+each(200, "- {path: p.yaml, target: {labelSelector: app=a#}}\n")+last,
			"app/p.yaml", configMap, "app/b.yaml", definition),
	} {
		if got := refusal(t, content); !strings.Contains(got, "missing.yaml does not exist") {
			t.Errorf("%s gave %s", name, got)
		}
	}
}
