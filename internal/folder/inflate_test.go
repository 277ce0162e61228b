package folder_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/test/cluster/charts"
)

// These scripts are like those of [TestScripts], with the chart store in the folder charts. After each step
// that is not refused, neither a restart nor an apply may change a file, and the apply only a checksum.
func TestInflateScripts(t *testing.T) { runScripts(t, "inflate", playInflateScript) }

func playInflateScript(t *testing.T, text string) string {
	parts := stepHeader.Split(text, -1)
	content := under("charts/store", charts.Store(t)).with(readFiles(parts[0]))
	w, got := helmWorld{&world{repository: open(t, "prod", content), objects: map[object.ID]object.Fields{}, versions: map[object.ID]int{}}}, parts[0]
	// What is random has some value in the cluster.
	built := func() map[object.ID]object.Fields {
		objects := w.build("prod")
		for id, fields := range objects {
			objects[id] = object.AsMap(object.Respell(fields, "", "", func(text, _, _ string) string { return strings.ReplaceAll(text, render.Veiled, "bHVjaw==") }))
		}
		return objects
	}
	restart := func(after string) {
		if v := w.restart(); v.Changed || problems(v) != nil || v.Absent != nil {
			t.Fatalf("a restart after %s gave %+v", after, v)
		}
	}
	w.upgrade(built())
	restart("the first apply")
	for _, step := range parts[1:] {
		step, _, _ = strings.Cut(step, "=>\n")
		before, live := w.files(), maps.Clone(w.objects)
		lines := problems(w.run(step))
		got += "== " + step + "=>\n" + strings.Join(append(lines, before.diff(t, w.files())), "\n")
		if lines != nil {
			w.upgrade(nil)
			w.upgrade(live)
			continue
		}
		restart(step)
		for id, fields := range built() {
			if v := w.put(id, fields); v.Changed || problems(v) != nil {
				t.Fatalf("applying %s after %s gave %+v", id, step, v)
			}
		}
	}
	return got
}

// tiny has the ConfigMap a, whose value is the chart's, and tells what else Helm was given.
var tiny = files{
	"Chart.yaml":  "{apiVersion: v2, name: tiny, version: 1.0.0}\n",
	"values.yaml": "value: one\n", "values-big.yaml": "value: big\n",
	"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {value: {{ .Values.value | quote }} }}\n",
	"templates/given.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: given}, data: {value: '{{ .Release.Name }} {{ .Release.Namespace }} " +
		`{{ if .Capabilities.APIVersions.Has "example.com/v1" }}{{ .Capabilities.KubeVersion }}{{ end }}'}}` + "\n",
}

func valueOf(r *repository, name string) string {
	found, _ := r.Find(idOf("ConfigMap", name))
	if found == nil {
		return fmt.Sprint("not rendered: ", r.Broken())
	}
	return textAt(found.Fields, "data", "value")
}

func openFetching(t *testing.T, content files) *repository {
	r := open(t, "app", content)
	r.config.Fetcher = remote.NewCache(remote.Policy{AllowedHosts: []string{"127.0.0.1"}}).Fetcher(t.Context(), gitrepo.Remote{})
	r.reopen()
	return r
}

func TestEditsWaitForAChartThatCannotBeFetched(t *testing.T) {
	t.Parallel() // the first retry takes two seconds
	server := charts.Start(t)
	kustomization := "helmCharts:\n- name: tiny\n  repo: " + server.RepositoryURL + "\n  version: 1.0.0\n  valuesFile: charts/tiny-1.0.0/tiny/values-big.yaml\n"
	r := openFetching(t, files{"app/kustomization.yaml": kustomization})
	says(t, r.set("a", "big", "two"), `refused configmap shop/a: app/kustomization.yaml:2: the Helm chart "tiny" cannot be inflated: fetching it from `+server.RepositoryURL)
	server.Add(charts.Pack(tiny))
	check(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := r.Poll()
		return len(r.Faults()) == 0, err
	}))
	equal(t, "value", valueOf(r, "a"), "big")
	says(t, r.set("a", "big", "two"))
	r.expect(files{"app/kustomization.yaml": kustomization + "  valuesInline:\n    value: two\n"})

	r.push(under("app/charts/tiny-1.0.0/tiny", tiny.with(files{"templates/b.yaml": written("b", "vendored")})))
	equal(t, "value", valueOf(r, "b"), "vendored")
}

func TestACommitToAChartOrItsValuesIsNoticed(t *testing.T) {
	r := open(t, "app", under("charts/tiny", tiny).with(files{
		"app/kustomization.yaml": "helmGlobals: {chartHome: ../charts}\nhelmCharts: [{name: tiny, valuesFile: ../values.yaml}]\n", "values.yaml": "value: two\n",
	}))
	r.push(files{"values.yaml": "value: three\n"})
	equal(t, "value", valueOf(r, "a"), "three")
	r.push(files{"charts/tiny/templates/new/b.yaml": written("b", "one")})
	equal(t, "value", valueOf(r, "b"), "one")
	equal(t, "removed", r.push(nil, "charts/tiny/templates/new/b.yaml").Removed, []object.ID{idOf("ConfigMap", "b")})
	equal(t, "update", r.push(files{"charts/other/values.yaml": ""}), folder.Update{})
}

