package argocd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedrbacv1 "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/test/cluster"
)

// Like Argo CD's, it has no status subresource. The tests play the controller; test/e2e runs the real one.
const definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// served is an Application on a real API server, and its adapter.
type served struct {
	*Application
	t     *testing.T
	admin dynamic.ResourceInterface
	// patches counts the adapter's, and beforePatch runs ahead of its first.
	patches     atomic.Int32
	beforePatch func()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func connect(t *testing.T, admin, operator *rest.Config) *served {
	name := object.Applier{Tool: argotool.Tool, Namespace: "default", Name: strings.ToLower(strings.NewReplacer("/", "-", "_", "-").Replace(t.Name()))}
	s := &served{t: t, admin: New(applier.NewClient(dynamic.NewForConfigOrDie(admin)), name, applier.Branch{}).resource, beforePatch: func() {}}
	config := rest.CopyConfig(operator)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/applications/") && s.patches.Add(1) == 1 {
				s.beforePatch()
			}
			return next.RoundTrip(r)
		})
	})
	s.Application = New(applier.NewClient(dynamic.NewForConfigOrDie(config)), name, mainBranch(t))
	return s
}

// create makes the automated fixture, which has synced and compared commitB, and returns a request to sync that again.
func (s *served) create() applier.Request {
	u := readFixture(s.t, "automated.app.json")
	u.SetNamespace(s.name.Namespace)
	u.SetName(s.name.Name)
	u.SetResourceVersion("")
	_, err := s.admin.Create(s.t.Context(), u, metav1.CreateOptions{})
	must(s.t, err)
	return applier.Request{Commit: commitB, Namespaces: []string{"shop"}, Completed: "4@1767225602"}
}

// put creates an object, or replaces what it put before.
func (s *served) put(resource dynamic.ResourceInterface, format string, args ...any) {
	s.t.Helper()
	u := &unstructured.Unstructured{}
	must(s.t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), &u.Object))
	_, err := resource.Apply(s.t.Context(), u.GetName(), u, metav1.ApplyOptions{FieldManager: "test"})
	must(s.t, err)
}

func (s *served) patch(format string, args ...any) {
	s.t.Helper()
	body, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	if err == nil {
		_, err = s.admin.Patch(s.t.Context(), s.name.Name, types.MergePatchType, body, metav1.PatchOptions{})
	}
	if err != nil {
		s.t.Error(err)
	}
}

func (s *served) await(holds func(*manifest) bool) (app *manifest) {
	s.t.Helper()
	eventually(s.t, func(ctx context.Context) (bool, error) {
		u, err := s.admin.Get(ctx, s.name.Name, metav1.GetOptions{})
		if err == nil {
			app, err = decode(u)
		}
		return err == nil && holds(app), err
	})
	return app
}

func eventually(t *testing.T, holds wait.ConditionWithContextFunc) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, holds))
}

func refreshAsked(app *manifest) bool { return app.Annotations[refreshAnnotation] == "normal" }

func syncAsked(app *manifest) bool { return app.Operation != nil }

// call runs a request in the background. Its result is what the returned function waits for.
func (s *served) call(method func(context.Context, applier.Request) error, request applier.Request) func() error {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	result := make(chan error, 1)
	go func() { result <- method(ctx, request) }()
	return func() error { return <-result }
}

func (s *served) wantObstacle(kind model.ObstacleKind, words string) {
	s.t.Helper()
	state, err := s.Read(s.t.Context())
	must(s.t, err)
	if o := state.Obstacle; o == nil || o.Kind != kind || !strings.Contains(o.Message, words) || state.UID != "" {
		s.t.Errorf("got %+v with the UID %q, want %s with %q", o, state.UID, kind, words)
	}
}

func (s *served) wantError(err, want error, patches int32) {
	s.t.Helper()
	if got := s.patches.Load(); !errors.Is(err, want) || got != patches {
		s.t.Errorf("got %v after %d patches, want %v after %d", err, got, want, patches)
	}
}

func TestOnAPIServer(t *testing.T) {
	c, err := cluster.Start(t.Context(), cluster.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	run := func(name string, test func(*served)) {
		t.Run(name, func(t *testing.T) { test(connect(t, c.Config, c.Config)) })
	}

	run("absent", func(s *served) {
		s.wantObstacle(model.ApplierNotFound, "install Argo CD")
		definitions := s.client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
		s.put(definitions, definition, "Application", "applications")
		s.put(definitions, definition, "AppProject", "appprojects")
		eventually(s.t, func(ctx context.Context) (bool, error) {
			_, err := s.admin.List(ctx, metav1.ListOptions{})
			_, projectsErr := s.projects("default").List(ctx, metav1.ListOptions{})
			return err == nil && projectsErr == nil, nil
		})
		s.put(s.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}), "{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}")
		s.putProject("default", "{}")
		s.wantObstacle(model.ApplierNotFound, "create it")

		request := s.create()
		s.patch("metadata: {finalizers: [example.com/keep]}")
		must(s.t, s.admin.Delete(s.t.Context(), s.name.Name, metav1.DeleteOptions{}))
		s.wantObstacle(model.ApplierNotFound, "being deleted")
		s.wantError(s.call(s.Apply, request)(), applier.ErrBusy, 0)
	})
	t.Run("forbidden", func(t *testing.T) {
		nobody, err := c.User("nobody")
		must(t, err)
		testPermissions(connect(t, c.Config, nobody), kubernetes.NewForConfigOrDie(c.Config).RbacV1())
	})
	run("refresh", testRefresh)
	run("wiped token", testWipedToken)
	run("emptying", testEmptying)
	run("projects", testProjects)
	run("watched windows", testWatchedWindows)
	run("signatures", testSignatures)
	run("rollback", testNoSyncAfterRollback)

	// Each comes between the adapter's read and its patch.
	for name, change := range map[string]string{
		"operation set":   "operation: {sync: {revision: main}}",
		"other completed": "status: {history: [{id: 5}]}",
		"consent gone":    "metadata: {annotations: null}",
		"repointed":       "spec: {source: {targetRevision: dev}}",
	} {
		run(name, func(s *served) {
			s.beforePatch = func() { s.patch("%s", change) }
			s.wantError(s.call(s.Apply, s.create())(), applier.ErrBusy, 1)
			s.await(func(app *manifest) bool { return app.Status.OperationState != nil })
		})
	}
	run("harmless conflict", func(s *served) {
		s.beforePatch = func() { s.patch("status: {health: {status: Healthy}}") }
		result := s.call(s.Apply, s.create())
		s.await(syncAsked)
		s.patch("operation: null")
		s.wantError(result(), errUnproven, 2)
	})
}

