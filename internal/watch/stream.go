package watch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"backflow.dev/backflow/internal/memory"
	"backflow.dev/backflow/internal/object"
)

const (
	watchLifetime = 5 * time.Minute
	// A watch that ends sooner than briefWatch, with no event, was futile.
	// So many in a row are a failure.
	briefWatch       = time.Second
	maxFutileWatches = 4
	// memoryPause follows a list that did not fit, which is hard on the server too.
	memoryPause = time.Minute
)

// errNewSchema calls for a new list. For some seconds after a definition changes,
// an open watch still follows the old one, and cuts new fields out of its events.
var errNewSchema = errors.New("the schema has changed")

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
	// unbroken is set if the last watch has only just ended, and ran its full time.
	unbroken bool
}

func startStream(c *Cluster, scope Scope) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	log := c.log.WithValues("resource", scope.Resource.String(), "namespace", scope.Namespace)
	s := &stream{audience: newAudience(log), cluster: c, scope: scope, stop: cancel}
	s.verifier = &verifier{api: c.api, scope: scope, log: log, trouble: s.interrupt, decided: s.checked, wake: make(chan struct{}, 1)}
	go s.verifier.run(ctx)
	go s.run(ctx)
	return s
}

func (s *stream) run(ctx context.Context) {
	delay, futile := newBackoff(), 0
	for ctx.Err() == nil {
		sessionCtx, end := s.beginSession(ctx)
		worked, err := s.session(sessionCtx)
		interrupted := sessionCtx.Err() != nil
		end()
		if futile++; worked {
			delay, futile = newBackoff(), 0
		}
		switch {
		case interrupted:
			continue
		case errors.Is(err, errRewound):
			s.rewind()
		case s.synced && (historyLost(err) || errors.Is(err, errCascade) || errors.Is(err, errNewSchema)):
			s.lostPlace()
		case errors.Is(err, errNoMemory):
			s.failed(err)
			pause(ctx, memoryPause)
		case errors.Is(err, io.EOF) || errors.Is(err, errDisconnected):
			if futile >= maxFutileWatches {
				s.failed(errors.New("every watch ends at once; check what stands between the operator and the API server"))
			}
		default:
			s.failed(explain(err, s.scope))
			futile++
		}
		if futile > 1 {
			pause(ctx, delay())
		}
	}
}

// session lists if it must, and then follows one watch to its end. A watch has
// worked once it has brought an event, or has stayed open for a while.
func (s *stream) session(ctx context.Context) (worked bool, err error) {
	w, err := s.open(ctx)
	if s.unbroken = false; err != nil {
		return false, err
	}
	defer w.close()
	lasted := make(chan struct{})
	timer := time.AfterFunc(briefWatch, func() {
		defer close(lasted)
		s.resumed()
	})
	defer func() {
		if !timer.Stop() {
			<-lasted
			worked = true
		}
	}()
	for {
		e, err := w.next()
		if err != nil {
			s.unbroken = errors.Is(err, io.EOF) && !time.Now().Before(w.due)
			return worked, err
		}
		if !worked {
			worked = true
			s.resumed()
		}
		c := s.state.changeOf(e)
		s.changed(c, s.cluster.originOf(c), e.object == nil)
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
	if s.scope.spansNamespaces() {
		// Deletions wait while namespaces cannot be read, so that must show as a failure.
		if _, err := a.home(ctx, metav1.NamespaceDefault); err != nil {
			return nil, err
		}
	}
	t, err := s.cluster.types.get(ctx, a, s.scope.Resource, l.definition)
	if err != nil {
		return nil, err
	}
	// Other types change only with their server, and a list would skip the edits made meanwhile.
	if s.synced && l.definition != nil && t != s.t {
		return nil, errNewSchema
	}
	if s.rewound {
		if err := a.checkCache(ctx, s.scope); err != nil {
			return nil, err
		}
	}
	resuming := s.synced
	if !resuming {
		if w, err := s.list(ctx, t, l.id); w != nil || err != nil {
			return w, err
		}
	}
	w, err := a.watch(ctx, s.scope, t, wait.Jitter(watchLifetime, 1), url.Values{"resourceVersion": {s.state.version}})
	// Once the watch is open, no restore can come between the check and its events.
	if err == nil && resuming {
		if err := s.checkPast(ctx); err != nil {
			w.close()
			return nil, err
		}
	}
	return w, err
}

// list replaces the state. After a streaming list it returns the open watch.
func (s *stream) list(ctx context.Context, t *object.Type, lineage string) (*events, error) {
	a := s.cluster.api
	w, listed, err := s.streamList(ctx, t)
	if errors.Is(err, errNoMemory) {
		return nil, err
	} else if err != nil {
		// Servers turn a streaming list down in many ways, some after accepting it.
		s.log.V(1).Info("Listing page by page", "streamingList", err.Error())
		listed = newState()
		if listed.version, err = a.list(ctx, s.scope, t, listing{}, listed.add); err != nil {
			return nil, err
		}
	}
	listed.horizon = s.cluster.clock.latest()
	writes := s.writesSince(ctx, t, listed)
	// A list taken during a cascade is a part of the truth.
	if err := cmp.Or(ctx.Err(), a.checkLineage(ctx, s.scope, lineage)); err != nil {
		if w != nil {
			w.close()
		}
		return nil, err
	}
	if s.state.undoneBy(listed, writes) {
		s.rewind()
	}
	// Another cluster at the same address looks like a restore too, and its writes are no edits.
	if s.rewound && lineage == s.lineage && s.cluster.checkUID(ctx) == nil {
		for _, c := range writes {
			s.rewritten(c, s.cluster.originOf(c))
		}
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
	listed, guard := newState(), memory.Guard{Heap: s.cluster.api.heap}
	for {
		e, err := w.next()
		if err == nil && !guard.Admits(int64(e.object.Size())) {
			err = errNoMemory
		}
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
