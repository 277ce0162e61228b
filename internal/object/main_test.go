package object_test

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/test/cluster"
)

var (
	api        *discovery.DiscoveryClient
	knownTypes = map[string]*object.Type{}
	namespaces atomic.Int64
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so it can still ask for another seed.
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	c, err := cluster.Start(context.Background(), cluster.Options{})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := 1
	if err = connect(c.Config); err == nil {
		code = m.Run()
	}
	if err = cmp.Or(err, c.Stop()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// connect sets api, and installs the Widget kind.
func connect(config *rest.Config) (err error) {
	config.WarningHandler = rest.NoWarnings{}
	if api, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return err
	}
	crd, err := os.ReadFile("testdata/crd.yaml")
	if err != nil {
		return err
	}
	ctx := context.Background()
	err = api.RESTClient().Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		Param("fieldManager", "alice").SetHeader("Content-Type", "application/yaml").Body(crd).Do(ctx).Error()
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return api.RESTClient().Get().AbsPath("/openapi/v3/apis/example.com/v1").Do(ctx).Error() == nil &&
			api.RESTClient().Get().AbsPath("/apis/example.com/v1").Do(ctx).Error() == nil, nil
	})
}

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func parse(t tester, text string) object.Fields {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	check(t, err)
	var doc object.Fields
	check(t, utiljson.Unmarshal(data, &doc))
	return doc
}

func encode(t tester, v any) []byte {
	t.Helper()
	data, err := json.Marshal(v)
	check(t, err)
	return data
}

func clone(t tester, doc object.Fields) object.Fields { return parse(t, string(encode(t, doc))) }

func manifests(t tester, file string) []object.Fields {
	t.Helper()
	data, err := os.ReadFile("testdata/" + file)
	check(t, err)
	var docs []object.Fields
	for text := range strings.SplitSeq(string(data), "\n---\n") {
		docs = append(docs, parse(t, text))
	}
	return docs
}

func metadata(doc object.Fields) object.Fields { return doc["metadata"].(object.Fields) }

func rules(t tester, ignore object.Ignore) *object.Rules {
	t.Helper()
	r, err := object.NewRules(ignore)
	check(t, err)
	return r
}

func wantFields(t tester, what string, want, got object.Fields) {
	t.Helper()
	if !object.Equal(want, got) {
		t.Errorf("%s (-want +got):\n%s", what, gocmp.Diff(want, got))
	}
}

