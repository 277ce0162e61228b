package watch_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/watch"
)

// apply tries until the server takes the manifest, as it does some time after a definition.
func (f *fixture) apply(path, manifest string) {
	f.t.Helper()
	client := discovery.NewDiscoveryClientForConfigOrDie(server.Config).RESTClient()
	var err error
	if wait.PollUntilContextTimeout(f.t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err = client.Patch(types.ApplyYAMLPatchType).AbsPath(path).Param("fieldManager", "alice").Body([]byte(manifest)).Do(ctx).Error()
		return err == nil, nil
	}) != nil {
		f.t.Fatal(err)
	}
}

// widget defines a type with one field, makes it the fixture's scope, and sets that field of the object a.
func (f *fixture) widget(field string) {
	f.t.Helper()
	group := f.scope.Namespace + ".example.com"
	f.apply("apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets."+group, fmt.Sprintf(`{
  apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {color: {type: string}, %[2]s: {type: integer}}}}}]}}`, group, field))
	f.apply("apis/"+group+"/v1/namespaces/"+f.scope.Namespace+"/widgets/a",
		fmt.Sprintf(`{apiVersion: %s/v1, kind: Widget, metadata: {name: a}, %s: 1}`, group, field))
	r := &f.scope.Resource
	r.Group, r.Resource, r.Kind = group, "widgets", "Widget"
}

func TestAFieldThatIsSetRightAfterItsDefinitionIsSeen(t *testing.T) {
	f := newFixture(t)
	f.widget("size")
	l := f.listenToAll()
	l.expect("snapshot 1: 1 objects")
	f.widget("weight")

	rules := must(object.NewRules(object.Ignore{}))
	for deadline := time.After(time.Minute); ; {
		select {
		case <-l.queue.Ready():
		case <-deadline:
			t.Fatal("the new field never arrived")
		}
		for _, in := range l.queue.Drain() {
			var state *object.Object
			switch in := in.(type) {
			case model.Listed:
				state = in.Contents.Objects[0]
			case model.Edited:
				state = in.Edit.After
			}
			if state != nil && rules.Document(state)["weight"] != nil {
				return
			}
		}
	}
}

func TestOnlyABuiltInTypeMustHaveASchema(t *testing.T) {
	f := newFixture(t)
	builtIn := watch.Scope{Resource: must(f.cluster.Resolve(t.Context(), "netpol", false))[0]}
	f.widget("size")
	// The custom type now looks like that of an aggregated server.
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case strings.Contains(r.URL.Path, "/customresourcedefinitions/"):
			w.WriteHeader(http.StatusNotFound)
		case r.URL.Path == "/openapi/v3":
			_, _ = fmt.Fprintf(w, `{"paths":{"apis/%s/v1":{"serverRelativeURL":"a"}}}`, f.scope.Resource.Group)
		case strings.HasPrefix(r.URL.Path, "/openapi/"):
			_, _ = io.WriteString(w, "{}")
		default:
			next.ServeHTTP(w, r)
		}
	})
	f.listenToAll().expect("snapshot 1: 1 objects")
	if _, err := f.cluster.List(t.Context(), builtIn, watch.Filter{}, nil); err == nil || !strings.Contains(err.Error(), "does not publish") {
		t.Errorf("listing a built-in type without its schema: %v", err)
	}
}

func TestANewSchemaOfABuiltInTypeSkipsNoEdit(t *testing.T) {
	f := newFixture(t)
	l := f.listenToAll()
	l.expect("snapshot 1: 0 objects")
	f.create("a")
	l.expect("create a")

	edited := make(chan struct{})
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/openapi/v3" {
			next.ServeHTTP(w, r)
			return
		}
		<-edited
		_, _ = io.WriteString(w, `{"paths":{"api/v1":{"serverRelativeURL":"upgraded"}}}`)
	})
	f.proxy.CloseWatches()
	f.patch("a", `{"data":{"k":"0"}}`)
	f.patch("a", `{"data":{"k":"1"}}`)
	close(edited)
	l.expect("edit a", "edit a")
	f.delete("a")
	l.expect("delete a")
}

func TestATypeKnowsTheAppliers(t *testing.T) {
	for want, metadata := range map[string]string{
		"Flux":    `"labels":{"kustomize.toolkit.fluxcd.io/name":"apps"}`,
		"Argo CD": `"annotations":{"argocd.argoproj.io/tracking-id":"shop:/ConfigMap:shop/a"}`,
	} {
		o := must(object.Decode(watch.Resource{Kind: "ConfigMap"}.Type(), []byte(`{"metadata":{"name":"a",`+metadata+`}}`)))
		if got := o.ManagedBy(); got != want {
			t.Errorf("with %s, it is managed by %q, want %s", metadata, got, want)
		}
	}
}
