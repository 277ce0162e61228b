package folder_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/object"
)

func longLists() files {
	const items = "[{name: A, value: a}, {name: B, value: b}, {name: C, value: c}, {name: D, value: d}, {name: E, value: e}]"
	const reversed = "[{name: E, value: e}, {name: D, value: d}, {name: C, value: c}, {name: B, value: b}, {name: A, value: a}]"
	return files{
		"base/kustomization.yaml": "resources: [web.yaml, widget.yaml]\n",
		"base/web.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [" +
			"{name: web, image: web, env: " + items + "}, {name: side, image: side, env: " + reversed + "}]}}}}",
		"base/widget.yaml":        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: web}, spec: {containers: [{name: web, env: " + items + "}, {name: side, env: " + reversed + "}]}}",
		"prod/kustomization.yaml": "resources:\n- ../base\n",
	}
}

func TestAnAppendedItemFollowsTheBaseAndNeverChangesContainer(t *testing.T) {
	before := longLists()
	w := newWorld(t, before)
	says(t, w.run("edit Deployment/web\n[{op: add, path: CONTAINER/0/env/-, value: {name: X, value: x}}]"))

	w.push(files{"base/web.yaml": strings.Replace(before["base/web.yaml"], "{name: B, value: b}, ", "", 1)})
	equal(t, "changed by the base's removal", w.run("edit Deployment/web\n[{op: remove, path: CONTAINER/0/env/1}]").Changed, false)
	w.rendersLive()

	w.push(files{"base/web.yaml": strings.Replace(before["base/web.yaml"], "containers: [", "containers: [{name: proxy, env: []}, ", 1)})
	got := problems(w.run("edit Deployment/web\nspec: {replicas: 2}"))
	if len(got) != 1 || !strings.Contains(got[0], "/spec/template/spec/containers/0/name") {
		t.Errorf("a container in front gave %q", got)
	}
}

func TestRandomEditsOfLongListsRenderExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, longLists())
		id := oneOf(t, "object", w.order...)
		for n := range 4 {
			fields := w.copyOf(id)
			pod := below(fields, "spec")
			if id.Kind == "Deployment" {
				pod = below(pod, "template", "spec")
			}
			c := pod["containers"].([]any)[rapid.IntRange(0, 1).Draw(t, "container")].(object.Fields)
			env := c["env"].([]any)
			for k := range rapid.IntRange(1, 2).Draw(t, "edits") {
				at, item := rapid.IntRange(0, len(env)-1).Draw(t, "position"), object.Fields{"name": fmt.Sprint("N", n, k), "value": "new"}
				switch action := oneOf(t, "action", "append", "append", "change", "remove", "insert", "swap"); {
				case action == "append" || len(env) == 1:
					env = append(env, item)
				case action == "change":
					env[at].(object.Fields)["value"] = oneOf(t, "value", "a", "b", "other")
				case action == "remove":
					env = slices.Delete(env, at, at+1)
				case action == "insert":
					env = slices.Insert(env, at, any(item))
				default:
					env[0], env[at] = env[at], env[0]
				}
			}
			c["env"] = env
			before := w.files()
			v := w.put(id, fields)
			t.Logf("%s\n%s", encode(t, env), before.diff(t, w.files()))
			says(t, v)
			w.rendersLive()
		}
	})
}

func TestItemsOfOneNameUnderTwoParentsAreToldApart(t *testing.T) {
	host := func(name string, paths ...string) string {
		for i, path := range paths {
			paths[i] = "{path: " + path + ", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}"
		}
		return "{host: " + name + ", http: {paths: [" + strings.Join(paths, ", ") + "]}}"
	}
	w := newWorld(t, longLists().with(files{"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {rules: [" +
		host("a", "/", "/api", "/docs") + ", " + host("b", "/api", "/", "/docs") + "]}}"}))
	for _, item := range []string{"0/http/paths/1", "1/http/paths/0"} {
		pointer := "/spec/rules/" + item + "/backend/service/name"
		says(t, w.run("edit Ingress/web\n[{op: replace, path: "+pointer+", value: api}]"))
		w.rendersLive()
		if ops := w.files()["prod/patches/ingress-web.ops.yaml"]; !strings.Contains(ops, pointer) || !strings.Contains(ops, item+"/path\n") || strings.Contains(ops, "/docs") {
			t.Errorf("after the edit of %s, the patch is\n%s", item, ops)
		}
	}
}

func TestOnlyTestsOfAnItemsKeyGoWithTheirOperation(t *testing.T) {
	const container = "/spec/template/spec/containers/0"
	for _, c := range []struct {
		tested, value, added string
		stays                bool
	}{
		{"/metadata/name", "web", "/metadata/labels/x", true},
		{container + "/image", "web", container + "/workingDir", true},
		{container + "/name", "web", container + "/workingDir", false},
	} {
		content := longLists()
		w := newWorld(t, content.with(files{
			"base/web.yaml":           strings.Replace(content["base/web.yaml"], "{name: web}", "{name: web, labels: {app: web}}", 1),
			"prod/kustomization.yaml": "resources:\n- ../base\npatches:\n- path: ops.yaml\n  target: {kind: Deployment, name: web}\n",
			"prod/ops.yaml": fmt.Sprintf("- {op: test, path: %s, value: %s}\n- {op: add, path: %s, value: z}\n- {op: add, path: /spec/replicas, value: 2}\n",
				c.tested, c.value, c.added),
		}))
		says(t, w.run("edit Deployment/web\n[{op: remove, path: "+c.added+"}]"))
		w.rendersLive()
		if ops := w.files()["prod/ops.yaml"]; strings.Contains(ops, c.tested) != c.stays || strings.Contains(ops, c.added) {
			t.Errorf("with a test of %s, the patch became\n%s", c.tested, ops)
		}
	}
}
