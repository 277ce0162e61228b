package object_test

import (
	"testing"

	"backflow.dev/backflow/internal/object"
)

// FuzzSchema checks that whatever passes for a schema can clean an object.
func FuzzSchema(f *testing.F) {
	f.Add(`{"properties":{"spec":{"$ref":"#/components/schemas/a.Thing"},"list":{"items":{"allOf":[{"$ref":"b"}]}}}}`)
	f.Add(`{"properties":{"list":{"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["k"],"items":{"properties":{"k":{"default":1}}}}}}`)
	rules := rules(f, object.Ignore{})
	f.Fuzz(func(t *testing.T, definition string) {
		schema, err := object.SchemaFromOpenAPI([]byte(`{"components":{"schemas":{"a.Thing":{"properties":{"spec":`+definition+
			`},"x-kubernetes-group-version-kind":[{"group":"","version":"v1","kind":"Thing"}]}}}}`), "", "v1", "Thing")
		if err != nil {
			return
		}
		o, err := object.Decode(&object.Type{Version: "v1", Kind: "Thing", Schema: schema},
			[]byte(`{"metadata":{"name":"a"},"spec":{"spec":{"k":"1"},"list":[{"k":1},{},null,[]]}}`))
		check(t, err)
		if id, _ := object.Identify(rules.Document(o)); id != o.ID {
			t.Errorf("the document of %v is that of %v", o.ID, id)
		}
	})
}
