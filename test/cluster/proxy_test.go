package cluster

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"
)

func nextEvent(t *testing.T, w watch.Interface) (event watch.Event, open bool) {
	t.Helper()
	select {
	case event, open = <-w.ResultChan():
	case <-time.After(time.Minute):
		t.Fatal("the watch is silent")
	}
	return event, open
}

func TestProxyStreamsAndCutsWatches(t *testing.T) {
	proxy, err := shared.StartProxy()
	check(t, err)
	defer proxy.Close()

	// The second round shows that a cut spares later watches.
	for _, cut := range []func(){proxy.CloseWatches, proxy.Close} {
		from := createConfigMap(t, proxy.Config).ResourceVersion
		w, err := configMaps(t, proxy.Config).Watch(t.Context(), metav1.ListOptions{ResourceVersion: from})
		check(t, err)
		created := createConfigMap(t, shared.Config)
		event, _ := nextEvent(t, w)
		if got, ok := event.Object.(*corev1.ConfigMap); !ok || got.Name != created.Name {
			t.Fatalf("got %v, want the creation of %s", event, created.Name)
		}
		cut()
		if event, open := nextEvent(t, w); open {
			t.Fatalf("got %v, want the watch to end", event)
		}
	}
}

func TestProxyIntercepts(t *testing.T) {
	proxy, err := shared.StartProxy()
	check(t, err)
	defer proxy.Close()
	config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
	check(t, err)
	client := configMaps(t, config)

	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
	created := createConfigMap(t, config)
	if _, err := client.Get(t.Context(), created.Name, metav1.GetOptions{}); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("got %v, want the interceptor's 503", err)
	}
	proxy.Intercept(nil)
	_, err = client.Get(t.Context(), created.Name, metav1.GetOptions{})
	check(t, err)
}
