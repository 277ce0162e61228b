package model

import "backflow.dev/backflow/internal/object"

// ApplierState is what an applier says of itself.
type ApplierState struct {
	// UID is empty if the applier does not exist, or is being deleted.
	UID string
	// Obstacle, if not nil, says why it must not be asked for anything.
	Obstacle *Obstacle
	// Spec changes with whatever decides how it builds and applies a commit.
	Spec string
	// Source is set if a fetch is already an apply, for every applier with the same Source.
	Source string

	// Automated is set if it applies new commits without being asked.
	Automated bool
	// Prunes is set if an apply that we ask for deletes what the commit lacks.
	Prunes bool
	// PrunesStrays is set if a stamp is enough to be pruned, for an object that it never applied.
	PrunesStrays bool
	// Forces is set if it deletes and recreates any object that it cannot patch.
	Forces bool

	// Freeze, unless it is empty, says why no apply may be started just now, and when that ends if it is known.
	Freeze string
	// RolledBack is set if its last full run, under way or done, is a person's, back to an earlier state.
	RolledBack bool

	// Fetched is the newest commit that it has seen, and Applied the last that
	// it applied in full or found no need to apply.
	Fetched, Applied Revision
	// Applying is the commit of the run under way, if it tells. Between runs it may be that of the last one.
	Applying Revision
	// Recent are the commits that it lists as applied lately, oldest first, if it keeps such a list.
	Recent []Revision
	// Drifted is set if it reports that the cluster differs from Fetched.
	Drifted bool
	// Run names the run under way, and is empty between runs.
	Run string
	// Completed names the last successful run over all objects, if runs can be told apart.
	Completed string
	// Failure is the cause, if its last fetch or run failed.
	Failure string
	// Inventory has the objects that it applied and has not pruned. It is nil if unknown.
	Inventory map[object.ID]bool
}

// ObstacleKind is why an applier must not be asked.
type ObstacleKind string

// The kinds of obstacle, as the reasons of a condition.
const (
	ApplierNotFound   ObstacleKind = "ApplierNotFound"   // it, its source or its kind is missing
	ApplierForbidden  ObstacleKind = "ApplierForbidden"  // the operator may not read it
	ApplierNotAllowed ObstacleKind = "ApplierNotAllowed" // it does not consent to the target
	ApplierMismatch   ObstacleKind = "ApplierMismatch"   // it follows another repository, branch, path or cluster
	ApplierSuspended  ObstacleKind = "ApplierSuspended"
)

// Obstacle is why an applier must not be asked, with the remedy.
type Obstacle struct {
	Kind    ObstacleKind
	Message string
	// Astray is set beside [ApplierNotAllowed] if [ApplierMismatch] holds too, of which the target may be told no more.
	Astray bool
}

// Mismatches reports whether the applier follows another branch or folder. It takes a nil one.
func (o *Obstacle) Mismatches() bool { return o != nil && (o.Kind == ApplierMismatch || o.Astray) }

// Move is an applier's step from one commit, which is empty if unknown, to another.
type Move struct{ From, To Revision }
