package remote

import (
	"context"
	"crypto/sha256"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"backflow.dev/backflow/internal/gitrepo"
)

const (
	cacheBytes = 256 << 20
	// entryBytes is charged for each entry, so that errors and empty files are bounded too.
	entryBytes = 4 << 10
	// unusedTime is how long an entry stays that nobody asks for.
	unusedTime = 6 * time.Hour
	// firstWait is how long callers wait for the first fetch of something, which then goes on without them.
	firstWait             = 30 * time.Second
	firstRetry, lastRetry = 2 * time.Second, time.Minute
)

// Cache holds what was fetched, for all folders. It is safe for concurrent use.
type Cache struct {
	policy  Policy
	outages outages

	mu      sync.Mutex
	entries map[request]*entry
}

// NewCache fetches nothing yet.
func NewCache(policy Policy) *Cache { return &Cache{policy: policy, entries: map[request]*entry{}} }

// request is what is asked for, with all that grants access to it. Only equal requests share an entry.
type request struct {
	kind, address, name, version string
	plainHTTP                    bool

	trusted string
	auth    [sha256.Size]byte
	// home is set if the branch's credentials may be used.
	home gitrepo.Remote
}

// item is a blob or a tree. The Digest of a tree is its commit, and that of nothing is empty.
type item struct {
	Blob
	tree *gitrepo.Checkout
	// etag is that of the answer that led to it.
	etag string
}

func (i item) size() int64 {
	if i.tree != nil {
		return i.tree.Bytes
	}
	return int64(cap(i.Content))
}

// fetch is given the last good copy, if any, to return if nothing has changed.
type fetch func(ctx context.Context, via route, held item) (item, error)

type entry struct {
	item
	// err is why there is no item. It is nil once there has been one.
	err error
	// first is closed when callers no longer wait.
	first    chan struct{}
	fetching bool
	// The next fetch is due a pause after the last one ended. retry is the pause after the last failure.
	ended, used  time.Time
	pause, retry time.Duration
}

// get answers from the cache, and runs a fetch if one is due. A good copy is fresh for a lifetime.
func (f *Fetcher) get(key request, lifetime time.Duration, run fetch) (item, error) {
	if f == nil || f.cache.policy.Off {
		return item{}, failure("remote sources are turned off; copy it into the repository, or run without --no-remote-sources")
	}
	c := f.cache
	key.trusted = f.home.Load().URL.Host()
	c.mu.Lock()
	e := c.entries[key]
	release := func() {}
	if e == nil {
		e = &entry{first: make(chan struct{}), err: failf("it has not arrived in %s, and is still being fetched; check the server if this lasts", firstWait)}
		c.entries[key] = e
		release = sync.OnceFunc(func() { close(e.first) })
		time.AfterFunc(firstWait, release)
	}
	if e.used = time.Now(); !e.fetching && time.Since(e.ended) >= e.pause {
		e.fetching = true
		via := route{policy: c.policy, outages: &c.outages, trusted: key.trusted, connect: connectTime, proxy: http.ProxyFromEnvironment}
		go func(held item) {
			defer release()
			// Other branches may wait for the same fetch, so it does not end with this one.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(f.ctx), fetchTime)
			defer cancel()
			got, err := run(ctx, via, held)
			c.finish(e, got, err, lifetime)
		}(e.item)
	}
	c.mu.Unlock()
	select {
	case <-e.first:
	case <-f.ctx.Done():
		return item{}, f.ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return e.item, e.err
}

func (c *Cache) finish(e *entry, got item, err error, lifetime time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.fetching, e.ended = false, time.Now()
	if err != nil {
		e.retry = min(max(2*e.retry, firstRetry), lastRetry)
		if e.pause = e.retry; e.err != nil {
			e.err = err
		}
	} else {
		// Content is shared only now that each request has fetched it by its own right.
		for _, other := range c.entries {
			if other.Digest == got.Digest {
				got.Content, got.tree = other.Content, other.tree
			}
		}
		e.item, e.err, e.pause, e.retry, e.used = got, nil, lifetime, 0, e.ended
	}
	c.trim(cacheBytes)
}

// trim keeps the most recently used entries that fit.
func (c *Cache) trim(budget int64) {
	counted := map[string]bool{}
	for _, key := range slices.SortedFunc(maps.Keys(c.entries), func(a, b request) int { return c.entries[b].used.Compare(c.entries[a].used) }) {
		e, size := c.entries[key], int64(entryBytes)
		if !counted[e.Digest] {
			size += e.size()
		}
		if size > budget || time.Since(e.used) > unusedTime {
			delete(c.entries, key)
			continue
		}
		budget, counted[e.Digest] = budget-size, true
	}
}