func TestARemoteBaseMayHaveAChart(t *testing.T) {
	u := startUpstream(t, under("base/charts/tiny", tiny).with(files{"base/kustomization.yaml": "helmCharts: [{name: tiny, valuesFile: WEB/v.yaml}]\n", "v.yaml": "value: far\n"}))
	r := u.open("app", files{"app/kustomization.yaml": "resources:\n- GIT//base\n"})
	equal(t, "value", valueOf(r, "a"), "far")
	says(t, r.set("a", "far", "two"))
	r.expect(u.spell(files{
		"app/kustomization.yaml": "resources:\n- GIT//base\npatches:\n- path: patches/configmap-a.yaml\n", "app/patches/configmap-a.yaml": patchOf("a", "two"),
	}))
}

func TestWhatEachApplierGivesAChart(t *testing.T) {
	r := open(t, "app", under("app/charts/tiny", tiny).with(files{"app/kustomization.yaml": "helmCharts: [{name: tiny}]\n"}))
	served := chart.Capabilities{KubeVersion: "v1.33.0", APIVersions: []string{"example.com/v1"}}
	r.config.Releases.Capabilities = func() (chart.Capabilities, error) { return served, nil }
	r.reopen()
	equal(t, "without one", valueOf(r, "given"), "release-name default ")
	r.under(render.Context{Tool: argocd.Builder{}, Namespace: namespace})
	equal(t, "under Argo CD", valueOf(r, "given"), "release-name shop v1.33.0")
	served.KubeVersion = "v1.34.0"
	_, err := r.Poll()
	check(t, err)
	equal(t, "after an upgrade", valueOf(r, "given"), "release-name shop v1.34.0")
	r.under(render.Context{Tool: flux.Builder{}})
	equal(t, "under Flux", r.Broken().String(),
		`app/kustomization.yaml:1: the Helm chart "tiny" cannot be inflated: Kustomization ops/shop cannot build helmCharts; use a HelmRelease instead`)
}

func TestAFaultyChartIsNamed(t *testing.T) {
	content := under("app/charts/tiny", tiny).with(under("app/charts/bad", tiny.with(files{"templates/a.yaml": `{{ fail "no luck" }}`}))).with(files{
		"app/charts/link": linkTo + "tiny", "app/list.yaml": "[" + password + "]\n", "app/empty.yaml": "",
	})
	for entry, want := range map[string]string{
		"name: none":                   "the repository has no folder app/charts/none; add the chart there",
		"name: link":                   "app/charts/link is a symbolic link",
		"name: tiny/templates":         "Chart.yaml does not exist",
		"name: bad":                    "no luck; correct the chart or its values",
		"version: 1.0.0":               "its entry has no name",
		"name: tiny, valuesMerge: all": "its valuesMerge is none of",
		"name: tiny, nameTemplate: '{{ randAlpha 5 }}'":                             "set a releaseName instead",
		"name: tiny, nameTemplate: a, releaseName: b":                               "remove one of the two",
		"name: tiny, valuesFile: none.yaml":                                         "app/none.yaml does not exist",
		"name: tiny, additionalValuesFiles: [../../far.yaml]":                       "is outside the repository",
		"name: tiny, additionalValuesFiles: [list.yaml]":                            "is not a map of values",
		"name: tiny, valuesFile: empty.yaml, valuesInline: {value: two}":            "kustomize cannot merge its valuesInline",
		"name: far, repo: 'oci://alice:" + password + "@charts.example.com/charts'": "from oci://charts.example.com/charts: remote sources are turned off",
	} {
		r := open(t, "app", content.with(files{"app/kustomization.yaml": "helmCharts:\n- {name: tiny}\n- {" + entry + "}\n"}))
		if got := fmt.Sprint(r.Faults()); r.Broken() != nil || !strings.HasPrefix(got, "[app/kustomization.yaml:3: ") || !strings.Contains(got, want) || strings.Contains(got, password) {
			t.Errorf("%s gave %s", entry, got)
		}
	}
}

