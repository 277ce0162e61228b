// Package watch turns a cluster's API streams into snapshots and edits.
//
// There is one stream for each resource type and namespace, shared by all its
// subscribers. It has no label selector: a server reports leaving a selector as
// a deletion, so selectors are applied here instead.
package watch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	autoscalingv2 "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/memory"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Resource is a type that the server serves, in one version.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// String returns the name with its group, such as "deployments.apps".
func (r Resource) String() string { return r.GroupResource().String() }

// Scope is the objects of one resource type in one namespace.
type Scope struct {
	Resource Resource
	// Namespace is empty for all namespaces, and for a cluster-scoped type.
	Namespace string
}

// ID names the scope whatever its version, such as "deployments.apps/shop".
func (s Scope) ID() model.CollectionID {
	return model.CollectionID(s.Resource.String() + "/" + s.Namespace)
}

func (s Scope) spansNamespaces() bool { return s.Resource.Namespaced && s.Namespace == "" }

// Cluster reads one API server. It is safe for concurrent use.
type Cluster struct {
	api     api
	catalog catalog
	types   typeCache
	log     logr.Logger
	authors Authors
	// autoscaling is a client of that API group.
	autoscaling rest.Interface
	metadata    metadata.Interface
	// uid is nil until UID has found one.
	uid   atomic.Pointer[string]
	clock *serverClock

	mu      sync.Mutex
	streams map[Scope]*stream
	// stopPatrol is set while there are streams.
	stopPatrol context.CancelFunc
}

// NewCluster does no I/O.
func NewCluster(config *rest.Config, log logr.Logger) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// The server's own priority and fairness limits us. A limit here would
	// hold back a burst of deletions, each of which costs a read.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	clock := &serverClock{}
	config.Wrap(clock.wrap)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	autoscaling, err := autoscalingv2.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	meta, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	return &Cluster{
		metadata:    meta,
		autoscaling: autoscaling.RESTClient(),
		api:         api{client: client.RESTClient(), heap: memory.Limit() / 3 * 2},
		catalog:     catalog{discovery: client},
		types:       typeCache{known: map[Resource]*knownType{}},
		clock:       clock,
		log:         log,
		authors:     nobody{},
		streams:     map[Scope]*stream{},
	}, nil
}

// List takes one snapshot, without a stream. It needs no permission beyond
// listing the resource. Progress, if not nil, is told the count so far.
func (c *Cluster) List(ctx context.Context, scope Scope, filter Filter, progress func(int)) (model.Contents, error) {
	definition, _ := c.api.definition(ctx, scope.Resource) // without it, the published schema serves
	t, err := c.types.get(ctx, c.api, scope.Resource, definition)
	if err != nil {
		return model.Contents{}, err
	}
	listed := newState()
	_, err = c.api.list(ctx, scope, t, listing{}, func(o *object.Object) {
		listed.add(o)
		if progress != nil {
			progress(len(listed.objects))
		}
	})
	if err != nil {
		return model.Contents{}, explain(err, scope)
	}
	return filter.contents(listed.objects), nil
}

// Seen returns the objects that pass a test, of those in a namespace, or in none, that any stream has.
func (c *Cluster) Seen(namespace string, test func(*object.Object) bool) (found []*object.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for scope, s := range c.streams {
		if scope.Namespace != "" && scope.Namespace != namespace {
			continue
		}
		s.mu.Lock()
		for id, o := range s.state.objects {
			if id.Namespace == namespace && test(o) {
				found = append(found, o)
			}
		}
		s.mu.Unlock()
	}
	return found
}

// join adds a subscriber to the stream of its scope, starting one if need be.
func (c *Cluster) join(sub *Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.streams) == 0 {
		ctx, cancel := context.WithCancel(context.Background())
		c.stopPatrol = cancel
		go c.patrol(ctx)
	}
	s := c.streams[sub.scope]
	if s == nil {
		s = startStream(c, sub.scope)
		c.streams[sub.scope] = s
	}
	sub.stream = s
	s.add(sub)
}

// leave stops a stream with its last subscriber, and drops a schema with its last stream.
func (c *Cluster) leave(sub *Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sub.stream.remove(sub) > 0 {
		return
	}
	sub.stream.stop()
	if delete(c.streams, sub.scope); len(c.streams) == 0 {
		c.stopPatrol()
	}
	for scope := range c.streams {
		if scope.Resource == sub.scope.Resource {
			return
		}
	}
	c.types.forget(sub.scope.Resource)
}
