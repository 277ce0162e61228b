package argocd

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// These tests tie the adapter to the files in testdata. test/tools/argocd-v2/contract
// ties the files to Argo CD's types, and test/e2e ties v3.json to the CRD of version 3.
// v3.6.json has what no version that the tests build knows yet.

func readFixture(t *testing.T, name string) *unstructured.Unstructured {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	u := &unstructured.Unstructured{}
	must(t, json.Unmarshal(text, &u.Object))
	return u
}

func fixture(t *testing.T, name string) reading {
	t.Helper()
	app, err := decode(readFixture(t, name))
	must(t, err)
	return newReading(app, mainBranch(t))
}

func TestFixturesUseEveryField(t *testing.T) {
	used := map[string]bool{}
	for _, name := range []string{"automated.app.json", "manual.app.json", "hydrated.app.json", "v3.json", "v3.6.json"} {
		noteFields(reflect.ValueOf(fixture(t, name).manifest), used)
	}
	for field, set := range used {
		if !set {
			t.Errorf("no file in testdata sets %s", field)
		}
	}
}

func noteFields(v reflect.Value, used map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), used)
	case reflect.Slice:
		for i := range v.Len() {
			noteFields(v.Index(i), used)
		}
	case reflect.Struct:
		if !strings.HasPrefix(v.Type().PkgPath(), "backflow.dev/") {
			return
		}
		for i := range v.NumField() {
			name := v.Type().Name() + "." + v.Type().Field(i).Name
			used[name] = used[name] || !v.Field(i).IsZero()
			noteFields(v.Field(i), used)
		}
	}
}

func TestFixturesAreRead(t *testing.T) {
	for name, want := range map[string]applier.State{
		"automated.app.json": {
			Allowed: []string{"argocd", "shop"},
			ApplierState: model.ApplierState{
				Automated: true, Prunes: true, Fetched: commitB, Applied: commitB, Drifted: true, Completed: "4@1767225602", Failure: "no good",
				Recent:    []model.Revision{commitB},
				Inventory: map[object.ID]bool{{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}: true, key("edited").id(): true},
			},
			Roots: []*render.Context{{
				Tool: Builder{}, Path: "apps/shop", Namespace: "prod", DefaultNamespace: "shop", NamePrefix: "p-", NameSuffix: "-s",
				Images:   []types.Image{{Name: "web", NewName: "registry.example.com:5000/web", NewTag: "2"}},
				Replicas: []types.Replica{{Name: "web", Count: 3}},
				Patches: []types.Patch{{Path: "patch.yaml", Patch: "[]", Options: &types.PatchArgs{AllowNameChange: true}, Target: &types.Selector{
					ResId:         resid.ResId{Gvk: resid.Gvk{Group: "apps", Version: "v1", Kind: "Deployment"}, Name: "web", Namespace: "shop"},
					LabelSelector: "a=b", AnnotationSelector: "c=d",
				}}},
				Components:  []string{"../tls"},
				BuildLabels: []types.Label{{Pairs: map[string]string{"app": "shop"}}}, BuildAnnotations: map[string]string{"from": "apps/shop"},
			}},
		},
		"manual.app.json": {
			Allowed: []string{"argocd"},
			ApplierState: model.ApplierState{
				Fetched: commitB, Applied: commitA, Drifted: true, Completed: "1@1767225602", Inventory: map[object.ID]bool{},
				Recent: []model.Revision{commitA},
			},
			Roots: []*render.Context{{
				Tool: Builder{Directory: Directory{Recurse: true, Include: "*.yaml", Exclude: "test/*"}}, Path: "apps/shop", DefaultNamespace: "shop",
			}},
		},
		"hydrated.app.json": {
			Allowed: []string{"argocd"},
			ApplierState: model.ApplierState{Run: "7", Obstacle: &model.Obstacle{
				Kind:    model.ApplierMismatch,
				Message: "Application argocd/shop syncs what its sourceHydrator writes; use spec.source, or name another Application",
			}},
		},
		"v3.json": {
			Allowed: []string{"argocd"},
			Roots: []*render.Context{{
				Tool: Builder{}, Path: "apps/shop", DefaultNamespace: "shop", Components: []string{"../tls"},
				IgnoreMissingComponents: true, BuildLabels: []types.Label{{Pairs: map[string]string{"a": "b"}, IncludeTemplates: true}},
			}},
		},
		"v3.6.json": {
			Allowed: []string{"argocd"},
			Roots:   []*render.Context{{Tool: Builder{Directory: Directory{DisableExtensionFilter: true}}, Path: "apps/shop", DefaultNamespace: "shop"}},
		},
	} {
		got := new(memory).observe(fixture(t, name))
		want.UID, want.PrunesStrays, want.Spec = "uid-1", true, got.Spec
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(resid.Gvk{}), cmpopts.IgnoreFields(Builder{}, "Instance", "Project", "Namespace", "Source")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestPatchesMatchFixtures(t *testing.T) {
	sync := func(name string) patch {
		r, m := fixture(t, name), memory{}
		m.observe(r)
		return syncPatch(r, newSyncRequest(r, commitB, "token").operation(r, m.applied))
	}
	for name, p := range map[string]patch{
		"automated.refresh.patch.json": refreshPatch(fixture(t, "automated.app.json")),
		"automated.sync.patch.json":    sync("automated.app.json"),
		"manual.sync.patch.json":       sync("manual.app.json"),
	} {
		text, err := json.Marshal(p)
		must(t, err)
		var got map[string]any
		must(t, json.Unmarshal(text, &got))
		if diff := cmp.Diff(readFixture(t, name).Object, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}

	text, err := json.Marshal(sync("v3.json").Operation)
	must(t, err)
	if op := string(text); strings.Contains(op, "refresh") || strings.Contains(op, "prune") {
		t.Errorf("the sync of a manual Application may prune, or retry another commit: %s", op)
	}
}

func TestSpecDigestCoversTheSpecAlone(t *testing.T) {
	u := readFixture(t, "automated.app.json")
	after := func(path ...string) string {
		must(t, unstructured.SetNestedField(u.Object, int64(1), path...))
		app, err := decode(u)
		must(t, err)
		return app.specDigest
	}
	first := after("metadata", "generation")
	if after("status", "undeclared") != first || after("spec", "undeclared") == first {
		t.Error("the digest does not change with the spec, and only with it")
	}
}
