package mirror

import (
	"slices"
	"strings"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Every edit enters the hold, so that it cannot overtake an earlier one.
// With an open gate it leaves again in the same step.
func (m *Machine) onEdited(in Edited) {
	c := m.watched(in.Source)
	if c == nil {
		return
	}
	e := m.newEntry(c, in.Edit)
	c.seen = Position{Version: in.Edit.ResourceVersion, Lineage: in.Lineage}
	c.setHealth(nil, m.now) // a replay may be the first sign that a stream works again
	c.target.cursor.touch()
	if !m.judge(e) {
		return
	}
	if in.Edit.After != nil {
		c.sweep.forget(in.Edit.ID)
	} else {
		c.target.cursor.hurry()
	}
	c.target.bytes += e.size
	if m.alreadyOnBranch(e) {
		e.release()
	} else {
		c.target.hold = append(c.target.hold, e)
		m.offerToSaves(e)
	}
}

// judge decides on arrival whose change an entry is, and reports whether it may be a person's.
func (m *Machine) judge(e *entry) bool {
	t, id := e.target(), e.edit.ID
	if t.applier == nil {
		return true
	}
	e.collection.noteStray(e.edit)
	known, convicted := t.window.claims[id], t.window.convicted[id]
	delete(t.window.convicted, id)
	if known != nil {
		known.version = e.edit.ResourceVersion
	}
	switch writer := t.applier.writerOf(e.edit); {
	case e.deletion():
		return m.judgeDeletion(e, known, writer)
	case writer == object.ByApplier, writer == object.ByEither && t.applier.adopts(e.edit):
		m.withholdWrite(e, known, false)
		return false
	case writer == object.ByEither && known.mayBeLateApply(t.applier, e.edit),
		known.broughtBack(t.applier.id, e.edit) && mayBeAutomatic(e.edit):
		m.withholdWrite(e, known, true)
		return false
	}

	deleted := known.deleted() || known != nil && known.suspects > 0
	if known.deleted() {
		e.edit.Before = nil // who edits what the applier brought back wants it after all
	}
	e.intent = t.window.claim(e.collection, id).enter(e)
	if a := t.applier; e.intent.creates {
		stamped := a.id.Stamps(e.edit.After)
		e.intent.exposed = deleted || t.window.unlisted[id] || e.collection.mayPrecedePrune(id, m.now) ||
			e.replayed && t.cursor.prunable[id] || stamped && (convicted || a.state.Inventory[id] || a.state.PrunesStrays)
	}
	return true
}

// adopts reports whether a change put the applier's stamp on an object.
func (a *applier) adopts(edit object.Edit) bool {
	return edit.Before != nil && !a.id.Stamps(edit.Before) && a.id.Stamps(edit.After)
}

// broughtBack reports whether an edit is of what the applier made of a deleted object.
func (c *claim) broughtBack(a object.Applier, edit object.Edit) bool {
	return c != nil && (c.deleted() || c.suspects > 0) && edit.Before != nil && a.Wrote(edit.Before)
}

// mayBeAutomatic reports whether a controller may have made an edit, which then cancels no deletion.
func mayBeAutomatic(edit object.Edit) bool {
	switch {
	case strings.HasPrefix(edit.Manager, "kubectl"):
		return false
	case edit.Author.User != "":
		return edit.Author.IsSystem()
	default:
		return !slices.ContainsFunc(edit.Trace.Values, func(v object.Value) bool { return v.Path[0].Key != "metadata" })
	}
}

// mayBeLateApply is for a removal that names no writer. It is a person's unless
// it undoes an edit in the window and the applier has written since that edit:
// only then can a further write of the applier have left its time as it was.
func (c *claim) mayBeLateApply(a *applier, edit object.Edit) bool {
	if c == nil || c.deleted() {
		return c != nil // as a person's, it would bring back the document too
	}
	held, holds := edit.Before.Holds(), edit.After.Holds()
	return slices.ContainsFunc(c.intents, func(i *intent) bool {
		// An applier that has adopted the object, or put the value back, is past the edit,
		// unless somebody else's commit has a document of that name.
		behind := !i.creates || i.exposed || i.early || !i.landed && a.applied.at < a.foreignAt
		return behind && a.id.MayHaveWritten(edit.After, i.time) && slices.ContainsFunc(i.values, func(w wanted) bool {
			removed := slices.ContainsFunc(edit.Trace.Values, func(v object.Value) bool { return v.Path.String() == w.Path.String() })
			return (w.lost && removed || !w.restored && held(w.Value)) && !holds(w.Value)
		})
	})
}

func (m *Machine) withholdWrite(e *entry, known *claim, ambiguous bool) {
	c, t := e.collection, e.target()
	// No repair follows if it brings back an object whose deletion was dropped, so that is reported.
	ambiguous = ambiguous || known == nil && c.sweep.deleted[e.edit.ID] != nil
	if e.edit.Before == nil && c.mayPrecedePrune(e.edit.ID, m.now) && !t.applier.lists(e.edit.ID) {
		t.window.unlisted[e.edit.ID] = true
	}
	c.sweep.forget(e.edit.ID)
	m.outdateSecret(c, e.edit.ID)
	reason := SuspectApplied
	if known != nil && known.confront(e.edit) {
		reason, known.overwrittenAt, known.repaired = SuspectOverwrite, e.seq, false
	}
	if ambiguous {
		reason = SuspectAmbiguous
	}
	// The window does not have what a snapshot wrote, so this may have undone it.
	c.appliedAt = e.seq
	if a := t.applier; a.snapshotAt > a.applied.at {
		a.aheadAt = max(a.aheadAt, a.snapshotAt)
	}
	if c.diverged() && c.diverges(e.edit.ID) {
		m.remeasure(t)
	}
	m.withhold(t, e.edit.ID, reason)
}

func (m *Machine) withhold(t *target, id object.ID, reason Suspect) {
	if reason == SuspectAmbiguous || reason == SuspectCascade {
		t.doubts++
	}
	m.emit(Withheld{Target: t.id, Object: id, Reason: reason})
}
