package cursor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// stored is what users have in their clusters. It must open in every later release.
const stored = `{"format":1,"fingerprint":"f","since":"c0ffee","collections":{"deployments.apps/shop":` +
	`{"version":"42","lineage":"uid","deletions":[["apps","Deployment","shop","web","41"]],"applier":"applier-uid"}},` +
	`"prunable":[["apps","Deployment","shop","old"]]}`

func TestTheStoredFormat(t *testing.T) {
	want := model.Cursor{Since: "c0ffee", Collections: map[model.CollectionID]model.Checkpoint{"deployments.apps/shop": {
		Position:  model.Position{Version: "42", Lineage: "uid"},
		Applier:   "applier-uid",
		Deletions: []model.Deletion{{Object: object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}, Version: "41"}},
	}}, Prunable: []object.ID{{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "old"}}}
	if diff := cmp.Diff(want, decode(stored, "f")); diff != "" {
		t.Error(diff)
	}
	if got := encode(want, "f"); got != stored {
		t.Errorf("got %s", got)
	}
}

func TestACursorInDoubtIsEmpty(t *testing.T) {
	for name, text := range map[string]string{
		"missing":        "",
		"damaged":        stored[:40],
		"another target": strings.Replace(stored, `"f"`, `"g"`, 1),
		"a later format": strings.Replace(stored, `"format":1`, `"format":2`, 1),
	} {
		if got := decode(text, "f"); len(got.Collections) > 0 {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestManyDeletionsStillFitALease(t *testing.T) {
	checkpoint := model.Checkpoint{Position: model.Position{Version: "42"}}
	for i := range 50_000 {
		checkpoint.Deletions = append(checkpoint.Deletions, model.Deletion{Object: object.ID{Kind: "ConfigMap", Name: fmt.Sprint(i)}})
	}
	text := encode(model.Cursor{Collections: map[model.CollectionID]model.Checkpoint{"a": checkpoint}}, "f")
	if got := decode(text, "f").Collections["a"]; len(text) > 200<<10 || got.Version != "42" || len(got.Deletions) < 2000 {
		t.Errorf("%d bytes hold version %q and %d deletions", len(text), got.Version, len(got.Deletions))
	}
}

func TestManyPrunableObjectsLeaveRoomForTheRest(t *testing.T) {
	cursor := model.Cursor{Collections: map[model.CollectionID]model.Checkpoint{"a": {Position: model.Position{Version: "42"}}}}
	for i := range 50_000 {
		cursor.Prunable = append(cursor.Prunable, object.ID{Kind: "ConfigMap", Name: fmt.Sprint(i)})
	}
	text := encode(cursor, "f")
	if got := decode(text, "f"); len(text) > 40<<10 || got.Collections["a"].Version != "42" || len(got.Prunable) < 600 {
		t.Errorf("%d bytes hold %v and %d objects", len(text), got.Collections, len(got.Prunable))
	}
}

func TestManyCollectionsStillFitALease(t *testing.T) {
	position := model.Position{Version: "123456789", Lineage: strings.Repeat("u", 73)}
	cursor := model.Cursor{Collections: map[model.CollectionID]model.Checkpoint{
		"widgets/z": {Position: position, Deletions: []model.Deletion{{Object: object.ID{Name: "a"}}}},
	}}
	for i := range 5000 {
		cursor.Collections[model.CollectionID(fmt.Sprint("deployments.apps/", i))] = model.Checkpoint{Position: position}
	}
	text := encode(cursor, "f")
	if got := decode(text, "f").Collections; len(text) > 250<<10 || len(got) < 1500 || len(got["widgets/z"].Deletions) != 1 {
		t.Errorf("%d bytes hold %d collections, and the deletions %v", len(text), len(got), got["widgets/z"].Deletions)
	}
}
