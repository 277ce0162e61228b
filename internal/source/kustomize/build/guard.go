package build

import (
	"errors"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/workspace"
)

// Guard is for a kustomization that need only go on building, if it builds now. Call the function that it
// returns once the files have changed. Since no object is wanted, kustomize mostly runs on just the change.
func (b *Builder) Guard(files workspace.Files, dir string) (broken func() bool, err error) {
	before := b.newScan(files, dir)
	err = before.walk(before.enter(nil, "", dir))
	if isFault(err) {
		return func() bool { return false }, nil
	}
	return func() bool {
		after := b.newScan(files, dir)
		after.earlier = before.parsed
		if after.walk(after.enter(nil, "", dir)) == nil && len(after.result.Unrendered) <= len(before.result.Unrendered) &&
			(partitionOf(after).buildsWhatDiffers(partitionOf(before), dir) || NewBuilder(b.renderer).render(after, dir) == nil) {
			return false
		}
		return !isFault(NewBuilder(b.renderer).render(before, dir))
	}, err
}

func isFault(err error) bool {
	_, found := errors.AsType[*render.Error](err)
	return found
}

// buildsWhatDiffers runs the slice that [previous.update] would, and reports whether that works.
// With no objects at hand, it takes what they mention from their documents and patches.
func (a *partition) buildsWhatDiffers(old *partition, dir string) bool {
	if a == nil || old == nil {
		return false
	}
	affected, known := a.changedSince(old)
	if !known {
		return false
	}
	parts := slices.Concat(a.parts, old.parts)
	tie(affected, parts)
	changed := maps.Clone(affected)
	for _, p := range a.parts {
		if changed.hasAny(mentionsIn(p.values)) {
			affected.add(p.names...)
		}
	}
	tie(affected, parts)
	slice := maps.Clone(affected)
	for _, p := range a.parts {
		if affected.hasAny(p.names) {
			slice.add(mentionsIn(p.values)...)
		}
	}
	if tie(slice, parts); a.costsAWholeBuild(a.count(slice)) {
		return false
	}
	fresh, done := a.run(slice, dir)
	return done && a.assemble(nil, fresh, slice)
}
