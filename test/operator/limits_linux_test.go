package operator_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
		diamond(6, repeat(500, "{apiVersion: v1, kind: ConfigMap, metadata: {name: aTHIS}}\n---\n")), []string{"more than 20000 objects; include less"},
	}
	all["bytes"] = excess{diamond(8, head+"data: {k: "+strings.Repeat("x", 1<<20)+"}\n"), []string{"base/a.yaml", "more than 64 MiB; include less"}}
	// Whether one of these runs out of time or of memory first depends on the machine.
	runaway := []string{root, "feeds on itself, or split the folder"}
	all["copies"] = excess{
		map[string]string{root: patched, "a.yaml": manifest, "p.yaml": repeat(60, "- {op: copy, from: /data, path: /data/kTHIS}\n")},
		runaway,
	}
	all["replacements"] = excess{
		map[string]string{"a.yaml": manifest, root: "resources: [a.yaml]\nreplacements:\n" +
			repeat(60, "- {source: {name: a, fieldPath: data}, targets: [{select: {name: a}, fieldPaths: [data.kTHIS], options: {create: true}}]}\n")},
		runaway,
	}
	all["types"] = excess{
		map[string]string{root: "crds: [types.yaml]\n", "types.yaml": "K: {Schema: {properties: {apiVersion: {}, kind: {}, metadata: {}, spec: {$ref: T0}}}}\n" +
			repeat(60, "TTHIS: {Schema: {properties: {a: {$ref: TNEXT}, b: {$ref: TNEXT}}}}\n")},
		runaway,
	}
	return all
}

func TestWhatIsPastALimitIsRefusedCheaplyAndHarmsNoOther(t *testing.T) {
	s := private(t)
	s.Must(s.RunOperator("--max-objects-per-target=3", "--render-memory=96Mi", "--render-timeout=5s").Cap(1<<30, time.Minute))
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

func TestABuildThatNeverEndsIsStoppedAndHoldsUpNoOtherBranch(t *testing.T) {
	s := private(t)
	s.RunOperator("--render-timeout=10s")
	const (
		manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {value: one}\n"
		root     = "apps/shop/kustomization.yaml"
		listing  = "resources: [a.yaml]\n"
		loop     = `{"definitions": {"A": {"$ref": "#/definitions/A"}, "T": {"properties": {"data": {"$ref": "#/definitions/A"}},
			"x-kubernetes-group-version-kind": [{"group": "", "kind": "ConfigMap", "version": "v1"}]}}}`
	)
	s.ConfigMap("a", "one")
	s.Commit(map[string]string{root: listing, "apps/shop/a.yaml": manifest})
	s.Mirror("interval: 1s", "")
	stuck, err := s.Git.Create("stuck")
	s.Must(err)
	_, err = stuck.Commit("main", "Add a schema", map[string]string{
		root: listing + "openapi: {path: loop.json}\npatches: [{path: a.yaml}]\n", "apps/shop/a.yaml": manifest, "apps/shop/loop.json": loop,
	})
	s.Must(err)
	s.CreateBranch("stuck", "{url: %q, interval: 1s}", stuck.URL)
	s.CreateTarget("stuck", "{gitBranchRef: {name: stuck}, path: apps/shop}")

	s.SetValue("a", "two")
	s.WaitFile("apps/shop/a.yaml", "two")
	s.WaitCondition("GitTarget/stuck", v1alpha1.ConditionRenderMatchesLive, metav1.ConditionFalse, root, "kustomize did not finish within 10s")
	if children := s.Operator.Children(); len(children) > 1 {
		t.Errorf("the operator has the children %v", children)
	}

	_, err = stuck.Commit("main", "Drop the schema", map[string]string{root: listing, "apps/shop/a.yaml": strings.Replace(manifest, "one", "two", 1)})
	s.Must(err)
	s.WaitReady("GitTarget/stuck")
	children := s.Operator.Children()
	s.Must(s.Operator.Stop())
	s.Eventually(func() error {
		for _, id := range children {
			if status, err := os.ReadFile("/proc/" + id + "/status"); err == nil && !strings.Contains(string(status), "zombie") {
				return fmt.Errorf("the child %s has outlived the operator", id)
			}
		}
		return nil
	})
}
