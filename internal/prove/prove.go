// Package prove finds changes of files that render as wanted. It tries a candidate
// for each field, renders, and keeps the result if exactly those fields moved.
// It knows no kind of source.
package prove

import (
	"iter"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Objects are what a source renders, by keys that an edit of their fields does not change.
type Objects map[object.ID]object.Fields

// Source renders, and offers places for a change. D is its draft, in which it gathers the changes of one trial.
//
// Sources can nest: one whose input is a field of another's object has Try write that field through the other.
type Source[D any] interface {
	// Objects returns the present render, which is never modified.
	Objects() Objects
	// Diff returns the fields that keep an object from being as wanted.
	Diff(key object.ID, have, want object.Fields) []object.Change
	// Candidates yields where a field might be written, best first. The next is asked for only when one has failed and is undone.
	Candidates(field Field, among Extent) iter.Seq[Candidate[D]]
	// Try writes a draft and renders again. It always returns how to undo that.
	Try(writes []func(D)) (undo func(), failure *Failure)
}

// Field is a part of a rendered object that is not yet as wanted.
type Field struct {
	Key object.ID
	object.Change
}

// Extent is how much is being written at once. A value that many objects share can change only if they all do.
type Extent struct{ Fields, Objects int }

// Candidate is one change of files that may give a field its value.
type Candidate[D any] struct {
	Write func(D)
	// Broad is set if it is known to change other objects too.
	Broad bool
}

// Failure is why a draft did not render.
type Failure struct {
	model.Problem
	Kind FailureKind
}

// FailureKind says what a failure means for the search.
type FailureKind int

const (
	// Unfit drafts are merely wrong, and the next candidate may do.
	Unfit FailureKind = iota
	// Blocked drafts met something that a person can mend, and is told of if nothing else does.
	Blocked
	// Fatal failures end the search, as each further trial would cost as much.
	Fatal
)

// Result is what a search could not do. Its source is then left as it happens to be, for the caller to undo.
type Result struct {
	// Missed has, for each object that is not as wanted, the first field that is not.
	Missed map[object.ID]object.Path
	// Stray is set if an object has come or gone that should not have.
	Stray bool
	// Failure is the last one that was not merely Unfit, if any.
	Failure *Failure
}

// maxPasses bounds how often the search starts over with what is left.
const maxPasses = 8

// Reach writes fields until a source renders the goals, and every other object as in an earlier render. A nil goal
// is an object that must be gone. The caller has added and removed objects since that render, if any are to be.
func Reach[D any](source Source[D], earlier, goals Objects) Result {
	s := &search[D]{source: source, goals: Objects{}}
	now := source.Objects()
	for _, objects := range []Objects{earlier, now, goals} {
		for key := range objects {
			want, isGoal := goals[key]
			if !isGoal {
				want = earlier[key]
			}
			if (want == nil) != (now[key] == nil) {
				return Result{Stray: true}
			}
			// An object may change because another goes, as a reference does that loses its prefix.
			if want != nil && (isGoal || !object.Equal(want, now[key])) {
				s.goals[key] = want
			}
		}
	}
	return s.run()
}
