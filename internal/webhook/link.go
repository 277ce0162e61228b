package webhook

import (
	"context"
	"sync"
	"time"

	"backflow.dev/backflow/internal/author"
)

const (
	heartbeat = author.Silence / 6
	// A replica that fails so many probes in a row, a heartbeat apart, is given up.
	maxProbes = 8
)

// link is the way to one other replica. While it is up, it carries every record
// and a heartbeat. After a failure it keeps silent for long enough that the other
// replica must notice, which is the one message that cannot be lost.
type link struct {
	self  string
	post  func(context.Context, note) error
	open  context.Context
	close context.CancelFunc
	// tried is closed after the first probe.
	tried chan struct{}

	mu sync.Mutex
	up bool
	// noticedBy is when the other replica will miss us, if it hears nothing more.
	noticedBy    time.Time
	failedProbes int
}

func openLink(self string, post func(context.Context, note) error, giveUp func(cause error)) *link {
	l := &link{self: self, post: post, tried: make(chan struct{})}
	l.open, l.close = context.WithCancel(context.Background())
	go l.run(giveUp)
	return l
}

func (l *link) run(giveUp func(cause error)) {
	tried := sync.OnceFunc(func() { close(l.tried) })
	defer tried()
	for l.open.Err() == nil {
		// A probe does not name its sender, so it ends no silence.
		if err := l.post(l.open, note{}); l.probed(err) {
			giveUp(err)
		}
		tried()
		for l.tell(l.open, nil) {
			l.pause(l.open, heartbeat)
		}
		l.pause(l.open, heartbeat)
	}
}

// probed reports whether the link has just died.
func (l *link) probed(err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failedProbes++; err == nil {
		l.up, l.failedProbes = true, 0
	}
	return l.failedProbes == maxProbes
}

func (l *link) dead() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failedProbes >= maxProbes
}

// tell sends a record, or with none a heartbeat, and reports whether it arrived.
// If not, it waits until the other replica must have noticed the silence.
func (l *link) tell(ctx context.Context, record *author.Record) bool {
	l.mu.Lock()
	up := l.up
	if up {
		l.noticedBy = time.Now().Add(author.Silence)
	}
	l.mu.Unlock()
	// A caller that leaves is no fault of the link.
	if up && l.post(l.open, note{From: l.self, Record: record}) == nil {
		return true
	}
	l.mu.Lock()
	l.up = false
	left := time.Until(l.noticedBy)
	l.mu.Unlock()
	l.pause(ctx, left)
	return false
}

func (l *link) pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-l.open.Done():
	case <-time.After(d):
	}
}
