package mirror

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	refreshTimeout = time.Minute
	applyTimeout   = 10 * time.Minute
	// repairPatience is how long the writes of an apply may take to arrive.
	repairPatience = 5 * time.Second
	// maxRefreshes is how often an applier is asked in vain to fetch one head.
	// A failed apply is not repeated for that head, since it may run hooks.
	maxRefreshes = 3
	// maxRepairs is how often one edit is put back, and one head caught up with.
	maxRepairs = 3
)

// asking runs one request at a time.
type asking struct {
	// request is the one under way if its Job is not zero, and otherwise the last.
	request model.Ask
	seq     uint64
	// at is how far the request needed the applier to get.
	at point
	// reruns is what it has taken over of the applier's rerun.
	reruns []object.ID

	// fruitless counts the requests since the last that got there.
	fruitless int
	retryAt   time.Time
	err       error
	// refreshes were answered for the head refreshedAt, and an apply failed for that of failedAt.
	refreshes             int
	refreshedAt, failedAt point
	failed                bool
	// catchUps counts the applies that succeeded for the head caughtUpAt.
	catchUps   int
	caughtUpAt point
}

// repair is what has been tried to put an object's overwritten edits back.
type repair struct {
	// overwrittenAt is when one was last overwritten. done is set once a repair
	// asked after that has succeeded; its writes have until patientUntil to show.
	overwrittenAt uint64
	done          bool
	patientUntil  time.Time
	attempts      int
}

// tryAgain forgets what was given up, since something has changed that may help.
func (m *Machine) tryAgain(a *applier) {
	a.asking = asking{request: a.asking.request, seq: a.asking.seq, at: a.asking.at, reruns: a.asking.reruns}
	for _, t := range a.targets {
		for _, c := range t.overwritten {
			c.repair.done, c.repair.attempts, c.repair.patientUntil = false, 0, time.Time{}
		}
	}
}

// awaitWrites delays further repairs after a successful apply, whoever asked for it. If it has put edits back, their
// watch events are about to arrive.
func (m *Machine) awaitWrites(a *applier) {
	for _, t := range a.targets {
		for _, c := range t.overwritten {
			if at, known := m.line.find(a.state.Applied); c.inGit() && (!known || at >= c.needs()) {
				c.repair.patientUntil = m.now.Add(repairPatience)
			}
		}
	}
}

// inGit reports whether Git has something of the change that was undone.
func (c *change) inGit() bool {
	return slices.ContainsFunc(c.edits, func(e *edit) bool { return e.stage == model.StagePushed && e.undone() })
}

// inReview reports whether a pull request has something of it that was undone, which the webhook would put into an apply.
func (m *Machine) inReview(c *change) bool {
	return c.has(func(e *edit) bool {
		return e.proposed() && e.undone() && !e.proposal.Stale && !m.git.flight.proposes(e.proposal)
	})
}

// needs returns the head that puts back all that was undone and is in Git.
func (c *change) needs() (at point) {
	for _, e := range c.edits {
		if e.stage == model.StagePushed && e.undone() {
			at = max(at, e.at)
		}
	}
	return at
}

// unrepairable reports whether asking again would be a loop.
func (c *change) unrepairable(a *applier) bool {
	return c.repair.done || c.repair.attempts >= maxRepairs || c.deletion() != nil && !a.state.Prunes && c.release.IsZero()
}

// repairs returns the overwritten edits that an apply would put back now.
func (m *Machine) repairs(a *applier) (due []*change) {
	for _, t := range a.targets {
		for _, id := range sortedIDs(t.overwritten) {
			c := t.overwritten[id]
			if t.asks() && c.awaitsApplier() && (c.inGit() || m.inReview(c)) && c.needs() <= a.fetched.at && !c.unrepairable(a) && !c.repair.patientUntil.After(m.now) {
				due = append(due, c)
			}
		}
	}
	return due
}

// behind reports whether Git is ahead, or has an object that the applier has not adopted.
func (a *applier) behind() bool {
	return a.applied.at < max(a.aheadAt, a.foreignAt) || a.redo
}

// barredByForeign reports whether an apply would carry out somebody else's
// commit, which a person was meant to release.
func (a *applier) barredByForeign() bool {
	return a.trailsOthers() && !a.state.Automated && a.catchUp() != model.CatchUpAlways
}

// catchUp is the most careful policy among the targets that it covers.
func (a *applier) catchUp() model.CatchUp {
	policy := model.CatchUpAlways
	for _, t := range a.targets {
		if t.covered() {
			policy = min(policy, t.policy.CatchUp)
		}
	}
	return policy
}

