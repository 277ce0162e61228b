package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/watch"
)

const (
	probeTimeout = 10 * time.Second
	// A remote cluster is probed again after these times.
	probeInterval = 15 * time.Second
	probeRetry    = 2 * time.Second
	// patience is how long a caller waits for a remote cluster.
	patience = time.Second
)

// ErrPending means that the cluster has not answered yet. The target is told when it has.
var ErrPending = errors.New("waiting for the cluster to answer")

// Connection is one cluster, as one set of credentials sees it. It is safe for
// concurrent use.
type Connection struct {
	Cluster *watch.Cluster
	// Autoscalers have been listed, or have failed to, once ID has returned one.
	Autoscalers *watch.Autoscalers
	// Remote is set unless it has the operator's own credentials.
	Remote bool

	ctx     context.Context
	close   context.CancelFunc
	changed func(target types.NamespacedName)
	reviews authorizationv1.SelfSubjectAccessReviewInterface
	// probed is closed by the first outcome of a probe.
	probed chan struct{}
	// replaced is set once another cluster has answered.
	replaced atomic.Bool
	// namespaces are watched from their first use.
	namespaces func() (view *watch.Namespaces, since time.Time)

	mu sync.Mutex
	// targets use the connection, and those that are selecting depend on its namespaces.
	targets, selecting sets.Set[types.NamespacedName]
	id                 string
	err                error
	lookups            map[question]*lookup
	// overdue counts the lookups that are taking longer than patience.
	overdue int
}

func connect(ctx context.Context, config *rest.Config, remote bool, changed func(types.NamespacedName), log logr.Logger) (*Connection, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // the server's priority and fairness limits us
	cluster, err := watch.NewCluster(config, log)
	if err != nil {
		return nil, err
	}
	authorization, err := authorizationv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	c := &Connection{
		Cluster: cluster, Autoscalers: cluster.Autoscalers(), Remote: remote, changed: changed,
		reviews: authorization.SelfSubjectAccessReviews(),
		probed:  make(chan struct{}), err: ErrPending, lookups: map[question]*lookup{},
		targets: sets.New[types.NamespacedName](), selecting: sets.New[types.NamespacedName](),
	}
	c.ctx, c.close = context.WithCancel(ctx)
	c.namespaces = sync.OnceValues(func() (*watch.Namespaces, time.Time) {
		view := cluster.Namespaces()
		view.OnChange(func() { c.tell(c.selecting) })
		go func() { _ = view.Start(c.ctx) }() // it only ever returns nil
		return view, time.Now()
	})
	go c.monitor(config)
	return c, nil
}

func (c *Connection) join(target types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.targets.Insert(target)
}

// leave returns how many targets are left.
func (c *Connection) leave(target types.NamespacedName) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.selecting.Delete(target)
	return c.targets.Delete(target).Len()
}

// tell takes one of the sets that the lock guards.
func (c *Connection) tell(targets sets.Set[types.NamespacedName]) {
	c.mu.Lock()
	names := targets.UnsortedList()
	c.mu.Unlock()
	for _, name := range names {
		c.changed(name)
	}
}

// Probe returns why a remote cluster cannot be reached, or nil. It does wait.
func Probe(ctx context.Context, kubeconfig Kubeconfig) error {
	cluster, err := watch.NewCluster(kubeconfig.config, logr.Discard())
	if err == nil {
		_, err = probe(ctx, cluster)
	}
	return err
}

func probe(ctx context.Context, cluster *watch.Cluster) (uid string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if uid, err = cluster.UID(ctx); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the API server gave no answer in %s", probeTimeout)
	}
	return uid, err
}

// monitor learns which cluster it is, and of a remote one, whether it still answers.
func (c *Connection) monitor(config *rest.Config) {
	// Without the permission to ask, the address and the CA have to do.
	sum := sha256.Sum256(append([]byte(config.Host), config.CAData...))
	var id string
	for {
		uid, err := probe(c.ctx, c.Cluster)
		if errors.Is(err, watch.ErrReplaced) {
			c.replaced.Store(true)
			c.record("", err)
			return
		}
		pause := probeRetry
		if err == nil {
			if id == "" {
				c.startAutoscalers()
			}
			id, pause = cmp.Or(uid, id, hex.EncodeToString(sum[:16])), probeInterval
		}
		c.record(id, err)
		if err == nil && !c.Remote { // whose replacement would take the targets along
			return
		}
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// startAutoscalers waits for their list, or the first snapshot could commit their replica counts.
func (c *Connection) startAutoscalers() {
	go func() { _ = c.Autoscalers.Start(c.ctx) }() // it only ever returns nil
	ctx, cancel := context.WithTimeout(c.ctx, lookupTimeout)
	defer cancel()
	c.Autoscalers.Wait(ctx)
}

func (c *Connection) record(id string, err error) {
	c.mu.Lock()
	first, news := errors.Is(c.err, ErrPending), id != c.id || fmt.Sprint(err) != fmt.Sprint(c.err)
	c.id, c.err = id, err
	c.mu.Unlock()
	if first {
		close(c.probed)
	}
	if news {
		c.tell(c.targets)
	}
}

// ID tells the cluster from any other, and is empty until it has first
// answered. The error is ErrPending, or says why it does not answer now.
func (c *Connection) ID(ctx context.Context) (string, error) {
	if !c.Remote {
		select {
		case <-c.probed:
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id, c.err
}

// Namespaces returns those whose labels match, and from now on tells the target
// of changes. With an error, they are the last known, or nil if none ever were.
func (c *Connection) Namespaces(ctx context.Context, target types.NamespacedName, selector labels.Selector) (sets.Set[string], error) {
	c.mu.Lock()
	c.selecting.Insert(target)
	c.mu.Unlock()

	view, since := c.namespaces()
	ctx, cancel := c.bound(ctx, since)
	defer cancel()
	view.Wait(ctx)
	if view.Listed() {
		return view.Matching(selector)
	}
	if err := view.Err(); err != nil && !errors.Is(err, watch.ErrNotListed) {
		return nil, err
	}
	return nil, ErrPending
}

// bound limits the wait for a request that began at some time. The operator's
// own cluster is waited for, as nothing works without it.
func (c *Connection) bound(ctx context.Context, began time.Time) (context.Context, context.CancelFunc) {
	if c.Remote {
		return context.WithDeadline(ctx, began.Add(patience))
	}
	return context.WithCancel(ctx)
}
