package folder

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/secret"
	"backflow.dev/backflow/internal/source"
)

// yieldToGit keeps an edit from replacing Git's own change with a value that is no longer
// live, or that was approved in the place of another. It also reports whether that leaves a conflict.
func (c Change) yieldToGit(w model.Write) (_ Change, conflict bool) {
	if c.Refusal != nil {
		return c, false
	}
	outdated := w.Approved && c.theirs() != w.Theirs
	c.Idle = c.Idle || c.Found == nil && w.Outlived()
	c = c.Without(func(field object.Change) bool {
		return c.isTheirs(field) && slices.ContainsFunc(w.Replaced, field.Path.Overlaps)
	})
	if w.Uncontested {
		for i := range c.Merged.Changes {
			c.Merged.Changes[i].Foreign = false
		}
		return c, false
	}
	return c, slices.ContainsFunc(c.Merged.Changes, func(field object.Change) bool {
		// Without hashes, nothing shows which of a Secret's values a commit has changed.
		theirs := c.isTheirs(field) || c.Stored.Opaque && secret.IsData(field)
		return outdated || theirs && slices.ContainsFunc(w.Overwritten, field.Path.Overlaps)
	})
}

// isTheirs reports whether Git has something else in a field than the edit began with. A creation began with nothing.
func (c Change) isTheirs(field object.Change) bool { return field.Foreign || !c.Edited }

// theirs returns what the change would replace.
func (c Change) theirs() model.Digest {
	if c.Stored.Document != nil {
		return digestOf(c.Stored.Document)
	}
	if c.ID.IsSecret() {
		return digest(c.Found)
	}
	values := object.Fields{}
	for _, field := range c.Merged.Changes {
		if c.isTheirs(field) {
			values[field.Path.String()] = field.Old
		}
	}
	return digestOf(values)
}

// Digest stands for an object's document, with all that is planned.
func (f *Folder) Digest(id object.ID) model.Digest {
	found, _ := f.Find(id)
	return digest(found)
}

// digest is empty for a nil manifest. It goes by the files alone, and so tells nothing of a Secret's values.
func digest(m *source.Manifest) model.Digest {
	if m == nil {
		return ""
	}
	return digestOf(m.Built)
}

func digestOf(values object.Fields) model.Digest {
	if len(values) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return model.Digest(hex.EncodeToString(sum[:8]))
}

// Compare says how the folder stands to a write of one object, and plans nothing.
func (f *Folder) Compare(w model.Write) model.Finding {
	var c Change
	switch {
	case f.broken != nil:
		return model.Finding{}
	case len(w.Sweep) > 0:
		return model.Finding{InGit: f.lacks(w.Sweep[0]), Theirs: f.Digest(w.Sweep[0])}
	case len(w.Restate) > 0:
		c = f.Prepare(nil, w.Restate[0])
	case w.Edit.After == nil:
		found, _ := f.Find(w.Edit.ID)
		return model.Finding{InGit: f.lacks(w.Edit.ID), Theirs: digest(found), Unapplied: found != nil && !w.Uncontested && f.isAheadOf(w.Edit.Before)}
	default:
		var mayCreate bool
		if c, _, mayCreate = f.prepareEdit(w); c.Creates() && !mayCreate {
			return model.Finding{Removed: &model.Problem{Object: c.ID, Reason: undocumentedReason}}
		}
	}
	known := c.Found == nil || !c.ID.IsSecret() || c.Edited || !c.Stored.Opaque
	return model.Finding{InGit: c.Refusal == nil && c.Idle && known, Lacking: c.Pending(), Missing: c.Creates(), Theirs: c.theirs()}
}

// isAheadOf reports whether an object's document may have something else than its last state, which is nil if unknown.
func (f *Folder) isAheadOf(last *object.Object) bool {
	return last == nil || len(f.Prepare(nil, last).Merged.Changes) > 0
}

func (f *Folder) lacks(id object.ID) bool {
	found, doubt := f.Find(id)
	return doubt == nil && (found == nil || f.RenderedID(id) != id)
}
