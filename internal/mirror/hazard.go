package mirror

import (
	"maps"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// A stream trails the cluster by an unknown time. So that the applier has
// reported a commit does not mean that its writes from the commits before have
// all been delivered. The machine therefore asks the server for the collection's
// resourceVersion after the report, and takes only what has a later version to
// be safe from them.

// milestone is a head of the branch, followed until a stream has passed its apply.
type milestone struct {
	at point
	// applied is when a reading first showed the applier to have it, and zero until one has.
	applied uint64
}

// newMilestone stands for the tip. It is placed when the applier's standing is next known.
func newMilestone() *milestone { return &milestone{at: ^point(0)} }

func (ms *milestone) follow(a *applier) {
	if !a.sure {
		return
	}
	switch ms.at = min(ms.at, a.changedAt); {
	case !a.applied.onBranch || a.fetched.offBranch() || ms.at > a.applied.at:
		ms.applied = 0
	case ms.applied == 0:
		ms.applied = a.readAt
	}
}

// aheadOf reports whether the stream may yet deliver a write from before the apply. It takes a nil milestone.
func (ms *milestone) aheadOf(c *collection) bool { return ms != nil && !ms.passedBy(c) }

func (ms *milestone) passedBy(c *collection) bool {
	return ms.applied != 0 && ms.applied < c.marks.passed
}

// maxMarks bounds those that a stream has yet to pass.
const maxMarks = 16

// marks are the resourceVersions that were read for one collection.
type marks struct {
	request
	ahead []mark
	// wanted is when the latest apply was found that calls for a mark. read and
	// passed are when the latest was asked for that has an answer, and that the stream has passed.
	wanted, read, passed uint64
	// opened is when the stream was opened. Its first list serves as a mark.
	opened uint64
}

type mark struct {
	version string
	asked   uint64
}

func (m *Machine) readVersions(t *target) {
	for _, c := range t.collections {
		if s := &c.marks; c.watching && !m.stopping && s.wanted != 0 && s.wanted >= s.read && s.idle(m.now) {
			s.id = m.next()
			m.emit(model.ReadVersion{Source: c.source(), Generation: model.Generation(s.id)})
		}
	}
}

func (m *Machine) versionRead(in model.VersionRead) {
	c := m.watched(in.Source)
	if c == nil || !c.marks.answered(uint64(in.Generation), in.Err, m.now) || in.Err != nil {
		return
	}
	s := &c.marks
	s.read = uint64(in.Generation)
	s.ahead = append(s.ahead[:min(len(s.ahead), maxMarks-1)], mark{in.Version, s.read})
}

func (c *collection) passMarks(version string, precedes func(mark, version string) bool) {
	// A snapshot that has yet to be written is as old as its list.
	for s := &c.marks; c.snapshot == nil && len(s.ahead) > 0 && precedes(s.ahead[0].version, version); s.ahead = s.ahead[1:] {
		s.passed = max(s.passed, s.ahead[0].asked)
		c.target.touchAll()
	}
}

// hazards are the commits, other than those of recorded edits, whose apply may be taken for a person's write.
type hazards struct {
	// removals took out a document. They go by kind and name, since a document does not say
	// whether its kind has a namespace. The zero ID stands for any document.
	removals map[object.ID]*milestone
	// unexplained may have changed any field: it is a foreign commit, or a snapshot's.
	unexplained *milestone
}

func removalKey(id object.ID) object.ID {
	id.Namespace = ""
	return id
}

// mayPrune reports whether a deletion that the stream delivers now may be the apply of a removal.
func (t *target) mayPrune(c *collection, id object.ID) bool {
	return t.removals[removalKey(id)].aheadOf(c)
}

func (t *target) mayPruneAny(c *collection) bool { return t.mayPrune(c, object.ID{}) }

// noteRemovals puts in doubt the nameless deletions of those objects that arrived after a moment.
func (m *Machine) noteRemovals(t *target, ids []object.ID, after uint64) {
	if t.applier == nil || len(ids) == 0 {
		return
	}
	if len(t.removals)+len(ids) > maxChanges {
		clear(t.removals)
		ids = []object.ID{{}}
	}
	removed := map[object.ID]bool{}
	for _, id := range ids {
		t.removals[removalKey(id)], removed[removalKey(id)] = newMilestone(), true
	}
	for _, e := range t.edits(func(e *edit) bool {
		return e.deletes() && e.seq > after && e.mayBeDoubted() && (removed[removalKey(e.ID)] || removed[object.ID{}])
	}) {
		switch e.change.touch(); {
		case removed[removalKey(e.ID)], e.stage != model.StageHeld && e.stage != model.StageStored:
			m.doubt(e)
		case e.inquiry == nil:
			e.overwriteEarlier()
			e.inquiry = &inquiry{reading: true, suspect: true}
		default:
			e.inquiry.reading, e.inquiry.suspect = true, true
		}
	}
}

// noteUnexplained puts in doubt the other nameless writes that arrived after a moment, and left no trace.
func (m *Machine) noteUnexplained(t *target, after uint64) {
	if t.applier != nil {
		t.unexplained = newMilestone()
	}
	for _, e := range t.edits((*edit).unpushed) {
		if e.contest(); t.applier != nil && !e.deletes() && e.seq > after && e.mayBeDoubted() {
			m.doubt(e)
		}
	}
}

// mayBeDoubted reports whether an edit counts as a person's only because no apply was known that could explain it.
func (e *edit) mayBeDoubted() bool {
	return e.actor == model.Unknown && e.unpushed() && !e.proposed() && e.stage != model.StageDiscarded && e.reason != model.ReasonUnknownActor
}

// noteUnknownPast assumes that the applier may have changed or pruned anything, since it is not known which commits it
// has applied.
func (m *Machine) noteUnknownPast(t *target, after uint64) {
	m.noteRemovals(t, []object.ID{{}}, after)
	m.noteUnexplained(t, after)
}

func (m *Machine) reviewHazards(t *target) {
	if t.unexplained == nil && len(t.removals) == 0 || t.applierUID() == "" {
		return
	}
	over := func(ms *milestone) bool {
		ms.follow(t.applier)
		for _, c := range t.collections {
			c.marks.wanted = max(c.marks.wanted, ms.applied)
		}
		return ms.applied != 0 && !t.has(ms.aheadOf)
	}
	// It is not known what a run applies that is under way, or has failed. An unknown past
	// ends only at rest, on a commit that has been found on the branch.
	rests := t.applier.state.Run == "" && t.applier.state.Failure == "" && t.applier.placed()
	maps.DeleteFunc(t.removals, func(id object.ID, ms *milestone) bool {
		return (id != object.ID{} || ms.applied != 0 || rests) && over(ms)
	})
	pastUnknown := t.removals[object.ID{}] != nil
	if t.unexplained != nil && (!pastUnknown || t.unexplained.applied != 0 || rests) && over(t.unexplained) {
		t.unexplained = nil
	}
}
