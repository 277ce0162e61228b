// Package leader tells a replica, at any moment, whether it may still act as
// the leader.
//
// An elector notices that it has lost only after its next attempts to renew
// have failed. A process that was frozen, or whose Lease was taken, would go on
// pushing until then.
package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// The timing of an election. A leader stops acting after renewDeadline without
// a renewal, and nobody else starts before leaseDuration.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// errDeposed is the cause with which a mandate ends.
var errDeposed = errors.New("this replica is no longer the leader")

// lock is an elector's lock that watches its own renewals.
type lock struct {
	resourcelock.Interface

	mandate context.Context
	depose  context.CancelCauseFunc

	mu sync.Mutex
	// until is zero before the election is won.
	until  time.Time
	expiry *time.Timer
}

func newLock(inner resourcelock.Interface) *lock {
	mandate, depose := context.WithCancelCause(context.Background())
	return &lock{Interface: inner, mandate: mandate, depose: depose}
}

// mandate's Err reads the clock, so it is right even before timers have caught
// up with a process that was frozen.
type mandate struct {
	context.Context
	lock *lock
}

func (m mandate) Err() error {
	m.lock.deposeIf(func(until time.Time) bool { return time.Now().After(until) })
	return m.Context.Err()
}

func (l *lock) deposeIf(lost func(until time.Time) bool) {
	l.mu.Lock()
	deposed := !l.until.IsZero() && lost(l.until)
	l.mu.Unlock()
	if deposed {
		l.depose(errDeposed)
	}
}

// Get ends the mandate if somebody else holds the lock.
func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	l.deposeIf(func(time.Time) bool { return err == nil && record.HolderIdentity != l.Identity() })
	return record, raw, err
}

// Create extends the mandate if it succeeds.
func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update extends the mandate if it succeeds.
func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lock) write(
	ctx context.Context, record resourcelock.LeaderElectionRecord,
	write func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	until := time.Now().Add(renewDeadline) // others count from no earlier than now
	if err := write(ctx, record); err != nil || record.HolderIdentity != l.Identity() {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.until, l.expiry = until, time.AfterFunc(time.Until(until), func() { l.depose(errDeposed) })
	return nil
}
