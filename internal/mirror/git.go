package mirror

import (
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	// maxRaces is how many pushes in a row may lose to another writer before
	// the next one waits. Each try begins where the last ended, so a run of them finds any gap in a bot's commits.
	maxRaces = 12
	// shutdownAttempts is how many failures a shutdown sits through.
	shutdownAttempts = 2
)

// gitState runs one fetch or push at a time.
type gitState struct {
	job model.Job // zero when idle
	// flight is the push under way, or the one whose outcome the next fetch will tell.
	flight *flight
	lost   []*lostPush
	// batch, unless it is zero, bounds the edits of a push while a rejection is being traced.
	batch int
	// rejected edits take turns until the host has accepted a commit, which it last did at acceptedAt.
	rejected   []*edit
	acceptedAt uint64

	stale bool // fetch before the next push
	raced bool // the same, but only to learn what the last one lost to
	// refreshing is set while the fetch under way is more than a regular look.
	refreshing bool
	fetched    bool
	head       model.Revision
	lastPush   time.Time
	pollAt     time.Time
	// retry is the last fetch's [model.Fetched.Retry].
	retry time.Duration

	fetchErr, pushErr error
	// reviewErr is why the last fetch could not use the host's API.
	reviewErr       error
	failures, races int
	retryAt         time.Time
	// The host wants no request before quietUntil, and no push before restUntil. Commits gather meanwhile.
	quietUntil, restUntil time.Time
}

func (g *gitState) healthy() bool {
	return g.fetched && g.fetchErr == nil && (g.pushErr == nil || len(g.rejected) > 0)
}

func (g *gitState) refresh() {
	g.stale, g.retryAt = true, time.Time{}
}

func (m *Machine) repoint() {
	// The new branch may begin as a copy of the former one, with the removals of a push that is never answered.
	for _, e := range m.git.unanswered() {
		if e.deletes() {
			m.countDocument(e, 0)
		}
	}
	m.requeueFlight()
	m.git = gitState{stale: true, lost: m.git.lost}
	m.forgetLine()
	for _, t := range m.targets {
		m.endProposals(t)
		t.lastCommit, t.recovery.since = "", ""
		t.folder, t.repointed = folderUnknown, true
		t.forgetBase(model.AgreementUnknown)
		for _, e := range t.edits((*edit).unpushed) {
			e.setTheirs("") // nobody has been shown what it replaces on this branch
			m.retryRejected(e)
			m.reconsider(e)
		}
		for _, c := range t.collections {
			m.requestSnapshot(c)
		}
	}
}

func (m *Machine) driveGit() {
	g := &m.git
	if g.job != 0 || m.settings.Paused || g.quietUntil.After(m.now) || g.retryAt.After(m.now) && !m.stopping {
		return
	}
	if m.stopping && (g.failures >= shutdownAttempts || !m.hasWork()) {
		return
	}
	switch {
	case g.stale || slices.ContainsFunc(m.targets, (*target).mayRecover) || m.mustLocate():
		m.fetch(false)
	case g.raced:
		m.fetch(true)
	case (m.stopping || !g.restUntil.After(m.now)) && m.publish():
	case !g.pollAt.After(m.now) && !m.stopping:
		m.fetch(false)
	}
}

// forgetFailures ends a run of failures once the remote answers and nothing is
// left whose push could fail again.
func (m *Machine) forgetFailures() {
	if g := &m.git; g.failures > 0 && g.job == 0 && !g.stale && !g.raced && !m.hasWork() {
		g.pushErr, g.failures = nil, 0
	}
}

func (m *Machine) hasWork() bool {
	return len(m.queue.edits) > 0 || m.git.flight != nil || len(m.git.rejected) > 0 && !m.stopping || slices.ContainsFunc(m.targets, func(t *target) bool {
		return !t.stalled() && (t.has(func(c *collection) bool { return c.snapshot != nil }) || slices.ContainsFunc(t.proposals, func(p *proposal) bool { return p.Stale }))
	})
}

func (m *Machine) fetch(raced bool) {
	g := &m.git
	g.job, g.stale, g.raced, g.refreshing = model.Job(m.next()), false, false, g.stale
	fetch := model.Fetch{Job: g.job, Raced: raced}
	for _, d := range g.lost {
		fetch.Doubtful = append(fetch.Doubtful, d.result.Head)
	}
	for _, t := range m.targets {
		if t.mayRecover() {
			if fetch.Recover == nil {
				fetch.Recover = map[model.TargetID]model.Revision{}
			}
			fetch.Recover[t.id], t.recovery.job = t.recovery.since, g.job
			fetch.Moves = append(fetch.Moves, t.movesMeanwhile()...)
		}
	}
	for _, p := range m.proposals() {
		fetch.Proposals = append(fetch.Proposals, p.Proposal)
	}
	m.askLocations(&fetch)
	m.emit(fetch)
}

