package object_test

import (
	"strconv"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

func TestWhichObjectsAreMirrored(t *testing.T) {
	rules := rules(t, object.Ignore{Objects: []string{"tmp-*", "ConfigMap/cache", "configmaps/shop/lock-?", "deploy/*/canary"}})
	for manifest, want := range map[string]bool{
		`kind: ConfigMap, metadata: {name: a}`:                                                                    true,
		`kind: ConfigMap, metadata: {name: kube-root-ca.crt}`:                                                     false,
		`kind: ConfigMap, metadata: {name: a, ownerReferences: [{controller: true}]}`:                             false,
		`kind: ConfigMap, metadata: {name: a, ownerReferences: [{controller: false}]}`:                            true,
		`kind: ConfigMap, metadata: {name: a, annotations: {backflow.dev/ignore: "true"}}`:                        false,
		`kind: ConfigMap, metadata: {name: a, annotations: {backflow.dev/ignore: "no"}}`:                          true,
		`kind: ConfigMap, metadata: {name: tmp-1}`:                                                                false,
		`kind: ConfigMap, metadata: {name: cache}`:                                                                false,
		`kind: Service, metadata: {name: cache}`:                                                                  true,
		`kind: ConfigMap, metadata: {name: lock-1, namespace: shop}`:                                              false,
		`kind: ConfigMap, metadata: {name: lock-1, namespace: billing}`:                                           true,
		`kind: ConfigMap, metadata: {name: canary, namespace: shop}`:                                              true,
		`kind: ServiceAccount, metadata: {name: default}`:                                                         false,
		`kind: Service, metadata: {name: kubernetes, namespace: default}`:                                         false,
		`kind: Secret, metadata: {name: a}, type: kubernetes.io/service-account-token`:                            false,
		`kind: Secret, metadata: {name: a}, type: helm.sh/release.v1`:                                             false,
		`kind: Secret, metadata: {name: a}, type: kubernetes.io/tls`:                                              true,
		`kind: Endpoints, metadata: {name: a}`:                                                                    true,
		`kind: Endpoints, metadata: {name: a, labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}`: false,
	} {
		doc := parse(t, "{apiVersion: v1, "+manifest+"}")
		id, _ := object.Identify(doc)
		r := &remote{t: t, typ: typeOf(t, "v1", id.Kind)}
		if mirrors, covers := rules.Mirrors(r.decode(encode(t, doc))), rules.Covers(r.typ, id, doc); mirrors != want || covers != want {
			t.Errorf("%s: Mirrors = %t, Covers = %t, want %t", manifest, mirrors, covers, want)
		}
		if mirrors := rules.Mirrors(r.decode(encode(t, doc)).Pared()); mirrors != want {
			t.Errorf("%s: once pared, Mirrors = %t", manifest, mirrors)
		}
	}
}

func TestObjectsOfIgnoredManagersAreNotMirrored(t *testing.T) {
	rules := rules(t, object.Ignore{Managers: []string{"bot"}})
	for manager, want := range map[string]bool{"bot": false, "kube-controller-manager": false, "alice": true} {
		r := place(t, parse(t, `{apiVersion: v1, kind: Endpoints, metadata: {name: a}, subsets: [{addresses: [{ip: 192.0.2.1}]}]}`))
		if got := rules.Mirrors(r.create(manager, r.manifest)); got != want {
			t.Errorf("created by %s: Mirrors = %t", manager, got)
		}
	}
}

func TestDocumentOutlivesAnIgnoredManagerTakingEveryField(t *testing.T) {
	h := follow(t, object.Ignore{Managers: []string{"bot"}}, configMap, (*remote).apply)
	h.quiet(h.patch("bot", `{data: {a: x, b: x}}`))
	next := h.patch("bob", `{data: {a: z}}`)
	edit, ok := h.rules.Edit(h.last, next)
	if !ok || edit.Manager != "bob" {
		t.Fatalf("Edit = %+v, %t", edit, ok)
	}
	wantMerge(t, h.rules, h.doc, edit.Before, edit.After, `set data.a "0.25" "z"`)
}

func TestBadIgnoreEntriesAreNamed(t *testing.T) {
	ignore := object.Ignore{
		Managers: []string{" "},
		Fields: []string{"", ".", "spec.", "spec..replicas", "spec[", "spec[]", "spec[name]", `data["a]`, "spec[0]image", "Deployment:",
			"spec/replicas", "/spec//replicas", "/metadata/annotations/a.b/c", "spec replicas", "{.spec}"},
		Objects: []string{"", "a/", "/a", "a/b/c/d", "configmap a"},
	}
	_, err := object.NewRules(ignore)
	if err == nil {
		t.Fatal("no error")
	}
	for list, entries := range map[string][]string{"managers": ignore.Managers, "fields": ignore.Fields, "objects": ignore.Objects} {
		for _, entry := range entries {
			if !strings.Contains(err.Error(), "ignore."+list+" entry "+strconv.Quote(entry)) {
				t.Errorf("the error does not name %s entry %q", list, entry)
			}
		}
	}
}

func FuzzNewRules(f *testing.F) {
	f.Add(`Deployment:spec.containers[name="a",x=*].image`)
	f.Add("/a/~1b")
	f.Fuzz(func(t *testing.T, entry string) {
		list := []string{entry}
		r, err := object.NewRules(object.Ignore{Managers: list, Fields: list, Objects: list})
		if (r == nil) == (err == nil) || err != nil && !strings.Contains(err.Error(), strconv.Quote(entry)) {
			t.Errorf("NewRules = %v, %v", r, err)
		}
	})
}

func TestRulesShareTheBuiltInOnesAndNothingElse(t *testing.T) {
	if allocations := testing.AllocsPerRun(1, func() { _, _ = object.NewRules(object.Ignore{}) }); allocations > 10 {
		t.Errorf("rules that add nothing take %v allocations", allocations)
	}
	o, err := object.Decode(&object.Type{Version: "v1", Kind: "ConfigMap"}, []byte(`{"metadata": {"name": "a"}, "data": {"x": "1", "y": "2"}}`))
	if err != nil {
		t.Fatal(err)
	}
	withoutX, _ := object.NewRules(object.Ignore{Fields: []string{"data.x"}})
	_, _ = object.NewRules(object.Ignore{Fields: []string{"data.y"}})
	if got := withoutX.Document(o)["data"]; !object.Equal(got, object.Fields{"y": "2"}) {
		t.Errorf("with data.x ignored, and data.y in other rules, the data is %v", got)
	}
}
