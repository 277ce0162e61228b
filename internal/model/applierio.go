package model

import (
	"time"

	"backflow.dev/backflow/internal/object"
)

// Follow asks for an [Observed] now, and whenever the applier changes.
type Follow struct{ Applier object.Applier }

// Unfollow ends a [Follow], and voids what was asked of the applier.
type Unfollow struct{ Applier object.Applier }

// Observed is a reading of an applier. Readings arrive in the order in which they were made.
type Observed struct {
	Applier object.Applier
	// Err, if set, is why there is no State.
	Err   error
	State ApplierState
	// Targets has those that name the applier, each with nil or with the reason
	// why the applier does not cover it.
	Targets map[TargetID]*Obstacle
}

// Expect names the targets of the branch that have an applier. No applier is
// asked until each of them has been set.
type Expect struct{ Targets []TargetID }

// Purpose is why an applier is asked.
type Purpose string

// The purposes of an [Ask].
const (
	ToRefresh Purpose = "refresh"  // look at the branch
	ToRepair  Purpose = "repair"   // apply, to put back an edit that it overwrote
	ToCatchUp Purpose = "catch_up" // apply, because Git is ahead or an object is new
)

// Ask is a request to an applier, answered by an [Observed] and then [Answered].
// Each applier has at most one under way.
type Ask struct {
	Applier object.Applier
	Job     Job
	Purpose Purpose
	Commit  Revision
	Timeout time.Duration
	// Targets are the ones that the applier covers.
	Targets []TargetID
	// Completed is that of the applier's state. If it has changed, the answer is [AskBusy].
	Completed string
	// Deleted are the objects that it brought back after a person had deleted them.
	Deleted []object.ID
	// Rewrite is set if only these objects need the repair. They must be written even if they match the commit, so that the write can be amended.
	Rewrite []object.ID
}

// AskOutcome is how a request ended.
type AskOutcome string

// The outcomes of a request.
const (
	AskDone       AskOutcome = "done"
	AskBusy       AskOutcome = "busy"       // it was not made, since the applier's state had changed
	AskFailed     AskOutcome = "failed"     // the applier tried, and failed
	AskUnanswered AskOutcome = "unanswered" // it could not be made, timed out, or left no proof
)

// Answered answers [Ask].
type Answered struct {
	Applier object.Applier
	Job     Job
	Outcome AskOutcome
	Err     error
}

// Inspect asks for a new reading of an applier. It is answered by an [Observed] and then [Inspected].
type Inspect struct {
	Applier object.Applier
	Job     Job
}

// Inspected answers [Inspect].
type Inspected struct {
	Applier object.Applier
	Job     Job
	Err     error
}

// Keep is a write in the applier's name that the API server has yet to store. The object's
// edits up to Live have been delivered. It is answered at once by [Kept], or not at all.
type Keep struct {
	Target      TargetID
	Live, Write *object.Object
	DryRun      bool
	// Impersonated is set if the account is not the tool's own. The write is then only the applier's during a run.
	Impersonated bool
	// Release is the run of the object's release, if it has one.
	Release ReleaseRun
}

// Kept has the write that is to be stored in the place of a [Keep]'s.
type Kept struct{ Write *object.Object }

// Applied reports that the applier has applied some edits.
type Applied struct {
	Target TargetID
	// Waits has the time from the arrival of each until now.
	Waits []time.Duration
}

// Revisions are the commits that an applier reports. Either may be empty.
type Revisions struct{ Fetched, Applied Revision }

// Standing is where an applier's commits are on the branch.
type Standing struct {
	Fetched, Applied Location
	// Touches are what the commits after the applied one have changed.
	Touches []Touch
}

// Touch is some changed files that are alike.
type Touch struct {
	// Marked is set if their commits have the branch's committer and Backflow's trailers.
	Marked bool
	// Target has them in its folder, and names the applier. It is empty if there is none.
	Target TargetID
	// Built is set if the applier is known to build with one, and MayBeBuilt if that cannot be ruled out.
	Built, MayBeBuilt bool
}

// Location is where a commit is.
type Location struct {
	OnBranch bool
	// After is the newest of the [Fetch.Heads] that it contains.
	After Revision
}

// Suspect is why a change was taken for the applier's.
type Suspect string

// The reasons to withhold a change, as metrics show them.
const (
	SuspectApplied   Suspect = "applied"   // it is the applier's
	SuspectOverwrite Suspect = "overwrite" // it is the applier's, and undid an edit
	SuspectAmbiguous Suspect = "ambiguous" // a person may have made it, so it waits
	SuspectCascade   Suspect = "cascade"   // a deletion while the applier was gone or misdirected, which waits too
)

// Withheld reports a change that is not mirrored.
type Withheld struct {
	Target TargetID
	Object object.ID
	Reason Suspect
}

// NotMirrored reports a person's edit of an object that has no document. Keeper is as in [Verdict].
type NotMirrored struct {
	Target TargetID
	Object *object.Object
	Keeper string
	Author object.Author
}

// HoldReason is why the barrier holds an applier, as metrics show it.
type HoldReason string

// The reasons for a hold.
const (
	HoldSnapshots HoldReason = "initial_snapshots"
	HoldFolder    HoldReason = "folder_missing"
	HoldReplaced  HoldReason = "worker_replaced"
)

// Held reports that an applier's hold began, changed its reason, or with an
// empty Reason, lifted.
type Held struct {
	Applier object.Applier
	Reason  HoldReason
	// Target is one that it waits for.
	Target TargetID
}

func (Keep) input()         {}
func (Kept) effect()        {}
func (Applied) effect()     {}
func (Follow) effect()      {}
func (Unfollow) effect()    {}
func (Ask) effect()         {}
func (Inspect) effect()     {}
func (Withheld) effect()    {}
func (NotMirrored) effect() {}
func (Held) effect()        {}
