package watch

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/go-logr/logr"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// check decides whether deletions were somebody's choice, or part of a cascade.
type check struct {
	// id is random, since a source can outlive its stream and even its Cluster.
	id      model.Check
	lineage string
	// tenant is set in a scope of all namespaces, where a check is for one deletion.
	tenant *tenant
	// askers get the verdict. The stream's lock guards them.
	askers []*Subscription
}

// verifier runs a stream's checks beside it, so that a deletion takes its place
// among the edits of other types at once. One read of a namespace or a
// definition serves all the deletions that were seen before it began.
type verifier struct {
	api   api
	scope Scope
	log   logr.Logger
	// trouble has the stream look for itself, and report what it finds.
	trouble func()
	// decided announces a verdict.
	decided func(c *check, cascade bool)
	wake    chan struct{}
	evicted evictions

	mu      sync.Mutex
	pending []*check
}

// request is for an object that is gone, and was still there just before the given
// version. The caller keeps the stream's lock until it has sent the input that
// names the check, so that the verdict comes after that input.
func (v *verifier) request(asker *Subscription, lineage string, o *object.Object, version string) model.Check {
	v.mu.Lock()
	defer v.mu.Unlock()
	c := &check{id: model.Check(rand.Uint64() | 1), lineage: lineage}
	if v.scope.spansNamespaces() {
		c.tenant = &tenant{id: o.ID, created: o.Created, version: version}
	}
	if n := len(v.pending); n > 0 && v.pending[n-1].lineage == lineage && c.tenant == nil {
		c = v.pending[n-1]
	} else {
		v.pending = append(v.pending, c)
	}
	if !slices.Contains(c.askers, asker) {
		c.askers = append(c.askers, asker)
	}
	select {
	case v.wake <- struct{}{}:
	default:
	}
	return c.id
}

// requestEach is for the objects of a state that a later one lacks. It returns
// nil for a scope whose lineage vouches for them.
func (v *verifier) requestEach(asker *Subscription, lineage string, earlier *state, vanished []object.ID) (checks []model.Check) {
	if !v.scope.spansNamespaces() {
		return nil
	}
	for _, id := range vanished {
		checks = append(checks, v.request(asker, lineage, earlier.objects[id], earlier.version))
	}
	return checks
}

func (v *verifier) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-v.wake:
		}
		var checks []*check
		for delay, attempt := newBackoff(), 0; ctx.Err() == nil; attempt++ {
			v.mu.Lock()
			checks, v.pending = append(checks, v.pending...), nil
			v.mu.Unlock()
			var err error
			if checks, err = v.verify(ctx, checks); err == nil {
				break
			}
			if attempt == 0 && ctx.Err() == nil {
				v.log.Info("Deletions wait until a cascade can be ruled out", "cause", err.Error())
			}
			pause(ctx, delay())
		}
	}
}

// verify returns the checks that it could not decide, and why.
func (v *verifier) verify(ctx context.Context, checks []*check) (left []*check, cause error) {
	lineages, homes := map[string]error{}, newHomes(v.api)
	for _, c := range checks {
		err, known := lineages[c.lineage]
		if !known {
			if err = v.api.checkLineage(ctx, v.scope, c.lineage); err != nil {
				v.trouble()
			}
			lineages[c.lineage] = err
		}
		cascade := errors.Is(err, errCascade)
		if err == nil && c.tenant != nil {
			if cascade, err = v.judge(ctx, homes, c.tenant); err != nil && cause == nil {
				v.trouble()
			}
		}
		if err == nil || cascade {
			v.decided(c, cascade)
		} else {
			left, cause = append(left, c), cmp.Or(cause, err)
		}
	}
	return left, cause
}

func (v *verifier) judge(ctx context.Context, homes homes, t *tenant) (cascade bool, err error) {
	home, err := homes.get(ctx, t.id.Namespace)
	if err != nil {
		return false, err
	}
	cascade = home == nil || !t.livedIn(home)
	v.evicted.note(t.id, cascade)
	return cascade, nil
}
