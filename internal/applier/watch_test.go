package applier_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"backflow.dev/backflow/internal/applier"
)

// These tests run on a simulated clock. Those of package flux watch a real API server.

// failingResource answers as its function says for the time since the start.
type failingResource struct {
	dynamic.ResourceInterface
	start    time.Time
	at       func(time.Duration) (version string, list, watch error)
	attempts int
}

func (r *failingResource) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	r.attempts++
	version, err, _ := r.at(time.Since(r.start))
	list := &unstructured.UnstructuredList{Items: make([]unstructured.Unstructured, 1)}
	list.Items[0].SetResourceVersion(version)
	return list, err
}

// Watch expires at once, if it starts at all.
func (r *failingResource) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	_, _, err := r.at(time.Since(r.start))
	stream := watch.NewFakeWithChanSize(1, false)
	stream.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
	return stream, err
}

func watchForAMinute(t *testing.T, at func(time.Duration) (string, error, error)) (attempts, changes int) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		resource := &failingResource{start: time.Now(), at: at}
		applier.WatchObject(ctx, resource, "shop", func() { changes++ })
		attempts = resource.attempts
	})
	if attempts < 12 || attempts > 25 {
		t.Errorf("%d attempts in a minute, want one every few seconds", attempts)
	}
	return attempts, changes
}

func TestWatchReportsEachNewErrorOnce(t *testing.T) {
	_, changes := watchForAMinute(t, func(d time.Duration) (string, error, error) {
		if d < 30*time.Second {
			return "", apierrors.NewNotFound(schema.GroupResource{}, ""), nil
		}
		return "", apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(d.String())), nil
	})
	if changes != 2 {
		t.Errorf("%d changes, want 2", changes)
	}
}

func TestWatchPollsIfOnlyTheWatchIsForbidden(t *testing.T) {
	_, changes := watchForAMinute(t, func(d time.Duration) (string, error, error) {
		return d.Truncate(25 * time.Second).String(), nil, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	})
	if changes != 3 {
		t.Errorf("%d changes for 3 versions", changes)
	}
}

func TestWatchReportsEachConnection(t *testing.T) {
	attempts, changes := watchForAMinute(t, func(time.Duration) (string, error, error) { return "1", nil, nil })
	if changes != attempts {
		t.Errorf("%d changes for %d connections", changes, attempts)
	}
}

func TestAwait(t *testing.T) {
	failure := errors.New("no answer")
	for name, c := range map[string]struct {
		done  func(call int) (bool, error)
		calls int
		err   error
	}{
		"at once":       {func(int) (bool, error) { return true, nil }, 1, nil},
		"after changes": {func(call int) (bool, error) { return call == 3, nil }, 3, nil},
		"an error":      {func(int) (bool, error) { return false, failure }, 1, failure},
		"never":         {func(int) (bool, error) { return false, nil }, 4, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				calls, ended := 0, false
				err := applier.Await(ctx, func(ctx context.Context, changed func()) {
					for range 3 {
						time.Sleep(time.Second)
						changed()
					}
					<-ctx.Done()
					ended = true
				}, func(context.Context) (bool, error) {
					calls++
					return c.done(calls)
				})
				if !errors.Is(err, c.err) || calls != c.calls || !ended {
					t.Errorf("got %v after %d calls, want %v after %d; the watch has ended: %t", err, calls, c.err, c.calls, ended)
				}
			})
		})
	}
}
