package folder_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const undocumented = ": the folder has no document for it, because a commit removed that or it is applied from elsewhere"

func (a *applied) edit(before, after *object.Object) model.Verdict {
	edit, changed := a.config.Rules.Edit(before, after)
	equal(a.t, "an edit", changed, true)
	return a.writeEdit(edit)
}

func TestWhatHasItsManifestElsewhereGetsNoDocument(t *testing.T) {
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		before := a.files()
		a.config.HeldElsewhere = func(id object.ID) bool { return id.Name == "held" }
		a.Reconfigure(a.config)
		const marked = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {p: one}}"
		others := []*object.Object{a.state(t, "held", "!p: one"), live(t, marked, "chart", "meta.helm.sh/release-name: shop")}
		for _, by := range appliers() {
			others = append(others, by.stateOf(t, "other", "rival-"+by.manager, "p: one"))
			if by.Tool != a.Tool {
				others = append(others, by.state(t, "namesake", "p: one"))
			}
		}
		if a.Tool == argotool.Tool {
			others = append(others, live(t, marked, "hook", "argocd.argoproj.io/hook: PreSync"))
		}
		for _, o := range others {
			want := model.Verdict{Elsewhere: true}
			if o.ID.Name != "held" && o.ID.Name != "hook" {
				want.Unmirrored, want.Keeper = true, o.Keeper()
			}
			equal(t, "its keeper's write of "+o.ID.Name, a.writeEdit(object.Edit{ID: o.ID, After: o, Manager: "helm"}), model.Verdict{Elsewhere: true})
			equal(t, "creation of "+o.ID.Name, a.writeEdit(object.Edit{ID: o.ID, After: o}), want)
			equal(t, "edit of "+o.ID.Name, a.writeEdit(object.Edit{ID: o.ID, Before: configMap(t, o.ID.Name, "old"), After: o}), want)
		}
		v := a.snapshot(append(others, a.state(t, "a", "p: one"), a.state(t, "beside", "p: one"))...)
		equal(t, "snapshot", v, model.Verdict{Documents: 1})
		a.expect(before)
	})
}

func TestAPersonsObjectGetsADocumentEvenIfStamped(t *testing.T) {
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		copyOf := func(name string) *object.Object {
			return live(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {value: one}}", name, a.stamp("shop", name))
		}
		objects := []*object.Object{a.state(t, "a", "p: one"), copyOf("listed")}
		equal(t, "snapshot", a.snapshot(objects...), model.Verdict{Changed: true, Documents: 1, Added: 1, Ahead: true})
		a.commit()
		equal(t, "until it is adopted", a.snapshot(objects...), model.Verdict{Documents: 2, Ahead: true})
		equal(t, "creation", a.edit(nil, copyOf("seen")), model.Verdict{Changed: true, Added: 1})
		equal(t, "what the applier brought back, and a person wants", a.add(a.state(t, "wanted", "value: one")), model.Verdict{Changed: true, Added: 1})
		a.commit()
		for _, name := range []string{"listed", "seen", "wanted"} {
			equal(t, name, a.files()["app/shop/configmaps/"+name+".yaml"], created(name, "one"))
		}
	})
}

func TestARemovedDocumentStaysRemoved(t *testing.T) {
	manifests := holding("a", "p: one").with(holding("adopted", "p: one")).with(holding("fresh", "p: one"))
	withEachApplier(t, manifests, func(t *testing.T, a *applied) {
		tip := a.advance(false, nil, "app/adopted.yaml", "app/fresh.yaml")
		adopted, fresh := a.state(t, "adopted", "p: one", "!q: two"), a.state(t, "fresh", "!p: two")
		says(t, a.edit(a.state(t, "adopted", "p: one"), adopted), "refused configmap shop/adopted"+undocumented)
		says(t, a.edit(a.state(t, "fresh", "!p: one"), fresh), "refused configmap shop/fresh"+undocumented)
		says(t, a.writeEdit(a.config.Rules.Entry(a.state(t, "adopted", "p: one"), adopted)), "refused configmap shop/adopted"+undocumented)

		objects, want := []*object.Object{a.state(t, "a", "p: one"), adopted, fresh}, model.Verdict{Documents: 1, Outstanding: true, Unproven: configMaps("adopted")}
		equal(t, "snapshot", a.snapshot(objects...), want)
		a.past.Prunes, a.past.Inventory, want.Ahead = true, map[object.ID]bool{adopted.ID: true}, true
		equal(t, "snapshot with a prune to come", a.snapshot(objects...), want)
		a.past.Inventory, a.past.PrunesStrays = nil, true
		equal(t, "snapshot with the prune of a stray to come", a.snapshot(objects...), want)
		a.past.Current = true
		equal(t, "snapshot once applied", a.snapshot(objects[:2]...), model.Verdict{Documents: 1})
		a.expect(tip)
	})
}

