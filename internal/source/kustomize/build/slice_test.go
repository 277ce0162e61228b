package build_test

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

func (f files) Stat(name string) (gitrepo.Entry, error) {
	if text, found := f[name]; found {
		return gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(text))}, nil
	}
	if below, _ := f.List(name); len(below) > 0 {
		return gitrepo.Entry{Path: name, Kind: gitrepo.Dir}, nil
	}
	return gitrepo.Entry{}, fs.ErrNotExist
}

func (f files) Read(name string) ([]byte, error) { return []byte(f[name]), nil }

func (f files) List(dir string) (entries []gitrepo.Entry, _ error) {
	for name, text := range f {
		if strings.HasPrefix(name, dir+"/") {
			entries = append(entries, gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(text))})
		}
	}
	return entries, nil
}

// outcome is all that a caller learns from a build.
func outcome(result *build.Result, err error) (lines []string) {
	if err != nil {
		// kustomize picks one of several faults at random.
		return []string{"it does not build"}
	}
	for _, o := range result.Objects {
		lines = append(lines, fmt.Sprint(o.ID, o.Hashed, o.Origin.Place(), len(o.Origin.Patches), o.Fields))
	}
	return lines
}

// rebuild has a builder build app again, and compares that with a new builder's result.
func rebuild(t interface{ Fatalf(string, ...any) }, b *build.Builder, content files, c *render.Context) (*build.Result, error) {
	build := func(b *build.Builder) (*build.Result, error) {
		if c != nil {
			return b.BuildApplied(content, c, "app")
		}
		return b.Build(content, "app")
	}
	result, err := build(b)
	if diff := cmp.Diff(outcome(build(newBuilder())), outcome(result, err)); diff != "" {
		t.Fatalf("the builds differ (-whole +again):\n%s", diff)
	}
	return result, err
}

func deployment(name, image, pod string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: 1, "+
		"template: {spec: {containers: [{name: main, image: '%s'}], %s}}}}\n", name, image, pod)
}

