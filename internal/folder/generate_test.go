package folder_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
)

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// randomOverlay is the base of the scripts, perhaps a middle layer, the overlay
// prod with any of the constructs, and a sibling.
func randomOverlay(t *rapid.T) files {
	content, below := files{}, "../base"
	baseDir := oneOf(t, "base", "base", "prod/base")
	for name, text := range baseFiles(t) {
		content[baseDir+strings.TrimPrefix(name, "base")] = text
	}
	if baseDir != "base" {
		below = "base"
	}
	if baseDir == "base" || rapid.Bool().Draw(t, "shared") {
		content["staging/kustomization.yaml"] = "namespace: staging\nresources: [../" + baseDir + "]\n"
	}
	generated := oneOf(t, "generator", "", baseDir, "prod")
	if generated == baseDir {
		content[baseDir+"/kustomization.yaml"] += "configMapGenerator:\n- name: settings\n  literals: [mode=fast, size=1]\n"
	}
	if baseDir == "base" && rapid.Bool().Draw(t, "middle") {
		below = "../middle"
		content["middle/kustomization.yaml"] = "resources: [../base]\n" + oneOf(t, "middle", "namePrefix: eu-\n",
			"commonLabels: {region: eu}\n", "images: [{name: proxy, newTag: '1.5'}]\n", "replicas: [{name: web, count: 7}]\n")
	}
	k := object.Fields{"resources": []any{below, "own.yaml"}}
	content["prod/own.yaml"] = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: theme\ndata:\n  colour: green # brand\n"
	maybe := func(label string, choices ...string) {
		if !rapid.Bool().Draw(t, label) {
			return
		}
		for key, value := range parse(t, oneOf(t, label, choices...)) {
			if list, isList := k[key].([]any); isList {
				value = slices.Concat(list, value.([]any))
			}
			k[key] = value
		}
	}
	if generated == "prod" {
		content["prod/app.env"], content["prod/app.ini"] = "# Limits.\nMAX=10\n", "[shop]\nsize = 1\n"
		k["configMapGenerator"] = []any{parse(t, "{name: settings, literals: [mode=fast], envs: [app.env], files: [app.ini]}")}
		maybe("hash", "generatorOptions: {disableNameSuffixHash: true}", "generatorOptions: {labels: {made: here}}")
	}
	content["prod/web.yaml"] = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  template:\n    spec:\n      containers:\n" +
		"      - name: web\n        env:\n        - name: COLOUR\n          value: blue # sale\n"
	content["prod/ops.yaml"] = "- {op: replace, path: /spec/replicas, value: 8}\n- {op: add, path: /spec/template/spec/containers/0/args, value: [-q]}\n"
	const component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
		"patches:\n- patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: worker}, spec: {minReadySeconds: 3}}'\n"
	content["prod/slow/kustomization.yaml"], content["slow/kustomization.yaml"] = component, component
	maybe("namespace", "namespace: shop")
	maybe("name", "namePrefix: prod-", "nameSuffix: -v2")
	maybe("labels", "commonLabels: {env: prod}", "labels: [{pairs: {env: prod}}]", "labels: [{pairs: {env: prod}, includeTemplates: true}]")
	maybe("annotations", "commonAnnotations: {team: shop}")
	maybe("images", "images: [{name: shop/web, newTag: '1.1'}]", "images: [{name: proxy, newName: mirror/proxy}]", "images: [{name: proxy, newTag: '2'}]")
	maybe("replicas", "replicas: [{name: worker, count: 5}]")
	maybe("component", "components: [slow]", "components: [../slow]")
	maybe("strategic", "patches: [{path: web.yaml}]", "patchesStrategicMerge: [web.yaml]", fmt.Sprintf("patches: [{patch: %q}]", content["prod/web.yaml"]))
	maybe("json", "patches: [{path: ops.yaml, target: {kind: Deployment, name: worker}}]", "patches: [{path: ops.yaml, target: {kind: Deployment}}]",
		"patchesJson6902: [{path: ops.yaml, target: {group: apps, version: v1, kind: Deployment, name: web}}]")
	maybe("replacement", `replacements: [{source: {kind: ConfigMap, name: theme, fieldPath: data.colour},
  targets: [{select: {kind: Deployment, name: web}, fieldPaths: ["spec.template.spec.containers.[name=web].env.[name=COLOUR].value"]}]}]`)
	text, err := yaml.Marshal(k)
	check(t, err)
	content["prod/kustomization.yaml"] = string(text)
	return content
}

