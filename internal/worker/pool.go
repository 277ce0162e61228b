package worker

import (
	"context"
	"errors"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/model"
)

// ErrNoWorker means that a branch has no worker, or one that has never had a remote.
var ErrNoWorker = errors.New("the branch has no worker")

// Pool has at most one worker for each remote branch, and each target in at
// most one worker. It is safe for concurrent use.
type Pool struct {
	options Options
	running sync.WaitGroup

	mu      sync.Mutex
	workers map[types.NamespacedName]*worker
	// keys and homes say which remote a branch has, and which branch a target is in.
	keys  map[types.NamespacedName]string
	homes map[types.NamespacedName]types.NamespacedName
	// leaving has the workers that still push to a remote on their way out.
	leaving map[string]*worker
	// handovers are closed when the workers of branches that go to another process have stopped.
	handovers map[types.NamespacedName]<-chan struct{}
	closed    bool
}

// NewPool returns a pool with no workers.
func NewPool(options Options) *Pool {
	return &Pool{
		options: options, workers: map[types.NamespacedName]*worker{}, keys: map[types.NamespacedName]string{},
		homes: map[types.NamespacedName]types.NamespacedName{}, leaving: map[string]*worker{},
		handovers: map[types.NamespacedName]<-chan struct{}{},
	}
}

// Start waits for the context to end, and then for every worker to push what it can.
func (p *Pool) Start(ctx context.Context) error {
	<-ctx.Done()
	p.mu.Lock()
	p.closed = true
	for _, w := range p.workers {
		w.stop(exitProcess)
	}
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

// SetBranch starts or reconfigures a branch's worker, and stops any other
// worker of the same remote branch.
func (p *Pool) SetBranch(b Branch) (BranchStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return BranchStatus{}, context.Canceled
	}
	var predecessor <-chan struct{}
	if key := b.key(); key != "" {
		for name, other := range p.keys {
			if other == key && name != b.Name {
				p.removeBranch(name)
				p.options.Observer.BranchChanged(name)
			}
		}
		p.keys[b.Name] = key
		if w := p.leaving[key]; w != nil {
			predecessor = w.done
		}
	}
	w := p.workers[b.Name]
	if w == nil {
		w = newWorker(p.options, b.Name)
		p.workers[b.Name] = w
		p.running.Go(func() { p.run(w) })
		defer p.options.Observer.WorkerChanged(b.Name)
	}
	var status BranchStatus
	err := w.do(func() {
		w.setBranch(b, predecessor)
		status = w.readBranch()
	})
	return status, err
}

// Pause has a branch's worker retain its edits until the next SetBranch.
func (p *Pool) Pause(name types.NamespacedName) {
	p.pauseIf(name, func(Branch) bool { return true })
}

// PauseUnsigned is Pause, unless the worker signs its commits.
func (p *Pool) PauseUnsigned(name types.NamespacedName) {
	p.pauseIf(name, func(b Branch) bool { return b.Signer == nil })
}

func (p *Pool) pauseIf(name types.NamespacedName, applies func(Branch) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.workers[name]; w != nil {
		_ = w.do(func() { // a worker that has stopped pushes nothing
			if b := w.branch; applies(b) {
				b.Settings.Paused = true
				w.setBranch(b, nil)
			}
		})
	}
}

func (p *Pool) run(w *worker) {
	p.options.Metrics.Workers.Inc()
	defer p.options.Metrics.Workers.Dec()
	w.run()
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.handovers, func(_ types.NamespacedName, done <-chan struct{}) bool { return done == w.done })
	for key, leaving := range p.leaving {
		if leaving == w {
			delete(p.leaving, key)
		}
	}
}

// RemoveBranch has a branch's worker push what it can, count the rest, and stop.
func (p *Pool) RemoveBranch(name types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removeBranch(name)
}

// HandOver has a branch's worker push what it can, and leave the rest to the
// replay of the process that takes over. It reports whether that may start.
func (p *Pool) HandOver(name types.NamespacedName) (stopped bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.workers[name]; w != nil {
		w.stop(exitProcess)
		p.handovers[name] = w.done
		p.removeBranch(name)
	}
	select {
	case <-p.handovers[name]:
		delete(p.handovers, name)
	default:
	}
	return p.handovers[name] == nil
}

