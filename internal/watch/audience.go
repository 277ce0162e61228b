package watch

import (
	"context"
	"slices"
	"sync"

	"github.com/go-logr/logr"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// audience is a stream's state and its subscribers. Its lock also guards the
// subscribers' fields, and is never held during I/O. The stream's goroutine is
// the only writer of state, t, lineage, synced and rewound, so it reads them without the lock.
type audience struct {
	log      logr.Logger
	verifier *verifier

	mu          sync.Mutex
	subscribers []*Subscription
	state       *state
	t           *object.Type
	lineage     string
	// synced is set while the state can be followed by a watch.
	synced bool
	// rewound is set from finding that the server has gone back in time until the next list.
	rewound bool
	// distrusted is set from a request to list again until the stream acts on it.
	distrusted bool
	err        error
	// endSession has the stream open its watch anew.
	endSession context.CancelFunc
	// moved, if not nil, is closed when the state next changes.
	moved chan struct{}
}

func newAudience(log logr.Logger) *audience {
	return &audience{log: log, state: newState(), endSession: func() {}}
}

func (a *audience) working() bool { return a.synced && !a.distrusted && a.err == nil }

// beginSession returns a context that endSession ends. It first acts on a request to list again.
func (a *audience) beginSession(ctx context.Context) (context.Context, context.CancelFunc) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.distrusted {
		a.startOver()
	}
	ctx, a.endSession = context.WithCancel(ctx)
	return ctx, a.endSession
}

// interrupt ends a session that seems to be working.
func (a *audience) interrupt() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.working() {
		a.endSession()
	}
}

func (a *audience) position() model.Position {
	return model.Position{Version: a.state.version, Lineage: a.lineage}
}

func (a *audience) currentLineage() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lineage
}

func (a *audience) add(sub *Subscription) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.subscribers = append(a.subscribers, sub)
	if a.err != nil {
		sub.send(model.StreamHealth{Source: sub.source, Err: a.err})
	}
	sub.offerSnapshot(nil)
}

// remove returns how many subscribers are left.
func (a *audience) remove(sub *Subscription) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.subscribers = slices.DeleteFunc(a.subscribers, func(s *Subscription) bool { return s == sub })
	sub.closed = true
	sub.carry(load{})
	return len(a.subscribers)
}

func (a *audience) changed(c change, origin func() object.Origin, bookmark bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.apply(c)
	a.announceMove()
	told := false
	for _, sub := range a.subscribers {
		switch {
		case sub.overQuota && bookmark: // about once a minute
			sub.offerSnapshot(nil)
		case sub.overQuota, !sub.started:
		case bookmark:
			sub.send(model.Progressed{Source: sub.source, Position: a.position()})
		case sub.filter.passesOver(c):
			if !told && !c.before.SameContent(c.after) && sub.filter.Tells(c.after) {
				if edit, isEdit := sub.filter.Rules.Edit(c.before, c.after); isEdit {
					sub.send(model.Edited{Source: sub.source, Edit: edit.From(origin()), Lineage: a.lineage})
				}
			}
			told = true
		default:
			sub.tellManaged(c)
			edit, isEdit, growth := sub.filter.edit(c)
			if growth != (load{}) && !sub.carry(sub.load.plus(growth)) || !isEdit {
				continue
			}
			in := model.Edited{Source: sub.source, Edit: edit.From(origin()), Lineage: a.lineage}
			if c.deletion() {
				in.Check = a.verifier.request(sub, a.lineage, c.before, c.version)
			}
			sub.send(in)
		}
	}
}

// announceMove wakes those who wait for a version. They see the state once the lock is free, and its edits are in their queues.
func (a *audience) announceMove() {
	if a.moved != nil {
		close(a.moved)
		a.moved = nil
	}
}

// behind returns a channel that is closed when the state moves, or nil if it has reached a version or is not being followed.
func (a *audience) behind(version string) <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.working() || !older(a.state.version, version) {
		return nil
	}
	if a.moved == nil {
		a.moved = make(chan struct{})
	}
	return a.moved
}

func (a *audience) checked(c *check, cascade bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, sub := range c.askers {
		if !sub.closed {
			sub.send(model.Checked{Source: sub.source, Check: c.id, Cascade: cascade})
		}
	}
}

func (a *audience) listed(listed *state, t *object.Type, lineage string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	earlier := a.state
	if lineage != a.lineage || a.rewound {
		earlier = nil
	}
	if a.err != nil {
		a.log.Info("The stream works again")
	}
	a.state, a.t, a.lineage, a.synced, a.rewound, a.err = listed, t, lineage, true, false, nil
	a.announceMove()
	for _, sub := range a.subscribers {
		if sub.started {
			sub.offerSnapshot(earlier)
		} else {
			sub.offerSnapshot(nil)
		}
	}
}

// rewind tells the subscribers, once, that their resourceVersions mean nothing any more.
func (a *audience) rewind() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rewound {
		return
	}
	if a.rewound = true; a.synced {
		a.startOver()
	}
	a.log.Info("The server has gone back in time, as after a restore")
	for _, sub := range a.subscribers {
		sub.from = model.Position{}
		sub.send(model.Rewound{Source: sub.source})
	}
}

// rewritten is for a write that was made after a restore, and before the list that is about to be told.
func (a *audience) rewritten(c change, origin func() object.Origin) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, sub := range a.subscribers {
		if edit, isEdit, _ := sub.filter.edit(c); isEdit && sub.started && !sub.overQuota {
			sub.send(model.Edited{Source: sub.source, Edit: edit.From(origin()), Lineage: a.lineage})
		}
	}
}

func (a *audience) lostPlace() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.startOver()
}

func (a *audience) startOver() {
	a.synced, a.distrusted = false, false
	for _, sub := range a.subscribers {
		sub.wantsSnapshot = true
		sub.send(model.Relisting{Source: sub.source})
	}
}

// failed reports an error once, however often it recurs.
func (a *audience) failed(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil && a.err.Error() == err.Error() {
		return
	}
	a.err = err
	a.log.Info("The stream is failing, and will be retried", "cause", err.Error())
	for _, sub := range a.subscribers {
		sub.send(model.StreamHealth{Source: sub.source, Err: err})
	}
}

func (a *audience) resumed() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err == nil {
		return
	}
	a.err = nil
	a.log.Info("The stream works again")
	for _, sub := range a.subscribers {
		sub.send(model.StreamHealth{Source: sub.source})
		sub.offerSnapshot(nil)
	}
}
