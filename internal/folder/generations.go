package folder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// generations are the live objects that one generator has made. Once an edit has
// changed the hash in Git, the name no longer tells which of them is in use.
type generations struct {
	// current is the name of the one whose edits are mirrored.
	current string
	live    map[string]bool
}

func stemOf(id object.ID) object.ID {
	id.Name, _ = build.CutHash(id.Name)
	return id
}

// generated returns the name in Git of the object of which id is some generation.
func (f *Folder) generated(id object.ID) (name string, found bool) {
	for _, o := range f.overlays {
		if name, found := o.Generated(id); found {
			return name, true
		}
	}
	return id.Name, false
}

// RenderedID gives a generated object the name that it has in Git.
func (f *Folder) RenderedID(id object.ID) object.ID {
	id.Name, _ = f.generated(id)
	return id
}

// liveID gives a generated object the name that it has in the cluster, where that is known.
func (f *Folder) liveID(id object.ID) object.ID {
	if g := f.generations[stemOf(id)]; g != nil && stemOf(id) != id {
		id.Name = cmp.Or(g.current, id.Name)
	}
	return id
}

// isGeneration reports whether an object was seen as the work of a generator.
func (f *Folder) isGeneration(id object.ID) bool {
	g := f.generations[stemOf(id)]
	return g != nil && g.live[id.Name]
}

// NoteAbsence says that no generation of an object is live.
func (f *Folder) NoteAbsence(id object.ID) { delete(f.generations, stemOf(id)) }

func (f *Folder) generationsOf(id object.ID) *generations {
	key := stemOf(id)
	if f.generations[key] == nil {
		f.generations[key] = &generations{live: map[string]bool{}}
	}
	return f.generations[key]
}

// Follow reports false for an edit of a generation that is not the current one.
func (f *Folder) Follow(e object.Edit) bool {
	inGit, found := f.generated(e.After.ID)
	if !found {
		return true
	}
	g, name := f.generationsOf(e.After.ID), e.After.ID.Name
	current := name == inGit || name == g.current || g.current == "" && e.Before != nil && f.renders(e.Before)
	// A new one is in use from now on, but what it starts with is an applier's doing.
	if g.live[name] = true; current || e.Before == nil {
		g.current = name
	}
	return current
}

// bypassesApplier reports whether a person has made a generation that Git does not name, as
// kubectl apply -k does. Only without an applier is that how the folder is applied.
func (f *Folder) bypassesApplier(e object.Edit) bool {
	return e.Before == nil && !f.config.Applier.IsZero() && !f.config.Applier.Wrote(e.After) && f.RenderedID(e.After.ID) != e.After.ID
}

// vetReferences refuses an edit that switches to a generation that Git does not name, as kubectl rollout
// undo does. The switch would pass for something that Git has, and the applier would undo it. The edit's
// other fields are refused with it, or an old image would be deployed with the new settings.
func (f *Folder) vetReferences(c Change, e object.Edit) Change {
	if c.Found == nil || e.Before == nil || f.config.Applier.IsZero() {
		return c
	}
	names := func(o *object.Object) []object.ID {
		return slices.SortedFunc(maps.Keys(f.referencedNames([]model.Contents{{Objects: []*object.Object{o}}})), object.ID.Compare)
	}
	had := names(e.Before)
	for _, name := range names(e.After) {
		if slices.Contains(had, name) || !slices.ContainsFunc(had, func(was object.ID) bool { return stemOf(was) == stemOf(name) }) {
			continue
		}
		for _, kind := range []string{"ConfigMap", "Secret"} {
			id := object.ID{Kind: kind, Namespace: name.Namespace, Name: name.Name}
			if inGit := f.RenderedID(id); inGit != id {
				c.Idle = false
				return c.Refused(&model.Problem{Object: c.ID, Lacks: model.LacksApply, Reason: fmt.Sprintf(
					"it switches to %s, but the generator gives %s; change the generator's data in Git", id.Name, inGit.Name)})
			}
		}
	}
	return c
}

// followRemoval reports false where the generator lives on in another generation.
func (f *Folder) followRemoval(id object.ID) bool {
	inGit, found := f.generated(id)
	if !found {
		return true
	}
	g := f.generationsOf(id)
	delete(g.live, id.Name)
	if g.current == id.Name && g.live[inGit] {
		g.current = inGit
	}
	return id.Name == cmp.Or(g.current, inGit)
}

// Current returns the objects of a snapshot without the older generations. All are the snapshots that came with it.
func (f *Folder) Current(contents model.Contents, all []model.Contents) []*object.Object {
	var objects []*object.Object
	byStem := map[object.ID][]*object.Object{}
	for _, live := range contents.Objects {
		if _, found := f.generated(live.ID); !found {
			objects = append(objects, live)
		} else {
			byStem[stemOf(live.ID)] = append(byStem[stemOf(live.ID)], live)
		}
	}
	var referenced map[object.ID]bool
	for key, candidates := range byStem {
		if referenced == nil && len(candidates) > 1 {
			referenced = f.referencedNames(all)
		}
		current := f.currentOf(candidates, referenced)
		g := &generations{current: current.ID.Name, live: map[string]bool{}}
		for _, live := range candidates {
			g.live[live.ID.Name] = true
		}
		// Where the one that Git names is live but not mirrored, the others are all older.
		if named := f.RenderedID(current.ID); slices.Contains(contents.Unmirrored, named) {
			g.current, g.live[named.Name] = named.Name, true
		} else {
			objects = append(objects, current)
		}
		f.generations[key] = g
	}
	if len(byStem) > 0 {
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
	named := func(o *object.Object) bool { return f.RenderedID(o.ID) == o.ID }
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
	c := f.Prepare(nil, live)
	return c.Found != nil && c.Idle
}

// referencedNames returns the names with a hash that live objects refer to, by namespace and name.
func (f *Folder) referencedNames(all []model.Contents) map[object.ID]bool {
	names := map[object.ID]bool{}
	for _, contents := range all {
		for _, live := range contents.Objects {
			object.Each(f.config.Rules.Document(live), func(_ string, value any) {
				text, _ := value.(string)
				if _, hashed := build.CutHash(text); hashed && text != live.ID.Name {
					names[object.ID{Namespace: live.ID.Namespace, Name: text}] = true
				}
			})
		}
	}
	return names
}
