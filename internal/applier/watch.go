package applier

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const (
	shortestPause = 100 * time.Millisecond
	// longestPause bounds how late a new CRD or a new permission is noticed.
	longestPause = 4 * time.Second
	// connectionLife bounds how long a dead connection or a revoked permission goes unnoticed.
	connectionLife = 5 * time.Minute
)

// WatchObject calls changed whenever one object may have changed, until ctx
// ends. That includes each time it connects, and each time it fails to in a new
// way. It logs nothing, since the read that follows meets the same error.
// It needs the verbs list and watch.
func WatchObject(ctx context.Context, resource dynamic.ResourceInterface, name string, changed func()) {
	ctx = logr.NewContext(ctx, logr.Discard()) // client-go logs an error for a list that is cancelled
	w := objectWatch{resource: resource, selector: fields.OneTermEqualSelector("metadata.name", name).String(), changed: changed}
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		if w.follow(ctx) && time.Since(began) > longestPause {
			pause = shortestPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

type objectWatch struct {
	resource dynamic.ResourceInterface
	selector string
	changed  func()
	// failure is that of the last attempt, or nil if it connected.
	failure *watchFailure
}

// watchFailure tells one failed attempt from another.
type watchFailure struct {
	reason metav1.StatusReason
	// version is the object's, if only the watch failed. The retries then serve as a poll.
	version string
}

// follow serves one connection, and reports whether there was one.
func (w *objectWatch) follow(parent context.Context) bool {
	ctx, cancel := context.WithTimeout(parent, connectionLife)
	defer cancel()
	stream, version, err := w.connect(ctx)
	if err != nil {
		failure := watchFailure{apierrors.ReasonForError(err), version}
		if parent.Err() == nil && (w.failure == nil || *w.failure != failure) {
			w.failure = &failure
			w.changed()
		}
		return false
	}
	defer stream.Stop()
	w.failure = nil
	w.changed()
	for {
		select {
		case <-ctx.Done():
			return true
		case event, open := <-stream.ResultChan():
			if !open || event.Type == watch.Error {
				return true
			}
			w.changed()
		}
	}
}

// connect lists first: a watch with no version to start from is a streaming
// list, which not every server can serve.
func (w *objectWatch) connect(ctx context.Context) (stream watch.Interface, version string, err error) {
	list, err := w.resource.List(ctx, metav1.ListOptions{FieldSelector: w.selector})
	if err != nil {
		return nil, "", err
	}
	if len(list.Items) > 0 {
		version = list.Items[0].GetResourceVersion()
	}
	stream, err = w.resource.Watch(ctx, metav1.ListOptions{FieldSelector: w.selector, ResourceVersion: list.GetResourceVersion()})
	return stream, version, err
}

// Await calls done now and after each change, until it returns true or an
// error, or ctx ends. Changes that come during a call give one more call. The
// watch must report a change once it has connected, and has ended when Await returns.
func Await(ctx context.Context, watch func(context.Context, func()), done func(context.Context) (bool, error)) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	changes := make(chan struct{}, 1)
	watching.Go(func() {
		watch(ctx, func() {
			select {
			case changes <- struct{}{}:
			default:
			}
		})
	})
	for {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changes:
		}
	}
}
