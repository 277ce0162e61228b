package folder_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/workspace"
)

// tool is an applier, with the marks that it leaves on a ConfigMap of some name.
type tool struct {
	object.Applier
	manager string
	stamp   func(app, name string) string
}

func appliers() []tool {
	return []tool{
		{object.Applier{Tool: fluxtool.Tool, Namespace: "ops", Name: "shop"}, "kustomize-controller", func(app, _ string) string {
			return "labels: {kustomize.toolkit.fluxcd.io/name: " + app + ", kustomize.toolkit.fluxcd.io/namespace: ops}"
		}},
		{object.Applier{Tool: argotool.Tool, Namespace: "ops", Name: "shop"}, "argocd-controller", func(app, name string) string {
			return "annotations: {argocd.argoproj.io/tracking-id: '" + app + ":/ConfigMap:shop/" + name + "'}"
		}},
	}
}

// applied is a repository whose folder has an applier.
type applied struct {
	*repository
	tool
	past snapshot.Past
	// earlier are the repositories of past.Commits.
	earlier []*repository
}

func openApplied(t tester, by tool, dir string, content files) *applied {
	r := open(t, dir, content)
	r.config.Applier, r.config.Rules = by.Applier, r.config.Rules.WithApplier(by.Applier)
	r.reopen()
	return &applied{repository: r, tool: by, past: snapshot.Past{Current: true, Complete: true}}
}

// withEachApplier runs a test for each tool, in both layouts. The manifests are applied.
func withEachApplier(t *testing.T, manifests files, test func(t *testing.T, a *applied)) {
	for _, by := range appliers() {
		t.Run(by.Tool.Traits().Name, func(t *testing.T) {
			inBothLayouts(t, manifests, func(t *testing.T, _ *repository, before files) { test(t, openApplied(t, by, "app", before)) })
		})
	}
}

// advance adds a commit that is not applied, and returns its files.
func (a *applied) advance(mirrored bool, changed files, removed ...string) files {
	then := open(a.t, "app", a.files())
	clear(then.reads)
	a.earlier, a.past.Current = append(a.earlier, then), false
	a.past.Commits, a.past.Mirrored = append(a.past.Commits, countedFiles{then.dir, then.reads}), append(a.past.Mirrored, mirrored)
	const kustomization = "app/kustomization.yaml"
	if after := a.files().with(changed, removed...); after[kustomization] != "" {
		list := "resources:\n"
		for _, name := range slices.Sorted(maps.Keys(after.with(nil, kustomization))) {
			list += "- " + strings.TrimPrefix(name, "app/") + "\n"
		}
		changed = changed.with(files{kustomization: list})
	}
	a.push(changed, removed...)
	return a.files()
}

func (a *applied) snapshot(objects ...*object.Object) model.Verdict {
	return a.Snapshots([]snapshot.Snapshot{snapshotOf("ConfigMap", objects...)}, false, &a.past)[0]
}

// state is a ConfigMap with pairs such as "x: one". A person set those that
// start with !, and the applier the others. It is stamped if the applier set any.
func (by tool) state(t tester, name string, pairs ...string) *object.Object {
	return by.stateOf(t, by.Name, name, pairs...)
}

func (by tool) stateOf(t tester, app, name string, pairs ...string) *object.Object {
	var data, entries []string
	metadata := "name: " + name
	owned := map[string][]string{}
	for _, pair := range pairs {
		pair, personal := strings.CutPrefix(pair, "!")
		key, _, _ := strings.Cut(pair, ":")
		manager := by.manager
		if personal {
			manager = "kubectl-edit"
		}
		data, owned[manager] = append(data, pair), append(owned[manager], "'f:"+key+"': {}")
	}
	for manager, keys := range owned {
		entries = append(entries, fmt.Sprintf("{manager: %s, operation: Update, apiVersion: v1, fieldsV1: {'f:data': {%s}}}", manager, strings.Join(keys, ", ")))
	}
	if owned[by.manager] != nil {
		metadata += ", " + by.stamp(app, name)
	}
	return live(t, "{apiVersion: v1, kind: ConfigMap, metadata: {%s, managedFields: [%s]}, data: {%s}}",
		metadata, strings.Join(entries, ", "), strings.Join(data, ", "))
}

// holding is the file of a ConfigMap with some pairs.
func holding(name string, pairs ...string) files {
	return files{"app/" + name + ".yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  " + strings.Join(pairs, "\n  ") + "\n"}
}

