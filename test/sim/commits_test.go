package sim

import (
	"cmp"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// alteration is what one commit does to one part of a document.
type alteration struct {
	thing   thing
	part    part
	was, is *document
	parent  int
	commit  *model.Commit
	// write is the last one that changed the part, and first the one that replaced its former value, leaving afterFirst.
	write, first *model.Write
	afterFirst   *document
	beforeLast   document
}

func (a alteration) origin() origin { return a.is.from[a.part] }

// approvedFrom is the version before which no approval can be for the alteration. A deletion
// that only a list showed has no version, and stands for the later ones of its object too.
func (a alteration) approvedFrom() int {
	if a.write.Edit != nil {
		return number(a.write.Edit.ResourceVersion)
	}
	return a.origin().version
}

// alterations returns what the commits of a push change, in order. A removal changes only the document's existence.
func (r *referee) alterations(p *push) (all []alteration) {
	for i, result := range p.results {
		if result.Revision == "" {
			continue
		}
		made := r.w.remote.commits[number(result.Revision)]
		for _, o := range allThings {
			was, is := &r.w.remote.commits[made.parent].tree.documents[o], &made.tree.documents[o]
			for which := range numParts {
				if was.at(which) != is.at(which) && (is.exists || which == existence) {
					by := p.writers[i][o][which]
					all = append(all, alteration{o, which, was, is, made.parent, &p.request.Commits[i], by.last, by.first, by.afterFirst, by.beforeLast})
				}
			}
		}
	}
	return all
}

// planned checks a push by what the machine knows as it asks for it. A fault
// in what the commits change counts only once the host accepts them.
func (r *referee) planned(p *push) {
	var last [numSlots]int
	for i, commit := range p.request.Commits {
		for j, w := range commit.Writes {
			// A side branch that is shared is not planned again, so what it has already is not written.
			if !w.Proposed || !p.request.Propose.Shared {
				r.checkEvidence(w)
			}
			r.noteAgreement(w, p.base)
			r.noteAbsences(w, p.results[i].Verdicts[j])
			if (w.Edit == nil) != (commit.Writes[0].Edit == nil) {
				violate("a commit mixes edits with a snapshot or a sweep")
			}
			if w.Edit == nil && commit.Author != (object.Author{}) || w.Edit != nil && commit.Author != w.Edit.Author {
				violate("a commit by %q has a write that is not theirs", commit.Author.Name)
			}
			if w.Edit != nil {
				r.checkEdit(w.Edit, &last[slotOf(w.Collection)])
			}
		}
	}
	for _, a := range r.alterations(p) {
		why := cmp.Or(r.faultOfWriter(a), r.faultOfOrder(a), r.faultOfDecision(a), r.faultOfConflict(a), r.faultOfRemoval(a), r.faultOfSnapshot(a), r.faultOfValue(a))
		if why != "" && p.fault == "" {
			p.fault = violation(fmt.Sprintf("%s: %v of %v at version %d", why, a.part, a.thing, a.origin().version))
		}
	}
}

// checkEdit checks an edit's author and its place. Last is the version of its collection's previous edit in the push.
func (r *referee) checkEdit(edit *object.Edit, last *int) {
	e := r.w.eventOf(edit.ID, edit.ResourceVersion, edit.After == nil)
	if e == nil && edit.ResourceVersion == "" && edit.Author == (object.Author{}) {
		return // a snapshot found it
	}
	if e == nil {
		violate("%s has an edit at version %s that nobody made", edit.ID, edit.ResourceVersion)
	}
	if edit.Author != e.author && (edit.Author != object.Author{} || e.named && e.run == nil && !e.written && !e.droppable) {
		violate("the edit at version %d by %q is committed as %q", e.version(), e.author.Name, edit.Author.Name)
	}
	// Later edits pass a change that waits, and a deletion that is being judged.
	if edit.After == nil || e.actor == model.Unknown || e.version() <= r.things[e.thing].waitedUntil {
		return
	}
	behindDeletion := slices.ContainsFunc(r.w.cluster.eventsOf[e.thing], func(earlier *event) bool {
		return earlier.version() < e.version() && !earlier.after.exists && earlier.seen && !earlier.written
	})
	if e.gated && !e.journaled && r.listing(e.thing.tenant()) {
		violate("the edit at version %d passed a pending gate", e.version())
	}
	if e.life != r.targets[e.thing.tenant()].life || e.repeated {
		return // a replay may bring older ones
	}
	if e.version() <= *last && !behindDeletion {
		violate("the edit at version %d is out of order", e.version())
	}
	*last = e.version()
}

// checkEvidence demands a reason for each document that a write removes.
func (r *referee) checkEvidence(w model.Write) {
	deletion := w.Edit != nil && w.Edit.After == nil
	mode := r.w.specs[tenantOf(w.Target)].policy.Prune
	if (deletion || len(w.Sweep) > 0) && mode == model.PruneNever {
		violate("a document is removed under Never")
	}
	if deletion && !r.things[thingOf(w.Edit.ID)].reportedGone {
		violate("%s is removed, and no deletion of it was reported", w.Edit.ID)
	}
	for _, id := range w.Sweep {
		switch f := &r.things[thingOf(id)]; {
		case thingOf(id).slot() != slotOf(w.Collection):
			violate("%s is swept from outside its collection", id)
		case !f.readAsGone:
			violate("%s is swept, and no direct read has found it gone", id)
		case f.sweepApproved:
		case mode != model.PruneAlways:
			violate("%s is swept, and its target does not sweep", id)
		case f.sweepable:
		case r.slots[slotOf(w.Collection)].maySweepOne:
			// The others that the snapshot lacked may be back by now, and one document is never too many.
			f.sweepable, r.slots[slotOf(w.Collection)].maySweepOne = true, false
		default:
			violate("%s is swept without approval", id)
		}
	}
}

func (r *referee) approved(a alteration) bool {
	f := &r.things[a.thing]
	if a.write.Edit != nil && a.write.Edit.ResourceVersion == "" && a.write.Edit.After != nil {
		return f.approvedUntil[a.part] > 0 || !a.was.exists && slices.Max(f.approvedUntil[:]) > 0 // a snapshot found it
	}
	if a.write.Edit != nil {
		return number(a.write.Edit.ResourceVersion) <= slices.Max(f.approvedUntil[:]) &&
			(!a.was.exists || a.origin().version <= max(f.approvedUntil[a.part], f.approvedUntil[existence]))
	}
	return len(a.write.Sweep) > 0 && f.sweepApproved || len(a.write.Restate) > 0 && a.origin().version <= f.approvedUntil[a.part]
}

// faultOfWriter wants a person behind each change. Whoever has a document made wants all of its fields.
func (r *referee) faultOfWriter(a alteration) string {
	from := a.origin()
	if a.was.from[existence] != a.is.from[existence] || !a.was.exists {
		from = a.is.from[existence]
	}
	switch e := r.w.cluster.events[from.version]; {
	case r.approved(a), e == nil && !a.was.exists && slices.Max(r.things[a.thing].approvedUntil[:]) > 0: // a snapshot found the object
	case e == nil && !a.was.exists && a.commit.Listed && len(r.w.appliers) == 0: // without an applier, any edit makes a missing document
	case e == nil && len(a.write.Sweep) > 0 && len(r.w.appliers) == 0:
	case e == nil:
		return "what nobody did is committed"
	case e.run != nil:
		return "the applier's write is committed"
	case e.author == controllerOf(e.thing) && e.named && !e.takenOver && e.version() > r.things[e.thing].approvedUntil[a.part] && a.was.exists && !r.restoresPersons(e, a.part):
		return "a controller's write is committed"
	}
	return ""
}

// restoresPersons reports whether a controller's write has put back the value that a person was last seen to give to a part.
func (r *referee) restoresPersons(write *event, p part) bool {
	for e := write; e != nil; e = r.w.cluster.events[e.before.by[p]] {
		if restored := e.after.at(p) == write.after.at(p); e.author != controllerOf(e.thing) && (restored || e.life != 0) {
			return restored
		}
	}
	return false
}

// faultOfOrder wants each edit committed once, and Git to go through people's values in their order.
func (r *referee) faultOfOrder(a alteration) string {
	from, before := a.origin(), a.was.from[a.part]
	if r.approved(a) || from.version == 0 || before.latest {
		return ""
	}
	events := r.w.cluster.events
	// An edit from a journal cannot be told from a later one, made in a gap, that gave the field the same value.
	earlier := func(e *event) bool { return e != nil && e.life != 0 && e.life != r.targets[a.thing.tenant()].life }
	if (earlier(events[from.version]) && events[from.version].journaled || a.write.Edit != nil && earlier(events[number(a.write.Edit.ResourceVersion)])) &&
		r.things[a.thing].told.at(a.part) == a.is.at(a.part) {
		return ""
	}
	// The newer value may be no new word, or that of an edit which waits and came along with a new document.
	if e := events[before.version]; before.version > from.version && (e.kept[a.part] || a.write.Edit != nil && !before.own && e.seen && !e.written) {
		return ""
	}
	if before.version > from.version && events[before.version].run == nil && events[from.version].run == nil && a.write.Edit != nil {
		return "Git steps back to an older edit"
	}
	if before.version > from.version && events[before.version].run == nil && before.own {
		return "a snapshot takes Git back to an older value"
	}
	for c := a.parent; from.own && c != 0; c = r.w.remote.commits[c].parent {
		if r.w.remote.commits[c].tree.documents[a.thing].from[a.part] == from {
			return "an edit is committed twice"
		}
	}
	return ""
}

// faultOfDecision keeps out of Git what waits, what was discarded, and what was rejected and then taken back.
func (r *referee) faultOfDecision(a alteration) string {
	f, e := &r.things[a.thing], r.w.cluster.events[a.origin().version]
	switch {
	case e == nil || r.approved(a):
	case f.discarded[a.part].version == e.version() && (a.write.Edit == nil || a.origin().own):
		return "what was discarded is committed"
	case a.part == existence && a.is.exists && f.told.exists && f.discarded[existence].version == f.told.by[existence] && e.version() >= f.told.by[existence]:
		return "an edit makes the document of a discarded object"
	case a.is.at(a.part) == forbidden && e.rejected && f.told.exists && f.told.by[a.part] > e.version() &&
		f.told.at(a.part) != forbidden && r.w.cluster.events[f.told.by[a.part]].named && r.w.cluster.events[f.told.by[a.part]].run == nil:
		return "a rejected value that was taken back is committed"
	case a.write.Snapshot != nil:
		// Where the object also has a change that is on its way, the value may be that one's.
		changes := slices.DeleteFunc(r.w.machine.Pending(a.write.Target), func(c model.Change) bool { return c.Object != a.thing.id() || !a.part.in(c) })
		if waiting := onlyWaiting(changes); len(waiting) == len(changes) && slices.ContainsFunc(waiting, func(c model.Change) bool { return r.isPartOf(e, a.part, c) }) {
			return "a snapshot commits what waits"
		}
	}
	return ""
}

// faultOfConflict keeps a value that is no longer live from replacing a foreign commit's.
// Within one commit it is enough that the first write had the right to, or that the last one has.
func (r *referee) faultOfConflict(a alteration) string {
	first := a
	if first.write, first.is = a.first, a.afterFirst; r.replacesForeign(first) == "" {
		return ""
	}
	return r.replacesForeign(a)
}

func (r *referee) replacesForeign(a alteration) string {
	c := &r.w.cluster
	e, told := c.events[a.origin().version], r.things[a.thing].told
	if a.part == existence && !a.is.exists && a.write.Approved && !r.things[a.thing].wasApprovedOver(a.approvedFrom(), a.was.hasNoForeignChangeSince) {
		return "an approved deletion removes a later commit's value"
	}
	if e == nil || a.part == existence || !a.was.exists || a.was.from[a.part] != (origin{}) || a.was.from[existence] != a.is.from[existence] {
		return ""
	}
	// An approval is for what Git had when its change was told. A snapshot's own findings are judged as snapshots are.
	wasThere := func(d document) bool { return d.at(a.part) == a.was.at(a.part) }
	if r.approved(a) && (a.write.Edit == nil || r.things[a.thing].wasApprovedOver(number(a.write.Edit.ResourceVersion), wasThere)) {
		return ""
	}
	// Git has not changed a value that the edit was made on top of, or that had been applied by then.
	sinceBase := r.w.remote.commits[e.base].tree.documents[a.thing].at(a.part) != a.was.at(a.part)
	changedByGit := sinceBase && e.before.at(a.part) != a.was.at(a.part)
	if edit := a.write.Edit; edit != nil {
		if edit.Before != nil {
			changedByGit = (sinceBase || len(r.w.appliers) == 0) && e.before.at(a.part) != a.was.at(a.part) && c.fieldsOf(edit.Before)[a.part] != a.was.fields[a.part]
		}
		if changedByGit && told.version > e.version() && told.at(a.part) != a.is.at(a.part) {
			return "an edit that is no longer live replaces a foreign commit's value"
		}
		return ""
	}
	// The machine says that a commit was applied before the snapshot, so that apply must not have replaced the value.
	if changedByGit && slices.ContainsFunc(c.eventsOf[a.thing], func(later *event) bool {
		return later.before.by[a.part] == e.version() && later.run != nil &&
			later.run == r.w.applierOf(a.thing.tenant()).firstApplyOf(number(a.commit.Applied)) && later.after.at(a.part) == a.was.at(a.part)
	}) {
		return "a snapshot that is older than an apply replaces a foreign commit's value"
	}
	return ""
}

func (d *document) hasNoForeignChangeSince(earlier document) bool {
	for p := range existence {
		if d.at(p) != earlier.at(p) && d.from[p] == (origin{}) {
			return false
		}
	}
	return true
}

// accepted is for a push that is now on the branch.
func (r *referee) accepted(p *push) {
	if p.fault != "" {
		panic(p.fault)
	}
	for _, a := range r.alterations(p) {
		r.checkMassDeletion(a)
	}
	r.landed(p)
}

// landed is also for a push to a side branch that is merged.
func (r *referee) landed(p *push) {
	for _, a := range r.alterations(p) {
		// An approval is a person's word too, and may be for what an applier did, or for an older edit.
		for which := range numParts {
			if last := r.things[a.thing].last[which]; r.approved(a) && a.was.at(which) != a.is.at(which) &&
				last != nil && last.version() <= max(slices.Max(r.things[a.thing].approvedUntil[:]), a.origin().version) {
				r.overrule(a.thing, which, a.was.at(which))
			}
		}
	}
	for i, commit := range p.request.Commits {
		for j, w := range commit.Writes {
			v := p.results[i].Verdicts[j]
			r.noteDrift(w, v.Doubts, w.Agreement != model.Agreed || !r.w.remote.contains(number(commit.Base)))
			switch {
			case w.Snapshot != nil:
				r.slots[slotOf(w.Collection)].unlanded = false
			case w.Edit != nil && v.Taken():
				r.written(r.w.eventOf(w.Edit.ID, w.Edit.ResourceVersion, w.Edit.After == nil))
			case w.Edit != nil:
				r.things[thingOf(w.Edit.ID)].waitedUntil = r.w.cluster.version()
			}
		}
	}
}

// written takes nil for what a snapshot found.
func (r *referee) written(e *event) {
	if e == nil {
		return
	}
	// An approval is a person's word on the parts that its edit changes, also if Git has them already.
	f := &r.things[e.thing]
	for i, last := range f.last {
		if last != nil && last.version() < e.version() && e.version() <= f.approvedUntil[i] && e.changes(part(i)) {
			f.last[i] = nil
		}
	}
	if e.written = true; e.journaled && e.life != r.targets[e.thing.tenant()].life {
		r.reached["a journal's edit is committed"]++
	}
}

// noteAbsences lets a sweep remove what a snapshot lacks, unless that is all or too much.
func (r *referee) noteAbsences(w model.Write, v model.Verdict) {
	if w.Snapshot == nil || len(w.Snapshot.Objects) == 0 {
		return
	}
	r.slots[slotOf(w.Collection)].maySweepOne = true
	unexplained := 0
	for _, id := range v.Absent {
		_, changed := w.Spared[id]
		if f := &r.things[thingOf(id)]; !changed && !f.reportedGone && !f.sweepApproved && f.discardedUntil[existence] == 0 {
			unexplained++
		}
	}
	tooMany := unexplained > 1 && unexplained*100 > r.w.specs[tenantOf(w.Target)].policy.MaxPrunePercent*v.Documents
	for _, id := range v.Absent {
		f := &r.things[thingOf(id)]
		f.sweepable = f.sweepable || !tooMany
	}
}

// rejected is for a push that the host would not take.
func (r *referee) rejected(p *push) {
	for _, commit := range p.request.Commits {
		for _, w := range commit.Writes {
			s := slotOf(w.Collection)
			if w.Edit != nil && w.Edit.After != nil && w.Edit.ResourceVersion != "" {
				r.w.cluster.events[number(w.Edit.ResourceVersion)].inRejectedPush = true
			}
			// A snapshot that is rejected holds up no applier: its objects go on one by one.
			r.slots[s].unlanded = r.slots[s].unlanded && w.Snapshot == nil
			for _, o := range s.things() {
				r.things[o].rejectable = r.things[o].rejectable || r.w.remote.protected
			}
		}
	}
}
