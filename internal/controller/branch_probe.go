package controller

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"backflow.dev/backflow/internal/gitrepo"
)

const (
	probeTimeout = 5 * time.Second
	// A verdict is renewed after probeInterval, and serves meanwhile until probeLifetime.
	probeInterval = 15 * time.Second
	probeLifetime = time.Minute
)

// errProbing means that a verdict is on its way, and that the asker is woken when it comes.
var errProbing = errors.New("waiting for the Git server to say who may push")

// probes knows whether each GitBranch can push, so that rivals reach the same
// verdict and do not each ask the server. It asks in the background, or a few
// rivals on a server that hangs would occupy every reconciler.
type probes struct {
	ctx  context.Context
	wake func(asker types.NamespacedName)

	mu    sync.Mutex
	known map[types.NamespacedName]*probe
}

type probe struct {
	remote  gitrepo.Remote
	at      time.Time
	refusal error
	// askers is nil unless the server is being asked.
	askers sets.Set[types.NamespacedName]
}

// check returns why a claimant cannot push, if it cannot. Any other error is errProbing.
func (p *probes) check(asker, claimant types.NamespacedName, remote gitrepo.Remote) (refusal, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known == nil {
		p.known = map[types.NamespacedName]*probe{}
	}
	last := p.known[claimant]
	if last == nil || last.remote != remote {
		// A rival's reconcile can bring back a claimant that was just forgotten.
		maps.DeleteFunc(p.known, func(_ types.NamespacedName, old *probe) bool {
			return old.askers == nil && time.Since(old.at) >= probeLifetime
		})
		last = &probe{remote: remote}
		p.known[claimant] = last
	}
	age := time.Since(last.at)
	if age >= probeInterval {
		if last.askers == nil {
			last.askers = sets.New[types.NamespacedName]()
			go p.renew(last)
		}
		last.askers.Insert(asker)
	}
	if age >= probeLifetime {
		return nil, errProbing
	}
	return last.refusal, nil
}

func (p *probes) renew(last *probe) {
	ctx, cancel := context.WithTimeout(p.ctx, probeTimeout)
	defer cancel()
	repo := gitrepo.New(last.remote)
	defer repo.Close()
	refusal := repo.CheckPush(ctx)

	p.mu.Lock()
	askers := last.askers
	last.at, last.refusal, last.askers = time.Now().Add(max(0, repo.Pause()-probeInterval)), refusal, nil
	p.mu.Unlock()
	for asker := range askers {
		p.wake(asker)
	}
}

func (p *probes) forget(claimant types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.known, claimant)
}
