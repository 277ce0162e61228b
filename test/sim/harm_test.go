package sim

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
)

// faultOfRemoval holds a deletion that nobody has approved to its target's prune settings.
func (r *referee) faultOfRemoval(a alteration) string {
	if a.part != existence || a.is.exists || a.write.Edit == nil || a.write.Approved || r.takesBack(a) {
		return ""
	}
	w, t := r.w, a.thing.tenant()
	spec, e := w.specs[t], w.cluster.events[a.origin().version]
	switch {
	case r.lackedACommit(e, a):
		return "a document is removed with a change that was not applied"
	case spec.policyChanged:
	case spec.policy.Prune == model.PruneConfirm:
		return "a document is removed under Confirm without approval"
	case !e.repeated && !e.journaled && w.now.Sub(e.arrived) < spec.policy.PruneDelay:
		return "a deletion is committed before it has settled"
	}
	return ""
}

// removal is a document that a deletion took out with nobody's approval, in one life of its target.
type removal struct {
	at   time.Time
	life int
}

// checkMassDeletion is for each alteration that is on the branch.
func (r *referee) checkMassDeletion(a alteration) {
	if a.part != existence {
		return
	}
	t, s := a.thing.tenant(), a.thing.slot()
	spec, life := r.w.specs[t], r.targets[t].life
	if r.things[a.thing].removal = (removal{}); a.is.exists || a.write.Edit == nil || a.write.Approved || r.takesBack(a) {
		return
	}
	r.things[a.thing].removal = removal{r.w.now, life}
	removed, documents := 0, 0
	for _, o := range s.things() {
		if last := r.things[o].removal; last.life == life && r.w.now.Sub(last.at) < 10*time.Minute && !r.w.remote.tree().documents[o].exists {
			removed++
		}
		if slices.ContainsFunc(r.w.remote.commits, func(c *commit) bool { return c.tree.documents[o].exists }) {
			documents++
		}
	}
	if removed > 1 && !spec.policyChanged && r.slots[s].replacedAt == 0 {
		if r.reached["several documents are removed at once"]++; removed*100 > spec.policy.MaxPrunePercent*documents {
			violate("%d of at most %d documents are removed without approval, the last that of %v", removed, documents, a.thing)
		}
	}
}

// lackedACommit reports whether a deleted object never had a value that somebody else has given its document.
func (r *referee) lackedACommit(deletion *event, a alteration) bool {
	c, o := &r.w.cluster, deletion.thing
	for p := range existence {
		at := r.w.remote.lastChange(a.parent, o, p)
		made := r.w.remote.commits[at]
		applied := at <= max(r.things[o].agreedAt[p], r.things[o].wonAt) || len(r.w.appliers) > 0 && r.w.remote.since(at, deletion.base) != nil
		if made.foreign && !applied && a.beforeLast.from[p] == a.was.from[p] && !slices.ContainsFunc(c.eventsOf[o], func(e *event) bool {
			// A value that an edit has replaced is still the object's if that edit is not in Git.
			since := (e.life != 0 || e.version() <= r.things[o].discardedUntil[p]) && !e.written && e.run == nil || e.version() > made.version && e.version() < deletion.version() || e == deletion
			// Who creates an object that Git has a document for means to replace that.
			created := !e.before.exists && e.run == nil && e.before.version <= made.version && made.version < e.version()
			return since && (e.before.at(p) == made.tree.documents[o].at(p) || created)
		}) {
			return true
		}
	}
	return false
}

// lastChange returns the commit up to a tip that last changed a part of a document, or zero.
func (r *remote) lastChange(tip int, o thing, p part) int {
	for tip != 0 && r.commits[r.commits[tip].parent].tree.documents[o].at(p) == r.commits[tip].tree.documents[o].at(p) {
		tip = r.commits[tip].parent
	}
	return tip
}

// hasHad reports whether a commit up to a tip had the value that a write gave to a part.
func (r *remote) hasHad(tip int, o thing, p part, version int) bool {
	for tip != 0 && r.commits[tip].tree.documents[o].from[p].version != version {
		tip = r.commits[tip].parent
	}
	return tip != 0
}

// takesBack reports whether a deletion came before its object's creation was written, or known to be.
func (r *referee) takesBack(a alteration) bool {
	return slices.ContainsFunc(r.w.cluster.eventsOf[a.thing], func(e *event) bool {
		return e.version() <= a.origin().version && !e.after.exists && e.beforeItsCreation
	})
}

