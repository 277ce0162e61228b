// Package mirror makes every ordering decision for one branch: which edits
// wait, which share a commit, when to fetch and push, what may be removed, and
// when an applier is asked.
//
// It is a pure state machine. The caller feeds it [Input] values with the
// current time, carries out the [Effect] values it returns, and feeds their
// results back in. It has no goroutine, lock, clock or client, so the same
// inputs always give the same effects.
package mirror

import (
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Machine is the state of one branch and its targets. It is not safe for
// concurrent use.
type Machine struct {
	settings Settings
	targets  []*target // sorted by ID, so that effects come in a fixed order
	queue    queue
	git      gitState
	saves    []*save
	stopping bool

	appliers []*applier // in the order in which targets named them
	line     line
	// expected targets name an applier, and may not have been set yet.
	expected []TargetID
	// flushMark is the point up to which edits are pushed before an applier is asked.
	flushMark uint64

	now     time.Time
	counter uint64
	effects []Effect
}

// New returns a machine with no targets. Its first step asks for a fetch.
func New(settings Settings) *Machine {
	return &Machine{settings: settings, git: gitState{stale: true}}
}

// Step takes one input and returns the effects to carry out, in order.
// Time must not run backwards between calls.
func (m *Machine) Step(now time.Time, in Input) []Effect {
	m.now, m.effects = now, nil
	m.take(in)
	m.advance()
	return m.effects
}

// advance does whatever the state now allows. The order matters: a snapshot
// that is owed closes the gate before held edits could pass it.
func (m *Machine) advance() {
	for _, t := range m.targets {
		m.expireHold(t)
	}
	m.enforceByteLimit()
	m.forgetFailures()
	for _, t := range m.targets {
		m.completeSnapshots(t)
		if t.stalled() {
			t.discardSnapshots()
		}
		m.requestOwedSnapshots(t)
		m.settleHold(t)
		m.requestOwedSnapshots(t) // for what that has dropped
		m.retryRefused(t)
		m.confirmAbsences(t)
		m.reviewWindow(t)
	}
	m.driveAppliers()
	m.settleSaves()
	if m.stopping || !m.queue.closesAt(m.settings).After(m.now) {
		m.queue.closeWindow()
	}
	m.driveGit()
	for _, t := range m.targets {
		m.saveCursor(t)
	}
	m.retireTargets()
	m.releaseAppliers()
}

// Deadline is when the machine next wants a [Tick]. It is zero if only another
// input can change anything.
func (m *Machine) Deadline() time.Time {
	var next time.Time
	consider := func(at time.Time) {
		if at.After(m.now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	consider(m.queue.closesAt(m.settings))
	consider(m.git.retryAt)
	consider(m.git.pollAt)
	for _, s := range m.saves {
		consider(s.takesUntil)
		consider(s.expires)
	}
	for _, a := range m.appliers {
		consider(a.asking.retryAt)
		consider(a.inspection.retryAt)
		consider(a.recordsUntil())
	}
	for _, t := range m.targets {
		for _, c := range t.window.overwritten {
			consider(c.patientUntil)
		}
		consider(t.holdExpiry())
		consider(t.cursor.dueAt())
		for _, c := range t.collections {
			consider(c.sweep.retryAt)
			if c.snapshot != nil {
				consider(c.snapshot.arrived.Add(snapshotPatience))
			}
		}
	}
	return next
}

// Drained reports whether a [Shutdown] has pushed all that it can.
func (m *Machine) Drained() bool {
	return m.stopping && m.git.job == 0
}

func (m *Machine) emit(e Effect) {
	m.effects = append(m.effects, e)
}

// next numbers arrivals, jobs and generations from one sequence.
func (m *Machine) next() uint64 {
	m.counter++
	return m.counter
}

func (m *Machine) target(id TargetID) *target {
	i := slices.IndexFunc(m.targets, func(t *target) bool { return t.id == id })
	if i < 0 {
		return nil
	}
	return m.targets[i]
}

// watched returns the collection whose stream is open, or nil: news from a
// stream that was closed means nothing.
func (m *Machine) watched(s Source) *collection {
	t := m.target(s.Target)
	if t == nil {
		return nil
	}
	if c := t.collection(s.Collection); c != nil && c.watching {
		return c
	}
	return nil
}

func (m *Machine) onTick(Tick) {}

func (m *Machine) onConfigure(in Configure) {
	if m.settings != in.Settings {
		m.settings = in.Settings
		m.git.refresh()
	}
}

func (m *Machine) onShutdown(Shutdown) {
	m.stopping = true
	m.git.failures, m.git.retryAt = 0, time.Time{}
}

func (m *Machine) onAbandon(Abandon) {
	m.recall()
	m.settings.Paused = true
	for _, t := range m.targets {
		m.dropAll(t)
		m.setCollections(t, nil)
		m.setApplier(t, object.Applier{})
		t.removed = true
	}
}

// backoff is the pause after the given number of failures in a row.
func backoff(failures int) time.Duration {
	const first, longest = 250 * time.Millisecond, 15 * time.Second
	return min(first<<min(failures-1, 8), longest)
}