func configMaps(names ...string) (ids []object.ID) {
	for _, name := range names {
		ids = append(ids, idOf("ConfigMap", name))
	}
	return ids
}

func takeDoubts(v *model.Verdict) (doubts []string) {
	for _, doubt := range v.Doubts {
		for _, d := range doubt.Deltas {
			doubts = append(doubts, fmt.Sprintf("%s from %s to %s", d.Path, d.From, d.To))
		}
	}
	v.Doubts = nil
	return doubts
}

func TestAMissingFieldIsADoubtWhileAnOlderApplyMayBeYetToShow(t *testing.T) {
	withEachApplier(t, holding("a", "p: one", "q: one"), func(t *testing.T, a *applied) {
		before := a.files()
		a.past.Unsettled = true
		v := a.snapshot(a.state(t, "a", "p: one"))
		equal(t, "doubts", takeDoubts(&v), []string{`data.q from "one" to `})
		a.expect(before)
	})
}

func TestASnapshotKeepsAForeignCommitAndLandsAnUnwatchedEdit(t *testing.T) {
	withEachApplier(t, holding("a", "set: one", "gone: one", "edited: one", "both: one", "dropped: one"), func(t *testing.T, a *applied) {
		tip := a.advance(false, holding("a", "set: two", "edited: one", "both: two", "dropped: one", "added: two"))
		v := a.snapshot(a.state(t, "a", "set: one", "gone: one", "edited: one", "both: one", "dropped: one"))
		equal(t, "as applied", v, model.Verdict{Documents: 1, Ahead: true, Outstanding: true})
		a.expect(tip)

		v = a.snapshot(a.state(t, "a", "set: one", "gone: one", "!edited: mine", "!both: mine", "!new: mine"))
		equal(t, "doubts", takeDoubts(&v), []string{`data.both from "two" to "mine"`})
		equal(t, "edited", v, model.Verdict{Changed: true, Documents: 1, Ahead: true, Outstanding: true})
		a.expect(tip.with(holding("a", "set: two", "edited: mine", "both: two", "added: two", "new: mine")))
	})
}

func TestAValueOfAnyUnappliedCommitIsTheAppliers(t *testing.T) {
	withEachApplier(t, holding("a", "p: one", "q: one"), func(t *testing.T, a *applied) {
		a.advance(false, holding("a", "p: two", "q: two"))
		tip := a.advance(false, holding("a", "p: three", "q: three"))
		equal(t, "verdict", a.snapshot(a.state(t, "a", "p: one", "q: two")), model.Verdict{Documents: 1, Ahead: true, Outstanding: true})
		a.expect(tip)
	})
}

func TestAnUndoIsToldFromAnOverwriteByItsOwner(t *testing.T) {
	withEachApplier(t, holding("a", "undone: one", "overwritten: one", "early: mine"), func(t *testing.T, a *applied) {
		a.advance(true, holding("a", "undone: two", "overwritten: two", "early: mine"))
		// A person still owns what they set before the applied commit, if the applier found nothing to change.
		tip := a.advance(false, holding("a", "undone: two", "overwritten: two", "early: theirs"))
		v := a.snapshot(a.state(t, "a", "!undone: one", "overwritten: one", "!early: mine"))
		equal(t, "verdict", v, model.Verdict{Changed: true, Documents: 1, Ahead: true, Undone: true, Outstanding: true})
		a.expect(tip.with(holding("a", "undone: one", "overwritten: two", "early: theirs")))
	})
}

func TestADocumentThatSomebodyHasAddedIsNotOverwritten(t *testing.T) {
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		tip := a.advance(false, holding("new", "p: reviewed"))
		v := a.snapshot(a.state(t, "a", "p: one"), a.state(t, "new", "!p: mine"))
		equal(t, "doubts", len(v.Doubts), 1)
		a.expect(tip)
	})
}

