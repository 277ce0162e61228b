package folder

import (
	"cmp"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
)

const undocumentedReason = "the folder has no document for it, because a commit removed that or it is applied from elsewhere; " +
	"restore the document or make the change in Git, or add the object to spec.ignore.objects"

const discardedReason = "the object was discarded as a whole, and a new document for it would have all of its fields"

const generationReason = "it has other data than its generator in Git, and may come from a changed copy of the folder or from an old one"

// History knows the commits since the one that is applied.
type History interface {
	// Unapplied refuses to replace a Secret's document that one of them may have changed, or returns nil.
	Unapplied(c Change) *model.Problem
}

// Write plans an edit or a sweep.
func (f *Folder) Write(w model.Write, history History) model.Verdict {
	switch problem := f.Start(); {
	case problem != nil:
		return model.Verdict{Diverged: []model.Problem{*problem}}
	case w.Edit == nil:
		return f.Remove(w.Sweep)
	case w.Edit.After == nil:
		return f.delete(w)
	}
	var v model.Verdict
	if f.Follow(*w.Edit) || f.bypassesApplier(*w.Edit) {
		v = f.edit(w, history)
	}
	v.Elsewhere = !v.Conflict && !f.config.Applier.IsZero() && (v.Elsewhere || f.RenderedID(w.Edit.After.ID) != w.Edit.After.ID)
	return v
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
func (f *Folder) edit(w model.Write, history History) (v model.Verdict) {
	e := *w.Edit
	c, home, mayCreate := f.prepareEdit(w)
	c.whole, c.cleared = true, w.Cleared
	theirs := c.theirs()
	c, conflict := c.yieldToGit(w)
	if conflict {
		return model.Verdict{Conflict: true, Theirs: theirs}
	}
	switch c = f.vetSecret(c, e, history); {
	case c.Pending() && !w.Approved && f.bypassesApplier(e):
		return model.Verdict{Conflict: true, Theirs: theirs, Refused: []model.Problem{{Object: c.ID, Reason: generationReason}}}
	case !c.Creates():
	case w.IfMissing == model.MissingWasDiscarded:
		return model.Verdict{Conflict: true, Refused: []model.Problem{{Object: c.ID, Reason: discardedReason}}}
	case !mayCreate:
		c = c.Refused(&model.Problem{Object: c.ID, Reason: undocumentedReason})
	}
	v.Elsewhere = c.Found == nil && c.Idle && !w.Outlived()
	if v.Unmirrored = v.Elsewhere && (home.Here || f.config.Applier.Rivals(e.After) && !e.ByKeeper()); v.Unmirrored {
		v.Keeper = e.After.Keeper()
	}
	results := f.Plan([]Change{c})
	if r := results[0]; r.withheld != nil {
		v.Theirs = theirs
	} else if r.Found != nil && r.Refusal == nil {
		v.Unwritten = f.config.Rules.Unwritten(r.Merged.Fields, e)
		v.Defaulted = e.Before != nil && slices.ContainsFunc(r.Merged.Changes, func(field object.Change) bool {
			_, had := field.Path.Get(e.Before.Content())
			return had && field.Op == object.Add
		})
	}
	return Tally(results, v)
}

// vetSecret refuses an edit of a Secret whose document cannot be replaced just now.
func (f *Folder) vetSecret(c Change, e object.Edit, history History) Change {
	if c.Refusal != nil || c.Stored.Document == nil {
		return c
	}
	// Without hashes, nothing shows that the document has this state already.
	if c.Idle = c.Idle && (e.Before != nil || !c.Stored.Opaque); !c.Idle {
		c = c.Refused(history.Unapplied(c))
	}
	if c.Pending() && c.Stored.Opaque {
		return c.Refused(f.secrets().Substituted(c.Found, c.Stored, cmp.Or(e.Before, e.After)))
	}
	return c
}

// Remove plans to take out the documents of objects. Those that have none need nothing.
func (f *Folder) Remove(ids []object.ID) model.Verdict {
	if f.broken != nil {
		return model.Verdict{Diverged: []model.Problem{*f.broken}}
	}
	var changes []Change
	seen := map[object.ID]bool{}
	for _, id := range ids {
		// An applier prunes the generations that Git no longer names.
		if !seen[id] && f.followRemoval(id) && (f.config.Applier.IsZero() || f.RenderedID(id) == id) {
			found, problem := f.Find(id)
			if found != nil {
				problem = f.stillNeeded(id, found)
			}
			changes = append(changes, Change{ID: id, Found: found, Idle: found == nil}.Refused(problem))
		}
		seen[id] = true
	}
	return Tally(f.Plan(changes), model.Verdict{})
}

// stillNeeded refuses to remove a Namespace or a CustomResourceDefinition that other
// documents need. What went with it in the cluster stays in the folder, which
// could not be applied without it.
func (f *Folder) stillNeeded(removed object.ID, m *source.Manifest) *model.Problem {
	var needs func(object.ID) bool
	switch {
	case removed.Group == "" && removed.Kind == "Namespace":
		needs = func(id object.ID) bool { return id.Namespace == removed.Name && id.Kind != removed.Kind }
	case removed.Group == "apiextensions.k8s.io" && removed.Kind == "CustomResourceDefinition":
		spec := object.AsMap(m.Fields["spec"])
		needs = func(id object.ID) bool {
			return id.Group == spec["group"] && id.Kind == object.AsMap(spec["names"])["kind"]
		}
	default:
		return nil
	}
	// They are counted and not named, as the target may not be allowed to read them.
	if n := len(slices.DeleteFunc(f.objects(), func(id object.ID) bool { return !needs(id) })); n > 0 {
		return m.Blame(nil, fmt.Sprintf(
			"%d of the folder's documents could not be applied without it; remove them and it in Git, or create it again", n))
	}
	return nil
}
