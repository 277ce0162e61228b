package worker

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/reach"
)

// parentPatience is how long edits wait for the first reading of a parent, as after a start. Then they are refused until it comes.
const parentPatience = 30 * time.Second

// reading is what a branch last said of appliers. It has no map until the branch has been read.
type reading struct {
	reach.Branch
	// outdated is set if the last fetch failed, or none has followed a pause.
	outdated, paused bool
}

// readings pass what each branch says to the writers of others. They are safe for concurrent use.
type readings struct {
	mu sync.Mutex
	// current has one for each branch that has a worker with a remote. Whoever holds a former one changes it unseen.
	current map[types.NamespacedName]*reading
	// asked has the time at which a target first named each branch as a parent. No other branch is read.
	asked map[types.NamespacedName]time.Time
	// changed is closed and replaced at each change.
	changed chan struct{}
}

func newReadings() *readings {
	return &readings{current: map[types.NamespacedName]*reading{}, asked: map[types.NamespacedName]time.Time{}, changed: make(chan struct{})}
}

// announce needs the lock.
func (rs *readings) announce() {
	close(rs.changed)
	rs.changed = make(chan struct{})
}

// nextChange returns a channel that is closed at that. Call it before reading, or a change in between is missed.
func (rs *readings) nextChange() <-chan struct{} {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.changed
}

// open begins anew for a branch that has got another remote.
func (rs *readings) open(name types.NamespacedName) *reading {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.current[name] = &reading{}
	return rs.current[name]
}

func (rs *readings) remove(name types.NamespacedName) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.current, name)
	delete(rs.asked, name)
	rs.announce()
}

func (rs *readings) update(r *reading, change func(*reading)) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	was := *r
	if change(r); *r != was {
		rs.announce()
	}
}

// ask returns a branch's reading, and until when the first is worth waiting for. It has the branch read from now on.
func (rs *readings) ask(name types.NamespacedName) (r reading, until time.Time) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.asked[name].IsZero() {
		rs.asked[name] = time.Now()
		rs.announce()
	}
	if current := rs.current[name]; current != nil {
		r = *current
	}
	return r, rs.asked[name].Add(parentPatience)
}

func (rs *readings) isAsked(name types.NamespacedName) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return !rs.asked[name].IsZero()
}