func (m *Machine) gitFailed() {
	g := &m.git
	g.failures++
	g.stale, g.retryAt = true, m.now.Add(backoff(g.failures))
}

func (m *Machine) fetched(in model.Fetched) {
	g := &m.git
	if in.Job != g.job {
		return
	}
	g.job, g.refreshing, g.fetchErr, g.quietUntil = 0, false, in.Err, m.now.Add(in.Pause)
	if in.Err != nil {
		m.gitFailed()
		return
	}
	m.resolveLost(in)
	before := g.head
	g.fetched, g.head, g.reviewErr, g.retry = true, in.Head, in.ReviewErr, in.Retry
	m.locate(in)
	m.takeReviews(in, before)
	if g.pollAt = m.now.Add(m.pollInterval()); in.ReviewErr != nil {
		g.pollAt = earliest(g.pollAt, m.now.Add(reviewInterval))
	}
	m.foldersSeen(in.Folders)

	for _, t := range m.targets {
		if t.recovery.job == in.Job {
			m.takeHistory(t, in)
		}
		if removed, touched := in.Touched[t.id]; touched {
			if t.pinBase(before, true); t.hasAdded {
				t.base.commits = maxSinceBase // a revert would leave that field live, and only a snapshot after the apply shows it
			}
			m.folderChanged(t, removed)
		}
		if in.Rewritten {
			t.forgetBase(model.AgreementLost)
			t.outdateProposals()
		}
		for _, c := range t.collections {
			if documents, counted := in.Documents[c.source()]; counted {
				c.documents = documents
			}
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

// folderChanged handles a commit to the folder that no record explains. It wins against edits that were pushed before
// it, and may have removed the cause for which an edit waits.
func (m *Machine) folderChanged(t *target, removed []object.ID) {
	m.remeasure(t)
	t.outdateProposals()
	m.noteRemovals(t, removed, 0)
	m.noteUnexplained(t, 0)
	lacking := map[object.ID]bool{}
	for _, id := range removed {
		lacking[id], lacking[removalKey(id)] = true, true
	}
	for _, e := range t.edits(anyEdit) {
		e.contest()
		e.change.touch()
		m.overtake(e)
		switch {
		case lacking[e.ID] && e.op == model.Restate && e.sent:
			m.conflict(e, "somebody has removed its document from the branch")
		case !lacking[e.ID] || t.applier == nil:
		case e.stage == model.StagePushed && !e.deletes():
			e.cancelRepair()
		case e.isRefused():
			m.end(e) // its object is about to be pruned
		}
		m.reconsider(e)
	}
	for _, c := range t.collections {
		maps.DeleteFunc(c.absent, func(id object.ID, _ bool) bool { return lacking[id] })
	}
}

func (m *Machine) published(in model.Published) {
	g := &m.git
	if in.Job != g.job {
		return
	}
	f := g.flight
	g.quietUntil, g.restUntil = m.now.Add(in.Pause), m.now.Add(in.Rest)
	if g.job, f.result = 0, in; f.proposal != nil {
		f.proposalAnswered()
	}
	switch {
	case in.Outcome == model.PushAccepted:
		m.endFlight()
		m.overtakeLost(f)
		m.land(f)
		// A push has shown the tip, and nothing of the other pull requests.
		if g.head = in.Head; len(m.proposals()) == 0 || g.pollAt.After(m.now.Add(m.pollInterval())) {
			g.pollAt = m.now.Add(m.pollInterval())
		}
		m.foldersSeen(in.Folders)
	case in.Outcome == model.PushRejected && in.Proposed.Forced:
		m.requeueFlight() // no edit is to blame, unless the host rejects it without force too
	case in.Outcome == model.PushRejected:
		m.checksAnswered(f)
		m.pushRejected(f)
	case in.Outcome == model.PushBehind && g.races < maxRaces:
		m.requeueFlight()
		g.races++
		g.raced = true
	case in.Outcome == model.PushUnknown && in.Head != f.base:
		g.lost = append(g.lost[max(0, len(g.lost)+1-maxLost):], &lostPush{flight: f})
		g.pushErr = in.Err
		m.gitFailed()
	default:
		m.requeueFlight()
		g.races, g.pushErr = 0, in.Err
		m.gitFailed()
	}
}
