package folder_test

import (
	"fmt"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render/child"
)

func smallOverlay() files {
	return files{
		"base/kustomization.yaml": "resources: [a.yaml]\n",
		"base/a.yaml":             written("a", "one"),
		"prod/kustomization.yaml": "resources:\n- ../base\n",
	}
}

func patchOf(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: %s\n", name, value)
}

func TestAFolderThatDoesNotBuildStallsUntilItIsFixed(t *testing.T) {
	before := smallOverlay().with(files{"base/kustomization.yaml": "resources:\n- a.yaml\n- ../more\n"})
	r := open(t, "prod", before)
	const stall = "diverged base/kustomization.yaml:3: more does not exist"
	says(t, r.set("a", "one", "two"), stall)
	says(t, r.remove("a"), stall)
	says(t, r.snapshot(), stall)
	r.expect(before)

	fix := files{"more/kustomization.yaml": "resources: []\n"}
	equal(t, "update", r.push(fix), folder.Update{Touched: true})
	says(t, r.set("a", "one", "two"))
	r.expect(before.with(fix).with(files{
		"prod/kustomization.yaml":       "resources:\n- ../base\npatches:\n- path: patches/configmap-a.yaml\n",
		"prod/patches/configmap-a.yaml": patchOf("a", "two"),
	}))
}

func TestSyncFollowsWhatTheBuildReads(t *testing.T) {
	r := open(t, "prod", smallOverlay())
	touched := folder.Update{Touched: true}
	equal(t, "an unread file", r.push(files{"base/README.md": "Shop\n"}), folder.Update{})
	equal(t, "a base's file", r.push(files{"base/a.yaml": written("a", "two")}), touched)
	equal(t, "an edit that the base has", r.set("a", "one", "two"), model.Verdict{})
	equal(t, "a second kustomization file", r.push(files{"base/kustomization.yml": "resources: []\n"}), touched)
	equal(t, "its removal", r.push(nil, "base/kustomization.yml"), touched)
	equal(t, "an unlisted document", r.push(files{"base/kustomization.yaml": "resources: []\n"}),
		folder.Update{Touched: true, Removed: []object.ID{idOf("ConfigMap", "a")}})
}

