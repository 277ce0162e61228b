package watch

import (
	"errors"
	"fmt"
	"sync"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// errNoMemory stops a list while there is still room to report it.
var errNoMemory = errors.New("they do not fit in memory beside the operator's other work; " + memoryRemedy)

const memoryRemedy = "watch fewer namespaces, raise the operator's memory limit, or move the branch to another shard"

// load is what some mirrored objects take.
type load struct {
	objects int
	bytes   int64
}

// loadOf is at its highest in a snapshot: the object, its file, and the entries of both in indexes and plans.
func loadOf(o *object.Object) load { return load{1, 2*int64(o.Size()) + 1<<10} }

func (l load) plus(other load) load  { return load{l.objects + other.objects, l.bytes + other.bytes} }
func (l load) minus(other load) load { return load{l.objects - other.objects, l.bytes - other.bytes} }

// Budget bounds the memory that the mirrored objects of all targets take together.
type Budget struct {
	limit int64

	// mu also guards the budget's quotas.
	mu   sync.Mutex
	used int64
}

// NewBudget returns one for a process that may use so much memory. Half of that is left for repositories, builds and garbage.
func NewBudget(memory int64) *Budget { return &Budget{limit: memory / 2} }

// Quota bounds the objects that the subscriptions of one target mirror together.
// A collection that does not fit fails as a whole, since a part of one would
// look like deletions. A nil Quota has room for any number.
type Quota struct {
	budget      *Budget
	limit, used int
}

// Quota returns one of so many objects, which draws on the budget.
func (b *Budget) Quota(limit int) *Quota { return &Quota{budget: b, limit: limit} }

// exchange gives back held and takes wanted. If that does not fit it takes nothing.
func (q *Quota) exchange(held, wanted load) error {
	if q == nil {
		return nil
	}
	b := q.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	// One that is mirrored may grow a little further, or a newcomer that just fits would stop it.
	room := b.limit
	if held.objects > 0 {
		room += room / 10
	}
	switch q.used, b.used = q.used-held.objects, b.used-held.bytes; {
	case q.used+wanted.objects > q.limit:
		return fmt.Errorf("with these, the target has more than %d objects; narrow spec.collections, split the target, or raise --max-objects-per-target", q.limit)
	case b.used+wanted.bytes > room:
		return fmt.Errorf("with these, the mirrored objects of all targets need more than %d MiB, which is half of the operator's memory; %s", b.limit>>20, memoryRemedy)
	}
	q.used, b.used = q.used+wanted.objects, b.used+wanted.bytes
	return nil
}

// carry sets what the mirrored objects take. If that is past the quota, it
// fails the collection until a snapshot fits, and reports false.
func (s *Subscription) carry(wanted load) bool {
	err := s.filter.Quota.exchange(s.load, wanted)
	if s.overQuota = err != nil; !s.overQuota {
		s.load = wanted
		return true
	}
	if !s.wantsSnapshot {
		s.send(model.Relisting{Source: s.source})
	}
	s.load, s.wantsSnapshot = load{}, true
	s.send(model.StreamHealth{Source: s.source, Err: err})
	return false
}
