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

// Share is [WatchObject] with one connection for all callers. Changed must not block.
func (c *Client) Share(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName, changed func()) {
	key := watched{resource, name}
	c.mu.Lock()
	w := c.watches[key]
	if w == nil {
		w = &sharedWatch{listeners: map[*func()]bool{}}
		c.watches[key] = w
		var life context.Context
		life, w.stop = context.WithCancel(context.WithoutCancel(ctx))
		go WatchObject(life, c.Resource(resource).Namespace(name.Namespace), name.Name, func() {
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
	c.mu.Unlock()

	<-ctx.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(w.listeners, &changed); len(w.listeners) == 0 {
		w.stop()
		delete(c.watches, key)
	}
}