func TestAFailedChartStopsOnlyItsOwnObjects(t *testing.T) {
	const (
		fault         = `base/kustomization.yaml:1: the Helm chart "tiny" cannot be inflated`
		kustomization = "resources: [../base, b.yaml, c.yaml, pod.yaml]\npatches: [{path: both.yaml}]\nreplicas: [{name: web, count: 2}]\n" +
			"configMapGenerator: [{name: given, behavior: merge, literals: [more=one]}]\nimages: [{name: web, newTag: '1'}]\n" +
			"replacements: [{source: {name: c, fieldPath: data.value}, targets: [{select: {name: copy}, fieldPaths: [data.value]}]}]\n"
		pod = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {template: {spec: {containers: [{name: web, image: 'web:1'}]}}}}\n"
	)
	content := under("base/charts/tiny", tiny.with(files{"templates/web.yaml": fmt.Sprintf(pod, "web"), "templates/copy.yaml": written("copy", "one")})).with(files{
		"base/kustomization.yaml": "helmCharts: [{name: tiny}]\n", "app/kustomization.yaml": kustomization, "app/pod.yaml": fmt.Sprintf(pod, "own"),
		"app/b.yaml": written("b", "one"), "app/c.yaml": written("c", "one"), "app/both.yaml": patchOf("a", "two") + "---\n" + patchOf("b", "two"),
	})
	const broken = "base/charts/tiny/templates/more.yaml"
	r := open(t, "app", content).under(render.Context{Tool: argocd.Builder{}, Namespace: namespace})
	equal(t, "update", r.push(files{broken: `{{ fail "no luck" }}`}), folder.Update{Touched: true})
	for range 2 { // with and without an earlier render
		equal(t, "faults", len(r.Faults()), 1)
		says(t, r.remove("a"), "refused configmap shop/a: "+fault)
		says(t, r.set("c", "one", "two"), "refused configmap shop/c: "+strings.Replace(fault, ": ", ": what sets data.value may set a chart's objects too, and ", 1))
		refuses(t, r.edit(fmt.Sprintf(pod, "own"), "web:1", "web:2"), "may set a chart's objects too")
		stamped := strings.Replace(written("a", "two"), "name: a", "name: a\n  annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:shop/a'}", 1)
		refuses(t, r.edit(stamped, "two", "three"), fault)
		r.reopen()
	}
	says(t, r.set("b", "two", "three"))
	says(t, r.add(configMap(t, "new", "one")))
	r.commit()
	equal(t, "the patch", r.files()["app/both.yaml"], patchOf("a", "two")+"---\n"+patchOf("b", "three"))

	equal(t, "removed", r.push(nil, broken).Removed, nil)
	equal(t, "values", []string{valueOf(r, "a"), valueOf(r, "b"), valueOf(r, "new")}, []string{"two", "three", "one"})
	says(t, r.set("a", "two", "three"))
}

func TestAChartIsRenderedOnlyForNewValues(t *testing.T) {
	r := open(t, "app", under("app/charts/tiny", tiny).with(files{
		"app/kustomization.yaml": "resources: [b.yaml]\nhelmCharts: [{name: tiny}]\n", "app/b.yaml": written("b", "one"),
	}))
	renders := 0
	r.config.Renderer = func(request child.Request) ([][]byte, error) {
		if request.Tool == chart.Tool {
			renders++
		}
		return renderer(request)
	}
	r.reopen()
	r.push(files{"app/b.yaml": written("b", "two")})
	says(t, r.set("b", "two", "three"))
	equal(t, "renders to open the folder, and for another object", renders, 2)
	says(t, r.set("a", "one", "two"))
	renders = 0
	says(t, r.set("a", "two", "three"))
	equal(t, "renders for a value that is known", renders, 1)

	b := build.NewBuilder(renderer)
	for _, want := range []int{3, 0} {
		result, err := b.Build(r.dir, "app")
		check(t, err)
		equal(t, "objects that kustomize has built", result.Built, want)
	}
}

func TestWhatIsRandomIsNotAdopted(t *testing.T) {
	content := under("app/charts/tiny", tiny).with(files{
		"app/kustomization.yaml":                "helmCharts: [{name: tiny}]\n",
		"app/charts/tiny/templates/named.yaml":  "{apiVersion: v1, kind: ConfigMap, metadata: {name: run-{{ randAlpha 8 | lower }} }}\n",
		"app/charts/tiny/templates/secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {random: x{{ randAlpha 8 }}, fixed: one}}\n",
	})
	r := open(t, "app", content)
	says(t, r.add(configMap(t, "run-abcdefgh", "one")), "refused configmap shop/run-abcdefgh: app/kustomization.yaml: a chart seems to render it")
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}, data: {random: bHVjaw==, fixed: b25l}}"
	if c := r.Prepare(nil, live(t, secret)); !c.Idle || c.Refusal != nil {
		t.Errorf("the Secret differs in %v: %v", c.Merged.Changes, c.Refusal)
	}
	refuses(t, r.edit(secret, "b25l", "dHdv"), "secret shop/s")
	r.expect(content)
}

func TestTheSurveyNamesAChartsValues(t *testing.T) {
	r := open(t, "app", under("app/charts/store", charts.Store(t)).with(files{
		"app/kustomization.yaml": "helmCharts:\n- {name: store, releaseName: store, valuesFile: values.yaml}\n", "app/values.yaml": "web: {replicas: 2}\n",
	}))
	objects := r.Survey().Objects
	web := objects[slices.IndexFunc(objects, func(o folder.SurveyedObject) bool { return o.ID.Name == "store-web" })]
	got := map[string]string{}
	for _, d := range web.Destinations {
		for _, field := range d.Fields {
			got[field] = d.File + ": " + d.What
		}
	}
	equal(t, "place", fmt.Sprint(web.File, ":", web.Line), "app/kustomization.yaml:2")
	equal(t, "replicas", got["spec.replicas"], "app/values.yaml: value web.replicas")
	equal(t, "label", got["spec.template.metadata.labels.app"], "app/patches/deployment-store-web.yaml: new patch")
}
