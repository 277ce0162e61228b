package helm

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
)

// Write implements [source.Source].
func (s *Releases) Write(changes []source.Change) []source.Outcome {
	outcomes, pending := make([]source.Outcome, len(changes)), map[*installation][]int{}
	var order []*installation
	for i, change := range changes {
		found := s.lookup(change.ID)
		if len(found) != 1 { // another change of the plan has altered the release
			outcomes[i].Problem = change.Found.Blame(nil, "its release has changed at the same time; make the change again")
			continue
		}
		c := found[0]
		if outcomes[i] = (source.Outcome{Problem: c.screen(change), Written: change.Want}); outcomes[i].Problem == nil {
			if pending[c] = append(pending[c], i); len(pending[c]) == 1 {
				order = append(order, c)
			}
		}
	}
	for _, c := range order {
		for i, problem := range prove.Settle(pending[c], func(some []int) *prove.Setback {
			b := &batch{installation: c, goals: map[object.ID]goal{}, drafts: map[object.ID]object.Fields{}}
			for n, i := range some {
				key, _ := c.key(changes[i].ID)
				b.goals[key], b.edited = goal{Change: changes[i], index: n}, append(b.edited, changes[i].Want.Changes...)
			}
			return b.attempt()
		}) {
			outcomes[i].Problem = new(*problem)
			outcomes[i].Problem.Object = changes[i].ID
		}
	}
	return outcomes
}

// screen refuses what no render is needed for.
func (c *installation) screen(change source.Change) *model.Problem {
	switch {
	case change.Live == nil:
		return c.blame(change.ID, fmt.Sprintf("the chart of %s renders it; turn it off in the values in Git, or create it again", c.stamp))
	case change.Cipher != nil:
		return c.blame(change.ID, "values cannot be encrypted; make the change in Git")
	}
	for _, field := range change.Want.Changes {
		// A post-renderer may have put a Secret's variable there, and a commit's message would have the old value.
		_, replacesSecret := c.target.Context.SecretIn(fmt.Sprint(field.Old), "")
		switch {
		case replacesSecret || c.state.render.Reveals(change.ID, field):
			return c.blame(change.ID, fmt.Sprintf("it has a value that %s reads from a Secret, and which no approval publishes; make the change in Git", c.stamp))
		case field.Path.Equal(object.Path{{Key: "metadata"}, {Key: "labels"}, {Key: chartLabel}}) && field.Old != nil && field.New != nil:
			return c.blame(change.ID, fmt.Sprintf("it is from another version of its chart, as after helm rollback; give %s that version in Git", c.stamp))
		}
	}
	return nil
}

// chartLabel has the chart's name and version, by a convention of Helm's.
const chartLabel = "helm.sh/chart"

// batch is changes of one chart that are written and proven together, or not at all. It is the [prove.Source] of one attempt.
type batch struct {
	*installation
	goals map[object.ID]goal
	// edited are the fields of all the changes.
	edited []object.Change
	// drafts are the documents that the trials so far have changed. Their sources write them at the end.
	drafts map[object.ID]object.Fields
	// writable has the answer for each layer, once it is needed.
	writable []bool
	// trials are all that were made, in order.
	trials []*trial
}

// trial is a value that was tried for a field. If it rendered that and was not kept, it changed more.
type trial struct {
	prove.Field
	value    object.Path
	rendered bool
}

type goal struct {
	source.Change
	// index is its place in the batch.
	index int
}

// attempt leaves no trace unless it succeeds.
func (b *batch) attempt() (setback *prove.Setback) {
	before, undo := b.state, b.checkpoint()
	defer func() {
		if setback != nil {
			undo()
		}
	}()
	goals := prove.Objects{}
	for key, g := range b.goals {
		goals[key] = g.Want.Fields
	}
	result := prove.Reach(b, before.objects, goals)
	if f := result.Failure; f != nil && (f.Kind == prove.Fatal || len(result.Missed) > 0) {
		return &prove.Setback{Failure: *f}
	}
	if len(result.Missed) > 0 {
		if setback := b.patch(result.Missed); setback != nil {
			return setback
		}
	}
	return b.store()
}

