package worker

import (
	"slices"
	"strings"
	"testing"
	"time"

	fluxcd "backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/source/kustomize/build"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// The repository has apps/old, whose one object the applier has applied. It lacks apps/new.
func TestAMissingFolderStaysMissingIfItsApplierWouldPrune(t *testing.T) {
	flux := object.Applier{Tool: fluxtool.Tool, Namespace: "ops", Name: "shop"}
	target := func(path string) *Target {
		return &Target{Name: types.NamespacedName{Namespace: "shop"}, Folder: folder.Config{Path: path, Applier: flux}}
	}
	for name, c := range map[string]struct {
		change func(*applier.State)
		reason string
	}{
		"it has left another target's folder": {func(*applier.State) {}, "prune configmap shop/a"},
		"it builds both folders":              {func(s *applier.State) { s.Roots = append(s.Roots, &render.Context{Path: "apps/old"}) }, ""},
		"it only tracks the object":           {func(s *applier.State) { s.Inventory, s.Tracked = nil, s.Inventory }, "prune configmap shop/a"},
		"its source is missing":               {func(s *applier.State) { s.Obstacle = &model.Obstacle{Kind: model.ApplierNotFound} }, "prune configmap shop/a"},
		"it follows another branch":           {func(s *applier.State) { s.Obstacle = &model.Obstacle{Kind: model.ApplierMismatch} }, ""},
		"it does not consent":                 {func(s *applier.State) { s.Allowed = nil }, "prune its objects"},
		"it does not consent, and is new":     {func(s *applier.State) { s.Allowed, s.Inventory = nil, nil }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			state := applier.State{
				ApplierState: model.ApplierState{UID: "1", Prunes: true, Inventory: map[object.ID]bool{{Kind: "ConfigMap", Namespace: "shop", Name: "a"}: true}},
				Roots:        []*render.Context{{Tool: fluxcd.Builder{}, Path: "apps/new"}}, Allowed: []string{"shop"},
			}
			c.change(&state)
			j := &job{
				targets:  map[model.TargetID]*Target{"old": target("apps/old"), "new": target("apps/new")},
				appliers: map[object.Applier]applier.State{flux: state},
			}
			j.contexts = map[model.TargetID]*render.Context{"new": state.Roots[0]}
			w := writerWith(t, "apps/old/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: shop}\n")
			w.openAppliedFolders(j)
			past, err := w.past(t.Context(), j, "new", "", false)
			if err != nil {
				t.Fatal(err)
			}
			services := snapshot.Snapshot{Scope: folder.Scope{Type: &object.Type{Version: "v1", Kind: "Service", Namespaced: true}, Namespace: "shop"}}
			got := snapshot.NewPlanner(w.folders["new"], past).Snapshots([]snapshot.Snapshot{services}, false)[0].Diverged
			if (len(got) == 0) != (c.reason == "") || len(got) > 0 && !strings.Contains(got[0].Reason, c.reason) {
				t.Errorf("got %v, want %q", got, c.reason)
			}
		})
	}
}

func TestWithoutConsentAFolderIsBuiltWithNoVariables(t *testing.T) {
	root := &render.Context{Tool: fluxcd.Builder{}, Path: "apps", NamePrefix: "prod-", Substitution: &render.Substitution{Variables: map[string]string{"TOKEN": "secret"}}}
	state := applier.State{ApplierState: model.ApplierState{UID: "1"}, Roots: []*render.Context{root}}
	shop := &target{Target: &Target{Name: types.NamespacedName{Namespace: "shop"}, Folder: folder.Config{Path: "apps"}}}

	barred := shop.takeContext(state, nil)
	first := shop.context
	if barred == nil || first.NamePrefix != "prod-" || len(first.Substitution.Variables) > 0 || !first.Substitution.Partial {
		t.Fatalf("it is barred by %v, with the prefix %q and %+v", barred, first.NamePrefix, first.Substitution)
	}
	if shop.takeContext(state, nil); shop.context != first {
		t.Error("an equal reading would have the folder opened again")
	}
	state.Allowed = []string{"shop"}
	if barred := shop.takeContext(state, nil); barred != nil || shop.context != root {
		t.Errorf("with consent it is barred by %v, or lacks the variables", barred)
	}
}

func TestARemovalBehindABrokenFileIsToldAfterTheFolderIsOpenedAnew(t *testing.T) {
	const name, manifest = "app/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: shop}\n"
	for path, want := range map[string][]object.ID{"app": {{Kind: "ConfigMap", Namespace: "shop", Name: "a"}}, ".": nil} {
		w := writerWith(t, name, manifest)
		configure := func(path string) {
			flux := object.Applier{Tool: fluxtool.Tool, Name: "shop"}
			j := &job{
				targets:  map[model.TargetID]*Target{"shop": {Folder: folder.Config{Path: path, Applier: flux}}},
				contexts: map[model.TargetID]*render.Context{"shop": {Tool: fluxcd.Builder{}, Path: path}},
			}
			w.configureFolders(j)
			w.openAppliedFolders(j)
		}
		removedBy := func(content string) []object.ID {
			commit, err := w.repo.Commit(w.at, []gitrepo.Change{{Path: name, Content: []byte(content)}}, gitrepo.CommitInfo{Message: "Edit"})
			if err != nil {
				t.Fatal(err)
			}
			return w.moveFolders(commit)["shop"]
		}
		configure("app")
		if got := removedBy(manifest + "data: ["); got != nil {
			t.Errorf("the broken file removed %v", got)
		}
		configure(path)
		if got := removedBy("# nothing\n"); !slices.Equal(got, want) {
			t.Errorf("opened anew at %s, the mended file removed %v, want %v", path, got, want)
		}
	}
}

func writerWith(t *testing.T, name, content string) *writer {
	t.Helper()
	w := &writer{renderer: build.Kustomize, repo: gitrepo.New(gitrepo.Remote{}), folders: map[model.TargetID]*folder.Folder{}, doubts: map[model.TargetID]folder.Doubts{}}
	who := gitrepo.Signature{Name: "Test", Email: "test@example.com", When: time.Now()}
	var err error
	w.at, err = w.repo.Commit(w.at, []gitrepo.Change{{Path: name, Content: []byte(content)}}, gitrepo.CommitInfo{Author: who, Committer: who, Message: "Seed"})
	if err != nil {
		t.Fatal(err)
	}
	return w
}
