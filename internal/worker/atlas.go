package worker

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/reach"
)

// atlas has what each branch last said of appliers, so that no writer waits for another. It is safe for concurrent use.
type atlas struct {
	mu    sync.Mutex
	pages map[types.NamespacedName]*page
	// askers are the remotes that have had a set's target. A branch is read only for the sake of another.
	askers map[string]bool
}

// page is that of one branch while it has one remote. The atlas guards its reading.
type page struct {
	key string
	// wanted is signalled when there is a new asker.
	wanted chan struct{}
	reading
}

// reading has no map until the branch has been read.
type reading struct {
	reach.Branch
	name types.NamespacedName
	// failure is that of the last attempt. The map is then an earlier one.
	failure string
	paused  bool
}

func (a *atlas) open(b Branch) *page {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pages[b.Name] = &page{key: b.key(), wanted: make(chan struct{}, 1)}
	return a.pages[b.Name]
}

// close leaves the page of a successor.
func (a *atlas) close(name types.NamespacedName, p *page) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pages[name] == p {
		delete(a.pages, name)
	}
}

func (a *atlas) update(p *page, change func(*reading)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&p.reading)
}

func (a *atlas) read(name types.NamespacedName) (r reading) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.pages[name]; p != nil {
		r = p.reading
	}
	r.name = name
	return r
}

// ask has the branches of all other remotes read from now on.
func (a *atlas) ask(key string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if key != "" && !a.askers[key] {
		a.askers[key] = true
		for _, p := range a.pages {
			signal(p.wanted)
		}
	}
}

func (a *atlas) wants(p *page) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.askers) > 1 || len(a.askers) == 1 && !a.askers[p.key]
}
