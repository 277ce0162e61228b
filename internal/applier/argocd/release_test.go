package argocd

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
)

func TestWhatASyncOfAChildCouldDeploy(t *testing.T) {
	web := &object.Object{ID: object.ID{Kind: "ConfigMap", Name: "web"}}
	const source = "{chart: web, helm: {valuesObject: {count: %c}}}"
	// Each digit is a sync of that count, and the count 2 was compared last.
	for _, c := range []struct {
		history, by, status   string
		rolledBack, mayDeploy bool
	}{
		{"", "", outOfSync, false, true},
		{"12", "username: alice", outOfSync, false, false},
		{"01", "username: alice", outOfSync, false, true},
		{"01", "username: alice", synced, false, false},
		{"111", "username: alice", outOfSync, false, true},
		{"121", "username: alice", outOfSync, true, true},
		{"121", "automated: true", outOfSync, false, true},
		{"1212", "username: alice", outOfSync, false, false},
	} {
		var entries []string
		for _, count := range c.history {
			entries = append(entries, fmt.Sprintf("{revision: 1.0.0, source: "+source+", initiatedBy: {%s}}", count, c.by))
		}
		raw := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, "status: {sync: {revision: 1.0.0, comparedTo: {source: "+source+"}}, history: [%s], resources: [{kind: ConfigMap, name: web, status: %s}]}",
			'2', strings.Join(entries, ", "), c.status), &raw.Object); err != nil {
			t.Fatal(err)
		}
		app, err := decode(raw)
		if err != nil {
			t.Fatal(err)
		}
		got := child{reading: reading{manifest: app}, raw: raw}
		if got.rolledBack() != c.rolledBack || got.mayDeploy([]*object.Object{web}) != c.mayDeploy {
			t.Errorf("for %+v, got %t and %t", c, got.rolledBack(), got.mayDeploy([]*object.Object{web}))
		}
	}
}

func TestARollbackOfAChildShowsWhileItRuns(t *testing.T) {
	const source = "{chart: web, helm: {valuesObject: {count: %d}}}"
	then, now := fmt.Sprintf(source, 1), fmt.Sprintf(source, 2)
	for operation, want := range map[string]bool{
		"{sync: {revision: 2.0.0, source: " + then + "}}":                        true,
		"{sync: {revision: 1.0.0}}":                                              true,
		"{sync: {revision: 2.0.0, source: " + now + "}}":                         false,
		"{sync: {revision: 3.0.0}}":                                              false,
		"{sync: {revision: 1.0.0}, initiatedBy: {automated: true}}":              false,
		"{sync: {revision: 1.0.0, resources: [{kind: ConfigMap, name: other}]}}": false,
		"null": false,
	} {
		raw := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, "{operation: %s, spec: {source: %s}, status: {sync: {revision: 2.0.0}, history: [{revision: 1.0.0}, {revision: 2.0.0}]}}",
			operation, now), &raw.Object); err != nil {
			t.Fatal(err)
		}
		app, err := decode(raw)
		if err != nil {
			t.Fatal(err)
		}
		if c := (child{reading: reading{manifest: app}, raw: raw}); c.rollsBack() != want {
			t.Errorf("%s gave %t", operation, !want)
		}
	}
}
