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
	return t != nil && t.keepsLive() && t.changes[id] != nil
}

func (t *target) keepsLive() bool { return t.applier != nil && t.policy.KeepEdits && t.barred == nil }

// isKeepable reports whether the edit is a person's update that is on its way to the applier, and not past its time.
func (m *Machine) isKeepable(e *edit) bool {
	if e.proposed() {
		return e.op == model.Update && !e.lapsed
	}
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
	// A release has runs of its own, and nothing says of which commit. So a dry run of Argo CD may be a comparison, and is left to find the drift.
	byRelease := !ch.release.IsZero() && ch.release == a.id.Release(in.Write) && (!in.DryRun || a.state.Source != "")
	byApplier := a.id.Stamps(in.Write) && (!in.Impersonated || a.state.Run != "")
	if !t.asks() || !a.followsBranch() || a.state.RolledBack || in.Release.RolledBack || !byApplier && !byRelease {
		return
	}
	if a.sightings.wentBack {
		m.git.pollAt = m.now // the branch may have been reset, which ends the pushed edits
	}
	// Outside a sync, a dry run of Argo CD is a comparison, with a commit that it names only afterwards.
	commit, comparing := a.state.Applying, in.DryRun && a.state.Run == "" && a.state.Source == ""
	if a.state.Run == "" && !comparing {
		commit = cmp.Or(commit, a.state.Fetched)
	}
	isKept := func(e *edit) bool {
		if e.stage == model.StagePushed {
			return m.isKeepable(e) && (m.precedes(commit, e) || m.releaseLacks(commit, e))
		}
		return m.isKeepable(e) && (!comparing || e.proposal != nil || !m.git.mayBePushing(e))
	}
	// An edit that needs a review would not come back with a commit for a long time, so it is also put back where it was overwritten.
	isWanted := func(e *edit, f field) bool {
		return isKept(e) && (f.state == live || f.state == overwritten && e.unpushed() && m.settings.Proposing.Enabled())
	}
	var lost []object.Delta
	deltas := make([][]object.Delta, len(ch.edits))
	for i, e := range ch.edits {
		deltas[i] = e.leadingTo(isKept, isWanted)
		for _, f := range e.fields {
			if f.state == overwritten && isWanted(e, f) {
				lost = append(lost, f.Delta)
			}
		}
	}
	amended, kept := t.rules.Keep(a.id.Redo(in.Live, lost), in.Write, deltas)
	if len(kept) == 0 {
		// The write may be putting an edit back, or undoing one that is not kept.
		if eased := in.Live.Shed(in.Write, deltasOf(ch.edits, anyEdit)); eased != nil {
			m.emit(model.Kept{Write: eased})
		}
		return
	}
	// Together with the write's other changes, the edits may be invalid. An applier that forces
	// answers that by deleting the object. Any other fails, and is not made to fail a second time.
	if _, mixed := t.rules.Edit(in.Live, amended); mixed {
		failed := ch.mixedAt != 0 && ch.mixedAt <= a.sightings.failedAt && ch.edits[kept[0]].keptFrom == commit
		if byRelease {
			failed = a.releases[ch.release] != nil && a.releases[ch.release].hindrance.Phase == model.ApplyFailing
		}
		if failed || a.state.Forces && byApplier || in.Release.Forces || a.id.Recreates(in.Write) {
			return
		}
		if byApplier {
			ch.mixedAt = m.next()
		}
	}
	for _, i := range kept {
		ch.edits[i].keptFrom, ch.edits[i].hidden = commit, comparing || ch.edits[i].hidden
	}
	m.emit(model.Kept{Write: amended})
}

// amendedSince reports whether a write with other changes was amended after some moment, and has not been stored.
func (a *applier) amendedSince(moment uint64) bool {
	return slices.ContainsFunc(a.targets, func(t *target) bool {
		return len(t.edits(func(e *edit) bool { return e.change.mixedAt > moment })) > 0
	})
}

// precedes reports whether a commit of the applier is taken to be from before a pushed edit. If it is not, an earlier value in it is a revert.
//
// There is no time to ask the Git host. A commit that has not been placed yet counts as the head of the moment when
// the applier first named it. That is wrong only for a revert that overtakes the answer to the push: see [edit.keptAgainstRevert].
func (m *Machine) precedes(commit model.Revision, e *edit) bool {
	a := e.target().applier
	// Argo CD's status can fall back to an older commit for a moment. Flux's source does so only if the branch has.
	if a.sightings.wentBack && a.state.Source != "" {
		return false
	}
	if at, known := m.line.find(commit); known {
		return at < e.at
	}
	for _, p := range []place{a.applied, a.fetched} {
		if p.revision == commit && p.onBranch {
			return p.at < e.at
		}
	}
	at, named := a.sightings.named.find(commit)
	return named && at < e.at
}

// maxNamed is more than the commits that an applier can have fetched while it still applies an earlier one.
const maxNamed = 16

// sightings are what an applier's readings have shown over time.
type sightings struct {
	// named are the last commits that it has fetched or run, each at the moment when it first said so.
	named line
	// wentBack is set while the fetched commit is one that it had left behind.
	wentBack bool
	// failedAt is when it last reported a failure anew.
	failedAt uint64
}

func (s *sightings) note(was, is model.ApplierState, now uint64) {
	if was.Fetched != is.Fetched {
		position := func(commit model.Revision) int {
			return slices.IndexFunc(s.named, func(h head) bool { return h.revision == commit })
		}
		s.wentBack = position(is.Fetched) >= 0 && position(is.Fetched) < position(was.Fetched)
	}
	if is.Failure != "" && (is.Failure != was.Failure || was.Run != "" && is.Run == "") {
		s.failedAt = now
	}
	for _, commit := range []model.Revision{is.Applying, is.Fetched} {
		if _, known := s.named.find(commit); !known && commit != "" {
			s.named = append(s.named[max(0, len(s.named)+1-maxNamed):], head{commit, point(now)})
		}
	}
}

// reviewHidden has the applier compare again once an edit that was hidden from it is not going to reach it.
func (m *Machine) reviewHidden(e *edit) {
	if a := e.target().applier; e.hidden && a != nil && !m.isKeepable(e) {
		e.hidden, a.needsRefresh = false, a.needsRefresh || e.stage != model.StagePushed && e.applied == 0
	}
}

// leadingTo returns those of an update's deltas that are wanted, or that a later one has replaced which is.
func (e *edit) leadingTo(isKept func(*edit) bool, isWanted func(*edit, field) bool) (deltas []object.Delta) {
	if e.op != model.Update {
		return nil
	}
	for _, f := range e.fields {
		buildsOnIt := func(later *edit) bool {
			return slices.ContainsFunc(later.fields, func(own field) bool { return isWanted(later, own) && own.Touches(f.Delta) })
		}
		if isWanted(e, f) || f.state == replaced && (isKept(e) || e.setAside()) && slices.ContainsFunc(e.later(), buildsOnIt) {
			deltas = append(deltas, f.Delta)
		}
	}
	return deltas
}

// keptAgainstRevert reports whether the edit is live only because it was kept from a commit that has turned out to
// revert it. The applier takes that commit for applied, so it has to be asked again, as for a repair.
// A release that lags makes such writes under any commit: see [Machine.releaseHas].
func (e *edit) keptAgainstRevert() bool {
	return e.stage == model.StagePushed && e.applied != 0 && e.keptFrom != "" && e.change.release.IsZero() &&
		e.keptFrom == e.target().applier.applied.revision && e.isLive() && len(e.paths(overwritten)) == 0
}
