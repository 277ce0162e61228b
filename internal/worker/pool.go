package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/journal"
	"backflow.dev/backflow/internal/model"
)

// ErrNoWorker means that a branch has no worker, or one that has never had a remote.
var ErrNoWorker = errors.New("the branch has no worker")

// Pool has at most one worker for each remote branch, and each target in at
// most one worker. It is safe for concurrent use.
type Pool struct {
	options  Options
	running  sync.WaitGroup
	pace     pace
	readings *readings

	// mu is never held while waiting for a loop. A worker gains a remote, and gains or loses
	// a target, only on its own loop, so a call that runs there finds keys and homes true of it.
	mu      sync.Mutex
	workers map[types.NamespacedName]*worker
	// keys and homes say which remote a branch has, and which branch a target is in.
	keys  map[types.NamespacedName]string
	homes map[types.NamespacedName]types.NamespacedName
	// peers are the targets that have a home.
	peers *peers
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
		handovers: map[types.NamespacedName]<-chan struct{}{}, peers: newPeers(), readings: newReadings(),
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
func (p *Pool) SetBranch(b Branch) (status BranchStatus, err error) {
	// A rival may stop the worker before its loop takes the call.
	for set := false; !set && err == nil; {
		w, started := p.start(b.Name)
		if w == nil {
			return status, context.Canceled
		}
		err = w.do(func() {
			var predecessor <-chan struct{}
			if predecessor, set = p.claimRemote(w, b); set {
				p.removeTrusted(w, b.key())
				w.setBranch(b, predecessor)
				status = w.readBranch()
			}
		})
		if started {
			p.options.Observer.WorkerChanged(b.Name)
		}
	}
	return status, err
}

// removeTrusted runs on the loop of a worker that is about to take a remote. What those targets have read stays in their journals.
func (p *Pool) removeTrusted(w *worker, key string) {
	for id, t := range w.targets {
		if t.TrustedWith != "" && key != "" && key != t.TrustedWith {
			p.removeTarget(w, t.Name)
			w.step(model.RemoveTarget{Target: id, AtOnce: true})
			p.options.Observer.TargetChanged(t.Name)
		}
	}
}

// start returns a branch's worker, which may be new, or nil once the pool is closed.
func (p *Pool) start(name types.NamespacedName) (w *worker, started bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, false
	}
	if started = p.workers[name] == nil; started {
		fresh := newWorker(p.options, p.peers, &p.pace, p.readings, name)
		p.workers[name] = fresh
		p.running.Go(func() { p.run(fresh) })
	}
	return p.workers[name], started
}

// claimRemote fails for a worker that is stopping. The predecessor, if there is
// one, closes when the remote's last worker has stopped.
func (p *Pool) claimRemote(w *worker, b Branch) (predecessor <-chan struct{}, claimed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.workers[b.Name] != w {
		return nil, false
	}
	if key := b.key(); key != "" {
		for name, other := range p.keys {
			if other == key && name != b.Name {
				p.removeBranch(name)
				p.options.Observer.BranchChanged(name)
			}
		}
		if p.keys[b.Name] != key {
			w.reading = p.readings.open(b.Name)
		}
		p.keys[b.Name] = key
		if last := p.leaving[key]; last != nil {
			predecessor = last.done
		}
	}
	return predecessor, true
}

