package build

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
)

// A build after a small change has kustomize run the same layers over a slice
// of the objects, and takes the others from the build before.
//
// kustomize transforms each object by itself, except where it looks for another
// by name: for a patch, a merging generator, a replacement, a reference or a
// duplicate. So a change affects the names whose parts changed, those tied to
// them, and the objects that mention any of these. The slice has the affected
// objects and all that they mention in turn, which only lend their names.
//
// Whatever does not fit this is built whole, and so is a slice that fails, so
// that every error is that of a whole build.

// smallBuild is the number of objects that slices may always add up to.
const smallBuild = 64

// previous is a build that the next may take objects from.
type previous struct {
	*partition
	objects []*Object
}

// newPrevious returns nil unless every object has the identity that the scan
// foresaw, since parts are found by those.
func newPrevious(a *partition) *previous {
	if a == nil || slices.ContainsFunc(a.scan.result.Objects, isUnforeseen) {
		return nil
	}
	return &previous{partition: a, objects: a.scan.result.Objects}
}

func isUnforeseen(o *Object) bool {
	final, name := o.Origin.Final, o.ID.Name
	if o.Hashed {
		name, _ = CutHash(name)
	}
	// The scan gives a namespace to kinds that have none.
	return len(o.Origin.Layers) == 0 || name != final.Name || o.ID.Group != final.Group ||
		o.ID.Namespace != final.Namespace && o.ID.Namespace != o.Origin.ID.Namespace
}

// update fills in the result of a scan, and reports false if that needs a whole build.
func (p *previous) update(a *partition, dir string) bool {
	if p == nil || a == nil {
		return false
	}
	affected, known := a.changedSince(p.partition)
	if !known {
		return false
	}
	parts := slices.Concat(a.parts, p.parts)
	tie(affected, parts)
	if len(affected) > 0 {
		changed := maps.Clone(affected)
		affected.addAll(p.objects, func(o *Object) bool { return changed.hasAny(o.mentions()) })
	}
	tie(affected, parts)
	return a.rebuild(p.objects, affected, parts, dir)
}

// rebuild gives the result the old objects, with those of some names built anew.
func (a *partition) rebuild(old []*Object, affected nameSet, parts []*part, dir string) bool {
	slice, built := nameSet{}, a.scan.result.Built
	slice.supply(affected, old)
	// What a round yields may call for another: a new reference, for one.
	for again := true; again; {
		tie(slice, parts)
		if a.costsAWholeBuild(a.scan.result.Built - built + a.count(slice)) {
			return false
		}
		fresh, done := a.run(slice, dir)
		if !done || !a.assemble(old, fresh, affected) {
			return false
		}
		objects := a.scan.result.Objects
		again = !maps.Equal(homes(objects), homes(old)) && affected.addAll(objects, (*Object).refersByNamespace)
		tie(affected, parts)
		again = slice.supply(affected, objects) || again
	}
	return true
}

func (a *partition) costsAWholeBuild(objects int) bool {
	return objects > max(smallBuild, len(a.scan.result.Origins)/2)
}

// addAll adds the names of the objects that pass a test, and reports whether any is new.
func (set nameSet) addAll(objects []*Object, test func(*Object) bool) (grew bool) {
	for _, o := range objects {
		if !set.has(o) && test(o) {
			grew = set.add(nameFor(o.ID.Name))
		}
	}
	return grew
}

// supply adds the affected names, and those that their objects need to be built
// right. It reports whether that adds an object.
func (set nameSet) supply(affected nameSet, objects []*Object) bool {
	had, byNamespace := maps.Clone(set), false
	maps.Copy(set, affected)
	for _, o := range objects {
		if affected.has(o) {
			set.add(o.mentions()...)
			byNamespace = byNamespace || o.refersByNamespace()
		}
	}
	if byNamespace {
		present := homes(slices.DeleteFunc(slices.Clone(objects), func(o *Object) bool { return !set.has(o) }))
		set.addAll(objects, func(o *Object) bool {
			missing := !present[homeOf(o)]
			present[homeOf(o)] = true
			return missing
		})
	}
	return slices.ContainsFunc(objects, func(o *Object) bool { return !had.has(o) && set.hasAny(o.Origin.names()) })
}

// home is all that a reference with a namespace may ask of the objects that it does not name.
type home struct{ group, kind, declared, namespace string }

