package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/metrics"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize"
)

const (
	readTimeout = 30 * time.Second
	readRetry   = 2 * time.Second
	// maxRereads is how many followers of a branch read at once unless somebody waits. One fetch of a source may wake hundreds.
	maxRereads = 8
)

// follower brings the readings of one applier to the loop.
type follower struct {
	id     object.Applier
	client applier.Applier
	remote bool
	ctx    context.Context
	stop   context.CancelFunc
	// stale asks for a reading, and awaited for one without delay.
	stale, awaited chan struct{}
	// reading is held from a read until the loop has taken it, which keeps readings in order.
	reading sync.Mutex
	// next, if not nil, is closed once the loop has the next reading that begins.
	next atomic.Pointer[chan struct{}]

	// The rest belongs to the loop.
	state applier.State
	// answered is set once the state is this follower's own.
	answered bool
	held     model.HoldReason
	// releases has what ends the request under way to each.
	releases map[object.Applier]*context.CancelFunc
}

func (f *follower) reread() { signal(f.stale) }

// readAnew runs on the loop. Its result is closed once the machine has a reading that began after the call.
func (f *follower) readAnew() <-chan struct{} {
	next := f.next.Load()
	if next == nil {
		next = new(make(chan struct{}))
		f.next.Store(next)
	}
	signal(f.awaited)
	return *next
}

// follow replaces the applier's follower, if it has one.
func (w *worker) follow(id object.Applier) {
	remote := w.allRemote(id)
	f := &follower{
		id: id, remote: remote, stale: make(chan struct{}, 1), awaited: make(chan struct{}, 1), releases: map[object.Applier]*context.CancelFunc{},
		client: w.options.Applier(id, w.followed(remote)),
	}
	f.ctx, f.stop = context.WithCancel(w.ctx)
	if old := w.followers[id]; old != nil {
		old.stop()
		f.held, f.state = old.held, old.state // the machine goes by that state until the next reading
	}
	w.followers[id] = f
	go f.client.Watch(f.ctx, f.reread)
	go w.keepReading(f)
}

// keepReading runs off the loop, until the follower is stopped.
func (w *worker) keepReading(f *follower) {
	for {
		var err error
		select {
		case w.rereads <- struct{}{}:
			err = w.read(f)
			<-w.rereads
		case <-f.awaited:
			err = w.read(f)
		case <-f.ctx.Done():
			return
		}
		var retry <-chan time.Time
		if err != nil {
			retry = time.After(readRetry)
		}
		select {
		case <-f.stale:
		case <-retry:
		case <-f.awaited:
			signal(f.awaited)
		case <-f.ctx.Done():
			return
		}
	}
}

// followed describes the branch to an applier's adapter.
func (w *worker) followed(remote bool) applier.Branch {
	return applier.Branch{URL: w.branch.Remote.URL, Name: w.branch.Remote.Branch, HeadIsElsewhere: w.headIsElsewhere, Remote: remote}
}

// noteHead has the appliers read anew, since one that follows HEAD may have come to follow the branch, or ceased to.
func (w *worker) noteHead(elsewhere bool) {
	w.headIsElsewhere = elsewhere
	for id := range w.followers {
		w.follow(id)
	}
}

// allRemote reports whether every target of an applier reads a remote cluster.
func (w *worker) allRemote(id object.Applier) bool {
	for _, t := range w.targets {
		if t.Folder.Applier == id && !t.Cluster.Remote {
			return false
		}
	}
	return true
}

// refollow replaces an applier's follower if its targets have changed clusters.
func (w *worker) refollow(id object.Applier) {
	if f := w.followers[id]; f != nil && f.remote != w.allRemote(id) {
		w.follow(id)
	}
}

// read runs off the loop, and returns once the machine has the reading.
func (w *worker) read(f *follower) error {
	f.reading.Lock()
	defer f.reading.Unlock()
	if next := f.next.Swap(nil); next != nil {
		defer close(*next)
	}
	ctx, cancel := context.WithTimeout(f.ctx, readTimeout)
	defer cancel()
	state, err := f.client.Read(ctx)
	_ = w.do(func() { w.observe(f, state, err) }) // a worker that has stopped has ended f.ctx
	return cmp.Or(err, f.ctx.Err())
}