func manifest(kind, metadata, body string) string {
	version := "v1"
	if strings.Contains(kind, "Role") {
		version = "rbac.authorization.k8s.io/v1"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", version, kind, metadata, body)
}

// shop is an overlay with one use of most constructs, and 20 objects that have nothing to do with them.
func shop() files {
	var bystanders []string
	for i := range 20 {
		bystanders = append(bystanders, manifest("ConfigMap", fmt.Sprint("bystander-", i), fmt.Sprintf("data: {k: v%d}", i)))
	}
	return files{
		"base/kustomization.yaml": "resources: [web.yaml, worker.yaml, access.yaml, bystanders.yaml]\nconfigMapGenerator: [{name: settings, literals: [mode=fast]}]\n",
		"base/web.yaml":           deployment("web", "shop/web:1", "serviceAccountName: robot, volumes: [{name: v, configMap: {name: settings}}, {name: w, configMap: {name: later}}]"),
		"base/worker.yaml":        deployment("worker", "shop/worker:1", ""),
		"base/access.yaml": manifest("ServiceAccount", "robot", "") + "---\n" +
			manifest("RoleBinding", "access", "subjects: [{kind: ServiceAccount, name: robot, namespace: shop}]"),
		"base/bystanders.yaml": strings.Join(bystanders, "---\n"),
		"app/own.yaml":         manifest("ConfigMap", "theme", "data: {colour: green}"),
		"app/later.yaml":       manifest("ConfigMap", "later", ""),
		"app/native.yaml":      manifest("Service", "native, namespace: shop", ""),
		"app/worker.yaml":      "{apiVersion: apps/v1, kind: Deployment, metadata: {name: worker}, spec: {paused: true}}\n",
		"app/last.yaml":        "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: last}, target: {name: theme}, patch: '- {op: replace, path: /metadata/name, value: bare}'}\n",
		root: `resources: [../base, own.yaml]
namespace: shop
namePrefix: prod-
labels: [{pairs: {app: web}}]
patches: [{path: worker.yaml}]
images: [{name: shop/web, newName: mirror/web}, {name: mirror/web, newTag: "2"}]
replicas: [{name: worker, count: 5}]
replacements: [{source: {name: bystander-1, fieldPath: data.k}, targets: [{select: {name: bystander-2}, fieldPaths: [data.k]}]}]
`,
	}
}

func TestAChangeBuildsOnlyWhatItAffects(t *testing.T) {
	const whole = -1
	flux := &render.Context{
		Tool: flux.Builder{}, Path: "app", NameSuffix: "-eu", Images: []types.Image{{Name: "shop/worker", NewTag: "3"}},
		Patches: []types.Patch{{Patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: bystander-3}, data: {k: flux}}"}},
	}
	for name, c := range map[string]struct {
		file, old, new string
		// most is how many objects may be built, of 26.
		most int
	}{
		"nothing":                     {root, "", "# A comment.\n", 0},
		"a field":                     {"app/own.yaml", "green", "red", 1},
		"one document of many":        {"base/bystanders.yaml", "v7", "other", 1},
		"a patch":                     {"app/worker.yaml", "true", "false", 1},
		"a new patch":                 {root, "patches: [", "patches: [{patch: '" + strings.TrimSpace(manifest("ConfigMap", "bystander-5", "data: {a: b}")) + "'}, ", 1},
		"a last patch":                {root, "", "transformers: [last.yaml]\n", 1},
		"an image":                    {root, `"2"`, `"3"`, 5},
		"replicas":                    {root, "count: 5", "count: 6", 1},
		"a generator":                 {"base/kustomization.yaml", "fast", "slow", 3},
		"a replacement's source":      {"base/bystanders.yaml", "v1}", "other}", 2},
		"a new reference":             {"base/worker.yaml", "], }", "], serviceAccountName: robot}", 3},
		"a new object, once missed":   {root, "own.yaml", "own.yaml, later.yaml", 4},
		"the first of a namespace":    {root, "own.yaml", "own.yaml, native.yaml", 8},
		"a removed object":            {root, ", own.yaml", "", 0},
		"a patch that deletes":        {root, "patches: [", "patches: [{patch: '" + strings.TrimSpace(manifest("ServiceAccount", "robot", "$patch: delete")) + "'}, ", 8},
		"a layer's first image":       {"base/kustomization.yaml", "", "images: [{name: other, newTag: '1'}]\n", whole},
		"the prefix":                  {root, "prod-", "live-", whole},
		"a rename by a replacement":   {root, "[data.k]", "[metadata.name]", whole},
		"a transformer of any object": {root, "", "transformers: ['{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, prefix: x, fieldSpecs: [{path: metadata/name}]}']\n", whole},
	} {
		t.Run(name, func(t *testing.T) {
			for _, context := range []*render.Context{nil, flux} {
				content, b := shop(), newBuilder()
				if context == nil {
					_, _ = b.Build(content, "app") // the next build tells of any error
				} else {
					_, _ = b.BuildApplied(content, context, "app")
				}
				if !strings.Contains(content[c.file], c.old) {
					t.Fatalf("%s lacks %q", c.file, c.old)
				}
				content[c.file] = strings.Replace(content[c.file], c.old, c.new, 1)
				result, err := rebuild(t, b, content, context)
				if err != nil {
					t.Fatal(err)
				}
				if c.most == whole && result.Built != len(result.Origins) || c.most != whole && result.Built > c.most {
					t.Errorf("%d of %d objects were built", result.Built, len(result.Origins))
				}
			}
		})
	}
}

func TestALargeOverlayIsNeverBuiltWhole(t *testing.T) {
	content := shop()
	content[root] = strings.Replace(content[root], "own.yaml", "own.yaml, many.yaml, native.yaml", 1)
	for i := range 150 {
		content["app/many.yaml"] += "---\n"[:min(i, 1)*4] + deployment(fmt.Sprint("copy-", i), "copy", "volumes: [{name: v, configMap: {name: settings}}]")
	}
	most := 0
	sliced, err := build.NewBuilder(func(r child.Request) ([][]byte, error) {
		objects, err := renderer(r)
		most = max(most, len(objects))
		return objects, err
	}).Build(content, "app")
	if diff := cmp.Diff(outcome(newBuilder().WithSlicesOf(1000).Build(content, "app")), outcome(sliced, err)); diff != "" || err != nil || most > 70 {
		t.Errorf("a run had %d objects; %v; the builds differ (-whole +sliced):\n%s", most, err, diff)
	}
}

func TestAGuardBuildsOnlyTheChange(t *testing.T) {
	content, built := shop(), 0
	broken, err := build.NewBuilder(func(r child.Request) ([][]byte, error) {
		objects, err := renderer(r)
		built += len(objects)
		return objects, err
	}).Guard(content, "app")
	content["base/bystanders.yaml"] = strings.Replace(content["base/bystanders.yaml"], "v7", "other", 1)
	if err != nil || broken() || built != 1 {
		t.Errorf("%d objects were built; %v", built, err)
	}
}

// kustomize resolves a subject by the namespaces in which other objects were declared.
func TestASubjectDependsOnObjectsThatItDoesNotName(t *testing.T) {
	content, b := shop(), newBuilder()
	for _, change := range [][3]string{
		{root, "", ""},
		{root, "own.yaml", "own.yaml, native.yaml"},
		{"base/access.yaml", "subjects:", "other: field, subjects:"},
		{root, ", native.yaml", ""},
	} {
		content[change[0]] = strings.Replace(content[change[0]], change[1], change[2], 1)
		if _, err := rebuild(t, b, content, nil); err != nil {
			t.Fatal(err)
		}
	}
}

func (f files) String() (text string) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		text += "== " + name + "\n" + f[name]
	}
	return text
}