func (b *batch) checkpoint() (undo func()) {
	state, drafts, undoFiles := b.state, b.drafts, b.target.Work.Checkpoint()
	return func() {
		b.state, b.drafts = state, drafts
		undoFiles()
	}
}

// Objects implements [prove.Source].
func (b *batch) Objects() prove.Objects { return b.state.objects }

// Diff implements [prove.Source].
func (b *batch) Diff(key object.ID, have, want object.Fields) []object.Change {
	return slices.DeleteFunc(b.differences(key, have, want), func(c object.Change) bool { return chart.Follows(c, b.edited) })
}

func (b *batch) differences(key object.ID, have, want object.Fields) []object.Change {
	if g, isGoal := b.goals[key]; isGoal {
		return object.Diff(g.Live.Type, have, want)
	}
	return object.Diff(nil, have, want)
}

// Candidates implements [prove.Source].
func (b *batch) Candidates(field prove.Field, _ prove.Extent) iter.Seq[prove.Candidate[*draft]] {
	edit := chart.Edit{Object: field.Key, Field: field.Path, Before: b.state.objects[field.Key], After: b.goals[field.Key].Want.Fields}
	return func(yield func(prove.Candidate[*draft]) bool) {
		if b.state.isPatched(field) {
			return
		}
		for changes := range b.state.render.Candidates(edit) {
			write := func(d *draft) {
				d.write(changes)
				b.trials = append(b.trials, &trial{Field: field, value: changes[0].Path})
			}
			if !yield(prove.Candidate[*draft]{Write: write}) {
				return
			}
		}
	}
}

// isPatched reports whether a post-renderer gives a field its value, so that no value of the chart would show.
func (s state) isPatched(field prove.Field) bool {
	i := slices.IndexFunc(s.render.Objects, func(o chart.Object) bool { return o.ID == field.Key })
	if i < 0 {
		return true
	}
	unpatched, _ := field.Path.Get(s.render.Objects[i].Fields)
	installed, _ := field.Path.Get(s.objects[field.Key])
	return !object.Equal(unpatched, installed)
}

// Try implements [prove.Source].
func (b *batch) Try(writes []func(*draft)) (undo func(), failure *prove.Failure) {
	undo, d, earlier := b.checkpoint(), b.draft(), len(b.trials)
	for _, write := range writes {
		write(d)
	}
	if d.problem != nil {
		return undo, &prove.Failure{Problem: *d.problem, Kind: prove.Blocked}
	}
	failure = b.rerender()
	for _, t := range b.trials[earlier:] {
		value, _ := t.Path.Get(b.state.objects[t.Key])
		t.rendered = object.Equal(value, t.New)
	}
	return undo, failure
}

// rerender makes the state that of the drafts.
func (b *batch) rerender() *prove.Failure {
	specs, err := b.describe(b.drafts)
	var next state
	if err == nil && b.index >= len(specs) {
		err = errors.New("the release is gone")
	}
	if err == nil {
		next.render, err = b.state.render.With(specs[b.index].Input)
	}
	if err == nil {
		next, err = b.finish(specs[b.index], next.render)
	}
	if err == nil {
		b.state = next
		return nil
	}
	failure := &prove.Failure{Problem: *b.blame(object.ID{}, "with this change, "+reasonOf(err))}
	if fault, found := errors.AsType[*render.Error](err); found && fault.Stopped {
		failure.Kind = prove.Fatal
	}
	return failure
}

// store has the owners write the drafts, and checks that the release is then described as it was proven.
func (b *batch) store() *prove.Setback {
	undo, problem := b.owners.Rewrite(b.drafts)
	if problem != nil {
		problem.Reason = fmt.Sprintf("the values of %s cannot take the change: %s", b.stamp, problem.Reason)
		return &prove.Setback{Failure: prove.Failure{Problem: *problem}}
	}
	proven := b.state
	b.drafts = nil
	if b.rerender() != nil || !maps.EqualFunc(proven.objects, b.state.objects, func(x, y object.Fields) bool { return object.Equal(x, y) }) {
		undo()
		return &prove.Setback{Failure: prove.Failure{Problem: *b.blame(object.ID{}, "its values would not be read as they are written; make the change in Git")}}
	}
	return nil
}
