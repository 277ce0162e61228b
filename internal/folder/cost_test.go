package folder_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// largeOverlay is prod, with ConfigMaps of 1 KiB in a base, and a few objects of its own.
func largeOverlay(objects int, oneFile bool) files {
	const workload = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  template:\n    spec:\n      containers:\n      - name: web\n        image: web\n"
	configMap := func(name string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: old\n  filler: %s\n", name, strings.Repeat("x", 1000))
	}
	content := files{
		"prod/kustomization.yaml": "resources:\n- ../base\n- own.yaml\n- web.yaml\nnamespace: shop\nlabels:\n- pairs: {app: shop}\n" +
			"images:\n- {name: web, newTag: '1'}\nreplicas:\n- {name: web, count: 1}\n",
		"prod/own.yaml": configMap("own"), "prod/web.yaml": workload, "base/kustomization.yaml": "resources:\n",
	}
	var all []string
	for i := range objects {
		if name := fmt.Sprint("item-", i); oneFile {
			all = append(all, configMap(name))
		} else {
			content["base/"+name+".yaml"] = configMap(name)
			content["base/kustomization.yaml"] += "- " + name + ".yaml\n"
		}
	}
	if oneFile {
		content["prod/own.yaml"] += "---\n" + strings.Join(all, "---\n")
	}
	return content
}

// commonEdits each return their nth edit of a large overlay.
var commonEdits = []struct {
	name string
	make func(w *world, n int) (object.ID, object.Fields)
}{
	{"own", func(w *world, n int) (object.ID, object.Fields) { return withValue(w, "own", n) }},
	{"base", func(w *world, n int) (object.ID, object.Fields) { return withValue(w, fmt.Sprint("item-", n%50), n) }},
	{"image", func(w *world, n int) (object.ID, object.Fields) {
		fields := w.copyOf(idOf("Deployment", "web"))
		below(fields, "spec", "template", "spec")["containers"].([]any)[0].(object.Fields)["image"] = fmt.Sprint("web:v", n)
		return place(fields), fields
	}},
	{"replicas", func(w *world, n int) (object.ID, object.Fields) {
		fields := w.copyOf(idOf("Deployment", "web"))
		below(fields, "spec")["replicas"] = int64(n + 2)
		return place(fields), fields
	}},
	{"create", func(w *world, n int) (object.ID, object.Fields) {
		fields := w.copyOf(idOf("ConfigMap", "own"))
		below(fields, "metadata")["name"] = fmt.Sprint("new-", n)
		return place(fields), fields
	}},
	{"delete", func(_ *world, n int) (object.ID, object.Fields) {
		return idOf("ConfigMap", fmt.Sprint("item-", 50+n)), nil
	}},
}

func withValue(w *world, name string, n int) (object.ID, object.Fields) {
	fields := w.copyOf(idOf("ConfigMap", name))
	below(fields, "data")["value"] = fmt.Sprint("new-", n)
	return place(fields), fields
}

func (w *world) lands(id object.ID, fields object.Fields) {
	if v := w.put(id, fields); !v.Changed || problems(v) != nil {
		w.t.Fatalf("the edit of %s gave %+v", id, v)
	}
}

// Allocations stand in for time, as they do not depend on the machine.
func TestACommonEditCostsFarLessThanABuild(t *testing.T) {
	allocations := func(work func()) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs
	}
	w := newWorld(t, largeOverlay(200, false))
	w.config.Renderer = build.Kustomize // in this process, where it is counted
	w.reopen()
	build := allocations(func() { _, _ = build.NewBuilder(build.Kustomize).Build(w.dir, "prod") })
	for _, edit := range commonEdits {
		if cost := allocations(func() { w.lands(edit.make(w, 0)) }); cost > build/3 {
			t.Errorf("%s: the edit made %d allocations, and a build makes %d", edit.name, cost, build)
		}
	}
	w.rendersLive()
}

// BenchmarkOverlayEdit gives the processor time of one edit among 1,000 objects, as a share of one build's.
func BenchmarkOverlayEdit(b *testing.B) {
	used := func() time.Duration {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for _, oneFile := range []bool{false, true} {
		b.Run(fmt.Sprint("oneFile=", oneFile), func(b *testing.B) {
			w := newWorld(b, largeOverlay(1000, oneFile))
			start := used()
			w.build("prod")
			build := used() - start
			for _, edit := range commonEdits {
				b.Run(edit.name, func(b *testing.B) {
					n, start := 0, used()
					for ; b.Loop(); n++ {
						w.lands(edit.make(w, n))
					}
					each := (used() - start) / time.Duration(n)
					b.ReportMetric(float64(each.Milliseconds()), "cpu-ms/op")
					b.ReportMetric(float64(each)/float64(build), "builds/op")
				})
			}
		})
	}
}
