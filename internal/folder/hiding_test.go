package folder_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
)

// probe is a change that somebody later makes to one field of a base's object.
type probe struct {
	name  string
	path  object.Path
	value any
	// first puts a new item at the start of its list, and last appends the value to the list at the path.
	first, last bool
}

func keys(names ...string) (path object.Path) {
	for _, name := range names {
		path = append(path, object.Step{Key: name})
	}
	return path
}

// probesOf changes each scalar of a Deployment, and adds something to each map and list that an edit may reach.
func probesOf(doc object.Fields) (probes []probe) {
	id, _ := object.Identify(doc)
	add := func(value any, parts ...object.Path) {
		probes = append(probes, probe{name: id.Name, path: slices.Concat(parts...), value: value})
	}
	patch.EachField(doc, func(path object.Path, value any) {
		if _, key := path.LastKeys(); key == "cpu" || key == "replicas" {
			add(int64(77), path)
		} else if text, isText := value.(string); isText && key != "app" {
			add(text+"7", path)
		}
	})
	pod := keys("spec", "template", "spec")
	for _, pairs := range []object.Path{keys("metadata", "labels"), keys("metadata", "annotations"), slices.Concat(pod, keys("nodeSelector"))} {
		add("later", pairs, keys("later"))
	}
	byName := object.Keys{"name"}
	containers, _ := slices.Concat(pod, keys("containers")).Get(doc)
	for _, c := range object.AsList(containers) {
		container := slices.Concat(pod, keys("containers")).Below(byName.Step(c))
		add("7Mi", container, keys("resources", "requests", "memory"))
		add("7Mi", container, keys("resources", "limits", "ephemeral-storage"))
		if args, _ := container.Below(object.Step{Key: "args"}).Get(doc); args != nil {
			add("--later", container, keys("args"))
			probes[len(probes)-1].last = true
		}
		for _, first := range []bool{false, true} {
			variable := object.Fields{"name": fmt.Sprint("LATER_", first), "value": "later"}
			add(variable, container, keys("env").Below(byName.Step(variable)))
			probes[len(probes)-1].first = first
		}
	}
	return probes
}

func (p probe) apply(node any, path object.Path) any {
	if len(path) == 0 && p.last {
		return append(object.AsList(node), p.value)
	} else if len(path) == 0 {
		return p.value
	}
	if step := path[0]; step.Item == nil {
		m := object.AsMap(node)
		m[step.Key] = p.apply(m[step.Key], path[1:])
		return m
	}
	list := object.AsList(node)
	switch i := path[0].Index(list); {
	case i >= 0:
		list[i] = p.apply(list[i], path[1:])
		return list
	case p.first:
		return slices.Insert(list, 0, p.value)
	}
	return append(list, p.value)
}

// shown makes all the probes in the base at once, and returns those that the overlay then renders.
func (w *world) shown(base string) (shown []probe) {
	content := w.files()
	var probes []probe
	for _, name := range []string{base + "/web.yaml", base + "/worker.yaml"} {
		first, rest, _ := strings.Cut(content[name], "---\n")
		doc := parse(w.t, first)
		for _, p := range probesOf(doc) {
			p.apply(doc, p.path)
			probes = append(probes, p)
		}
		text, err := yaml.Marshal(doc)
		check(w.t, err)
		content[name] = string(text) + "---\n" + rest
	}
	result, err := build.NewBuilder(renderer).Build(open(w.t, "unused", content).dir, "prod")
	if err != nil {
		w.t.Fatalf("after the base has changed, %v\n%s", err, w.files().diff(w.t, content))
	}
	for _, o := range result.Objects {
		for _, p := range probes {
			if value, _ := p.path.Get(o.Fields); o.ID.Kind == "Deployment" && o.Origin.ID.Name == p.name &&
				(object.Equal(value, p.value) || p.last && slices.Contains(object.AsList(value), p.value)) {
				shown = append(shown, p)
			}
		}
	}
	return shown
}

// After any edits, a change to any other field of a shared base still shows in the render.
func TestNoPatchHidesALaterChangeOfTheBase(t *testing.T) {
	t.Logf("seed %s", flag.Lookup("rapid.seed").Value)
	rapid.Check(t, func(t *rapid.T) {
		content, base := randomOverlay(t), "base"
		if content["base/web.yaml"] == "" {
			base, content["staging/kustomization.yaml"] = "prod/base", "resources: [../prod/base]\n"
		}
		w := newWorld(t, content)
		visible := w.shown(base)
		deployments := slices.DeleteFunc(slices.Clone(w.order), func(id object.ID) bool { return id.Kind != "Deployment" })
		for range 5 {
			id := oneOf(t, "object", deployments...)
			before, fields := w.files(), w.copyOf(id)
			randomEdit(t, fields)
			fields = parse(t, string(encode(t, fields)))
			for _, c := range object.Diff(types[id.Kind], w.objects[id], fields) {
				// A list's new order or items are no edit of its other items, and a struct that goes takes only the fields that it had.
				_, key := c.Path.LastKeys()
				visible = slices.DeleteFunc(visible, func(p probe) bool {
					_, had := p.path.Get(w.objects[id])
					return strings.Contains(id.Name, p.name) && c.Path.Overlaps(p.path) && (key != "env" || c.Op != object.Set) && key != "args" && (key != "resources" || had)
				})
			}
			if v := w.put(id, fields); len(v.Refused) > 0 {
				return // the other property bounds how often
			}
			t.Logf("%s becomes %s\n%s", id, encode(t, fields), before.diff(t, w.files()))
			shown := w.shown(base)
			for _, p := range visible {
				if !slices.ContainsFunc(shown, func(other probe) bool { return other.name == p.name && other.path.Equal(p.path) }) {
					t.Fatalf("a change to %s of %s no longer shows", p.path, p.name)
				}
			}
		}
	})
}
