package render_test

import (
	"strings"
	"testing"

	"backflow.dev/backflow/internal/render"
)

func TestSchemasThatLoopAreRefused(t *testing.T) {
	const (
		crds    = "resources: [a.yaml]\ncrds: [s.json]"
		openAPI = "resources: [a.yaml]\nopenapi: {path: s.json}\npatches: [{path: a.yaml}]"
		kind    = `"T": {"Schema": {"properties": {"kind": {}, "apiVersion": {}, "metadata": {}, "a": {"$ref": "A"}, "b": {"$ref": "A"}}}}`
		known   = `"T": {"properties": {"data": {"$ref": "#/definitions/A"}},
			"x-kubernetes-group-version-kind": [{"group": "", "kind": "ConfigMap", "version": "v1"}]}`
	)
	for _, c := range []struct{ kustomization, schema, want string }{
		{crds, `{` + kind + `, "A": {"Schema": {"properties": {"next": {"$ref": "A"}}}}}`, "app/s.json:0: A refers to itself"},
		{crds, `{` + kind + `, "A": {"Schema": {"properties": {"next": {}}}}}`, ""},
		{openAPI, `{"definitions": {` + known + `, "A": {"$ref": "#/definitions/A"}}}`, "app/s.json:0: #/definitions/A refers to itself"},
		{openAPI, `{"definitions": {` + known + `, "A": {"properties": {"next": {"$ref": "#/definitions/A"}}}}}`, ""},
	} {
		content := files{root: c.kustomization, "app/a.yaml": configMap, "app/s.json": c.schema}
		if c.want == "" {
			if _, err := new(render.Builder).Build(repository(t, content), "app"); err != nil {
				t.Errorf("%s gave %v", c.schema, err)
			}
		} else if got := refusal(t, content); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %s\nwant %s", got, c.want)
		}
	}
}
