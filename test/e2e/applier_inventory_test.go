//go:build e2e

package e2e_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitops"
)

// A run of Flux that was queued during another starts from a cached
// Kustomization, and so may forget what the other added to the inventory.
func TestFluxPrunesWhatItsFirstRunBroughtBack(t *testing.T) {
	t.Parallel()
	flux := &busyFlux{t: t, awaited: "/configmaps/brief"}
	s := startRig(t, flux).shop(t)
	s.open(values{"a": "one"})
	seeded := s.Head()

	flux.run.shut()
	defer flux.run.open()
	s.create("brief")
	s.waitHeld(&flux.run)
	s.Delete("ConfigMap/brief")
	s.create("lasting")
	want := values{"a": "one", "lasting": "one"}
	s.waitCommitted(want)
	time.Sleep(2 * time.Second) // for a fetch that must not be asked for

	// An operator that saw the gap between two runs would ask for a third, which might remember by chance.
	s.rig.stage.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/kustomizations/") {
			time.Sleep(time.Second)
		}
		next.ServeHTTP(w, r)
	})
	flux.run.open()
	s.converge(want)
	s.expectMetric("backflow_withheld_writes_total", 1, "reason", "overwrite")
	s.expectCommits(seeded, "brief", "Delete", "lasting")
}

// busyFlux has a cache that trails the cluster, as under load, and a run that can be held up at one object.
type busyFlux struct {
	fluxCD
	t       *testing.T
	awaited string
	run     valve
}

func (f *busyFlux) start(ctx context.Context, c *cluster.Cluster, opts gitops.Options) (_ controllers, err error) {
	if opts.Proxy, err = c.StartProxy(); err != nil {
		return nil, err
	}
	f.t.Cleanup(opts.Proxy.Close)
	opts.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, f.awaited) {
			f.run.pass(r.Context())
		}
		if r.URL.Query().Has("watch") {
			w = trailingWriter{w}
		}
		next.ServeHTTP(w, r)
	})
	return f.fluxCD.start(ctx, c, opts)
}

type trailingWriter struct{ http.ResponseWriter }

func (w trailingWriter) Write(p []byte) (int, error) {
	time.Sleep(20 * time.Millisecond)
	return w.ResponseWriter.Write(p)
}

func (w trailingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
