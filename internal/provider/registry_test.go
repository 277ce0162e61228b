package provider

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/watch"
)

// A real server cannot change its identity, so this one only says who it is.
func TestAConnectionLastsWhileItIsUsedAndItsClusterIsTheSame(t *testing.T) {
	var uid atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/namespaces/kube-system" {
			http.Error(w, "forbidden", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"metadata": {"uid": "cluster-%d"}}`, uid.Load())
	}))
	defer server.Close()
	registry := NewRegistry(t.Context(), nil, func(types.NamespacedName) {}, logr.Discard())
	a, b := types.NamespacedName{Name: "a"}, types.NamespacedName{Name: "b"}
	acquire := func(target types.NamespacedName, token string) *Connection {
		t.Helper()
		kubeconfig, err := ParseKubeconfig(map[string][]byte{"value": fmt.Appendf(nil, `
clusters: [{name: c, cluster: {server: %q}}]
users: [{name: u, user: {token: %s}}]
contexts: [{name: only, context: {cluster: c, user: u}}]`, server.URL, token)})
		if err != nil {
			t.Fatal(err)
		}
		c, err := registry.Acquire(target, "prod", kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		<-c.probed
		return c
	}

	old := acquire(a, "old")
	if acquire(b, "old") != old {
		t.Error("two targets of a provider do not share its connection")
	}
	rotated := acquire(a, "new")
	if rotated == old || old.ctx.Err() != nil {
		t.Error("new credentials must give a new connection, and leave the old one to its last user")
	}
	if registry.Release(b); old.ctx.Err() == nil {
		t.Error("a connection outlives its last user")
	}

	uid.Store(1)
	if _, err := rotated.Cluster.UID(t.Context()); !errors.Is(err, watch.ErrReplaced) {
		t.Errorf("another cluster gives %v", err)
	}
	rotated.monitor(&rest.Config{}) // its next probe, without the wait
	if id, err := acquire(a, "new").ID(t.Context()); id != "cluster-1" || err != nil || rotated.ctx.Err() == nil {
		t.Errorf("after a replacement the ID is %q, %v", id, err)
	}
}