func TestOwnersDecideWhereThePastDoesNot(t *testing.T) {
	for name, obscure := range map[string]func(*applied){
		"unknown":    func(a *applied) { a.past = snapshot.Past{} },
		"incomplete": func(a *applied) { a.past.Complete = false },
		"unreadable": func(a *applied) { a.earlier[0].write(files{"app/a.yaml": "{kind: ConfigMap, name: a"}) },
		"tokens":     func(a *applied) { a.earlier[0].write(holding("a", "theirs: ${VALUE}", "mine: three")) },
	} {
		t.Run(name, func(t *testing.T) {
			withEachApplier(t, holding("a", "theirs: one", "mine: three", "absent: one"), func(t *testing.T, a *applied) {
				tip := a.advance(false, holding("a", "theirs: three", "mine: three", "absent: three"))
				obscure(a)
				v := a.snapshot(a.state(t, "a", "theirs: two", "!mine: two"))
				equal(t, "verdict", v, model.Verdict{Changed: true, Documents: 1, Ahead: true, Outstanding: true})
				a.expect(tip.with(holding("a", "theirs: three", "mine: two", "absent: three")))
			})
		})
	}
}

func TestWithNothingUnappliedTheClusterWins(t *testing.T) {
	withEachApplier(t, holding("a", "same: one", "set: one", "gone: one"), func(t *testing.T, a *applied) {
		before := a.files()
		equal(t, "verdict", a.snapshot(a.state(t, "a", "same: one", "!set: two")), model.Verdict{Changed: true, Documents: 1})
		a.expect(before.with(holding("a", "same: one", "set: two")))
	})
}

func TestAFieldThatTheApplierLeavesOutIsNotRemoved(t *testing.T) {
	flux, content := appliers()[0], holding("a", "old: one", "added: two")
	content["app/a.yaml"] = strings.Replace(content["app/a.yaml"], "data:\n  old", "  annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}\ndata:\n  old", 1)
	a := openApplied(t, flux, "app", content)
	a.snapshot(a.state(t, "a", "old: one"))
	a.expect(content)
}

func TestAnEditOfAnotherAppliersObjectIsElsewhere(t *testing.T) {
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		edit := object.Edit{ID: idOf("ConfigMap", "b"), Before: a.stateOf(t, "blog", "b", "p: one"), After: a.stateOf(t, "blog", "b", "p: one", "!q: two")}
		equal(t, "verdict", a.writeEdit(edit), model.Verdict{Elsewhere: true, Unmirrored: true, Keeper: edit.After.Keeper()})
	})
}

func TestAValueThatTheApplierAloneOwnsNeverLands(t *testing.T) {
	withEachApplier(t, holding("a", "lagging: two", "set: one"), func(t *testing.T, a *applied) {
		before := a.files()
		v := a.snapshot(a.state(t, "a", "lagging: one", "!set: two"))
		equal(t, "verdict", v, model.Verdict{Changed: true, Documents: 1, Ahead: true})
		a.expect(before.with(holding("a", "lagging: two", "set: two")))
	})
}

func TestThePastIsReadOnlyForADifference(t *testing.T) {
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		a.advance(false, holding("a", "p: two"))
		a.advance(false, holding("a", "p: three"))
		read := func() []bool { return []bool{len(a.earlier[0].reads) > 0, len(a.earlier[1].reads) > 0} }
		equal(t, "verdict", a.snapshot(a.state(t, "a", "p: three")), model.Verdict{Documents: 1})
		equal(t, "read without a difference", read(), []bool{false, false})
		a.snapshot(a.state(t, "a", "p: two"))
		equal(t, "read for a value of the later commit", read(), []bool{false, true})
	})
}

func TestADivergenceComesBeforeThePast(t *testing.T) {
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		tip := a.advance(false, holding("a", "p: ${HOST}"))
		says(t, a.snapshot(a.state(t, "a", "p: one")), "diverged configmap shop/a: app/a.yaml:6: data.p holds the token ${HOST}")
		a.expect(tip)
	})
}

func TestAnUnappliedGenerationIsKept(t *testing.T) {
	generating := func(value string) files {
		return files{"app/kustomization.yaml": "configMapGenerator:\n- name: a\n  literals:\n  - p=" + value + "\n"}
	}
	a := openApplied(t, appliers()[0], "app", generating("one"))
	name := slices.Collect(maps.Keys((&world{repository: a.repository}).build("app")))[0].Name
	a.past = snapshot.Past{Complete: true, Commits: []workspace.Files{open(t, "app", a.files()).dir}}
	a.push(generating("two"))
	equal(t, "verdict", a.snapshot(a.state(t, name, "p: one")), model.Verdict{Documents: 1, Ahead: true, Outstanding: true})
	a.expect(generating("two"))
}

