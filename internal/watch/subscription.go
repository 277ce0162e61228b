package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Subscription feeds one source's inputs to a queue, in order.
type Subscription struct {
	cluster *Cluster
	stream  *stream
	scope   Scope
	source  model.Source
	queue   *Queue

	// The stream's lock guards the rest.
	from          model.Position
	filter        Filter
	generation    model.Generation
	wantsSnapshot bool
	// started is set by the first snapshot, before which edits mean nothing.
	started bool
	closed  bool
	load    load
	// overQuota is set from finding too many objects until a snapshot fits.
	overQuota bool
	// backlog takes the stream's inputs while a replay fills the queue.
	backlog    *Queue
	stopReplay context.CancelFunc
}

// Subscribe carries out a request to watch. It does not wait for the server.
func (c *Cluster) Subscribe(request model.Watch, scope Scope, filter Filter, queue *Queue) *Subscription {
	sub := &Subscription{
		cluster: c, scope: scope, source: request.Source, queue: queue, from: request.From,
		filter: filter, generation: request.Generation, wantsSnapshot: true,
	}
	c.join(sub)
	return sub
}

// Close ends the subscription, and takes its inputs out of the queue. Checks
// that the consumer still awaits get no verdict.
func (s *Subscription) Close() {
	s.cluster.leave(s)
	if s.stopReplay != nil {
		s.stopReplay()
	}
	s.queue.discard(s.source)
}

// SetFilter applies to every later edit and snapshot.
func (s *Subscription) SetFilter(filter Filter) {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	s.filter = filter
}

// TakeSnapshot sends one as soon as the stream works.
func (s *Subscription) TakeSnapshot(generation model.Generation) {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	s.generation, s.wantsSnapshot = generation, true
	s.offerSnapshot(nil)
}

// Relist makes the next snapshot come from the server and not from memory,
// unless that would force one on other subscribers too.
func (s *Subscription) Relist() {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	if len(s.stream.subscribers) == 1 && s.stream.synced {
		s.stream.distrusted = true
		s.stream.endSession()
	}
}

// ReadVersion asks the server, and not the stream, which may lag behind it.
func (s *Subscription) ReadVersion(ctx context.Context, request model.ReadVersion) model.VersionRead {
	version, err := s.cluster.api.version(ctx, s.scope)
	return model.VersionRead{Source: request.Source, Generation: request.Generation, Version: version, Err: explain(err, s.scope)}
}

// IsBehind reports whether the server says that it has yet to reach one of some versions.
func (s *Subscription) IsBehind(ctx context.Context, versions []string) bool {
	newest := slices.MaxFunc(versions, func(a, b string) int { return cmp.Compare(number(a), number(b)) })
	return errors.Is(retry(ctx, func() error { return s.cluster.api.checkReached(ctx, s.scope, newest) }), errRewound)
}

// Await returns once the edits up to an object's version are in the queue. It gives up when the context ends, or if the stream does not work.
func (s *Subscription) Await(ctx context.Context, version string) {
	for moved := s.stream.behind(version); moved != nil; moved = s.stream.behind(version) {
		select {
		case <-moved:
		case <-ctx.Done():
			return
		}
	}
}

// Type returns that of the objects, or nil before the first list.
func (s *Subscription) Type() *object.Type {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	return s.stream.t
}

// Object returns the last state that the stream has seen of one, or nil.
func (s *Subscription) Object(id object.ID) *object.Object {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	return s.stream.state.objects[id]
}

// Objects counts the live objects that the filter admits.
func (s *Subscription) Objects() int {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	return s.load.objects
}

func (s *Subscription) send(in model.Input) {
	cmp.Or(s.backlog, s.queue).put(s.source, in)
}

// offerSnapshot takes the state that a new list has replaced, or nil.
func (s *Subscription) offerSnapshot(earlier *state) {
	stream := s.stream
	if !s.wantsSnapshot || !stream.working() {
		return
	}
	listed := model.Listed{
		Source: s.source, Generation: s.generation, Position: stream.position(), Type: stream.t,
		Contents: s.filter.contents(stream.state.objects),
	}
	var wanted load
	for _, o := range listed.Contents.Objects {
		wanted = wanted.plus(loadOf(o))
	}
	if !s.carry(wanted) {
		return
	}
	if earlier != nil {
		listed.Vanished, listed.Managed = s.filter.vanished(earlier.objects, stream.state.objects)
		listed.Gap = len(listed.Vanished) > 0 || s.filter.seesEdit(earlier, stream.state)
	}
	first := !s.started
	s.wantsSnapshot, s.started = false, true
	if first && (precedes(s.from, listed.Position) || older(listed.Position.Version, s.from.Version)) {
		s.startReplay(listed)
	} else {
		listed.Checks = stream.verifier.requestEach(s, stream.lineage, earlier, listed.Vanished)
		s.send(listed)
	}
}
