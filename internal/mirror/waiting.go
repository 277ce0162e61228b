package mirror

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// wait sets an edit aside until a person decides, or its cause is gone.
func (m *Machine) wait(e *edit, reason model.Reason, problem model.Problem) {
	t := e.target()
	if e.deletes() && slices.ContainsFunc(e.later(), func(later *edit) bool { return later.wanted() && !later.deletes() }) {
		m.end(e) // a person wants the object after all
		return
	}
	e.reason, e.problem = reason, problem
	for _, earlier := range e.earlier() {
		switch {
		case e.deletes() && earlier.deletes() && earlier.stage == model.StageWaiting && (earlier.reason == reason || !e.doubted()):
			m.end(earlier)
		case reason == model.ReasonPossibleSecret && earlier.waitsAs(reason):
			// An approval must not publish one that was only typed on the way.
			m.yieldFields(earlier, e, object.Delta.Replaces)
		}
	}
	if !e.ID.IsSecret() {
		e.dropStates()
	}
	m.moveTo(e, model.StageWaiting)
	if !e.doubted() && reason != model.ReasonConflict && (!e.deletes() || !reason.NeedsApproval()) {
		m.tell(e)
		return
	}
	// Git is asked first: it may have the edit already, and the ID depends on what it has.
	t.checks[e] = true
	// What somebody has replaced in a gap is not for the edit to keep from a snapshot.
	overtaken := func(f field) bool { return f.state == replaced && f.replacedBy == 0 }
	if e.op == model.Update && slices.ContainsFunc(e.fields, overtaken) {
		m.forgetFields(e, overtaken)
	}
}

// refuse has an edit wait that the folder has not taken.
func (m *Machine) refuse(e *edit, problem model.Problem) {
	if problem.Lacks == model.LacksHome {
		m.wait(e, model.ReasonNoHome, problem)
	} else {
		m.wait(e, model.ReasonRefused, problem)
	}
}

func (e *edit) isRefused() bool { return e.stage == model.StageWaiting && e.reason.IsRefusal() }

// conflict has an edit wait that may take back something other than a change of its fields in Git.
func (m *Machine) conflict(e *edit, cause string) {
	m.wait(e, model.ReasonConflict, model.Problem{Object: e.ID, Reason: cause})
}

// tell reports a wait, once.
func (m *Machine) tell(e *edit) {
	t := e.target()
	if e.told == e.reason {
		return
	}
	e.told = e.reason
	e.change.touch()
	m.hurryJournal(t)
	switch e.reason {
	case model.ReasonRefused:
		m.count(t, []*edit{e}, model.DropRefused, new(e.problem))
	case model.ReasonUnknownActor, model.ReasonApplierMismatch:
		if e.deletes() && t.applierUID() == "" {
			m.emit(model.Withheld{Target: t.id, Object: e.ID, Reason: model.SuspectCascade})
		} else if e.reason == model.ReasonUnknownActor {
			m.emit(model.Withheld{Target: t.id, Object: e.ID, Reason: model.SuspectAmbiguous})
		}
	}
	if e.reason != model.ReasonUnknownWriter {
		m.emit(model.Waiting{Target: t.id, Change: describe(e.change.sharing(e.reason)), Object: e.change.live})
	} else if !t.told[e.Author.User] {
		if len(t.told) == maxStrangers {
			clear(t.told)
		}
		t.told[e.Author.User] = true
		own := t.edits(func(other *edit) bool { return other.waitsAs(e.reason) && other.Author.User == e.Author.User })
		m.emit(model.Waiting{Target: t.id, Change: describe(byWriter([][]*edit{own})[0])})
	}
}

// resume puts a waiting edit on its way again. An object that is thought to be gone is first read.
func (m *Machine) resume(e *edit) {
	switch j := &e.target().journal; {
	case e.deletes() && e.isLive():
		m.moveTo(e, model.StageUnconfirmed)
	case !e.writable():
		m.moveTo(e, model.StageStored)
		j.stored = append(j.stored, e)
	default:
		m.hold(e)
	}
}

// reconsider looks again at an edit that was set aside, after something has changed in Git. A refused one is tried
// again. Of any other, Git is asked whether it has it now.
func (m *Machine) reconsider(e *edit) {
	switch gone := e.op == model.Create && e.existence() != live; {
	case !e.setAside():
	case e.isRefused() && e.op == model.Create && e.incomplete && len(e.paths(overwritten)) == 0:
		m.end(e) // the object has changed unseen, and a snapshot writes what it is now
	case e.isRefused() && e.op == model.Restate && e.wasListed() && m.settings.Proposing.Enabled():
		e.change.collection.owe() // a snapshot proposes it field by field, and a review can then turn down no more than those
	case e.isRefused() && !gone && e.writable():
		m.resume(e)
	default:
		e.target().checks[e] = true
	}
}

