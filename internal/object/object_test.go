package object_test

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"backflow.dev/backflow/internal/object"
)

func TestDecode(t *testing.T) {
	typ := &object.Type{Group: "apps", Version: "v1", Kind: "Deployment", Resource: "deployments", Namespaced: true}
	raw := []byte(` {"status": {"replicas": 1}, "metadata": {"name": "web", "namespace": "shop", "uid": "u", "resourceVersion": "7",
		"labels": {"a": "\u003c"}, "deletionTimestamp": "2026-01-01T00:00:00Z"}, "spec": {"n": 9007199254740993}} `)
	got, err := object.Decode(typ, raw)
	check(t, err)
	clear(raw)
	want := &object.Object{
		ID:   object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"},
		Type: typ, UID: "u", ResourceVersion: "7", Labels: map[string]string{"a": "<"}, Deleting: true,
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(object.Object{})); diff != "" {
		t.Error(diff)
	}
	if want.Size() <= 0 || got.Size() <= want.Size() || got.ID.String() != "deployment shop/web" {
		t.Errorf("sizes %d and %d of %s", want.Size(), got.Size(), got.ID)
	}
	wantFields(t, "document", parse(t, `{apiVersion: apps/v1, kind: Deployment,
  metadata: {name: web, namespace: shop, labels: {a: <}}, spec: {"n": 9007199254740993}}`), rules(t, object.Ignore{}).Document(got))

	for _, bad := range []string{``, `[]`, `{"metadata":{}}`, `{"metadata":{"name":"a"}`} {
		if _, err := object.Decode(typ, []byte(bad)); err == nil {
			t.Errorf("Decode(%q) succeeds", bad)
		}
	}
}

// FuzzDecode holds the package's own JSON reader to that of Kubernetes.
func FuzzDecode(f *testing.F) {
	f.Add(`{"a\\":["\"\\",{"]":"},"},[],1.5e3,-0,true]}`)
	f.Add(`"\ud83d\ude00"`)
	typ, rules := &object.Type{Version: "v1", Kind: "Thing"}, rules(f, object.Ignore{})
	f.Fuzz(func(t *testing.T, value string) {
		o, err := object.Decode(typ, []byte(`{"metadata":{"name":"a","managedFields":`+value+`},"spec":[`+value+`]}`))
		var want any
		if !json.Valid([]byte(value)) || !utf8.ValidString(value) || utiljson.Unmarshal([]byte(value), &want) != nil {
			return
		}
		check(t, err)
		// A second opinion on the same reading, from bytes in their plainest form.
		plain, err := object.Decode(typ, []byte(`{"metadata":{"name":"a","managedFields":`+value+`},"spec":`+string(encode(t, []any{want}))+`}`))
		check(t, err)
		wantFields(t, "document", rules.Document(plain), rules.Document(o))
		if s, ok := want.(string); ok && !object.Equal(rules.Document(o)["spec"], []any{s}) {
			t.Errorf("spec = %q, want %q", rules.Document(o)["spec"], s)
		}
	})
}

func TestIdentify(t *testing.T) {
	for text, want := range map[string]object.ID{
		`{apiVersion: apps/v1, kind: A, metadata: {name: a, namespace: b}}`: {Group: "apps", Kind: "A", Namespace: "b", Name: "a"},
		`{apiVersion: v1, kind: A, metadata: {name: a}}`:                    {Kind: "A", Name: "a"},
		`{apiVersion: v1, kind: A, metadata: a}`:                            {},
		`{kind: A, metadata: {name: a}}`:                                    {},
		`{apiVersion: v1, metadata: {name: a}}`:                             {},
	} {
		if got, ok := object.Identify(parse(t, text)); got != want || ok != (want != object.ID{}) {
			t.Errorf("Identify(%s) = %v, %t", text, got, ok)
		}
	}
}

func TestEqual(t *testing.T) {
	for _, test := range []struct {
		a, b any
		want bool
	}{
		{[]any{int64(1)}, []any{1.0}, true},
		{int64(9007199254740993), float64(9007199254740992), false},
		{"1", int64(1), false},
		{object.Fields{"a": nil}, object.Fields{"b": nil}, false},
		{nil, object.Fields{}, false},
		{[]any{}, object.Fields{}, false},
	} {
		if object.Equal(test.a, test.b) != test.want || object.Equal(test.b, test.a) != test.want {
			t.Errorf("Equal(%#v, %#v) is not %t", test.a, test.b, test.want)
		}
	}
}

func TestDiffAndResolve(t *testing.T) {
	from := parse(t, deployment)
	to := parse(t, edited(deployment, "0.25", "250m", "2048Mi", "1e999999999", "protocol: TCP", "name: http"))
	changes := object.Diff(typeOf(t, "apps/v1", "Deployment"), from, to)
	want := []string{
		`add ` + web + `.ports[containerPort=80].name "http"`,
		`remove ` + web + `.ports[containerPort=80].protocol "TCP"`,
		`set ` + web + `.resources.limits.memory "2048Mi" "1e999999999"`,
	}
	if diff := cmp.Diff(want, describe(t, changes)); diff != "" {
		t.Fatal(diff)
	}
	port := []any{"spec", "template", "spec", "containers", 0, "ports", 0}
	if got, ok := changes[0].Path.Resolve(from); ok || !cmp.Equal(got, port) {
		t.Errorf("Resolve of a missing field = %v, %t", got, ok)
	}
	if got, ok := changes[0].Path.Resolve(to); !ok || !cmp.Equal(got, append(port, "name")) {
		t.Errorf("Resolve = %v, %t", got, ok)
	}
	if changes := object.Diff(nil, from, to); len(changes) != 1 || changes[0].Path.String() != "spec.template.spec.containers" {
		t.Errorf("without a type: %v", describe(t, changes))
	}
}

func TestSchemaErrors(t *testing.T) {
	for _, doc := range []string{`{`, `{}`, `{"components":{"schemas":{"a":null}}}`} {
		if _, err := object.SchemaFromOpenAPI([]byte(doc), "apps", "v1", "Deployment"); err == nil {
			t.Errorf("SchemaFromOpenAPI(%s) succeeds", doc)
		}
		if _, err := object.SchemaFromCRD([]byte(doc), "v1"); err == nil {
			t.Errorf("SchemaFromCRD(%s) succeeds", doc)
		}
	}
}
