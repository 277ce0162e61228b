package model

import (
	"time"

	"backflow.dev/backflow/internal/object"
)

// AskRelease is a request to a release, which keeps objects on its applier's behalf and is a document of that
// one's folder. It is answered by an [Observed] and then [ReleaseAnswered], and voids an earlier one to that release.
type AskRelease struct {
	Applier object.Applier
	Job     Job
	Timeout time.Duration
	// Targets are the ones that ask. With none, the release is only watched.
	Targets []TargetID
	ReleaseRequest
}

// ReleaseRequest is answered once a release has the values that it should have at present.
type ReleaseRequest struct {
	// Release is the stamp of its objects, which may lack a namespace.
	Release object.Applier
	// Commit is the branch's head.
	Commit Revision
	// Known is no reason to answer.
	Known Hindrance
	// Rewrite has objects that it is then to write again, although it takes them for applied.
	Rewrite []*object.Object
	// Always lets that deploy what a manual release has yet to.
	Always bool
}

// ReleaseRun is what is known of how a release is writing just now.
type ReleaseRun struct {
	// Forces and RolledBack are as in [ApplierState].
	Forces, RolledBack bool
}

// Hindrance is why a release does not do what is asked. The zero one is none.
type Hindrance struct {
	// Phase is [ApplyObstructed] for a suspension, or else [ApplyFailing], [ApplyFrozen], [ApplyRolledBack] or [ApplyForeign].
	Phase ApplyPhase
	Cause string
}

// ReleaseAnswered answers [AskRelease]. It is a success if it has no hindrance.
type ReleaseAnswered struct {
	Applier, Release object.Applier
	Job              Job
	Hindrance        Hindrance
}

func (AskRelease) effect()     {}
func (ReleaseAnswered) input() {}
