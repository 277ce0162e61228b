// Package author tells who made an edit, by joining admission reviews to watch events.
//
// A review comes before its write is stored, so it is in the ledger when the
// event arrives, and no edit waits. But a review is only an attempt. An edit has
// an author if exactly one user attempted exactly that write.
package author

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/object"
)

const (
	// capacity is the number of writes remembered. The oldest go first.
	capacity = 1 << 15
	// lifetime is how long an attempt counts. It outlasts any request, and a change of leader.
	lifetime = 5 * time.Minute
)

// Outcome is how the search for an edit's author ended.
type Outcome string

// The outcomes of an attribution.
const (
	Named     Outcome = "named"
	Unseen    Outcome = "unseen"    // no review matches
	Ambiguous Outcome = "ambiguous" // those of several users do
)

// Ledger remembers recent reviews. It is safe for concurrent use. Where a nil
// one is passed, attribution is off.
type Ledger struct {
	count func(Outcome)

	mu       sync.Mutex
	attempts map[Key]attempt
	// order is a ring of the keys, with the oldest at next once it is full.
	order []Key
	next  int
}

type attempt struct {
	origin    object.Origin
	contested bool
	at        time.Time
}

// NewLedger returns an empty one, which passes the outcome of each attribution to count.
func NewLedger(count func(Outcome)) *Ledger {
	return &Ledger{count: count, attempts: map[Key]attempt{}}
}

// Add remembers a record. A request may be reviewed several times.
func (l *Ledger) Add(r Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	earlier, known := l.attempts[r.Key]
	switch {
	case known:
	case len(l.order) < capacity:
		l.order = append(l.order, r.Key)
	default:
		delete(l.attempts, l.order[l.next])
		l.order[l.next], l.next = r.Key, (l.next+1)%capacity
	}
	rival := known && !earlier.expired() && (earlier.contested || earlier.origin.Author.User != r.Author.User)
	l.attempts[r.Key] = attempt{origin: r.Origin, contested: rival, at: time.Now()}
}

func (a attempt) expired() bool { return time.Since(a.at) > lifetime }

// Creator returns who created an object, if that is known. A nil ledger knows nobody.
func (l *Ledger) Creator(uid types.UID) (object.Author, bool) {
	if l == nil {
		return object.Author{}, false
	}
	origin, outcome := l.creator(string(uid))
	return origin.Author, outcome == Named
}

// creator needs no version or content, since each attempt gets a UID of its own.
func (l *Ledger) creator(uid string) (object.Origin, Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch a, known := l.attempts[creation(uid)]; {
	case !known:
		return object.Origin{}, Unseen
	case a.contested:
		return object.Origin{}, Ambiguous
	default:
		return a.origin, Named
	}
}

// Origin returns who turned one state of an object into the very next, or the
// zero value. A nil before is a creation, and a nil after a deletion.
func (l *Ledger) Origin(before, after *object.Object) object.Origin {
	origin, outcome := l.attribute(before, after)
	l.count(outcome)
	return origin
}

func (l *Ledger) attribute(before, after *object.Object) (object.Origin, Outcome) {
	switch {
	case before == nil:
		return l.creator(after.UID)
	case after == nil:
		return l.soleAuthor(deletion(before))
	}
	if replicas, ok := before.SoleCount(after); ok {
		return l.soleAuthor(update(before, after), scaling(before.UID, before.ResourceVersion, replicas))
	}
	return l.soleAuthor(update(before, after))
}

// soleAuthor takes the keys of all the writes that would give one event.
func (l *Ledger) soleAuthor(keys ...Key) (object.Origin, Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var sole *attempt
	for _, key := range keys {
		switch a, known := l.attempts[key]; {
		case !known || a.expired():
		case a.contested || sole != nil && sole.origin.Author.User != a.origin.Author.User:
			return object.Origin{}, Ambiguous
		default:
			sole = &a
		}
	}
	if sole == nil {
		return object.Origin{}, Unseen
	}
	return sole.origin, Named
}