func TestAFolderBecomesAnOverlayAndPlainAgain(t *testing.T) {
	r := open(t, "app", files{"app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "one")})
	equal(t, "removed", r.push(files{"app/kustomization.yaml": "resources: [a.yaml]\n"}).Removed, []object.ID{idOf("ConfigMap", "b")})
	equal(t, "removed", r.push(nil, "app/kustomization.yaml").Removed, nil)
	says(t, r.set("b", "one", "two"))
	r.expect(files{"app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "two")})
}

func TestANewSiblingMakesAFileShared(t *testing.T) {
	before := files{"prod/kustomization.yaml": "resources:\n- a.yaml\n", "prod/a.yaml": written("a", "one")}
	r := open(t, "prod", before)
	says(t, r.set("a", "one", "two"))
	r.expect(before.with(files{"prod/a.yaml": written("a", "two")}))
	sibling := files{"staging/kustomization.yaml": "resources: [../prod/a.yaml]\nhelmCharts: [{name: cache}]\n"}
	equal(t, "update", r.push(sibling), folder.Update{Touched: true})
	says(t, r.set("a", "two", "three"))
	r.expect(sibling.with(files{
		"prod/a.yaml":                   written("a", "two"),
		"prod/kustomization.yaml":       "resources:\n- a.yaml\npatches:\n- path: patches/configmap-a.yaml\n",
		"prod/patches/configmap-a.yaml": patchOf("a", "three"),
	}))
}

func TestAKustomizationInAPlainFolderIsAUnit(t *testing.T) {
	before := files{
		"app/loose.yaml":              written("loose", "one"),
		"app/common-patch.yaml":       patchOf("b", "patched"),
		"app/unit/kustomization.yaml": "namePrefix: unit-\nresources: [a.yaml, b.yaml]\npatches: [{path: patch.yaml}, {path: ../common-patch.yaml}]\n",
		"app/unit/a.yaml":             written("a", "one"),
		"app/unit/b.yaml":             written("b", "one"),
		"app/unit/patch.yaml":         patchOf("a", "patched"),
		"app/unit/unlisted.yaml":      written("unlisted", "one"),
	}
	r := open(t, "app", before)
	equal(t, "verdict", r.snapshot(configMap(t, "loose", "two"), configMap(t, "unit-a", "two"), configMap(t, "unit-b", "patched"), configMap(t, "new", "one")),
		model.Verdict{Changed: true, Documents: 3, Added: 1})
	r.expect(before.with(files{
		"app/loose.yaml": written("loose", "two"), "app/unit/patch.yaml": patchOf("a", "two"), "app/shop/configmaps/new.yaml": created("new", "one"),
	}))
}

func TestANewDocumentOverwritesNothingInAnOverlay(t *testing.T) {
	before := smallOverlay().with(files{"prod/shop/configmaps/b.yaml": "# retired\n", "prod/patches": "a file\n"})
	r := open(t, "prod", before)
	says(t, r.add(configMap(t, "b", "one")))
	says(t, r.set("a", "one", "two"), "refused configmap shop/a: prod/patches: a file is where a new file needs a folder")
	r.expect(before.with(files{"prod/kustomization.yaml": "resources:\n- ../base\n- shop/configmaps/b-2.yaml\n", "prod/shop/configmaps/b-2.yaml": created("b", "one")}))
}

func TestAnEmptyKustomizationIsFilledAndNeverRemoved(t *testing.T) {
	for _, header := range []string{"", "# Shop.\n"} {
		r := open(t, "prod", files{"prod/kustomization.yaml": header})
		says(t, r.add(configMap(t, "a", "one")))
		r.expect(files{"prod/kustomization.yaml": header + "resources:\n- shop/configmaps/a.yaml\n", "prod/shop/configmaps/a.yaml": created("a", "one")})
	}
	r := open(t, ".", files{"kustomization.yaml": "configMapGenerator:\n- {name: a, options: {disableNameSuffixHash: true}}\n"})
	says(t, r.remove("a"))
	r.expect(files{"kustomization.yaml": "resources: []\n"})
}

func TestAnInlinePatchKeepsItsFilesLineEnds(t *testing.T) {
	overlay := func(value string) files {
		text := "\ufeffresources: [../base]\npatches:\n- patch: |-\n    " + strings.ReplaceAll(strings.TrimSpace(written("a", value)), "\n", "\n    ") + "\n"
		return smallOverlay().with(files{"prod/kustomization.yaml": strings.ReplaceAll(text, "\n", "\r\n")})
	}
	r := open(t, "prod", overlay("two"))
	says(t, r.set("a", "two", "three"))
	r.expect(overlay("three"))
}

func TestAGeneratedObjectWithoutItsGeneratorGetsNoDocument(t *testing.T) {
	w := newWorld(t, files{"prod/kustomization.yaml": "configMapGenerator:\n- {name: a, literals: [value=one]}\n"})
	says(t, w.run("edit ConfigMap/a#1\ndata: {value: two}"))
	says(t, w.apply())
	says(t, w.run("edit ConfigMap/a#2\ndata: {value: three}"))
	says(t, w.apply())
	says(t, w.run("delete ConfigMap/a#3"))
	says(t, w.run("edit ConfigMap/a#2\ndata: {value: four}"))
	says(t, w.restart(), "refused configmap shop/a-", "refused configmap shop/a-")
	w.expect(files{"prod/kustomization.yaml": "resources: []\n"})
}

func TestASecretIsNotCopiedOutOfTheBuild(t *testing.T) {
	before := smallOverlay().with(files{"prod/kustomization.yaml": `resources: [../base]
secretGenerator: [{name: login, literals: [key=hunter2]}]
replacements: [{source: {kind: Secret, name: login, fieldPath: data.key}, targets: [{select: {name: a}, fieldPaths: [data.value]}]}]
`})
	r := open(t, "prod", before)
	v := r.set("a", "one", "two")
	says(t, v, "refused configmap shop/a: base/a.yaml:1: a replacement copies a Secret's value into it")
	equal(t, "replaced", v.Replaced, nil)
	r.expect(before)
}

func TestEnvFilesKeepTheirBytes(t *testing.T) {
	for before, after := range map[string]string{
		"\ufeffvalue=one\r\n# note\r\n": "\ufeffvalue=two\r\n# note\r\nmore=x\r\n",
		"#value=no\n\tvalue=one":        "#value=no\n\tvalue=two\nmore=x",
		"value\n":                       "value=two\nmore=x\n",
	} {
		content := files{"prod/a.env": before, "prod/kustomization.yaml": "configMapGenerator: [{name: a, envs: [a.env], options: {disableNameSuffixHash: true}}]\n"}
		r := open(t, "prod", content)
		says(t, r.add(live(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {value: two, more: x}}")))
		r.expect(content.with(files{"prod/a.env": after}))
	}
}

// builds counts those of an action. Each reads the base's document once.
func (r *repository) builds(action func()) int {
	before := r.reads["base/a.yaml"]
	action()
	defer r.commit()
	return r.reads["base/a.yaml"] - before
}

func TestAnEditCostsOneBuildAndASnapshotFew(t *testing.T) {
	const n = 100
	var base strings.Builder
	var objects []*object.Object
	for i := range n {
		base.WriteString("---\n" + written(fmt.Sprint("old", i), "one"))
		objects = append(objects, configMap(t, fmt.Sprint("old", i), "two"), configMap(t, fmt.Sprint("new", i), "two"))
	}
	r := open(t, "prod", smallOverlay().with(files{"base/a.yaml": base.String()}))
	equal(t, "builds for a new patch", r.builds(func() { says(t, r.set("old0", "one", "two")) }), 1)
	equal(t, "builds for a changed patch", r.builds(func() { says(t, r.set("old0", "two", "three")) }), 1)
	equal(t, "builds for an undo", r.builds(func() { says(t, r.set("old0", "three", "one")) }), 1)
	equal(t, "builds for a snapshot", r.builds(func() { says(t, r.snapshot(objects...)) }), 2)
	equal(t, "objects written", len(r.plan.Objects), 2*n)
	equal(t, "builds for a quiet snapshot", r.builds(func() { says(t, r.snapshot(objects...)) }), 0)
	var ids []object.ID
	for _, o := range objects {
		ids = append(ids, o.ID)
	}
	equal(t, "builds for a sweep", r.builds(func() { says(t, r.Remove(ids)) }), 1)
}

func TestOneRefusalLeavesTheRestOfASnapshot(t *testing.T) {
	before := files{
		"prod/kustomization.yaml": "resources: [all.yaml]\n",
		"prod/all.yaml":           written("a", "one") + "---\n" + written("b", "one") + "---\n" + written("c", "one"),
		"cluster/kustomization.yaml": "resources: [../prod, copy.yaml]\n" +
			"replacements: [{source: {name: b, fieldPath: data.value}, targets: [{select: {name: copy}, fieldPaths: [data.value]}]}]\n",
		"cluster/copy.yaml": written("copy", "one"),
	}
	r := open(t, "prod", before)
	says(t, r.snapshot(configMap(t, "a", "two"), configMap(t, "b", "two"), configMap(t, "c", "two")),
		"refused configmap shop/b: cluster/kustomization.yaml: cluster includes the folder, and its configmap copy would change in more")
	r.expect(before.with(files{"prod/all.yaml": written("a", "two") + "---\n" + written("b", "one") + "---\n" + written("c", "two")}))
}

func TestAnObjectThatIsBuiltTwiceNamesWhatBuildsIt(t *testing.T) {
	base := files{"shop/base/kustomization.yaml": "resources: [a.yaml]\n", "shop/base/a.yaml": written("a", "one")}
	for reason, more := range map[string]files{
		"shop/base/a.yaml:1: it is built by both shop/base and shop/prod; point spec.path at the one that is applied": {
			"shop/prod/kustomization.yaml": "namespace: shop\nresources: [../base]\n",
		},
		"shop/prod/a.yaml:1: it is built by both shop/base, from shop/base/a.yaml, and shop/prod; point spec.path": {
			"shop/prod/kustomization.yaml": "resources: [a.yaml]\n", "shop/prod/a.yaml": written("a", "one"),
		},
		"shop/base/a.yaml:1: shop includes it twice; include it once": {
			"shop/kustomization.yaml": "resources: [base, prod]\n", "shop/prod/kustomization.yaml": "namespace: shop\nresources: [../base]\n",
		},
	} {
		r := open(t, "shop", base.with(more))
		says(t, r.set("a", "one", "two"), "refused configmap shop/a: "+reason)
		says(t, model.Verdict{Refused: r.Survey().Faults}, "refused configmap shop/a: "+reason)
		r.expect(base.with(more))
	}
}

func TestASnapshotBuildsAgainWhatWasStopped(t *testing.T) {
	r, stopped := open(t, "prod", smallOverlay()), true
	r.config.Renderer = func(request child.Request) ([][]byte, error) {
		if stopped {
			return nil, child.Stopped("did not finish within 2m0s")
		}
		return renderer(request)
	}
	r.reopen()
	says(t, r.snapshot(configMap(t, "a", "one")), "diverged prod/kustomization.yaml: kustomize did not finish within 2m0s")
	stopped = false
	says(t, r.snapshot(configMap(t, "a", "one")))

	stopped = true
	says(t, r.set("a", "one", "two"), "refused configmap shop/a: prod/kustomization.yaml: with this change, kustomize did not finish")
	r.expect(smallOverlay())
}
