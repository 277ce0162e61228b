package object_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

// FuzzSchema checks that whatever passes for a schema can clean an object.
func FuzzSchema(f *testing.F) {
	f.Add(`{"properties":{"spec":{"$ref":"#/components/schemas/a.Thing"},"list":{"items":{"allOf":[{"$ref":"b"}]}}}}`)
	f.Add(`{"properties":{"list":{"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["k"],"items":{"properties":{"k":{"default":1}}}}}}`)
	rules := rules(f, object.Ignore{})
	f.Fuzz(func(t *testing.T, definition string) {
		published, _ := object.SchemaFromOpenAPI([]byte(`{"components":{"schemas":{"a.Thing":{"properties":{"spec":`+definition+
			`},"x-kubernetes-group-version-kind":[{"group":"","version":"v1","kind":"Thing"}]}}}}`), "", "v1", "Thing")
		defined, _ := object.SchemaFromCRD([]byte(`{"spec":{"versions":[{"name":"v1","schema":{"openAPIV3Schema":`+definition+
			`},"subresources":{"scale":{"specReplicasPath":".spec.replicas"}}}]}}`), "v1")
		for _, schema := range []*object.Schema{published, defined} {
			o, err := object.Decode(&object.Type{Version: "v1", Kind: "Thing", Schema: schema},
				[]byte(`{"metadata":{"name":"a"},"spec":{"spec":{"k":"1"},"list":[{"k":1},{},null,[]]}}`))
			check(t, err)
			if id, _ := object.Identify(rules.Document(o)); id != o.ID {
				t.Errorf("the document of %v is that of %v", o.ID, id)
			}
		}
	})
}

// FuzzPage checks that only a whole list passes for one.
func FuzzPage(f *testing.F) {
	f.Add(`{"kind":"List","metadata":{"continue":"a"},"items":[{"metadata":{"name":"a"}}, {"metadata":{"name":"b"}}]}`)
	f.Add(`{"metadata":{},"items":{}}`)
	f.Add(`{"metadata":null}`)
	f.Fuzz(func(t *testing.T, answer string) {
		page, err := object.NewDecoder(&object.Type{}).Page([]byte(answer))
		if err != nil || strings.Contains(answer, `\u`) { // no server escapes the letters of a key
			return
		}
		var list map[string]json.RawMessage
		check(t, json.Unmarshal([]byte(answer), &list))
		var items []json.RawMessage
		if list["items"] != nil {
			check(t, json.Unmarshal(list["items"], &items))
		}
		if len(items) != len(page.Objects) || !bytes.HasPrefix(list["metadata"], []byte("{")) {
			t.Errorf("it was read as a list of %d", len(page.Objects))
		}
	})
}
