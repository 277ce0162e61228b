package mirror

import (
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	// maxRaces is how many pushes in a row may lose to another writer before
	// the next one waits.
	maxRaces = 5
	// shutdownAttempts is how many failures a shutdown sits through.
	shutdownAttempts = 2
)

// gitState runs one fetch or push at a time.
type gitState struct {
	job Job // zero when idle
	// flight is the push under way, or the one whose outcome the next fetch will tell.
	flight *flight
	lost   []*lostPush

	stale bool // fetch before the next push
	// refreshing is set while the fetch under way is more than a regular look.
	refreshing bool
	fetched    bool
	head       Revision
	lastPush   time.Time
	pollAt     time.Time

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

func (m *Machine) onRefresh(Refresh) { m.git.refresh() }

func (m *Machine) onRepoint(Repoint) {
	m.recall()
	m.git = gitState{stale: true, lost: m.git.lost}
	m.forgetLine()
	for _, t := range m.targets {
		t.lastCommit, t.cursor.anchored = "", false
		t.folder, t.repointed = folderUnknown, true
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
	switch {
	case g.stale || slices.ContainsFunc(m.targets, m.mayRecover) || m.mustLocate():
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
		return !t.stalled() && t.has(func(c *collection) bool { return c.snapshot != nil || len(c.confirmed()) > 0 })
	})
}

func (m *Machine) fetch() {
	g := &m.git
	g.job, g.stale, g.refreshing = Job(m.next()), false, g.stale
	fetch := Fetch{Job: g.job}
	for _, d := range g.lost {
		fetch.Doubtful = append(fetch.Doubtful, d.result.Head)
	}
	for _, t := range m.targets {
		if m.mayRecover(t) {
			if fetch.Recover == nil {
				fetch.Recover = map[TargetID]Revision{}
			}
			fetch.Recover[t.id], t.cursor.recovery = t.cursor.since, g.job
		}
	}
	m.askLocations(&fetch)
	m.emit(fetch)
}

func (m *Machine) gitFailed() {
	g := &m.git
	g.failures++
	g.stale, g.retryAt = true, m.now.Add(backoff(g.failures))
}

func (m *Machine) onFetched(in Fetched) {
	g := &m.git
	if in.Job != g.job {
		return
	}
	g.job, g.refreshing, g.fetchErr = 0, false, in.Err
	if in.Err != nil {
		m.gitFailed()
		return
	}
	m.resolveLost(in)
	g.fetched, g.head, g.pollAt = true, in.Head, m.now.Add(m.settings.Interval)
	m.locate(in)
	m.foldersSeen(in.Folders)

	for _, t := range m.targets {
		if t.cursor.recovery == in.Job {
			m.takeRecovery(t, in)
		}
		if removed, touched := in.Touched[t.id]; touched {
			m.folderChanged(t, removed)
		}
		// A rewrite may have lost our commits. A folder that no longer builds is measured so that status
		// says so, but only with an applier: otherwise the snapshot after its repair would revert the commit.
		if in.Rewritten || t.applier != nil && slices.Contains(in.Broken, t.id) && !t.has((*collection).pending) {
			for _, c := range t.collections {
				m.requestSnapshot(c)
			}
		}
	}
}

// folderChanged tries again whatever a foreign commit may have put right.
func (m *Machine) folderChanged(t *target, removed []object.ID) {
	m.remeasure(t)
	t.window.contest(removed)
	t.noteRemoved(removed)
	// A retained edit or snapshot may bring a removed document back.
	edited := lastEdits(m.retained(t))
	for _, c := range t.collections {
		c.wakeRefusals()
		for _, id := range removed {
			if edited[id] == nil && c.snapshot == nil {
				c.sweep.forget(id)
			}
			if t.applier != nil { // the object is about to be pruned
				delete(c.refusals, id)
			}
		}
	}
}

func (m *Machine) onPublished(in Published) {
	g := &m.git
	if in.Job != g.job {
		return
	}
	f := g.flight
	g.job, f.result = 0, in
	switch {
	case in.Outcome == PushAccepted:
		m.recall()
		m.overtakeLost(f)
		m.land(f)
		g.head, g.pollAt = in.Head, m.now.Add(m.settings.Interval)
		m.foldersSeen(in.Folders)
	case in.Outcome == PushBehind && g.races < maxRaces:
		m.recall()
		g.races++
		g.stale = true
	case in.Outcome == PushUnknown && in.Head != f.base:
		g.lost = append(g.lost[max(0, len(g.lost)+1-maxLost):], &lostPush{flight: f})
		g.pushErr = in.Err
		m.gitFailed()
	default:
		m.recall()
		g.races, g.pushErr = 0, in.Err
		m.gitFailed()
	}
}
