package watch

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	// A server does not say when a watch has caught up, but it sends its
	// history at once. A short watch that ends with nothing new is the sign,
	// unless the snapshot shows that events are missing.
	replayWatch    = time.Second
	replayAttempts = 8
)

var errWatchBehind = errors.New("the server's watch stops short of its list")

// precedes reports whether there is history to replay between two positions.
func precedes(a, b model.Position) bool {
	return a.Lineage == b.Lineage && older(a.Version, b.Version)
}

func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// replay reads the edits between a subscriber's cursor and its first snapshot,
// on a stream of its own.
type replay struct {
	api    api
	scope  Scope
	t      *object.Type
	filter Filter
	emit   func(object.Edit)
	// authors may remember reviews from while another replica was the leader.
	authors Authors

	state, end *state
	// based is set if the state began as a full list.
	based bool
}

// startReplay holds back a snapshot, and all that follows it, until the edits
// before it are in the queue. The caller has the stream's lock.
func (s *Subscription) startReplay(listed model.Listed) {
	stream, from := s.stream, s.from
	whileOpen := func(do func()) {
		stream.mu.Lock()
		defer stream.mu.Unlock()
		if !s.closed {
			do()
		}
	}
	r := &replay{
		api: s.cluster.api, scope: s.scope, t: stream.t, filter: s.filter, authors: s.cluster.authors,
		state: &state{objects: map[object.ID]*object.Object{}, version: from.Version},
		end:   &state{objects: maps.Clone(stream.state.objects), version: stream.state.version},
		emit: func(edit object.Edit) {
			whileOpen(func() {
				in := model.Edited{Source: s.source, Edit: edit, Lineage: from.Lineage}
				if edit.After == nil && s.scope.spansNamespaces() {
					in.Check = stream.verifier.request(s, from.Lineage, edit.Before, edit.ResourceVersion)
				}
				s.queue.put(s.source, in)
			})
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.backlog, s.stopReplay = NewQueue(s.queue.limit), cancel
	go func() {
		defer cancel()
		err := r.run(ctx, from.Lineage)
		if err != nil && ctx.Err() == nil {
			stream.log.Info("Could not replay all edits since the cursor; the snapshot will serve",
				"target", s.source.Target, "cause", err.Error())
		}
		maps.DeleteFunc(r.state.objects, func(_ object.ID, o *object.Object) bool { return o.Deleting })
		rewound := errors.Is(err, errRewound) || historyLost(err) && !r.based && leaps(from.Version, r.end.version)
		if !rewound {
			listed.Vanished, listed.Managed = r.filter.vanished(r.state.objects, r.end.objects)
			listed.Gap = err != nil && (!r.based || len(listed.Vanished) > 0 || r.filter.seesEdit(r.state, r.end))
		}
		whileOpen(func() {
			if rewound {
				s.queue.put(s.source, model.Rewound{Source: s.source})
			}
			listed.Checks = stream.verifier.requestEach(s, from.Lineage, r.state, listed.Vanished)
			s.queue.put(s.source, listed)
			s.queue.append(s.backlog)
			s.backlog = nil
		})
	}()
}

// run uses whichever kind of history the server still has. An exact list and a
// watch come from different stores, and either may have expired alone.
func (r *replay) run(ctx context.Context, lineage string) error {
	// A stream that others share may lag behind a cursor, so the server is asked.
	if older(r.end.version, r.state.version) {
		return retry(ctx, func() error { return r.api.checkReached(ctx, r.scope, r.state.version) })
	}
	// The snapshot may lack objects whose deletions have not been checked yet.
	if err := retry(ctx, func() error { return r.api.checkLineage(ctx, r.scope, lineage) }); err != nil {
		return err
	}
	listErr := retry(ctx, func() error {
		clear(r.state.objects)
		_, err := r.api.list(ctx, r.scope, r.t, listing{at: r.state.version}, r.addListed)
		return err
	})
	if r.based = listErr == nil; !r.based {
		clear(r.state.objects)
	}
	return retry(ctx, func() error {
		for {
			if done, err := r.follow(ctx); done || err != nil {
				return err
			}
		}
	})
}

// addListed shares the snapshot's copy of an object that has not changed since.
func (r *replay) addListed(o *object.Object) {
	if last := r.end.objects[o.ID]; last != nil && last.ResourceVersion == o.ResourceVersion && last.SameContent(o) {
		o = last
	}
	r.state.add(o)
}

// retry gives up at once on an answer that will not change.
func retry(ctx context.Context, attempt func() error) error {
	delay := newBackoff()
	for n := 1; ; n++ {
		err := attempt()
		if err == nil || n == replayAttempts || ctx.Err() != nil || errors.Is(err, errCascade) || errors.Is(err, errRewound) || noHistory(err) {
			return err
		}
		pause(ctx, delay())
	}
}

// follow reads one short watch, and reports whether the replay has reached its end.
func (r *replay) follow(ctx context.Context) (done bool, err error) {
	began := r.state.version
	w, err := r.api.watch(ctx, r.scope, r.t, replayWatch, url.Values{"resourceVersion": {began}})
	if err != nil {
		return false, err
	}
	defer w.close()
	for older(r.state.version, r.end.version) {
		e, err := w.next()
		if errors.Is(err, io.EOF) {
			empty, missing := r.state.version == began, r.missesEvents()
			if empty && missing {
				return false, errWatchBehind
			}
			return !missing && (empty || r.based), nil
		}
		if err != nil {
			return false, err
		}
		if older(r.end.version, e.version) {
			break
		}
		c := r.state.changeOf(e)
		consecutive := r.based || c.before != nil
		if !r.based && c.before == nil && c.after == nil {
			c.before = e.object
		}
		r.state.apply(c)
		if edit, isEdit, _ := r.filter.edit(c); isEdit {
			if consecutive {
				edit = edit.From(r.authors.Origin(c.before, c.after))
			}
			r.emit(edit)
		}
	}
	return true, nil
}

// missesEvents reports whether the snapshot shows a write or a deletion that the replay has not reached.
func (r *replay) missesEvents() bool {
	for _, o := range r.end.objects {
		if older(r.state.version, o.ResourceVersion) {
			return true
		}
	}
	for id, o := range r.state.objects {
		if r.end.objects[id] == nil && !o.Deleting {
			return true
		}
	}
	return false
}

// seesEdit reports whether an object of the later state has been made or edited since the earlier one.
func (f Filter) seesEdit(earlier, later *state) bool {
	for id, o := range later.objects {
		before := earlier.objects[id]
		if o.Deleting || before != nil && before.ResourceVersion == o.ResourceVersion {
			continue
		}
		if _, isEdit, _ := f.edit(change{before: before, after: o}); isEdit {
			return true
		}
	}
	return false
}