// faultOfSnapshot keeps a snapshot from replacing a commit's value with one that was live before it.
// Only in a first snapshot does the cluster win, for an object without a stamp, and a missing folder has nothing to lose.
func (r *referee) faultOfSnapshot(a alteration) string {
	if a.write.Edit != nil || a.write.Approved || r.approved(a) || r.w.remote.commits[a.parent].tree.missing[a.thing.tenant()] {
		return ""
	}
	if a.origin().version <= r.things[a.thing].winsUntil || a.is.from[a.part] == leftOut || !a.was.exists && (a.part != existence || r.w.remote.commits[a.parent].tree.isEmpty(a.thing.tenant())) {
		return ""
	}
	// It makes up for a dropped edit, which is live and so would have won.
	if e := r.w.cluster.events[a.origin().version]; e != nil && e.run == nil && e.seen && e.droppable && e.actor == model.Person {
		return ""
	}
	// Or for one that was made unseen, after an edit that gave the part the very value that Git has.
	if e := r.w.cluster.events[a.origin().version]; e != nil && e.life == 0 && e.before.at(a.part) == a.was.at(a.part) {
		if earlier := r.w.cluster.events[e.before.by[a.part]]; earlier != nil && earlier.written && !r.w.remote.hasHad(a.parent, a.thing, a.part, e.version()) {
			return ""
		}
	}
	// An object that comes into the selector has had no snapshot either.
	if slices.ContainsFunc(r.w.cluster.eventsOf[a.thing], func(e *event) bool { return e.before.hidden && e.version() >= a.origin().version }) {
		return ""
	}
	c := r.w.remote.lastChange(a.parent, a.thing, a.part)
	if made := r.w.remote.commits[c]; made.foreign && c > max(r.things[a.thing].agreedAt[a.part], r.things[a.thing].wonAt) &&
		a.origin().version != 0 && a.origin().version <= made.version && len(a.write.Sweep) == 0 {
		return "a snapshot takes back a commit"
	}
	return ""
}

// noteAgreement lets the values of a first snapshot stand against Git, also if they are written later.
// Where a snapshot agrees with a commit, any later value is the cluster's own change.
func (r *referee) noteAgreement(w model.Write, commit int) {
	if w.Snapshot == nil && len(w.Restate) == 0 {
		return
	}
	states := w.Restate
	if w.Snapshot != nil {
		states = w.Snapshot.Objects
	}
	tree, first := &r.w.remote.commits[commit].tree, w.Agreement == model.AgreementUnknown || w.Agreement == model.AgreementNew
	for _, o := range slotOf(w.Collection).things() {
		if w.Snapshot == nil {
			break
		}
		live := listed(w.Snapshot, o)
		if first && len(r.w.appliers) == 0 && (live == nil || !r.w.cluster.at(o, number(live.ResourceVersion)).stamped) {
			r.things[o].wonAt = commit
		}
		if live == nil && !tree.documents[o].exists {
			r.things[o].agreedAt[existence] = commit
		}
	}
	for _, live := range states {
		o, version := thingOf(live.ID), number(live.ResourceVersion)
		listed := r.w.cluster.at(o, version)
		if first && !listed.stamped || tree.missing[o.tenant()] || len(r.w.appliers) == 0 && tree.isEmpty(o.tenant()) {
			r.things[o].winsUntil = version
		}
		for p := range numParts {
			if listed.at(p) == tree.documents[o].at(p) {
				r.things[o].agreedAt[p] = commit
			}
		}
	}
}

func (t *tree) isEmpty(owner tenant) bool {
	return !slices.ContainsFunc(owner.things(), func(o thing) bool { return t.documents[o].exists })
}

// faultOfValue keeps a password out of Git unless that was approved, and so too an edit while the applier follows something else.
func (r *referee) faultOfValue(a alteration) string {
	if a.is.at(a.part) == password && !r.things[a.thing].cleared {
		return "a password is committed"
	}
	if applier := r.w.applierOf(a.thing.tenant()); applier != nil && !a.write.Approved && a.was.exists && len(a.write.Sweep) == 0 {
		if obstacle := r.w.observed[applier.tenants[0]].Obstacle; obstacle != nil && obstacle.Kind == model.ApplierMismatch {
			return "a change is committed while the applier follows something else"
		}
	}
	return ""
}

// checkPurpose allows a request only where people have not forbidden it, and only for Backflow's own commits.
func (r *referee) checkPurpose(ask model.Ask, a *applier) {
	w, state := r.w, r.w.observed[a.tenants[0]]
	policy, active := model.CatchUpAlways, false
	for _, t := range a.tenants {
		if spec := w.specs[t]; spec.present {
			policy, active = min(policy, spec.policy.CatchUp), active || !spec.policy.Suspended
		}
	}
	committed := slices.ContainsFunc(w.remote.commits[1:], func(c *commit) bool { return c.pushed && !c.foreign })
	edited := slices.ContainsFunc(w.cluster.events[2:], func(e *event) bool { return e.run == nil })
	switch applies := ask.Purpose != model.ToRefresh; {
	case !active || w.settings.Paused:
		violate("%s is asked for a suspended target or branch", a.id)
	case applies && (state.Freeze != "" || state.RolledBack || policy == model.CatchUpNever):
		violate("%s is asked to apply, although people have forbidden that", a.id)
	case policy == model.CatchUpAlways, committed:
	case applies && !edited, !applies && !edited && !w.reconciled:
		violate("%s is asked to %s, and nothing was edited", a.id, ask.Purpose)
	}
}
