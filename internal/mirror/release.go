package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// An edit of a release's object takes two steps to the cluster. The applier hands it over, as the
// release's values, and the release then takes those up. No status says which commit they are
// from, so the edit is applied once the release has answered a request from after the handover.

// release runs one request at a time to a HelmRelease or a child Application. One that is stuck holds up no other.
type release struct {
	request
	// question, edits and changes are those of the request under way, or of the last. Only a rewrite has changes.
	question question
	edits    []*edit
	changes  []*change
	// tries counts the requests with that question.
	tries     int
	hindrance model.Hindrance
}

// question is what a wait depends on. Another one may have another answer.
type question struct {
	// handed is when the last of the edits was handed over, and applied what the applier has.
	handed  uint64
	applied model.Revision
	asks    bool
}

// handover is what an edit has because its object is a release's.
type handover struct {
	// handed is when a reading first showed the applier to have the edit.
	handed uint64
	// overtaken is the last commit of somebody else's to the folder since the push, unless Git is known to have the
	// edit all the same. reverted is set once it is known to lack it.
	overtaken point
	reverted  bool
	// rerun is set if it may be live although the release lacks it, and takes its objects for applied.
	rerun bool
}

// followEdit follows a pushed edit to the applier or, for a release's object, as far as the handover.
func (e *edit) followEdit(a *applier) {
	if e.change.release.IsZero() {
		e.follow(a)
		return
	}
	ms := milestone{e.at, e.handed}
	if ms.follow(a); ms.applied != e.handed {
		e.applied = 0
	}
	e.at, e.handed = ms.at, ms.applied
}

// lags reports whether only the release has yet to take the edit.
func (e *edit) lags() bool { return e.stage == model.StagePushed && e.handed != 0 && e.applied == 0 }

func (e *edit) needsRerun() bool {
	return e.rerun && (e.stage != model.StagePushed || e.reverted) && e.isLive() && !e.change.release.IsZero()
}

// overtake has Git asked whether somebody's commit has reverted an edit that its release has yet to take.
func (m *Machine) overtake(e *edit) {
	if e.stage != model.StagePushed || e.at >= m.line.tip() { // or it was merged just now
		return
	}
	e.overtaken, e.reverted = m.line.tip(), false
	if !e.change.release.IsZero() && e.op == model.Update && (e.applied == 0 || e.rerun) && len(e.paths(replaced)) == 0 {
		e.target().checks[e] = true
	}
}

func (e *edit) revertChecked(found model.Finding) {
	if e.reverted = found.Lacking; found.InGit {
		e.overtaken = 0
	}
	e.change.touch()
}

// awaitsApplier reports whether it is for the applier to put back what was undone, and not for a release.
func (ch *change) awaitsApplier() bool {
	return ch.release.IsZero() || ch.has(func(e *edit) bool { return e.stage == model.StagePushed && e.handed == 0 && e.undone() })
}

// awaitsRelease reports whether the record may need something of a release.
func (ch *change) awaitsRelease() bool {
	return !ch.release.IsZero() && ch.has(func(e *edit) bool { return e.lags() || e.needsRerun() || e.undone() })
}

// releaseLacks reports whether a write of the release is taken to be from before a pushed edit,
// although the applier has got to some commit that is not. After somebody else's, it may be a revert.
func (m *Machine) releaseLacks(commit model.Revision, e *edit) bool {
	_, known := m.line.find(commit)
	return known && e.overtaken == 0 && !e.change.release.IsZero()
}

// driveReleases asks for nothing unless a record calls for it.
func (m *Machine) driveReleases(a *applier) {
	records := map[object.Applier][]*change{}
	for _, t := range a.targets {
		for _, id := range sortedIDs(t.released) {
			ch := t.released[id]
			records[ch.release] = append(records[ch.release], ch)
		}
	}
	maps.DeleteFunc(a.releases, func(id object.Applier, r *release) bool { return r.id == 0 && records[id] == nil })
	if len(records) == 0 || m.stopping || !a.followsBranch() || !a.placed() {
		return
	}
	for _, id := range slices.SortedFunc(maps.Keys(records), byName) {
		if a.releases[id] == nil {
			a.releases[id] = &release{}
		}
		m.driveRelease(a, id, records[id])
	}
}

func byName(a, b object.Applier) int { return cmp.Compare(a.String(), b.String()) }

