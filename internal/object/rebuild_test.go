package object_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/object"
)

// wantWritten checks what an edit changes in the manifest that the object started from.
func (s *series) wantWritten(edit object.Edit, want ...string) {
	s.t.Helper()
	merged, err := s.rules.Merge(s.manifest, edit.Before, edit.After)
	check(s.t, err)
	got := describe(s.t, merged.Changes)
	for i := range got {
		got[i] = strings.Replace(got[i], web, "web", 1)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("changes (-want +got):\n%s", diff)
	}
}

// wantRebuilt checks that the deltas lead from each state of an edit to the other.
// Documents are compared, since deltas leave out what the server fills in.
func wantRebuilt(t tester, r *object.Rules, edit object.Edit) {
	t.Helper()
	wantFields(t, "With", r.Document(edit.After), r.Document(edit.Before.With(edit.Deltas)))
	wantFields(t, "Before", r.Document(edit.Before), r.Document(edit.After.Before(edit.Deltas)))
	wantFields(t, "With, on a state that has them", r.Document(edit.After), r.Document(edit.After.With(edit.Deltas)))
}

// wantLands checks that an edit without its states, laid on another, leaves a
// snapshot nothing to add to the document that it started from. It returns the new document.
func wantLands(t tester, r *object.Rules, doc object.Fields, edit object.Edit, base *object.Object) object.Fields {
	t.Helper()
	laid := object.Edit{Deltas: edit.Deltas}.Onto(base, nil)
	merged, err := r.Merge(doc, laid.Before, laid.After)
	check(t, err)
	return wantMerge(t, r, merged.Fields, nil, edit.After)
}

func TestAnEditIsRebuiltFromItsDeltas(t *testing.T) {
	for name, c := range deploymentEdits {
		t.Run(name, func(t *testing.T) {
			s := startDeployment(t)
			edit := s.edit(c.patch)
			wantRebuilt(t, s.rules, edit)
			// The live state may have the edit, have lost it, or have moved on.
			for _, base := range []*object.Object{edit.After, edit.Before, s.edit(`{spec: {minReadySeconds: 7}}`).After} {
				wantLands(t, s.rules, s.manifest, edit, base)
			}
		})
	}
}

func TestOntoAStateThatHasAThirdValue(t *testing.T) {
	s := startDeployment(t)
	edit := s.edit(setImage)
	live := s.edit(inContainer(`image: "web:3", env: [{name: A, value: z}]`)).After
	s.wantWritten(edit.Onto(live, nil), `set web.image "web:1" "web:2"`)
}

func TestOntoWithSkippedEdits(t *testing.T) {
	for name, c := range map[string]struct {
		skipped, patch string
		want           []string
	}{
		"another field": {setEnv("A", "z"), setImage, []string{`set web.image "web:1" "web:2"`}},
		"another item":  {setEnv("C", "c"), setEnv("D", "d"), []string{`add web.env[name=D] {"name":"D","value":"d"}`}},
		"another label": {setLabel("a"), setLabel("b"), []string{`add metadata.labels.b "x"`}},
		"an order":      {swapEnv, setEnv("A", "z"), []string{`set web.env[name=A].value "a" "z"`}},
		"the same field": {
			setImage, inContainer(`image: "web:3"`), []string{`set web.image "web:1" "web:3"`},
		},
		"a value that is taken back": {setImage, inContainer(`image: "web:1"`), nil},
		"the container that it changes": {
			addSidecar, setSidecarArg, []string{`add spec.template.spec.containers[name=proxy] {"args":["v"],"image":"proxy:1","name":"proxy"}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startDeployment(t)
			skipped, edit := s.edit(c.skipped), s.edit(c.patch)
			s.wantWritten(edit.Onto(edit.After, skipped.Deltas), c.want...)
		})
	}
}

func TestWithAndBeforeOfSeveralEdits(t *testing.T) {
	s := startDeployment(t)
	first := s.last
	var deltas []object.Delta
	for _, patch := range []string{setImage, addSidecar, swapEnv, setSidecarArg, inContainer(`image: "web:3"`), removeEnvA} {
		deltas = append(deltas, s.edit(patch).Deltas...)
	}
	wantFields(t, "With", s.rules.Document(s.last), s.rules.Document(first.With(deltas)))
	wantFields(t, "Before", s.rules.Document(first), s.rules.Document(s.last.Before(deltas)))
}

func TestBeforeLeavesAValueThatHasChangedSince(t *testing.T) {
	s := startDeployment(t)
	first := s.last
	deltas := s.edit(inContainer(`image: "web:2", args: [c]`)).Deltas
	live := s.edit(inContainer(`image: "web:3"`)).After
	s.wantWritten(object.Edit{Before: first, After: live.Before(deltas)}, `set web.image "web:1" "web:3"`)
}

func TestRebuildingLeavesTheObjectAlone(t *testing.T) {
	edit := startDeployment(t).edit(swapEnv)
	want := edit.After.JSON()
	edit.After.Before(edit.Deltas)
	edit.Onto(edit.After, edit.Deltas)
	if got := edit.After.JSON(); !slices.Equal(want, got) {
		t.Errorf("the object is now %s", got)
	}
}

// The journal stores a new object as JSON, and reads it before its type is known.
func TestJSONRoundTrip(t *testing.T) {
	r := rules(t, object.Ignore{})
	eachWay(t, "intent.yaml", func(t *testing.T, _ *remote, live *object.Object) {
		untyped, err := object.Decode(&object.Type{Group: live.ID.Group, Kind: live.ID.Kind}, live.JSON())
		check(t, err)
		got := untyped.As(live.Type)
		if got.ID != live.ID || got.ResourceVersion != live.ResourceVersion {
			t.Errorf("got %s at %q, want %s at %q", got.ID, got.ResourceVersion, live.ID, live.ResourceVersion)
		}
		wantFields(t, "document", r.Document(live), r.Document(got))
		if edit, ok := r.Edit(live, got); ok {
			t.Errorf("it differs by %q", spellDeltas(edit.Deltas))
		}
	})
}

// However a Deployment is replaced, the deltas alone say all that the two states do.
// A failure prints its seed, and -rapid.seed tries another.
func TestDeltaProperties(t *testing.T) {
	rules := rules(t, object.Ignore{})
	rapid.Check(t, func(t *rapid.T) {
		doc := drawDeployment(t, nil)
		r := place(t, doc)
		before := r.create("alice", doc)
		next := encode(t, drawDeployment(t, doc))
		after := r.decode(r.send(api.RESTClient().Put().SetHeader("Content-Type", "application/json").Body(next), "bob", r.name))
		edit, ok := rules.Edit(before, after)
		if !ok {
			t.Skip("the two are alike")
		}
		t.Logf("deltas:\n%s", strings.Join(spellDeltas(edit.Deltas), "\n"))
		for _, d := range edit.Deltas {
			if held, holds := before.Holds()(d), after.Holds()(d); held || !holds {
				t.Errorf("%s: held before = %t, after = %t", d.Path, held, holds)
			}
		}
		wantRebuilt(t, rules, edit)
		r.wantSameObject(wantLands(t, rules, doc, edit, after))
		r.wantSameObject(wantLands(t, rules, doc, edit, before))
	})
}