func (w *worker) observe(f *follower, state applier.State, err error) {
	if f.ctx.Err() != nil {
		return
	}
	if maps.Equal(state.Inventory, f.state.Inventory) && (state.Inventory == nil) == (f.state.Inventory == nil) {
		state.Inventory = f.state.Inventory // the last job still holds that
	}
	in := model.Observed{Applier: f.id, Err: err, State: state.ApplierState, Targets: map[model.TargetID]*model.Obstacle{}}
	if err == nil {
		f.state, f.answered = state, true
	}
	for id, t := range w.targets {
		if t.Folder.Applier == f.id && w.canPlace(state, t) {
			in.Targets[id] = t.takeContext(state, w.links)
			w.peers.update(t.Name, func(p *peer) { p.introduced, p.inventory = p.introduced || err == nil, f.state.Inventory })
		}
	}
	w.step(in)
}

// takeContext notes how an applier builds the target's folder, and returns why it does not cover that.
// One that is gone or barred has still made the live objects what they are.
func (t *target) takeContext(state applier.State, links kustomize.Links) *model.Obstacle {
	root, barred := contextFor(state, links, t.Target)
	if barred != nil && barred.Kind == model.ApplierNotAllowed {
		root = rootOf(state, links, t.Target).WithoutVariables()
	}
	// A folder stays open for as long as its context is the same one.
	if root != nil && !reflect.DeepEqual(root, t.context) {
		t.context = root
	}
	return barred
}

func (w *worker) ask(e model.Ask) {
	f, log := w.followers[e.Applier], w.log.WithValues("applier", e.Applier.String(), "purpose", string(e.Purpose), "commit", string(e.Commit))
	request := applier.Request{Commit: e.Commit, Completed: e.Completed, Deleted: e.Deleted, Rewrite: e.Rewrite}
	var series []metrics.Target
	for _, id := range e.Targets {
		t := w.targets[id]
		request.Namespaces, series = append(request.Namespaces, t.asksAs()), append(series, t.metrics)
	}
	send, verbosity := f.client.Apply, 0
	if e.Purpose == model.ToRefresh {
		send, verbosity = f.client.Refresh, 1
	}
	log.V(verbosity).Info("Asking the applier")
	go func() {
		ctx, cancel := context.WithTimeout(f.ctx, e.Timeout)
		defer cancel()
		answer := answerTo(e, send(ctx, request))
		_ = w.read(f) // the machine has been told of a failure
		// A replaced follower's request says nothing of the applier.
		if f.ctx.Err() != nil {
			answer.Outcome, answer.Err = model.AskBusy, nil
		}
		if answer.Outcome != model.AskBusy {
			for _, s := range series {
				s.CountAnswer(e.Purpose, answer.Outcome)
			}
			if answer.Err != nil {
				log.Error(answer.Err, "A request to the applier did not succeed")
			}
		}
		w.deliver(w.ctx, answer)
	}()
}

func answerTo(e model.Ask, err error) model.Answered {
	answer := model.Answered{Applier: e.Applier, Job: e.Job, Outcome: model.AskUnanswered, Err: err}
	switch {
	case err == nil:
		answer.Outcome = model.AskDone
	case errors.Is(err, applier.ErrBusy):
		answer.Outcome = model.AskBusy
	case errors.Is(err, applier.ErrFailed):
		answer.Outcome = model.AskFailed
	case errors.Is(err, context.DeadlineExceeded):
		answer.Err = fmt.Errorf("a request got no answer in %s; check that its controller is running", e.Timeout)
	}
	return answer
}

func (w *worker) inspect(e model.Inspect) {
	f := w.followers[e.Applier]
	go func() { w.deliver(w.ctx, model.Inspected{Applier: e.Applier, Job: e.Job, Err: w.read(f)}) }()
}
