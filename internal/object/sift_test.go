package object_test

import (
	"slices"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
)

func webWith(t tester, container string) object.Fields {
	return parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, `+container+`}]}}}}`)
}

// envOf spells variables such as "A=1 B=2".
func envOf(variables string) string {
	var items []string
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		items = append(items, "{name: "+name+", value: '"+value+"'}")
	}
	return "image: web:1, env: [" + strings.Join(items, ", ") + "]"
}

// Each case keeps the changes to the tip that an older document needs too.
func TestAMergeIsSplitFieldByField(t *testing.T) {
	const probe = "image: web:1, livenessProbe: {tcpSocket: {port: 80}"
	for _, c := range []struct{ name, old, tip, live, want string }{
		{"items come and go", envOf("A=1 B=1 C=1"), envOf("T=1 A=1 C=1"), envOf("A=1 B=1 L=1"), envOf("T=1 A=1 L=1")},
		{"values of items", envOf("A=1 B=1"), envOf("A=2 B=1"), envOf("A=1 B=3"), envOf("A=2 B=3")},
		{"the cluster reorders", envOf("A=1 B=1"), envOf("A=2 B=1"), envOf("B=1 A=1"), envOf("B=1 A=2")},
		{"the tip reorders", envOf("A=1 B=1"), envOf("B=1 A=1"), envOf("A=3 B=1"), envOf("B=1 A=3")},
		{"the tip removes a list", envOf("A=1"), "image: web:1", envOf("A=1 L=1"), envOf("L=1")},
		{"nothing is left", envOf("A=1 B=1"), envOf("A=1"), envOf("B=1"), "image: web:1"},
		{"a list without keys", "image: web:1, args: [a, b]", "image: web:2, args: [t, b]", "image: web:1, args: [a, l]", "image: web:2, args: [a, l]"},
		{"a default that follows", "image: web:1", "image: web", "image: web:1, args: [l]", "image: web, args: [l]"},
		{"a structure comes back whole", probe + "}", "image: web:1", probe + ", periodSeconds: 5}", probe + ", periodSeconds: 5}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, remote := rules(t, object.Ignore{}), place(t, webWith(t, c.live))
			live, tip := remote.apply("alice", remote.manifest), webWith(t, c.tip)
			then, err := r.Merge(webWith(t, c.old), nil, live)
			check(t, err)
			now, err := r.Merge(tip, nil, live)
			check(t, err)
			got := now.Only(live.Type, tip, func(c object.Change) bool { return then.Touches(live.Type, c) })
			wantFields(t, "the document", webWith(t, c.want), got.Fields)
			wantFields(t, "the document that was passed", webWith(t, c.tip), tip)
			if want := describe(t, object.Diff(live.Type, tip, webWith(t, c.want))); !slices.Equal(describe(t, got.Changes), want) {
				t.Errorf("changes are %q, want %q", describe(t, got.Changes), want)
			}
		})
	}
}

func TestOneStateTellsWhoLeftEachValue(t *testing.T) {
	r, flux := rules(t, object.Ignore{}), object.Applier{Tool: fluxtool.Tool, Namespace: "ops", Name: "shop"}
	remote := place(t, webWith(t, "image: web:1"))
	remote.apply("kustomize-controller", remote.manifest)
	remote.patch("kubectl-rollout", `{spec: {template: {metadata: {annotations: {restartedAt: noon}}}}}`)
	live := remote.patch("kubectl", `{spec: {replicas: 3}}`, "scale")

	for field, want := range map[string]object.Writer{
		"template.spec.containers.web.image":        object.ByApplier,
		"selector.matchLabels.app":                  object.ByApplier, // within an atomic value
		"template.metadata.annotations.restartedAt": object.ByPerson,
		"replicas":             object.ByPerson,
		"revisionHistoryLimit": object.ByEither,
		"minReadySeconds":      object.ByEither,
	} {
		path := object.Path{{Key: "spec"}}
		for key := range strings.SplitSeq(field, ".") {
			step := object.Step{Key: key}
			if key == "web" {
				step = object.Step{Item: []object.MergeKey{{Name: "name", Value: key}}}
			}
			path = append(path, step)
		}
		if got := r.Writers(flux, live)(path); got != want {
			t.Errorf("the writer of %s is %d, want %d", path, got, want)
		}
		if got := r.Writers(object.Applier{Tool: argotool.Tool}, live)(path); got != object.ByPerson {
			t.Errorf("for a tool that never wrote, the writer of %s is %d", path, got)
		}
	}
}
