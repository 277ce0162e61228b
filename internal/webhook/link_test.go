package webhook

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"backflow.dev/backflow/internal/author"
)

// remote is the far end of a link.
type remote struct {
	mu            sync.Mutex
	refuses       func(note) bool
	heard         time.Time
	longestPause  time.Duration
	records, dead int
}

func (r *remote) post(_ context.Context, n note) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refuses(n) {
		return errors.New("refused")
	}
	if n.From != "" {
		r.longestPause, r.heard = max(r.longestPause, time.Since(r.heard)), time.Now()
	}
	if n.Record != nil {
		r.records++
	}
	return nil
}

func (r *remote) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func TestALostRecordIsNoticedBeforeItsWriteGoesAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &remote{heard: time.Now(), refuses: func(note) bool { return false }}
		l := openLink("self", r.post, func(error) { r.locked(func() { r.dead++ }) })
		defer l.close()
		tell := func() time.Duration {
			start := time.Now()
			l.tell(t.Context(), &author.Record{})
			return time.Since(start)
		}
		time.Sleep(time.Minute)
		took := tell()
		r.locked(func() {
			if took > 0 || r.records != 1 || r.longestPause > heartbeat {
				t.Errorf("a good link took %v for %d records, and paused for %v", took, r.records, r.longestPause)
			}
			r.refuses = func(n note) bool { return n.Record != nil } // heartbeats would still get through
		})

		tell()
		r.locked(func() {
			if pause := time.Since(r.heard); pause < author.Silence {
				t.Errorf("the write went ahead after a silence of only %v", pause)
			}
		})
		time.Sleep(time.Second)
		r.locked(func() {
			if time.Since(r.heard) > heartbeat || r.dead > 0 {
				t.Error("the link did not recover")
			}
			r.refuses = func(note) bool { return true }
		})

		time.Sleep(time.Minute)
		took = tell()
		r.locked(func() {
			if took > 0 || r.dead != 1 {
				t.Errorf("a dead link held a write for %v, and was given up %d times", took, r.dead)
			}
		})
	})
}