func (m *Machine) retryRefused(t *target, test func(*edit) bool) {
	for _, e := range t.edits(func(e *edit) bool { return e.isRefused() && test(e) }) {
		m.reconsider(e)
	}
}

// dueChecks returns the edits that were set aside or overtaken, and are now to be looked for in Git. Nothing is
// asked while the answer could still change: by a replay, a snapshot, another edit of the object, or a lost push.
func (m *Machine) dueChecks(t *target) (due []*edit) {
	if len(t.checks) == 0 || t.removed || t.recovery.pending || t.awaitsApplier() || t.stalled() ||
		slices.ContainsFunc(m.git.lost, func(p *lostPush) bool { return p.involves(t) }) {
		return nil
	}
	for e := range t.checks {
		if !e.setAside() && e.overtaken == 0 {
			delete(t.checks, e)
		} else if c := e.change.collection; e.writable() && !e.change.has((*edit).onItsWay) && c.snapshot == nil && (!c.replaying || !c.watching) {
			due = append(due, e)
		}
	}
	slices.SortFunc(due, bySeq)
	return due
}

func (m *Machine) checksAnswered(f *flight) {
	for i, found := range f.result.Findings {
		// A controller's further write may have joined the edit since the question, which is then asked again.
		if e := f.checks[i]; !found.InGit || e.seq < uint64(f.job) {
			m.checkAnswered(e, found)
		}
	}
}

func (m *Machine) checkAnswered(e *edit, found model.Finding) {
	t := e.target()
	found.InGit = found.InGit && !slices.ContainsFunc(e.earlier(), e.takesBackProposed) && (e.stage != model.StageWaiting || t.leftIn(e.ID) == nil)
	switch delete(t.checks, e); {
	case e.overtaken != 0:
		e.revertChecked(found)
	case !e.setAside():
	case e.isMergedDocument(found):
		m.end(e)
	case found.InGit && (slices.ContainsFunc(e.earlier(), e.replacesPushed) || e.deletes() && e.reason == model.ReasonInReview):
		if e.creates() {
			e.noteReplacement()
		}
		m.settle(e, true) // it has taken that one's place, and so must be followed to the cluster
	case found.InGit && !e.cancelsAnother():
		// Git is not asked about a field that a controller has taken back to its first value.
		if e.spared = false; slices.ContainsFunc(e.fields, field.wentBack) {
			e.change.collection.owe()
		}
		for _, earlier := range e.earlier() {
			if e.deletes() && earlier.stage == model.StagePushed && !earlier.deletes() {
				earlier.cancelRepair() // its document is gone
			}
			yields := earlier.op == model.Update || earlier.op == model.Create && (earlier.left != "" || earlier.creates() && e.op == model.Update) // a merge may have had both
			if e.actor == model.Person && (e.op == model.Update || e.creates() && !e.wasListed()) && yields && earlier.unpushed() && earlier.stage != model.StageDiscarded {
				m.yield(earlier, e)
			}
		}
		if e.told == "" && e.stage == model.StageWaiting && e.doubted() && !e.byController() {
			m.emit(model.Withheld{Target: t.id, Object: e.ID, Reason: model.SuspectApplied})
		}
		e.checkForStray()
		m.end(e)
	case found.Removed != nil && e.waitsAs(model.ReasonConflict) && e.left == "": // one that a review may have turned down is not retried
		m.wait(e, model.ReasonRefused, *found.Removed) // an approval could not help
	case found.Missing && e.waitsAs(model.ReasonConflict) && e.problem.Reason == madeAnewCause && e.told == "" && len(e.later()) == 0:
		e.reason, e.problem = "", model.Problem{} // there is nothing to replace
		m.resume(e)
	case found.Unapplied && e.waitsAs(model.ReasonRemoval) && e.told == "":
		m.conflict(e, unappliedCause)
	case e.stage == model.StageWaiting:
		if e.reason.NeedsApproval() {
			e.setTheirs(found.Theirs)
		}
		m.tell(e)
	}
}

// takesBackProposed reports whether the merge of an earlier edit would undo this one, even if Git is as this one left it.
func (e *edit) takesBackProposed(earlier *edit) bool {
	touches := func(f field) bool { return e.op != model.Update || slices.ContainsFunc(e.deltas(), f.Touches) }
	return earlier.proposed() && (!e.deletes() || !earlier.deletes()) && slices.ContainsFunc(earlier.fields, touches)
}

