package snapshot

import (
	"slices"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/secret"
)

// measure returns the changes that a snapshot asks for, and notes in a verdict what else it finds.
func (p *Planner) measure(s Snapshot, all []model.Contents, v *model.Verdict) (changes []folder.Change) {
	f := p.folder
	exists := make(map[object.ID]bool, len(s.Contents.Objects))
	for _, id := range s.Contents.Unmirrored {
		exists[f.RenderedID(id)] = true
		if found, _ := f.Find(id); found != nil {
			v.Unproven = append(v.Unproven, id) // it may come back into scope, and is not compared meanwhile
		}
	}
	for _, live := range f.Current(s.Contents, all) {
		exists[f.RenderedID(live.ID)] = true
		c := p.compare(live, s.Spared[live.ID], v)
		if c.Found != nil {
			v.Documents++
		}
		if c.Diverges() {
			v.Diverged = append(v.Diverged, c.Refusal.Problem)
		} else if c.Refusal != nil || !c.Idle {
			changes = append(changes, c)
		}
	}
	for _, id := range f.Documents(s.Scope, func(id object.ID) bool { return exists[id] }) {
		if found, _ := f.Find(id); found.Installed {
			continue // no removal could be written
		}
		v.Documents++
		p.noteAbsence(id, v)
		f.NoteAbsence(id)
	}
	return changes
}

// compare returns what a listed object asks of its document, without what is spared or is not a person's doing.
func (p *Planner) compare(live *object.Object, spare model.Spare, v *model.Verdict) folder.Change {
	c := p.folder.Prepare(nil, live)
	if c.Found == nil && !p.folder.Adopts(live) && !p.approved {
		return c.Skipped()
	}
	c, home := p.folder.ApplyHome(c, true)
	switch {
	case c.Diverges():
		return c
	case c.Refusal != nil && c.Refusal.Lacks == model.LacksChart && !p.config.Rules.EditedByHand(live):
		return c.Skipped() // status names the release
	case c.Found == nil && spare.Initial != nil:
		c.Live = spare.Initial
	case spare.Whole(), c.Found == nil && len(spare.Fields) > 0:
		return c.Skipped()
	}
	// Another target may have seen it being created, and have been told to leave it out of Git.
	if home.Guessed && c.Creates() && !p.approved {
		v.Doubts = append(v.Doubts, drift(c, nil))
		return c.Skipped()
	}
	c = c.Without(func(field object.Change) bool { return slices.ContainsFunc(spare.Fields, field.Path.Overlaps) })
	var kept bool
	if p.hasApplier() {
		c, kept = p.leaveToApplier(c, v)
	} else if stamp := live.Stamp(); c.Found != nil && c.Found.Fetched && !stamp.IsZero() {
		// What was fetched may not be what was applied, and a template may have looked into the cluster.
		owner := p.config.Rules.Writers(stamp, live)
		c = c.Without(func(field object.Change) bool { return owner(field.Path) != object.ByPerson })
	}
	switch {
	case c.Stored.Document == nil:
		return c
	case c.Stored.Opaque:
		v.Ahead = v.Ahead || len(p.Commits) > 0 && p.Unapplied(c) != nil
		return c.Skipped() // it counts as equal
	}
	if c.Idle = c.Idle && (kept || !p.folder.HasOtherRecipients(c)); c.Pending() {
		return c.Refused(p.Unapplied(c))
	}
	return c
}

// leaveToApplier leaves out of a change what may be the applier's doing, and reports whether there was any.
func (p *Planner) leaveToApplier(c folder.Change, v *model.Verdict) (_ folder.Change, kept bool) {
	a := p.config.Applier
	if c.Creates() {
		rendered := p.rendering(p.lastHolder(c.ID))
		c.Idle = actor.OfUndocumented(a, c.Live, rendered) != model.Person
		// The list may be older than the removal, which then also stands against an object that was made anew meanwhile.
		if c.Idle && a.Stamps(c.Live) && (!p.Complete || rendered == actor.BeforeOthers) {
			v.Unproven = append(v.Unproven, c.ID)
		}
		v.Ahead = v.Ahead || c.Idle && p.awaitsPrune(c.Live)
		v.Outstanding = v.Outstanding || c.Idle && !a.Wrote(c.Live)
		return c, c.Idle
	}
	if c.Found == nil {
		return c, false
	}
	if len(c.Merged.Changes) > 0 && (c.Stored.Document != nil || secret.Seal(c.ID, c.Found.Fields) == "") {
		if isOthers := p.byOthers(c, v); slices.ContainsFunc(c.Merged.Changes, isOthers) {
			v.Ahead = v.Ahead || !a.Skips(c.Found.Fields)
			return c.Without(isOthers), true
		}
	}
	v.Ahead = v.Ahead || p.awaitsAdoption(c)
	return c, false
}

// awaitsAdoption reports whether the folder renders a live object that the applier has yet to write.
func (p *Planner) awaitsAdoption(c folder.Change) bool {
	a := p.config.Applier
	switch {
	case a.Wrote(c.Live):
		return false
	case c.Found != nil:
		return !a.Skips(c.Found.Fields)
	default:
		return c.Pending() && !a.Skips(p.config.Rules.Document(c.Live))
	}
}

// noteAbsence is for a document without an object. Unless that was applied, nobody has deleted it.
func (p *Planner) noteAbsence(id object.ID, v *model.Verdict) {
	if p.hasApplier() {
		found, _ := p.folder.Find(id)
		if p.config.Applier.Skips(found.Fields) {
			return
		}
		if found.Fetched || !p.Complete || p.changedByOthers(id, found) {
			v.Unproven = append(v.Unproven, id)
		}
		if !p.applied(id) {
			v.Ahead = v.Ahead || !p.Current
			return
		}
	}
	v.Absent = append(v.Absent, id)
}

// Unapplied implements [folder.History].
func (p *Planner) Unapplied(c folder.Change) *model.Problem {
	if !p.hasApplier() || !p.awaitsApply(c) {
		return nil
	}
	problem := c.Found.Blame(nil, "a commit has changed its document and is not applied yet, and a Secret can only be replaced whole; "+
		"make the edit again once the commit is applied, or make it in Git with sops")
	problem.Lacks = model.LacksApply
	return problem
}

// awaitsApply reports whether somebody else may have changed a Secret's document since the applied commit.
func (p *Planner) awaitsApply(c folder.Change) bool {
	if p.folder.Wrote(c.ID) {
		return false // this plan has written it, so that was settled
	}
	doubtful := !p.Complete
	for commit := range p.Commits {
		if p.mirrored(commit) {
			continue
		}
		was, known := p.find(commit, c.ID)
		is, _ := p.folder.Find(c.ID)
		if commit+1 < len(p.Commits) && known {
			is, known = p.find(commit+1, c.ID)
		}
		if known && was != is && (was == nil || is == nil || !object.Equal(was.Built, is.Built)) {
			return true
		}
		doubtful = doubtful || !known
	}
	// Hashes show by themselves whether a value would be lost.
	return doubtful && c.Stored.Opaque
}
