package folder_test

import (
	"flag"
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// Each edit of a random overlay renders exactly, and changes no other object
// and no sibling, or it is refused and changes nothing.
func TestRandomEditsRenderExactly(t *testing.T) {
	var edits int
	refusals := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, randomOverlay(t))
		var sibling map[object.ID]object.Fields
		if w.files()["staging/kustomization.yaml"] != "" {
			sibling = w.build("staging")
		}
		deleted := map[object.ID]object.Fields{}
		for n := range 5 {
			id, fields := randomChange(t, w, deleted, n)
			before, was := w.files(), w.objects[id]
			v := w.put(id, fields)
			after := w.files()
			t.Logf("%s becomes %s\n%s%s", id, encode(t, fields), before.diff(t, after), problems(v))
			if edits++; len(v.Refused) > 0 {
				refusals[v.Refused[0].Reason]++
				equal(t, "files after a refusal", after, before)
				w.down = true
				w.put(id, was)
				w.down = false
				delete(deleted, id)
			}
			w.rendersLive()
			for name := range before.with(after) {
				if !strings.HasPrefix(name, "prod/") && before[name] != after[name] {
					t.Fatalf("%s changed", name)
				}
			}
		}
		if sibling != nil {
			equal(t, "the sibling", w.build("staging"), sibling)
		}
		if v := w.restart(); v.Changed || problems(v) != nil || v.Absent != nil {
			t.Fatalf("a restart gave %+v", v)
		}
	})
	refused := 0
	for n := range maps.Values(refusals) {
		refused += n
	}
	report := fmt.Sprintf("seed %s: %d of %d edits were refused: %v", flag.Lookup("rapid.seed").Value, refused, edits, refusals)
	if t.Log(report); refused*100 >= edits {
		t.Error("that is 1% or more")
	}
}

// randomChange returns nil fields for a deletion.
func randomChange(t *rapid.T, w *world, deleted map[object.ID]object.Fields, n int) (object.ID, object.Fields) {
	id := oneOf(t, "object", w.order...)
	fields := w.copyOf(id)
	_, generated := build.CutHash(id.Name)
	switch action := oneOf(t, "action", "edit", "edit", "edit", "edit", "several", "delete", "create", "create"); {
	case action == "delete" && len(deleted) == 0 && !generated:
		deleted[id] = fields
		return id, nil
	case action == "create" && len(deleted) > 0:
		for id, fields := range deleted {
			delete(deleted, id)
			return id, fields
		}
	case action == "create":
		metadata := below(fields, "metadata")
		metadata["name"] = fmt.Sprintf(oneOf(t, "name", "new-%d", "prod-new-%d", "new-%d-v2"), n)
		if rapid.Bool().Draw(t, "bare") {
			delete(metadata, "labels")
			delete(metadata, "annotations")
		}
		return place(fields), fields
	case action == "several":
		randomEdit(t, fields)
		randomEdit(t, fields)
	}
	for randomEdit(t, fields); object.Equal(fields, w.objects[id]); {
		below(fields, "metadata", "annotations")["round"] = fmt.Sprint(n)
	}
	return id, parse(t, string(encode(t, fields)))
}
