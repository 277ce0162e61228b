package folder_test

import (
	"fmt"
	"path"
	"testing"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/snapshot"
)

func inventoryOf(names ...string) map[object.ID]bool {
	inventory := map[object.ID]bool{}
	for _, id := range configMaps(names...) {
		inventory[id] = true
	}
	return inventory
}

func TestAFolderWithoutObjectsHasAPlaceholder(t *testing.T) {
	for _, by := range appliers() {
		for _, dir := range []string{"app", "."} {
			placeholder := files{path.Join(dir, ".gitkeep"): ""}
			a := openApplied(t, by, dir, nil)
			says(t, a.snapshot())
			a.expect(placeholder)
			equal(t, "exists", a.Exists(), true)
			says(t, a.snapshot())
			a.expect(placeholder)

			a = openApplied(t, by, dir, files{path.Join(dir, "a.yaml"): written("a", "one")})
			says(t, a.remove("a"))
			a.expect(placeholder)
			equal(t, "exists", a.Exists(), true)
		}
	}
	r := open(t, "app", nil)
	says(t, r.snapshot())
	r.expect(files{})
}

func TestAMissingFolderIsNotCreatedIfThatWouldPrune(t *testing.T) {
	for _, by := range appliers() {
		a := openApplied(t, by, "app", nil)
		a.config.HeldElsewhere = func(id object.ID) bool { return id.Name == "held" }
		a.Reconfigure(a.config)
		a.past = snapshot.Past{Prunes: true, Inventory: inventoryOf("theirs", "mine", "held", "deleted")}
		a.past.Inventory[idOf("Service", "web")] = true
		objects := []*object.Object{a.state(t, "theirs", "value: one"), a.state(t, "held", "value: one"), a.state(t, "mine", "!value: one")}
		equal(t, "verdict", a.snapshot(objects...), model.Verdict{Diverged: []model.Problem{{File: "app", Lacks: model.LacksPath, Reason: fmt.Sprintf(
			"the folder is missing, and creating it would have %s prune configmap shop/theirs, service shop/web; "+
				"restore the folder with those documents, correct spec.path, or turn pruning off", by.Applier)}}})
		a.expect(files{})

		a.past.Prunes = false
		equal(t, "without pruning", a.snapshot(objects...), model.Verdict{Changed: true, Added: 1, Ahead: true, Unproven: configMaps("theirs")})
		a.expect(files{"app/shop/configmaps/mine.yaml": created("mine", "one")})
	}
}

func TestAMissingFolderIsNotCreatedOnAGuess(t *testing.T) {
	for _, by := range appliers() {
		a := openApplied(t, by, "app", nil)
		stalled := fmt.Sprintf("diverged app: the folder is missing, and creating it might have %s prune its objects;", by.Applier)
		mine := a.state(t, "mine", "!value: one")
		a.past = snapshot.Past{Concealed: true}
		says(t, a.snapshot(mine), stalled)
		a.past = snapshot.Past{Unread: true}
		says(t, a.snapshot(mine, a.state(t, "theirs", "value: one")), stalled)
		a.past = snapshot.Past{Elsewhere: true}
		says(t, a.snapshot(mine, a.state(t, "theirs", "value: one")), fmt.Sprintf("diverged app: the folder is missing, and %s applies its objects from another;", by.Applier))
		a.expect(files{})

		says(t, a.snapshot(mine))
		a.expect(files{"app/shop/configmaps/mine.yaml": created("mine", "one")})
	}
}

func TestAMissingSubfolderAnswersOnlyForWhatItHeld(t *testing.T) {
	beside := files{"b.yaml": written("beside", "one")}
	a := openApplied(t, appliers()[0], "app", beside.with(holding("a", "p: one")))
	a.config.Context = &render.Context{Tool: flux.Builder{}, Path: "."}
	a.reopen()
	a.past.Prunes, a.past.Inventory = true, inventoryOf("a", "beside")
	a.advance(false, nil, "app/a.yaml")
	objects := []*object.Object{a.state(t, "a", "p: one"), a.state(t, "beside", "value: one")}
	says(t, a.snapshot(objects...), "diverged app: the folder is missing, and creating it would have Kustomization ops/shop prune configmap shop/a;")
	a.expect(beside)

	says(t, a.snapshot(objects[1]))
	a.expect(beside.with(files{"app/.gitkeep": ""}))
}

func TestANewFolderHasAKustomizationWhereItsApplierNeedsOne(t *testing.T) {
	const header = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
	empty := files{"app/kustomization.yaml": header + "resources: []\n"}
	parent := files{"kustomization.yaml": "resources: [app]\n"}

	a := openApplied(t, appliers()[0], "app", parent)
	says(t, a.snapshot())
	a.expect(parent.with(empty))
	equal(t, "objects", len((&world{repository: a.repository}).build(".")), 0)

	a = openApplied(t, appliers()[0], "app", parent)
	says(t, a.snapshot(configMap(t, "a", "one")))
	a.expect(parent.with(files{
		"app/kustomization.yaml": header + "resources:\n- shop/configmaps/a.yaml\n", "app/shop/configmaps/a.yaml": created("a", "one"),
	}))
	equal(t, "objects", len((&world{repository: a.repository}).build(".")), 1)

	a = openApplied(t, appliers()[1], "app", nil)
	a.config.Context = &render.Context{Tool: argocd.Builder{}, Path: "app", Namespace: namespace}
	a.reopen()
	says(t, a.snapshot())
	a.expect(empty)
}
