package flux_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/test/scenario"
)

const requestedAt = "reconcile.fluxcd.io/requestedAt"

func (f *fixture) request() applier.Request {
	return applier.Request{Commit: "bbb", Namespaces: []string{f.Namespace}}
}

func (f *fixture) get(name string) *unstructured.Unstructured {
	f.T.Helper()
	obj := f.Ref(name)
	f.Must(f.Client.Get(f.T.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

func (f *fixture) awaitStamp(name string) {
	f.T.Helper()
	f.Eventually(func() error {
		if f.get(name).GetAnnotations()[requestedAt] == "" {
			return errors.New(name + " has no stamp")
		}
		return nil
	})
}

// raceFirstPatch has another client's patch land just before the adapter's first.
func (f *fixture) raceFirstPatch(name, patch string) {
	proxy, err := stage.Cluster.StartProxy()
	f.Must(err)
	f.T.Cleanup(proxy.Close)
	var once sync.Once
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch {
			once.Do(func() {
				if err := f.Client.Patch(r.Context(), f.Ref(name), client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
					f.T.Error(err)
				}
			})
		}
		next.ServeHTTP(w, r)
	})
	f.connect(proxy.Config)
}

func TestRefreshStampsTheSourceDespiteAConflict(t *testing.T) {
	f := newFixture(t)
	f.raceFirstPatch(source, `{"metadata": {"labels": {"team": "shop"}}}`)
	answer := make(chan error, 1)
	go func() { answer <- f.adapter.Refresh(t.Context(), f.request()) }()
	f.awaitStamp(source)
	f.setStatus(source, `{artifact: {revision: "main@sha1:bbb"}}`)
	f.Must(<-answer)

	stamped := f.get(source)
	if !slices.ContainsFunc(stamped.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "backflow" }) {
		t.Errorf("the managers are %v", stamped.GetManagedFields())
	}
	f.Must(f.adapter.Refresh(t.Context(), f.request()))
	if f.get(source).GetResourceVersion() != stamped.GetResourceVersion() || f.get(kustomization).GetAnnotations() != nil {
		t.Error("more was written than the one stamp")
	}
}

func TestConsentRevokedAtTheLastMoment(t *testing.T) {
	f := newFixture(t)
	f.Patch(kustomization, `metadata: {annotations: {backflow.dev/allowed-namespaces: billing}}`)
	f.raceFirstPatch(kustomization, `{"metadata": {"annotations": null}}`)
	ctx, cancel := context.WithTimeout(t.Context(), scenario.Patience)
	defer cancel()
	err := f.adapter.Apply(ctx, applier.Request{Namespaces: []string{"billing"}})
	if left := f.get(kustomization).GetAnnotations(); !errors.Is(err, applier.ErrBusy) || left != nil {
		t.Errorf("got %v, and the annotations %v", err, left)
	}
}

func TestSourceRepointedAtTheLastMoment(t *testing.T) {
	f := newFixture(t)
	f.raceFirstPatch(source, `{"spec": {"ref": {"branch": "dev"}}}`)
	ctx, cancel := context.WithTimeout(t.Context(), scenario.Patience)
	defer cancel()
	err := f.adapter.Refresh(ctx, f.request())
	if left := f.get(source).GetAnnotations(); !errors.Is(err, applier.ErrBusy) || left != nil {
		t.Errorf("got %v, and the annotations %v", err, left)
	}
}

// expiring is a context whose deadline passes when it is cancelled.
type expiring struct{ context.Context }

func (c expiring) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

// Value hides the inner context, whose children would otherwise take its error.
func (expiring) Value(any) any { return nil }

func TestATimeoutNamesWhoDidNotAnswer(t *testing.T) {
	f := newFixture(t)
	ctx, expire := context.WithCancel(t.Context())
	defer expire()
	answer := make(chan error, 1)
	go func() { answer <- f.adapter.Refresh(expiring{ctx}, f.request()) }()
	f.awaitStamp(source)
	expire()
	if err := <-answer; !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "GitRepository "+f.Namespace+"/web did not answer") {
		t.Errorf("got %v", err)
	}
}