// catchesUp reports whether it is asked to apply when it is behind. An automated one gets there by itself.
func (a *applier) catchesUp() bool {
	return a.catchUp() == model.CatchUpAlways || a.undid && (!a.state.Automated || a.redo)
}

// takesApplies is false while people have said that nothing is to be applied.
func (a *applier) takesApplies() bool {
	return a.state.Freeze == "" && !a.state.RolledBack && a.catchUp() != model.CatchUpNever
}

// asks reports whether the applier is asked for the target's sake just now.
func (t *target) asks() bool { return t.covered() && !t.policy.Suspended }

func (a *applier) refreshesSpent() bool {
	return a.asking.refreshedAt == a.changedAt && a.asking.refreshes >= maxRefreshes
}

// catchUpsSpent reports whether its applies succeed, and leave it behind all the same.
func (a *applier) catchUpsSpent() bool {
	return a.behind() && a.asking.caughtUpAt == a.changedAt && a.asking.catchUps >= maxRepairs
}

func (a *applier) applySpent() bool { return a.asking.failed && a.asking.failedAt == a.changedAt }

// purpose returns what there is to ask of an applier, or nothing.
func (m *Machine) purpose(a *applier) model.Purpose {
	stale := a.fetched.at < a.changedAt
	fetchApplies := a.state.Source != ""
	mayApply := a.takesApplies() && a.state.Run == "" && !a.applySpent() && !a.barredByForeign()
	repair, always := mayApply && (len(a.rerun) > 0 || len(m.repairs(a)) > 0), a.catchUp() == model.CatchUpAlways
	switch {
	// Where a fetch is an apply, an apply without one would be of the old commit.
	case repair && (!stale || !fetchApplies):
		return model.ToRepair
	case mayApply && a.catchesUp() && !fetchApplies && a.behind() && !a.catchUpsSpent() &&
		a.fetched.at >= max(a.aheadAt, a.foreignAt) && (!a.state.Automated || a.state.Failure == ""):
		return model.ToCatchUp
	// Other people's commits are deployed at the applier's own pace.
	case stale && (a.fetched.at < a.ownAt || repair || always || a.requested) && !a.refreshesSpent() && !m.fetchMayStray(a), a.needsRefresh:
		return model.ToRefresh
	}
	return ""
}

func (m *Machine) mayAsk(a *applier) bool {
	return a.asking.request.Job == 0 && !a.asking.retryAt.After(m.now) && !m.stopping && !m.settings.Paused && m.git.head != "" &&
		a.state.Obstacle == nil && a.placed() && slices.ContainsFunc(a.targets, (*target).asks)
}

// driveAppliers flushes: it marks a point, has every edit before it pushed, and
// then asks, so that the apply undoes as little as it can.
func (m *Machine) driveAppliers() {
	barrier, waiting := m.findBarrier(), false
	for _, a := range m.appliers {
		m.inspect(a)
		a.noteProgress()
		m.hurryRepairs(a)
		if len(a.targets) == 0 || m.raiseBarrier(a, barrier) {
			continue
		}
		if !m.mayAsk(a) {
			// The flush itself may have pushed what needs a recheck, and must not begin again for that.
			waiting = waiting || a.recheck && a.followsBranch() && m.flushMark != 0
			continue
		}
		purpose := m.purpose(a)
		if purpose == "" {
			a.requested = false
			continue
		}
		if m.flushMark == 0 {
			m.flushMark = m.next()
		}
		if m.flushed(a) {
			m.ask(a, purpose)
		} else {
			waiting = true
		}
	}
	if !waiting {
		m.flushMark = 0
	}
}

// hurryRepairs closes the window on an edit that is not live until it is pushed.
func (m *Machine) hurryRepairs(a *applier) {
	for _, t := range a.targets {
		if t.undone() {
			m.queue.closeWindowOn(func(e *edit) bool { return e.target() == t && e.undone() })
		}
	}
}

// flushed closes the window if need be. Held edits keep no flush waiting: they stay in the apply window.
func (m *Machine) flushed(a *applier) bool {
	done := true
	for t := range a.reach(m.targets) {
		marked := func(e *edit) bool { return e.target() == t && e.seq < m.flushMark && !e.shownAs().Waits() }
		done = done && !m.hasQueued(t, marked)
		m.queue.closeWindowOn(marked)
	}
	return done
}