func TestOnlyAnAppliedDocumentIsAbsent(t *testing.T) {
	withEachApplier(t, holding("a", "p: one").with(holding("back", "p: one")), func(t *testing.T, a *applied) {
		equal(t, "all applied", a.snapshot(), model.Verdict{Documents: 2, Absent: configMaps("a", "back")})
		a.past.Inventory = map[object.ID]bool{idOf("ConfigMap", "a"): true}
		equal(t, "one left out by the applier", a.snapshot(), model.Verdict{Documents: 2, Absent: configMaps("a")})

		a.advance(false, nil, "app/back.yaml")
		a.advance(false, holding("back", "p: one").with(holding("new", "p: one")))
		want := model.Verdict{Documents: 3, Absent: configMaps("a"), Unproven: configMaps("back", "new"), Ahead: true}
		for _, id := range configMaps("back", "new") {
			a.past.Inventory[id] = true // Argo CD lists what it has only compared
		}
		equal(t, "by the commits", a.snapshot(), want)
		a.advance(true, holding("a", "p: two"))
		equal(t, "after an edit", a.snapshot(), want)
		a.advance(false, holding("a", "p: three"))
		want.Unproven = configMaps("a", "back", "new")
		equal(t, "after somebody's change", a.snapshot(), want)
		a.past = snapshot.Past{Inventory: map[object.ID]bool{idOf("ConfigMap", "a"): true}}
		equal(t, "by the inventory", a.snapshot(), want)
		a.past, want.Absent = snapshot.Past{}, nil
		equal(t, "with nothing known", a.snapshot(), want)
	})
}

func TestWhatTheApplierSkipsIsNeitherAbsentNorAhead(t *testing.T) {
	marks := map[object.Tool][]string{
		fluxtool.Tool: {"annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}", "labels: {kustomize.toolkit.fluxcd.io/ssa: ignore}"},
		argotool.Tool: {"annotations: {argocd.argoproj.io/hook: PreSync}", "annotations: {argocd.argoproj.io/hook: Skip}", "annotations: {helm.sh/hook: pre-install}"},
	}
	for _, by := range appliers() {
		for _, mark := range marks[by.Tool] {
			doc := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, " + mark + "}}\n"
			a := openApplied(t, by, "app", files{"app/a.yaml": doc})
			equal(t, mark+", absent", a.snapshot(), model.Verdict{Documents: 1})
			equal(t, mark+", live", a.snapshot(live(t, "%s", doc)), model.Verdict{Documents: 1})
		}
	}
}

func TestARestartIsCommittedAndOutlastsAnOlderApply(t *testing.T) {
	const (
		web = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: %d\n  template:\n" +
			"    metadata:\n      labels:\n        app: web\n%s"
		restart = "      annotations:\n        kubectl.kubernetes.io/restartedAt: noon\n"
		applies = "{manager: kustomize-controller, operation: Apply, apiVersion: apps/v1, fieldsV1: " +
			"{'f:spec': {'f:replicas': {}, 'f:template': {'f:metadata': {'f:labels': {'f:app': {}}}}}}}"
		rolls = ", {manager: kubectl-rollout, operation: Update, apiVersion: apps/v1, fieldsV1: " +
			"{'f:spec': {'f:template': {'f:metadata': {'f:annotations': {'f:kubectl.kubernetes.io/restartedAt': {}}}}}}}"
	)
	flux := appliers()[0]
	state := func(annotations, managers string) *object.Object {
		metadata := "  name: web\n  " + flux.stamp("shop", "web") + "\n  managedFields: [" + managers + "]\n"
		return live(t, strings.Replace(web, "  name: web\n", metadata, 1), 1, annotations)
	}
	file := func(replicas int, annotations string) files {
		return files{"app/web.yaml": fmt.Sprintf(web, replicas, annotations)}
	}
	plain, restarted := state("", applies), state(restart, applies+rolls)
	listed := func(a *applied, o *object.Object) model.Verdict {
		return a.Snapshots([]snapshot.Snapshot{snapshotOf("Deployment", o)}, false, &a.past)[0]
	}
	kept := model.Verdict{Documents: 1, Ahead: true, Outstanding: true}

	inBothLayouts(t, file(1, ""), func(t *testing.T, _ *repository, before files) {
		watched := openApplied(t, flux, "app", before)
		edit, _ := watched.config.Rules.Edit(plain, restarted)
		equal(t, "writer", edit.Trace.Writer, object.ByPerson)
		watched.advance(true, nil)
		says(t, watched.writeEdit(edit))
		watched.expect(before.with(file(1, restart)))
		equal(t, "once the older commit was applied again", listed(watched, plain), kept)
		watched.expect(before.with(file(1, restart)))

		unwatched := openApplied(t, flux, "app", before)
		unwatched.advance(false, file(2, ""))
		says(t, listed(unwatched, restarted))
		unwatched.expect(before.with(file(2, restart)))
	})
}

