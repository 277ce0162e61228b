package folder_test

import (
	"maps"
	"slices"
	"testing"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
)

// sinceBase takes a snapshot in which each commit that advance has added is after the base. With an applier, all are applied.
func (a *applied) sinceBase(agreement model.Agreement, whole bool, objects ...*object.Object) model.Verdict {
	listed := snapshotOf("ConfigMap", objects...)
	listed.Agreement = agreement
	return a.snapshotSinceBase(listed, whole)
}

func (a *applied) snapshotSinceBase(listed snapshot.Snapshot, whole bool) model.Verdict {
	lapse := &snapshot.Lapse{Whole: func() *snapshot.Lapse { return nil }}
	last := files{}
	for i, then := range a.earlier {
		content := then.files()
		changed := slices.DeleteFunc(slices.Sorted(maps.Keys(last.with(content))), func(name string) bool { return last[name] == content[name] })
		last, lapse.Steps = content, append(lapse.Steps, snapshot.Step{Before: a.past.Commits[i], Changed: changed, Mirrored: a.past.Mirrored[i]})
	}
	if history := lapse; whole {
		lapse = &snapshot.Lapse{Whole: func() *snapshot.Lapse { return history }}
	}
	return a.Snapshots([]snapshot.Snapshot{listed}, false, &snapshot.Past{Current: true, Lapse: lapse})[0]
}

func withoutApplier(t *testing.T, manifests files, test func(t *testing.T, a *applied)) {
	inBothLayouts(t, manifests, func(t *testing.T, _ *repository, before files) { test(t, openApplied(t, tool{}, "app", before)) })
}

func wholeDoubts(v model.Verdict) (ids []object.ID) {
	for _, doubt := range v.Doubts {
		if len(doubt.Deltas) == 0 {
			ids = append(ids, doubt.Problem.Object)
		}
	}
	return ids
}

func TestASnapshotTakesBackNoCommit(t *testing.T) {
	withoutApplier(t, holding("a", "set: one", "gone: one", "edited: one", "both: one"), func(t *testing.T, a *applied) {
		a.advance(false, holding("a", "set: two", "edited: one", "both: one", "added: two"))
		tip := a.advance(false, holding("a", "set: three", "edited: one", "both: two", "added: two"))
		v := a.sinceBase(model.Agreed, false, a.state(t, "a", "!set: two", "!gone: one", "!edited: mine", "!both: mine"))
		equal(t, "doubts", takeDoubts(&v), []string{`data.both from "two" to "mine"`, `data.gone from  to "one"`})
		equal(t, "verdict", v, model.Verdict{Changed: true, Documents: 1, Outstanding: true})
		a.expect(tip.with(holding("a", "set: three", "edited: mine", "both: two", "added: two")))
	})
}

func TestASnapshotTakesBackNoDocumentAndNoRemoval(t *testing.T) {
	withoutApplier(t, holding("removed", "p: one").with(holding("deleted", "p: one")).with(holding("changed", "p: one")), func(t *testing.T, a *applied) {
		a.advance(false, holding("added", "p: one").with(holding("changed", "p: two")), "app/removed.yaml")
		v := a.sinceBase(model.Agreed, false, a.state(t, "removed", "!p: one"), a.state(t, "new", "!p: one"))
		a.commit()
		equal(t, "doubts", wholeDoubts(v), configMaps("removed"))
		equal(t, "absent", v.Absent, configMaps("added", "changed", "deleted"))
		equal(t, "unproven", v.Unproven, configMaps("added", "changed"))
		equal(t, "written", []bool{a.Holds(idOf("ConfigMap", "new")), a.Holds(idOf("ConfigMap", "removed"))}, []bool{true, false})
	})
}

func TestWhatOutlastsAnApplyIsNotCommittedAgain(t *testing.T) {
	withEachApplier(t, holding("a", "p: one", "q: one"), func(t *testing.T, a *applied) {
		a.advance(true, holding("a", "p: one", "q: one", "debug: yes!"))
		tip := a.advance(false, holding("a", "p: one", "q: two", "unapplied: one"))
		v := a.sinceBase(model.Agreed, false, a.state(t, "a", "p: one", "!q: mine", "!debug: yes!"))
		equal(t, "doubts", takeDoubts(&v), []string{`data.debug from  to "yes!"`})
		equal(t, "outstanding", v.Outstanding, true)
		a.expect(tip.with(holding("a", "p: one", "q: mine", "unapplied: one")))
	})
}

func TestAnUnprovenFieldWaitsAndTheOthersAreWritten(t *testing.T) {
	withoutApplier(t, holding("a", "p: one", "q: one"), func(t *testing.T, a *applied) {
		tip := a.advance(false, holding("b", "p: one"))
		live := a.state(t, "a", "!p: mine", "!q: mine")
		listed := snapshotOf("ConfigMap", live)
		listed.Agreement, listed.Unproven = model.Agreed, model.Unproven{live.ID: {{{Key: "data"}, {Key: "p"}}}}
		v := a.snapshotSinceBase(listed, false)
		equal(t, "doubts", takeDoubts(&v), []string{`data.p from "one" to "mine"`})
		a.expect(tip.with(holding("a", "p: one", "q: mine")))
	})
}

func TestWithoutABase(t *testing.T) {
	manifests := holding("plain", "p: one").with(holding("stamped", "p: one", "q: one")).with(holding("removed", "p: one"))
	for name, c := range map[string]struct {
		agreement model.Agreement
		mirrored  bool
		doubts    int
		written   []string
	}{
		"a first snapshot":           {model.AgreementUnknown, false, 1, []string{"new", "plain", "removed"}},
		"a new collection":           {model.AgreementNew, false, 1, []string{"new", "plain", "removed"}},
		"a folder that was mirrored": {model.AgreementUnknown, true, 3, []string{"new"}},
		"a restore":                  {model.AgreementLost, false, 4, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withoutApplier(t, manifests, func(t *testing.T, a *applied) {
				if a.advance(false, nil, "app/removed.yaml"); !c.mirrored {
					a.earlier = nil
				}
				v := a.sinceBase(c.agreement, c.mirrored, a.state(t, "new", "!p: old"), a.state(t, "plain", "!p: old"),
					a.state(t, "removed", "!p: one"), appliers()[0].state(t, "stamped", "!p: old", "q: one"))
				a.commit()
				var written []string
				for _, change := range a.plan.Objects {
					written = append(written, change.ID.Name)
				}
				slices.Sort(written)
				equal(t, "doubts", len(v.Doubts), c.doubts)
				equal(t, "written", written, c.written)
			})
		})
	}
}

func TestADocumentWithAnUnappliedChangeIsNotRemoved(t *testing.T) {
	withEachApplier(t, holding("a", "p: two").with(holding("b", "p: one")), func(t *testing.T, a *applied) {
		for name, want := range map[string]bool{"a": true, "b": false} {
			last := a.state(t, name, "p: one")
			w := model.Write{Edit: &object.Edit{ID: last.ID, Before: last}}
			equal(t, "unapplied "+name, a.Compare(w).Unapplied, want)
			v := a.Write(w, nil)
			equal(t, "conflict and removal of "+name, []bool{v.Conflict, v.Changed}, []bool{want, !want})
		}
	})
}