func testPermissions(s *served, rbac typedrbacv1.RbacV1Interface) {
	request := s.create()
	s.wantObstacle(model.ApplierForbidden, "may not list applications.argoproj.io")

	meta := metav1.ObjectMeta{Name: "reader"}
	_, err := rbac.Roles(s.name.Namespace).Create(s.t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{"argoproj.io"}, Resources: []string{"applications"}, ResourceNames: []string{s.name.Name}, Verbs: []string{"list", "watch"},
	}}}, metav1.CreateOptions{})
	must(s.t, err)
	binding := &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "nobody"}},
	}
	_, err = rbac.RoleBindings(s.name.Namespace).Create(s.t.Context(), binding, metav1.CreateOptions{})
	must(s.t, err)
	eventually(s.t, func(ctx context.Context) (bool, error) {
		state, err := s.Read(ctx)
		return state.Obstacle == nil, err
	})
	s.wantFreeze("may not list appprojects.argoproj.io in the namespace argocd")
	s.wantError(s.call(s.Apply, request)(), applier.ErrBusy, 0)

	_, err = rbac.Roles("argocd").Create(s.t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{"argoproj.io"}, Resources: []string{"appprojects"}, ResourceNames: []string{"default"}, Verbs: []string{"list", "watch"},
	}}}, metav1.CreateOptions{})
	must(s.t, err)
	_, err = rbac.RoleBindings("argocd").Create(s.t.Context(), binding, metav1.CreateOptions{})
	must(s.t, err)
	eventually(s.t, func(ctx context.Context) (bool, error) {
		state, err := s.Read(ctx)
		return state.Freeze == "", err
	})
	if err := s.call(s.Apply, request)(); err == nil || errors.Is(err, applier.ErrFailed) || !strings.Contains(err.Error(), "may not patch") {
		s.t.Errorf("with no permission to patch: got %v", err)
	}
}

func testRefresh(s *served) {
	const handled = "{metadata: {annotations: {%s: null}}, status: {sync: {status: %s}}}"
	request := s.create()

	// Another's request may have been taken up before the push, so ours follows it.
	s.beforePatch = func() {
		s.patch("metadata: {annotations: {%s: hard}}", refreshAnnotation)
	}
	result := s.call(s.Refresh, request)
	s.await(func(app *manifest) bool { return app.Annotations[refreshAnnotation] == "hard" })
	s.patch(handled, refreshAnnotation, outOfSync)
	s.await(refreshAsked)
	s.patch(handled, refreshAnnotation, synced)
	s.wantError(result(), nil, 2)

	result = s.call(s.Refresh, request)
	s.await(refreshAsked)
	s.patch(handled, refreshAnnotation, "Unknown")
	s.wantError(result(), applier.ErrFailed, 3)

	request.Namespaces = []string{"billing"}
	s.wantError(s.call(s.Refresh, request)(), applier.ErrBusy, 3)
}

func testWipedToken(s *served) {
	request := s.create()
	result := s.call(s.Apply, request)
	if app := s.await(syncAsked); app.Status.OperationState != nil {
		s.t.Error("the state of the last sync is still there")
	}
	s.patch(`{operation: null, status: {
		operationState: {phase: Succeeded, operation: {initiatedBy: {username: admin}}},
		history: [{id: 5, revision: %s, source: {repoURL: %q, path: apps/shop}, initiatedBy: {username: backflow}}]}}`, commitB, repoURL)
	s.wantError(result(), nil, 1)
	// One who has not heard of that sync does not run its hooks again.
	s.wantError(s.call(s.Apply, request)(), applier.ErrBusy, 1)
}

func testEmptying(s *served) {
	request := s.create()
	s.patch("spec: {syncPolicy: {automated: {allowEmpty: false}}}")
	request.Commit = commitC
	result := s.call(s.Apply, request)
	s.await(refreshAsked)
	s.patch(`{metadata: {annotations: {%s: null}}, status: {sync: {revision: %s},
		resources: [{kind: ConfigMap, name: last, status: OutOfSync, requiresPruning: true}]}}`, refreshAnnotation, commitC)
	s.wantError(result(), applier.ErrFailed, 1)
}
