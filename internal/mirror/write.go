package mirror

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// writable is false for an edit from the journal until its object has been listed.
func (e *edit) writable() bool {
	if e.op == model.Create {
		return !e.restored || e.change.collection.objectType != nil
	}
	return e.deletes() || e.After != nil || e.change.live != nil
}

// write returns what the folder is given for an edit.
func (e *edit) write() model.Write {
	ch := e.change
	w := model.Write{Source: ch.collection.source()}
	switch {
	case e.op == model.Sweep:
		w.Sweep = []object.ID{e.ID}
	case e.op == model.Restate && e.ResourceVersion == ch.live.ResourceVersion:
		// A Secret from the journal is still as its edit left it.
		w.Edit = &object.Edit{ID: e.ID, After: ch.live, ResourceVersion: e.ResourceVersion, Author: e.Author, Trace: object.Trace{Entered: true}}
	case e.op == model.Restate:
		w.Restate, w.Spared = []*object.Object{ch.live}, map[object.ID]model.Spare{}
		if spare := ch.spare(func(other *edit) bool { return other.op != model.Restate }, ch.live, e.seq); len(spare.Fields) > 0 {
			w.Spared[e.ID] = spare
		}
	default:
		w.Edit = new(e.rebuilt())
	}
	w.Creates, w.Adopted = e.op == model.Update && e.revives(), e.op == model.Create && e.adopted()
	if e.byPerson() && !e.deletes() && !e.approved() && !e.setAside() {
		w.Replaced, w.Overwritten = e.notLive()
		w.Uncontested = e.op == model.Update && !e.contested && e.target().applier != nil
	}
	return w
}

// notLive returns the paths at which the cluster no longer has an update or a creation.
func (e *edit) notLive() (byPerson, otherwise []object.Path) {
	whole := []object.Path{nil}
	switch {
	case e.deletedSince():
		return whole, nil
	case e.op == model.Update:
		return e.paths(replaced), append(e.paths(overwritten), e.paths(unseen)...)
	// A creation also says which fields the object lacks, so its own fields do not tell whether it is live.
	case e.existence() == unseen, e.incomplete:
		return nil, whole
	case e.contested && (e.existence() != live || !e.leadsTo(e.change.live, (*edit).wanted)):
		return nil, whole
	}
	byPerson = e.paths(replaced)
	for _, d := range deltasOf(e.later(), (*edit).standsAsPersons) {
		byPerson = append(byPerson, d.Path)
	}
	return byPerson, nil
}

// revives reports whether the edit is of an object that has no document for a
// reason in its record. Who edits such an object wants it after all.
func (e *edit) revives() bool {
	for _, earlier := range slices.Backward(e.earlier()) {
		if earlier.op == model.Create && earlier.stage != stageEnded {
			return earlier.setAside()
		}
		if earlier.deletes() && earlier.wanted() {
			return true
		}
	}
	return false
}

// adopted reports whether the applier has written a new object since its creation. Some commit then had
// its document. If that is missing now, and not through the record's own deletion, somebody has removed it.
func (e *edit) adopted() bool {
	a, ch := e.target().applier, e.change
	if a == nil || ch.live == nil || e.approved() || slices.ContainsFunc(e.earlier(), (*edit).deletes) {
		return false
	}
	return a.id.Wrote(ch.live) && !a.id.Wrote(e.After)
}

// rebuilt returns the edit with a state before and after it, as the folder needs them. They leave
// out what was set aside earlier, or the edit would carry that into Git with a list or a new document.
func (e *edit) rebuilt() object.Edit {
	made := e.Edit
	if e.op == model.Create && e.restored {
		made.After = made.After.As(e.change.collection.objectType)
	}
	if e.op != model.Update {
		return made
	}
	made.Deltas = e.deltas()
	skipped := deltasOf(e.earlier(), (*edit).setAside)
	switch {
	case slices.ContainsFunc(e.earlier(), func(c *edit) bool { return c.op == model.Create && c.reason == model.ReasonRejected && c.setAside() }):
		// It makes the document, which must not have what a later edit has taken back.
		return made.Onto(e.change.live, skipped)
	case e.After != nil && len(skipped) == 0:
		return made
	case e.After != nil:
		return made.Onto(e.After, skipped)
	case !e.revives() && slices.ContainsFunc(e.earlier(), (*edit).onItsWay):
		return made.Onto(e.change.live, skipped)
	}
	// A missing document would be made from this state, which must then lack the later edits.
	return made.Onto(e.change.live.Before(deltasOf(e.later(), (*edit).unpushed)), skipped)
}

// deltasOf returns those of the updates that pass a test.
func deltasOf(edits []*edit, test func(*edit) bool) (deltas []object.Delta) {
	for _, e := range edits {
		if e.op == model.Update && test(e) {
			deltas = append(deltas, e.deltas()...)
		}
	}
	return deltas
}
