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
		w.Agreement, w.Unproven, w.Approved = ch.collection.agreed(), model.Unproven{e.ID: ch.collection.unproven[e.ID]}, e.approved()
		if spare := ch.spare(func(other *edit) bool { return other.op != model.Restate }, ch.live, e.seq); len(spare.Fields) > 0 {
			w.Spared[e.ID] = spare
		}
	default:
		w.Edit = new(e.rebuilt())
	}
	w.Cleared = e.approved() && e.reason == model.ReasonPossibleSecret
	if w.IfMissing = e.ifMissing(); !e.byPerson() || e.setAside() && !e.deletes() {
		return w
	}
	w.Uncontested = e.isUncontested()
	switch w.Approved = e.approved(); {
	case w.Approved:
		// A later edit of the same approval must still find what it was approved to replace.
		w.Theirs = e.theirs
		for _, d := range deltasOf(e.later(), (*edit).approved) {
			w.Replaced = append(w.Replaced, d.Path)
		}
	case !e.deletes():
		w.Replaced, w.Overwritten = e.notLive()
	}
	return w
}

// isUncontested reports whether the object had all of other people's commits when the edit was made.
func (e *edit) isUncontested() bool {
	if e.deletes() {
		return !e.contested && e.change.collection.agreement == model.Agreed && !slices.ContainsFunc(e.earlier(), (*edit).disputed)
	}
	return !e.contested && e.op == model.Update && e.target().applier != nil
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
	case (e.contested || e.mayMeetReviewer()) && (e.existence() != live || !e.leadsTo(e.change.live, (*edit).wanted)):
		return nil, whole
	}
	byPerson = e.paths(replaced)
	for _, d := range deltasOf(e.later(), (*edit).standsAsPersons) {
		byPerson = append(byPerson, d.Path)
	}
	for _, d := range deltasOf(e.later(), (*edit).byController) {
		otherwise = append(otherwise, d.Path)
	}
	return byPerson, otherwise
}

// ifMissing goes by the reason that the record has for a missing document. Who edits an object
// whose creation waits, or whose deletion is wanted, wants it after all.
func (e *edit) ifMissing() model.IfMissing {
	if e.op == model.Create && e.adopted() {
		return model.MissingWasRemoved
	}
	if e.remade {
		return model.MissingIsMade
	}
	for _, earlier := range slices.Backward(e.earlier()) {
		switch created := earlier.op == model.Create && earlier.stage != stageEnded || earlier.keepsObjectOut(); {
		case e.op != model.Update, created && !earlier.setAside(), earlier.op == model.Create && earlier.isRefused() && earlier.adopted():
			return model.MissingAsUsual
		case earlier.keepsObjectOut() && !e.approved():
			return model.MissingWasDiscarded
		case created, earlier.deletes() && earlier.wanted():
			return model.MissingIsMade
		}
	}
	return model.MissingAsUsual
}

// wouldCarry reports whether to write an update is to write a value of an earlier edit that was set aside.
func (e *edit) wouldCarry(earlier *edit) bool {
	replaces := func(f field) bool {
		return slices.ContainsFunc(e.fields, func(own field) bool { return own.Replaces(f.Delta) })
	}
	retried := earlier.stage == model.StageWaiting && !earlier.reason.NeedsApproval() || earlier.reason == model.ReasonPossibleSecret
	switch {
	case e.op != model.Update || !earlier.setAside():
		return false
	case earlier.op != model.Update:
		return e.ID.IsSecret() && earlier.op == model.Restate && !retried // a Secret is written whole, and these values are not known
	case retried && slices.ContainsFunc(earlier.fields, replaces):
		return false // it corrects what was rejected, refused or taken for a credential
	}
	// It is in a list item or a structure that came with the earlier edit.
	return slices.ContainsFunc(earlier.fields, func(f field) bool {
		touches := func(own field) bool { return own.Touches(f.Delta) }
		return f.To != nil && (f.state == live || f.replacedBy != 0) && slices.ContainsFunc(e.fields, touches) && !replaces(f)
	})
}

// keepsObjectOut reports whether a person has discarded the whole object, and has not taken that back.
func (e *edit) keepsObjectOut() bool {
	return (e.op == model.Create || e.op == model.Restate) && e.stage == model.StageDiscarded || e.op == model.Restate && e.waitsAs(model.ReasonConflict)
}

// revives reports whether the edit is an update that may come to make its object's document.
func (e *edit) revives() bool { return e.op == model.Update && e.ifMissing() != model.MissingAsUsual }

// adopted reports whether the applier has written a new object since its creation. Some commit then had
// its document. If that is missing now, and not through the record's own deletion, somebody has removed it.
func (e *edit) adopted() bool {
	a, ch := e.target().applier, e.change
	if a == nil || ch.live == nil || e.approved() && e.theirs == "" || slices.ContainsFunc(e.earlier(), (*edit).deletes) {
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
	if e.op == model.Create && e.remade {
		made.Before = made.After
	}
	if e.deletes() && e.Before != nil {
		if skipped := deltasOf(e.earlier(), func(earlier *edit) bool { return earlier.setAside() && !earlier.disputed() }); len(skipped) > 0 {
			made.Before = e.Before.Before(skipped)
		}
	}
	if e.op != model.Update {
		return made
	}
	made.Deltas = e.deltas()
	skipped := deltasOf(e.earlier(), (*edit).setAside)
	elsewhere := func(earlier *edit) bool { return earlier.waitsAs(model.ReasonApplierMismatch) }
	if slices.ContainsFunc(e.earlier(), (*edit).keepsObjectOut) {
		skipped = nil // an approval is then for the object as it is, and not for older values
	} else if slices.ContainsFunc(e.earlier(), func(c *edit) bool { return c.op == model.Create && elsewhere(c) }) {
		// The first values waited for the same reason as those that replaced them, and are no safer to write.
		skipped = deltasOf(e.earlier(), func(earlier *edit) bool { return earlier.setAside() && !elsewhere(earlier) })
	}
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
	// A missing document would be made from this state, which must then lack the later edits. What a snapshot found is no later write.
	undone := func(later *edit) bool { return later.unpushed() && (later.setAside() || !later.wasListed()) }
	return made.Onto(e.change.live.Before(deltasOf(e.later(), undone)), skipped)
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
