package watch_test

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// The answer to a write and its event leave the server at about the same time.
func TestAwaitReturnsOnceAVersionIsDelivered(t *testing.T) {
	f, l := newFixture(t), newListener(t, 1<<20)
	f.create("a")
	sub := f.subscribe("shop", "", model.Position{}, l.queue)
	l.expect("snapshot 1: 1 objects")
	for i := range 100 {
		next := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string]string{"value": strconv.Itoa(i)}}
		version := must(f.configMaps.Update(t.Context(), next, metav1.UpdateOptions{})).ResourceVersion
		sub.Await(t.Context(), version)
		seen := sub.Object(object.ID{Kind: "ConfigMap", Namespace: f.scope.Namespace, Name: "a"})
		if seen.ResourceVersion != version || len(l.queue.Drain()) == 0 {
			t.Fatalf("after a wait for version %s, the stream has %s, or has queued nothing", version, seen.ResourceVersion)
		}
	}
}
