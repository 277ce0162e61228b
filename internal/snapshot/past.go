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

// Past is what the cluster may still have of earlier commits. All but its Lapse is about an applier.
type Past struct {
	// Lapse is nil to let the cluster win.
	Lapse *Lapse
	// Commits are the last applied one, and then each later one before the tip
	// that touches the folder. There are none if it is unknown, or nothing was applied.
	Commits []workspace.Files
	// Mirrored says for each of Commits whether the next change to the folder was
	// this target's own. The cluster had then moved on from that commit, so a
	// person who sets one of its values is undoing an edit. It may be nil.
	Mirrored []bool
	// Complete is false if commits were left out.
	Complete bool
	// Current says that nothing which the folder reads has changed since the
	// applied commit. Commits are then not needed.
	Current bool
	// Unsettled says that a live value may be left from a commit before the applied one.
	Unsettled bool
	// Inventory has the objects that the applier counts as its own, and Prunes
	// says that it deletes those which it no longer renders.
	Inventory map[object.ID]bool
	Prunes    bool
	// PrunesStrays says that it then also deletes what it wrote and no longer lists.
	PrunesStrays bool
	// Concealed says that it prunes, and has objects of which the target may not learn.
	// Unread says that nothing is known of it but its marks on live objects.
	Concealed, Unread bool
	// Elsewhere says that it applies other folders of the branch, and not this one.
	Elsewhere bool
}

// find returns an object as a commit renders it, and reports false if that cannot be told.
func (p *Planner) find(commit int, id object.ID, live ...*object.Object) (*source.Manifest, bool) {
	f, tried := p.opened[commit]
	if !tried {
		if opened, err := folder.Open(p.Commits[commit], p.config); err == nil {
			f = opened
		}
		p.opened[commit] = f
	}
	return findAsOf(f, id, live...)
}

// findAsOf reports false if it cannot be told what a folder, which may be nil, has of an object.
func findAsOf(f *folder.Folder, id object.ID, live ...*object.Object) (*source.Manifest, bool) {
	if f == nil || f.Broken() != nil {
		return nil, false
	}
	found, doubt := f.Find(id, live...)
	return found, doubt == nil
}

// valueAt takes a nil manifest.
func valueAt(m *source.Manifest, path object.Path) any {
	if m == nil {
		return nil
	}
	value, _ := path.Get(m.Fields)
	return value
}

func (p *Planner) mirrored(commit int) bool { return commit < len(p.Mirrored) && p.Mirrored[commit] }

// rendering takes the last commit that rendered something, or -1.
func (p *Planner) rendering(commit int) actor.Rendering {
	switch {
	case commit < 0:
		return actor.Never
	case p.mirrored(commit):
		return actor.BeforeOurs
	}
	return actor.BeforeOthers
}

// byOthers returns a test for the fields of a change to a document that are not known to be a person's.
// It gathers the facts by which package actor tells what an applier left from what people did while nobody watched.
func (p *Planner) byOthers(c folder.Change, v *model.Verdict) func(object.Change) bool {
	var (
		owner = p.config.Rules.Writers(p.config.Applier, c.Live)
		facts = map[string]actor.Listed{}
		// No commit says what a chart or a remote base was like when it was applied.
		complete = p.Complete && p.config.Applier.Updates(c.Found.Fields) && !c.Found.Fetched
		next     = c.Found
		// missing is set if the commit after the present one lacks the document.
		missing, madeByOthers bool
	)
	for commit := range slices.Backward(p.Commits) {
		found, known := p.find(commit, c.ID, c.Live)
		if complete = complete && known; found == nil {
			madeByOthers = madeByOthers || known && !p.mirrored(commit) && !missing
			missing = true
			continue
		}
		missing = false
		then := p.folder.Merge(found, nil, c.Live)
		found = then.Found
		// A token that nothing explains may have stood for the live value.
		if complete = complete && !then.Diverges() && then.Merged.Fields != nil; then.Merged.Fields == nil {
			continue
		}
		for _, field := range c.Merged.Changes {
			known := facts[field.Path.String()]
			if known.Rendered == actor.Never && !then.Merged.Touches(c.Live.Type, field) {
				known.Rendered = p.rendering(commit)
			}
			was, _ := field.Path.Get(found.Fields)
			is, _ := field.Path.Get(next.Fields)
			known.Contested = known.Contested || !p.mirrored(commit) && !object.Equal(was, is)
			facts[field.Path.String()] = known
		}
		next = found
		// Older commits say nothing more of a value that a later one renders.
		if !slices.ContainsFunc(c.Merged.Changes, func(field object.Change) bool { return facts[field.Path.String()].Rendered == actor.Never }) {
			break
		}
	}
	var doubts []object.Path
	actors := map[string]model.Actor{}
	for _, field := range c.Merged.Changes {
		known := facts[field.Path.String()]
		known.Owner, known.Complete, known.Unsettled = owner(field.Path), complete, p.Unsettled
		known.Contested = known.Contested || madeByOthers
		by := actor.OfListed(known)
		switch {
		case by == model.Unknown && p.approved:
			by = model.Person
		case by == model.Unknown:
			doubts = append(doubts, field.Path)
		case by == model.Applier && (known.Owner != object.ByApplier || known.Contested || !p.Complete):
			v.Outstanding = true
		}
		actors[field.Path.String()], v.Undone = by, v.Undone || known.Owner == object.ByApplier && known.Rendered == actor.BeforeOurs && !known.Contested
	}
	if len(doubts) > 0 {
		v.Doubts = append(v.Doubts, drift(c, doubts))
	}
	return func(field object.Change) bool { return actors[field.Path.String()] != model.Person }
}

// lastHolder returns the latest commit that renders an object, or -1.
func (p *Planner) lastHolder(id object.ID) int {
	for commit := range slices.Backward(p.Commits) {
		if found, _ := p.find(commit, id); found != nil {
			return commit
		}
	}
	return -1
}

// changedByOthers reports whether somebody else has changed a document, given as the tip has it, since the applied commit.
func (p *Planner) changedByOthers(id object.ID, next *source.Manifest) bool {
	for commit := range slices.Backward(p.Commits) {
		found, _ := p.find(commit, id)
		if !p.mirrored(commit) && !object.Equal(valueAt(found, nil), valueAt(next, nil)) {
			return true
		}
		next = found
	}
	return false
}

// awaitsPrune reports whether an apply would delete an object that the folder no longer renders.
func (p *Planner) awaitsPrune(live *object.Object) bool {
	return p.Prunes && (p.Inventory[live.ID] || p.PrunesStrays && p.config.Applier.Wrote(live)) && p.lastHolder(live.ID) >= 0
}

// applied reports whether the object of a document at the tip has been in the
// cluster, and no apply can have taken it away.
func (p *Planner) applied(id object.ID) bool {
	certain := p.Complete
	for commit := range p.Commits {
		found, known := p.find(commit, id)
		if known && (found == nil || p.config.Applier.Skips(found.Fields)) {
			return false
		}
		certain = certain && known
	}
	return p.Inventory[id] || certain && len(p.Inventory) == 0
}
