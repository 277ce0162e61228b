package folder_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	gocmp "github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/test/cluster"
)

const namespace = "shop"

// types are by kind, with the schemas of a real API server.
var types = map[string]*object.Type{}

var renderer = child.NewPool(child.DefaultLimits()).Renderer(context.Background())

func TestMain(m *testing.M) {
	child.Serve(map[string]child.Tool{build.Tool: build.Kustomize, chart.Tool: chart.Helm})
	// The command line is parsed later, so it can still ask for another seed.
	err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "30"), flag.Set("rapid.nofailfile", "true"), loadTypes())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func loadTypes() (err error) {
	c, err := cluster.Start(context.Background(), cluster.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()
	api, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	for _, t := range []*object.Type{
		{Kind: "ConfigMap", Resource: "configmaps", Namespaced: true},
		{Kind: "Secret", Resource: "secrets", Namespaced: true},
		{Kind: "Service", Resource: "services", Namespaced: true},
		{Group: "apps", Kind: "Deployment", Resource: "deployments", Namespaced: true},
		{Group: "networking.k8s.io", Kind: "Ingress", Resource: "ingresses", Namespaced: true},
		{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Resource: "clusterroles"},
	} {
		t.Version, t.Tools, types[t.Kind] = "v1", tools.All(), t
		url := path.Join("/openapi/v3/apis", t.Group, "v1")
		if t.Group == "" {
			url = "/openapi/v3/api/v1"
		}
		doc, err := api.RESTClient().Get().AbsPath(url).DoRaw(context.Background())
		if err == nil {
			t.Schema, err = object.SchemaFromOpenAPI(doc, t.Group, "v1", t.Kind)
		}
		if err != nil {
			return err
		}
	}
	types["Widget"] = &object.Type{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true, Tools: tools.All()}
	return nil
}

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func parse(t tester, text string) (doc object.Fields) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	check(t, err)
	check(t, utiljson.Unmarshal(data, &doc))
	return doc
}

func encode(t tester, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	check(t, err)
	return data
}

func decode(t tester, fields object.Fields) *object.Object {
	t.Helper()
	o, err := object.Decode(types[fields["kind"].(string)], encode(t, fields))
	check(t, err)
	return o
}

// files are by path. Content that starts with linkTo is a symbolic link.
type files map[string]string

const linkTo = "link to "

func (f files) with(changed files, removed ...string) files {
	out := files{}
	maps.Copy(out, f)
	maps.Copy(out, changed)
	maps.DeleteFunc(out, func(name, _ string) bool { return slices.Contains(removed, name) })
	return out
}

// diff compares two whole folders.
func (f files) diff(t tester, after files) (text string) {
	for _, name := range slices.Sorted(maps.Keys(f.with(after))) {
		label := func(side string, in files) string {
			if _, exists := in[name]; exists {
				return side + name
			}
			return "/dev/null"
		}
		unified, err := udiff.ToUnified(label("a/", f), label("b/", after), f[name], udiff.Lines(f[name], after[name]), 1)
		check(t, err)
		text += unified
	}
	return text
}

// repository is files on disk, with one target's folder open on them.
type repository struct {
	t      tester
	root   string
	dir    *localdir.Dir
	config folder.Config
	*folder.Folder
	// reads counts those of each file.
	reads map[string]int
	// plan is the last one that was committed.
	plan folder.Plan
}

func open(t tester, dir string, content files) *repository {
	t.Helper()
	root, err := os.MkdirTemp("", "backflow-folder-")
	check(t, err)
	r := &repository{t: t, root: root, reads: map[string]int{}, config: folder.Config{Path: dir, Namespace: namespace, Renderer: renderer}}
	r.write(content)
	r.dir, err = localdir.Open(root)
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(r.dir.Close(), os.RemoveAll(root))) })
	r.config.Rules, err = object.NewRules(object.Ignore{})
	check(t, err)
	r.reopen()
	return r
}

type countedFiles struct {
	*localdir.Dir
	reads map[string]int
}

