package mirror

import (
	"slices"
	"time"
)

const (
	// maxRaces is how many pushes in a row may lose to another writer before
	// the next one waits.
	maxRaces = 5
	// shutdownAttempts is how many failures a shutdown sits through.
	shutdownAttempts = 2
	// maxDoubts bounds the pushes remembered as perhaps still on their way.
	maxDoubts = 16
)

// gitState runs one fetch or push at a time.
type gitState struct {
	job Job // zero when idle
	// flight is the push under way, or the one whose outcome the next fetch will tell.
	flight *flight
	// doubts are pushes with an unknown outcome. A server may still complete
	// one until the branch has moved.
	doubts []*flight
	// recovering are the targets whose coverage the fetch under way reads.
	recovering []*target

	stale    bool // fetch before the next push
	fetching bool
	fetched  bool
	head     Revision
	lastPush time.Time
	pollAt   time.Time

	fetchErr, pushErr error
	failures, races   int
	retryAt           time.Time
}

func (g *gitState) healthy() bool {
	return g.fetched && g.fetchErr == nil && g.pushErr == nil
}

func (g *gitState) refresh() {
	g.stale, g.retryAt = true, time.Time{}
}

func (Refresh) apply(m *Machine) { m.git.refresh() }

func (Repoint) apply(m *Machine) {
	m.recall()
	m.git = gitState{stale: true, doubts: m.git.doubts}
	for _, t := range m.targets {
		t.lastCommit, t.cursor.saved = "", nil
		for _, c := range t.collections {
			m.requestSnapshot(c)
		}
	}
}

func (m *Machine) driveGit() {
	g := &m.git
	if g.job != 0 || m.settings.Paused || g.retryAt.After(m.now) && !m.stopping {
		return
	}
	if m.stopping && (g.failures >= shutdownAttempts || !m.hasWork()) {
		return
	}
	recovering := slices.ContainsFunc(m.targets, func(t *target) bool { return t.cursor.recovering })
	switch {
	case g.stale || recovering:
		m.fetch()
	case m.publish():
	case !g.pollAt.After(m.now) && !m.stopping:
		m.fetch()
	}
}

// forgetFailures ends a run of failures once the remote answers and nothing is
// left whose push could fail again.
func (m *Machine) forgetFailures() {
	if g := &m.git; g.failures > 0 && g.job == 0 && !g.stale && !m.hasWork() {
		g.pushErr, g.failures = nil, 0
	}
}

func (m *Machine) hasWork() bool {
	return len(m.queue.entries) > 0 || m.git.flight != nil || slices.ContainsFunc(m.targets, func(t *target) bool {
		return t.has(func(c *collection) bool { return c.snapshot != nil || len(c.confirmed()) > 0 })
	})
}

func (m *Machine) fetch() {
	g := &m.git
	g.job, g.stale, g.fetching, g.recovering = Job(m.next()), false, true, nil
	fetch := Fetch{Job: g.job}
	for _, f := range g.doubts {
		fetch.Doubtful = append(fetch.Doubtful, f.result.Head)
	}
	for _, t := range m.targets {
		if t.cursor.recovering {
			if fetch.Recover == nil {
				fetch.Recover = map[TargetID]Revision{}
			}
			fetch.Recover[t.id] = t.cursor.since
			g.recovering = append(g.recovering, t)
		}
	}
	m.emit(fetch)
}

func (m *Machine) gitFailed() {
	g := &m.git
	g.failures++
	g.stale, g.retryAt = true, m.now.Add(backoff(g.failures))
}

func (in Fetched) apply(m *Machine) {
	g := &m.git
	if in.Job != g.job {
		return
	}
	g.job, g.fetching, g.fetchErr = 0, false, in.Err
	if in.Err != nil {
		m.gitFailed()
		return
	}
	m.resolveDoubts(in)
	g.fetched, g.head, g.pollAt = true, in.Head, m.now.Add(m.settings.Interval)

	for _, t := range g.recovering {
		m.recover(t, in.Covered)
	}
	for _, t := range m.targets {
		if removed, touched := in.Touched[t.id]; touched {
			m.remeasure(t)
			t.wakeRefusals()
			for _, c := range t.collections {
				for _, id := range removed {
					c.sweep.forget(id)
				}
			}
		}
		if in.Rewritten { // our own commits may have gone with the old history
			for _, c := range t.collections {
				m.requestSnapshot(c)
			}
		}
	}
}

// resolveDoubts settles a push whose answer was lost if the branch contains
// it, and puts the rest back in line.
func (m *Machine) resolveDoubts(in Fetched) {
	g := &m.git
	m.recall()
	if i := slices.IndexFunc(g.doubts, func(f *flight) bool { return f.result.Head == in.Landed }); i >= 0 {
		m.land(g.doubts[i])
	}
	g.doubts = slices.DeleteFunc(g.doubts, func(f *flight) bool { return f.base != in.Head })
}

func (in Published) apply(m *Machine) {
	g := &m.git
	if in.Job != g.job {
		return
	}
	f := g.flight
	g.job, f.result = 0, in
	switch {
	case in.Outcome == PushAccepted:
		m.recall()
		m.land(f)
		if in.Head != f.base {
			g.doubts = nil
		}
		g.head, g.pollAt = in.Head, m.now.Add(m.settings.Interval)
	case in.Outcome == PushBehind && g.races < maxRaces:
		m.recall()
		g.races++
		g.stale = true
	case in.Outcome == PushUnknown && in.Head != f.base:
		g.doubts = append(g.doubts[max(0, len(g.doubts)+1-maxDoubts):], f)
		g.pushErr = in.Err
		m.gitFailed()
	default:
		m.recall()
		g.races, g.pushErr = 0, in.Err
		m.gitFailed()
	}
}
