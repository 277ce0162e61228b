package mirror

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// maxHeads bounds the line. A commit that has left it costs a fetch to locate.
const maxHeads = 256

// point orders the heads of the branch. Zero is before all that are known.
type point uint64

type head struct {
	revision model.Revision
	at       point
}

// line is the heads that the branch was seen to have, each an ancestor of the next.
type line []head

func (l line) tip() point {
	if len(l) == 0 {
		return 0
	}
	return l[len(l)-1].at
}

func (l line) find(revision model.Revision) (point, bool) {
	i := slices.IndexFunc(l, func(h head) bool { return h.revision == revision })
	if i < 0 {
		return 0, false
	}
	return l[i].at, true
}

func (m *Machine) extendLine(revision model.Revision) {
	if _, known := m.line.find(revision); !known && revision != "" {
		m.line = append(m.line[max(0, len(m.line)+1-maxHeads):], head{revision, point(m.next())})
	}
}

// forgetLine drops all that depends on the branch's former heads, once the branch no longer contains them.
func (m *Machine) forgetLine() {
	m.line = nil
	for _, a := range m.appliers {
		a.standing, a.readAt, a.sightings.wentBack = standing{question: a.question}, m.next(), false
		m.tryAgain(a)
		for _, t := range a.targets {
			// The snapshots that follow take the place of the pushed edits.
			for _, e := range t.edits(func(e *edit) bool { return e.stage == model.StagePushed }) {
				m.end(e)
			}
			m.noteUnknownPast(t, 0)
		}
	}
}

// place is where one of an applier's commits is.
type place struct {
	revision model.Revision
	at       point
	onBranch bool
}

// offBranch reports whether the commit is not on the branch, so that nothing is known of it.
func (p place) offBranch() bool { return p.revision != "" && !p.onBranch }

// standing is how far an applier has followed the branch.
type standing struct {
	fetched, applied place
	// sure is false until a fetch has told what lies between applied and the tip.
	sure bool
	// recheck is set until a fetch has told whether it builds with what was pushed for another target.
	recheck bool
	// question is what the last fetch was asked, until that is answered or void.
	question *model.Revisions
	// askedFrom is what it was known to have applied then. It may have moved on since, which the answer does not show.
	askedFrom place

	// These are the newest heads that changed what it builds: any, one of ours, a foreign
	// one, one that the window does not have (a snapshot's or a sweep's), and one with
	// something that is not live or not adopted.
	changedAt, ownAt, foreignAt, snapshotAt, aheadAt point
	// redo is set if the commit that it has applied is not what is live.
	redo bool
	// undid is set if it may have undone an edit that Git has and no record follows. A catch-up is then a repair.
	undid bool
}

func (s *standing) unsure() { s.sure, s.question = false, nil }

func (a *applier) revisions() model.Revisions {
	return model.Revisions{Fetched: a.state.Fetched, Applied: a.state.Applied}
}

// placed reports whether its standing is that of its present state.
func (a *applier) placed() bool {
	return a.sure && !a.recheck && a.revisions() == model.Revisions{Fetched: a.fetched.revision, Applied: a.applied.revision}
}

// place follows an applier to heads of the line. Anything else takes a fetch.
func (m *Machine) place(a *applier) {
	if at, known := m.line.find(a.state.Fetched); known {
		a.fetched = place{a.state.Fetched, at, true}
	}
	if at, known := m.line.find(a.state.Applied); known && at >= a.applied.at {
		a.applied = place{a.state.Applied, at, true}
	}
}

// mustLocate reports whether only a fetch can tell where an applier stands, or whether a folder exists.
// What a fetch has left unanswered waits for the next regular one.
func (m *Machine) mustLocate() bool {
	return !m.stopping && slices.ContainsFunc(m.appliers, func(a *applier) bool {
		unseen := slices.ContainsFunc(a.targets, func(t *target) bool { return t.introduced && t.folder == folderUnknown && !t.folderAsked })
		asked := a.question != nil && *a.question == a.revisions()
		return unseen || a.followsBranch() && !a.placed() && !asked
	})
}

func (m *Machine) askLocations(fetch *model.Fetch) {
	for _, a := range m.appliers {
		for _, t := range a.targets {
			t.folderAsked = t.introduced
		}
		if a.question = nil; !a.followsBranch() {
			continue
		}
		if fetch.Locate == nil {
			fetch.Locate = map[object.Applier]model.Revisions{}
			for _, h := range m.line {
				fetch.Heads = append(fetch.Heads, h.revision)
			}
		}
		a.question, a.askedFrom = new(a.revisions()), a.applied
		fetch.Locate[a.id] = *a.question
	}
}

