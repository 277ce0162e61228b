package author

import (
	"slices"
	"time"
)

// Silence is how long another replica may go unheard before it is taken to have
// reviews that this one lacks. One that cannot pass on a record keeps silent
// for so long, and only then lets the write go ahead.
const Silence = 1500 * time.Millisecond

// attendance knows since when the records of all other replicas have arrived.
type attendance struct {
	// heard is zero for a replica that was there first, until it has noticed this one.
	heard map[string]time.Time
	// lapsed is when the last silence ended.
	lapsed time.Time
}

func silent(heard time.Time) bool { return time.Since(heard) >= Silence }

func (a *attendance) completeSince(t time.Time) bool {
	for _, heard := range a.heard {
		if silent(heard) {
			return false
		}
	}
	return !t.Before(a.lapsed)
}

// Expect names the other replicas that take reviews.
func (l *Ledger) Expect(replicas []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a, joined := &l.peers, time.Now()
	if a.heard == nil {
		a.heard, joined = map[string]time.Time{}, time.Time{}
	}
	for replica, heard := range a.heard {
		if !slices.Contains(replicas, replica) {
			if delete(a.heard, replica); silent(heard) {
				a.lapsed = time.Now()
			}
		}
	}
	for _, replica := range replicas {
		if _, known := a.heard[replica]; !known {
			a.heard[replica] = joined
		}
	}
}

// Hear notes a sign of life from another replica.
func (l *Ledger) Hear(replica string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := &l.peers
	if heard, expected := a.heard[replica]; expected {
		if a.heard[replica] = time.Now(); silent(heard) {
			a.lapsed = time.Now()
		}
	}
}
