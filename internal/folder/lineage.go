package folder

import (
	"cmp"
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// lineage is the live objects that one generator has made. Once an edit has
// changed the hash in Git, the name no longer tells which of them is in use.
type lineage struct {
	// current is the name of the one whose edits are mirrored.
	current string
	live    map[string]bool
}

func lineageOf(id object.ID) object.ID {
	id.Name, _ = build.CutHash(id.Name)
	return id
}

// generator returns the rendered object of which id is some generation, or nil.
func (f *Folder) generator(id object.ID) *rendered {
	if _, hashed := build.CutHash(id.Name); hashed {
		for _, o := range f.overlays {
			if found := o.lookup(id); len(found) == 1 && found[0].Hashed {
				return found[0]
			}
		}
	}
	return nil
}

// renderedID gives a generated object the name that it has in Git.
func (f *Folder) renderedID(id object.ID) object.ID {
	if r := f.generator(id); r != nil {
		id.Name = r.id.Name
	}
	return id
}

func (f *Folder) lineage(id object.ID) *lineage {
	key := lineageOf(id)
	if f.lineages[key] == nil {
		f.lineages[key] = &lineage{live: map[string]bool{}}
	}
	return f.lineages[key]
}

// followEdit reports false for an edit of a generation that is not the current one.
func (f *Folder) followEdit(e object.Edit) bool {
	r := f.generator(e.After.ID)
	if r == nil {
		return true
	}
	l, name := f.lineage(e.After.ID), e.After.ID.Name
	current := name == r.id.Name || name == l.current || l.current == "" && e.Before != nil && f.renders(e.Before)
	// A new one is in use from now on, but what it starts with is an applier's doing.
	if l.live[name] = true; current || e.Before == nil {
		l.current = name
	}
	return current
}

// followRemoval reports false where the generator lives on in another generation.
func (f *Folder) followRemoval(id object.ID) bool {
	r := f.generator(id)
	if r == nil {
		return true
	}
	l := f.lineage(id)
	delete(l.live, id.Name)
	if l.current == id.Name && l.live[r.id.Name] {
		l.current = r.id.Name
	}
	return id.Name == cmp.Or(l.current, r.id.Name)
}

// followSnapshot returns the objects of a snapshot without the older generations.
func (f *Folder) followSnapshot(snapshot Snapshot, all []Snapshot) []*object.Object {
	var objects []*object.Object
	generations := map[object.ID][]*object.Object{}
	for _, live := range snapshot.Contents.Objects {
		if f.generator(live.ID) == nil {
			objects = append(objects, live)
		} else {
			generations[lineageOf(live.ID)] = append(generations[lineageOf(live.ID)], live)
		}
	}
	var referenced map[object.ID]bool
	for key, candidates := range generations {
		if referenced == nil && len(candidates) > 1 {
			referenced = f.referencedNames(all)
		}
		current := f.currentOf(candidates, referenced)
		l := &lineage{current: current.ID.Name, live: map[string]bool{}}
		for _, live := range candidates {
			l.live[live.ID.Name] = true
		}
		// Where the one that Git names is live but not mirrored, the others are all older.
		if named := f.renderedID(current.ID); slices.Contains(snapshot.Contents.Unmirrored, named) {
			l.current, l.live[named.Name] = named.Name, true
		} else {
			objects = append(objects, current)
		}
		f.lineages[key] = l
	}
	if len(generations) > 0 {
		slices.SortStableFunc(objects, func(a, b *object.Object) int { return a.ID.Compare(b.ID) })
	}
	return objects
}

// currentOf picks the generation that Git names, else the one that Git renders,
// else the one in use, else the last written. But one that is in use, and was
// edited since that choice was written, has an edit that nobody saw.
func (f *Folder) currentOf(candidates []*object.Object, referenced map[object.ID]bool) *object.Object {
	// Resource versions are numbers.
	slices.SortFunc(candidates, func(a, b *object.Object) int {
		return cmp.Or(cmp.Compare(len(b.ResourceVersion), len(a.ResourceVersion)), cmp.Compare(b.ResourceVersion, a.ResourceVersion))
	})
	inUse := func(o *object.Object) bool { return referenced[object.ID{Namespace: o.ID.Namespace, Name: o.ID.Name}] }
	named := func(o *object.Object) bool { return f.renderedID(o.ID) == o.ID }
	for _, test := range []func(*object.Object) bool{named, f.renders, inUse} {
		if i := slices.IndexFunc(candidates, test); i >= 0 {
			for _, later := range candidates[:i] {
				if inUse(later) && !inUse(candidates[i]) && !build.HasOwnHash(f.config.Rules.Document(later)) {
					return later
				}
			}
			return candidates[i]
		}
	}
	return candidates[0]
}

func (f *Folder) renders(live *object.Object) bool {
	c := f.prepare(nil, live)
	return c.found != nil && c.idle
}

// referencedNames returns the names with a hash that live objects refer to, by namespace and name.
func (f *Folder) referencedNames(snapshots []Snapshot) map[object.ID]bool {
	names := map[object.ID]bool{}
	for _, snapshot := range snapshots {
		for _, live := range snapshot.Contents.Objects {
			eachLeaf(f.config.Rules.Document(live), "", func(value any, _ string) {
				text, _ := value.(string)
				if _, hashed := build.CutHash(text); hashed && text != live.ID.Name {
					names[object.ID{Namespace: live.ID.Namespace, Name: text}] = true
				}
			})
		}
	}
	return names
}
