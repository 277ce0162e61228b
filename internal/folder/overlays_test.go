package folder_test

import (
	"slices"
	"strings"
	"testing"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

func webWith(image string) string { return strings.Replace(webSource, "web:1.0", image, 1) }

func TestADigestStaysWhereItIsWritten(t *testing.T) {
	for entry, want := range map[string]string{
		"newTag: v1@sha256:aa":            "newTag: v2@sha256:bb",
		"newTag: v1\n  digest: sha256:aa": "newTag: v2\n  digest: sha256:bb",
	} {
		before := files{"app/web.yaml": webSource, "app/kustomization.yaml": "resources: [web.yaml]\nimages:\n- name: web\n  " + entry + "\n"}
		r := open(t, "app", before)
		equal(t, "problems", r.edit(webWith("web:v1@sha256:aa"), "v1@sha256:aa", "v2@sha256:bb"), nil)
		r.expect(before.replace("app/kustomization.yaml", entry, want))
	}
}

func TestAFolderStillBuildsWithoutTheAppliersComponents(t *testing.T) {
	before := files{
		"app/kustomization.yaml": "resources: [a.yaml]\n", "app/a.yaml": written("a", "one"),
		"web/kustomization.yaml": "kind: Component\nresources: [web.yaml]\n", "web/web.yaml": webSource,
	}
	r := open(t, "app", before).under(render.Context{Tool: flux.Builder{}, Components: []string{"../web"}})
	equal(t, "problems", r.edit(webSource, "replicas: 1", "replicas: 3"), nil)
	r.expect(before.with(files{
		"app/kustomization.yaml":          "resources: [a.yaml]\npatches:\n- path: patches/deployment-web.yaml\n  target:\n    kind: Deployment\n    name: web\n",
		"app/patches/deployment-web.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: 3\n",
	}))
	_, err := build.NewBuilder(renderer).Build(r.dir, "app")
	check(t, err)
}

// Only the applier's component gives the container the list that the edit adds to.
func TestAnEditThatWouldBreakTheFoldersOwnBuildIsRefused(t *testing.T) {
	const env = "        env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]\n"
	before := files{
		"app/kustomization.yaml": "resources: [../base]\n", "base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": webSource,
		"env/kustomization.yaml": "kind: Component\npatches: [{path: web.yaml}]\n", "env/web.yaml": webSource + env,
	}
	r := open(t, "app", before).under(render.Context{Tool: flux.Builder{}, Components: []string{"../env"}})
	refuses(t, r.edit(webSource+env, "c}]", "c}, {name: D, value: d}]"), "`kustomize build app` would no longer work")
	r.expect(before)
}

func TestVarsAreBuiltAndChecked(t *testing.T) {
	const vars = "vars: [{name: VALUE, objref: {apiVersion: v1, kind: ConfigMap, name: a}, fieldref: {fieldpath: data.value}}]\n"
	user := webSource + "        args: [$(VALUE)]\n"
	before := files{"app/kustomization.yaml": "resources: [a.yaml, web.yaml]\n" + vars, "app/a.yaml": written("a", "one"), "app/web.yaml": user}
	r := open(t, "app", before)
	equal(t, "problems", r.edit(strings.Replace(user, "$(VALUE)", "one", 1), "replicas: 1", "replicas: 2"), nil)
	refuses(t, problems(r.set("a", "one", "two")), "leaves all else as it is")
	r.expect(before.replace("app/web.yaml", "replicas: 1", "replicas: 2"))

	before = files{
		"app/kustomization.yaml": "resources: [a.yaml, b.yaml]\n", "app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "one"),
		"more/kustomization.yaml": "resources: [../app, web.yaml]\n" + vars, "more/web.yaml": user,
	}
	r = open(t, "app", before)
	says(t, r.set("b", "one", "two"))
	refuses(t, problems(r.set("a", "one", "two")), "more includes the folder, and its deployment web would change in more")
	r.expect(before.replace("app/b.yaml", "one", "two"))
}

func TestAnOverlayThatIncludesTheFolderInheritsItsEdits(t *testing.T) {
	before := files{
		"app/kustomization.yaml": "resources:\n- a.yaml\n- b.yaml\n", "app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "one"),
		"preview/kustomization.yaml": "namespace: preview\nnamePrefix: pr-\nresources: [../app]\n" +
			"patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, immutable: true}'}]\n",
	}
	r := open(t, "app", before).under(render.Context{Tool: flux.Builder{}})
	says(t, r.set("a", "one", "two"))
	says(t, r.add(configMap(t, "c", "one")))
	refuses(t, problems(r.remove("b")), "`kustomize build preview` would no longer work")
	want := before.replace("app/a.yaml", "one", "two").withNew("c", created("c", "one"))
	r.expect(want)

	unbuilt := files{"preview/kustomization.yaml": "resources: [../app]\nhelmCharts: [{name: cache}]\n"}
	r.push(unbuilt)
	const reason = "preview/kustomization.yaml:2: preview includes app, and what the edit would do there cannot be checked: the Helm chart"
	refuses(t, problems(r.set("a", "two", "three")), reason)
	says(t, model.Verdict{Refused: r.Survey().Limits}, "refused "+reason)
	r.expect(want.with(unbuilt))
}

func TestALooseFileThatAnyKustomizationListsIsLeftEmpty(t *testing.T) {
	before := files{"app/a.yaml": written("a", "one"), "other/kustomization.yaml": "resources: [../app/a.yaml]\n"}
	r := open(t, "app", before)
	says(t, r.remove("a"))
	r.expect(before.with(files{"app/a.yaml": ""}))
}

func TestAChartIsNeverReadAsManifests(t *testing.T) {
	chart := func(dir string) files {
		return files{dir + "/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", dir + "/templates/a.yaml": written("a", "one")}
	}
	const reason = "/Chart.yaml: this folder is a Helm chart"
	for _, dir := range []string{"app", "app/templates"} {
		r := open(t, dir, chart("app"))
		says(t, r.set("a", "one", "two"), "diverged app"+reason)
		says(t, r.snapshot(configMap(t, "b", "one")), "diverged app"+reason)
		r.expect(chart("app"))
		equal(t, "touched", r.push(nil, "app/Chart.yaml").Touched, true)
		says(t, r.set("a", "one", "two"))
	}

	before := chart("app/shop").with(files{"app/b.yaml": written("b", "one")})
	r := open(t, "app", before)
	says(t, r.set("b", "one", "two"))
	refuses(t, problems(r.set("a", "one", "two")), "the new document belongs in the folder of a Helm chart")
	says(t, model.Verdict{Refused: r.Survey().Limits}, "refused app/shop"+reason)
	r.expect(before.replace("app/b.yaml", "one", "two"))
}

func TestWhatJsonnetMayYieldGetsNoDocument(t *testing.T) {
	before := files{"app/main.jsonnet": "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'a'}}\n", "app/b.yaml": written("b", "one")}
	r := open(t, "app", before)
	says(t, r.snapshot(configMap(t, "a", "one"), configMap(t, "b", "two")), "refused configmap shop/a: app/main.jsonnet: it is Jsonnet")
	after := before.replace("app/b.yaml", "one", "two")
	r.expect(after)

	r.under(render.Context{Tool: flux.Builder{}}) // which does not read it
	says(t, r.add(configMap(t, "a", "one")))
	r.expect(after.withNew("a", created("a", "one")))
}

func TestATokenInANameIsNoFinding(t *testing.T) {
	inBothLayouts(t, files{"app/a.yaml": written("${APP}-settings", "one")}, func(t *testing.T, r *repository, _ files) {
		s := r.Survey()
		equal(t, "findings", slices.Concat(s.Faults, s.Limits), nil)
		equal(t, "destinations", s.Objects[0].Destinations, []folder.Destination{{File: "app/a.yaml", What: "document", Fields: []string{"data.value"}}})
	})
}

func TestArgoCDsOverrideFilesAreReadAndWritten(t *testing.T) {
	const own, common = "app/.argocd-source-shop.yaml", "app/.argocd-source.yaml"
	before := files{
		"app/kustomization.yaml": "resources: [web.yaml]\nimages:\n- {name: web, newName: registry/web, newTag: v1}\n", "app/web.yaml": webSource,
		common: "kustomize:\n  images: ['web:ignored']\n  replicas:\n  - name: web\n    count: 3\n",
		own:    "kustomize:\n  images:\n  - other:1\n  - web=*:v2 # by the image updater\n", "app/.argocd-source-other.yaml": "kustomize: {namePrefix: other-}\n",
	}
	r := open(t, "app", before).under(render.Context{Tool: argocd.Builder{Instance: "shop", Source: `{"path": "app"}`}})
	state := strings.Replace(webWith("registry/web:v2"), "replicas: 1", "replicas: 3", 1)
	equal(t, "changed", r.add(live(t, "%s", state)).Changed, false)
	equal(t, "problems", r.edit(state, ":v2", ":v3"), nil)
	equal(t, "problems", r.edit(state, "replicas: 3", "replicas: 4"), nil)
	r.expect(before.replace(own, ":v2", ":v3").replace(common, "count: 3", "count: 4"))

	equal(t, "update", r.push(files{own: "kustomize: {images: web}\n"}), folder.Update{Touched: true})
	says(t, r.snapshot(), "diverged "+own+": its fields do not have the types")
	r.push(files{own: "kustomize: {namePrefix: p-}\n"})
	equal(t, "holds", r.Holds(idOf("Deployment", "p-web")), true)
}

func TestFilesThatFluxIgnoresAreNotApplied(t *testing.T) {
	content := files{
		"app/a.yaml": written("a", "one"), "app/docs/b.yaml": written("b", "one"), "app/sub/c.yaml": written("c", "one"), "app/d.yaml": written("d", "one"),
		".sourceignore": "docs/\r\nc.yaml\r\n", "app/sub/.sourceignore": "# But this one.\n!c.yaml\n",
	}
	for _, prefix := range []string{"", "p-"} {
		source := &sourcev1.GitRepository{Spec: sourcev1.GitRepositorySpec{Ignore: new("/app/d.yaml")}}
		r := open(t, "app", content).under(*flux.Context(&kustomizev1.KustomizationSpec{Path: "app", NamePrefix: prefix}, source))
		held := func() []string {
			return slices.DeleteFunc([]string{"a", "b", "c", "d"}, func(name string) bool { return !r.Holds(idOf("ConfigMap", prefix+name)) })
		}
		equal(t, "held", held(), []string{"a", "c"})
		equal(t, "removed", r.push(files{".sourceignore": "a.yaml\n"}).Removed, []object.ID{idOf("ConfigMap", prefix+"a")})
		equal(t, "held", held(), []string{"b", "c"})
	}
}

func TestWhatFluxDoesNotCheckOutIsNotApplied(t *testing.T) {
	content := files{
		"app/in/a.yaml": written("a", "one"), "app/out/b.yaml": written("b", "one"),
		"app/in/unit/c.yaml": written("c", "one"), "app/in/unit/kustomization.yaml": "resources: [c.yaml]\n",
		"app/out/unit/d.yaml": written("d", "one"), "app/out/unit/kustomization.yaml": "resources: [d.yaml]\n",
	}
	for _, spec := range []sourcev1.GitRepositorySpec{{SparseCheckout: []string{"./app/in"}}, {Ignore: new("out/")}} {
		for _, prefix := range []string{"", "p-"} {
			r := open(t, "app", content).under(*flux.Context(&kustomizev1.KustomizationSpec{Path: "app", NamePrefix: prefix}, &sourcev1.GitRepository{Spec: spec}))
			held := slices.DeleteFunc([]string{"a", "b", "c", "d"}, func(name string) bool { return !r.Holds(idOf("ConfigMap", prefix+name)) })
			equal(t, "held", held, []string{"a", "c"})
		}
	}
}

func TestAMistypedDocumentIsNamedAndNotRepeated(t *testing.T) {
	for _, test := range []struct{ from, to, reason string }{
		{"kind: Deployment", "kind: deployment", "its document has the kind \"deployment\", which Kubernetes does not know; write Deployment"},
		{"kind: Deployment", "kind: Deployment.", "; write Deployment"},
		{"replicas: ", "replicas:\u00a0", "6: a no-break space follows the colon"},
		{"apps/v1", "v1", "its document has the wrong apiVersion for a Deployment; write one such as apps/v1"},
		{"  replicas", "\treplicas", "6: the line is indented with a tab"},
		{"  name: web\n", "\u00a0\u00a0name: web\n", "4: the line is indented with a no-break space"},
		{"  minReady", " \u00a0minReady", "7: the line is indented with a no-break space"},
		{"  minReady", "\u00a0\u00a0minReady", "7: the line is indented with a no-break space"},
	} {
		t.Run(test.to, func(t *testing.T) {
			inBothLayouts(t, files{"app/web.yaml": strings.Replace(webSource, test.from, test.to, 1)}, func(t *testing.T, r *repository, before files) {
				if got := problems(r.add(live(t, "%s", webSource))); len(got) != 1 || !strings.Contains(got[0], test.reason) {
					t.Errorf("got %q, want %q", got, test.reason)
				}
				r.expect(before)
				equal(t, "faults", len(r.Survey().Faults), 1)
			})
		})
	}
}

func TestAnOverlayThatIncludesTheFolderChangesInNoOtherField(t *testing.T) {
	const env = "        env:\n        - {name: MODE, value: fast}\n        - {name: COLOUR, value: red}\n"
	before := files{
		"app/kustomization.yaml": "resources: [web.yaml]\n", "app/web.yaml": webSource + env,
		"canary/kustomization.yaml": "resources: [../app]\npatches:\n- target: {name: web}\n" +
			"  patch: '- {op: replace, path: /spec/template/spec/containers/0/env/1/value, value: yellow}'\n",
	}
	r := open(t, "app", before)
	refuses(t, r.edit(webSource+env, "env:\n", "env:\n        - {name: FIRST, value: a}\n"), "canary includes the folder, and its deployment web would change in more")
	equal(t, "problems", r.edit(webSource+env, "fast", "slow"), nil)
	r.expect(before.replace("app/web.yaml", "fast", "slow"))
}

func TestANewObjectDoesNotBreakTheRootThatGathersItsFolder(t *testing.T) {
	before := files{
		"app/kustomization.yaml": "resources:\n- a.yaml\n", "app/a.yaml": written("a", "one"),
		"all/kustomization.yaml": "resources: [../app, b.yaml]\n", "all/b.yaml": created("b", "one"),
		"remote/kustomization.yaml": "resources: [../app, 'https://example.org/more.yaml']\n",
	}
	r := open(t, "app", before)
	refuses(t, problems(r.add(configMap(t, "b", "one"))), "`kustomize build all` would no longer work")
	says(t, r.add(configMap(t, "c", "one")))
	r.expect(before.withNew("c", created("c", "one")))
}

// Under patchesJson6902, only the applier's namespace has kustomize make the annotations first.
func TestAnAnnotationNeedsNothingOfTheApplier(t *testing.T) {
	r := open(t, "app", files{
		"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": webSource, "app/ops.yaml": "- {op: replace, path: /spec/replicas, value: 1}\n",
		"app/kustomization.yaml": "resources: [../base]\npatchesJson6902: [{path: ops.yaml, target: {kind: Deployment, name: web}}]\n",
	}).under(render.Context{Tool: flux.Builder{}, Namespace: namespace})
	equal(t, "problems", r.edit(webSource, "metadata:\n", "metadata:\n  annotations: {a: b}\n"), nil)
	r.commit()
	_, err := build.NewBuilder(renderer).Build(r.dir, "app")
	check(t, err)
}

func TestALastPatchGoesOnceAnOverrideFileCanTakeItsImage(t *testing.T) {
	const override = "app/.argocd-source-shop.yaml"
	second := func(text string) string { return strings.Replace(text, "  name: web\nspec", "  name: second\nspec", 1) }
	before := files{
		"app/kustomization.yaml": "resources: [web.yaml, second.yaml]\n", "app/web.yaml": webSource, "app/second.yaml": second(webSource),
		override: "kustomize:\n  images: [web:v2]\n",
	}
	r := open(t, "app", before).under(render.Context{Tool: argocd.Builder{Instance: "shop", Source: `{"path": "app"}`}})
	equal(t, "problems", r.edit(webWith("web:v2"), "v2", "v3"), nil)
	equal(t, "problems", r.edit(second(webWith("web:v2")), "v2", "v3"), nil)
	r.expect(before.replace(override, "v2", "v3"))
}

func TestAVariableThatTheBaseGainsTooIsThereOnce(t *testing.T) {
	w := newWorld(t, baseFiles(t).with(files{"prod/kustomization.yaml": "resources: [../base]\n"}))
	says(t, w.run("edit Deployment/web\n[{op: add, path: CONTAINER/0/env/-, value: {name: ZONE, value: a}}]"))
	w.push(w.files().replace("base/web.yaml", "        envFrom:", "        - {name: ZONE, value: a}\n        envFrom:"))
	w.rendersLive()
}
