package controller

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/worker"
)

func TestRivalsShareAProbeAndNoneWaitsForIt(t *testing.T) {
	var requests atomic.Int32
	answer := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		select {
		case <-answer:
			w.WriteHeader(http.StatusForbidden)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	url, err := gitrepo.ParseURL(server.URL + "/shop.git")
	if err != nil {
		t.Fatal(err)
	}
	remote, woken := gitrepo.Remote{URL: url, Branch: "main"}, make(chan types.NamespacedName, 2)
	p := probes{ctx: t.Context(), wake: func(asker types.NamespacedName) { woken <- asker }}
	a, b := types.NamespacedName{Name: "a"}, types.NamespacedName{Name: "b"}
	expect := func(when string, asker types.NamespacedName, wantRefusal, wantErr error) {
		t.Helper()
		if refusal, err := p.check(asker, a, remote); !errors.Is(refusal, wantRefusal) || !errors.Is(err, wantErr) {
			t.Fatalf("%s: got %v, %v", when, refusal, err)
		}
	}
	nextWoken := func() (asker types.NamespacedName) {
		t.Helper()
		select {
		case asker = <-woken:
		case <-time.After(4 * probeTimeout):
			t.Fatal("an asker is not woken")
		}
		return asker
	}
	expect("at first", a, nil, errProbing)
	expect("for a rival", b, nil, errProbing)
	answer <- struct{}{}
	if first, second := nextWoken(), nextWoken(); first == second || requests.Load() != 1 {
		t.Errorf("%s and %s were woken after %d requests", first, second, requests.Load())
	}
	expect("after the answer", b, gitrepo.ErrDenied, nil)

	p.known[a].at = time.Now().Add(-probeInterval)
	expect("during a renewal", b, gitrepo.ErrDenied, nil)
	answer <- struct{}{}
	nextWoken()
	remote.Branch, p.known[b] = "other", &probe{at: time.Now().Add(-probeLifetime)}
	expect("for another remote", b, nil, errProbing)
	if p.known[b] != nil {
		t.Error("a verdict that no longer serves is kept")
	}
}

type noRivals struct{ client.Client }

func (noRivals) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func TestADenialIsForgottenWithTheLastRival(t *testing.T) {
	branch := &v1alpha1.GitBranch{Spec: v1alpha1.GitBranchSpec{URL: "https://git.invalid/shop.git", Branch: "main"}}
	r := &branchReconciler{shared: shared{cached: noRivals{}, pool: &worker.Pool{}, shard: shard{selector: labels.Everything()}}}
	r.probes.known = map[types.NamespacedName]*probe{client.ObjectKeyFromObject(branch): {at: time.Now(), refusal: gitrepo.ErrDenied}}
	if lost, err := r.contest(t.Context(), branch); lost != nil || err != nil {
		t.Fatalf("got %v, %v", lost, err)
	}
	if len(r.probes.known) > 0 {
		t.Error("the denial is kept for the next rival")
	}
}
