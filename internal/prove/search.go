package prove

import (
	"iter"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/object"
)

// search tries one candidate for every field in a single render, and moves on only those that went wrong.
type search[D any] struct {
	source Source[D]
	goals  Objects
	// kept counts the trials that succeeded.
	kept    int
	failure *Failure
}

// trial is a field with the candidate that is being tried.
type trial[D any] struct {
	Field
	Candidate[D]
	next func() (Candidate[D], bool)
}

// advance reports false if there is no further candidate.
func (t *trial[D]) advance() (found bool) {
	t.Candidate, found = t.next()
	return found
}

func (s *search[D]) run() Result {
	keys := slices.SortedFunc(maps.Keys(s.goals), object.ID.Compare)
	left := s.differences(keys...)
	for pass := 0; len(left) > 0 && pass < maxPasses; pass++ {
		kept := s.kept
		s.place(left)
		// Fields of one object may have been in each other's way.
		for i := 0; i < len(keys) && s.kept == kept; i++ {
			if fields := s.differences(keys[i]); len(fields) > 1 {
				for _, field := range fields {
					s.place(s.remaining([]Field{field}))
				}
			}
		}
		if left = s.differences(keys...); s.kept == kept {
			break
		}
	}
	result := Result{Missed: map[object.ID]object.Path{}, Failure: s.failure}
	for _, field := range slices.Backward(left) {
		result.Missed[field.Key] = field.Path
	}
	return result
}

func (s *search[D]) differences(keys ...object.ID) (fields []Field) {
	now := s.source.Objects()
	for _, key := range keys {
		for _, change := range s.source.Diff(key, now[key], s.goals[key]) {
			fields = append(fields, Field{key, change})
		}
	}
	return fields
}

// remaining returns what is left of some fields, now that others may have landed.
func (s *search[D]) remaining(fields []Field) []Field {
	var keys []object.ID
	paths := map[object.ID][]object.Path{}
	for _, field := range fields {
		if paths[field.Key] == nil {
			keys = append(keys, field.Key)
		}
		paths[field.Key] = append(paths[field.Key], field.Path)
	}
	return slices.DeleteFunc(s.differences(keys...), func(field Field) bool { return !slices.ContainsFunc(paths[field.Key], field.Path.Equal) })
}

// place lands as many of the fields as it can.
func (s *search[D]) place(fields []Field) {
	objects := map[object.ID]bool{}
	for _, field := range fields {
		objects[field.Key] = true
	}
	var trials []*trial[D]
	for _, field := range fields {
		next, stop := iter.Pull(s.source.Candidates(field, Extent{Fields: len(fields), Objects: len(objects)}))
		defer stop()
		if t := (&trial[D]{Field: field, next: next}); t.advance() {
			trials = append(trials, t)
		}
	}
	for len(trials) > 0 && (s.failure == nil || s.failure.Kind != Fatal) {
		blamed, kept := s.try(trials)
		if kept {
			return
		}
		if half := len(fields) / 2; len(blamed) == 0 && len(trials) > 1 {
			s.place(fields[:half])
			s.place(s.remaining(fields[half:]))
			return
		}
		trials = slices.DeleteFunc(trials, func(t *trial[D]) bool { return (blamed[t] || len(blamed) == 0) && !t.advance() })
	}
}

// try keeps the candidate of each trial if all land and nothing else moves.
// Otherwise it undoes them, and returns those that are to blame, if it can tell.
func (s *search[D]) try(trials []*trial[D]) (blamed map[*trial[D]]bool, kept bool) {
	var writes []func(D)
	for _, t := range trials {
		writes = append(writes, t.Write)
	}
	before := s.source.Objects()
	undo, failure := s.source.Try(writes)
	switch {
	case failure == nil:
		if blamed, kept = s.judge(before, trials); kept {
			s.kept++
			return nil, true
		}
	case failure.Kind != Unfit:
		s.failure = failure
	}
	undo()
	return blamed, false
}

func (s *search[D]) judge(before Objects, trials []*trial[D]) (blamed map[*trial[D]]bool, right bool) {
	blamed = map[*trial[D]]bool{}
	byObject := map[object.ID][]*trial[D]{}
	for _, t := range trials {
		byObject[t.Key] = append(byObject[t.Key], t)
	}
	after := s.source.Objects()
	stray := len(before) != len(after)
	var strayValues []any
	for key, was := range before {
		is := after[key]
		if stray = stray || is == nil; is == nil || byObject[key] == nil && object.Equal(was, is) {
			continue
		}
		want, isGoal := s.goals[key]
		if !isGoal {
			want = was
		}
		due := s.source.Diff(key, was, want)
		for _, wrong := range s.source.Diff(key, is, want) {
			if !blame(wrong.Path, due, byObject[key], blamed) {
				stray, strayValues = true, append(strayValues, wrong.Old)
			}
		}
	}
	for _, t := range trials {
		if t.Broad && slices.ContainsFunc(strayValues, func(value any) bool { return object.Equal(value, t.New) }) {
			blamed[t] = true
		}
	}
	return blamed, !stray && len(blamed) == 0
}

// blame finds the trials of an object that left a field wrong. It reports
// false if the field is none of theirs, and was right before.
func blame[D any](wrong object.Path, due []object.Change, trials []*trial[D], blamed map[*trial[D]]bool) (explained bool) {
	if i := slices.IndexFunc(trials, func(t *trial[D]) bool { return t.Path.Equal(wrong) }); i >= 0 {
		blamed[trials[i]] = true
		return true
	}
	if slices.ContainsFunc(due, func(c object.Change) bool { return c.Path.Equal(wrong) }) {
		return true
	}
	for _, t := range trials {
		if t.Path.Overlaps(wrong) {
			blamed[t], explained = true, true
		}
	}
	return explained
}
