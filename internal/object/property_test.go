package object_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/object"
)

// choices lists, for each field, the values that a manifest may give it. The
// empty string leaves the field out.
type choices map[string][]string

// draw returns base with some of its fields drawn anew, or all when base is nil.
func (c choices) draw(t *rapid.T, base object.Fields) object.Fields {
	out := object.Fields{}
	maps.Copy(out, base)
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if base != nil && rapid.IntRange(0, 3).Draw(t, "keep "+key) < 3 {
			continue
		}
		delete(out, key)
		if value := rapid.SampledFrom(c[key]).Draw(t, key); value != "" {
			out[key] = parse(t, "v: "+value)["v"]
		}
	}
	return out
}

// drawItems returns some named items in any order, based on those in base.
func drawItems(t *rapid.T, base any, least int, draw func(base object.Fields) object.Fields) []any {
	old, _ := base.([]any)
	names := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), least, 3, rapid.ID).Draw(t, "names")
	items := make([]any, len(names))
	for i, name := range names {
		var item object.Fields
		if j := slices.IndexFunc(old, func(v any) bool { return v.(object.Fields)["name"] == name }); j >= 0 {
			item = old[j].(object.Fields)
		}
		item = draw(item)
		item["name"], items[i] = name, item
	}
	return items
}

func drawDeployment(t *rapid.T, base object.Fields) object.Fields {
	under := func(keys ...string) object.Fields {
		m := base
		for _, key := range keys {
			m, _ = m[key].(object.Fields)
		}
		return m
	}
	pod := choices{
		"terminationGracePeriodSeconds": {"", "0", "30", "5"},
		"automountServiceAccountToken":  {"", "false", "true"},
		"securityContext":               {"", "null", "{}", "{runAsUser: 0}", "{runAsUser: 1, fsGroup: 2}"},
		"nodeSelector":                  {"", "{}", `{a: ""}`, "{a: b, c: d}"},
		"hostPID":                       {"", "false", "true"},
		"tolerations":                   {"", "[]", `[{key: a, value: ""}]`, "[{key: b}, {key: a}]", "[{key: a, value: v}, {key: b}]"},
	}.draw(t, under("spec", "template", "spec"))
	pod["volumes"] = drawItems(t, pod["volumes"], 0, func(object.Fields) object.Fields {
		return parse(t, rapid.SampledFrom([]string{
			"{}", "emptyDir: {}", "emptyDir: {sizeLimit: 1024Mi}", "configMap: {name: a}", "configMap: {name: a, defaultMode: 420}",
			"secret: {secretName: a, defaultMode: 0}", "downwardAPI: {}",
		}).Draw(t, "source"))
	})
	pod["containers"] = drawItems(t, pod["containers"], 1, func(base object.Fields) object.Fields {
		c := choices{
			"image":           {"a:1", "a:2", "a", "a:latest"},
			"imagePullPolicy": {"", "Always", "IfNotPresent", `""`},
			"args":            {"", "[]", "[a]", "[a, a, b]", "[b, a]"},
			"resources":       {"", "{}", "{limits: {}}", "{limits: {cpu: 0.5}}", "{limits: {cpu: 1}, requests: {cpu: 500m, memory: 0}}"},
			"livenessProbe":   {"", "{httpGet: {port: 80}}", "{httpGet: {port: 80, path: /a}, timeoutSeconds: 0}", "{exec: {command: [a]}, periodSeconds: 10}"},
			"ports":           {"", "[{containerPort: 1}]", "[{containerPort: 2, protocol: TCP}]", "[{containerPort: 1, protocol: UDP}, {containerPort: 1}]"},
		}.draw(t, base)
		c["env"] = drawItems(t, c["env"], 0, func(base object.Fields) object.Fields {
			return choices{"value": {"", `""`, "a", `"1"`}}.draw(t, base)
		})
		return c
	})
	spec := choices{
		"replicas": {"", "0", "1", "2"},
		"strategy": {"", "{}", "{type: Recreate}", "{type: RollingUpdate}", "{rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}"},
	}.draw(t, under("spec"))
	labels := object.Fields{"app": "web"}
	spec["selector"] = object.Fields{"matchLabels": labels}
	spec["template"] = object.Fields{"metadata": object.Fields{"labels": labels}, "spec": pod}
	meta := choices{"name": {"web"}, "labels": {"", "{}", "{a: b}", `{a: "", c: d}`}}.draw(t, under("metadata"))
	return object.Fields{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": meta, "spec": spec}
}

// However a Deployment is written and then replaced, the merged document gives
// the live object, needs no second merge, and keeps what else was changed in Git.
func TestMergeProperties(t *testing.T) {
	rules := rules(t, object.Ignore{})
	rapid.Check(t, func(t *rapid.T) {
		doc := drawDeployment(t, nil)
		r := place(t, doc)
		way := rapid.SampledFrom(slices.Sorted(maps.Keys(ways()))).Draw(t, "way")
		before := ways()[way](r, "alice", doc)
		wantMerge(t, rules, doc, nil, before)

		next := encode(t, drawDeployment(t, doc))
		after := r.decode(r.send(api.RESTClient().Put().SetHeader("Content-Type", "application/json").Body(next), "bob", r.name))
		r.wantSameObject(rules.Document(after))
		_, isEdit := rules.Edit(before, after)
		for _, from := range []*object.Object{before, nil} {
			merged, err := rules.Merge(doc, from, after)
			check(t, err)
			if isEdit != (len(merged.Changes) > 0) || slices.ContainsFunc(merged.Changes, func(c object.Change) bool { return c.Foreign }) {
				t.Fatalf("Edit = %t, with the changes %q", isEdit, describe(t, merged.Changes))
			}
			r.wantSameObject(merged.Fields)
			wantMerge(t, rules, merged.Fields, from, after)
			wantMerge(t, rules, merged.Fields, nil, after)
		}

		plain, err := rules.Merge(doc, before, after)
		check(t, err)
		inGit := func(doc object.Fields) object.Fields {
			doc = clone(t, doc)
			doc["spec"].(object.Fields)["minReadySeconds"] = int64(7)
			metadata(doc)["annotations"] = object.Fields{"from": "git"}
			return doc
		}
		wantFields(t, "merge with changes in Git", inGit(plain.Fields), wantMerge(t, rules, inGit(doc), before, after, describe(t, plain.Changes)...))
	})
}
