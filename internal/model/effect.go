package model

import (
	"slices"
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
	// Raced is set if its only cause is that the last push was behind. The head that this lost to will do.
	Raced bool
	// Doubtful commits, oldest first, were pushed with an unknown outcome.
	Doubtful []Revision
	// Recover asks what the commits after a revision cover, for each target.
	Recover map[TargetID]Revision
	// Moves are those that appliers made while their targets were away.
	Moves []Move
	// Locate asks where each applier stands among the Heads, which are earlier
	// ones of the branch, oldest first.
	Locate map[object.Applier]Revisions
	Heads  []Revision
	// Proposals asks for the state of their pull requests, from before the tip is read.
	Proposals []Proposal
}

// Publish asks to make commits on the last known tip and push them, answered
// by [Published]. If no file changes, the tip must still be checked.
//
// With pull requests it never moves the branch: it has either Propose, or only snapshots and checks.
type Publish struct {
	Job     Job
	Commits []Commit
	// Checks are not written. Each asks whether Git, with the commits, has an edit already.
	Checks  []Write
	Propose *Propose
}

// Commit is a run of edits by one author, the snapshots of one target, or a
// run of sweeps or of restated objects.
type Commit struct {
	// Author is zero if unknown, and for snapshots and sweeps.
	Author object.Author
	// Message is that of a [Save], and otherwise empty.
	Message string
	Writes  []Write
	// Listed is set if its edits are differences that a snapshot has found, and no writes that were seen.
	Listed bool
	// Trial is set for snapshots that are not to be committed. What they would write comes back as doubts, for [ReasonInReview].
	Trial bool
	// Isolate lets snapshots be written around diverging objects. Without it,
	// one divergence means that none of the commit's snapshots is written.
	Isolate bool
	// Applied is a commit that the target's applier had applied before the
	// snapshots were taken. It is empty if none is known.
	Applied Revision
	// Unsettled is set if the applier's writes from a commit before that may be yet to show.
	Unsettled bool
	// Base is the commit at which the folder and the cluster last agreed. It is empty if all later ones are known to be edits of the target.
	Base Revision
	// Began is the head that the target first found, if that is known. What Backflow has committed since is no sign of an earlier life.
	Began Revision
}

// Write is one of an edit, a snapshot, a sweep and some restated objects.
type Write struct {
	Source
	Edit     *object.Edit
	Snapshot *Contents
	Sweep    []object.ID
	// Restate has live states, to write as a snapshot would.
	Restate []*object.Object

	// Follows is set if the edit came right after the commit's previous one from the same source.
	Follows bool
	// Proposed is set if the side branch has the write already, and needs it only to be planned again.
	// A deletion is then only a conflict if its document is no longer Theirs. Sent is set if it may have some
	// restated objects, whose new documents are not doubted again.
	Proposed, Sent bool
	// IfMissing says what the edit does if its object has no document.
	IfMissing IfMissing
	// Replaced and Overwritten are the edit's fields that are no longer live, through
	// a person's later edit or through the applier. Where Git has changed one of them too, Git's
	// value stays: the first kind is left out, and the second is a [Verdict.Conflict].
	// An empty path is the whole object, and an update that is replaced whole makes no document.
	Replaced, Overwritten []object.Path
	// Uncontested says that the cluster had every foreign commit when an update or a deletion was made. If Git differs
	// from its state before, that is because the applier had undone an earlier edit, and is no conflict.
	Uncontested bool
	// Approved lets the edit replace Git's own changes, if those are still Theirs. Otherwise it is a conflict.
	// It lets Restate write what would be a doubt.
	Approved bool
	Theirs   Digest
	// Cleared says that a person has approved what looks like a credential in it.
	Cleared bool
	// Agreement is that of the collection, for a snapshot or Restate.
	Agreement Agreement
	Unproven  Unproven
	// Spared is what a snapshot, or Restate, must leave as it is.
	Spared map[object.ID]Spare
}

// IfMissing is what an edit does if its object has no document.
type IfMissing uint8

const (
	// MissingAsUsual lets a creation make the document, and without an applier an update too.
	MissingAsUsual IfMissing = iota
	// MissingIsMade lets an update make it, even with an applier.
	MissingIsMade
	// MissingWasRemoved refuses a creation whose object the applier has written, and which so had a document.
	MissingWasRemoved
	// MissingWasDiscarded makes a conflict of an update whose object a person has kept out of Git.
	MissingWasDiscarded
)

// Digest stands for what an edit would replace of Git's own changes: some fields, or for a
// deletion or a Secret the whole document. It is empty for nothing. Like a value, it is never shown.
type Digest string

// Spare is the part of an object that has a change of its own.
type Spare struct {
	// Fields may have the empty path, for all of them.
	Fields []object.Path
	// Initial is the state before the change, from which a missing document is made. With nil, none is.
	Initial *object.Object
}

// Whole reports whether it is all of the object.
func (s Spare) Whole() bool {
	return slices.ContainsFunc(s.Fields, func(p object.Path) bool { return len(p) == 0 })
}

// Dropped reports edits that will not reach Git as they were made.
type Dropped struct {
	Target TargetID
	Reason DropReason
	// Edits includes the deletions.
	Edits, Deletions int
	// Objects are the last known states of those that were created or updated.
	Objects []*object.Object
	// Problem is set for [DropRefused].
	Problem *Problem
}

// Committed reports a commit that is now on the branch, once for each target in it.
type Committed struct {
	Target   TargetID
	Revision Revision
	// Waits has the time from the arrival of each edit until now.
	Waits []time.Duration
	// Objects are the last states of those whose edits it has.
	Objects []*object.Object
	// Replaced names the fields where an edit overrode a foreign commit.
	Replaced []string
}

// Retired says that nothing more will be asked or reported for a removed target.
type Retired struct {
	Target TargetID
	// Left are the changes that were still pending. Only its journal has them now.
	Left []Change
}

func (Watch) effect()        {}
func (Unwatch) effect()      {}
func (TakeSnapshot) effect() {}
func (Confirm) effect()      {}
func (ReadVersion) effect()  {}
func (Fetch) effect()        {}
func (Publish) effect()      {}
func (Dropped) effect()      {}
func (Committed) effect()    {}
func (Retired) effect()      {}

// Objects returns those of anything but a snapshot, each with the state that is written. That of a removed one is nil.
func (w Write) Objects() map[object.ID]*object.Object {
	objects := map[object.ID]*object.Object{}
	if w.Edit != nil {
		objects[w.Edit.ID] = w.Edit.After
	}
	for _, id := range w.Sweep {
		objects[id] = nil
	}
	for _, o := range w.Restate {
		objects[o.ID] = o
	}
	return objects
}

// Outlived reports whether the write is an update of an object that has been deleted since.
func (w Write) Outlived() bool {
	return w.Edit.Before != nil && len(w.Replaced) == 1 && len(w.Replaced[0]) == 0
}
