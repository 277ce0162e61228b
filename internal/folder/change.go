package folder

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/secret"
	"backflow.dev/backflow/internal/source"
)

// Change is what a live state asks of an object's document. Its methods return narrower ones.
type Change struct {
	ID object.ID
	// Live is nil for a removal, and Found for an object that is new to the folder.
	Live  *object.Object
	Found *source.Manifest
	// Stored is set for a Secret that may be replaced. Found is then revealed.
	Stored secret.Stored
	// Merged is in terms of Found's fields.
	Merged object.Merged
	// Edited is set if the change was seen to happen, and not only its outcome.
	Edited bool
	// Refusal is why it cannot be written. Idle is set if there is nothing to write.
	Refusal *source.Refusal
	Idle    bool

	// whole is set if no field may be written without the others, and cleared if credentials may be.
	whole, cleared bool
	// Once it is planned, withheld is what was left out as a likely credential, and replaced are the fields that overrode somebody's commit.
	withheld *model.Doubt
	replaced []object.Change
}

// Pending reports whether there is something to write, and nothing against it.
func (c Change) Pending() bool { return c.Refusal == nil && !c.Idle }

// Creates reports whether the change is about to add a document.
func (c Change) Creates() bool { return c.Live != nil && c.Found == nil && c.Pending() }

// Diverges reports whether a token keeps the folder from accounting for the live state.
func (c Change) Diverges() bool { return c.Refusal != nil && c.Refusal.Token }

// Refused returns the change as one that cannot be written, unless the problem is nil.
func (c Change) Refused(problem *model.Problem) Change {
	c.Refusal = cmp.Or(source.Refuse(problem), c.Refusal)
	return c
}

// Skipped returns the change as one that needs nothing, and so is not refused either.
func (c Change) Skipped() Change {
	c.Idle, c.Refusal = true, nil
	return c
}

// Without returns the change to a document without the fields that pass a test.
func (c Change) Without(test func(object.Change) bool) Change {
	all := c.Merged.Changes
	if !slices.ContainsFunc(all, test) {
		return c
	}
	c.Merged = c.Merged.Only(c.Live.Type, c.Found.Fields, func(field object.Change) bool { return !test(field) })
	for i, field := range c.Merged.Changes {
		if at := slices.IndexFunc(all, func(was object.Change) bool { return was.Path.Equal(field.Path) }); at >= 0 {
			c.Merged.Changes[i].Foreign, c.Merged.Changes[i].Was = all[at].Foreign, all[at].Was
		}
	}
	if c.Idle = false; len(c.Merged.Changes) == 0 {
		return c.Skipped()
	}
	return c
}

// Prepare merges a live change into its manifest. A nil before asks for the whole live state.
func (f *Folder) Prepare(before, after *object.Object) Change {
	found, problem := f.Find(after.ID, before, after)
	if found != nil {
		return f.Merge(found, before, after)
	}
	c := Change{ID: after.ID, Live: after, Refusal: source.Refuse(problem)}
	for _, s := range f.sources() {
		if c.Refusal == nil {
			c.Refusal = s.MayYield(after)
		}
	}
	c.Idle = c.Refusal == nil && (f.belongsElsewhere(after) || f.getsNoDocument(after))
	return c
}

// Merge is Prepare for a given manifest, which may be that of another commit.
func (f *Folder) Merge(found *source.Manifest, before, after *object.Object) Change {
	c := Change{ID: after.ID, Live: after, Found: found, Edited: before != nil}
	if c.ID.IsSecret() {
		c.Found, c.Stored = f.secrets().Reveal(*found, before, after)
	}
	c.Merged, c.Refusal = f.target.Merge(c.Found, before, after)
	c.Idle = len(c.Merged.Changes) == 0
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

// HasOtherRecipients reports whether a Secret's document is encrypted for others than it would be now.
func (f *Folder) HasOtherRecipients(c Change) bool {
	if !c.Stored.Document.Encrypted() {
		return false
	}
	recipients, problem := f.secrets().Recipients(c.ID, c.Found.At.File)
	return problem == nil && !c.Stored.Document.IsFor(recipients)
}
