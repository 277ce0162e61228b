package folder_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/patch"
)

// keylessList is a document with a %s for a list's items, and an item with a %d to tell it apart.
type keylessList struct {
	document, item string
	at             []any
}

func keylessLists() []keylessList {
	const pod = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {"
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: web}, rules: [%s]}"
	const ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {ingressClassName: edge, rules: [%s]}}"
	const widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: web}, spec: {routes: [%s]}}"
	return []keylessList{
		{pod + "containers: [{name: a}, {name: web, args: [%s]}]}}}}", "--flag-%d", []any{"spec", "template", "spec", "containers", 1, "args"}},
		{pod + "containers: [{name: web}], tolerations: [%s]}}}}", "{key: pool-%d, operator: Exists}", []any{"spec", "template", "spec", "tolerations"}},
		{role, "{apiGroups: [apps], resources: [kind-%d], verbs: [get]}", []any{"rules"}},
		{ingress, "{host: shop-%d.example}", []any{"spec", "rules"}},
		{widget, "{to: {port: %d}}", []any{"spec", "routes"}},
		{widget, "[a, %d]", []any{"spec", "routes"}},
	}
}

func (l keylessList) with(items []int) string {
	var texts []string
	for _, n := range items {
		texts = append(texts, fmt.Sprintf(l.item, n))
	}
	return fmt.Sprintf(l.document, strings.Join(texts, ", "))
}

// rendered returns the items of the list in the overlay, once the base has others.
func (l keylessList) rendered(w *world, base []int) (items []any) {
	later := &world{repository: open(w.t, "unused", w.files().with(files{"base/web.yaml": l.with(base)}))}
	return l.items(later.build("prod")[w.order[0]])
}

func (l keylessList) items(fields object.Fields) (items []any) {
	patch.Updated(fields, l.at, func(list any) any { items = object.AsList(list); return list })
	return items
}

func TestNoEditOfAListWithoutKeysHidesTheBasesOtherItems(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, base := oneOf(t, "list", keylessLists()...), []int{1, 2, 3}
		start := files{"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": l.with(base), "prod/kustomization.yaml": "resources:\n- ../base\n"}
		w := newWorld(t, start)
		put := func(items []int) {
			before := w.files()
			v := w.put(w.order[0], parse(t, l.with(items)))
			t.Logf("%v\n%s", items, before.diff(t, w.files()))
			says(t, v)
			w.rendersLive()
		}
		for range 2 {
			items := rapid.SliceOfN(rapid.IntRange(1, 5), 0, 4).Draw(t, "items")
			put(items)
			gained := l.items(parse(t, l.with([]int{9})))[0]
			if got := l.rendered(w, []int{1, 2, 3, 9}); len(got) != len(items)+1 || !slices.ContainsFunc(got, func(item any) bool { return object.Equal(item, gained) }) {
				t.Fatalf("with one more item in the base, the list is %v", got)
			}
		}
		put(base)
		w.expect(start)
	})
}

func TestAnItemThatTheBaseMovesFailsTheBuild(t *testing.T) {
	l := keylessLists()[0]
	for _, c := range []struct{ base, edited, later []int }{
		{[]int{1, 2}, []int{1, 3}, []int{9, 1, 2}},
		{[]int{1, 2}, []int{1}, []int{9, 1, 2}},
		{[]int{1, 2}, []int{1, 3, 2}, []int{9, 1, 2}},
		{[]int{1, 0, 2, 0}, []int{1, 0, 2, 3}, []int{8, 9, 1, 0, 2, 0}},
	} {
		w := newWorld(t, files{"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": l.with(c.base), "prod/kustomization.yaml": "resources:\n- ../base\n"})
		says(t, w.put(w.order[0], parse(t, l.with(c.edited))))
		w.push(files{"base/web.yaml": l.with(c.later)})
		if got := problems(w.run("edit Deployment/web\nspec: {replicas: 2}")); len(got) != 1 || !strings.Contains(got[0], "/containers/1/args/") {
			t.Errorf("%v gave %q", c, got)
		}
	}
}