func TestACreationDoesNotBringBackADocumentThatWasApplied(t *testing.T) {
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		want, created := a.files(), a.state(t, "b", "!p: one")
		v := a.Write(model.Write{Edit: &object.Edit{ID: created.ID, After: created}, IfMissing: model.MissingWasRemoved}, nil)
		if len(v.Refused) != 1 || v.Changed {
			t.Errorf("the verdict is %+v, want a refusal", v)
		}
		a.expect(want)
	})
}

func TestAnEditThatIsNoLongerLiveYieldsToSomebodyElsesValue(t *testing.T) {
	field := object.Path{{Key: "data"}, {Key: "p"}}
	for name, c := range map[string]struct {
		write model.Write
		want  model.Verdict
		value string
	}{
		"replaced":    {model.Write{Replaced: []object.Path{field}}, model.Verdict{}, "two"},
		"overwritten": {model.Write{Overwritten: []object.Path{field}}, model.Verdict{Conflict: true}, "two"},
		"uncontested": {model.Write{Overwritten: []object.Path{field}, Uncontested: true}, model.Verdict{Changed: true}, "three"},
	} {
		t.Run(name, func(t *testing.T) {
			withEachApplier(t, holding("a", "p: two"), func(t *testing.T, a *applied) {
				want := a.files().with(holding("a", "p: "+c.value))
				before, after := a.state(t, "a", "p: one"), a.state(t, "a", "!p: three")
				w := c.write
				w.Edit = &object.Edit{ID: after.ID, Before: before, After: after}
				if c.want.Conflict {
					c.want.Theirs = a.Compare(w).Theirs
				}
				equal(t, "verdict", a.Write(w, nil), c.want)
				a.expect(want)
			})
		})
	}
}

func TestAnApprovalReplacesOnlyWhatWasFoundInGit(t *testing.T) {
	withEachApplier(t, holding("a", "p: two", "q: one"), func(t *testing.T, a *applied) {
		before, after := a.state(t, "a", "p: one", "q: one"), a.state(t, "a", "!p: mine", "q: one")
		w := model.Write{Edit: &object.Edit{ID: after.ID, Before: before, After: after}, Approved: true}
		w.Theirs = a.Compare(w).Theirs

		var v model.Verdict
		for _, value := range []string{"p: one", "p: three"} {
			a.advance(false, holding("a", value, "q: one"))
			if v = a.Write(w, nil); !v.Conflict || v.Changed {
				t.Fatalf("with %s the verdict is %+v, want a conflict", value, v)
			}
		}

		w.Theirs = v.Theirs
		a.advance(false, holding("a", "p: three", "q: two"))
		want := a.files().with(holding("a", "p: mine", "q: two"))
		a.Write(w, nil)
		a.expect(want)
	})
}

func TestAnApprovedDeletionRemovesOnlyTheDocumentThatWasFound(t *testing.T) {
	withEachApplier(t, holding("a", "p: one").with(holding("b", "p: one")), func(t *testing.T, a *applied) {
		w := model.Write{Edit: &object.Edit{ID: a.state(t, "a", "p: one").ID}, Approved: true}
		w.Theirs = a.Compare(w).Theirs
		a.advance(false, holding("a", "p: two"))
		v := a.Write(w, nil)
		equal(t, "conflict", v.Conflict && !v.Changed, true)
		w.Theirs = v.Theirs
		equal(t, "verdict", a.Write(w, nil), model.Verdict{Changed: true})
	})
}

func TestAnEditOfARemovedDocumentIsFoundToBeRefused(t *testing.T) {
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		before, after := a.state(t, "b", "p: one"), a.state(t, "b", "!p: two")
		w := model.Write{Edit: &object.Edit{ID: after.ID, Before: before, After: after}}
		equal(t, "refusal", []model.Problem{*a.Compare(w).Removed}, a.Write(w, nil).Refused)
	})
}
