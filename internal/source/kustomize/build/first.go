package build

import (
	"slices"
)

// sliceSize is the number of names at which kustomize's cost for each pair of objects meets its cost for each run.
const sliceSize = 64

// buildInSlices fills in the result of a scan with no build before it, and reports false if that needs a
// whole build. A whole one takes time by the square of its objects.
//
// A first round gives every object its identity. The objects that refer to some
// beyond their slice are then built again, with those beside them.
func (a *partition) buildInSlices(dir string, size int) bool {
	if a == nil || len(a.scan.result.Origins) <= 2*size {
		return false
	}
	var (
		objects []*Object
		names   []name
		unsure  []name
	)
	for _, p := range a.parts {
		names = append(names, p.names...)
	}
	for _, slice := range a.gather(names, size) {
		fresh, done := a.run(slice, dir)
		if !done {
			return false
		}
		beyond := func(n name) bool { _, exists := a.recipes[n]; return exists && !slice[n] }
		for _, o := range fresh {
			if o.refersByNamespace() || slices.ContainsFunc(o.mentions(), beyond) {
				unsure = append(unsure, nameFor(o.ID.Name))
			}
		}
		if objects = append(objects, fresh...); !a.scan.countRendered(objects) {
			return false
		}
	}
	if !a.assemble(objects, nil, nil) {
		return false
	}
	for _, affected := range a.gather(unsure, size) {
		if !a.rebuild(a.scan.result.Objects, affected, a.parts, dir) {
			return false
		}
	}
	return true
}

// gather deals out some names, and those tied to them, to sets of about one size. No tie leads out of a set.
func (a *partition) gather(names []name, size int) (sets []nameSet) {
	ties := map[name][]*part{}
	for _, p := range a.parts {
		for _, n := range p.names {
			if p.tied {
				ties[n] = append(ties[n], p)
			}
		}
	}
	dealt, followed, set := nameSet{}, map[*part]bool{}, nameSet{}
	for _, first := range names {
		for next := []name{first}; len(next) > 0; next = next[1:] {
			if !dealt.add(next[0]) {
				continue
			}
			set.add(next[0])
			for _, p := range ties[next[0]] {
				if !followed[p] {
					followed[p], next = true, append(next, p.names...)
				}
			}
		}
		if len(set) >= size {
			sets, set = append(sets, set), nameSet{}
		}
	}
	if len(set) > 0 {
		sets = append(sets, set)
	}
	return sets
}
