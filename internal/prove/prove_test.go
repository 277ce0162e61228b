package prove_test

import (
	"encoding/json"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// chart is a source that nests in another. Its values are the data of a ConfigMap that the other
// renders, and it writes them through that. Each of its objects takes its fields from some values.
type chart struct {
	outer   *folder.Folder
	objects prove.Objects
	renders int
}

// uses has, for each object and field, the values that may give it. The first that is set does.
var uses = map[string]map[string][]string{
	"web":    {"replicas": {"web.replicas"}, "image": {"image", "web.image"}, "level": {"level"}},
	"worker": {"replicas": {"worker.replicas"}, "level": {"worker.level", "level"}},
}

var (
	configMaps = &object.Type{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}
	valuesID   = object.ID{Kind: "ConfigMap", Namespace: "shop", Name: "values"}
)

func (c *chart) values() object.Fields {
	found, _ := c.outer.Find(valuesID)
	return object.AsMap(object.Copy(found.Fields))
}

func (c *chart) render() {
	c.objects, c.renders = prove.Objects{}, c.renders+1
	data := object.AsMap(c.values()["data"])
	for name, fields := range uses {
		o := object.Fields{}
		for field, keys := range fields {
			if i := slices.IndexFunc(keys, func(key string) bool { return data[key] != nil }); i >= 0 {
				o[field] = data[keys[i]]
			}
		}
		c.objects[object.ID{Name: name}] = o
	}
}

func (c *chart) Objects() prove.Objects { return c.objects }

func (c *chart) Diff(_ object.ID, have, want object.Fields) []object.Change {
	return object.Diff(nil, have, want)
}

// Candidates offers the last value first, which is often the wrong one.
func (c *chart) Candidates(field prove.Field, _ prove.Extent) iter.Seq[prove.Candidate[object.Fields]] {
	var all []prove.Candidate[object.Fields]
	for _, key := range slices.Backward(uses[field.Key.Name][field.Path[0].Key]) {
		all = append(all, prove.Candidate[object.Fields]{Write: func(data object.Fields) { data[key] = field.New }})
	}
	return slices.Values(all)
}

func (c *chart) Try(writes []func(object.Fields)) (undo func(), failure *prove.Failure) {
	before, after, objects := c.values(), c.values(), c.objects
	for _, write := range writes {
		write(object.AsMap(after["data"]))
	}
	failure = c.write(after)
	c.render()
	return func() { c.write(before); c.objects = objects }, failure
}

func (c *chart) write(values object.Fields) *prove.Failure {
	text, _ := json.Marshal(values)
	live, err := object.Decode(configMaps, text)
	if err != nil {
		return &prove.Failure{Problem: model.Problem{Reason: err.Error()}, Kind: prove.Fatal}
	}
	if refusal := c.outer.Plan([]folder.Change{c.outer.Prepare(nil, live)})[0].Refusal; refusal != nil {
		return &prove.Failure{Problem: refusal.Problem, Kind: prove.Blocked}
	}
	return nil
}

const valuesText = `apiVersion: v1
kind: ConfigMap
metadata: {name: values, namespace: shop}
data:
  image: web:1 # pinned
  level: info
  web.replicas: one
  worker.replicas: one
`

func openChart(t *testing.T, files map[string]string) *chart {
	root := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	dir, err := localdir.Open(root)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dir.Close() })
	rules, _ := object.NewRules(object.Ignore{})
	outer, err := folder.Open(dir, folder.Config{Path: ".", Rules: rules, Renderer: build.Kustomize})
	if err != nil {
		t.Fatal(err)
	}
	c := &chart{outer: outer}
	c.render()
	return c
}

// goals takes pairs of "object.field" and a value.
func (c *chart) goals(pairs ...string) prove.Objects {
	goals := prove.Objects{}
	for pair := range slices.Chunk(pairs, 2) {
		name, field, _ := strings.Cut(pair[0], ".")
		key := object.ID{Name: name}
		if goals[key] == nil {
			goals[key] = maps.Clone(c.objects[key])
		}
		goals[key][field] = pair[1]
	}
	return goals
}

