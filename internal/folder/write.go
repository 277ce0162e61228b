package folder

import (
	"fmt"
	"path"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const undocumentedReason = "the folder has no document for it, because a commit removed that or it is applied from elsewhere; " +
	"restore the document or make the change in Git, or add the object to spec.ignore.objects"

const discardedReason = "the object was discarded as a whole, and a new document for it would have all of its fields"

// Write plans an edit, a sweep or some restated objects. Past is only needed
// for a Secret and to restate.
func (f *Folder) Write(w model.Write, past *Past) model.Verdict {
	if problem := f.start(); problem != nil {
		return model.Verdict{Diverged: []model.Problem{*problem}}
	}
	switch {
	case f.broken != nil:
		return f.brokenVerdict()
	case len(w.Restate) > 0:
		return f.restate(w, past)
	case w.Edit == nil:
		return f.Remove(w.Sweep)
	case w.Edit.After == nil:
		return f.delete(w)
	}
	return f.edit(w, past)
}

func (f *Folder) delete(w model.Write) model.Verdict {
	if judged := w.Approved || w.Proposed; !w.Uncontested {
		if found := f.Compare(w); !found.InGit && (judged && found.Theirs != w.Theirs || !judged && found.Unapplied) {
			return model.Verdict{Conflict: true, Theirs: found.Theirs}
		}
	}
	return f.Remove([]object.ID{w.Edit.ID})
}

// edit gives an object with no document one, but with an applier only if it is
// new: what the folder renders is then for commits to decide too.
func (f *Folder) edit(w model.Write, past *Past) (v model.Verdict) {
	e := *w.Edit
	if f.followEdit(e) {
		c := f.prepare(e.Before, e.After)
		c.whole, c.cleared = true, w.Cleared
		theirs := c.theirs()
		if c.yieldToGit(w) {
			return model.Verdict{Conflict: true, Theirs: theirs}
		}
		switch f.vetSecret(c, e, past); {
		case !c.creates():
		case w.IfMissing == model.MissingWasDiscarded:
			return model.Verdict{Conflict: true, Refused: []model.Problem{{Object: c.id, Reason: discardedReason}}}
		case !f.mayCreate(w):
			c.problem = &model.Problem{Object: c.id, Reason: undocumentedReason}
		}
		v.Elsewhere = c.found == nil && c.idle && !w.Outlived()
		if v.Elsewhere && f.config.Applier.Rivals(e.After) && !e.ByKeeper() {
			v.Keeper = e.After.Keeper()
		}
		changes := []*change{c}
		f.carryOut(changes)
		if f.record(changes, &v); c.withheld != nil {
			v.Theirs = theirs
		} else if c.found != nil && c.problem == nil {
			v.Unwritten = f.config.Rules.Unwritten(c.merged.Fields, e)
		}
	}
	v.Elsewhere = !f.config.Applier.IsZero() && (v.Elsewhere || f.renderedID(e.After.ID) != e.After.ID)
	return v
}

func (f *Folder) mayCreate(w model.Write) bool {
	if w.IfMissing != model.MissingAsUsual {
		return w.IfMissing != model.MissingWasRemoved
	}
	a, e := f.config.Applier, w.Edit
	return a.IsZero() || e.Before == nil && (!e.Trace.Entered || !a.Wrote(e.After))
}

// Remove plans to take out the documents of objects. Those that have none need nothing.
func (f *Folder) Remove(ids []object.ID) model.Verdict {
	if f.broken != nil {
		return f.brokenVerdict()
	}
	var (
		v       model.Verdict
		changes []*change
	)
	seen := map[object.ID]bool{}
	for _, id := range ids {
		// An applier prunes the generations that Git no longer names.
		if !seen[id] && f.followRemoval(id) && (f.config.Applier.IsZero() || f.renderedID(id) == id) {
			c := &change{id: id}
			c.found, c.problem = f.find(id)
			c.idle = c.found == nil
			f.protect(c)
			changes = append(changes, c)
		}
		seen[id] = true
	}
	f.carryOut(changes)
	f.record(changes, &v)
	return v
}

func (f *Folder) brokenVerdict() model.Verdict {
	return model.Verdict{Diverged: []model.Problem{*f.broken}}
}

// find returns neither result for an object that is not in the folder.
func (f *Folder) find(id object.ID, live ...*object.Object) (found *manifest, doubt *model.Problem) {
	for _, s := range f.stores() {
		m, problem := s.find(id, live...)
		switch {
		case problem != nil:
			return nil, problem
		case m != nil && found != nil:
			return nil, m.blame(nil, againReason(found.origin(), m.origin()))
		case m != nil:
			found = m
		}
	}
	if found == nil {
		doubt = f.plain.suspect(id)
	}
	return found, doubt
}

// prepare merges a live change into its manifest. A nil before asks for the whole live state.
func (f *Folder) prepare(before, after *object.Object) *change {
	c := &change{id: after.ID, live: after}
	if c.found, c.problem = f.find(c.id, before, after); c.found != nil {
		c.merge(f.config.Rules, c.found, before)
		c.idle = len(c.merged.Changes) == 0
	}
	if c.found != nil || c.problem != nil {
		return c
	}
	for _, s := range f.stores() {
		if c.problem = s.templated(c.id); c.problem != nil {
			c.token = true
			return c
		}
	}
	c.idle = f.belongsElsewhere(after) || f.getsNoDocument(after)
	return c
}

// getsNoDocument reports whether an object is mirrored only into a document that it already has.
func (f *Folder) getsNoDocument(o *object.Object) bool {
	return o.Generated() || o.RunsOnce() && f.config.Unnamed != nil && f.config.Unnamed(o)
}

// belongsElsewhere reports whether an object that the folder lacks has its manifest in another place.
func (f *Folder) belongsElsewhere(o *object.Object) bool {
	a, held := f.config.Applier, f.config.HeldElsewhere
	return a.Rivals(o) || a.Disposes(o) || held != nil && held(o.ID)
}

// creates reports whether the change is about to add a document.
func (c *change) creates() bool { return c.live != nil && c.found == nil && c.pending() }

// carryOut hands each store its changes together, so that it can verify them at once.
func (f *Folder) carryOut(changes []*change) {
	batches, secrets := map[store][]*change{}, map[store][]*change{}
	for _, c := range changes {
		if c.pending() && c.id.IsSecret() && c.live == nil {
			f.guardRemoval(c)
		} else if c.pending() && c.id.IsSecret() {
			f.conceal(c)
		}
		if !c.pending() {
			continue
		}
		s := f.storeFor(c)
		if fitsLater := s == f.plain && c.found == nil && c.secret == nil; !fitsLater {
			f.config.fit(c)
		}
		if c.pending() && c.secret != nil {
			secrets[s] = append(secrets[s], c)
		} else if c.pending() {
			batches[s] = append(batches[s], c)
		}
	}
	for _, s := range f.stores() {
		if len(batches[s]) > 0 {
			s.write(batches[s])
		}
		f.writeSecrets(s, secrets[s])
	}
}

func (f *Folder) storeFor(c *change) store {
	if c.found != nil {
		return c.found.store
	}
	if len(f.overlays) > 0 {
		name := path.Join(f.config.Path, f.config.Placement.path(c.live))
		for _, o := range f.overlays {
			if within(o.dir, name) {
				return o
			}
		}
	}
	return f.plain
}

func (f *Folder) record(changes []*change, v *model.Verdict) {
	for _, c := range changes {
		if c.withheld != nil {
			v.Doubts = append(v.Doubts, *c.withheld)
		}
		switch {
		case c.problem != nil:
			v.Refused = append(v.Refused, *c.problem)
			continue
		case c.idle:
			continue
		case c.live == nil:
			f.journal.removed(c.id, c.found.built)
		case c.found == nil:
			f.journal.created(c.live, f.config.Rules)
			v.Added++
		default:
			for _, field := range append(f.journal.encrypted(c), f.journal.updated(c.live, c.found.built, c.built)...) {
				v.Replaced = append(v.Replaced, fmt.Sprintf("%s %s, which was %s in Git", c.id, field.Path, object.Brief(field.Old)))
			}
		}
		v.Changed = true
	}
}
