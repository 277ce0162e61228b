package controller

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// shelf stands for a server or a cache that has one object, or none without a version.
type shelf struct {
	client.Client
	version, label string
	err            error
	reads          int
}

func (s *shelf) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	s.reads++
	if s.err != nil {
		return s.err
	}
	if s.version == "" {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	if obj.SetResourceVersion(s.version); s.label != "" {
		obj.SetLabels(map[string]string{s.label: ""})
	}
	return nil
}

func TestTheCacheServesOnlyWhatTheServerHasRecentlyShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, cache := &shelf{version: "1"}, &shelf{version: "1", label: "dropped-later"}
		v, name := &versions{live: server, cached: cache}, "prod"
		expect := func(when, version string, reads int) *v1alpha1.KubeProvider {
			t.Helper()
			p, before := &v1alpha1.KubeProvider{}, server.reads
			err := v.recent(t.Context(), client.ObjectKey{Name: name}, p)
			if p.ResourceVersion != version || (err == nil) != (version != "") || server.reads-before != reads {
				t.Errorf("%s: version %q, %v, in %d reads; want %q in %d", when, p.ResourceVersion, err, server.reads-before, version, reads)
			}
			return p
		}
		expect("at first", "1", 1)
		expect("again", "1", 0)

		server.version = "2"
		time.Sleep(recheckReady)
		expect("after a missed event", "2", 1)
		if p := expect("while the cache lags", "2", 1); len(p.Labels) > 0 {
			t.Errorf("the cached labels %v show through", p.Labels)
		}
		server.version, cache.version = "3", "3"
		expect("after an event", "3", 1)

		server.err = errors.New("try later")
		time.Sleep(recheckReady)
		expect("in an outage", "", 1)
		server.err, server.version = nil, ""
		expect("after a missed deletion", "", 1)
		cache.version = ""
		expect("when it is gone", "", 1)
		if len(v.seen) > 0 {
			t.Errorf("what is gone is remembered: %v", v.seen)
		}

		name = v1alpha1.LocalProvider
		expect("the implicit provider", "", 1)
		expect("the implicit provider again", "", 0)
		server.version, cache.version = "4", "4"
		expect("once that is created", "4", 1)
	})
}