func homeOf(o *Object) home {
	return home{o.ID.Group, o.ID.Kind, o.Origin.ID.Namespace, o.ID.Namespace}
}

func homes(objects []*Object) map[home]bool {
	all := map[home]bool{}
	for _, o := range objects {
		all[homeOf(o)] = true
	}
	return all
}

func (a *partition) count(slice nameSet) (objects int) {
	for _, origin := range a.scan.result.Origins {
		if slice[nameFor(origin.ID.Name)] {
			objects++
		}
	}
	return objects
}

// run builds the objects of some names, and reports whether that has worked.
func (a *partition) run(slice nameSet, dir string) ([]*Object, bool) {
	if len(slice) == 0 {
		return nil, true
	}
	result := a.scan.result
	result.Built += a.count(slice)
	s := &scan{renderer: a.scan.renderer, served: map[string][]byte{}, result: &Result{}}
	for file, content := range a.scan.served {
		if a.byFile[file] == nil || a.supporting[file] {
			s.served[file] = content
		}
	}
	for i, l := range result.Layers {
		if l.parent != nil && l.parent.added == l {
			continue // it is served with the layer before it
		}
		cut := s.cut(l, a.layers[i], slice, a.scan.served)
		if l.added != nil {
			cut.added = s.cut(l.added, a.layers[i+1], slice, a.scan.served)
		}
		s.serve(cut)
	}
	err := cmp.Or(s.err, s.run(dir))
	return s.result.Objects, err == nil
}

// cut returns a layer with only the parts that bear on some names, and serves their documents.
func (s *scan) cut(whole *Layer, parts layerParts, slice nameSet, files map[string][]byte) *Layer {
	l := *whole
	k := &l.Spec
	k.Resources = nil
	for i, ref := range whole.Spec.Resources {
		var texts [][]byte
		for _, p := range kept(parts.resources[i], parts.resources[i], slice) {
			texts = append(texts, p.text)
		}
		if len(texts) == len(parts.resources[i]) {
			if file := path.Join(l.Dir, ref); len(texts) > 0 {
				s.served[file] = files[file]
			}
			k.Resources = append(k.Resources, ref)
		} else if len(texts) > 0 {
			// The file itself may serve a generator too. No path of a repository has a zero byte.
			ref += "\x00"
			s.served[path.Join(l.Dir, ref)] = bytes.Join(texts, []byte(separator))
			k.Resources = append(k.Resources, ref)
		}
	}
	k.ConfigMapGenerator = kept(k.ConfigMapGenerator, parts.configMaps, slice)
	k.SecretGenerator = kept(k.SecretGenerator, parts.secrets, slice)
	k.PatchesStrategicMerge = kept(k.PatchesStrategicMerge, parts.mergePatches, slice)
	k.Patches = kept(k.Patches, parts.patches, slice)
	k.PatchesJson6902 = kept(k.PatchesJson6902, parts.jsonPatches, slice)
	k.Replicas = kept(k.Replicas, parts.replicas, slice)
	k.Replacements = kept(k.Replacements, parts.replacements, slice)
	k.Transformers = kept(k.Transformers, parts.plugins, slice)
	return &l
}

func kept[T any](entries []T, parts []*part, slice nameSet) (some []T) {
	for i, entry := range entries {
		if slice.hasAny(parts[i].names) {
			some = append(some, entry)
		}
	}
	return some
}

// assemble gives the result the affected objects as they were just built, and
// the others as they were. It reports false if one is not what the scan foresaw.
func (a *partition) assemble(old, fresh []*Object, affected nameSet) bool {
	result := a.scan.result
	result.Objects = nil
	for _, o := range old {
		if !affected.has(o) {
			result.Objects = append(result.Objects, &Object{ID: o.ID, Fields: o.Fields, Hashed: HasOwnHash(o.Fields), shared: o.shared, size: o.size})
		}
	}
	for _, o := range fresh {
		if affected.has(o) {
			result.Objects = append(result.Objects, o)
		} else if !slices.ContainsFunc(old, func(was *Object) bool { return was.ID == o.ID }) {
			return false
		}
	}
	trace(result)
	position := make(map[*Origin]int, len(result.Origins))
	for i, origin := range result.Origins {
		position[origin] = i
	}
	slices.SortFunc(result.Objects, func(x, y *Object) int { return cmp.Compare(position[x.Origin], position[y.Origin]) })
	return !slices.ContainsFunc(result.Objects, isUnforeseen)
}