func (c countedFiles) Read(name string) ([]byte, error) {
	c.reads[name]++
	return c.Dir.Read(name)
}

func (r *repository) reopen() {
	r.t.Helper()
	var err error
	r.Folder, err = folder.Open(countedFiles{r.dir, r.reads}, r.config)
	check(r.t, err)
}

func (r *repository) write(content files) {
	for name, text := range content {
		name = filepath.Join(r.root, name)
		check(r.t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.RemoveAll(name)))
		if to, isLink := strings.CutPrefix(text, linkTo); isLink {
			check(r.t, os.Symlink(to, name))
		} else {
			check(r.t, os.WriteFile(name, []byte(text), 0o644))
		}
	}
}

func (r *repository) files() files {
	entries, err := r.dir.List(".")
	check(r.t, err)
	content := files{}
	for _, entry := range entries {
		name := filepath.Join(r.root, entry.Path)
		if entry.Kind == gitrepo.Symlink {
			to, err := os.Readlink(name)
			check(r.t, err)
			content[entry.Path] = linkTo + to
		} else {
			text, err := os.ReadFile(name)
			check(r.t, err)
			content[entry.Path] = string(text)
		}
	}
	return content
}

// commit carries out the plan, as the worker does.
func (r *repository) commit() {
	r.t.Helper()
	var err error
	r.plan, err = r.TakePlan()
	check(r.t, err)
	check(r.t, r.dir.Apply(r.plan.Files))
	_, err = r.Sync(countedFiles{r.dir, r.reads}, nil)
	check(r.t, err)
}

// push makes somebody else's commit.
func (r *repository) push(changed files, removed ...string) folder.Update {
	r.t.Helper()
	for _, name := range removed {
		check(r.t, os.Remove(filepath.Join(r.root, name)))
	}
	r.write(changed)
	update, err := r.Sync(countedFiles{r.dir, r.reads}, append(slices.Collect(maps.Keys(changed)), removed...))
	check(r.t, err)
	return update
}

// expect commits, and compares the whole repository.
func (r *repository) expect(want files) {
	r.t.Helper()
	r.commit()
	equal(r.t, "files", r.files(), want)
}

// says checks the problems of a verdict: each line must start with the given one.
func says(t tester, v model.Verdict, want ...string) {
	t.Helper()
	got := problems(v)
	for i := range min(len(got), len(want)) {
		if strings.HasPrefix(got[i], want[i]) {
			got[i] = want[i]
		}
	}
	equal(t, "problems", got, want)
}

func problems(v model.Verdict) (lines []string) {
	for _, p := range v.Refused {
		lines = append(lines, "refused "+p.String())
	}
	for _, p := range v.Diverged {
		lines = append(lines, "diverged "+p.String())
	}
	for _, d := range v.Doubts {
		if d.Reason == model.ReasonPossibleSecret {
			lines = append(lines, "withheld "+d.Problem.String())
		}
	}
	return lines
}

func idOf(kind, name string) object.ID {
	id := object.ID{Group: types[kind].Group, Kind: kind, Name: name}
	if types[kind].Namespaced {
		id.Namespace = namespace
	}
	return id
}

// place gives a manifest the namespace that it has live.
func place(fields object.Fields) object.ID {
	metadata := fields["metadata"].(object.Fields)
	if written, _ := metadata["namespace"].(string); types[fields["kind"].(string)].Namespaced {
		metadata["namespace"] = cmp.Or(written, namespace)
	} else {
		delete(metadata, "namespace")
	}
	id, _ := object.Identify(fields)
	return id
}

func (r *repository) writeEdit(e object.Edit) model.Verdict {
	return r.Write(model.Write{Edit: &e, Uncontested: e.After == nil}, nil)
}

func (r *repository) Write(w model.Write, past *snapshot.Past) model.Verdict {
	return snapshot.NewPlanner(r.Folder, past).Write(w)
}

func (r *repository) Snapshots(snapshots []snapshot.Snapshot, isolate bool, past *snapshot.Past) []model.Verdict {
	return snapshot.NewPlanner(r.Folder, past).Snapshots(snapshots, isolate)
}