func below(parent object.Fields, keys ...string) object.Fields {
	for _, key := range keys {
		if parent[key] == nil {
			parent[key] = object.Fields{}
		}
		parent = parent[key].(object.Fields)
	}
	return parent
}

// randomEntry sets, adds or removes a key of a map.
func randomEntry(t *rapid.T, parent object.Fields, key string, values ...string) {
	m := below(parent, key)
	name := oneOf(t, "key", append(slices.Sorted(maps.Keys(m)), "extra", "example.com_more")...)
	if m[name] = oneOf(t, "value", values...); oneOf(t, "remove", false, false, true) {
		delete(m, name)
	}
	if len(m) == 0 {
		delete(parent, key)
	}
}

func randomContainerEdit(t *rapid.T, pod object.Fields) {
	containers := pod["containers"].([]any)
	c := oneOf(t, "container", containers...).(object.Fields)
	env, _ := c["env"].([]any)
	name := oneOf(t, "variable", "MODE", "COLOUR", "ZONE")
	at := slices.IndexFunc(env, func(v any) bool { return v.(object.Fields)["name"] == name })
	switch oneOf(t, "field", "image", "env", "env", "unset", "limit", "no limits", "args", "reverse", "sidecar") {
	case "image":
		current, _, _ := strings.Cut(c["image"].(string), ":")
		c["image"] = oneOf(t, "image", current, current, "other/image") + ":" + oneOf(t, "tag", "1.0", "2", "3.1")
	case "env":
		variable := object.Fields{"name": name, "value": oneOf(t, "value", "red", "fast", "0440", "on")}
		if at >= 0 {
			env[at] = variable
		} else {
			c["env"] = slices.Insert(env, rapid.IntRange(0, len(env)).Draw(t, "position"), any(variable))
		}
	case "unset":
		if at >= 0 {
			if c["env"] = slices.Delete(env, at, at+1); len(env) == 1 {
				delete(c, "env")
			}
		}
	case "limit":
		below(c, "resources", "limits")[oneOf(t, "resource", "cpu", "memory")] = oneOf(t, "amount", "500m", "2")
	case "no limits":
		delete(c, "resources")
	case "args":
		c["args"] = oneOf(t, "args", []any{"--port=80"}, []any{"-q", "-v"})
	case "reverse":
		slices.Reverse(env)
	case "sidecar":
		rest := slices.DeleteFunc(slices.Clone(containers), func(c any) bool { return c.(object.Fields)["name"] == "sidecar" })
		if pod["containers"] = rest; len(rest) == len(containers) {
			pod["containers"] = append(rest, object.Fields{"name": "sidecar", "image": "proxy:9"})
		}
	}
}

// randomEdit changes one field of an object, as the API server would allow.
func randomEdit(t *rapid.T, fields object.Fields) {
	switch part := oneOf(t, "part", "body", "body", "body", "spec", "labels", "annotations"); {
	case part == "labels" || part == "annotations":
		randomEntry(t, below(fields, "metadata"), part, "prod", "true", "other")
	case fields["kind"] == "ConfigMap":
		randomEntry(t, fields, "data", "fast", "red", "", "'quoted'", "a=b # c", "two\nlines\n")
	case fields["kind"] == "Service":
		port := below(fields, "spec")["ports"].([]any)[0].(object.Fields)
		if number := rapid.IntRange(80, 82).Draw(t, "number"); part == "spec" {
			port["port"] = number
		} else {
			port["targetPort"] = 8000 + number
		}
	case part == "spec":
		below(fields, "spec")[oneOf(t, "field", "replicas", "minReadySeconds")] = rapid.IntRange(2, 5).Draw(t, "number")
	default:
		randomContainerEdit(t, below(fields, "spec", "template", "spec"))
	}
}
