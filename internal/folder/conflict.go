package folder

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// yieldToGit keeps an edit from replacing Git's own change with a value that is no longer
// live, or that was approved in the place of another. It reports whether that leaves a conflict.
func (c *change) yieldToGit(w model.Write) (conflict bool) {
	if c.problem != nil {
		return false
	}
	c.idle = c.idle || c.found == nil && w.Outlived()
	c.leaveOut(func(field object.Change) bool {
		return c.isTheirs(field) && slices.ContainsFunc(w.Replaced, field.Path.Overlaps)
	})
	for i, field := range c.merged.Changes {
		c.merged.Changes[i].Foreign = field.Foreign && !w.Uncontested
	}
	return slices.ContainsFunc(c.merged.Changes, func(field object.Change) bool {
		return c.isTheirs(field) && (slices.ContainsFunc(w.Overwritten, field.Path.Overlaps) || w.Approved && !slices.Contains(w.Theirs, digestOf(field)))
	})
}

// isTheirs reports whether Git has something else in a field than the edit began with. A creation began with nothing.
func (c *change) isTheirs(field object.Change) bool { return field.Foreign || !c.edited }

// theirs returns Git's own changes that the change would replace.
func (c *change) theirs() (digests []model.Digest) {
	for _, field := range c.merged.Changes {
		if c.isTheirs(field) {
			digests = append(digests, digestOf(field))
		}
	}
	return digests
}

func digestOf(field object.Change) model.Digest {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %#v", field.Path, field.Old))
	return model.Digest(hex.EncodeToString(sum[:8]))
}

// leaveOut takes the fields that pass a test out of the change to a document, and reports whether there were any.
func (c *change) leaveOut(test func(object.Change) bool) bool {
	if !slices.ContainsFunc(c.merged.Changes, test) {
		return false
	}
	all := c.merged.Changes
	c.merged = c.merged.Only(c.live.Type, c.found.fields, func(field object.Change) bool { return !test(field) })
	for i, field := range c.merged.Changes {
		if at := slices.IndexFunc(all, func(was object.Change) bool { return was.Path.String() == field.Path.String() }); at >= 0 {
			c.merged.Changes[i].Foreign, c.merged.Changes[i].Was = all[at].Foreign, all[at].Was
		}
	}
	if c.idle = len(c.merged.Changes) == 0; c.idle {
		c.problem = nil // a document that may not be edited need not be
	}
	return true
}

// Compare says how the folder stands to a write of one object, and plans nothing.
func (f *Folder) Compare(w model.Write) model.Finding {
	switch {
	case f.broken != nil:
		return model.Finding{}
	case len(w.Sweep) > 0:
		return model.Finding{InGit: f.lacks(w.Sweep[0])}
	case len(w.Restate) > 0:
		return model.Finding{InGit: f.prepare(nil, w.Restate[0]).isInGit()}
	case w.Edit.After == nil:
		return model.Finding{InGit: f.lacks(w.Edit.ID)}
	}
	c := f.prepare(w.Edit.Before, w.Edit.After)
	return model.Finding{InGit: c.isInGit(), Theirs: c.theirs()}
}

// isInGit is false where that cannot be known.
func (c *change) isInGit() bool {
	return c.problem == nil && c.idle && (c.found == nil || !c.id.IsSecret() || c.edited || !c.found.isOpaque())
}

func (f *Folder) lacks(id object.ID) bool {
	found, doubt := f.find(id)
	return doubt == nil && (found == nil || f.renderedID(id) != id)
}
