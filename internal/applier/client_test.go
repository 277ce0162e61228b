package applier_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"backflow.dev/backflow/internal/applier"
)

func TestASharedWatchLastsUntilItsLastListenerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resource, stream := schema.GroupVersionResource{Version: "v1", Resource: "sources"}, watch.NewFake()
		api := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{resource: "SourceList"})
		api.PrependWatchReactor("*", clienttesting.DefaultWatchReactor(stream, nil))
		client := applier.NewClient(api)
		var calls [2]atomic.Int32
		var stops []func()
		for i := range calls {
			stops = append(stops, client.Share(resource, types.NamespacedName{Name: "all"}, func() { calls[i].Add(1) }))
			synctest.Wait()
		}
		for _, stop := range stops {
			stream.Modify(&unstructured.Unstructured{})
			synctest.Wait()
			stop()
		}
		synctest.Wait()
		if calls[0].Load() != 2 || calls[1].Load() != 3 || len(api.Actions()) != 2 || !stream.IsStopped() {
			t.Errorf("%d and %d calls, from the requests %v", calls[0].Load(), calls[1].Load(), api.Actions())
		}
	})
}
