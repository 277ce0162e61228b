package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/journal"
	"backflow.dev/backflow/internal/metrics"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/watch"
)

// deafWorld hears nothing and stores nothing.
type deafWorld struct{}

func (deafWorld) BranchChanged(types.NamespacedName)                   {}
func (deafWorld) TargetChanged(types.NamespacedName)                   {}
func (deafWorld) WorkerChanged(types.NamespacedName)                   {}
func (deafWorld) Warn(types.NamespacedName, types.UID, string, string) {}
func (deafWorld) Outcome(*object.Object, string, string, string)       {}

func (deafWorld) Load(context.Context, journal.Key) (model.Journal, error) {
	return model.Journal{}, nil
}

func (deafWorld) Save(context.Context, journal.Key, model.Journal) error { return nil }

// testPool has paused branches of one repository, and targets with no collections.
type testPool struct {
	*Pool
	t   *testing.T
	url gitrepo.URL
}

func newTestPool(t *testing.T) testPool {
	host := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(host.Close)
	url, err := gitrepo.ParseURL(host.URL + "/shop.git")
	if err != nil {
		t.Fatal(err)
	}
	p := NewPool(Options{
		Budget:  watch.NewBudget(1 << 30),
		Mandate: t.Context(), Journals: deafWorld{}, Observer: deafWorld{},
		Verifier: func(context.Context, applier.Branch) (string, error) { return "", nil },
		Metrics:  metrics.New(prometheus.NewRegistry()), Log: logr.Discard(),
	})
	t.Cleanup(p.running.Wait)
	return testPool{Pool: p, t: t, url: url}
}

func inShop(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "shop", Name: name}
}

func (p testPool) setBranch(name, remote string) {
	b := Branch{Name: inShop(name), Remote: gitrepo.Remote{URL: p.url, Branch: remote}, Settings: model.Settings{Paused: true}}
	if _, err := p.SetBranch(b); err != nil {
		p.t.Error(err)
	}
}

func (p testPool) setTarget(branch, name, path string) {
	_, err := p.SetTarget(p.t.Context(), inShop(branch), &Target{Name: inShop(name), Folder: folder.Config{Path: path}}, nil)
	if err != nil && !errors.Is(err, ErrNoWorker) {
		p.t.Error(err)
	}
}

// calls has each method that reaches a worker's loop, for a branch and a target of one name.
func (p testPool) calls(name string) map[string]func() {
	return map[string]func(){
		"SetBranch":     func() { p.setBranch(name, name) },
		"Pause":         func() { p.PauseIf(inShop(name), func(Branch) bool { return true }) },
		"SetTarget":     func() { p.setTarget(name, name, "apps") },
		"Save":          func() { p.Save(inShop(name), model.Save{ID: model.SaveID(rand.Text())}, func(*model.Saved) {}) },
		"Decide":        func() { p.Decide(inShop(name), model.Decide{}) },
		"Holds":         func() { p.Holds(inShop(name), inShop(name), "apps") },
		"SuspendTarget": func() { p.SuspendTarget(inShop(name)) },
		"RemoveTarget":  func() { p.RemoveTarget(inShop(name)) },
	}
}

func TestABusyLoopHoldsUpNoOtherBranch(t *testing.T) {
	for method := range (testPool{}).calls("") {
		t.Run(method, func(t *testing.T) {
			p := newTestPool(t)
			for _, name := range []string{"busy", "other"} {
				p.setBranch(name, name)
				p.setTarget(name, name, "apps")
			}
			// The test takes the loop's place, so it knows when the call has arrived.
			w, release := p.workers[inShop("busy")], make(chan struct{})
			w.calls <- func() { <-release }
			var callers sync.WaitGroup
			callers.Go(p.calls("busy")[method])
			call := <-w.calls

			served := make(chan struct{})
			callers.Go(func() {
				defer close(served)
				p.Home(inShop("busy"))
				for _, call := range p.calls("other") {
					call()
				}
			})
			select {
			case <-served:
			case <-time.After(5 * time.Second):
				t.Error("the other branch waits")
			}
			close(release)
			w.calls <- call
			callers.Wait()
		})
	}
}

func TestOnlyATargetInAWorkerCanDecide(t *testing.T) {
	p := newTestPool(t)
	p.setBranch("main", "main")
	p.setTarget("main", "web", "apps")
	for name, want := range map[string]bool{"web": true, "absent": false} {
		if _, found := p.Decide(inShop(name), model.Decide{}); found != want {
			t.Errorf("%s was found: %t", name, found)
		}
	}
}

func TestRacingCallsLeaveOneWorkerForARemoteAndOneForATarget(t *testing.T) {
	p := newTestPool(t)
	p.setBranch("a", "a")
	for round := range 200 {
		var callers sync.WaitGroup
		for _, call := range p.calls("a") {
			callers.Go(call)
		}
		callers.Go(func() { p.setBranch("b", "b") })
		callers.Go(func() { p.setTarget("b", "a", "apps") })
		callers.Go(func() { p.setTarget("a", "neighbour", "apps/web") })
		if round%10 == 0 {
			callers.Go(func() { p.setBranch("rival", "a") })
		}
		callers.Wait()

		if key := RemoteKey(p.url, "a"); p.Owns(inShop("a"), key) == p.Owns(inShop("rival"), key) || len(p.workers) != 2 {
			t.Fatalf("the remotes are %v, in %d workers", p.keys, len(p.workers))
		}
		for branch, w := range p.workers {
			running := 0
			for _, target := range []types.NamespacedName{inShop("a"), inShop("neighbour")} {
				var runs bool
				if err := w.do(func() { _, runs = w.machine.Target(targetID(target)) }); err != nil || runs != (p.Home(target) == branch) {
					t.Fatalf("%s runs in %s: %t, %v; its home is %s", target, branch, runs, err, p.Home(target))
				}
				if runs {
					running++
				}
			}
			if running > 1 {
				t.Fatalf("%s has two targets whose folders overlap", branch)
			}
		}
	}
}