// PauseIf has a branch's worker retain its edits until the next SetBranch, if its configuration passes a test.
func (p *Pool) PauseIf(name types.NamespacedName, applies func(Branch) bool) {
	p.mu.Lock()
	w := p.workers[name]
	p.mu.Unlock()
	if w != nil {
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
	p.readings.remove(name)
	for target, home := range p.homes {
		if home == name {
			delete(p.homes, target)
			p.peers.remove(target)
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
	if p.Home(t.Name) != branch {
		p.RemoveTarget(t.Name)
	}
	p.mu.Lock()
	w, key := p.workers[branch], p.keys[branch]
	running := p.homes[t.Name] == branch
	p.mu.Unlock()
	if w == nil || key == "" { // without a remote, its journal could not be recognised
		return TargetStatus{}, ErrNoWorker
	}

	request := targetRequest{Target: t}
	if !running {
		var err error
		request.journal, err = p.options.Journals.Load(ctx, journalKey(key, t))
		if errors.Is(err, journal.ErrDamaged) || errors.Is(err, journal.ErrOrphaned) {
			request.damage = err
		} else if err != nil {
			return TargetStatus{}, err
		}
	}

	var status TargetStatus
	refusal := ErrNoWorker // whatever got in the way has told the observer
	err := w.do(func() {
		if t.TrustedWith != "" && t.TrustedWith != w.branch.key() || !p.claimTarget(w, t, running) {
			return
		}
		for _, name := range w.overlapping(t) {
			p.removeTarget(w, name)
			p.options.Observer.TargetChanged(name)
		}
		w.expect(expected)
		w.setTarget(request)
		status, _ = w.readTarget(targetID(t.Name))
		refusal = nil
	})
	return status, cmp.Or(err, refusal)
}

// claimTarget runs on a worker's loop, and makes that a target's home. It fails if the
// worker is stopping, or the target has come or gone since the caller saw whether it was running.
func (p *Pool) claimTarget(w *worker, t *Target, running bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	name, branch := t.Name, w.branch.Name
	if home, found := p.homes[name]; p.workers[branch] != w || found != running || found && home != branch {
		return false
	}
	p.homes[name] = branch
	p.peers.set(t)
	for _, parent := range t.Parents {
		p.readings.ask(parent) // so that it is read before the first edit comes
	}
	return true
}

// withTarget runs f on the loop of the worker that has a target, and reports whether one has.
func (p *Pool) withTarget(name types.NamespacedName, f func(*worker)) (found bool) {
	lookUp := func() *worker {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.workers[p.homes[name]]
	}
	if w := lookUp(); w != nil {
		_ = w.do(func() { // a worker that has stopped has no targets
			if found = lookUp() == w; found {
				f(w)
			}
		})
	}
	return found
}

// Save passes a request to a target's worker, and reports whether there is one.
// If so, ended is called once and must not block. It gets nil if the worker stops first.
func (p *Pool) Save(target types.NamespacedName, request model.Save, ended func(*model.Saved)) bool {
	request.Target = targetID(target)
	return p.withTarget(target, func(w *worker) {
		t := w.targets[request.Target]
		w.saves[request.ID] = func(saved *model.Saved) {
			if saved != nil {
				saved.NotMirrored = t.unmirrored.take(request.Author, time.Now())
			}
			ended(saved)
		}
		w.step(request)
	})
}

// Decide approves or discards changes of a target, and reports whether a worker has that target.
func (p *Pool) Decide(target types.NamespacedName, request model.Decide) (answer model.Decided, found bool) {
	request.Target = targetID(target)
	found = p.withTarget(target, func(w *worker) {
		t := w.targets[request.Target]
		answer = answerOf[model.Decided](w, request)
		w.reportGivenUp(t, answer.GivenUp, "Discarded", "A change was discarded, and GitTarget "+target.String()+" keeps it out of Git")
	})
	return answer, found
}

// SuspendTarget stops a target's streams until the next SetTarget, which then
// catches up. It does nothing to a target that is in no worker.
func (p *Pool) SuspendTarget(name types.NamespacedName) {
	p.withTarget(name, func(w *worker) { w.suspendTarget(name) })
}

// RemoveTarget stops a target. What it has not pushed goes into its journal,
// which the worker of another branch may read as soon as this returns.
func (p *Pool) RemoveTarget(name types.NamespacedName) {
	var left *worker
	if p.withTarget(name, func(w *worker) { left = w; p.removeTarget(w, name) }) {
		left.journals.flush(p.options.Mandate)
	}
}

// DeleteTarget stops a target for good, and drops what it does not push. Its folder stays.
func (p *Pool) DeleteTarget(name types.NamespacedName) {
	p.withTarget(name, func(w *worker) {
		w.targets[targetID(name)].deleted = true
		w.journals.forget(name)
		p.removeTarget(w, name)
	})
}

// removeTarget runs on the worker's loop. No other worker can take the target until it has left this one.
func (p *Pool) removeTarget(w *worker, name types.NamespacedName) {
	w.removeTarget(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.workers[p.homes[name]] == w {
		delete(p.homes, name)
		p.peers.remove(name)
	}
}

// Home returns the branch whose worker has a target, or the zero name.
func (p *Pool) Home(target types.NamespacedName) types.NamespacedName {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.homes[target]
}

// Introduced reports whether a target is in a worker, and its applier has been read.
func (p *Pool) Introduced(target types.NamespacedName) bool { return p.peers.get(target).introduced }

// Holds reports whether a target has a folder of a branch.
func (p *Pool) Holds(branch, target types.NamespacedName, path string) (holds bool) {
	if p.Home(target) == branch {
		p.withTarget(target, func(w *worker) { holds = w.branch.Name == branch && w.targets[targetID(target)].Folder.Path == path })
	}
	return holds
}
