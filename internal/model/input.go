package model

import (
	"time"

	"backflow.dev/backflow/internal/object"
)

// Input is something that happened.
type Input interface{ input() }

// Tick says only that time has passed.
type Tick struct{}

// Configure changes the branch's settings.
type Configure struct{ Settings Settings }

// Refresh asks for a fetch now, whatever the backoff.
type Refresh struct{}

// Repoint says that the branch is now another one. Retained edits go there,
// every target takes new snapshots, and answers from the old branch are void.
type Repoint struct{}

// Shutdown closes the open window and pushes what can be pushed, until
// it has drained.
type Shutdown struct{}

// Abandon drops every retained edit, counted. Journals stay as they are.
// It is the last input.
type Abandon struct{}

// SetTarget adds a target or changes it. Collections that it already had are
// not disturbed.
type SetTarget struct {
	Target TargetID
	Policy Policy
	Rules  *object.Rules
	// Editors are the service accounts that count as people.
	Editors     []string
	Collections []CollectionID
	// Applier is zero if there is none.
	Applier object.Applier
	// Moved says that its folder is now another.
	Moved bool
	// Journal is read only for a target that is new to the machine.
	Journal Journal
}

// RemoveTarget suspends a target and saves its journal. It is [Retired] once the edits
// that had passed its gate are pushed. If it is set again before, it goes on where it was.
type RemoveTarget struct {
	Target TargetID
	// AtOnce retires it without pushing anything more.
	AtOnce bool
}

// Resnapshot asks for new snapshots of the given collections of a target.
type Resnapshot struct {
	Target      TargetID
	Collections []CollectionID
	// Requested is set if a person asks. The applier is then told to look at the branch too.
	Requested bool
	// Reselected is set if the spec now chooses other objects or fields, which have had no snapshot yet.
	Reselected bool
}

// Edited is one change to one object.
type Edited struct {
	Source
	Edit    object.Edit
	Actor   Actor
	Lineage string
	// Check is set for a deletion that may be part of the cascade from a namespace or a type's definition.
	Check Check
}

// Managed says that Helm or an applier has come to keep an object, or has ceased to. That
// need be no edit, since their marks are not mirrored. It is for the worker, and not the machine.
type Managed struct {
	Source
	Object object.ID
	// Live is nil if the object has left the collection.
	Live *object.Object
}

// Check ties deletions of one source to the [Checked] that follows them. Zero is none.
type Check uint64

// Checked says whether the earlier deletions that name a check were part of a cascade.
type Checked struct {
	Source
	Check   Check
	Cascade bool
}

// Progressed says that no edit was made up to a position.
type Progressed struct {
	Source
	Position Position
}

// Relisting says that a stream lost its place, and will end in a [Listed].
type Relisting struct{ Source }

// Rewound says that the server has gone back in time, as after a restore, so that no earlier
// resourceVersion of the source can be compared with a later one. A [Listed] follows, in which
// nothing has vanished. Edits that were made since the restore may come before it.
type Rewound struct{ Source }

// Listed is a snapshot. It includes every earlier edit of its source, and no
// later one.
type Listed struct {
	Source
	// Generation is that of the latest request that the stream had received.
	Generation Generation
	Position   Position
	Contents   Contents
	// Type is that of the objects.
	Type *object.Type
	// Vanished objects were seen earlier and are not in the list. Managed has those that Helm or an applier kept.
	Vanished []object.ID
	Managed  map[object.ID]bool
	// Checks has none, or one for each object that vanished.
	Checks []Check
	// Gap says that edits before it may have been missed, since the server's history did not reach back.
	Gap bool
}

// Overflowed reports edits that a stream discarded because they were not
// taken in time.
type Overflowed struct {
	Source
	// Edits includes the deletions.
	Edits     int
	Deletions []Deletion
}

// StreamHealth says that a stream is failing, or with a nil Err that it works again.
type StreamHealth struct {
	Source
	Err error
}

// Confirmed answers [Confirm]. An object in neither list could not be read.
type Confirmed struct {
	Source
	Generation    Generation
	Gone, Present []object.ID
	Err           error
}

// VersionRead answers [ReadVersion].
type VersionRead struct {
	Source
	Generation Generation
	Version    string
	Err        error
}

// Fetched answers [Fetch].
type Fetched struct {
	Job Job
	Err error
	// Pause is for how long the host has asked to get no request.
	Pause time.Duration
	// Head is empty if the branch does not exist.
	Head Revision
	// Landed is the newest of the doubtful commits that the branch contains.
	Landed Revision
	// History answers [Fetch.Recover], with the commits that changed each target's folder.
	History map[TargetID][]Logged
	// Astray has those of [Fetch.Moves] that did not lead forwards along the branch.
	Astray []Move
	// Touched has the targets whose folders a foreign commit changed, each with the documents
	// that any such commit removed, even if a later one restored them. The zero ID
	// among them says that there were too many commits to tell.
	Touched map[TargetID][]object.ID
	// Broken has those of them whose folders no longer build.
	Broken []TargetID
	// Retry, unless it is zero, is when to look again for a release that cannot be rendered yet.
	Retry time.Duration
	// Documents counts those of their collections.
	Documents map[Source]int
	// Rewritten says that the branch no longer contains its former head.
	Rewritten bool
	// Folders says whether the folder exists, for the targets that have an applier.
	Folders map[TargetID]bool
	// Standings answers [Fetch.Locate].
	Standings map[object.Applier]Standing
	// Reviews answers [Fetch.Proposals], by side branch. ReviewErr says why the host's API cannot be used, and some may be missing.
	Reviews   map[string]Review
	ReviewErr error
}

