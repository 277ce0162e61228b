package folder

import (
	"fmt"
	"maps"
	"slices"

	spatch "backflow.dev/backflow/internal/source/patch"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// goal is what an object must render as, with hashes masked.
type goal struct {
	key  object.ID
	t    *object.Type
	want object.Fields
	// liveNames unmasks the generated names.
	liveNames map[string]string
	// change is nil, as is t, for an object that must only stay as it was.
	change *change
	// copied, if set, splits up the changes to lists that have no merge key.
	copied listKeys
}

// maxPasses bounds how often the search starts over with what is left.
const maxPasses = 8

// search writes fields until objects render as their goals. It tries one way
// for every field in a single build, and moves on only those that went wrong.
type search struct {
	o           *overlay
	goals       map[object.ID]*goal
	withoutLast bool
	// kept counts the trials that succeeded, and failure is the last that could not be built.
	kept    int
	failure error
}

// run returns the goals that it could not reach.
func (s *search) run() map[*goal]model.Problem {
	goals := slices.SortedFunc(maps.Values(s.goals), func(a, b *goal) int { return a.key.Compare(b.key) })
	left := s.differences(goals)
	for pass := 0; len(left) > 0 && pass < maxPasses; pass++ {
		kept := s.kept
		s.place(left)
		// Fields of one object may have been in each other's way.
		for _, g := range goals {
			if fields := s.differences([]*goal{g}); s.kept == kept && len(fields) > 1 && !s.withoutLast {
				for _, e := range fields {
					s.place(s.renewed([]*fieldEdit{e}))
				}
			}
		}
		if left = s.differences(goals); s.kept == kept {
			break
		}
	}
	faults := map[*goal]model.Problem{}
	for _, e := range slices.Backward(left) {
		faults[e.goal] = s.fault(e)
	}
	return faults
}

func (s *search) fault(e *fieldEdit) model.Problem {
	if _, unedited := s.failure.(fileError); unedited { //nolint:errorlint // it is never wrapped
		return s.o.fault(s.failure)
	}
	reason := fmt.Sprintf("no change in %s renders the live %s and leaves all else as it is; make the change in Git", s.o.dir, e.Path)
	if e.goal.change == nil {
		reason = fmt.Sprintf("%s of %s would change too; make the change in Git", e.Path, e.in.ID)
	}
	return *s.o.problem(e.in.ID, e.in, e.Path, reason)
}

func (s *search) differences(goals []*goal) (edits []*fieldEdit) {
	for _, g := range goals {
		r := s.o.view.byKey[g.key]
		for _, c := range g.diff(r.fields) {
			edits = append(edits, &fieldEdit{Change: c, o: s.o, view: s.o.view, in: r, goal: g, spell: verbatim})
		}
	}
	return edits
}

// renewed returns what is left of some edits, now that others may have landed.
func (s *search) renewed(edits []*fieldEdit) []*fieldEdit {
	var goals []*goal
	paths := map[*goal][]object.Path{}
	for _, e := range edits {
		if paths[e.goal] == nil {
			goals = append(goals, e.goal)
		}
		paths[e.goal] = append(paths[e.goal], e.Path)
	}
	return slices.DeleteFunc(s.differences(goals), func(e *fieldEdit) bool {
		return !slices.ContainsFunc(paths[e.goal], func(p object.Path) bool { return len(p) == len(e.Path) && overlap(p, e.Path) })
	})
}

// trial is a field with the ways that are yet to be tried.
type trial struct {
	*fieldEdit
	ways []way
}

// place lands as many of the edits as it can.
func (s *search) place(edits []*fieldEdit) {
	objects := map[*goal]bool{}
	for _, e := range edits {
		objects[e.goal] = true
	}
	var trials []*trial
	for _, e := range edits {
		ways := slices.DeleteFunc(e.ways(company{fields: len(edits), objects: len(objects)}), func(w way) bool { return w.last && s.withoutLast })
		if len(ways) > 0 {
			trials = append(trials, &trial{e, ways})
		}
	}
	for len(trials) > 0 {
		blamed, kept := s.try(trials)
		if kept {
			return
		}
		if len(blamed) == 0 && len(trials) > 1 {
			half := len(edits) / 2
			s.place(edits[:half])
			s.place(s.renewed(edits[half:]))
			return
		}
		trials = slices.DeleteFunc(trials, func(t *trial) bool {
			if blamed[t] || len(blamed) == 0 {
				t.ways = t.ways[1:]
			}
			return len(t.ways) == 0
		})
	}
}

// try keeps the first way of each trial if all land and nothing else moves.
// Otherwise it undoes them, and returns those that are to blame, if it can tell.
func (s *search) try(trials []*trial) (blamed map[*trial]bool, kept bool) {
	before, undo, d := s.o.view, s.o.checkpoint(), s.o.draft()
	for _, t := range trials {
		t.ways[0].apply(d)
	}
	err := s.o.apply(d)
	if err == nil {
		if blamed, kept = s.judge(before, trials); kept {
			s.kept++
			return nil, true
		}
	} else {
		s.failure = err
	}
	undo()
	return blamed, false
}

func (s *search) judge(before *view, trials []*trial) (blamed map[*trial]bool, right bool) {
	blamed = map[*trial]bool{}
	byObject := map[object.ID][]*trial{}
	for _, t := range trials {
		byObject[t.goal.key] = append(byObject[t.goal.key], t)
	}
	stray := len(before.list) != len(s.o.view.list)
	var strayValues []any
	for _, was := range before.list {
		is, g := s.o.view.byKey[was.key], s.goals[was.key]
		if is == nil {
			stray = true
			continue
		}
		if byObject[was.key] == nil && object.Equal(was.fields, is.fields) {
			continue
		}
		if g == nil {
			g = &goal{want: was.fields}
		}
		due := g.diff(was.fields)
		for _, c := range g.diff(is.fields) {
			if !blameFor(c, due, byObject[was.key], blamed) {
				stray, strayValues = true, append(strayValues, c.Old)
			}
		}
	}
	for _, t := range trials {
		if t.ways[0].broad && slices.ContainsFunc(strayValues, func(value any) bool { return object.Equal(value, t.New) }) {
			blamed[t] = true
		}
	}
	return blamed, !stray && len(blamed) == 0
}

// blameFor finds the trials of an object that left a field wrong. It reports
// false if the field is none of theirs, and was right before.
func blameFor(wrong object.Change, due []object.Change, trials []*trial, blamed map[*trial]bool) bool {
	same := func(path object.Path) bool { return len(path) == len(wrong.Path) && overlap(path, wrong.Path) }
	if i := slices.IndexFunc(trials, func(t *trial) bool { return same(t.Path) }); i >= 0 {
		blamed[trials[i]] = true
		return true
	}
	found := slices.ContainsFunc(due, func(c object.Change) bool { return same(c.Path) })
	if found {
		return true
	}
	for _, t := range trials {
		if overlap(t.Path, wrong.Path) {
			blamed[t], found = true, true
		}
	}
	return found
}

// diff returns what keeps fields from being the goal. Without a schema, lists
// are compared by the keys that kustomize knows.
func (g *goal) diff(fields object.Fields) []object.Change {
	changes := object.Diff(g.t, fields, g.want)
	if g.t == nil || g.t.Schema == nil {
		changes = byItem(func(list object.Path, _, _ []any) []string { return spatch.MergeKeys(fields, list) }, nil, changes)
	}
	if g.copied != nil {
		changes = byItem(g.copied, nil, changes)
	}
	return changes
}

// listKeys returns the keys that tell the items of a changed list apart, or nil.
type listKeys func(list object.Path, was, is []any) []string

func byItem(keysFor listKeys, prefix object.Path, changes []object.Change) (out []object.Change) {
	for _, c := range changes {
		c.Path = slices.Concat(prefix, c.Path)
		was, is := asList(c.Old), asList(c.New)
		var keys []string
		if len(was) > 0 && len(is) > 0 {
			keys = keysFor(c.Path, was, is)
		}
		if !isKeyed(was, keys) || !isKeyed(is, keys) {
			out = append(out, c)
			continue
		}
		var order []int
		for _, item := range was {
			at := slices.Concat(c.Path, object.Path{stepTo(item, keys)})
			if i := indexOf(is, at[len(at)-1]); i >= 0 {
				order, out = append(order, i), append(out, byItem(keysFor, at, object.Diff(nil, asMap(item), asMap(is[i])))...)
			} else {
				out = append(out, object.Change{Path: at, Op: object.Remove, Old: item})
			}
		}
		for i, item := range is {
			if !slices.Contains(order, i) {
				out = append(out, object.Change{Path: slices.Concat(c.Path, object.Path{stepTo(item, keys)}), Op: object.Add, New: item})
			}
		}
		if !slices.IsSorted(order) {
			out = append(out, c)
		}
	}
	return out
}
