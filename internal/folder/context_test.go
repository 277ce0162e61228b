package folder_test

import (
	"fmt"
	"strings"
	"testing"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxkustomize "github.com/fluxcd/pkg/apis/kustomize"

	kustomize "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

const webSource = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  minReadySeconds: 5
  template:
    spec:
      containers:
      - name: web
        image: web:1.0
`

func bare(name, value string) string {
	return strings.Replace(created(name, value), "  namespace: shop\n", "", 1)
}

func labelled(manifest, labels string) string {
	return strings.Replace(manifest, "metadata:\n", "metadata:\n  labels: {"+labels+"}\n", 1)
}

// withNew adds a ConfigMap's file at its default place, and lists it if the folder has a kustomization.
func (f files) withNew(name, content string) files {
	name = "shop/configmaps/" + name + ".yaml"
	out := f.with(files{"app/" + name: content})
	if list, found := f["app/kustomization.yaml"]; found {
		out["app/kustomization.yaml"] = list + "- " + name + "\n"
	}
	return out
}

func TestDocumentsAreFoundByTheNamesThatTheApplierGives(t *testing.T) {
	manifests := files{"app/a.yaml": strings.Replace(created("a", "one"), "shop", "elsewhere", 1), "app/b.yaml": written("b", "one")}
	for _, affixes := range [][2]string{{"", ""}, {"pre-", "-post"}} {
		name := func(name string) string { return affixes[0] + name + affixes[1] }
		inBothLayouts(t, manifests, func(t *testing.T, r *repository, before files) {
			r.config.Namespace = "unused"
			r.under(render.Context{Tool: flux.Builder{}, Namespace: namespace, NamePrefix: affixes[0], NameSuffix: affixes[1]})
			says(t, r.set(name("a"), "one", "two"))
			says(t, r.add(configMap(t, name("c"), "one")))
			refuses(t, problems(r.add(live(t, "%s", strings.Replace(created(name("d"), "one"), "shop", "far", 1)))),
				"Kustomization ops/shop would give it another name or namespace")
			if affixes[0] != "" {
				refuses(t, problems(r.add(configMap(t, "d", "one"))), "would give it another name or namespace")
			}
			want := before.replace("app/a.yaml", "one", "two").withNew("c", bare("c", "one"))
			r.expect(want)

			says(t, r.remove(name("b")))
			r.commit()
			_, kept := r.files()["app/b.yaml"]
			equal(t, "b, its file and c", []bool{r.Holds(idOf("ConfigMap", name("b"))), kept, r.Holds(idOf("ConfigMap", name("c")))}, []bool{false, false, true})
		})
	}
}

func TestCheapSettingsNeedNoBuild(t *testing.T) {
	context := substituting()
	context.Namespace, context.Labels = namespace, map[string]string{"team": "web"}
	r := open(t, "app", files{"app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "one")}).under(context)
	clear(r.reads)
	says(t, r.set("a", "one", "two"))
	equal(t, "reads of another file", r.reads["app/b.yaml"], 0)

	// kustomize also moves the subjects of a binding.
	r.commit()
	r.push(files{"app/rbac.yaml": "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, subjects: [{kind: ServiceAccount, name: default}]}"})
	binding := &object.Type{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding", Resource: "rolebindings", Namespaced: true}
	o, err := object.Decode(binding, encode(t, parse(t,
		"{metadata: {name: r, namespace: shop, labels: {team: web}}, subjects: [{kind: ServiceAccount, name: default, namespace: shop}]}")))
	check(t, err)
	v := r.add(o)
	equal(t, "the binding", []any{v.Changed, problems(v)}, []any{false, []string(nil)})
}

func TestCommonMetadataIsTheAppliers(t *testing.T) {
	team := map[string]string{"team": "web"}
	for _, context := range []render.Context{
		{Tool: flux.Builder{}, Labels: team}, {Tool: argocd.Builder{}, BuildLabels: []kustomize.Label{{Pairs: team}}},
	} {
		inBothLayouts(t, files{"app/a.yaml": written("a", "one")}, func(t *testing.T, r *repository, before files) {
			if _, listed := before["app/kustomization.yaml"]; context.Labels == nil && !listed {
				return // its labels need kustomize
			}
			r.under(context)
			state, reason := labelled(written("a", "one"), "team: web"), "metadata.labels.team is set by "+r.config.Applier.String()
			refuses(t, r.edit(state, "team: web", "team: db"), reason)
			refuses(t, r.edit(state, "team: web", ""), reason)
			refuses(t, problems(r.add(live(t, "%s", labelled(written("b", "one"), "team: db")))), reason)
			says(t, r.add(configMap(t, "a", "one")))
			r.expect(before)

			equal(t, "problems", r.edit(state, "one", "two"), nil)
			says(t, r.add(live(t, "%s", labelled(written("b", "one"), "team: web"))))
			says(t, r.add(configMap(t, "c", "one")))
			r.expect(before.replace("app/a.yaml", "one", "two").withNew("b", created("b", "one")).withNew("c", created("c", "one")))
		})
	}
}

func TestWhatTheApplierSetsIsRefusedAndTheRestLands(t *testing.T) {
	const scale = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}"
	deployments := func(labels string) *kustomize.Selector {
		return &kustomize.Selector{ResId: resid.ResId{Gvk: resid.Gvk{Kind: "Deployment"}}, LabelSelector: labels}
	}
	for name, test := range map[string]struct {
		context        render.Context
		from, to, then string
	}{
		"images":     {render.Context{Images: []kustomize.Image{{Name: "web", NewTag: "2.0"}}}, "web:1.0", "web:2.0", "web:3.0"},
		"same value": {render.Context{Images: []kustomize.Image{{Name: "web", NewTag: "1.0"}}}, "web:1.0", "web:1.0", "web:3.0"},
		"replicas":   {render.Context{Replicas: []kustomize.Replica{{Name: "web", Count: 3}}}, "replicas: 1", "replicas: 3", "replicas: 4"},
		"patch": {render.Context{Patches: []kustomize.Patch{
			{Patch: scale}, {Patch: strings.Replace(scale, "replicas", "minReadySeconds", 1), Target: deployments("tier=db")},
		}}, "replicas: 1", "replicas: 3", "replicas: 4"},
		"operations": {render.Context{Patches: []kustomize.Patch{
			{Patch: "- {op: replace, path: /spec/replicas, value: 3}", Target: deployments("")},
		}}, "replicas: 1", "replicas: 3", "replicas: 4"},
		"component": {render.Context{Components: []string{"../scale", "../missing"}, IgnoreMissingComponents: true}, "replicas: 1", "replicas: 3", "replicas: 4"},
	} {
		t.Run(name, func(t *testing.T) {
			inBothLayouts(t, files{"app/web.yaml": webSource}, func(t *testing.T, r *repository, before files) {
				component := files{"scale/kustomization.yaml": "kind: Component\npatches:\n- patch: '" + scale + "'\n"}
				r.write(component)
				test.context.Tool = flux.Builder{}
				state := strings.Replace(webSource, test.from, test.to, 1)
				equal(t, "changed", r.under(test.context).add(live(t, "%s", state)).Changed, false)
				refuses(t, r.edit(state, test.to, test.then), " is set by Kustomization ops/shop; change it there")
				equal(t, "problems", r.edit(state, "Seconds: 5", "Seconds: 6"), nil)
				r.expect(before.with(component).replace("app/web.yaml", "Seconds: 5", "Seconds: 6"))
			})
		})
	}
}

func TestTheAppliersImagesMeetTheKustomizations(t *testing.T) {
	before := files{"app/web.yaml": webSource, "app/kustomization.yaml": "resources: [web.yaml]\nimages:\n- {name: web, newTag: v2}\n"}
	images := []kustomize.Image{{Name: "web", NewName: "mirror/web"}}
	state := func(image string) string { return strings.Replace(webSource, "web:1.0", image, 1) }

	r := open(t, "app", before).under(*flux.Context(&kustomizev1.KustomizationSpec{Path: "app", Images: []fluxkustomize.Image{{Name: "web", NewName: "mirror/web"}}}, nil))
	equal(t, "Flux merges", r.edit(state("mirror/web:v2"), "v2", "v3"), nil)
	r.expect(before.replace("app/kustomization.yaml", "v2", "v3"))

	r = open(t, "app", before).under(render.Context{Tool: argocd.Builder{}, Images: images})
	equal(t, "Argo CD replaces", r.edit(state("mirror/web:1.0"), "1.0", "1.1"), nil)
	r.expect(before.replace("app/web.yaml", "1.0", "1.1"))
}

func TestLooseFilesAndSubfoldersAreBuiltTogether(t *testing.T) {
	before := files{
		"app/a.yaml": written("a", "one"), "app/.sops.yaml": "creation_rules: []\n", "app/values.yaml": "size: 1\n",
		"app/sub/kustomization.yaml": "resources: [../../base]\n",
		"base/kustomization.yaml":    "resources: [b.yaml]\n", "base/b.yaml": written("b", "one"),
	}
	r := open(t, "app", before).under(render.Context{Tool: flux.Builder{}, NamePrefix: "pre-"})
	says(t, r.set("pre-a", "one", "two"))
	says(t, r.set("pre-b", "one", "two"))
	says(t, r.set("pre-a", "two", "three"))
	r.expect(before.replace("app/a.yaml", "one", "three").with(files{
		"app/sub/kustomization.yaml":       "resources: [../../base]\npatches:\n- path: patches/configmap-b.yaml\n",
		"app/sub/patches/configmap-b.yaml": bare("b", "two"),
	}))
	equal(t, "update", r.push(files{"app/c.yaml": written("c", "one")}, "app/a.yaml"), folder.Update{Touched: true, Removed: []object.ID{idOf("ConfigMap", "pre-a")}})
	equal(t, "holds", r.Holds(idOf("ConfigMap", "pre-c")), true)
}

func TestABuiltFolderOutlivesItsLastFile(t *testing.T) {
	r := open(t, "app", nil).under(render.Context{Tool: flux.Builder{}, NamePrefix: "pre-"})
	says(t, r.add(configMap(t, "pre-a", "one")))
	r.expect(files{"app/shop/configmaps/a.yaml": created("a", "one")})
	says(t, r.remove("pre-a"))
	r.expect(files{"app/.gitkeep": ""})
}

func TestAFolderIsRenderedThroughTheKustomizationAboveIt(t *testing.T) {
	const parent = "namePrefix: pre-\nresources: [app, other.yaml]\nreplicas:\n- {name: web, count: 3}\n"
	before := files{
		"kustomization.yaml": parent, "other.yaml": written("other", "one"),
		"app/kustomization.yaml": "resources:\n- web.yaml\n", "app/web.yaml": webSource,
	}
	r := open(t, "app", before).under(render.Context{Tool: argocd.Builder{}, Path: "."})
	state := strings.NewReplacer("name: web\nspec", "name: pre-web\nspec", "replicas: 1", "replicas: 3").Replace(webSource)
	equal(t, "holds its sibling", r.Holds(idOf("ConfigMap", "pre-other")), false)
	refuses(t, r.edit(state, "replicas: 3", "replicas: 4"), "no change in app renders the live spec.replicas")
	refuses(t, problems(r.add(configMap(t, "b", "one"))), "the kustomization would not yield this object")
	equal(t, "problems", r.edit(state, "Seconds: 5", "Seconds: 6"), nil)
	says(t, r.add(configMap(t, "pre-a", "one")))
	r.expect(before.replace("app/web.yaml", "Seconds: 5", "Seconds: 6").withNew("a", created("a", "one")))

	equal(t, "touched", r.push(files{"kustomization.yaml": strings.Replace(parent, "pre-", "new-", 1)}).Touched, true)
	equal(t, "holds", r.Holds(idOf("ConfigMap", "new-a")), true)
}

func TestAParentThatOnlyListsTheFolderIsNotBuilt(t *testing.T) {
	before := files{
		"kustomization.yaml": "resources: [app, broken]\n", "app/kustomization.yaml": "resources: [a.yaml]\n", "app/a.yaml": written("a", "one"),
	}
	r := open(t, "app", before).under(render.Context{Tool: flux.Builder{}, Path: "."})
	says(t, r.set("a", "one", "two"))
	r.expect(before.replace("app/a.yaml", "one", "two"))
}

func TestAFolderIsRenderedThroughTheKustomizationBesideIt(t *testing.T) {
	const top, overlay = "clusters/eu/kustomization.yaml", "overlays/eu/kustomization.yaml"
	for _, tool := range []render.Tool{flux.Builder{}, argocd.Builder{}} {
		before := files{
			top: "resources: [../../overlays/eu]\n", overlay: "namePrefix: pre-\nresources: [../../app]\nreplicas:\n- {name: web, count: 3}\n",
			"app/kustomization.yaml": "resources:\n- web.yaml\n", "app/web.yaml": webSource,
		}
		r := open(t, "app", before).under(render.Context{Tool: tool, Path: "clusters/eu"})
		state := strings.NewReplacer("name: web\nspec", "name: pre-web\nspec", "replicas: 1", "replicas: 3").Replace(webSource)
		refuses(t, r.edit(state, "replicas: 3", "replicas: 4"), "no change in app renders the live spec.replicas")
		equal(t, "problems", r.edit(state, "Seconds: 5", "Seconds: 6"), nil)
		says(t, r.add(configMap(t, "pre-a", "one")))
		r.expect(before.replace("app/web.yaml", "Seconds: 5", "Seconds: 6").withNew("a", created("a", "one")))

		equal(t, "touched by another cluster", r.push(files{"clusters/us/kustomization.yaml": "resources: []\n"}).Touched, false)
		r.push(files{top: "resources: [../../app]\n"})
		equal(t, "holds, listed as it is", r.Holds(idOf("ConfigMap", "a")), true)
		r.push(files{top: "namePrefix: new-\nresources: [../../app]\n"})
		equal(t, "holds, with a prefix", r.Holds(idOf("ConfigMap", "new-a")), true)
	}
}

func TestAKustomizationThatOnlyListsTheFolderFromAsideIsNotBuilt(t *testing.T) {
	before := files{
		"eu/apps/kustomization.yaml": "resources: [../../app, broken]\n", "app/kustomization.yaml": "resources: [a.yaml]\n", "app/a.yaml": written("a", "one"),
	}
	r := open(t, "app", before).under(render.Context{Tool: flux.Builder{}, Path: "eu"})
	says(t, r.set("a", "one", "two"))
	r.expect(before.replace("app/a.yaml", "one", "two"))
}

func TestWhatAParentDoesNotListIsNotRendered(t *testing.T) {
	inBothLayouts(t, files{"app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "one")}, func(t *testing.T, r *repository, before files) {
		parent := files{"kustomization.yaml": "resources: [app/a.yaml]\n"}
		r.write(parent)
		r.under(render.Context{Tool: flux.Builder{}, Path: "."})
		equal(t, "holds", r.Holds(idOf("ConfigMap", "b")), false)
		refuses(t, problems(r.add(configMap(t, "c", "one"))), "kustomization.yaml: Kustomization ops/shop builds this kustomization, which would not list the new document")
		refuses(t, problems(r.remove("a")), "make the change in Git")
		r.expect(before.with(parent))
	})
}

func TestOnlyTheFilesThatAnApplierReadsCount(t *testing.T) {
	content := files{
		"app/top.yaml": written("top", "one"), "app/sub/deep.yml": written("deep", "one"), "app/.github/hidden.yaml": written("hidden", "one"),
		"app/json.json": string(encode(t, parse(t, written("json", "one")))), "app/skipped.yaml": "# +argocd:skip-file-rendering\n" + written("skipped", "one"),
	}
	argo := func(d argocd.Directory) render.Context { return render.Context{Tool: argocd.Builder{Directory: d}} }
	for i, test := range []struct {
		context      render.Context
		held, placed string
	}{
		{render.Context{Tool: flux.Builder{}}, "top deep skipped", "app/shop/configmaps/new.yaml"},
		{render.Context{Tool: flux.Builder{}, Components: []string{"none"}, IgnoreMissingComponents: true}, "top deep skipped", "app/shop/configmaps/new.yaml"},
		{render.Context{Tool: argocd.Builder{}}, "top json", "app/shop_configmaps_new.yaml"},
		{argo(argocd.Directory{Recurse: true}), "top deep hidden json", "app/shop/configmaps/new.yaml"},
		{argo(argocd.Directory{Recurse: true, Exclude: "{sub,shop}/*"}), "top hidden json", "app/shop_configmaps_new.yaml"},
		{argo(argocd.Directory{Recurse: true, Include: "*.{yml,json}"}), "deep json", ""},
		{render.Context{Tool: argocd.Builder{}, Path: "."}, "", ""},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			r := open(t, "app", content).under(test.context)
			var held []string
			for _, name := range []string{"top", "deep", "hidden", "json", "skipped"} {
				if r.Holds(idOf("ConfigMap", name)) {
					held = append(held, name)
				}
			}
			equal(t, "held", strings.Join(held, " "), test.held)
			if v := r.add(configMap(t, "new", "one")); test.placed == "" {
				refuses(t, problems(v), "Application ops/shop would not read a new document in this file; change spec.placement")
				r.expect(content)
			} else {
				r.expect(content.with(files{test.placed: created("new", "one")}))
			}
		})
	}
}

func TestArgoCDMayReadFilesOfAnyName(t *testing.T) {
	content := files{"app/a.yaml.sealed": written("a", "one"), "app/README.md": "# Shop\n\n- note: see: here\n", "app/run": "#!/bin/sh\n"}
	r := open(t, "app", content).under(render.Context{Tool: argocd.Builder{Directory: argocd.Directory{DisableExtensionFilter: true}}})
	says(t, r.set("a", "one", "two"))
	says(t, r.add(configMap(t, "new", "one")))
	r.expect(content.with(files{"app/a.yaml.sealed": written("a", "two"), "app/shop_configmaps_new.yaml": created("new", "one")}))
}

func TestFluxGetsNoNewJSON(t *testing.T) {
	for _, prefix := range []string{"", "pre-"} {
		r := open(t, "app", nil)
		r.config.Placement.Default = "{name}.json"
		r.under(render.Context{Tool: flux.Builder{}, NamePrefix: prefix})
		refuses(t, problems(r.add(configMap(t, "pre-a", "one"))), "would not read a new document in this file")
	}
}

func TestADirectoryTurnsKustomizeOff(t *testing.T) {
	before := files{"app/kustomization.yaml": "namePrefix: pre-\nresources: [a.yaml]\n", "app/a.yaml": written("a", "one")}
	r := open(t, "app", before).under(render.Context{Tool: argocd.Builder{Directory: argocd.Directory{Exclude: "kustomization.yaml"}}})
	says(t, r.set("a", "one", "two"))
	r.expect(before.replace("app/a.yaml", "one", "two"))
}

func TestADocumentWithoutANamespace(t *testing.T) {
	inBothLayouts(t, files{"app/a.yaml": written("a", "one")}, func(t *testing.T, r *repository, before files) {
		r.config.Namespace = ""
		r.reopen()
		refuses(t, problems(r.set("a", "one", "two")), "configmap shop/a: app/a.yaml:1: its document names no namespace")

		r.config.Namespace = "unused"
		r.under(render.Context{Tool: argocd.Builder{}, DefaultNamespace: namespace, Path: "app"})
		if _, listed := before["app/kustomization.yaml"]; !listed {
			r.under(render.Context{Tool: argocd.Builder{Directory: argocd.Directory{Recurse: true}}, DefaultNamespace: namespace})
		}
		says(t, r.set("a", "one", "two"))
		says(t, r.add(configMap(t, "b", "one")))
		r.expect(before.replace("app/a.yaml", "one", "two").withNew("b", bare("b", "one")))
	})
}
