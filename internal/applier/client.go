package applier

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// Client lets adapters share their watches, as hundreds may of one source or project. It is safe for concurrent use.
type Client struct {
	dynamic.Interface
	mu      sync.Mutex
	watches map[watched]*sharedWatch
}

type watched struct {
	resource schema.GroupVersionResource
	name     types.NamespacedName
}

type sharedWatch struct {
	stop      context.CancelFunc
	listeners map[*func()]bool
}

// NewClient makes no request.
func NewClient(c dynamic.Interface) *Client {
	return &Client{Interface: c, watches: map[watched]*sharedWatch{}}
}

// Share calls changed as [WatchObject] does, with one connection for all callers, until stop is called. Changed must not block.
func (c *Client) Share(resource schema.GroupVersionResource, name types.NamespacedName, changed func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := watched{resource, name}
	w := c.watches[key]
	if w == nil {
		ctx, cancel := context.WithCancel(context.Background())
		w = &sharedWatch{stop: cancel, listeners: map[*func()]bool{}}
		c.watches[key] = w
		go WatchObject(ctx, c.Resource(resource).Namespace(name.Namespace), name.Name, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			for tell := range w.listeners {
				(*tell)()
			}
		})
	} else {
		changed() // it may have connected already
	}
	w.listeners[&changed] = true
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if delete(w.listeners, &changed); len(w.listeners) == 0 {
			w.stop()
			delete(c.watches, key)
		}
	})
}
