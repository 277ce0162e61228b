package build_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/render"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of the first random overlay")
	overlays = flag.Int("overlays", 4, "how many random overlays to change")
)

// Whatever a builder has built before, and however it slices its first build, its result is that of a whole build.
func TestPartialAndWholeBuildsAgree(t *testing.T) {
	var changes, partial int
	for n := range uint64(*overlays) {
		t.Run(fmt.Sprint("seed=", *seed+n), func(t *testing.T) {
			o := randomOverlay{Rand: rand.New(rand.NewPCG(*seed+n, 0))}
			context, b := o.context(), newBuilder()
			o.start()
			var before files
			defer func() {
				if t.Failed() {
					t.Logf("with %+v, from\n%s\nto\n%s", context, before, o.files())
				}
			}()
			for i := range 30 {
				earlier := slices.Clone(o.entries)
				before = o.files()
				o.change()
				result, err := rebuild(t, b, o.files(), context)
				if i%3 == 0 {
					_, _ = rebuild(t, newBuilder().WithSlicesOf(1+i%4), o.files(), context)
				}
				if err != nil {
					o.entries = earlier
					continue
				}
				if i%4 == 0 {
					b.Rest(result)
					if again, _ := rebuild(t, b, o.files(), context); again.Built > 0 {
						t.Fatalf("%d objects were built after a rest", again.Built)
					}
				} else if i%9 == 0 {
					b.Rest(result)
				}
				if changes++; result.Built < len(result.Origins) {
					partial++
				} else if o.IntN(2) == 0 {
					o.entries = earlier // or what needs a whole build would pile up
				}
			}
		})
	}
	if t.Logf("%d of %d builds were partial", partial, changes); partial*3 < changes {
		t.Error("that is less than a third")
	}
}

// A guard reports just the changes that a whole build fails after, and did not before.
func TestAGuardAgreesWithWholeBuilds(t *testing.T) {
	for n := range uint64(*overlays) {
		o := randomOverlay{Rand: rand.New(rand.NewPCG(*seed+n, 0))}
		o.start()
		for range 30 {
			earlier, before, content := slices.Clone(o.entries), o.files(), o.files()
			broken, err := newBuilder().Guard(content, "app")
			if err != nil {
				t.Fatal(err)
			}
			o.change()
			clear(content)
			maps.Copy(content, o.files())
			_, err = newBuilder().Build(content, "app")
			if got := broken(); got != (err != nil) {
				t.Fatalf("seed %d: the guard says %t, and the build %v, from\n%s\nto\n%s", *seed+n, got, err, before, content)
			}
			// Now and then, one more change is made to what does not build.
			if err != nil && o.IntN(4) == 0 {
				broken, _ = newBuilder().Guard(content, "app")
				o.change()
				clear(content)
				if maps.Copy(content, o.files()); broken() {
					t.Fatalf("seed %d: the guard blames a change for an earlier fault in\n%s", *seed+n, content)
				}
			}
			if err != nil {
				o.entries = earlier
			}
		}
	}
}

// randomOverlay is app, with two bases, a component and a base of those. Its
// objects refer to each other, and some share a name or collide.
type randomOverlay struct {
	*rand.Rand
	entries []entry
	made    int
}

// entry is an item of a kustomization's list or, with no list, one of its fields.
type entry struct {
	dir, list, item string
	// text is added to the file, if there is one.
	file, text string
	// again makes another entry of its kind, for the same object.
	again func() entry
}

func (o *randomOverlay) pick(choices ...string) string { return choices[o.IntN(len(choices))] }

func (o *randomOverlay) name() string {
	if o.IntN(5) == 0 {
		return o.pick("a1", "a1", "p-a1", "a1-l", "b.1", "'12'")
	}
	return fmt.Sprint(o.pick("a", "b", "c", "d"), o.IntN(10))
}

// declared returns the name of some document of a kind, or now and then any name.
func (o *randomOverlay) declared(kind string) string {
	names := []string{o.name()}
	for _, e := range o.entries {
		if _, rest, found := strings.Cut(e.text, "kind: "+kind+", metadata: {name: "); found && e.list == "resources" {
			name, _, _ := strings.Cut(rest, ",")
			names = append(names, name, name, name)
		}
	}
	return o.pick(names...)
}

func (o *randomOverlay) reference(kind string) string {
	return strings.Trim(o.pick(o.name(), o.declared(kind)), "'")
}

