// Package source says what every kind of source does: turn some files of a folder into objects,
// and write changes of those objects back into the files. Each kind is a package below this one.
package source

import (
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/workspace"
)

// Source is a part of a folder that yields objects. It answers with all that is planned.
type Source interface {
	// Objects returns the identities that the applier gives them. One may lack its namespace.
	Objects() []object.ID
	// Holds reports whether it yields a live object.
	Holds(id object.ID) bool
	// Find returns neither result for an object that it does not yield.
	// The live states, if any, say how the cluster spells generated names.
	Find(id object.ID, live ...*object.Object) (*Manifest, *model.Problem)
	// MayYield is for an object that was not found. It says why the object may be this source's all the same, or returns nil.
	MayYield(live *object.Object) *Refusal
	// Refresh follows somebody else's changes and what has changed outside the repository, and returns the objects that it may have lost. It fails only if the repository does.
	Refresh(changed []string) (had []object.ID, err error)
	// Write plans each change whole or not at all, and returns an outcome for each.
	Write(changes []Change) []Outcome
	// Survey describes it without a cluster.
	Survey() Survey
}

// Manifest is an object as a source yields it.
type Manifest struct {
	Source Source
	// Unit is the folder that is built to give it. It is empty for a loose manifest.
	Unit string
	// At is its document, or else what generates it. Own is set if that would go with the object.
	At  workspace.Place
	Own bool
	// Built is what the files give, and Fields what the applier makes of that.
	// Only Built may be written or quoted: Fields may hold a Secret's variables.
	Built, Fields object.Fields
	// Fetched is set if something that no commit records has a part in it, such as a remote base or a chart.
	Fetched bool
	// Installed is set for an object of a release, to which the folder's applier does nothing.
	Installed bool
	// Sealed is why it may not be edited, if so.
	Sealed string
	// Blame points at where a field is written. The field may be nil.
	Blame func(field object.Path, reason string) *model.Problem
}

// Refusal is why a change is not written.
type Refusal struct {
	model.Problem
	// Token is set if the cause is a token that something else has substituted.
	Token bool
}

// Refuse returns nil for a nil problem.
func Refuse(problem *model.Problem) *Refusal {
	if problem == nil {
		return nil
	}
	return &Refusal{Problem: *problem}
}

// Change is what the files must build for one object.
type Change struct {
	ID object.ID
	// Live is nil for a removal, and Found for an object that is new to the folder.
	Live  *object.Object
	Found *Manifest
	// Want is in terms of a manifest's Built. For a new object it has only the fields.
	Want object.Merged
	// Edited is set if the change was seen to happen, and not only its outcome.
	Edited bool
	// Outlived is set if the object is known as the work of a generator that is gone.
	Outlived bool
	// Cipher is set for a Secret, whose values are in none of the above.
	Cipher Cipher
}

// Cipher holds the values of a Secret, so that no source sees them.
type Cipher interface {
	// Encrypt returns a file's content with a document, and the values encrypted into it, in place of the one at a place.
	Encrypt(at workspace.Place, content []byte, document object.Fields) ([]byte, *model.Problem)
	// Intact reports whether an object is built with just the values of its encrypted document, and otherwise as it was.
	Intact(was, is, document object.Fields) bool
}

// Outcome is what became of a change. With neither Problem nor Idle, it is planned.
type Outcome struct {
	Problem *model.Problem
	// Idle is set if there was nothing to write.
	Idle bool
	// Written is the change's Want, without what is left for the applier to add.
	Written object.Merged
}

// Survey is what can be told about a source without a cluster.
type Survey struct {
	Objects []Surveyed
	// Faults are mistakes in its files. Limits are the edits that would be refused although nothing is wrong.
	Faults, Limits []model.Problem
}

// Surveyed is one object of a survey.
type Surveyed struct {
	ID object.ID
	*Manifest
	// Destination returns where a new value for one field would be tried first: a file, and the thing in it.
	// It is nil if a limit of the survey refuses every edit.
	Destination func(field object.Path, value any) (file, what string)
}
