package object_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
)

// However a Deployment was edited and then overwritten, one more write of its manifest can put the edit back.
func TestRedoProperties(t *testing.T) {
	rules := rules(t, object.Ignore{})
	rapid.Check(t, func(t *rapid.T) {
		doc := drawDeployment(t, nil)
		r := place(t, doc)
		before := r.create(flux, doc)
		after := r.decode(r.send(api.RESTClient().Put().SetHeader("Content-Type", "application/json").Body(encode(t, drawDeployment(t, doc))), "bob", r.name))
		edit, _ := rules.Edit(before, after)
		t.Logf("deltas:\n%s", strings.Join(spellDeltas(edit.Deltas), "\n"))
		want := r.content()
		overwritten := r.put(r.wouldReplace(doc))
		amended, _ := rules.Keep(object.Applier{Tool: fluxtool.Tool, Name: "shop"}.Redo(overwritten, edit.Deltas), r.wouldReplace(doc), [][]object.Delta{edit.Deltas})
		r.put(amended)
		wantFields(t, "the object after the amended write", want, r.content())
	})
}

func TestShedLetsAnApplyChangeTheStrategy(t *testing.T) {
	s := startDeployment(t)
	edit := s.edit("spec: {strategy: {type: Recreate, rollingUpdate: null}}")
	overwritten := s.put(s.wouldReplace(s.manifest))
	// The server merges an apply into the live object, and so leaves rollingUpdate in it.
	merged := s.decode(bytes.Replace(overwritten.JSON(), []byte(`"RollingUpdate"`), []byte(`"Recreate"`), 1))
	shed := overwritten.Shed(merged, edit.Deltas)
	if shed == nil {
		t.Fatal("nothing is taken out of the write")
	}
	wantFields(t, "the strategy", parse(t, "type: Recreate"), s.put(shed).Content()["spec"].(object.Fields)["strategy"].(object.Fields))
	reverse, _ := s.rules.Edit(edit.After, overwritten)
	if overwritten.Shed(merged, reverse.Deltas) == nil {
		t.Error("nothing is taken out of a write that undoes the opposite edit")
	}
	if overwritten.Shed(overwritten, edit.Deltas) != nil {
		t.Error("a write that does not make the edit loses a default")
	}
}

func TestWhatIsRedoneIsTheAppliersToRemove(t *testing.T) {
	rules, applier := rules(t, object.Ignore{}), object.Applier{Tool: fluxtool.Tool, Name: "shop"}
	rapid.Check(t, func(t *rapid.T) {
		doc := drawDeployment(t, nil)
		r := place(t, doc)
		before := r.apply(flux, doc)
		want := rules.Document(before)
		edited := r.wouldReplace(drawDeployment(t, doc))
		edit, _ := rules.Edit(before, edited)
		deltas := strings.Join(spellDeltas(edit.Deltas), "\n")
		t.Logf("deltas:\n%s", deltas)
		amended, _ := rules.Keep(applier.Redo(before, edit.Deltas), r.wouldApply(doc), [][]object.Delta{edit.Deltas})
		// The first write becomes an owner itself, which an amendment does not.
		amended.ResourceVersion = r.put(amended).ResourceVersion
		r.put(amended)
		if strings.Contains(deltas, `"Recreate" "RollingUpdate"`) {
			delete(doc["spec"].(object.Fields), "strategy") // only with admission can an apply take that back
		}
		if changes := object.Diff(r.typ, want, rules.Document(r.apply(flux, doc))); slices.ContainsFunc(changes, func(c object.Change) bool { return c.Op == object.Add }) {
			t.Errorf("the next apply leaves %v", describe(t, changes))
		}
	})
}
