// Package mirror makes every ordering decision for one branch: which edits
// wait, which share a commit, when to fetch and push, what may be removed, and
// when an applier is asked.
//
// All that is known of what people want of an object is in its record, a
// change, whose edits each have one stage. What the facts do not decide waits
// for a person. [Machine.Check] has the invariants.
//
// It is a pure state machine. The caller feeds it [model.Input] values with the
// current time, carries out the [model.Effect] values it returns, and feeds their
// results back in. It has no goroutine, lock, clock or client, so the same
// inputs always give the same effects.
package mirror

import (
	"slices"
	"strings"
	"time"

	"backflow.dev/backflow/internal/model"
)

// Machine is the state of one branch and its targets. It is not safe for
// concurrent use.
type Machine struct {
	settings model.Settings
	targets  []*target // sorted by ID, so that effects come in a fixed order
	queue    queue
	git      gitState
	saves    []*save
	stopping bool

	appliers []*applier // in the order in which targets named them
	line     line
	// expected targets name an applier, and may not have been set yet.
	expected []model.TargetID
	// flushMark is the point up to which edits are pushed before an applier is asked.
	flushMark uint64

	now     time.Time
	counter uint64
	effects []model.Effect
}

// New returns a machine with no targets. Its first step asks for a fetch.
func New(settings model.Settings) *Machine {
	return &Machine{settings: settings, git: gitState{stale: true}}
}

// Step takes one input and returns the effects to carry out, in order.
// Time must not run backwards between calls.
func (m *Machine) Step(now time.Time, in model.Input) []model.Effect {
	m.now, m.effects = now, nil
	m.take(in)
	m.advance()
	return m.effects
}

func (m *Machine) take(input model.Input) {
	switch in := input.(type) {
	case model.Configure:
		m.configure(in)
	case model.Refresh:
		m.git.refresh()
	case model.Repoint:
		m.repoint()
	case model.Shutdown:
		m.stopping, m.git.failures, m.git.retryAt = true, 0, time.Time{}
	case model.Abandon:
		m.abandon()
	case model.Expect:
		m.expected = in.Targets
	case model.SetTarget:
		m.setTarget(in)
	case model.RemoveTarget:
		m.removeTarget(in)
	case model.Resnapshot:
		m.resnapshot(in)
	case model.Save:
		m.save(in)
	case model.Decide:
		m.decide(in)
	case model.Edited:
		m.edited(in)
	case model.Checked:
		m.checked(in)
	case model.Progressed:
		m.progressed(in)
	case model.Relisting:
		m.relisting(in)
	case model.Rewound:
		m.rewound(in)
	case model.Listed:
		m.listed(in)
	case model.Overflowed:
		m.overflowed(in)
	case model.StreamHealth:
		m.streamHealth(in)
	case model.Confirmed:
		m.confirmed(in)
	case model.VersionRead:
		m.versionRead(in)
	case model.Fetched:
		m.fetched(in)
	case model.Published:
		m.published(in)
	case model.Observed:
		m.observed(in)
	case model.Answered:
		m.answered(in)
	case model.ReleaseAnswered:
		m.releaseAnswered(in)
	case model.Inspected:
		m.inspected(in)
	case model.Keep:
		m.keep(in)
	}
}