func TestADeletedObjectGetsItsDocumentBackOnlyFromAPerson(t *testing.T) {
	manifests := holding("a", "p: one").with(holding("theirs", "value: one")).with(holding("mine", "value: one"))
	withEachApplier(t, manifests, func(t *testing.T, a *applied) {
		a.advance(true, nil, "app/theirs.yaml", "app/mine.yaml")
		v := a.snapshot(a.state(t, "a", "p: one"), a.state(t, "theirs", "value: one"), a.state(t, "mine", "!value: one"))
		equal(t, "verdict", v, model.Verdict{Changed: true, Documents: 1, Added: 1, Ahead: true})
		equal(t, "held", []bool{a.Holds(idOf("ConfigMap", "theirs")), a.Holds(idOf("ConfigMap", "mine"))}, []bool{false, true})
	})
}

func TestASecretFromElsewhereIsNoRefusal(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: %s, managedFields: [{manager: %s}]}, data: {key: b2xk}}"
	withEachApplier(t, holding("a", "p: one"), func(t *testing.T, a *applied) {
		v := a.snapshot(live(t, secret, "theirs", a.manager), live(t, secret, "mine", "kubectl-create"))
		says(t, v, "refused secret shop/mine: a Secret's values are never written in the clear")
	})
}

func TestAGenerationThatAPersonMakesWaits(t *testing.T) {
	generating := func(value string) files {
		return files{"app/kustomization.yaml": "configMapGenerator:\n- name: a\n  literals:\n  - p=" + value + "\n"}
	}
	for _, by := range appliers() {
		a := openApplied(t, by, "app", generating("two"))
		name := slices.Collect(maps.Keys((&world{repository: a.repository}).build("app")))[0].Name
		a.push(generating("one"))
		says(t, a.edit(nil, a.state(t, "a-5f8h2k9m4t", "!p: one")))

		e, _ := a.config.Rules.Edit(nil, a.state(t, name, "!p: two"))
		var v model.Verdict
		for range 2 { // as after a push that failed
			v = a.writeEdit(e)
			equal(t, "conflict", v.Conflict, true)
			a.expect(generating("one"))
		}
		says(t, a.Write(model.Write{Edit: &e, Approved: true, Theirs: v.Theirs}, nil))
		a.expect(generating("two"))
	}
}

func TestASwitchToAnotherGenerationIsRefused(t *testing.T) {
	const (
		old  = "a-5f8h2k9m4t"
		user = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: " +
			"[{name: web, image: %s, envFrom: [{configMapRef: {name: %s}}]}]}}}}"
	)
	for _, by := range appliers() {
		a := openApplied(t, by, "app", files{
			"app/kustomization.yaml": "resources: [web.yaml]\nconfigMapGenerator:\n- name: a\n  literals:\n  - p=one\n",
			"app/web.yaml":           fmt.Sprintf(user, "web", "a") + "\n",
		})
		named := a.RenderedID(idOf("ConfigMap", old)).Name
		says(t, a.edit(live(t, user, "web", old), live(t, user, "web", named)))

		e, _ := a.config.Rules.Edit(live(t, user, "web", named), live(t, user, "web", old))
		says(t, a.writeEdit(e), "refused deployment shop/web: it switches to "+old)
		equal(t, "in Git", a.Compare(model.Write{Edit: &e}).InGit, false)

		v := a.edit(live(t, user, "web", named), live(t, user, "older", old))
		says(t, v, "refused deployment shop/web: it switches to "+old)
		equal(t, "beside another field", v.Changed, false)

		v = a.edit(live(t, user, "web", old), live(t, user, "next", old))
		says(t, v)
		equal(t, "beside a reference that lags", v.Changed, true)
	}
}
