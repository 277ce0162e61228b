package leader

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// slowLock stands in for an API server that is slow or failing.
type slowLock struct {
	resourcelock.Interface
	holder string
	delay  time.Duration
	err    error
}

func (*slowLock) Identity() string { return "us" }

func (l *slowLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: l.holder}, nil, l.err
}

func (l *slowLock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	time.Sleep(l.delay)
	return l.err
}

func TestTheMandate(t *testing.T) {
	renew := func(l *lock) { _ = l.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "us"}) }
	for name, test := range map[string]struct {
		events  func(*lock, *slowLock)
		deposed bool
	}{
		"a follower waits for ever": {events: func(l *lock, server *slowLock) {
			server.holder = "them"
			_, _, _ = l.Get(t.Context())
			time.Sleep(time.Hour)
		}},
		"renewals extend it": {events: func(l *lock, _ *slowLock) {
			for range 100 {
				renew(l)
				time.Sleep(retryPeriod)
			}
		}},
		"failed renewals do not": {deposed: true, events: func(l *lock, server *slowLock) {
			renew(l)
			time.Sleep(renewDeadline - time.Second)
			server.err = errors.New("unavailable")
			renew(l)
			time.Sleep(2 * time.Second)
		}},
		"a renewal counts from when it was sent": {deposed: true, events: func(l *lock, server *slowLock) {
			server.delay = 4 * time.Second
			renew(l)
			time.Sleep(renewDeadline - 3*time.Second)
		}},
		"another holder ends it for good": {deposed: true, events: func(l *lock, server *slowLock) {
			renew(l)
			server.holder = "them"
			_, _, _ = l.Get(t.Context())
			renew(l)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &slowLock{}
				l := newLock(server)
				test.events(l, server)
				if err := (mandate{Context: l.mandate, lock: l}).Err(); (err != nil) != test.deposed {
					t.Errorf("the mandate's error is %v", err)
				}
			})
		})
	}
}
