package mirror

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	// A cursor is saved soon after a push, a drop or a deletion, and rarely when only
	// the position has moved.
	cursorSoon   = time.Second
	cursorRarely = time.Minute
)

type cursorState struct {
	// unclaimed are restored checkpoints of collections that the target does
	// not have yet, perhaps because their type cannot be looked up just now.
	unclaimed map[CollectionID]Checkpoint
	since     Revision
	// anchored is set if since is a commit of this branch. Without one, a start
	// has to read all of its history.
	anchored bool
	// recovering is set until a fetch has told what the commits after since cover.
	recovering bool
	// recovery is the fetch that asks.
	recovery Job
	covered  []Coverage
	// added documents were missing from an earlier commit, whose apply may have pruned their objects.
	added map[object.ID]bool
	// prunable is from the restored cursor.
	prunable map[object.ID]bool

	saved         map[CollectionID]Checkpoint
	savedAt       time.Time
	dirty, urgent bool
}

func restoreCursor(c Cursor) cursorState {
	s := cursorState{
		unclaimed: maps.Clone(c.Collections), saved: c.Collections, prunable: map[object.ID]bool{},
		since: c.Since, anchored: c.Since != "", recovering: len(c.Collections) > 0,
	}
	for _, id := range c.Prunable {
		s.prunable[id] = true
	}
	return s
}

func (s *cursorState) restoreInto(c *collection) {
	checkpoint, found := s.unclaimed[c.id]
	if !found {
		return
	}
	delete(s.unclaimed, c.id)
	c.seen, c.replaying, c.applierUID = checkpoint.Position, true, checkpoint.Applier
	for _, d := range checkpoint.Deletions {
		if !s.holds(c, d.Version) {
			c.remember(d, 0)
		}
	}
}

func (s *cursorState) touch() { s.dirty = true }
func (s *cursorState) hurry() { s.dirty, s.urgent = true, true }

// dueAt is zero when there is nothing to save.
func (s *cursorState) dueAt() time.Time {
	switch {
	case !s.dirty:
		return time.Time{}
	case s.urgent:
		return s.savedAt.Add(cursorSoon)
	default:
		return s.savedAt.Add(cursorRarely)
	}
}

// holds reports whether a commit since the cursor holds the edit at a version.
func (s *cursorState) holds(c *collection, version string) bool {
	return slices.ContainsFunc(s.covered, func(r Coverage) bool { return r.Source == c.source() && r.Includes(version) })
}

// passed reports whether a commit since the cursor holds a later edit.
func (s *cursorState) passed(c *collection, version string) bool {
	return slices.ContainsFunc(s.covered, func(r Coverage) bool {
		return r.Source == c.source() && notAfter(version, r.Last)
	})
}

// notAfter is false for versions that cannot be compared.
func notAfter(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order <= 0
}

func older(a, b string) bool { return a != b && notAfter(a, b) }

// alreadyOnBranch reports whether a replayed edit was dealt with before the
// restart. Edits land in order, so that is true of any that the branch has
// passed; a deletion that it passed without holding was dropped, and is
// remembered again.
func (m *Machine) alreadyOnBranch(e *entry) bool {
	c, version := e.collection, e.edit.ResourceVersion
	if !e.replayed || !c.target.cursor.passed(c, version) {
		return false
	}
	if e.deletion() && !c.target.cursor.holds(c, version) {
		e.rememberDeletion()
		e.intent.forfeit()
	} else {
		m.enterPushed(e)
	}
	return true
}

// mayRecover makes a target that was removed and set again push its earlier
// edits first, since its replay repeats them. It also waits for the applier's
// first reading, since the folder is built in that one's context.
func (m *Machine) mayRecover(t *target) bool {
	return t.cursor.recovering && !t.awaitsApplier() && !m.hasUnpushed(t)
}