// advance does whatever the state now allows. The order matters: a snapshot
// that is owed closes the gate before held edits could pass it.
func (m *Machine) advance() {
	for _, t := range m.targets {
		if !m.settings.Proposing.Enabled() && !m.settings.Paused && m.git.job == 0 {
			m.endProposals(t)
		}
		m.endRecovery(t)
		m.review(t)
	}
	m.enforceByteLimit()
	m.forgetFailures()
	for _, t := range m.targets {
		m.completeSnapshots(t)
		m.reviewBase(t)
		if t.stalled() {
			t.discardSnapshots()
		}
		m.requestOwedSnapshots(t)
		m.resumeStored(t)
		m.endSettling(t, m.pendingRemovals(t))
		m.settleHold(t)
		m.expireHold(t)
		for _, c := range t.collections {
			m.reviewSweep(c)
		}
		m.review(t)
		m.expire(t)
		// What was just dropped needs a snapshot, and may have held up others.
		m.requestOwedSnapshots(t)
		m.settleHold(t)
		for _, c := range t.collections {
			m.confirmAbsences(c)
		}
	}
	m.driveAppliers()
	for _, t := range m.targets {
		m.reviewHazards(t) // a request may have added one
		m.readVersions(t)
	}
	for _, a := range m.appliers {
		m.driveReleases(a)
	}
	m.settleSaves()
	if m.stopping || m.shortOfRoom() || !m.queue.closesAt(m.settings).After(m.now) {
		m.queue.closeWindow()
	}
	m.probeHost()
	m.driveGit()
	for _, t := range m.targets {
		if len(t.touched) > 0 {
			m.advance() // an edit has ended since its review
			return
		}
		m.reportApplied(t)
		m.noteLingering(t)
		if due := t.journalDue(); !due.IsZero() && (!due.After(m.now) || m.Drained()) {
			m.saveJournal(t)
		}
	}
	if i := slices.IndexFunc(m.targets, m.drained); i >= 0 {
		m.retire(m.targets[i])
		m.advance() // a request or an applier may have been waiting for it
	}
	m.releaseAppliers()
}

// Deadline is when the machine next wants a [model.Tick]. It is zero if only another
// input can change anything.
func (m *Machine) Deadline() (next time.Time) {
	consider := func(times ...time.Time) {
		for _, at := range times {
			if at.After(m.now) {
				next = earliest(next, at)
			}
		}
	}
	consider(m.queue.closesAt(m.settings), m.git.retryAt, m.git.pollAt, m.git.quietUntil, m.git.restUntil)
	for _, s := range m.saves {
		consider(s.takesUntil, s.expires)
	}
	for _, a := range m.appliers {
		consider(a.asking.retryAt, a.inspection.retryAt, a.recordsUntil())
		for _, r := range a.releases {
			consider(r.retryAt)
		}
	}
	for _, t := range m.targets {
		consider(t.holdExpiry(), t.passAt, t.expiry, t.journalDue())
		if len(t.settling) > 0 {
			consider(t.settling[0].readyAt())
		}
		if len(t.journal.recent) > 0 {
			consider(t.journal.recent[0].arrived.Add(lingerAge))
		}
		for _, ch := range t.overwritten {
			consider(ch.repair.patientUntil)
		}
		for _, ch := range t.released {
			consider(ch.repair.patientUntil)
		}
		for _, c := range t.collections {
			consider(c.confirming.retryAt, c.marks.retryAt)
			if c.snapshot != nil {
				consider(c.snapshot.arrived.Add(snapshotPatience))
			}
		}
	}
	return next
}

// Drained reports whether a [model.Shutdown] has pushed all that it can.
func (m *Machine) Drained() bool {
	return m.stopping && m.git.job == 0
}

func (m *Machine) emit(e model.Effect) {
	m.effects = append(m.effects, e)
}

// next numbers arrivals, jobs and generations from one sequence.
func (m *Machine) next() uint64 {
	m.counter++
	return m.counter
}

func (m *Machine) target(id model.TargetID) *target {
	i, found := slices.BinarySearchFunc(m.targets, id, func(t *target, id model.TargetID) int { return strings.Compare(string(t.id), string(id)) })
	if !found {
		return nil
	}
	return m.targets[i]
}

// watched returns the collection whose stream is open, or nil: news from a
// stream that was closed means nothing.
func (m *Machine) watched(s model.Source) *collection {
	t := m.target(s.Target)
	if t == nil {
		return nil
	}
	if c := t.collection(s.Collection); c != nil && c.watching {
		return c
	}
	return nil
}

func (m *Machine) configure(in model.Configure) {
	if m.settings.Proposing != in.Settings.Proposing {
		m.redirect()
	}
	if m.settings != in.Settings {
		m.settings = in.Settings
		m.git.refresh()
	}
}

func (m *Machine) abandon() {
	m.requeueFlight()
	m.settings.Paused = true
	for _, t := range m.targets {
		m.dropAll(t)
		m.stop(t)
		for _, e := range t.edits(anyEdit) {
			m.end(e)
		}
	}
}
