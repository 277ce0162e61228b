package folder_test

import (
	"fmt"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/snapshot"
)

func withholds(t *testing.T, got []string, want string) {
	t.Helper()
	if len(got) != 1 || !strings.HasPrefix(got[0], "withheld ") || !strings.Contains(got[0], want) || strings.Contains(got[0], password) {
		t.Errorf("got %q, want one doubt with %q and no secret", got, want)
	}
}

const api = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  template:
    spec:
      containers:
      - name: api
        image: api:1
        args:
        - --password=published
        - --slow
        env:
        - name: A
          value: a
        - name: B
          value: b
`

const passwordItem = "        - name: DB_PASSWORD\n          value: " + password + "\n"

func TestAnEditWithACredentialIsWrittenOnlyWhenCleared(t *testing.T) {
	inBothLayouts(t, files{"app/api.yaml": api}, func(t *testing.T, r *repository, before files) {
		edited := strings.Replace(api, "api:1", "api:2", 1) + passwordItem
		e := object.Edit{ID: idOf("Deployment", "api"), Before: live(t, "%s", api), After: live(t, "%s", edited)}
		withholds(t, problems(r.writeEdit(e)), "containers[name=api].env[name=DB_PASSWORD].value has a password")
		withholds(t, r.edit(api, "--slow", "--db-password\n        - "+password), "containers[name=api].args has a password")
		withholds(t, problems(r.add(configMap(t, "new", "db://me:"+password+"@db"))), "data.value has a password in a URL")
		equal(t, "in Git", r.Compare(model.Write{Edit: &e}).InGit, false)
		r.expect(before)
		equal(t, "objects", r.plan.Objects, nil)

		// An edit of the list does not bring along what an earlier one left in it.
		unpublished := strings.Replace(api, "published", password, 1)
		equal(t, "beside one that Git lacks", r.edit(unpublished, "--slow", "--fast"), nil)
		r.expect(before.with(files{"app/api.yaml": strings.Replace(api, "--slow", "--fast", 1)}))
		equal(t, "back", r.edit(strings.Replace(unpublished, "--slow", "--fast", 1), "--fast", "--slow"), nil)

		says(t, r.Write(model.Write{Edit: &e, Cleared: true}, nil))
		equal(t, "beside one that Git has", r.edit(edited, "--slow", "--fast"), nil)
		r.expect(before.with(files{"app/api.yaml": strings.Replace(edited, "--slow", "--fast", 1)}))
	})
}

func TestASnapshotLeavesOutOnlyTheCredentials(t *testing.T) {
	const a, b = "        - name: A\n          value: a\n", "        - name: B\n          value: b\n"
	rest := strings.NewReplacer("api:1", "api:2", a+b, b+a).Replace(api)
	inBothLayouts(t, files{"app/api.yaml": api}, func(t *testing.T, r *repository, before files) {
		copied := strings.Replace(api, "name: api", "name: copy", 1)
		v := r.Snapshots([]snapshot.Snapshot{snapshotOf("Deployment", live(t, "%s", rest+passwordItem), live(t, "%s", copied))}, false, nil)[0]
		says(t, v, "withheld deployment shop/api: ", "withheld deployment shop/copy: ")
		equal(t, "deltas", fmt.Sprint(len(v.Doubts[0].Deltas), v.Doubts[0].Deltas[0].Path, len(v.Doubts[1].Deltas)),
			"1 spec.template.spec.containers[name=api].env[name=DB_PASSWORD] 0")
		r.expect(before.with(files{"app/api.yaml": rest}))

		const probe = "        livenessProbe: {periodSeconds: 3, exec: {command: [check, --password=" + password + "]}}\n"
		v = r.Write(model.Write{Restate: []*object.Object{live(t, "%s", rest+probe)}}, nil)
		withholds(t, problems(v), "livenessProbe.exec.command has a password")
		equal(t, "fields of the probe", len(v.Doubts[0].Deltas), 2)
		r.expect(before.with(files{"app/api.yaml": rest}))
	})
}

func TestARotatedVariableIsWithheldAndChangesNoRender(t *testing.T) {
	inBothLayouts(t, files{"app/web.yaml": webTemplate, "app/a.yaml": written("a", "one")}, func(t *testing.T, r *repository, before files) {
		r.config.Present = &render.Context{Substitution: &render.Substitution{
			Variables: map[string]string{"PASSWORD": "rotated"}, Secret: map[string]bool{"PASSWORD": true},
		}}
		r.under(substituting())
		withholds(t, problems(r.set("a", "one", "rotated")), "data.value has the value of PASSWORD")
		withholds(t, problems(r.set("a", "one", password)), "data.value has the value of PASSWORD")
		withholds(t, r.edit(written("a", "one"), "value", "rotated"), "the name of a field has the value of PASSWORD")
		equal(t, "problems", r.edit(webRendered(), "--slow", "--fast"), nil)
		r.expect(before.replace("app/web.yaml", "--slow", "--fast"))
	})
}

func TestNoFolderIsMadeThatWouldPruneAWithheldObject(t *testing.T) {
	r := open(t, "app", nil).under(render.Context{Tool: flux.Builder{}})
	objects := snapshotOf("ConfigMap", configMap(t, "a", "one"), configMap(t, "b", "password="+password))
	says(t, r.Snapshots([]snapshot.Snapshot{objects}, false, &snapshot.Past{Prunes: true, Inventory: inventoryOf("a", "b")})[0],
		"diverged app: the folder is missing, and creating it would have Kustomization ops/shop prune configmap shop/b;")
	r.expect(files{})
}
