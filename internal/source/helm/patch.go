package helm

import (
	"fmt"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
)

// patch writes into the post-renderers what no value has rendered. Missed has a field of each such object.
func (b *batch) patch(missed map[object.ID]object.Path) *prove.Setback {
	keys, blamed := slices.SortedFunc(maps.Keys(missed), object.ID.Compare), map[int]*model.Problem{}
	refuse := func(key object.ID, why string) {
		blamed[b.goals[key].index] = b.blame(key, b.noValueReason(key, missed[key])+why)
	}
	if b.state.Post == nil || b.document == nil {
		for _, key := range keys {
			refuse(key, ", and its objects cannot be patched; change the chart or its values in Git")
		}
		return &prove.Setback{Blamed: blamed}
	}
	before, post := b.state, b.postRenderer()
	if err := post.open(before); err != nil {
		return &prove.Setback{Failure: prove.Failure{Problem: *b.blame(object.ID{}, err.Error()), Kind: prove.Fatal}}
	}
	var changes []source.Change
	for _, key := range keys {
		change, have := b.goals[key].Change, before.objects[key]
		// A checksum stays as the values have made it.
		want := object.Merged{Fields: change.Want.Fields, Changes: b.differences(key, have, change.Want.Fields)}.
			Only(change.Live.Type, have, func(c object.Change) bool { return !chart.Follows(c, b.edited) })
		change.Found = post.find(before, key)
		fields, conflict := before.metadata().Unfinish(change.Live.Type, change.Found.Built, want.Fields)
		if conflict != nil {
			blamed[b.goals[key].index] = b.blame(key, fmt.Sprintf(
				"the commonMetadata of %s sets %s; change it there, or add the field to spec.ignore.fields", b.stamp, conflict.Field))
		}
		change.Want = object.Merged{Fields: fields, Changes: object.Diff(change.Live.Type, change.Found.Built, fields)}
		changes = append(changes, change)
	}
	if len(blamed) > 0 {
		return &prove.Setback{Blamed: blamed}
	}
	for i, outcome := range post.overlay.Write(changes) {
		if outcome.Problem != nil {
			refuse(keys[i], ", nor does a patch; make the change in Git")
		}
	}
	if len(blamed) > 0 {
		return &prove.Setback{Blamed: blamed}
	}
	return b.storePatches(post)
}

// storePatches puts the overlay's patches into the resource, and checks that they do there what they did.
func (b *batch) storePatches(post *postRenderer) *prove.Setback {
	proven := prove.Objects{}
	for key := range b.state.objects {
		proven[key], _ = b.state.metadata().Finish(post.find(b.state, key).Built) // only a substitution can fail
	}
	b.state.Post.Store(b.draft().document(b.id), post.steps(b.state))
	failure := b.rerender()
	if failure == nil && !maps.EqualFunc(proven, b.state.objects, func(x, y object.Fields) bool { return object.Equal(x, y) }) {
		failure = &prove.Failure{Problem: *b.blame(object.ID{}, "a patch of it would change other objects too; make the change in Git")}
	}
	if failure != nil {
		return &prove.Setback{Failure: *failure}
	}
	return nil
}

func (b *batch) noValueReason(key object.ID, field object.Path) string {
	reason := fmt.Sprintf("no value of %s that the folder may change renders the live %s and leaves all else as it is", b.stamp, field)
	trials := slices.DeleteFunc(slices.Clone(b.trials), func(t *trial) bool { return t.Key != key || !t.Path.Equal(field) })
	if i := slices.IndexFunc(trials, func(t *trial) bool { return t.rendered }); i >= 0 {
		return fmt.Sprintf("%s (the nearest is %s, which changes more)", reason, trials[i].value)
	}
	nearest := b.state.render.Nearest(key, field)
	if len(trials) > 0 {
		nearest = trials[0].value.String()
	}
	if nearest != "" {
		reason += fmt.Sprintf(" (the nearest is %s)", nearest)
	}
	return reason
}
