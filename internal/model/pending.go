package model

import (
	"time"

	"backflow.dev/backflow/internal/object"
)

// Actor is who made an edit.
type Actor string

// The actors.
const (
	Person  Actor = "Person"
	Applier Actor = "Applier"
	// Controller is a well-known program other than the applier, and Stranger any other service account that is no person's.
	Controller Actor = "Controller"
	Stranger   Actor = "Stranger"
	// Unknown is a person or the applier, and the edit itself does not tell which.
	Unknown Actor = "Unknown"
)

// Op is what an edit does to its object's document.
type Op string

// The operations.
const (
	Update Op = "Update"
	Create Op = "Create"
	Delete Op = "Delete"
	// Restate writes the live state, which a snapshot found and could not commit.
	Restate Op = "Restate"
	// Sweep removes a document whose object a snapshot lacked.
	Sweep Op = "Sweep"
)

// Reason says why a change is not on the branch.
type Reason string

// A change is on its way for the first three reasons, and waits for a person for the others.
const (
	ReasonHeld     Reason = "Held"
	ReasonUnpushed Reason = "Unpushed"
	ReasonInReview Reason = "InReview"

	// ReasonRemoval is for a deletion that may have been meant to have the object made anew.
	ReasonRemoval Reason = "Removal"
	// ReasonMassDeletion is for deletions or a sweep that would remove too many documents.
	ReasonMassDeletion Reason = "MassDeletion"
	// ReasonConflict is for an edit that would take back a commit, a deletion or a discard.
	ReasonConflict Reason = "Conflict"
	// ReasonDrift is for a live value that a snapshot found, and that may be older than what Git has.
	ReasonDrift Reason = "Drift"
	// ReasonPossibleSecret is for a new value that looks like a credential.
	ReasonPossibleSecret Reason = "PossibleSecret"
	// ReasonRejected is for a commit that the Git host would not take.
	ReasonRejected Reason = "Rejected"
	// ReasonRefused is for an edit that the folder cannot take. It cannot be approved.
	ReasonRefused Reason = "Refused"
	// ReasonNoHome is for a new object that several targets could take. It cannot be approved.
	ReasonNoHome Reason = "NoHome"
	// ReasonUnknownActor is for a removal or a deletion that may be the applier's.
	ReasonUnknownActor Reason = "UnknownActor"
	// ReasonUnknownWriter is for the writes of a [Stranger].
	ReasonUnknownWriter Reason = "UnknownWriter"
	// ReasonApplierMismatch is for an edit while the applier applied something else, or a person's deletion while it was missing.
	ReasonApplierMismatch Reason = "ApplierMismatch"
)

// Reasons returns them all.
func Reasons() []Reason {
	return []Reason{
		ReasonHeld, ReasonUnpushed, ReasonInReview, ReasonRemoval, ReasonMassDeletion, ReasonConflict, ReasonDrift, ReasonPossibleSecret,
		ReasonRejected, ReasonRefused, ReasonNoHome, ReasonUnknownActor, ReasonUnknownWriter, ReasonApplierMismatch,
	}
}

// Waits reports whether a change with this reason needs a person's decision.
// One with no reason is not pending at all.
func (r Reason) Waits() bool {
	return r != "" && r != ReasonHeld && r != ReasonUnpushed && r != ReasonInReview
}

// NeedsApproval reports whether a wait for this reason lasts until a person ends it. Other changes are tried again.
func (r Reason) NeedsApproval() bool {
	return r.Waits() && !r.IsRefusal() && r != ReasonRejected
}

// IsRefusal reports whether the remedy is in Git or on the object, so that no approval could help.
func (r Reason) IsRefusal() bool { return r == ReasonRefused || r == ReasonNoHome }

// Change is the edits of one object that are not on the branch, for one reason. For
// [ReasonUnknownWriter] it is those of one writer. It holds no value.
type Change struct {
	// ID stands for exactly these edits and what they would replace in Git. It is the same after a restart.
	ID     string
	Object object.ID
	// Others counts the further objects of an unknown writer, and Manager is its field manager.
	Others  int
	Manager string
	// Op is that of the last edit that is about the whole object, if there is one.
	Op Op
	// Author is zero if it is unknown, or if there are several.
	Author object.Author
	// Fields are the paths that the edits changed. There are none for a whole object.
	Fields []string
	// Added are those that the edits brought in, and that are still live. Undone is set if nothing of the edits is.
	Added  []string
	Undone bool
	Since  time.Time
	Reason Reason
	// Problem has the folder's words for [ReasonRefused]. Its Reason has the host's for
	// [ReasonRejected], and the cause of a [ReasonConflict] that is not with a change in Git.
	Problem Problem
	// URL is that of the pull request of [ReasonInReview]. Lapsed is set once the edits are no longer kept live.
	URL    string
	Lapsed bool
}

// Pending is what a target has that is not on the branch. It leaves out what
// has been on its way for less than five seconds.
type Pending struct {
	// Changes are the first 50, waiting ones first and then the oldest.
	Changes []Change
	Counts  map[Reason]int
	// Digest stands for all the waiting changes, and is empty if there are none.
	Digest string
}

// Decide approves or discards changes of a target. It is answered at once by [Decided].
type Decide struct {
	Target TargetID
	// Discard is false to approve.
	Discard bool
	// Names are each a [Change.ID] or the [Pending.Digest]. To discard, a name may
	// also be an object's, as "deployment/web" or "deployment/shop/web".
	Names []string
}

// Decided answers [Decide]. If any name is refused, nothing was decided.
type Decided struct {
	// Changes counts those that were approved or discarded.
	Changes int
	// Refusals each begin with a name, and say why it cannot be decided.
	Refusals []string
	GivenUp  []GivenUp
}

// GivenUp is a change that was discarded, with the last state that was seen of its object, which may be nil.
type GivenUp struct {
	Change Change
	Object *object.Object
}

// Waiting reports that a change has begun to wait for a person.
type Waiting struct {
	Target TargetID
	Change Change
	// Object is the last state that was seen. It is nil if there is none, and for the writes of a [Stranger].
	Object *object.Object
}

func (Decide) input()   {}
func (Decided) effect() {}
func (Waiting) effect() {}
