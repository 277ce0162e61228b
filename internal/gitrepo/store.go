package gitrepo

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// Smaller objects are always stored and sent whole.
	minDeltaBase = 2 << 10
	// maxChain bounds the deltas between an object and a whole one.
	maxChain = 50
	// The cache of expanded deltas has this budget, but never fewer entries than minCached.
	cacheBytes = 2 << 20
	minCached  = 4
	// objectOverhead is roughly what an object costs beyond its bytes.
	objectOverhead = 200
)

// object is a blob, tree or commit. The versions of a large one are deltas, so
// that a commit costs memory for what it changed.
type object struct {
	id   Hash
	kind plumbing.ObjectType
	size int

	data    []byte   // if base is set, only while cached
	offsets []uint32 // of a tree's entries in data, once needed

	base  *object
	delta []byte
	chain int // deltas from here to a whole object
}

// cost is the memory that o holds outside the cache.
func (o *object) cost() int64 {
	if o.base != nil {
		return int64(len(o.delta)) + objectOverhead
	}
	return int64(o.size) + objectOverhead
}

// objectSet holds objects by hash.
type objectSet map[Hash]*object

// store holds the objects of a Repo. Whatever a tree or commit in it refers to
// is in it too, except for parents and submodules. go-git's storage holds every
// version of a large directory whole, which takes several times the memory.
type store struct {
	objects objectSet // blobs and trees
	commits commitGraph
	added   int // commits ever added

	bytes     int64 // the cost of everything held
	liveBytes int64 // the same, after the last collection

	cache      []*object // expanded deltas, least recently used first
	cacheBytes int
}

func newStore() *store { return &store{objects: objectSet{}, commits: commitGraph{}} }

func worthDelta(base *object, delta []byte, size int) bool {
	return base != nil && base.size >= minDeltaBase && len(delta) < size/2
}

// newObject takes over data. If base is set, delta makes data from it.
func (s *store) newObject(id Hash, kind plumbing.ObjectType, data []byte, base *object, delta []byte) *object {
	o := &object{id: id, kind: kind, size: len(data), data: data}
	if worthDelta(base, delta, len(data)) && base.chain < maxChain {
		o.base, o.delta, o.chain = base, delta, base.chain+1
		s.remember(o)
	}
	return o
}

// lookup finds an object of any kind, or returns nil.
func (s *store) lookup(id Hash) *object {
	if c := s.commits[id]; c != nil {
		return c.object
	}
	return s.objects[id]
}

func (s *store) add(o *object) {
	s.objects[o.id] = o
	s.bytes += o.cost()
}

func (s *store) addCommit(c *commit) {
	s.added++
	c.sequence = s.added
	s.commits[c.id] = c
	s.bytes += c.cost()
}

// content returns an object's bytes, which must not be changed.
func (s *store) content(o *object) ([]byte, error) {
	if o.base == nil {
		return o.data, nil
	}
	if i := slices.Index(s.cache, o); i >= 0 {
		s.cache = append(slices.Delete(s.cache, i, i+1), o)
		return o.data, nil
	}
	data, err := expand(o)
	if err == nil {
		o.data = data
		s.remember(o)
	}
	return data, err
}

// expand applies the deltas from the nearest version at hand up to o.
func expand(o *object) (data []byte, err error) {
	var chain []*object
	for ; o.base != nil && o.data == nil; o = o.base {
		chain = append(chain, o)
	}
	data = o.data
	var buffers [2][]byte // each link reads one and writes the other
	for i, link := range slices.Backward(chain) {
		if data, err = applyDelta(buffers[i%2], data, link.delta); err != nil {
			return nil, err
		}
		buffers[i%2] = data
	}
	return data, nil
}

// remember caches an expanded delta, at the expense of the oldest ones.
func (s *store) remember(o *object) {
	const maxCached = 256 // keeps the search of the cache short
	s.cache = append(s.cache, o)
	s.cacheBytes += o.size
	for len(s.cache) > maxCached || len(s.cache) > minCached && s.cacheBytes > cacheBytes {
		oldest := s.cache[0]
		oldest.data, oldest.offsets = nil, nil
		s.cacheBytes -= oldest.size
		s.cache = slices.Delete(s.cache, 0, 1)
	}
}
