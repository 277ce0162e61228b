package watch

import (
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"backflow.dev/backflow/internal/object"
)

// minEvictions is how many of the latest evictions are remembered at least.
const minEvictions = 100_000

// evictions are the objects whose last deletion came with their namespace's. No
// direct read can tell that once the namespace is back. The oldest are forgotten,
// as all are by a restart. The zero value is empty, and safe for concurrent use.
type evictions struct {
	mu   sync.Mutex
	seed maphash.Seed
	// They hold hashes. A collision keeps a document, and never removes one.
	recent, earlier sets.Set[uint64]
}

func (e *evictions) note(id object.ID, evicted bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.recent == nil {
		e.seed, e.recent = maphash.MakeSeed(), sets.New[uint64]()
	}
	hash := maphash.Comparable(e.seed, id)
	if !evicted {
		delete(e.recent, hash)
		delete(e.earlier, hash)
	} else if e.recent.Insert(hash).Len() == minEvictions {
		e.recent, e.earlier = sets.New[uint64](), e.recent
	}
}

func (e *evictions) has(id object.ID) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.recent == nil {
		return false
	}
	hash := maphash.Comparable(e.seed, id)
	return e.recent.Has(hash) || e.earlier.Has(hash)
}
