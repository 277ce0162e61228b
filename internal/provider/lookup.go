package provider

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"backflow.dev/backflow/internal/watch"
)

const (
	lookupTimeout = time.Minute
	// A question that no target has asked for this long is forgotten.
	lookupLifetime = 10 * time.Minute
)

// Types is what a name of resources stands for.
type Types struct {
	Resources []watch.Resource
	// Denied are those that "*" leaves out, as they may not be read.
	Denied []Denial
	// Err is ErrPending if nothing is known yet. Another may come with resources.
	Err error
}

// question is a name, and for "*" the namespace in which it is to be read.
type question struct{ name, namespace string }

// lookup is the last answer to a question, and the request for a newer one.
type lookup struct {
	answer Types
	// done is nil between requests.
	done  chan struct{}
	began time.Time
	// missed is set if a caller has left without the request's answer.
	missed bool
	// verdicts belong to the request, of which there is one at a time.
	verdicts verdicts
}

// Resolve is [watch.Cluster.Resolve].
func (c *Connection) Resolve(ctx context.Context, name string, recheck bool) Types {
	return c.ask(ctx, question{name: name}, func(ctx context.Context, _ verdicts) (t Types) {
		t.Resources, t.Err = c.Cluster.Resolve(ctx, name, recheck)
		return t
	})
}

// Readable returns what "*" stands for in a namespace, or with "" in the whole
// cluster. With recheck, no earlier word on types or permissions is relied on.
func (c *Connection) Readable(ctx context.Context, namespace string, recheck bool) Types {
	return c.ask(ctx, question{name: watch.AllResources, namespace: namespace}, func(ctx context.Context, known verdicts) (t Types) {
		var all []watch.Resource
		all, t.Err = c.Cluster.ResolveAll(ctx, recheck)
		maps.DeleteFunc(known, func(scope watch.Scope, _ verdict) bool { return !slices.Contains(all, scope.Resource) })
		for _, resource := range all {
			if !resource.Namespaced && namespace != "" {
				continue
			}
			if verb := known.missingVerb(ctx, c.reviews, watch.Scope{Resource: resource, Namespace: namespace}, recheck); verb != "" {
				t.Denied = append(t.Denied, Denial{Verb: verb, Resource: resource})
			} else {
				t.Resources = append(t.Resources, resource)
			}
		}
		return t
	})
}

// Denies reports whether a scope may not be read. With recheck, no earlier word on that is relied on.
func (c *Connection) Denies(ctx context.Context, scope watch.Scope, recheck bool) bool {
	denied := func(scope watch.Scope) bool {
		return len(c.ask(ctx, question{name: "read " + scope.Resource.String(), namespace: scope.Namespace}, func(ctx context.Context, known verdicts) (t Types) {
			if verb := known.missingVerb(ctx, c.reviews, scope, recheck); verb != "" {
				t.Denied = []Denial{{Verb: verb, Resource: scope.Resource}}
			}
			return t
		}).Denied) > 0
	}
	// Most permissions are for all namespaces, which then share one answer.
	return denied(watch.Scope{Resource: scope.Resource}) && (scope.Namespace == "" || denied(scope))
}

// ask returns a new answer if that comes in time, and else the last one.
func (c *Connection) ask(ctx context.Context, q question, find func(context.Context, verdicts) Types) Types {
	c.mu.Lock()
	l := c.lookups[q]
	if l == nil {
		maps.DeleteFunc(c.lookups, func(_ question, old *lookup) bool { return time.Since(old.began) > lookupLifetime })
		l = &lookup{answer: Types{Err: ErrPending}, verdicts: verdicts{}}
		c.lookups[q] = l
	}
	if l.done == nil {
		l.done, l.began, l.missed = make(chan struct{}), time.Now(), false
		go c.answer(l, find)
	}
	done, began, hopeless := l.done, l.began, c.Remote && c.overdue > 0
	c.mu.Unlock()

	if !hopeless {
		ctx, cancel := c.bound(ctx, began)
		defer cancel()
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l.missed = l.missed || l.done == done
	return l.answer
}

func (c *Connection) answer(l *lookup, find func(context.Context, verdicts) Types) {
	ctx, cancel := context.WithTimeout(c.ctx, lookupTimeout)
	defer cancel()
	late := time.AfterFunc(patience, func() { c.countOverdue(1) })
	found := find(ctx, l.verdicts)
	if !late.Stop() {
		c.countOverdue(-1)
	}

	c.mu.Lock()
	news := l.missed && !reflect.DeepEqual(found, l.answer)
	close(l.done)
	l.answer, l.done = found, nil
	c.mu.Unlock()
	if news {
		c.tell(c.targets)
	}
}

func (c *Connection) countOverdue(delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.overdue += delta
}
