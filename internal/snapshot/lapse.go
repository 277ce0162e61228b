package snapshot

import (
	"slices"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/workspace"
)

// Lapse is what has happened to a folder since it last agreed with the cluster.
type Lapse struct {
	// Steps are the later commits that touch it, oldest first. With Unread, there are some that cannot be read.
	Steps  []Step
	Unread bool
	// Whole returns all of the folder's history if Backflow has a part in that, and otherwise nil. It may take a fetch.
	Whole func() *Lapse
}

// Step is one commit's change.
type Step struct {
	// Before are the files that it began with. Changed are those that differ from the previous step's Before.
	Before  workspace.Files
	Changed []string
	// Mirrored is set if it is the target's own.
	Mirrored bool
}

// difference is an object that a snapshot would write or find absent, with what the steps say of it.
type difference struct {
	*folder.Change
	// facts are by the path of a field, and under "" those of the document as a whole.
	facts map[string]actor.Lapse
	// last is the document, or nil, before the last step that could be read, and by is whose that step was.
	last *source.Manifest
	by   actor.Rendering
	// unread is set if it is not known what the document was like before the first step.
	unread bool
}

// spareGit returns a snapshot's changes without whatever could take back a commit, and says which absences are unproven.
func (p *Planner) spareGit(changes []folder.Change, agreement model.Agreement, unproven model.Unproven, v *model.Verdict) []folder.Change {
	if p.Lapse == nil {
		return changes
	}
	var differences []*difference
	for i, c := range changes {
		if c.Creates() || c.Found != nil && c.Pending() && len(c.Merged.Changes) > 0 {
			differences = append(differences, &difference{Change: &changes[i], facts: map[string]actor.Lapse{}})
		}
	}
	for _, id := range v.Absent {
		found, _ := p.folder.Find(id)
		differences = append(differences, &difference{Change: &folder.Change{ID: id, Found: found}, facts: map[string]actor.Lapse{}})
	}
	if len(differences) == 0 {
		return changes
	}
	lapse, mirrored, exists := p.Lapse, false, p.folder.Exists()
	if agreement == model.AgreementUnknown && exists && lapse.Whole() != nil {
		lapse, mirrored = lapse.Whole(), true
	}
	p.walk(lapse.Steps, differences)
	applied := p.hasApplier() && (p.Current || p.Complete && len(p.Commits) > 0)
	for _, d := range differences {
		proven := !lapse.Unread && !d.unread && agreement != model.AgreementLost
		if agreement != model.Agreed {
			// In a first snapshot the cluster wins, unless it may have been filled from an older commit,
			// or the target takes its collections from the folder, and so was not asked to copy the cluster.
			stamped := d.Live != nil && (d.Live.ManagedBy() != "" || p.config.Applier.Stamps(d.Live) || p.config.Adopts != nil && d.Found != nil)
			proven = proven && !stamped && (!mirrored || d.Found == nil)
		}
		// A folder that is missing has nothing to lose.
		*d.Change = d.judge(func(path object.Path) bool { return proven && !unproven.Has(d.ID, path) || !exists }, applied, v)
	}
	return changes
}

// walk takes a copy of the folder through some steps.
func (p *Planner) walk(steps []Step, differences []*difference) {
	var then *folder.Folder
	for i, step := range steps {
		var err error
		if then == nil {
			then, err = folder.Open(step.Before, p.config)
		} else {
			_, err = then.Sync(step.Before, step.Changed)
		}
		if err != nil {
			then = nil
		}
		for _, d := range differences {
			found, known := findAsOf(then, d.ID, d.Live)
			if known {
				d.reach(found)
				d.noteRendering(p.folder, found, step)
			} else if d.unread = d.unread || i == 0; !step.Mirrored && d.by != actor.Never {
				d.by = actor.BeforeOthers
			}
		}
	}
	for _, d := range differences {
		d.reach(d.Found)
	}
}

// reach notes what the last step has changed to give a document, which may be nil.
func (d *difference) reach(next *source.Manifest) {
	note := func(path object.Path) {
		if facts := d.facts[path.String()]; (d.last == nil) != (next == nil) || !object.Equal(valueAt(d.last, path), valueAt(next, path)) {
			facts.Changed = d.by
			d.facts[path.String()] = facts
		}
	}
	if d.by == actor.Never || d.last == next {
		return
	}
	if d.Live == nil || d.Found == nil {
		note(nil)
	}
	for _, field := range d.Merged.Changes {
		note(field.Path)
	}
}

// noteRendering is for the document, or nil, that a step began with.
func (d *difference) noteRendering(f *folder.Folder, found *source.Manifest, step Step) {
	if d.last, d.by = found, actor.BeforeOthers; step.Mirrored {
		d.by = actor.BeforeOurs
	}
	note := func(path object.Path) {
		facts := d.facts[path.String()]
		facts.Rendered = d.by
		d.facts[path.String()] = facts
	}
	switch {
	case d.Live == nil && found == nil, d.Found == nil && found != nil:
		note(nil)
	case d.Live != nil && found != nil:
		then := f.Merge(found, nil, d.Live)
		d.last = then.Found
		for _, field := range d.Merged.Changes {
			if then.Merged.Fields != nil && !then.Merged.Touches(d.Live.Type, field) {
				note(field.Path)
			}
		}
	}
}

// judge returns the change with only what came from the cluster's side.
func (d *difference) judge(proven func(object.Path) bool, applied bool, v *model.Verdict) folder.Change {
	side := func(field object.Change) actor.Side {
		facts := d.facts[field.Path.String()]
		facts.Proven, facts.Applied, facts.Removed, facts.Added = proven(field.Path), applied, field.Op == object.Add, field.Op == object.Remove
		return actor.SideOf(facts)
	}
	switch whole := side(object.Change{Op: object.Add}); {
	case d.Live == nil:
		// The applier's own record says whether it has applied a document.
		if (!proven(nil) || whole != actor.Cluster && !applied) && !slices.Contains(v.Unproven, d.ID) {
			v.Unproven = append(v.Unproven, d.ID)
		}
		return *d.Change
	case d.Found == nil && whole == actor.Cluster:
		return *d.Change
	case d.Found == nil:
		v.Doubts = append(v.Doubts, drift(*d.Change, nil))
		return d.Skipped()
	}
	var doubts []object.Path
	sides := map[actor.Side]bool{}
	for _, field := range d.Merged.Changes {
		if sides[side(field)] = true; side(field) == actor.Either {
			doubts = append(doubts, field.Path)
		}
	}
	v.Outstanding = v.Outstanding || sides[actor.Git]
	// A Secret is written whole or not at all.
	if sides[actor.Either] || d.ID.IsSecret() && sides[actor.Git] && sides[actor.Cluster] {
		v.Doubts = append(v.Doubts, drift(*d.Change, doubts))
	}
	return d.Without(func(field object.Change) bool {
		return side(field) != actor.Cluster || d.ID.IsSecret() && (sides[actor.Git] || sides[actor.Either])
	})
}
