package mirror

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// MayKeep reports whether a [model.Keep] of an object could have an effect, whatever a new reading of the applier says.
func (m *Machine) MayKeep(target model.TargetID, id object.ID) bool {
	t := m.target(target)
	return t != nil && t.policy.KeepEdits && t.changes[id] != nil && t.changes[id].has(m.isKeepable)
}

// isKeepable reports whether the edit is a person's update that is on its way to the applier, and not past its time.
func (m *Machine) isKeepable(e *edit) bool {
	onItsWay := e.onItsWay() && !e.shownAs().Waits() || e.stage == model.StagePushed && e.applied == 0
	return onItsWay && e.op == model.Update && m.now.Sub(e.arrived) < e.target().policy.PendingTimeout
}

// keep amends a write of the applier that would undo edits which its commit lacks.
func (m *Machine) keep(in model.Keep) {
	if !m.MayKeep(in.Target, in.Live.ID) {
		return
	}
	t := m.target(in.Target)
	a, ch := t.applier, t.changes[in.Live.ID]
	if !t.asks() || !a.followsBranch() || a.state.RolledBack || !a.id.Stamps(in.Write) || in.ByPerson && a.state.Run == "" {
		return
	}
	commit := a.commitOf(in)
	isKept := func(e *edit) bool { return m.isKeepable(e) && m.lacks(commit, e, in) }
	deltas := make([][]object.Delta, len(ch.edits))
	for i, e := range ch.edits {
		deltas[i] = e.leadingTo(isKept)
	}
	amended, kept := t.rules.Keep(in.Live, in.Write, deltas)
	if len(kept) == 0 {
		return
	}
	// With the commit's other changes the result may be invalid, and such an applier answers that by deleting the object.
	if a.state.Forces || a.id.Recreates(in.Write) {
		if _, changes := t.rules.Edit(in.Live, amended); changes {
			return
		}
	}
	for _, i := range kept {
		ch.edits[i].keptFrom = commit
	}
	m.emit(model.Kept{Write: amended})
}

// commitOf returns the commit that a write is from, or nothing if the applier does not tell.
func (a *applier) commitOf(in model.Keep) model.Revision {
	if a.state.Run != "" || in.DryRun {
		return a.state.Applying
	}
	return cmp.Or(a.state.Applying, a.state.Fetched)
}

// lacks reports whether the commit of a write is taken to be from before an edit. If it is not, the earlier value is Git's own: a revert.
//
// There is no time to ask the Git host. A commit that is not known yet counts as the head of the moment when the
// applier first named it. That is wrong only for a revert that overtakes the answer to the push: see [edit.outstays].
func (m *Machine) lacks(commit model.Revision, e *edit, in model.Keep) bool {
	a := e.target().applier
	if e.stage != model.StagePushed {
		// A dry run outside a run is a comparison with a commit that the applier names only afterwards.
		return commit != "" || a.state.Run != "" || !in.DryRun || !m.git.mayBePushing(e)
	}
	if at, known := m.line.find(commit); known {
		return at < e.at
	}
	at, named := a.named.find(commit)
	return named && at < e.at
}

// maxNamed is more than the commits that an applier can have fetched while it still applies an earlier one.
const maxNamed = 16

// noteNamed remembers when the applier first named the commits of its last reading.
func (m *Machine) noteNamed(a *applier) {
	for _, commit := range []model.Revision{a.state.Applying, a.state.Fetched} {
		if _, known := a.named.find(commit); !known && commit != "" {
			a.named = append(a.named[max(0, len(a.named)+1-maxNamed):], head{commit, point(m.counter)})
		}
	}
}

// leadingTo returns those of an update's deltas that are live and kept, or that a later one has replaced which is.
func (e *edit) leadingTo(isKept func(*edit) bool) (deltas []object.Delta) {
	if e.op != model.Update {
		return nil
	}
	for _, f := range e.fields {
		buildsOnIt := func(later *edit) bool {
			return isKept(later) && slices.ContainsFunc(later.fields, func(own field) bool { return own.state == live && own.Touches(f.Delta) })
		}
		if f.state == live && isKept(e) || f.state == replaced && (isKept(e) || e.setAside()) && slices.ContainsFunc(e.later(), buildsOnIt) {
			deltas = append(deltas, f.Delta)
		}
	}
	return deltas
}

// outstays reports whether the edit is live only because it was kept from a commit that has turned out to
// revert it. The applier takes that commit for applied, so it has to be asked again, as for a repair.
func (e *edit) outstays() bool {
	return e.stage == model.StagePushed && e.applied != 0 && e.keptFrom != "" &&
		e.keptFrom == e.target().applier.applied.revision && e.isLive() && len(e.paths(overwritten)) == 0
}
