package argocd

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/applier"
)

func TestWhichFoldersOfAnApplicationCouldHaveATarget(t *testing.T) {
	const (
		git   = "repoURL: 'https://example.org/fleet'"
		chart = "repoURL: 'https://charts.example.org', chart: web, targetRevision: 1.0.0"
	)
	for spec, want := range map[string]string{
		"source: {" + git + ", path: ./apps/a/, targetRevision: HEAD}":                                                  "apps/a@",
		"sources: [{" + git + ", path: a, targetRevision: main}, {" + git + ", path: b, targetRevision: refs/heads/x}]": "a@main b@x",
		"source: {" + git + ", path: a, targetRevision: " + strings.Repeat("a", 40) + "}":                               "Pinned",
		"source: {" + git + ", path: a, plugin: {name: p}}":                                                             "UnsupportedSource",
		"source: {" + git + ", path: a}, destination: {name: edge}":                                                     "OtherCluster a@",
		"sourceHydrator: {drySource: {" + git + ", path: a}}":                                                           "UnsupportedSource",
		"source: {" + chart + "}": "UnsupportedSource release",
		"source: {" + git + ", path: chart, helm: {valueFiles: [prod.yaml]}}":                                    "chart@ chart/prod.yaml",
		"sources: [{" + git + ", ref: v}, {" + chart + ", helm: {valueFiles: [$v/all/a.yaml, $v/prod/a.yaml]}}]": "prod@ prod/a.yaml",
	} {
		if !strings.Contains(spec, "destination") {
			spec += ", destination: {server: 'https://kubernetes.default.svc'}"
		}
		raw := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("spec: {"+spec+"}"), &raw.Object); err != nil {
			t.Fatal(err)
		}
		app, err := decode(raw)
		if err != nil {
			t.Fatal(err)
		}
		var l applier.Listing
		app.describe(&l)
		got := string(l.Reason)
		for _, f := range l.Folders {
			got += fmt.Sprintf(" %s@%s %s", f.Path, f.Revision, strings.Join(f.Writes, " "))
		}
		if l.Release {
			got += " release"
		}
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("%s gives %q, want %q", spec, got, want)
		}
	}
}
