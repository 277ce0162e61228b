package model

import (
	"time"

	"backflow.dev/backflow/internal/object"
)

// Journal is what a target needs to go on after a restart.
type Journal struct {
	// Cursors are the positions up to which each collection's edits are pushed,
	// counted or among the entries.
	Cursors map[CollectionID]Position
	// Since is the commit after which the branch may hold later edits.
	Since Revision
	// Base is the commit at which the folder and the cluster last agreed, and Agreements say for which collections.
	Base       Revision
	Agreements map[CollectionID]Agreement
	Unproven   map[CollectionID]Unproven
	// ForeignSinceBase is set if somebody else has committed to the folder since.
	ForeignSinceBase bool
	// Applier is the UID of the one that was applying the folder, and Recent the commits that it listed.
	Applier string
	Recent  []Revision
	// Prunable objects lack a document in a commit, up to Since, whose apply may
	// be yet to show. The zero ID stands for every object.
	Prunable []object.ID
	// Unsettled is set if such a commit may also differ in a field that no entry names.
	Unsettled bool
	// Removals count towards a mass deletion.
	Removals []Removal
	// Entries are oldest first.
	Entries   []Entry
	Proposals []Proposal
}

// LostVersion stands for a resourceVersion from before a restore, or of another cluster. It can be compared with no other.
const LostVersion = "0"

const otherClusterCause = "it was made in a cluster that the target no longer reads"

// InAnotherCluster returns what a target takes along when it finds another cluster: the edits that people
// have made and Git lacks. They wait for a decision, since a commit would deploy them there.
func (j Journal) InAnotherCluster() (carried Journal) {
	for _, e := range j.Entries {
		if e.Stage == StagePushed || e.Stage == StageDiscarded || e.Version == "" && e.Op != Delete {
			continue
		}
		carried.Entries = append(carried.Entries, Entry{
			Collection: e.Collection, Object: e.Object, Op: e.Op, Version: LostVersion, Deltas: e.Deltas, Created: e.Created,
			Actor: e.Actor, Author: e.Author, Manager: e.Manager, Arrived: e.Arrived,
			Stage: StageWaiting, Reason: ReasonConflict, Problem: Problem{Object: e.Object, Reason: otherClusterCause},
		})
	}
	return carried
}

// Removal records that a document was removed lately, with nobody's approval.
type Removal struct {
	Collection CollectionID
	Object     object.ID
	At         time.Time
}

// Stage is how far an edit has come.
type Stage string

// The stages. docs/architecture.md has the ways between them.
const (
	// StageStored is read from the journal, and waits for its object's live state.
	StageStored Stage = "Stored"
	// StageUnconfirmed is an absence that a direct read has yet to confirm.
	StageUnconfirmed Stage = "Unconfirmed"
	// StageHeld waits in its target's hold.
	StageHeld Stage = "Held"
	// StageSettling is a deletion whose object may yet be made anew. A journal has it as held.
	StageSettling Stage = "Settling"
	// StageQueued has passed the gate, and may be in a push that is under way.
	StageQueued Stage = "Queued"
	// StageProposed is in an open pull request.
	StageProposed Stage = "Proposed"
	// StageWaiting needs a person's decision.
	StageWaiting Stage = "Waiting"
	// StageDiscarded is only kept so that no snapshot writes its values.
	StageDiscarded Stage = "Discarded"
	// StagePushed is on the branch, and an apply of an older commit may undo it.
	StagePushed Stage = "Pushed"
)

// Entry is one edit in the journal. That of a Secret has neither Deltas nor Created.
type Entry struct {
	Collection CollectionID
	Object     object.ID
	Op         Op
	// Version is the edit's resourceVersion, and Previous the cursor from which a replay finds it again.
	Version  string
	Previous Position

	Actor   Actor
	Author  object.Author
	Manager string
	// Arrived is by the operator's clock, and Time, which may be zero, by the API server's.
	Arrived, Time time.Time

	Stage Stage
	// Reason and Problem are those of its last wait, if it has had one.
	Reason  Reason
	Problem Problem

	// Deltas are those of an [Update], and Created is the JSON of the object that a [Create] made.
	Deltas  []object.Delta
	Created []byte
	// Overwritten has the places of the fields that the applier has undone. Those of
	// a creation or a deletion begin with the object's existence, and then come the Deltas.
	Overwritten []int
	// Contested is set if a commit that no entry explains may have changed the document.
	Contested bool
	// Incomplete is set if the object was written in its place during a gap.
	Incomplete bool
	// Remade is set for a deletion and a creation that are taken together.
	Remade bool
	// Rival is set for a deletion of what Helm or another applier kept.
	Rival bool
	// Theirs is what an approval replaces in Git, and Round counts how often that has changed.
	Theirs Digest
	Round  int
	// Proposal is the side branch that has the edit or is about to, and Proposed is since when its pull request has.
	// Message is that of a [Save], which its commit keeps when it is made anew.
	Proposal string
	Proposed time.Time
	Message  string
	// Left is a side branch that still has the edit, although it is no longer meant to.
	Left string
}

// IsOfAnotherCluster reports whether it comes from [Journal.InAnotherCluster].
func (e Entry) IsOfAnotherCluster() bool {
	return e.Stage == StageWaiting && e.Problem.Reason == otherClusterCause
}

// SaveJournal asks to store a target's journal. A later one replaces it.
type SaveJournal struct {
	Target  TargetID
	Journal Journal
}

func (SaveJournal) effect() {}
