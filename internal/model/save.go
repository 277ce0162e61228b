package model

import "backflow.dev/backflow/internal/object"

// SaveID names a request to save.
type SaveID string

// Save asks to commit an author's waiting edits of a target now, with a
// message. It is answered by [Saved].
type Save struct {
	ID     SaveID
	Target TargetID
	// Author is zero to take the edits whose author is unknown.
	Author  object.Author
	Message string
}

// SaveOutcome is how a save ended.
type SaveOutcome string

// The outcomes of a save.
const (
	SaveCommitted  SaveOutcome = "committed"
	SaveProposed   SaveOutcome = "proposed"   // the edits are in a pull request
	SaveNothing    SaveOutcome = "nothing"    // no edit was waiting, or none changed a file
	SaveSuperseded SaveOutcome = "superseded" // the edits reached Git another way, without the message
	SaveDropped    SaveOutcome = "dropped"    // some of the edits will not reach Git as they were made
	SaveWaiting    SaveOutcome = "waiting"    // some of the author's changes wait for a decision
	SaveTimedOut   SaveOutcome = "timed_out"  // edits that are still retained keep the message
	SaveNoTarget   SaveOutcome = "no_target"
)

// Saved answers [Save].
type Saved struct {
	ID      SaveID
	Outcome SaveOutcome
	// Commit is the last pushed one that has the message, if any has.
	Commit Revision
	// URL is that of the pull request with the author's latest edit, if one has it. Earlier says that
	// the edits were in it already, and so do not have the message.
	URL     string
	Earlier bool
	// Reason is set for [SaveDropped].
	Reason DropReason
	// NotMirrored describes the author's latest edits of objects that belong elsewhere. The worker adds it.
	NotMirrored []string
}

func (Saved) effect() {}