// missed returns a name that some Deployment refers to, or any name.
func (o *randomOverlay) missed() string {
	_, rest, found := strings.Cut(o.entries[o.IntN(len(o.entries))].text, o.pick("configMap: {name: ", "serviceAccountName: "))
	if !found {
		return o.name()
	}
	return "'" + strings.Trim(rest[:strings.IndexAny(rest, ",}")], "'") + "'"
}

func (o *randomOverlay) image() string { return o.pick("web", "proxy", "mirror.example/proxy") }

func (o *randomOverlay) context() *render.Context {
	patches := []types.Patch{{Patch: "[{op: add, path: /spec/paused, value: true}]", Target: &types.Selector{LabelSelector: "workload"}}}
	images := []types.Image{{Name: "proxy", NewTag: "7"}}
	return []*render.Context{
		nil, nil,
		{Tool: flux.Builder{}, Path: "app", Namespace: "shop", Images: images, Patches: patches},
		{Tool: argocd.Builder{}, Path: "app", NamePrefix: "p-", Images: images, BuildLabels: []types.Label{{Pairs: map[string]string{"by": "argo"}}}},
	}[o.IntN(4)]
}

func (o *randomOverlay) start() {
	o.entries = []entry{
		{dir: "app", list: "resources", item: "../left"}, {dir: "app", list: "resources", item: "../right"},
		{dir: "app", list: "components", item: "../extra"}, {dir: "left", list: "resources", item: "../common"},
		{dir: "extra", item: "kind: Component"}, {dir: "common", item: "kind: Kustomization"},
		{dir: "left", item: o.pick("namePrefix: p-", "nameSuffix: -l", "namespace: left")},
		{dir: "right", item: o.pick("namePrefix: r-", "namespace: shop", "commonLabels: {side: right}")},
		{dir: "app", item: o.pick("namePrefix: p-", "namespace: shop", "commonAnnotations: {team: a}")},
	}
	if o.IntN(3) == 0 {
		o.entries = append(o.entries, entry{dir: "right", list: "resources", item: "../common"})
	}
	for range 10 {
		o.entries = append(o.entries, o.document(), o.document())
		if _, err := newBuilder().Build(o.files(), "app"); err != nil {
			o.entries = o.entries[:len(o.entries)-2]
		}
	}
}

func (o *randomOverlay) change() {
	for range 1 + o.IntN(5)/4 {
		switch i, action := o.IntN(len(o.entries)), o.IntN(10); {
		case o.entries[i].again != nil && action < 4:
			o.entries[i] = o.entries[i].again()
		case o.entries[i].again != nil && action < 6:
			o.entries = slices.Delete(o.entries, i, i+1)
		case action%4 == 0:
			o.entries = slices.Insert(o.entries, i, o.document())
		default:
			o.entries = slices.Insert(o.entries, i, o.setting())
		}
	}
}

func repeatable(draw func() entry) entry {
	e := draw()
	e.again = func() entry { return repeatable(draw) }
	return e
}

func (o *randomOverlay) document() entry {
	o.made++
	dir, file := o.pick("app", "left", "right", "common", "extra"), o.pick("all.yaml", fmt.Sprintf("%d.yaml", o.made))
	kind := o.pick("Deployment", "Deployment", "ConfigMap", "ConfigMap", "ServiceAccount", "RoleBinding", "ClusterRole")
	name := o.pick(o.name(), o.name(), o.missed()) + o.pick("", "", "", ", namespace: shop", ", namespace: left")
	return repeatable(func() entry {
		e := entry{dir: dir, list: "resources", item: file, file: file}
		switch metadata := name + ", labels: {tier: " + o.pick("front", "back"); kind {
		case "Deployment":
			e.text = deployment(metadata+", workload: any}", o.image()+":1",
				fmt.Sprintf("serviceAccountName: %s, volumes: [{name: v, configMap: {name: %s}}]", o.reference("ServiceAccount"), o.reference("ConfigMap")))
		case "RoleBinding":
			e.text = manifest(kind, metadata+"}", fmt.Sprintf("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s}, "+
				"subjects: [{kind: ServiceAccount, name: %s, namespace: %s}]", o.reference("ClusterRole"), o.reference("ServiceAccount"), o.pick("shop", "left", "default")))
		case "ClusterRole":
			e.text = manifest(kind, metadata+"}", "rules: [{resourceNames: ["+o.reference("ConfigMap")+"]}]")
		default:
			e.text = manifest(kind, metadata+"}", "data: {k: "+o.pick(o.name(), o.image())+"}")
		}
		return e
	})
}

