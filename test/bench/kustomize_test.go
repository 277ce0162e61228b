package bench

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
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
