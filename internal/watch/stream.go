package watch

import (
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"backflow.dev/backflow/internal/object"
)

const (
	watchLifetime = 5 * time.Minute
	// A watch that ends sooner than this is not opened again at once.
	briefWatch = time.Second
)

func newBackoff() wait.DelayFunc {
	return wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 10 * time.Second}.DelayFunc()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// stream keeps one scope's objects current, and tells its audience of each change.
type stream struct {
	*audience
	cluster *Cluster
	scope   Scope
	stop    context.CancelFunc
}

func startStream(c *Cluster, scope Scope) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	log := c.log.WithValues("resource", scope.Resource.String(), "namespace", scope.Namespace)
	s := &stream{audience: newAudience(log), cluster: c, scope: scope, stop: cancel}
	go s.run(ctx)
	return s
}

func (s *stream) run(ctx context.Context) {
	delay := newBackoff()
	for ctx.Err() == nil {
		began, resuming := time.Now(), s.synced
		err := s.session(ctx)
		if time.Since(began) > briefWatch && s.working() {
			delay = newBackoff()
		}
		switch {
		case ctx.Err() != nil:
			return
		case s.synced && (historyLost(err) || errors.Is(err, errCascade)):
			s.lostPlace()
		case s.synced && (errors.Is(err, io.EOF) || errors.Is(err, errDisconnected)):
		default:
			s.failed(explain(err, s.scope))
			pause(ctx, delay())
			continue
		}
		if time.Since(began) < briefWatch && (resuming || !s.synced) {
			pause(ctx, delay())
		}
	}
}

// session lists if it must, and then follows one watch to its end.
func (s *stream) session(ctx context.Context) error {
	w, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer w.close()
	for {
		e, err := w.next()
		if err != nil {
			return err
		}
		c := s.state.changeOf(e)
		// The event is not consumed until this is known, so a failed check
		// meets it again on the next watch.
		if c.deletion() {
			if _, err := s.cluster.api.checkLineage(ctx, s.scope, s.lineage); err != nil {
				return err
			}
		}
		s.changed(c, e.object == nil)
	}
}

func (s *stream) open(ctx context.Context) (*events, error) {
	a := s.cluster.api
	l, err := a.lineage(ctx, s.scope)
	if err != nil {
		return nil, err
	}
	if s.synced && l.id != s.lineage {
		return nil, errCascade
	}
	t, err := s.cluster.types.get(ctx, a, s.scope.Resource, l.definition)
	if err != nil {
		return nil, err
	}
	if !s.synced {
		if w, err := s.list(ctx, t, l.id); w != nil || err != nil {
			return w, err
		}
	}
	w, err := a.watch(ctx, s.scope, t, wait.Jitter(watchLifetime, 1), url.Values{"resourceVersion": {s.state.version}})
	if err == nil {
		s.resumed()
	}
	return w, err
}

// list replaces the state. After a streaming list it returns the open watch.
func (s *stream) list(ctx context.Context, t *object.Type, lineage string) (*events, error) {
	a := s.cluster.api
	w, listed, err := s.streamList(ctx, t)
	if err != nil {
		// Servers turn a streaming list down in many ways, some after accepting it.
		s.log.V(1).Info("Listing page by page", "streamingList", err.Error())
		listed = newState()
		if listed.version, err = a.list(ctx, s.scope, t, "", listed.add); err != nil {
			return nil, err
		}
	}
	// A list taken during a cascade is a part of the truth.
	if _, err := a.checkLineage(ctx, s.scope, lineage); err != nil {
		if w != nil {
			w.close()
		}
		return nil, err
	}
	s.listed(listed, t, lineage)
	return w, nil
}

func (s *stream) streamList(ctx context.Context, t *object.Type) (*events, *state, error) {
	w, err := s.cluster.api.watch(ctx, s.scope, t, wait.Jitter(watchLifetime, 1), url.Values{
		"sendInitialEvents":    {"true"},
		"resourceVersionMatch": {string(metav1.ResourceVersionMatchNotOlderThan)},
	})
	if err != nil {
		return nil, nil, err
	}
	// A server that ignores the request for initial events never ends them.
	silence := time.AfterFunc(readTimeout, w.close)
	defer silence.Stop()
	listed := newState()
	for {
		e, err := w.next()
		switch {
		case err != nil:
			w.close()
			return nil, nil, err
		case e.endsList:
			listed.version = e.version
			return w, listed, nil
		case e.removed:
			delete(listed.objects, e.object.ID)
		case e.object != nil:
			listed.add(e.object)
		}
		silence.Reset(readTimeout)
	}
}
