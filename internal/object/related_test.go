package object_test

import (
	"testing"

	"backflow.dev/backflow/internal/object"
)

func TestWhatAnObjectIsRelatedTo(t *testing.T) {
	web := &object.Object{ID: object.ID{Kind: "Service", Name: "web"}, Labels: map[string]string{"app.kubernetes.io/name": "shop", "tier": "front"}}
	for fields, want := range map[string]bool{
		"metadata: {name: a, labels: {app.kubernetes.io/name: shop}}":                                true,
		"metadata: {name: a}, spec: {selector: {matchLabels: {app.kubernetes.io/name: shop}}}":       true,
		"metadata: {name: a}, spec: {scaleTargetRef: {name: web}}":                                   true,
		"metadata: {name: a}, spec: {rules: [{http: {paths: [{backend: {service: {name: web}}}]}}]}": true,
		"metadata: {name: a, labels: {tier: front, app.kubernetes.io/name: mail}}":                   false,
		"metadata: {name: a}, data: {name: web, app.kubernetes.io/name: shop}":                       false,
		"metadata: {name: a}, spec: {containers: [{name: web}]}":                                     false,
	} {
		o, err := object.Decode(&object.Type{Version: "v1", Kind: "Thing"}, encode(t, parse(t, "{"+fields+"}")))
		check(t, err)
		if o.Relations()(web) != want {
			t.Errorf("%s: got %t", fields, !want)
		}
	}
}