// Logged is a commit in the history of a folder.
type Logged struct {
	// Own is set if Backflow made it.
	Own bool
	// Covers is what its trailers say that it holds of the target's edits.
	Covers []Coverage
	// Removed is as in [Fetched.Touched]. It is only looked for in a commit
	// without Covers, and for a target with an applier.
	Removed []object.ID
}

// PushOutcome is how a push ended.
type PushOutcome int

// The outcomes of a push.
const (
	PushAccepted PushOutcome = iota // also when there was nothing to push and the branch had not moved
	PushBehind                      // the branch had moved
	PushFailed                      // nothing was changed
	PushUnknown                     // the answer was lost
	PushRejected                    // the host would not take these commits
)

// Published answers [Publish].
type Published struct {
	Job     Job
	Outcome PushOutcome
	Err     error
	// Pause is as in [Fetched]. Rest is for how long the host should get no further push.
	Pause, Rest time.Duration
	// Head is the commit that the push tried to leave the branch at.
	Head Revision
	// Commits has one result for each commit asked for. It may be empty if
	// the push failed or was behind.
	Commits []CommitResult
	// Findings answer each of [Publish.Checks], if the push was accepted or rejected.
	Findings []Finding
	// Folders is as in [Fetched], and set if the push was accepted.
	Folders  map[TargetID]bool
	Proposed Proposed
}

// Finding is how Git stands to an edit that is not being written.
type Finding struct {
	// Missing is set if the write would make a document.
	Missing bool
	// InGit is set if Git has the edit already, and Lacking if it is known not to.
	InGit, Lacking bool
	// Theirs is what it would replace.
	Theirs Digest
	// Unapplied is set for a deletion whose document has a change that the object lacked.
	Unapplied bool
	// Removed is set if it could not be written, since somebody has removed its document.
	Removed *Problem
}

// CommitResult is what became of one [Commit].
type CommitResult struct {
	// Revision is empty if no file had to change.
	Revision Revision
	// Verdicts has one entry for each write.
	Verdicts []Verdict
}

// Verdict is what became of one [Write].
type Verdict struct {
	Changed bool
	// Conflict is set for an edit that was not written, since it may not replace Theirs.
	// A deletion for a side branch has Theirs in any case. If a conflict has another cause, Refused has that. For a deletion that nobody approved, see [Finding.Unapplied].
	Conflict bool
	Theirs   Digest
	// Written has the objects whose documents a snapshot changed.
	Written []object.ID
	// Doubts were left alone, and need a decision. An edit has at most one, and then nothing of it was written.
	Doubts []Doubt
	// Refused objects were left as they are; the rest was written.
	Refused []Problem
	// Diverged is what the render cannot account for. For anything but a
	// snapshot it can only be the folder as a whole.
	Diverged []Problem
	// Elsewhere is set for an edit of an object that no apply of the folder will write: its
	// manifest is in another place, or its generator now gives another name.
	Elsewhere bool
	// Unmirrored is set if a person should be told of that. Keeper then names who has
	// the manifest: Helm, or another applier. It is empty for an object that no folder has.
	Unmirrored bool
	Keeper     string
	// Replaced names the fields where an edit overrode a foreign commit.
	Replaced []string
	// Defaulted is set if an edit has changed a default of the server's, for which the document had no line.
	Defaulted bool
	// Unwritten is what an ignored manager has changed beside an edit, in an atomic value that the editor now owns.
	Unwritten []object.Delta
	// Documents counts those within a snapshot's scope, and Absent lists the
	// ones among them whose object the snapshot lacks.
	Documents int
	Absent    []object.ID
	// Added counts the documents that were made besides.
	Added int
	// Unproven has the documents without an object, Absent or not applied yet, that one may never have had as they are.
	// It also has those of unmirrored objects, and the applier's objects whose documents somebody may have removed since the list.
	Unproven []object.ID
	// Undone is set if a snapshot found the applier's value where a commit of the target's has another.
	Undone bool
	// Outstanding is set if a snapshot left a difference that only the commits since [Commit.Base] or [Commit.Applied] explain.
	Outstanding bool
	// Ahead is set if the folder now renders something of a snapshot's scope
	// that the applier has yet to apply or to adopt.
	Ahead bool
}

// Taken reports whether the folder now has all of an edit.
func (v Verdict) Taken() bool {
	return !v.Conflict && len(v.Refused)+len(v.Diverged)+len(v.Doubts) == 0
}

// Doubt is something that the folder could take, and does not without a person's word.
type Doubt struct {
	Reason Reason
	// Problem has the object, and may have words that say more than the reason.
	Problem Problem
	// Deltas are the fields that a snapshot left out of an existing document. With none,
	// it left out the whole object, which has no document or is a Secret.
	Deltas []object.Delta
}

func (Abandon) input()      {}
func (Answered) input()     {}
func (Configure) input()    {}
func (Confirmed) input()    {}
func (Expect) input()       {}
func (Fetched) input()      {}
func (Inspected) input()    {}
func (Listed) input()       {}
func (Managed) input()      {}
func (Observed) input()     {}
func (Overflowed) input()   {}
func (Progressed) input()   {}
func (Published) input()    {}
func (Refresh) input()      {}
func (Relisting) input()    {}
func (RemoveTarget) input() {}
func (Repoint) input()      {}
func (Resnapshot) input()   {}
func (Rewound) input()      {}
func (Save) input()         {}
func (SetTarget) input()    {}
func (Shutdown) input()     {}
func (StreamHealth) input() {}
func (Tick) input()         {}
func (Checked) input()      {}
func (VersionRead) input()  {}
func (Edited) input()       {}
