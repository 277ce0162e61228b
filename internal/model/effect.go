package model

import (
	"time"

	"backflow.dev/backflow/internal/object"
)

// Effect is something for the caller to do or to report.
type Effect interface{ effect() }

// Watch opens a stream. It first replays the edits after From, as far as the
// server remembers them, and then gives a [Listed].
type Watch struct {
	Source
	Generation Generation
	From       Position
}

// Unwatch closes a stream.
type Unwatch struct{ Source }

// TakeSnapshot asks an open stream for a [Listed].
type TakeSnapshot struct {
	Source
	Generation Generation
}

// Confirm asks for a direct read of each object, answered by [Confirmed].
type Confirm struct {
	Source
	Generation Generation
	Objects    []object.ID
}

// ReadVersion asks the server for a collection's present resourceVersion, answered
// by [VersionRead]. Whatever has a later one happened after the request.
type ReadVersion struct {
	Source
	Generation Generation
}

// Fetch asks for the branch's tip, answered by [Fetched]. At most one fetch
// or push is under way at a time.
type Fetch struct {
	Job Job
	// Doubtful commits, oldest first, were pushed with an unknown outcome.
	Doubtful []Revision
	// Recover asks what the commits after a revision cover, for each target.
	Recover map[TargetID]Revision
	// Locate asks where each applier stands among the Heads, which are earlier
	// ones of the branch, oldest first.
	Locate map[object.Applier]Revisions
	Heads  []Revision
}

// Publish asks to make commits on the last known tip and push them, answered
// by [Published]. If no file changes, the tip must still be checked.
type Publish struct {
	Job     Job
	Commits []Commit
}

// Commit is a run of edits by one author, or the snapshots or sweeps of one
// target.
type Commit struct {
	// Author is zero if unknown, and for snapshots and sweeps.
	Author object.Author
	// Message is that of a [Save], and otherwise empty.
	Message string
	Writes  []Write
	Covers  []Coverage
	// Isolate lets snapshots be written around diverging objects. Without it,
	// one divergence means that none of the commit's snapshots is written.
	Isolate bool
	// Applied is a commit that the target's applier had applied before the
	// snapshots were taken. It is empty if none is known.
	Applied Revision
}

// Write is one of an edit, a snapshot and a sweep.
type Write struct {
	Source
	Edit     *object.Edit
	Snapshot *Contents
	Sweep    []object.ID
	// Outdated is set for an edit of a Secret that the applier has written since.
	Outdated bool
}

// SaveCursor asks to store a target's cursor. A later one replaces it.
type SaveCursor struct {
	Target TargetID
	Cursor Cursor
}

// Dropped reports edits that will not reach Git as they were made.
type Dropped struct {
	Target TargetID
	Reason DropReason
	// Edits includes the deletions.
	Edits, Deletions int
	// Problem is set for [DropRefused].
	Problem *Problem
}

// Committed reports a commit that is now on the branch, once for each target in it.
type Committed struct {
	Target   TargetID
	Revision Revision
	// Waits has the time from the arrival of each edit until now.
	Waits []time.Duration
	// Replaced names the fields where an edit overrode a foreign commit.
	Replaced []string
}

// Retired says that nothing more will be asked or reported for a removed target.
type Retired struct{ Target TargetID }

func (Watch) effect()        {}
func (Unwatch) effect()      {}
func (TakeSnapshot) effect() {}
func (Confirm) effect()      {}
func (ReadVersion) effect()  {}
func (Fetch) effect()        {}
func (Publish) effect()      {}
func (SaveCursor) effect()   {}
func (Dropped) effect()      {}
func (Committed) effect()    {}
func (Retired) effect()      {}
