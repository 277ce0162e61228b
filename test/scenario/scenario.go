package scenario

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitserver"
)

// Patience is how long a scenario waits for a condition.
const Patience = cluster.Slowdown * 90 * time.Second

// Scenario is one test's namespace and repository. Its methods fail the test
// on any error. They name an object as "Kind/name", or as "apiVersion Kind/name"
// outside the core, apps and backflow.dev groups.
type Scenario struct {
	*Stage
	T         testing.TB
	Namespace string
	Repo      *gitserver.Repo
}

// Scenario makes a namespace and an empty repository. If the test fails, it
// prints what the operators logged about them.
func (s *Stage) Scenario(t testing.TB) *Scenario {
	t.Helper()
	sc := &Scenario{Stage: s, T: t, Namespace: "shop-" + rand.String(6)}
	sc.Must(s.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: sc.Namespace}}))
	var err error
	sc.Repo, err = s.Git.Create(sc.Namespace)
	sc.Must(err)
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for i, operator := range s.operators {
			var lines []string
			for line := range strings.Lines(operator.Logs()) {
				if strings.Contains(line, sc.Namespace) || !strings.HasPrefix(line, "{") {
					lines = append(lines, line)
				}
			}
			t.Logf("operator %d logged:\n%s", i+1, strings.Join(lines[max(0, len(lines)-60):], ""))
		}
	})
	return sc
}

// In returns the scenario with another namespace, which must exist.
func (s *Scenario) In(namespace string) *Scenario {
	other := *s
	other.Namespace = namespace
	return &other
}

// As returns the scenario with a client that writes under another field manager.
// It does not see operators that start later.
func (s *Scenario) As(manager string) *Scenario {
	other, stage := *s, *s.Stage
	other.Stage, stage.Client = &stage, client.WithFieldOwner(s.Client, manager)
	return &other
}

// Must fails the test if there is an error.
func (s *Scenario) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// RunOperator starts an operator on the stage.
func (s *Scenario) RunOperator(args ...string) *cluster.Operator {
	s.T.Helper()
	operator, err := s.StartOperator(s.T.Context(), args...)
	s.Must(err)
	return operator
}

// Eventually waits until check returns nil.
func (s *Scenario) Eventually(check func() error) {
	s.T.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			s.T.Fatalf("after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Create creates the objects of a YAML stream in the namespace.
func (s *Scenario) Create(format string, args ...any) {
	s.T.Helper()
	s.Must(s.TryCreate(format, args...))
}

// TryCreate is Create for objects that the server may refuse.
func (s *Scenario) TryCreate(format string, args ...any) error {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(fmt.Sprintf(format, args...))))
	for {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		obj := &unstructured.Unstructured{}
		if err := errors.Join(err, yaml.Unmarshal(text, &obj.Object)); err != nil {
			return err
		}
		if obj.Object == nil {
			continue
		}
		obj.SetNamespace(s.Namespace)
		if err := s.Client.Create(s.T.Context(), obj); err != nil {
			return err
		}
	}
}

// ConfigMap creates one with the single key "value".
func (s *Scenario) ConfigMap(name, value string) {
	s.T.Helper()
	s.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: %q}, data: {value: %q}}", name, value)
}

// SetValue changes the key "value" of a ConfigMap.
func (s *Scenario) SetValue(name, value string) {
	s.T.Helper()
	s.Patch("ConfigMap/"+name, "data: {value: %q}", value)
}

// Ref returns an empty object with the name's identity.
func (s *Scenario) Ref(name string) *unstructured.Unstructured {
	apiVersion, rest, explicit := strings.Cut(name, " ")
	if !explicit {
		rest = name
	}
	kind, objectName, _ := strings.Cut(rest, "/")
	if !explicit {
		apiVersion = apiVersionOf(kind)
	}
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(kind)
	obj.SetNamespace(s.Namespace)
	obj.SetName(objectName)
	return obj
}

func apiVersionOf(kind string) string {
	switch kind {
	case "Deployment", "StatefulSet":
		return "apps/v1"
	case "GitBranch", "GitTarget":
		return "backflow.dev/v1alpha1"
	default:
		return "v1"
	}
}

// Get reads an object.
func (s *Scenario) Get(name string) *unstructured.Unstructured {
	s.T.Helper()
	obj := s.Ref(name)
	s.Must(s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

// WaitExists waits for an object.
func (s *Scenario) WaitExists(name string) {
	s.T.Helper()
	obj := s.Ref(name)
	s.Eventually(func() error { return s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(obj), obj) })
}

// Patch sends a merge patch, written in YAML.
func (s *Scenario) Patch(name, format string, args ...any) {
	s.T.Helper()
	s.patch(types.MergePatchType, name, fmt.Sprintf(format, args...))
}

// StrategicPatch sends a strategic merge patch, written in YAML.
func (s *Scenario) StrategicPatch(name, format string, args ...any) {
	s.T.Helper()
	s.patch(types.StrategicMergePatchType, name, fmt.Sprintf(format, args...))
}

func (s *Scenario) patch(kind types.PatchType, name, text string) {
	s.T.Helper()
	patch, err := yaml.YAMLToJSON([]byte(text))
	s.Must(err)
	s.Must(s.Client.Patch(s.T.Context(), s.Ref(name), client.RawPatch(kind, patch)))
}

// Delete deletes an object.
func (s *Scenario) Delete(name string) {
	s.T.Helper()
	s.Must(s.Client.Delete(s.T.Context(), s.Ref(name)))
}

// Define makes sure of a namespaced kind that accepts any field. It may take a moment to be served.
func (s *Scenario) Define(apiVersion, kind, plural string) {
	s.T.Helper()
	group, version, _ := strings.Cut(apiVersion, "/")
	s.Must(client.IgnoreAlreadyExists(s.TryCreate(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
  - {name: %[4]s, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, kind, plural, group, version)))
}
