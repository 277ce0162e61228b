// Package provider connects to the clusters that KubeProviders name.
//
// Callers are reconcilers, of which there are few. So nothing here waits for a
// remote cluster longer than a moment: the request goes on in the background,
// and the caller is told when to ask again.
package provider

import (
	"cmp"
	"context"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/watch"
)

// Registry shares connections between targets, and closes each with its last
// one. It is safe for concurrent use.
type Registry struct {
	// Authors, if not nil, knows who writes to the operator's own cluster. Set it before any use.
	Authors watch.Authors

	ctx     context.Context
	local   *rest.Config
	changed func(target types.NamespacedName)
	log     logr.Logger

	mu   sync.Mutex
	open map[address]*Connection
	uses map[types.NamespacedName]use
}

type use struct {
	address
	*Connection
}

// address is zero for the operator's own cluster, which all its providers share.
type address struct{ provider, kubeconfig string }

// NewRegistry returns one whose connections last until ctx ends at most. It
// calls changed, which must not block, when a target would get another answer.
func NewRegistry(ctx context.Context, local *rest.Config, changed func(target types.NamespacedName), log logr.Logger) *Registry {
	return &Registry{
		ctx: ctx, local: local, changed: changed, log: log,
		open: map[address]*Connection{}, uses: map[types.NamespacedName]use{},
	}
}

// Acquire returns a provider's connection, and releases any other that the
// target had. Another kubeconfig gives another connection, and so does another
// cluster at the same address. It does no I/O.
func (r *Registry) Acquire(target types.NamespacedName, provider string, kubeconfig Kubeconfig) (*Connection, error) {
	at, log := address{}, r.log
	if kubeconfig.config != nil {
		at, log = address{provider: provider, kubeconfig: kubeconfig.text}, log.WithValues("provider", provider)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.open[at]
	if c == nil || c.replaced.Load() {
		var err error
		if c, err = connect(r.ctx, cmp.Or(kubeconfig.config, r.local), kubeconfig.config != nil, r.changed, log); err != nil {
			return nil, err
		}
		if !c.Remote && r.Authors != nil {
			c.Cluster.AttributeWith(r.Authors)
		}
		r.open[at] = c
	}
	if r.uses[target].Connection != c {
		r.release(target)
		r.uses[target] = use{at, c}
		c.join(target)
	}
	return c, nil
}

// Release does nothing for a target that has no connection.
func (r *Registry) Release(target types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release(target)
}

func (r *Registry) release(target types.NamespacedName) {
	u, found := r.uses[target]
	delete(r.uses, target)
	if !found || u.leave(target) > 0 {
		return
	}
	u.close()
	if r.open[u.address] == u.Connection {
		delete(r.open, u.address)
	}
}
