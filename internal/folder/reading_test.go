package folder_test

import (
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

func TestALooseFileIsReadAsFluxReadsIt(t *testing.T) {
	const text = `apiVersion: example.com/v1
kind: Widget
metadata:
  name: a
  labels: {}
  annotations:
    port: 9090
spec:
  size: small
  cache: on
  since: 2020-01-02
  grid: {x: 1, y: 2}
  args: [--tls, off]
  env:
  - name: DEBUG
    value: no
    note: one
`
	const state = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, annotations: {port: "9090"}}, spec: {size: small, cache: "on",
		since: "2020-01-02T00:00:00Z", grid: {x: 1, "y": 2}, args: [--tls, "off"], env: [{name: DEBUG, value: "no", note: one}]}}`
	before := files{"app/a.yaml": text}
	underFlux := func() *repository { return open(t, "app", before).under(render.Context{Tool: flux.Builder{}}) }

	v := underFlux().Snapshots([]snapshot.Snapshot{snapshotOf("Widget", live(t, state))}, false, &snapshot.Past{Current: true})[0]
	v.Ahead = false // the object has no mark of Flux
	equal(t, "a snapshot", v, model.Verdict{Documents: 1})

	for _, c := range []struct{ liveFrom, liveTo, from, to string }{
		{"small", "large", "small", "large"},
		{`"on"`, `"off"`, "cache: on", `cache: "off"`},
		{`"y": 2`, `"y": 3`, "y: 2", "y: 3"},
		{`, "y": 2`, "", ", y: 2", ""},
		{"--tls", "--fast, --tls", "--tls", "--fast, --tls"},
		{"note: one", "note: two", "note: one", "note: two"},
	} {
		r := underFlux()
		equal(t, "problems", r.edit(state, c.liveFrom, c.liveTo), nil)
		r.expect(before.replace("app/a.yaml", c.from, c.to))
		for _, o := range r.plan.Objects {
			equal(t, "replaced", o.Replaced, nil)
		}
	}

	r := underFlux()
	refuses(t, r.edit(state, `"on"`, "true"), "the applier would not read the live value")
	r.expect(before)
}

func TestAFileThatAKustomizationAboveListsIsEmptiedAndKept(t *testing.T) {
	before := files{"kustomization.yaml": "resources: [app/a.yaml]\n", "app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "one")}
	r := open(t, "app", before)
	says(t, r.remove("a"))
	says(t, r.remove("b"))
	r.expect(before.with(files{"app/a.yaml": ""}, "app/b.yaml"))
	_, err := build.NewBuilder(renderer).Build(r.dir, ".")
	check(t, err)
}

func TestAnItemThatOnlyKubectlFindsGetsNoSecondDocument(t *testing.T) {
	for _, list := range []string{
		"{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}]}",
		"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}]}",
	} {
		r := open(t, "app", files{"app/list.yaml": list})
		says(t, r.set("a", "one", "two"), "refused configmap shop/a: app/list.yaml:1: each item of the list needs")
		says(t, r.add(configMap(t, "b", "one")))
		r.commit()
		equal(t, "a second document", strings.Contains(r.files()["app/shop/configmaps/a.yaml"], "name"), false)
	}
}

func TestADocumentThatIsCommentedOutOutlivesTheOthersOfItsFile(t *testing.T) {
	const rest = "---\n# kind: ConfigMap\n"
	inBothLayouts(t, files{"app/a.yaml": "# ours\n---\n" + written("a", "one") + rest}, func(t *testing.T, r *repository, before files) {
		says(t, r.remove("a"))
		r.expect(before.with(files{"app/a.yaml": "# ours\n" + rest}))
	})
}

func TestAManifestWithAGeneratedNameIsNoFault(t *testing.T) {
	r := open(t, "app", files{"app/hook.yaml": "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}"})
	equal(t, "faults", r.Survey().Faults, nil)
}
