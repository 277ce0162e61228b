package operator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

// repeat fills in a format with each number below n, and the one after it.
func repeat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.NewReplacer("THIS", fmt.Sprint(i), "NEXT", fmt.Sprint(i+1)).Replace(format))
	}
	return b.String()
}

// excess is a folder past a limit, and the words of its refusal.
type excess struct {
	files map[string]string
	words []string
}

func excesses() map[string]excess {
	const (
		head     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
		root     = "kustomization.yaml"
		patched  = "resources: [a.yaml]\npatches: [{path: p.yaml, target: {name: a}}]\n"
		manifest = head + "data: {k: v}\n"
	)
	aliases := func(levels int) string {
		return head + "l0: &l0 [" + strings.Repeat("x", 1000) + "]\n" + repeat(levels, "lNEXT: &lNEXT [*lTHIS, *lTHIS]\n")
	}
	all := map[string]excess{}
	for name, file := range map[string]struct{ content, cause string }{
		"huge":   {head + strings.Repeat("#", 17<<20), "larger than 16 MiB; split it"},
		"deep":   {head + "data: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "flatten the document"},
		"dense":  {head + "data: [" + strings.Repeat("a,", 7<<20) + "]", "500000 lines and items; split it"},
		"bomb":   {aliases(60), "write the repeated values out"},
		"volley": {strings.Repeat(aliases(10)+"---\n", 1000), "write the repeated values out"},
	} {
		all["plain-"+name] = excess{map[string]string{"a.yaml": file.content}, []string{"a.yaml", file.cause}}
		all["patch-"+name] = excess{map[string]string{root: patched, "a.yaml": manifest, "p.yaml": file.content}, []string{"p.yaml", file.cause}}
	}
	diamond := func(levels int, base string) map[string]string {
		files := map[string]string{root: "resources: [d0]\n", "base/" + root: "resources: [a.yaml]\n", "base/a.yaml": base}
		for i := range levels {
			files[fmt.Sprintf("d%d/%s", i, root)] = fmt.Sprintf("resources: [../d%d, ../d%[1]d/]\n", i+1)
		}
		files[fmt.Sprintf("d%d/%s", levels, root)] = "resources: [../base]\n"
		return files
	}
	all["inline"] = excess{
		map[string]string{root: fmt.Sprintf("resources: [a.yaml]\npatches: [{patch: %q}]\n", aliases(60)), "a.yaml": manifest},
		[]string{root, "inline patch", "write the repeated values out"},
	}
	all["layers"] = excess{diamond(40, manifest), []string{root, "2000 kustomizations; split it"}}
	all["objects"] = excess{
		diamond(6, repeat(500, "{apiVersion: v1, kind: ConfigMap, metadata: {name: aTHIS}}\n---\n")), []string{"would take minutes", "include fewer objects"},
	}
	all["bytes"] = excess{diamond(8, head+"data: {k: "+strings.Repeat("x", 1<<20)+"}\n"), []string{"base/a.yaml", "past 64 MiB; include and copy less"}}
	all["copies"] = excess{
		map[string]string{root: patched, "a.yaml": manifest, "p.yaml": repeat(60, "- {op: copy, from: /data, path: /data/kTHIS}\n")},
		[]string{"p.yaml", "past 64 MiB"},
	}
	all["replacements"] = excess{
		map[string]string{"a.yaml": manifest, root: "resources: [a.yaml]\nreplacements:\n" +
			repeat(60, "- {source: {name: a, fieldPath: data}, targets: [{select: {name: a}, fieldPaths: [data.kTHIS], options: {create: true}}]}\n")},
		[]string{root, "past 64 MiB"},
	}
	all["types"] = excess{
		map[string]string{root: "crds: [types.yaml]\n", "types.yaml": "K: {Schema: {properties: {apiVersion: {}, kind: {}, metadata: {}, spec: {$ref: T0}}}}\n" +
			repeat(60, "TTHIS: {Schema: {properties: {a: {$ref: TNEXT}, b: {$ref: TNEXT}}}}\n")},
		[]string{"types.yaml", "too many types", "remove a $ref"},
	}
	return all
}

func TestWhatIsPastALimitIsRefusedCheaplyAndHarmsNoOther(t *testing.T) {
	s := private(t)
	s.Must(s.RunOperator("--max-objects-per-target=3").Cap(1<<30, time.Minute))
	s.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {mirror: 'yes'}}, data: {value: one}}")
	const labelled = "collections: [{resources: [configmaps], labelSelector: {matchLabels: {mirror: 'yes'}}}]"

	folders, files := excesses(), map[string]string{}
	for name, folder := range folders {
		for file, content := range folder.files {
			files[name+"/"+file] = content
		}
	}
	head := s.Commit(files)
	s.Mirror("", labelled)
	for name := range folders {
		s.CreateTarget(name, "{path: %s, %s}", name, labelled)
	}
	for name, folder := range folders {
		s.WaitStatus("GitTarget/"+name, func(status v1alpha1.GitTargetStatus) bool {
			said := fmt.Sprint(status.Conditions, status.Refused)
			return !slices.ContainsFunc(folder.words, func(word string) bool { return !strings.Contains(said, word) })
		})
	}

	large, err := s.Git.Create("large")
	s.Must(err)
	_, err = large.Commit("main", "Add a disk image", map[string]string{"disk.img": strings.Repeat("\x00", 256<<20+1)})
	s.Must(err)
	s.CreateBranch("large", "url: %q", large.URL)
	s.WaitNotReady("GitBranch/large", "larger than 256 MiB; remove it")
	s.Delete("GitBranch/large")

	s.CreateTarget("crowd", "{path: crowd, prune: {mode: Always, maxPercent: 100}}")
	s.WaitReady("GitTarget/crowd")
	for _, name := range []string{"b", "c", "d"} {
		s.ConfigMap(name, "one")
	}
	s.WaitNotReady("GitTarget/crowd", "configmaps", "more than 3 objects; narrow spec.collections")

	s.SetValue("a", "two")
	waitDiff := func(path, want string) {
		s.Eventually(func() error {
			if diff := s.RunGit("diff", head, "main", "--", path); !strings.Contains(diff, want) {
				return fmt.Errorf("the changes to %s lack %q:\n%s", path, want, diff)
			}
			return nil
		})
	}
	waitDiff("apps/shop", "value: two")
	s.WaitReady(scenario.Target)

	s.Delete("ConfigMap/b")
	s.Reconcile("GitTarget/crowd")
	waitDiff("crowd", "value: two")
	s.WaitReady("GitTarget/crowd")
	equal(t, "changes to the refused folders", s.RunGit("diff", "--name-only", head, "main", "--", ":!apps", ":!crowd"), "")
	seconds, _, err := s.Operator.Metric(t.Context(), "process_cpu_seconds_total", nil)
	s.Must(err)
	t.Logf("the operator used %.1f s of processor time", seconds)
	s.Must(s.Operator.Stop())
}