func (m *Machine) driveRelease(a *applier, id object.Applier, records []*change) {
	r, q := a.releases[id], question{applied: a.state.Applied}
	if r.id != 0 && len(r.changes) > 0 {
		return
	}
	ask := model.AskRelease{Applier: a.id, Timeout: applyTimeout, ReleaseRequest: model.ReleaseRequest{Release: id, Commit: m.git.head}}
	var lagging []*edit
	var due []*change
	for _, ch := range records {
		t := ch.collection.target
		asks := t.asks() && !m.settings.Paused && a.state.Obstacle == nil && a.held == "" && !a.state.RolledBack
		if asks && !slices.Contains(ask.Targets, t.id) {
			ask.Targets, q.asks = append(ask.Targets, t.id), true
		}
		for _, e := range ch.edits {
			if e.lags() {
				lagging, q.handed = append(lagging, e), max(q.handed, e.handed)
			}
		}
		if asks && m.needsRewrite(a, ch) {
			due = append(due, ch)
		}
	}
	if q != r.question || slices.ContainsFunc(lagging, func(e *edit) bool { return !slices.Contains(r.edits, e) }) {
		r.question, r.request, r.tries = q, request{}, 0
	}
	switch {
	case !r.idle(m.now):
		return
	case len(lagging) > 0:
		if ask.Known, due = r.hindrance, nil; r.tries >= maxRefreshes {
			ask.Targets = nil
		}
	case len(due) == 0, slices.ContainsFunc(m.queue.edits, func(e *edit) bool { return e.change.release == id && !e.shownAs().Waits() }):
		return // a rewrite would undo the queued edits
	}
	for _, ch := range due {
		ask.Rewrite, ask.Always = append(ask.Rewrite, ch.live), a.catchUp() == model.CatchUpAlways
	}
	r.id, r.edits, r.changes = m.next(), lagging, due
	r.tries++
	ask.Job = model.Job(r.id)
	m.emit(ask)
}

// needsRewrite reports whether the object is not as its edits should leave it, with no change of values to come.
func (m *Machine) needsRewrite(a *applier, ch *change) bool {
	undone := ch.undone() && (ch.inGit() || m.inReview(ch)) && !ch.unrepairable(a)
	return (undone || ch.has((*edit).needsRerun) && ch.repair.attempts < maxRepairs) &&
		!ch.awaitsApplier() && !ch.repair.patientUntil.After(m.now) && a.catchUp() != model.CatchUpNever
}

func (m *Machine) releaseAnswered(in model.ReleaseAnswered) {
	a := m.applier(in.Applier)
	if a == nil || a.releases[in.Release] == nil || a.releases[in.Release].id != uint64(in.Job) {
		return
	}
	r, succeeded := a.releases[in.Release], in.Hindrance == model.Hindrance{}
	r.id, r.retryAt, r.hindrance = 0, time.Time{}, in.Hindrance
	if !succeeded {
		r.retryAt = m.now.Add(askBackoff(r.tries))
	}
	for _, ch := range r.changes {
		m.rewritten(ch, in)
	}
	// Until a fetch has placed the applier, it is not known whether the release has a revert.
	if succeeded && a.placed() {
		for _, e := range r.edits {
			m.releaseHas(a, e)
		}
	}
}

// releaseHas ends the keeping of an edit. If that was overwritten, the release's own write is about to show.
func (m *Machine) releaseHas(a *applier, e *edit) {
	if !e.lags() || e.target().applier != a {
		return
	}
	m.noteApplied(e)
	// Given the edit and its revert together, the release finds nothing to do.
	e.applied, e.rerun = m.next(), e.overtaken != 0 && e.overtaken <= a.applied.at && a.catchUp() != model.CatchUpNever
	e.change.repair = repair{patientUntil: m.now.Add(repairPatience)}
	e.change.touch()
}

// rewritten counts an attempt, unless people have said that the release is to be left alone.
func (m *Machine) rewritten(ch *change, in model.ReleaseAnswered) {
	switch ch.touch(); in.Hindrance.Phase {
	case model.ApplyObstructed, model.ApplyFrozen, model.ApplyRolledBack, model.ApplyForeign:
		return
	case model.ApplyFailing:
	default:
		ch.repair.done = ch.repair.overwrittenAt < uint64(in.Job) && !m.inReview(ch)
		for _, e := range ch.edits {
			e.rerun = false
		}
	}
	ch.repair.attempts++
	ch.repair.patientUntil = m.now.Add(repairPatience)
}

// slowestRelease returns one that the target waits for, a hindered one first. It is zero if there is none.
func (t *target) slowestRelease() (id object.Applier, why model.Hindrance) {
	for _, name := range sortedIDs(t.released) {
		ch := t.released[name]
		if r := t.applier.releases[ch.release]; r != nil && r.hindrance != (model.Hindrance{}) {
			return ch.release, r.hindrance
		} else if id.IsZero() && ch.has((*edit).lags) {
			id = ch.release
		}
	}
	return id, why
}