// describe spells changes as "set path old new", with "(was x)" for a foreign one.
func describe(t tester, changes []object.Change) []string {
	var lines []string
	for _, c := range changes {
		line := fmt.Sprint(c.Op, " ", c.Path)
		if c.Op != object.Add {
			line += " " + string(encode(t, c.Old))
		}
		if c.Op != object.Remove {
			line += " " + string(encode(t, c.New))
		}
		if c.Foreign {
			line += " (was " + string(encode(t, c.Was)) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

// wantMerge checks the changes of a merge, and returns its result.
func wantMerge(t tester, r *object.Rules, doc object.Fields, before, after *object.Object, want ...string) object.Fields {
	t.Helper()
	original := clone(t, doc)
	merged, err := r.Merge(doc, before, after)
	check(t, err)
	if diff := gocmp.Diff(want, describe(t, merged.Changes)); diff != "" {
		t.Errorf("changes (-want +got):\n%s", diff)
	}
	wantFields(t, "the document that was passed", original, doc)
	if len(merged.Changes) == 0 {
		wantFields(t, "a merge without changes", doc, merged.Fields)
	}
	return merged.Fields
}

func apiPath(apiVersion string) string {
	if apiVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + apiVersion
}

// typeOf asks the server about a kind.
func typeOf(t tester, apiVersion, kind string) *object.Type {
	t.Helper()
	if known := knownTypes[apiVersion+kind]; known != nil {
		return known
	}
	typ := &object.Type{Kind: kind, Version: apiVersion, Tools: tools.All()}
	if group, version, ok := strings.Cut(apiVersion, "/"); ok {
		typ.Group, typ.Version = group, version
	}
	resources, err := api.ServerResourcesForGroupVersion(apiVersion)
	check(t, err)
	for _, r := range resources.APIResources {
		if r.Kind == kind && !strings.Contains(r.Name, "/") {
			typ.Resource, typ.Namespaced = r.Name, r.Namespaced
		}
	}
	openAPI, err := api.RESTClient().Get().AbsPath("/openapi/v3" + apiPath(apiVersion)).DoRaw(context.Background())
	check(t, err)
	typ.Schema, err = object.SchemaFromOpenAPI(openAPI, typ.Group, typ.Version, kind)
	check(t, err)
	knownTypes[apiVersion+kind] = typ
	return typ
}

// remote is an object in the test server. Each write returns its new state.
type remote struct {
	t               tester
	typ             *object.Type
	namespace, name string
	// manifest is what the object starts from.
	manifest object.Fields
}

// place gives a manifest a namespace of its own or, if it takes none, a name of its own.
func place(t tester, manifest object.Fields) *remote {
	t.Helper()
	r := &remote{t: t, manifest: clone(t, manifest)}
	r.typ = typeOf(t, manifest["apiVersion"].(string), manifest["kind"].(string))
	unique := fmt.Sprint("test-", namespaces.Add(1))
	if r.typ.Namespaced {
		r.namespace = unique
		namespace := &remote{t: t, typ: typeOf(t, "v1", "Namespace")}
		namespace.create("alice", object.Fields{"metadata": object.Fields{"name": unique}})
	} else if metadata(manifest)["name"] == "_" {
		metadata(r.manifest)["name"] = unique
	}
	r.name = metadata(r.manifest)["name"].(string)
	return r
}

func (r *remote) send(request *rest.Request, manager string, path ...string) []byte {
	r.t.Helper()
	prefix := apiPath(r.typ.APIVersion())
	if r.namespace != "" {
		prefix += "/namespaces/" + r.namespace
	}
	if manager != "" {
		request.Param("fieldManager", manager)
	}
	raw, err := request.AbsPath(append([]string{prefix, r.typ.Resource}, path...)...).DoRaw(context.Background())
	if err != nil {
		r.t.Fatalf("%v: %s", err, raw)
	}
	return raw
}

func (r *remote) decode(raw []byte) *object.Object {
	r.t.Helper()
	o, err := object.Decode(r.typ, raw)
	check(r.t, err)
	return o
}

func (r *remote) raw() []byte { return r.send(api.RESTClient().Get(), "", r.name) }

func (r *remote) get() *object.Object { return r.decode(r.raw()) }

func (r *remote) post(doc object.Fields) *rest.Request {
	return api.RESTClient().Post().SetHeader("Content-Type", "application/json").Body(encode(r.t, doc))
}

func (r *remote) create(manager string, doc object.Fields) *object.Object {
	r.t.Helper()
	return r.decode(r.send(r.post(doc), manager))
}

func (r *remote) apply(manager string, doc object.Fields) *object.Object {
	r.t.Helper()
	request := api.RESTClient().Patch(types.ApplyYAMLPatchType).Param("force", "true").Body(encode(r.t, doc))
	return r.decode(r.send(request, manager, r.name))
}

// applyClientSide creates the object as kubectl apply does.
func (r *remote) applyClientSide(_ string, doc object.Fields) *object.Object {
	r.t.Helper()
	stamped := clone(r.t, doc)
	annotations, _ := metadata(stamped)["annotations"].(object.Fields)
	if annotations == nil {
		annotations = object.Fields{}
	}
	annotations["kubectl.kubernetes.io/last-applied-configuration"] = string(encode(r.t, doc))
	metadata(stamped)["annotations"] = annotations
	return r.create("kubectl-client-side-apply", stamped)
}

// patch sends YAML as a JSON patch if it is a list, and else as a strategic or merge patch.
func (r *remote) patch(manager, patch string, subresource ...string) *object.Object {
	r.t.Helper()
	kind := types.StrategicMergePatchType
	if strings.HasPrefix(patch, "[") {
		kind = types.JSONPatchType
	} else if r.typ.Group == "example.com" || len(subresource) > 0 {
		kind = types.MergePatchType
	}
	body, err := yaml.YAMLToJSON([]byte(patch))
	check(r.t, err)
	r.send(api.RESTClient().Patch(kind).Body(body), manager, append([]string{r.name}, subresource...)...)
	return r.get()
}

// ways are the ways in which a manifest becomes an object.
func ways() map[string]func(*remote, string, object.Fields) *object.Object {
	return map[string]func(*remote, string, object.Fields) *object.Object{
		"create": (*remote).create, "server-side": (*remote).apply, "client-side": (*remote).applyClientSide,
	}
}

// content returns the stored object without what differs between any two.
func (r *remote) content() object.Fields {
	doc := parse(r.t, string(r.raw()))
	uid := metadata(doc)["uid"].(string)
	for _, key := range []string{"namespace", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata(doc), key)
	}
	if annotations, ok := metadata(doc)["annotations"].(object.Fields); ok {
		delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
		delete(annotations, "deprecated.daemonset.template.generation")
		if len(annotations) == 0 {
			delete(metadata(doc), "annotations")
		}
	}
	delete(doc, "status")
	if spec, ok := doc["spec"].(object.Fields); ok && r.typ.Kind == "Service" {
		if spec["clusterIP"] != "None" {
			delete(spec, "clusterIP")
			delete(spec, "clusterIPs")
		}
		delete(spec, "healthCheckNodePort")
		ports, _ := spec["ports"].([]any)
		for _, port := range ports {
			delete(port.(object.Fields), "nodePort")
		}
	}
	text := strings.ReplaceAll(string(encode(r.t, doc)), uid, "uid")
	if !r.typ.Namespaced {
		text = strings.ReplaceAll(text, r.name, "_")
	}
	return parse(r.t, text)
}

// wantSameObject checks that doc, created afresh, gives the object that r is now.
func (r *remote) wantSameObject(doc object.Fields) {
	r.t.Helper()
	doc = clone(r.t, doc)
	delete(metadata(doc), "namespace")
	if !r.typ.Namespaced {
		metadata(doc)["name"] = "_"
	}
	fresh := place(r.t, doc)
	fresh.create("alice", fresh.manifest)
	wantFields(r.t, "the object that the document gives", r.content(), fresh.content())
}
