package main_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/internal/cli/check"
)

// offline is a user whose kubeconfig does not exist.
func offline(t *testing.T, content files) *user {
	u := newUser(t)
	u.Namespace, u.kubeconfig = "shop", u.dir+"/no-kubeconfig"
	u.write(content)
	return u
}

func TestCheckShowsWhereTheEditsOfAnOverlayGo(t *testing.T) {
	content := files{
		"base/kustomization.yaml": "resources: [web.yaml]\n",
		"base/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
`,
		"prod/own.yaml": handWritten("own", "one"),
		"prod/kustomization.yaml": `bases: [../base]
resources: [own.yaml]
images: [{name: web, newTag: "2"}]
replicas: [{name: web, count: 3}]
configMapGenerator: [{name: flags, literals: [sale=no], options: {disableNameSuffixHash: true}}]
secretGenerator: [{name: login, literals: [key=hunter2], options: {disableNameSuffixHash: true}}]
`,
	}
	u := offline(t, content)
	result := u.run(0, "check prod")
	result.prints(`OBJECT                FIELD                                          WRITTEN TO
configmap shop/flags  all                                            prod/kustomization.yaml (literal)
configmap shop/own    all                                            prod/own.yaml (document)
secret shop/login     all                                            refused
deployment shop/web   spec.replicas                                  prod/kustomization.yaml (replicas entry)
                      spec.template.spec.containers[name=web].image  prod/kustomization.yaml (images entry)
                      all others                                     prod/patches/deployment-web.yaml (new patch)

refused: secret login: prod/kustomization.yaml:6: a Secret's values are never written in the clear; edit it in Git, or add it to spec.ignore.objects
prod: 4 objects, 1 refusal, 0 errors
`)
	if result.stderr != "" {
		t.Errorf("standard error has %q", result.stderr)
	}
	var report check.Report
	u.Must(json.Unmarshal([]byte(u.run(1, "check --strict -o json prod/../prod").stdout), &report))
	want := check.Object{Kind: "ConfigMap", Namespace: "shop", Name: "own", File: "prod/own.yaml", Line: 1, Edits: []check.Destination{
		{File: "prod/own.yaml", What: "document", Fields: []string{"data.value"}},
	}}
	if diff := cmp.Diff(want, report.Objects[1]); diff != "" {
		t.Errorf("the second object (-want +got):\n%s", diff)
	}
	u.expect(content)
}

func TestCheckFindsTheMistakesOfAPlainFolder(t *testing.T) {
	u := offline(t, files{
		"app/a.yaml": handWritten("a", "one"), "app/again.yaml": handWritten("a", "two"),
		"app/b.yaml": handWritten("b", "${HOST}"), "app/half.yaml": "kind: ConfigMap\nmetadata: {name: half}\n", "app/README.md": "Shop\n",
	})
	u.run(1, "check app").prints(`OBJECT            FIELD  WRITTEN TO
configmap shop/a  all    refused
configmap shop/a  all    refused
configmap shop/b  all    app/b.yaml (document)

refused: configmap b: app/b.yaml:5: data.value holds the token ${HOST}; an edit of it is refused if the token is substituted
error: configmap shop/a: app/again.yaml:1: it is also defined in app/a.yaml; remove one of the two
error: app/half.yaml:1: the document needs apiVersion, kind and metadata.name; complete it
app: 3 objects, 1 refusal, 2 errors
`)
}

func TestCheckFailsForAFolderThatDoesNotBuild(t *testing.T) {
	u := offline(t, files{"prod/kustomization.yaml": "resources:\n- ../base\n"})
	u.run(1, "check prod").prints("error: prod/kustomization.yaml:2: base does not exist; add it, or remove the entry\nprod: 0 objects, 0 refusals, 1 error\n")
	u.run(2, "check missing").complains("missing", "no such file")
	u.run(2, "check prod/kustomization.yaml").complains("not a directory")
	u.run(2, "check -o xml prod").complains("use table or json")
}