func (e *edit) replacesPushed(earlier *edit) bool {
	return earlier.stage == model.StagePushed && (earlier.isBuiltOn(e) || (e.creates() || e.deletes() && earlier.deletes()) && e.standsAsPersons())
}

// cancelsAnother reports whether Git is as the edit left it only because an earlier one is not pushed: a creation
// before a deletion, or a deletion before an update. The edit must stay, or that one would undo it unnoticed.
func (e *edit) cancelsAnother() bool {
	return slices.ContainsFunc(e.earlier(), func(earlier *edit) bool {
		if e.deletes() {
			return earlier.stage == model.StageWaiting && (earlier.op == model.Create || earlier.revives())
		}
		return e.byController() && earlier.stage == model.StageWaiting || e.doubted() && earlier.op == model.Delete && earlier.unpushed() && earlier.standsAsPersons()
	})
}

// yield takes out of an edit what a later one has settled, so that it cannot take Git back.
func (m *Machine) yield(e, later *edit) {
	switch {
	case later.op == model.Restate, later.op == model.Create && later.remade:
	case later.op != model.Update || e.deletes() || e.op == model.Restate && e.stage == model.StageDiscarded:
		m.end(e)
		return
	case m.yieldFields(e, later, object.Delta.Touches) && e.waitsAs(model.ReasonRejected):
		m.resume(e) // what the host objected to may be among them
	case e.op == model.Update && e.waitsAs(model.ReasonPossibleSecret) && later.revives() && len(e.paths(unseen)) == 0:
		// The credential may have been in the document that it would have made, so it is tried again, unapproved. That
		// document is of a later state, and so may have a newer value wherever the stream has missed a write.
		e.reason = ""
		m.resume(e)
	}
	m.reconsider(e)
}

// yieldFields gives a creation a later edit's values. From an update it takes the fields
// to which one of those stands in some relation, and reports whether there were any.
func (m *Machine) yieldFields(e, later *edit, related func(own, earlier object.Delta) bool) bool {
	yields := func(f field) bool {
		return len(f.Path) > 0 && slices.ContainsFunc(later.fields, func(own field) bool { return related(own.Delta, f.Delta) })
	}
	switch {
	case e.op == model.Create && later.op == model.Update:
		e.change.touch()
		e.After = e.After.With(later.deltas())
		e.fields = slices.DeleteFunc(e.fields, yields)
	case e.op == model.Create && later.op == model.Create:
		m.end(e)
	case e.op == model.Update && slices.ContainsFunc(e.fields, yields):
		m.forgetFields(e, yields)
		return true
	}
	return false
}

func (m *Machine) forgetFields(e *edit, test func(field) bool) {
	e.dropStates()
	if e.change.touch(); e.sent {
		e.proposal.takeOut(e.ID)
	}
	if e.incomplete {
		e.change.collection.owe() // the snapshot for those fields must not wait for the rest of the edit
	}
	if e.fields = slices.DeleteFunc(e.fields, test); len(e.fields) == 0 {
		m.end(e)
	} else if m.lingers(e) {
		m.hurryJournal(e.target())
	}
}

// mayExpire reports whether the pending timeout applies: to a waiting edit that is no longer live, and to an unconfirmed
// deletion whose collection has left the spec.
func (e *edit) mayExpire() bool {
	c := e.change.collection // a snapshot that is under way may have what is no longer live
	return e.stage == model.StageWaiting && e.told != "" && !e.isLive() && c.snapshot == nil || e.stage == model.StageUnconfirmed && c.departed()
}

func (e *edit) expiresAt() time.Time {
	if e.waitsAs(model.ReasonRemoval) {
		return e.arrived.Add(min(removalPatience, e.target().policy.PendingTimeout))
	}
	return e.arrived.Add(e.target().policy.PendingTimeout)
}

func (m *Machine) expire(t *target) {
	if t.expiry.IsZero() || t.expiry.After(m.now) {
		return
	}
	t.expiry = time.Time{}
	t.touchAll()
	expired := t.edits(func(e *edit) bool { return e.mayExpire() && !e.expiresAt().After(m.now) })
	// That the object came back is what most such deletions are for, so nothing is lost.
	m.count(t, slices.DeleteFunc(slices.Clone(expired), func(e *edit) bool { return e.waitsAs(model.ReasonRemoval) }), model.DropExpired, nil)
	for _, e := range expired {
		m.end(e)
	}
}
