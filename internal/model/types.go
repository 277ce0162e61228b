package model

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/object"
)

// TargetID names a target, as "namespace/name".
type TargetID string

// CollectionID names one resource type in one scope, within a target.
type CollectionID string

// Source is one collection of one target. An object belongs to at most one
// collection of a target, and the inputs of a source arrive in order.
type Source struct {
	Target     TargetID
	Collection CollectionID
}

// Generation ties a snapshot or a direct read to the request for it.
type Generation uint64

// Job ties the result of a fetch or push to the request for it.
type Job uint64

// Revision is a commit hash. Empty means no commit.
type Revision string

// Position is a point in a collection's history.
type Position struct {
	// Version is a resourceVersion.
	Version string `json:"version"`
	// Lineage changes when the namespace or the type is created anew, after
	// which the history before it is not this collection's.
	Lineage string `json:"lineage"`
}

// Settings are the branch's own.
type Settings struct {
	// Window is the silence that closes a commit, and MaxWait the longest that
	// a commit stays open.
	Window, MaxWait time.Duration
	// Interval is how often to look for foreign commits.
	Interval time.Duration
	// ByteLimit bounds held and unpushed edits together. Edits in a push that
	// is under way are outside it, since they may yet land.
	ByteLimit int64
	// Paused stops fetches and pushes. Edits are retained.
	Paused    bool
	Proposing Proposing
}

// Proposing is zero unless edits go into pull requests, and never to the branch.
type Proposing struct {
	// BranchPrefix begins the name of each side branch.
	BranchPrefix string
	// KeepLiveFor is how long a proposed edit is kept live.
	KeepLiveFor time.Duration
}

// Enabled reports whether there are pull requests.
func (p Proposing) Enabled() bool { return p != Proposing{} }

// PruneMode says when a document is removed.
type PruneMode int

// The prune modes.
const (
	PruneOnEvent PruneMode = iota // on an observed deletion
	PruneNever
	PruneAlways  // also when a snapshot lacks the object
	PruneConfirm // on an observed deletion that a person has approved
)

// CatchUp says what an applier is asked to apply. The more it allows, the greater it is.
type CatchUp int

// The catch-up policies.
const (
	CatchUpNever       CatchUp = iota - 1 // nothing
	CatchUpIfAutomated                    // an edit that it overwrote, unless that would release somebody else's commit
	CatchUpAlways                         // whatever Git has
)

// Policy is a target's settings.
type Policy struct {
	Prune PruneMode
	// PruneDelay is how long a deletion settles.
	PruneDelay time.Duration
	// MaxPrunePercent is the share of a collection's documents that may be removed in a short time without approval.
	MaxPrunePercent int
	// PruneDigest approves the sweep whose [PendingPrune] has this digest.
	PruneDigest string
	// OtherCluster says that the folder was mirrored from another cluster. What
	// this one lacks was never deleted, so nothing is swept.
	OtherCluster bool
	HoldTimeout  time.Duration
	// PendingTimeout is how long a waiting change that is no longer live is remembered, and how long an edit is kept live.
	PendingTimeout time.Duration
	// Isolate stops only the diverging objects, not the whole target.
	Isolate   bool
	Suspended bool
	CatchUp   CatchUp
	// KeepEdits lets a [Keep] amend the applier's writes.
	KeepEdits bool
	// AwaitsRender is set until the folder has told which collections the target has.
	AwaitsRender bool
}

// Contents is what a collection held at one position.
type Contents struct {
	// Objects are the ones to mirror.
	Objects []*object.Object
	// Unmirrored objects exist, but a selector or an ignore rule leaves them out.
	Unmirrored []object.ID
}

// Agreement says whether a collection's documents and its objects are known to have agreed at some commit.
// Only then does a difference between the two show which side has changed.
type Agreement string

// Unproven has the fields that an [Agreement] does not extend to, since no snapshot has compared
// them. An empty path is the whole object.
type Unproven map[object.ID][]object.Path

// Has reports whether something at a path of an object is unproven.
func (u Unproven) Has(id object.ID, path object.Path) bool {
	return slices.ContainsFunc(u[id], path.Overlaps)
}

// The states of an agreement.
const (
	// AgreementUnknown is that of a target without a journal. The branch's history tells which of the next two it is.
	AgreementUnknown Agreement = ""
	// AgreementNew is that of a collection which has had no snapshot yet.
	AgreementNew Agreement = "New"
	// AgreementLost is for another cluster, a restored one, or a branch that was rewritten.
	AgreementLost Agreement = "Lost"
	Agreed        Agreement = "Agreed"
)

// DropReason says why edits will not reach Git as they were made.
type DropReason string

// The reasons for a drop, as metrics show them.
const (
	DropPending  DropReason = "render_fidelity_pending"
	DropDiverged DropReason = "render_fidelity_diverged"
	DropBytes    DropReason = "retained_bytes"
	DropRefused  DropReason = "refused"
	DropExpired  DropReason = "expired"
)

// Deletion is what remains of a deletion that a stream discarded.
type Deletion struct {
	Object  object.ID
	Version string
	Check   Check
	// Managed is set if Helm or an applier kept the object.
	Managed bool
}