func (p *Pool) removeBranch(name types.NamespacedName) {
	w := p.workers[name]
	if w == nil {
		return
	}
	w.stop(exitForGood)
	p.leaving[p.keys[name]] = w
	delete(p.workers, name)
	delete(p.keys, name)
	for target, home := range p.homes {
		if home == name {
			delete(p.homes, target)
		}
	}
	p.options.Observer.WorkerChanged(name)
}

// Owns reports whether the branch's worker is the one for a remote.
func (p *Pool) Owns(branch types.NamespacedName, key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.keys[branch] == key
}

// SetTarget adds a target to a branch's worker or reconfigures it, and removes
// any other target whose folder overlaps. It returns ErrNoWorker if the branch
// has none. No applier of the branch is asked until the expected targets are set.
func (p *Pool) SetTarget(ctx context.Context, branch types.NamespacedName, t *Target, expected []types.NamespacedName) (TargetStatus, error) {
	p.mu.Lock()
	w, key := p.workers[branch], p.keys[branch]
	if home, found := p.homes[t.Name]; found && home != branch {
		p.removeTarget(t.Name)
	}
	_, running := p.homes[t.Name]
	p.mu.Unlock()
	if w == nil || key == "" { // without a remote, its cursor could not be recognised
		return TargetStatus{}, ErrNoWorker
	}

	request := targetRequest{Target: t}
	if !running {
		var err error
		if request.cursor, err = p.options.Cursors.Load(ctx, t.Name, fingerprint(key, t)); err != nil {
			return TargetStatus{}, err
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if _, stillRunning := p.homes[t.Name]; p.workers[branch] != w || stillRunning != running {
		return TargetStatus{}, ErrNoWorker // whatever changed that has told the observer
	}
	var status TargetStatus
	err := w.do(func() {
		for _, name := range w.overlapping(t) {
			w.removeTarget(name)
			delete(p.homes, name)
			p.options.Observer.TargetChanged(name)
		}
		w.expect(expected)
		w.setTarget(request)
		status, _ = w.readTarget(targetID(t.Name))
	})
	p.homes[t.Name] = branch
	return status, err
}

// Save passes a request to a target's worker, and reports whether there is one.
// If so, ended is called once and must not block. It gets nil if the worker stops first.
func (p *Pool) Save(target types.NamespacedName, request model.Save, ended func(*model.Saved)) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	home, found := p.homes[target]
	if !found {
		return false
	}
	w := p.workers[home]
	request.Target = targetID(target)
	return w.do(func() {
		w.saves[request.ID] = ended
		w.step(request)
	}) == nil
}

// SuspendTarget stops a target's streams until the next SetTarget, which then
// catches up. It does nothing to a target that is in no worker.
func (p *Pool) SuspendTarget(name types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if home, found := p.homes[name]; found {
		w := p.workers[home]
		_ = w.do(func() { w.suspendTarget(name) }) // a worker that has stopped has no targets
	}
}

// RemoveTarget stops a target. Its folder and its cursor stay.
func (p *Pool) RemoveTarget(name types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removeTarget(name)
}

func (p *Pool) removeTarget(name types.NamespacedName) {
	if home, found := p.homes[name]; found {
		w := p.workers[home]
		_ = w.do(func() { w.removeTarget(name) }) // a worker that has stopped has no targets
		delete(p.homes, name)
	}
}

// Home returns the branch whose worker has a target, or the zero name.
func (p *Pool) Home(target types.NamespacedName) types.NamespacedName {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.homes[target]
}

// Holds reports whether a target has a folder of a branch.
func (p *Pool) Holds(branch, target types.NamespacedName, path string) (holds bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.workers[branch]; w != nil && p.homes[target] == branch {
		_ = w.do(func() { holds = w.targets[targetID(target)].Folder.Path == path })
	}
	return holds
}