func (o *randomOverlay) setting() entry {
	o.made++
	dir, file, kind := o.pick("app", "app", "app", "app", "left", "extra"), fmt.Sprintf("%d.yaml", o.made), o.IntN(13)
	name, data, account := o.declared("Deployment"), o.declared("ConfigMap"), o.declared("ServiceAccount")
	fresh := o.missed()
	return repeatable(func() entry {
		target := "{" + o.pick("kind: Deployment, name: "+name, "kind: Deployment, name: "+name, "kind: Deployment", "kind: Deployment, name: '[ab].*'",
			"kind: Deployment, labelSelector: tier=front") + "}"
		merge := o.pick(deployment(name, o.image()+":2", "serviceAccountName: "+o.reference("ServiceAccount")), manifest("ConfigMap", data, "data: {k: "+o.name()+"}"),
			manifest("ServiceAccount", account, "$patch: delete"))
		operations := "- " + o.pick("{op: add, path: /spec/template/spec/serviceAccountName, value: "+o.name()+"}",
			"{op: replace, path: /spec/template/spec/containers/0/image, value: "+o.image()+"}", "{op: test, path: /spec/replicas, value: 1}",
			"{op: replace, path: /metadata/name, value: "+o.name()+"}", "{op: add, path: /metadata/labels/tier, value: front}") + "\n"
		e := entry{dir: dir, file: file}
		switch kind {
		case 0:
			e.list, e.item, e.text = "patches", "{path: "+file+"}", merge
		case 1:
			e.list, e.item, e.text = "patches", "{path: "+file+", target: "+target+"}", operations
		case 2:
			e.list, e.item = "patches", fmt.Sprintf("{target: {name: %s, labelSelector: tier=back}, patch: %q}", data, manifest("ConfigMap", "any", "$patch: delete"))
		case 3:
			e.list, e.item, e.text = "patchesStrategicMerge", file, merge
		case 4:
			e.list, e.item, e.text = "patchesJson6902", "{path: "+file+", target: {kind: Deployment, name: "+name+"}}", operations
		case 5:
			e.list, e.item = "transformers", file
			e.text = fmt.Sprintf("{apiVersion: builtin, kind: PatchTransformer, metadata: {name: %s}, target: %s, patch: %q}\n", o.name(), target, operations)
		case 6, 7:
			e.list, e.item = "images", "{name: "+o.image()+", "+o.pick("newTag: '3'", "newTag: '4'", "newName: "+o.image())+"}"
		case 8:
			e.list, e.item = "replicas", fmt.Sprintf("{name: %s, count: %d}", name, o.IntN(3))
		case 9, 10:
			e.list, e.text = "configMapGenerator", "k="+o.reference("ServiceAccount")+"\n"
			e.item = "{envs: [" + file + "], name: " + o.pick(fresh, fresh, data+", behavior: merge", data+", behavior: replace") + "}"
		case 11:
			e.list = "replacements"
			e.item = "{source: {kind: ConfigMap, name: " + data + ", fieldPath: data.k}, targets: [{select: " + target + ", fieldPaths: [" +
				o.pick("spec.template.spec.serviceAccountName", "spec.template.spec.containers.0.image", "spec.template.spec.volumes.0.configMap.name") + "]}]}"
		default:
			e.list, e.item = "labels", "{pairs: {tier: "+o.pick("front", "back")+"}}"
		}
		return e
	})
}

func (o *randomOverlay) files() files {
	content, lists := files{}, map[[2]string][]string{}
	for _, e := range o.entries {
		if name := e.dir + "/" + e.file; e.text != "" && content[name] != "" {
			content[name] += "---\n" + e.text
			continue
		} else if e.text != "" {
			content[name] = e.text
		}
		if e.list == "" {
			content[e.dir+"/kustomization.yaml"] += e.item + "\n"
		} else {
			lists[[2]string{e.dir, e.list}] = append(lists[[2]string{e.dir, e.list}], e.item)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(lists), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		content[key[0]+"/kustomization.yaml"] += key[1] + ": [" + strings.Join(lists[key], ", ") + "]\n"
	}
	return content
}
