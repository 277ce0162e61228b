package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func TestKubeconfigIsTheAdministrators(t *testing.T) {
	config, err := clientcmd.BuildConfigFromFlags("", shared.Kubeconfig)
	check(t, err)
	created := createConfigMap(t, config)
	_, err = configMaps(t, shared.Config).Get(t.Context(), created.Name, metav1.GetOptions{})
	check(t, err)
}

func TestUserHasANameAndNoRights(t *testing.T) {
	config, err := shared.User("alice", "developers")
	check(t, err)
	review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().
		Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	check(t, err)
	user := review.Status.UserInfo
	want := []string{"alice", "developers", "system:authenticated"}
	if diff := cmp.Diff(want, append([]string{user.Username}, user.Groups...)); diff != "" {
		t.Errorf("name and groups (-want +got):\n%s", diff)
	}
	if _, err := configMaps(t, config).List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing without a role: got %v, want Forbidden", err)
	}
}

func TestCompactForgetsHistoryAndKeepsObjects(t *testing.T) {
	ctx, client := t.Context(), configMaps(t, shared.Config)
	// The newest version is the hardest to expire.
	newest := createConfigMap(t, shared.Config)
	open, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: newest.ResourceVersion})
	check(t, err)
	defer open.Stop()

	check(t, shared.Compact(ctx))

	_, err = client.List(ctx, metav1.ListOptions{
		ResourceVersion: newest.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	})
	if !apierrors.IsResourceExpired(err) {
		t.Errorf("exact list: got %v, want 410", err)
	}
	resumed, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: newest.ResourceVersion, TimeoutSeconds: new(int64(60))})
	check(t, err)
	defer resumed.Stop()
	if event := <-resumed.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("watch: got %v, want 410", event)
	}
	_, err = client.Get(ctx, newest.Name, metav1.GetOptions{})
	check(t, err)
}

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org}
spec:
  group: example.org
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestStartWithCRDsAndFlagsThenStop(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "go.mod", "module "+modulePath+"\n")
	writeFile(t, "config/crd/widgets.yaml", widgetCRD)
	writeFile(t, "nested/go.mod", "module "+modulePath+"/nested\n")
	t.Chdir("nested")
	c, err := Start(t.Context(), Options{CRDs: true, APIServerFlags: map[string]string{"runtime-config": "batch/v1=false"}})
	check(t, err)
	defer func() { check(t, c.Stop()) }()

	discovery := kubernetes.NewForConfigOrDie(c.Config).Discovery()
	if _, err := discovery.ServerResourcesForGroupVersion("example.org/v1"); err != nil {
		t.Errorf("the CRDs are not served: %v", err)
	}
	if _, err := discovery.ServerResourcesForGroupVersion("batch/v1"); !apierrors.IsNotFound(err) {
		t.Errorf("an API that a flag turned off: got %v, want NotFound", err)
	}

	check(t, c.Stop())
	if _, err := discovery.ServerVersion(); err == nil {
		t.Error("the server answers after Stop")
	}
	if _, err := os.Stat(c.dir); !os.IsNotExist(err) {
		t.Errorf("the cluster's folder after Stop: got %v, want it gone", err)
	}
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	for want, opts := range map[string]Options{
		"no-such-etcd":       {Etcd: filepath.Join(t.TempDir(), "no-such-etcd")},
		"outside the module": {CRDs: true},
	} {
		t.Run(want, func(t *testing.T) {
			t.Chdir(os.TempDir())
			if _, err := Start(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		})
	}
}