// takeRecovery takes in what the branch covers, and lets go of what was replayed
// before that was known.
func (m *Machine) takeRecovery(t *target, in Fetched) {
	t.cursor.recovering, t.cursor.added = false, map[object.ID]bool{}
	for _, document := range in.Added[t.id] {
		for _, id := range spellings(document) {
			t.cursor.added[id] = t.applier != nil // without one, no deletion is a prune
		}
	}
	t.cursor.covered = slices.DeleteFunc(slices.Clone(in.Covered), func(r Coverage) bool { return r.Target != t.id })
	for _, c := range t.collections {
		maps.DeleteFunc(c.sweep.deleted, func(id object.ID, d *remembered) bool {
			return t.cursor.holds(c, d.version) && c.sweep.refused[id] == nil
		})
		for _, id := range sortedIDs(c.sweep.deleted) {
			if t.cursor.added[id] { // the document may be newer than the deletion
				c.sweep.forget(id)
				m.withhold(t, id, SuspectAmbiguous)
			}
		}
	}
	t.hold = releaseIf(t.hold, m.alreadyOnBranch)
}

func (m *Machine) onProgressed(in Progressed) {
	if c := m.watched(in.Source); c != nil && c.seen != in.Position {
		c.seen = in.Position
		c.target.cursor.touch()
	}
}

func (m *Machine) saveCursor(t *target) {
	s := &t.cursor
	if t.removed || !s.dirty || s.dueAt().After(m.now) && !m.Drained() {
		return
	}
	s.dirty, s.urgent = false, false
	checkpoints := m.checkpoints(t)
	// Until every replay has ended, the commits since the old cursor still matter.
	advances := m.git.head != "" && !s.recovering && !t.has(func(c *collection) bool { return c.replaying })
	if maps.EqualFunc(checkpoints, s.saved, equal) && (s.anchored || !advances) {
		return
	}
	prunable := t.window.prunable()
	if advances {
		s.since, s.anchored = m.git.head, true
	} else {
		maps.Copy(prunable, s.prunable)
	}
	s.saved, s.savedAt = checkpoints, m.now
	m.emit(SaveCursor{Target: t.id, Cursor: Cursor{Since: s.since, Collections: checkpoints, Prunable: sortedIDs(prunable)}})
}

func (m *Machine) checkpoints(t *target) map[CollectionID]Checkpoint {
	checkpoints := map[CollectionID]Checkpoint{}
	maps.Copy(checkpoints, t.cursor.unclaimed)
	retained := m.retained(t)
	for _, c := range slices.AppendSeq(slices.Clone(t.collections), maps.Values(t.departed)) {
		if checkpoint := c.checkpoint(retained); checkpoint.Version != "" {
			checkpoints[c.id] = checkpoint
		}
	}
	return checkpoints
}

// checkpoint names the retained deletions as well as the remembered ones. A
// replay would find them, but an outage can outlast the server's history.
func (c *collection) checkpoint(retained []*entry) Checkpoint {
	checkpoint := Checkpoint{Position: c.seen, Applier: c.applierUID}
	versions := map[object.ID]string{}
	for id, d := range c.sweep.deleted {
		versions[id] = d.version
	}
	own := slices.DeleteFunc(slices.Clone(retained), func(e *entry) bool { return e.collection != c })
	if len(own) > 0 {
		checkpoint.Position = own[0].previous
	}
	for id, e := range lastEdits(own) {
		if e.deletion() && versions[id] == "" {
			versions[id] = e.edit.ResourceVersion
		}
	}
	for _, id := range sortedIDs(versions) {
		checkpoint.Deletions = append(checkpoint.Deletions, Deletion{Object: id, Version: versions[id]})
	}
	return checkpoint
}

func equal(c, other Checkpoint) bool {
	return c.Position == other.Position && c.Applier == other.Applier && slices.Equal(c.Deletions, other.Deletions)
}

// enterPushed puts a replayed edit in the window although the branch has it: it
// may not be applied yet, and what the branch has now may be somebody else's.
func (m *Machine) enterPushed(e *entry) {
	if e.suspected() {
		m.acquit(e)
	}
	if i := e.intent; i != nil {
		i.contested, i.early = true, false // its own commit explains what the applier wrote
	}
}
