package folder_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const releaseFile = "prod/release.yaml"

func helmRelease(name, chart string) string {
	return fmt.Sprintf(`apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: %s
spec:
  chart:
    spec:
      chart: charts/%s
      sourceRef: {kind: GitRepository, name: home}
`, name, chart)
}

func application(name, chart string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: %s
spec:
  destination: {namespace: shop}
  source:
    repoURL: %s
    targetRevision: main
    path: charts/%s
`, name, homeURL, chart)
}

// tally counts where edits went.
type tally struct{ values, patch, refused int }

// What a random value does to a release's objects is played as live edits. The folder then renders just that.
// It does so by values, unless the value has also changed an object of a kind that is not mirrored.
func TestRandomValuesAreFoundAgain(t *testing.T) {
	for kind, document := range map[string]func(name, chart string) string{"HelmRelease": helmRelease, "Application": application} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			samples, went := sampleCharts(t), tally{}
			rapid.Check(t, func(t *rapid.T) {
				chart := oneOf(t, "chart", "hello", "store")
				playRandomValues(t, samples.with(files{releaseFile: document(chart, chart)}), chart, &went)
			})
			if t.Logf("-rapid.seed %s: %+v", flag.Lookup("rapid.seed").Value, went); went.values == 0 {
				t.Error("nothing was played")
			}
		})
	}
}

func playRandomValues(t *rapid.T, content files, chart string, went *tally) {
	home := []string{"spec", "values"}
	if parse(t, content[releaseFile])["kind"] == "Application" {
		home = []string{"spec", "source", "helm", "valuesObject"}
	}
	w := newHelmWorld(t, content)
	for range 3 {
		before := w.files()
		keys, value := randomValue(t, parse(t, content["charts/"+chart+"/values.yaml"]))
		resource := parse(t, before[releaseFile])
		below(resource, slices.Concat(home, keys[:len(keys)-1])...)[keys[len(keys)-1]] = value
		text, err := yaml.Marshal(resource)
		check(t, err)
		_, unmirrored := w.rendered()
		w.write(files{releaseFile: string(text)})
		wanted, others := w.rendered()
		w.write(files{releaseFile: before[releaseFile]})

		v, played := w.play(wanted)
		missed := went.patch + went.refused
		diff := before.diff(t, w.files())
		switch t.Logf("%s becomes %v\n%s%s", strings.Join(keys, "."), value, diff, problems(v)); {
		case !played:
		case problems(v) != nil:
			went.refused++
		case !object.Equal(at(parse(t, w.files()[releaseFile]), "spec", "postRenderers"), at(parse(t, before[releaseFile]), "spec", "postRenderers")):
			went.patch++
		default:
			went.values++
		}
		if went.patch+went.refused > missed && object.Equal(unmirrored, others) {
			t.Fatalf("no value was found")
		}
		w.settle(v)
	}
}

// play edits the objects that differ, several while the folder hears nothing. It plays nothing if objects would come or go.
func (w helmWorld) play(wanted map[object.ID]object.Fields) (v model.Verdict, played bool) {
	var edited []object.ID
	for _, id := range slices.SortedFunc(maps.Keys(wanted), object.ID.Compare) {
		if w.objects[id] == nil || len(wanted) != len(w.objects) {
			return v, false
		}
		// Nobody edits a checksum.
		maps.Copy(checksumsIn(wanted[id]), checksumsOf(w.objects[id]))
		if !id.IsSecret() && !w.isSame(wanted[id], w.objects[id]) {
			edited = append(edited, id)
		}
	}
	w.down = len(edited) > 1
	for _, id := range edited {
		v = w.put(id, wanted[id])
	}
	if w.down {
		v = w.restart()
	}
	return v, len(edited) > 0
}

// checksumsIn returns the annotations of a workload's Pods.
func checksumsIn(fields object.Fields) object.Fields {
	return object.AsMap(at(fields, "spec", "template", "metadata", "annotations"))
}

func checksumsOf(fields object.Fields) object.Fields {
	checksums := maps.Clone(checksumsIn(fields))
	maps.DeleteFunc(checksums, func(key string, _ any) bool { return !strings.HasPrefix(key, "checksum/") })
	return checksums
}

// randomValue picks one of a chart's own, and gives it another of its kind that an API server would take.
func randomValue(t *rapid.T, defaults object.Fields) (keys []string, value any) {
	var all [][]string
	var walk func(keys []string, value any)
	walk = func(keys []string, value any) {
		for _, key := range slices.Sorted(maps.Keys(object.AsMap(value))) {
			walk(append(slices.Clip(keys), key), at(value, key))
		}
		if _, isSwitch := value.(bool); len(object.AsMap(value)) == 0 && (!isSwitch || keys[len(keys)-1] != "enabled") && anotherOf(keys, value, 0) != nil {
			all = append(all, keys)
		}
	}
	walk(nil, defaults)
	keys = oneOf(t, "value", all...)
	return keys, anotherOf(keys, at(defaults, keys...), rapid.IntRange(1, 9).Draw(t, "variant"))
}

// anotherOf returns nil for a value whose kind it does not know.
func anotherOf(keys []string, value any, n int) any {
	name, word := strings.ToLower(keys[len(keys)-1]), []string{"v%d", "1.%d0", "%d", "x-%d.y"}[n%4]
	word = fmt.Sprintf(word, n)
	switch v := value.(type) {
	case bool:
		return !v
	case int64:
		return v + int64(n)
	case string:
		return fmt.Sprint(v, "x", n)
	}
	switch {
	case strings.HasSuffix(name, "annotations"), strings.HasSuffix(name, "labels"), name == "nodeselector":
		return object.Fields{fmt.Sprint("example.com/k", n%3): word}
	case name == "resources":
		return object.Fields{"limits": object.Fields{"memory": fmt.Sprint(n, "Gi")}}
	case strings.HasSuffix(name, "securitycontext"):
		return object.Fields{"runAsUser": n}
	case name == "tolerations":
		return []any{object.Fields{"key": word, "operator": "Exists"}}
	case name == "imagepullsecrets":
		return []any{object.Fields{"name": word}}
	case strings.HasSuffix(name, "volumes"):
		return []any{object.Fields{"name": word, "secret": object.Fields{"secretName": word}}}
	}
	return nil
}
