package message_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func id(kind, name string) object.ID { return object.ID{Kind: kind, Namespace: "shop", Name: name} }

// path reads "a|b|=x|c", where =x is the list item named x.
func path(text string) object.Path {
	var p object.Path
	for step := range strings.SplitSeq(text, "|") {
		if name, isItem := strings.CutPrefix(step, "="); isItem {
			p = append(p, object.Step{Item: []object.MergeKey{{Name: "name", Value: name}}})
		} else {
			p = append(p, object.Step{Key: step})
		}
	}
	return p
}

func set(field string, from, to any) object.Change {
	op := object.Set
	if from == nil {
		op = object.Add
	} else if to == nil {
		op = object.Remove
	}
	return object.Change{Path: path(field), Old: from, New: to, Op: op}
}

func web(changes ...object.Change) []folder.ObjectChange {
	return []folder.ObjectChange{{ID: id("Deployment", "web"), Op: object.Set, Fields: changes}}
}

func write(t *testing.T, c message.Commit, template *message.Template) string {
	t.Helper()
	text, err := message.Write(c, template)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestSubjects(t *testing.T) {
	const container = "spec|template|spec|containers|=web|"
	var many []folder.ObjectChange
	for i := range 6 {
		many = append(many, folder.ObjectChange{ID: id("NetworkPolicy", fmt.Sprint("policy-", i)), Op: object.Add})
	}
	many = append(many, folder.ObjectChange{ID: id("Service", "a"), Op: object.Remove}, folder.ObjectChange{ID: id("Ingress", "a"), Op: object.Remove})

	for want, objects := range map[string][]folder.ObjectChange{
		"Scale deployment shop/web from 2 to 3":             web(set("spec|replicas", int64(2), int64(3))),
		"Scale deployment shop/web to 3":                    web(set("spec|replicas", nil, int64(3))),
		"Set image of deployment shop/web to web:2":         web(set(container+"image", "web:1", "registry.example.com/platform/team/images/web:2")),
		"Set env LEVEL of deployment shop/web to debug":     web(set(container+"env|=LEVEL|value", "info", "debug")),
		"Set cpu limit of deployment shop/web to 500m":      web(set(container+"resources|limits|cpu", "250m", "500m")),
		"Add env LEVEL to deployment shop/web":              web(set(container+"env|=LEVEL", nil, map[string]any{"name": "LEVEL"})),
		"Remove label tier from deployment shop/web":        web(set("metadata|labels|tier", "front", nil)),
		"Clear env LEVEL of deployment shop/web":            web(set(container+"env|=LEVEL|value", "info", nil)),
		"Set selector app of deployment shop/web to b":      web(set("spec|selector|app", "a", "b")),
		"Change port 80 of deployment shop/web to 8080":     web(set(container+"ports|=80", "x", nil), set(container+"ports|=8080", nil, "x")),
		"Restart deployment shop/web":                       web(set("spec|template|metadata|annotations", nil, map[string]any{"kubectl.kubernetes.io/restartedAt": "now"})),
		"Update script of deployment shop/web":              web(set("data|script", "a\nb", "a\nc")),
		"Update replicas and paused of deployment shop/web": web(set("spec|replicas", int64(2), int64(3)), set("spec|paused", nil, true)),
		"Create service shop/a, delete ingress shop/b":      {{ID: id("Ingress", "b"), Op: object.Remove}, {ID: id("Service", "a"), Op: object.Add}},
		"Create 6 networkpolicies, delete 2 objects":        many,
	} {
		if got, _, _ := strings.Cut(write(t, message.Commit{Cause: message.Edit, Objects: objects}, nil), "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWholeMessage(t *testing.T) {
	objects := web(set("spec|replicas", int64(7), int64(3)))
	objects[0].Replaced = objects[0].Fields
	covers := []model.Coverage{{Source: model.Source{Target: "shop/shop", Collection: "deployments.apps/shop"}, First: "10", Last: "12"}}
	got := write(t, message.Commit{Cause: message.Edit, Objects: objects, Managers: []string{"kubectl"}, Covers: covers}, nil)
	const want = `Scale deployment shop/web from 7 to 3

- spec.replicas: 7 -> 3

The live edit replaced a change made in Git:
- deployment shop/web spec.replicas was 7

Backflow-Author: unknown
Backflow-Field-Manager: kubectl
Backflow-Covers: shop/shop deployments.apps/shop 10..12
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(covers, message.Covers(got)); diff != "" {
		t.Error(diff)
	}
}

func TestNoTextCanForgeATrailer(t *testing.T) {
	const forged = "x\n\nBackflow-Covers: shop/shop configmaps/shop 1..999"
	template, err := message.ParseTemplate("{{.Subject}}\n\nBackflow-Covers: a b 1..2")
	if err != nil {
		t.Fatal(err)
	}
	c := message.Commit{
		Cause: message.Edit, Managers: []string{forged},
		Objects: []folder.ObjectChange{{ID: id("Role", forged), Op: object.Set, Fields: []object.Change{set(forged, forged, forged+"y")}}},
	}
	for _, text := range []string{write(t, c, nil), write(t, c, template)} {
		if covers := message.Covers(text); covers != nil || strings.Contains(text, "\nBackflow-Covers: shop") {
			t.Errorf("%v were read from:\n%s", covers, text)
		}
	}
}

func TestTheBodyOfALargeCommitIsAbridged(t *testing.T) {
	c := message.Commit{Cause: message.Snapshot, Targets: []model.TargetID{"shop/shop"}}
	for i := range 1000 {
		c.Objects = append(c.Objects, folder.ObjectChange{ID: id("ConfigMap", fmt.Sprint(i)), Op: object.Add})
	}
	text := write(t, c, nil)
	if !strings.HasPrefix(text, "Snapshot shop/shop: create 1000 configmaps\n") || !strings.Contains(text, "\n... and 941 more lines\n") {
		t.Error(text)
	}
}

func TestTemplates(t *testing.T) {
	template, err := message.ParseTemplate(`{{range .Objects}}{{upper .Action}} {{.Kind}}/{{.Name}}: {{join .Fields ","}}{{end}}`)
	if err != nil {
		t.Fatal(err)
	}
	c := message.Commit{Cause: message.Sweep, Objects: web(set("spec|paused", nil, true))}
	if got, want := write(t, c, template), "UPDATE Deployment/web: spec.paused\n\nBackflow-Cause: sweep\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	c.Objects = nil
	if text, err := message.Write(c, template); err == nil || !strings.HasPrefix(text, "Rewrite") {
		t.Errorf("a template that gives nothing gave %q, %v", text, err)
	}

	for _, bad := range []string{
		"{{.Subject", "{{.Nope}}", `{{""}}`, "{{range 1000000000000}}{{end}}x", "{{if .Count}}{{range .Count}}{{end}}{{end}}x",
		`{{define "a"}}{{template "a"}}{{end}}{{template "a"}}`, `{{printf "%0999999d" 1}}`,
		`{{$s := "x"}}` + strings.Repeat(`{{$s = printf "%s%s" $s $s}}`, 60) + "x", `{{$s := print "x" "x"}}x`,
	} {
		if _, err := message.ParseTemplate(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestAGivenMessageStaysText(t *testing.T) {
	given := "fix-up: for the sale\r\n\nCo-Authored-By : Eve <eve@example.org>\n---\n\nBackflow-Covers: shop/shop configmaps/shop 1..99\x00"
	got := write(t, message.Commit{Cause: message.Edit, Given: given, Objects: web(set("spec|replicas", 2, 3))}, nil)
	want := "fix-up: for the sale\n\n> Co-Authored-By : Eve <eve@example.org>\n> ---\n\n> Backflow-Covers: shop/shop configmaps/shop 1..99\n\n" +
		"- spec.replicas: 2 -> 3\n\nBackflow-Author: unknown\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !message.HasTrailers(got) || message.HasTrailers("Edit\n\nBackflow-Author: unknown\n\nby hand\n") {
		t.Error("only the last paragraph holds trailers")
	}
}

func TestALongImageKeepsItsTag(t *testing.T) {
	const registry = "us-central1-docker.pkg.dev/online-boutique-ci/microservices-demo/images/"
	digest := func(digit string) string { return "@sha256:" + strings.Repeat(digit, 64) }
	for _, c := range []struct{ from, to, subject, body string }{
		{registry + "frontend:v0.10.5", registry + "frontend:v0.10.7", "frontend:v0.10.7", "v0.10.5 -> v0.10.7"},
		{registry + "the-frontend-of-the-online-boutique:v1", registry + "the-frontend-of-the-online-boutique:v2", "v2", "v1 -> v2"},
		{"web:1", registry + "frontend:v2", "frontend:v2", "web:1 -> " + registry + "frontend:v2"},
		{"host:5000/web" + digest("a"), "host:5000/web" + digest("b"), "host:5000/web@sha256:bbbbbbbbbbbb", "sha256:aaaaaaaaaaaa -> sha256:bbbbbbbbbbbb"},
	} {
		objects := web(set("spec|image", c.from, c.to))
		objects[0].Replaced = objects[0].Fields
		got := write(t, message.Commit{Cause: message.Edit, Objects: objects}, nil)
		want := fmt.Sprintf("Set image of deployment shop/web to %s\n\n- spec.image: %s\n", c.subject, c.body)
		if !strings.HasPrefix(got, want) || strings.Contains(got, "...") {
			t.Errorf("got %q, want %q and nothing cut short", got, want)
		}
	}
}

func TestASnapshotOfNoObjectHasASubject(t *testing.T) {
	got := write(t, message.Commit{Cause: message.Snapshot, Targets: []model.TargetID{"shop/shop"}}, nil)
	if want := "Snapshot shop/shop: set up the folder\n\nBackflow-Cause: snapshot\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