func (m *Machine) locate(in model.Fetched) {
	if in.Rewritten {
		m.forgetLine()
	}
	before := m.line.tip()
	m.extendLine(in.Head)
	for _, a := range m.appliers {
		if found, answered := in.Standings[a.id]; answered && a.question != nil {
			// An applier that was not sure may have missed the fetch that moved the branch.
			m.takeStanding(a, found, m.line.tip() != before || !a.sure)
		} else {
			a.sure = false // it may have missed a foreign commit
		}
		m.place(a)
	}
}

func (m *Machine) takeStanding(a *applier, found model.Standing, moved bool) {
	resolve := func(revision model.Revision, l model.Location, was place) place {
		at, known := m.line.find(revision)
		if !known {
			at, _ = m.line.find(l.After)
		}
		if revision == was.revision && l.OnBranch {
			at = max(at, was.at) // its head may have left the line
		}
		return place{revision, at, l.OnBranch}
	}
	tip := m.line.tip()
	a.fetched, a.applied = resolve(a.question.Fetched, found.Fetched, a.fetched), resolve(a.question.Applied, found.Applied, a.applied)
	foreign := slices.ContainsFunc(found.Touches, func(touch model.Touch) bool { return m.isForeign(a, touch) })
	ours := slices.ContainsFunc(found.Touches, func(touch model.Touch) bool { return m.isOurs(a, touch) })
	changed := foreign || ours
	if a.applied.at < a.askedFrom.at && a.applied.revision != a.askedFrom.revision && changed {
		a.aheadAt = tip // it went back, and undid whatever came since
		for _, t := range a.targets {
			m.noteUnexplained(t, m.counter)
		}
	}
	// update leaves alone a point that already says what was found.
	update := func(p *point, pending bool) {
		switch {
		case !pending:
			*p = min(*p, a.applied.at)
		case moved || *p <= a.applied.at:
			*p = tip
		}
	}
	update(&a.changedAt, changed)
	update(&a.foreignAt, foreign)
	if !a.applied.offBranch() && (!ours || a.ownAt <= a.applied.at) {
		update(&a.ownAt, ours)
	}
	a.changedAt = max(a.changedAt, a.foreignAt)
	// Nothing can need more than the last change.
	a.aheadAt, a.snapshotAt, a.asking.at = min(a.aheadAt, a.changedAt), min(a.snapshotAt, a.changedAt), min(a.asking.at, a.changedAt)
	a.sure, a.recheck, a.question = true, false, nil
	for _, t := range a.targets {
		if t.touchAll(); a.applied.offBranch() || a.fetched.offBranch() {
			m.noteUnknownPast(t, 0)
		}
	}
}

// isOurs reports whether files were mirrored for a target that an applier covers.
func (m *Machine) isOurs(a *applier, touch model.Touch) bool {
	t := m.target(touch.Target)
	return touch.Marked && t != nil && t.applier == a && t.barred == nil
}

// isForeign reports whether somebody else has changed what an applier builds. So has Backflow, where
// it wrote for another target or from another cluster, but only if the applier is known to build that.
func (m *Machine) isForeign(a *applier, touch model.Touch) bool {
	return !m.isOurs(a, touch) && (touch.Built || touch.MayBeBuilt && !touch.Marked)
}

// noteChange tells the appliers of a commit of ours that changed the target's folder. To an applier that does not cover
// the target it is foreign, and a manual one must not be synced across it.
func (m *Machine) noteChange(t *target, bySnapshot bool) {
	for _, a := range m.appliers {
		switch {
		case a == t.applier && t.barred == nil:
			if a.changedAt, a.ownAt = m.line.tip(), m.line.tip(); bySnapshot {
				a.snapshotAt = a.changedAt
			}
		case a == t.applier:
			a.unsure()
		case !a.state.Automated:
			a.recheck, a.question = true, nil
		}
	}
}

// noteAhead records that the folder renders something which the applier has yet to apply or adopt.
func (t *target) noteAhead() {
	if a := t.applier; a != nil && t.barred == nil {
		a.aheadAt = a.changedAt
		a.redo = a.redo || a.applied.at >= a.aheadAt && a.state.Drifted
	}
}
