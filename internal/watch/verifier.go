package watch

import (
	"context"
	"errors"
	"sync"
	"time"
)

// check decides whether deletions were somebody's choice, or part of a cascade.
type check struct {
	lineage string
	asked   time.Time

	mu            sync.Mutex
	done, cascade bool
	waiting       map[*Queue]bool
}

// verdict has the queue signalled later if there is none yet. A nil check has passed.
func (c *check) verdict(q *Queue) (done, cascade bool) {
	if c == nil {
		return true, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.done {
		c.waiting[q] = true
	}
	return c.done, c.cascade
}

func (c *check) decide(cascade bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.done, c.cascade = true, cascade
	for q := range c.waiting {
		q.signal()
	}
}

// verifier runs a stream's checks beside it, so that a deletion takes its place
// among the edits of other types at once. One read serves all the deletions
// that were seen before it began.
type verifier struct {
	api   api
	scope Scope
	// trouble has the stream look for itself, and report what it finds.
	trouble func()
	wake    chan struct{}

	mu      sync.Mutex
	pending []*check
}

func (v *verifier) request(lineage string) *check {
	v.mu.Lock()
	defer v.mu.Unlock()
	if n := len(v.pending); n == 0 || v.pending[n-1].lineage != lineage {
		v.pending = append(v.pending, &check{lineage: lineage, asked: time.Now(), waiting: map[*Queue]bool{}})
	}
	select {
	case v.wake <- struct{}{}:
	default:
	}
	return v.pending[len(v.pending)-1]
}

func (v *verifier) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-v.wake:
		}
		v.mu.Lock()
		checks := v.pending
		v.pending = nil
		v.mu.Unlock()
		for _, c := range checks {
			v.verify(ctx, c)
		}
	}
}

func (v *verifier) verify(ctx context.Context, c *check) {
	for delay := newBackoff(); ctx.Err() == nil; pause(ctx, delay()) {
		err := v.api.checkLineage(ctx, v.scope, c.lineage)
		if err != nil {
			v.trouble()
		}
		if err == nil || errors.Is(err, errCascade) {
			c.decide(err != nil)
			return
		}
	}
}