func (m *Machine) ask(a *applier, purpose model.Purpose) {
	request := model.Ask{Applier: a.id, Job: model.Job(m.next()), Purpose: purpose, Commit: m.git.head, Timeout: refreshTimeout, Completed: a.state.Completed}
	if purpose != model.ToRefresh {
		request.Timeout = applyTimeout
	}
	for _, t := range a.targets {
		if t.covered() {
			request.Targets = append(request.Targets, t.id)
			request.Deleted = append(request.Deleted, t.resurrected()...)
		}
		// An automated one may go back to the commit that it has fetched, and prune what others have added since.
		if purpose != model.ToRefresh && a.state.Automated && a.fetched.at < a.foreignAt {
			m.noteRemovals(t, []object.ID{{}}, m.counter)
		}
	}
	if a.asking.reruns = nil; purpose != model.ToRefresh {
		a.asking.reruns, a.rerun = a.rerun, nil
	}
	if purpose == model.ToRepair {
		request.Rewrite = m.rewrites(a)
	}
	a.asking.request, a.asking.seq, a.asking.at = request, m.next(), a.changedAt
	a.asking.fruitless++
	a.needsRefresh = false
	m.emit(request)
}

// rewrites returns the objects of a repair that is only for the sake of pull requests, and otherwise nil.
func (m *Machine) rewrites(a *applier) []object.ID {
	only := map[object.ID]bool{}
	for _, id := range a.asking.reruns {
		only[id] = true
	}
	for _, c := range m.repairs(a) {
		if only[c.id] = true; c.inGit() {
			return nil
		}
	}
	if only[object.ID{}] {
		return nil
	}
	return sortedIDs(only)
}

func (t *target) resurrected() []object.ID {
	return slices.DeleteFunc(sortedIDs(t.overwritten), func(id object.ID) bool { return t.overwritten[id].deletion() == nil })
}

// noteProgress ends the backoff once the applier has got to where it was asked to.
func (a *applier) noteProgress() {
	s := &a.asking
	a.redo = a.redo && a.state.Drifted
	a.undid = a.undid && a.behind()
	if a.catchUp() == model.CatchUpNever || a.state.RolledBack || a.barredByForeign() {
		a.rerun = nil
	}
	reached := a.applied.at >= s.at && !a.state.Drifted
	if s.request.Purpose == model.ToRefresh {
		reached = a.fetched.at >= s.at
	}
	// Flux has often applied the commit before it is asked for a repair, which then has to succeed itself.
	if s.request.Job == 0 && reached && (s.request.Purpose != model.ToRepair || !slices.ContainsFunc(a.targets, (*target).undone)) {
		s.fruitless, s.retryAt, s.err, s.failed = 0, time.Time{}, nil, false
	}
}

func (t *target) undone() bool { return len(t.overwritten) > 0 }

func (m *Machine) answered(in model.Answered) {
	a := m.applier(in.Applier)
	if a == nil || in.Job != a.asking.request.Job {
		return
	}
	s := &a.asking
	s.request.Job, s.retryAt = 0, m.now.Add(askBackoff(s.fruitless))
	if in.Outcome != model.AskBusy {
		s.err = in.Err
	}
	switch answered := in.Outcome == model.AskDone || in.Outcome == model.AskFailed; {
	case !answered:
		a.rerun = append(a.rerun, s.reruns...)
	case s.request.Purpose == model.ToRefresh:
		if s.refreshedAt != s.at {
			s.refreshedAt, s.refreshes = s.at, 0
		}
		s.refreshes++
	case in.Outcome == model.AskFailed:
		s.failed, s.failedAt = true, s.at
	default:
		m.applied(a)
	}
}

// applied records that an apply which Backflow asked for has succeeded.
func (m *Machine) applied(a *applier) {
	s := &a.asking
	a.redo = false
	if a.applied.at >= s.at {
		s.fruitless, s.retryAt = 0, time.Time{}
	}
	if s.caughtUpAt != s.at {
		s.caughtUpAt, s.catchUps = s.at, 0
	}
	if len(s.request.Rewrite) == 0 { // an apply of some objects is no try to catch up
		s.catchUps++
	}
	for _, t := range a.targets {
		for _, c := range t.overwritten {
			inGit := !slices.ContainsFunc(c.edits, func(e *edit) bool {
				return e.undone() && !e.proposed() && (e.stage != model.StagePushed || e.at > s.at)
			})
			reached := len(s.request.Rewrite) == 0 || slices.Contains(s.request.Rewrite, c.id)
			if inGit && reached && c.awaitsApplier() {
				// An edit that was overwritten again during the apply gets another repair, up to maxRepairs. So does an
				// edit in review, since only the webhook can put that back, and the webhook may have been down.
				c.repair.done, c.repair.patientUntil = c.repair.overwrittenAt < s.seq && !m.inReview(c), m.now.Add(repairPatience)
				c.repair.attempts++
			}
		}
	}
}

func askBackoff(fruitless int) time.Duration {
	const first, longest = 500 * time.Millisecond, 2 * time.Minute
	return min(first<<min(2*max(fruitless-1, 0), 10), longest)
}
