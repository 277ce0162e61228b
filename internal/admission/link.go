package admission

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// patience is how long a person's write waits for the leader. Once a replica has taken
	// longer, none waits for it until it has answered again.
	patience = 250 * time.Millisecond
	// A replica that fails so many probes in a row is given up.
	maxProbes     = 4
	probeInterval = 500 * time.Millisecond
)

// link is the way to one other replica. It probes that all the time, so that a hang is most often known before a write meets it.
type link struct {
	// post returns nil from a replica that does not lead.
	post  func(context.Context, note) (*verdict, error)
	open  context.Context
	close context.CancelFunc

	late         atomic.Bool
	failedProbes atomic.Int32
}

func openLink(post func(context.Context, note) (*verdict, error), giveUp func(cause error)) *link {
	l := &link{post: post}
	l.open, l.close = context.WithCancel(context.Background())
	go func() {
		for l.open.Err() == nil {
			if _, err := l.send(note{}); err == nil {
				l.failedProbes.Store(0)
			} else if l.failedProbes.Add(1) == maxProbes {
				giveUp(err)
			}
			select {
			case <-l.open.Done():
			case <-time.After(probeInterval):
			}
		}
	}()
	return l
}

func (l *link) dead() bool { return l.failedProbes.Load() >= maxProbes }

// worthAsking reports whether a write should wait for this replica's verdict. An applier
// can wait longer than a person, and does unless the replica has failed altogether.
func (l *link) worthAsking(n note) bool {
	if n.Keep != nil {
		return !l.late.Load() || l.failedProbes.Load() == 0
	}
	return !l.late.Load()
}

// send outlasts the review that it is for, since a record that comes late may still be in time.
func (l *link) send(n note) (*verdict, error) {
	timeout := keepTimeout
	if n.Keep == nil {
		timeout = reviewTimeout
		defer time.AfterFunc(patience, func() { l.late.Store(true) }).Stop()
	}
	ctx, cancel := context.WithTimeout(l.open, timeout)
	defer cancel()
	v, err := l.post(ctx, n)
	if err == nil {
		l.late.Store(false)
	}
	return v, err
}