func TestASourceWithinAnotherIsProvenThroughIt(t *testing.T) {
	for name, test := range map[string]struct {
		edits    []string
		from, to string
	}{
		"the value of that field":         {[]string{"web.replicas", "two"}, "web.replicas: one", "web.replicas: two"},
		"not a value that is overridden":  {[]string{"web.image", "web:2"}, "web:1 # pinned", "web:2 # pinned"},
		"not a value that another shares": {[]string{"worker.level", "debug"}, "  worker.replicas", "  worker.level: debug\n  worker.replicas"},
		"a shared value, for both":        {[]string{"web.level", "debug", "worker.level", "debug"}, "info", "debug"},
	} {
		for _, files := range []map[string]string{{"values.yaml": valuesText}, {"values.yaml": valuesText, "kustomization.yaml": "resources: [values.yaml]"}} {
			c := openChart(t, files)
			if result := prove.Reach(c, c.objects, c.goals(test.edits...)); len(result.Missed) > 0 || result.Stray {
				t.Errorf("%s: %+v", name, result)
			}
			plan, err := c.outer.TakePlan()
			if want := strings.Replace(valuesText, test.from, test.to, 1); err != nil || len(plan.Files) != 1 || string(plan.Files[0].Content) != want {
				t.Errorf("%s: got %v, %v, want\n%s", name, plan.Files, err, want)
			}
		}
	}
}

func TestAFieldThatWouldMoveAnotherIsMissed(t *testing.T) {
	c := openChart(t, map[string]string{"values.yaml": valuesText})
	result := prove.Reach(c, c.objects, c.goals("web.level", "debug"))
	if plan, _ := c.outer.TakePlan(); result.Missed[object.ID{Name: "web"}].String() != "level" || len(plan.Files) > 0 {
		t.Errorf("got %+v, and the plan %v", result, plan.Files)
	}
}

func TestFieldsThatAllLandShareOneRender(t *testing.T) {
	c := openChart(t, map[string]string{"values.yaml": valuesText})
	if prove.Reach(c, c.objects, c.goals("web.replicas", "two", "worker.replicas", "two")); c.renders != 2 {
		t.Errorf("there were %d renders after the first", c.renders-1)
	}
}

func TestAnObjectThatComesOrStaysUnaskedIsAStray(t *testing.T) {
	c := openChart(t, map[string]string{"values.yaml": valuesText})
	if !prove.Reach(c, prove.Objects{}, nil).Stray || !prove.Reach(c, c.objects, prove.Objects{{Name: "web"}: nil}).Stray {
		t.Error("it went unnoticed")
	}
}

func TestSettleLeavesOutOnlyWhatFails(t *testing.T) {
	var written []int
	out := prove.Settle([]int{1, 2, 3, 4, 5, 6}, func(some []int) *prove.Setback {
		if i := slices.Index(some, 2); i >= 0 {
			return &prove.Setback{Blamed: map[int]*model.Problem{i: {Reason: "blamed"}}}
		} else if slices.Contains(some, 5) {
			return &prove.Setback{Failure: prove.Failure{Problem: model.Problem{Reason: "found by halving"}}}
		}
		written = append(written, some...)
		return nil
	})
	if !slices.Equal(written, []int{1, 3, 4, 6}) || len(out) != 2 || out[2].Reason != "blamed" || out[5].Reason != "found by halving" {
		t.Errorf("wrote %v, and left out %v", written, out)
	}
}

func TestAFatalFailureIsNotTriedAgain(t *testing.T) {
	attempts := 0
	out := prove.Settle([]int{1, 2, 3}, func([]int) *prove.Setback {
		attempts++
		return &prove.Setback{Failure: prove.Failure{Kind: prove.Fatal}}
	})
	if attempts != 1 || len(out) != 3 {
		t.Errorf("%d attempts left out %v", attempts, out)
	}
}
