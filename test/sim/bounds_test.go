package sim

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
)

const (
	// An edit goes into the journal once it has been pending for journalAfter, within journalWithin.
	journalAfter, journalWithin = 5 * time.Second, time.Second
	// journalInterval is how often a journal is saved when nothing but its cursors moves.
	journalInterval = time.Minute
)

// checkStatus checks the byte limit, the hold and the gate at the end of a step.
func (r *referee) checkStatus() {
	w := r.w
	branch, limit := w.machine.Branch(), w.settings.ByteLimit
	if r.pushing {
		limit += r.limitThen // whatever the push has taken along was within the limit until then
	}
	if branch.RetainedBytes < 0 || branch.RetainedBytes > limit {
		violate("%d bytes are retained, and %d may be", branch.RetainedBytes, limit)
	}
	if !w.remote.commits[number(branch.Head)].pushed {
		violate("the status names the unpushed commit %s", branch.Head)
	}
	for t := range tenant(w.tenants) {
		status, set := w.machine.Target(t.id())
		if !set {
			continue
		}
		facts := &r.targets[t]
		facts.reasonToSave = facts.reasonToSave || status.CatchingUp || len(status.Pending.Changes) > 0
		for len(facts.arrivals) > 0 && w.now.Sub(facts.arrivals[0]) >= w.specs[t].policy.HoldTimeout+w.specs[t].policy.PruneDelay {
			facts.arrivals = facts.arrivals[1:]
		}
		if status.Held > len(facts.arrivals)+facts.restored {
			violate("%s holds an edit past its timeout", t.id())
		}
		if r.listing(t) && status.Gate == model.GateOpen {
			violate("the gate of %s is open during a list", t.id())
		}
	}
	r.followGates()
}

// followGates lets go of the edits of each target that has ceased to wait for a list.
func (r *referee) followGates() {
	for t := range tenant(r.w.tenants) {
		was := r.targets[t].wasListing
		if r.targets[t].wasListing = r.listing(t); !was || r.listing(t) {
			continue
		}
		for _, o := range t.things() {
			for _, e := range r.w.cluster.eventsOf[o] {
				e.gated = false
			}
		}
	}
}

// noteReasonsToSave looks for what calls for a journal, such as a snapshot that lands. An edit that is pushed in time does not.
func (r *referee) noteReasonsToSave(in model.Input, effects []model.Effect) {
	reason := false
	switch in := in.(type) {
	case model.Published:
		reason = r.pushedSnapshot
	case model.Fetched:
		reason = in.Landed != ""
	case model.Listed, model.Overflowed, model.Decide, model.SetTarget, model.RemoveTarget, model.Repoint:
		reason = true
	case model.Shutdown:
		r.stopping = true
	}
	for _, effect := range effects {
		switch e := effect.(type) {
		case model.Dropped, model.Waiting, model.Reviewed:
			reason = true
		case model.Publish:
			reason = reason || e.Propose != nil
		case model.Committed:
			reason = reason || slices.ContainsFunc(e.Waits, func(d time.Duration) bool { return d >= journalAfter })
		}
	}
	for t := range r.targets {
		r.targets[t].reasonToSave = r.targets[t].reasonToSave || reason || r.stopping
	}
}

// checkSave wants a reason for a write to the journal, and in it each edit's author.
func (r *referee) checkSave(save model.SaveJournal) {
	t := r.reportedOn(save.Target)
	overdue := func(e model.Entry) bool {
		return e.Stage != model.StagePushed && (r.w.now.Sub(e.Arrived) >= journalAfter || e.Reason != "" || e.Stage == model.StageDiscarded)
	}
	if !t.reasonToSave && len(t.saved.Proposals) == 0 && (!t.saved.Unsettled || save.Journal.Unsettled) && r.w.now.Sub(t.savedAt) < journalInterval &&
		!slices.ContainsFunc(t.saved.Entries, overdue) && !slices.ContainsFunc(save.Journal.Entries, overdue) {
		violate("the journal of %s is written although no edit was pending for long", save.Target)
	}
	t.saved, t.savedAt, t.reasonToSave = save.Journal, r.w.now, false
	for _, entry := range save.Journal.Entries {
		if e := r.eventIn(entry); e != nil && e.named && e.run == nil && !e.written && !e.droppable && entry.Author != e.author &&
			(e.after.exists || !r.underNever(e)) {
			violate("the journal has the edit at version %d without its author", e.version())
		}
	}
}

// checkJournals demands that the machine has asked to store each change that has been pending for long.
func (r *referee) checkJournals() {
	for t := range tenant(r.w.tenants) {
		for _, c := range r.w.machine.Pending(t.id()) {
			if r.w.specs[t].present && r.w.now.Sub(c.Since) > journalAfter+journalWithin &&
				!slices.ContainsFunc(r.targets[t].saved.Entries, func(e model.Entry) bool { return e.Object == c.Object }) {
				violate("a change of %s is pending for long as %s, and is in no journal", c.Object, c.Reason)
			}
		}
	}
}
