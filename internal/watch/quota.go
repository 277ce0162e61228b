package watch

import (
	"fmt"
	"sync"

	"backflow.dev/backflow/internal/model"
)

// Quota bounds the objects that the subscriptions of one target mirror together.
// A collection that does not fit fails as a whole, since a part of one would
// look like deletions. A nil Quota has room for any number.
type Quota struct {
	limit int

	mu   sync.Mutex
	used int
}

// NewQuota returns a quota of so many objects.
func NewQuota(limit int) *Quota { return &Quota{limit: limit} }

// exchange gives back held and takes wanted. If that does not fit it takes nothing.
func (q *Quota) exchange(held, wanted int) bool {
	if q == nil {
		return true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.used -= held; q.used+wanted > q.limit {
		return false
	}
	q.used += wanted
	return true
}

// count sets the number of mirrored objects. If that is past the quota, it
// fails the collection until a snapshot fits, and reports false.
func (s *Subscription) count(objects int) bool {
	quota := s.filter.Quota
	if s.overQuota = !quota.exchange(s.objects, objects); !s.overQuota {
		s.objects = objects
		return true
	}
	if !s.wantsSnapshot {
		s.send(model.Relisting{Source: s.source})
	}
	s.objects, s.wantsSnapshot = 0, true
	s.send(model.StreamHealth{Source: s.source, Err: fmt.Errorf(
		"with these, the target has more than %d objects; narrow spec.collections, split the target, or raise --max-objects-per-target", quota.limit)})
	return false
}
