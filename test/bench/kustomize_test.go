package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"backflow.dev/backflow/test/scenario"
)

// BenchmarkKustomizeEdit compares one edit in a kustomize folder of 1,000
// objects with one kustomize build of that folder. The documents are the
// folder's own, or in a base, where each edit needs a patch.
func BenchmarkKustomizeEdit(b *testing.B) {
	const objects = 1000
	kustomize := findTool(b, "kustomize")
	for _, layout := range []string{"own", "base"} {
		b.Run("documents="+layout, func(b *testing.B) {
			r := newRig(b, objects, "app: shop")
			head := r.Commit(kustomizeFolder(r.Namespace, objects, layout == "base"))
			r.mirror()
			if r.Head() != head {
				b.Fatalf("adopting the folder made a commit:\n%s", r.RunGit("show", "--stat=100,80,5", "main"))
			}
			person := clone(r.Scenario)

			r.compare(b, "kustomize", 7, func(e edit) time.Duration {
				person.git("pull", "--quiet", "--ff-only")
				start := time.Now()
				rendered := person.run(kustomize, "build", "apps/shop")
				took := time.Since(start)
				if !strings.Contains(rendered, e.value) {
					b.Fatalf("the folder does not render the edit of %s", e.name)
				}
				return took
			})
			b.ReportMetric(r.peakMiB(), "peak-MiB")
		})
	}
}

// BenchmarkKustomizeStart compares the time from creating a target until its overlay is ready with one kustomize build of that.
func BenchmarkKustomizeStart(b *testing.B) {
	kustomize := findTool(b, "kustomize")
	for _, objects := range []int{scaled(500), scaled(5000)} {
		b.Run(fmt.Sprintf("objects=%d", objects), func(b *testing.B) {
			r := newRig(b, objects, "app: shop")
			head := r.Commit(kustomizeFolder(r.Namespace, objects, true))
			r.start()
			r.CreateBranch("main", branchSpec)
			r.WaitReady(scenario.Branch)
			start := time.Now()
			r.CreateTarget("shop", "{}")
			for status, _ := r.Status(scenario.Target); !meta.IsStatusConditionTrue(status.Conditions, "Ready"); status, _ = r.Status(scenario.Target) {
				if time.Sleep(20 * time.Millisecond); time.Since(start) > scenario.Patience {
					b.Fatalf("the target is not ready: %+v", status.Conditions)
				}
			}
			ours := time.Since(start)
			if r.Head() != head {
				b.Fatal("adopting the folder made a commit")
			}
			person := clone(r.Scenario)
			start = time.Now()
			person.run(kustomize, "build", "apps/shop")
			reportRatio(b, "kustomize", []time.Duration{ours}, []time.Duration{time.Since(start)})
			b.ReportMetric(r.peakMiB(), "peak-MiB")
		})
	}
}

func kustomizeFolder(namespace string, objects int, inBase bool) map[string]string {
	files, dir := map[string]string{}, "apps/shop/"
	if inBase {
		dir = "apps/base/"
	}
	var resources strings.Builder
	for i := range objects {
		files[dir+nameOf(i)+".yaml"] = configMap(i, "")
		resources.WriteString("- " + nameOf(i) + ".yaml\n")
	}
	files["apps/shop/kustomization.yaml"] = "resources:\n- ../base\n"
	files[dir+"kustomization.yaml"] = "resources:\n" + resources.String()
	files["apps/shop/kustomization.yaml"] += "namespace: " + namespace + "\nlabels:\n- pairs: {app: shop}\n"
	return files
}

func findTool(b *testing.B, tool string) string {
	for _, name := range []string{"../../bin/" + tool, tool} {
		if path, err := exec.LookPath(name); err == nil {
			if path, err = filepath.Abs(path); err == nil {
				return path
			}
		}
	}
	b.Fatalf("%s is neither in bin/ nor on PATH: run `task tools`", tool)
	return ""
}
