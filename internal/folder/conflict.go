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
	outdated := w.Approved && c.theirs() != w.Theirs
	c.idle = c.idle || c.found == nil && w.Outlived()
	c.leaveOut(func(field object.Change) bool {
		return c.isTheirs(field) && slices.ContainsFunc(w.Replaced, field.Path.Overlaps)
	})
	if w.Uncontested {
		for i := range c.merged.Changes {
			c.merged.Changes[i].Foreign = false
		}
		return false
	}
	// Without hashes, nothing shows which of a Secret's values a commit has changed.
	opaque := c.found != nil && c.found.stored != nil && c.found.isOpaque()
	return slices.ContainsFunc(c.merged.Changes, func(field object.Change) bool {
		return outdated || (c.isTheirs(field) || opaque && isData(field)) && slices.ContainsFunc(w.Overwritten, field.Path.Overlaps)
	})
}

// isTheirs reports whether Git has something else in a field than the edit began with. A creation began with nothing.
func (c *change) isTheirs(field object.Change) bool { return field.Foreign || !c.edited }

// theirs returns what the change would replace.
func (c *change) theirs() model.Digest {
	if c.id.IsSecret() {
		return c.found.digest()
	}
	values := object.Fields{}
	for _, field := range c.merged.Changes {
		if c.isTheirs(field) {
			values[field.Path.String()] = field.Old
		}
	}
	return digestOf(values)
}

// Digest stands for an object's document, with all that is planned.
func (f *Folder) Digest(id object.ID) model.Digest {
	found, _ := f.find(id)
	return found.digest()
}

// digest takes a nil manifest. It goes by the files alone, and so tells nothing of a Secret's values.
func (m *manifest) digest() model.Digest {
	switch {
	case m == nil:
		return ""
	case m.stored != nil:
		return digestOf(object.Fields(m.stored))
	}
	return digestOf(m.built)
}

func digestOf(values object.Fields) model.Digest {
	if len(values) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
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
	var c *change
	switch {
	case f.broken != nil:
		return model.Finding{}
	case len(w.Sweep) > 0:
		found, _ := f.find(w.Sweep[0])
		return model.Finding{InGit: f.lacks(w.Sweep[0]), Theirs: found.digest()}
	case len(w.Restate) > 0:
		c = f.prepare(nil, w.Restate[0])
	case w.Edit.After == nil:
		found, _ := f.find(w.Edit.ID)
		return model.Finding{InGit: f.lacks(w.Edit.ID), Theirs: found.digest(), Unapplied: found != nil && !w.Uncontested && f.isAheadOf(w.Edit.Before)}
	default:
		if c = f.prepare(w.Edit.Before, w.Edit.After); c.creates() && !f.mayCreate(w) {
			return model.Finding{Removed: &model.Problem{Object: c.id, Reason: undocumentedReason}}
		}
	}
	known := c.found == nil || !c.id.IsSecret() || c.edited || !c.found.isOpaque()
	return model.Finding{InGit: c.problem == nil && c.idle && known, Missing: c.creates(), Theirs: c.theirs()}
}

// isAheadOf reports whether an object's document may have something else than its last state, which is nil if unknown.
func (f *Folder) isAheadOf(last *object.Object) bool {
	return last == nil || len(f.prepare(nil, last).merged.Changes) > 0
}

func (f *Folder) lacks(id object.ID) bool {
	found, doubt := f.find(id)
	return doubt == nil && (found == nil || f.renderedID(id) != id)
}
