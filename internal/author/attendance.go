package author

import (
	"maps"
	"slices"
	"time"
)

// Silence is how long another replica may go unheard before it is taken to have
// reviews that this one lacks. One that cannot pass on a record keeps silent
// for so long, and only then lets the write go ahead.
const Silence = 1500 * time.Millisecond

// attendance knows since when the records of all other replicas have arrived.
type attendance struct {
	expected []string
	// heard lacks a replica that was there first, until it has noticed this one.
	heard map[string]time.Time
	// lapsed is when the last silence ended.
	lapsed time.Time
}

func (a *attendance) silent(replica string) bool { return time.Since(a.heard[replica]) >= Silence }

func (a *attendance) completeSince(t time.Time) bool {
	return !t.Before(a.lapsed) && !slices.ContainsFunc(a.expected, a.silent)
}

// Expect names the other replicas that take reviews.
func (l *Ledger) Expect(replicas []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := &l.peers
	first := a.heard == nil
	if first {
		a.heard = map[string]time.Time{}
	}
	for _, replica := range a.expected {
		switch {
		case slices.Contains(replicas, replica):
		case a.silent(replica):
			a.lapsed = time.Now() // and should it come back, it is still silent
		default:
			delete(a.heard, replica)
		}
	}
	maps.DeleteFunc(a.heard, func(_ string, heard time.Time) bool { return time.Since(heard) > lifetime })
	for _, replica := range replicas {
		if _, known := a.heard[replica]; !known && !first && !slices.Contains(a.expected, replica) {
			a.heard[replica] = time.Now() // a newcomer has taken no review yet
		}
	}
	a.expected = slices.Clone(replicas)
}

// Hear notes a sign of life from another replica.
func (l *Ledger) Hear(replica string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := &l.peers; slices.Contains(a.expected, replica) {
		if a.silent(replica) {
			a.lapsed = time.Now()
		}
		a.heard[replica] = time.Now()
	}
}
