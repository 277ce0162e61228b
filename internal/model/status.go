package model

import (
	"time"

	"backflow.dev/backflow/internal/object"
)

// BranchStatus is what the machine knows of the remote.
type BranchStatus struct {
	// Head is empty until the branch is known to exist.
	Head     Revision
	LastPush time.Time
	// Contacting is set while a fetch that was asked for has no answer. The
	// regular look for foreign commits does not set it, nor does a lost race.
	Contacting bool
	// Reached is set once a fetch has succeeded.
	Reached bool
	// FetchErr and PushErr stay set until the same operation succeeds.
	FetchErr, PushErr error
	RetainedBytes     int64
}

// Gate says whether a target's folder is known to render to what is live.
type Gate int

// The states of a gate.
const (
	GatePending  Gate = iota // edits are held
	GateOpen                 // edits are committed
	GateDiverged             // edits are dropped: all, or under Isolate those of the diverging objects
)

// StreamFailure is a collection that cannot be read.
type StreamFailure struct {
	Collection CollectionID
	Err        error
}

// TargetStatus is what the machine knows of a target.
type TargetStatus struct {
	Gate Gate
	// Stalled is set when a divergence stops the whole target.
	Stalled bool
	// Listing collections are waiting for their streams.
	Listing []CollectionID
	Failing []StreamFailure
	// CatchingUp is set while a snapshot or a sweep has yet to be pushed.
	CatchingUp bool

	// Held and Unpushed count edits, but not the retries of refused ones.
	Held, Unpushed int
	// LastCommit is the last one pushed by this machine that changed the folder.
	LastCommit Revision

	Pending Pending

	Divergences, Refusals []Problem
	// RetainedDocuments have no live object.
	RetainedDocuments int
	PendingPrune      PendingPrune
	// SweepErr says why an absence could not be confirmed.
	SweepErr error
	// Apply is nil without an applier.
	Apply *ApplyStatus
}

// PendingPrune is a sweep that waits for approval.
type PendingPrune struct {
	// Digest stands for exactly this set of objects.
	Digest  string
	Objects []object.ID
}

// ApplyPhase is how far an applier is with a target's folder.
type ApplyPhase int

// The phases of an applier.
const (
	ApplyUnread      ApplyPhase = iota // it has not been read yet
	ApplyObstructed                    // see [ApplyStatus.Obstacle]
	ApplyHeld                          // behind the barrier
	ApplyRolledBack                    // a person has had it apply an older commit
	ApplyFrozen                        // it may not be asked to apply just now
	ApplyUnasked                       // it has overwritten edits, and is never asked to apply
	ApplyFailing                       // it reports a failure, or a request to it failed
	ApplyUnfollowed                    // it answers, and does not get to the branch's commits
	ApplyForeign                       // a person has to release somebody else's commit
	ApplyUnpruned                      // it brought back a deleted object, and may not prune it
	ApplyUnrepaired                    // an edit is in Git, and applying did not make it live
	ApplyProgressing                   // it is being asked, or will get there by itself
	ApplyManual                        // nothing needs an apply, and it makes none by itself
	ApplyCurrent
)

// ApplyStatus is what the machine knows of a target's applier.
type ApplyStatus struct {
	Phase ApplyPhase
	// Release, unless it is zero, is the one of the applier's that the phase is about.
	Release object.Applier
	// Commit is the last that it applied, if that is on the branch.
	Commit   Revision
	Obstacle Obstacle
	Held     HoldReason
	// Failure is the cause of [ApplyFailing] or [ApplyFrozen], or why it cannot be read.
	Failure string
	// Objects are those of [ApplyUnasked], [ApplyUnpruned] and [ApplyUnrepaired]. With [ApplyCurrent]
	// they are live, have no document, and are beyond the applier's pruning.
	Objects []object.ID
}
