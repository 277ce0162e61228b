package build

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/workspace"
)

// Origin is where an object comes from, and what it passes through. kustomize
// does not tell, so this is worked out from the files: it is a guide to where a
// value may be changed, and only another build can confirm it.
type Origin struct {
	// ID is the identity that the origin declares, Entering the one that it has
	// when the root starts to transform it, and Final the one it should end with.
	ID, Entering, Final object.ID
	// Document has no file, and Fields is nil, for an object that is only generated.
	Document workspace.Place
	Fields   object.Fields
	// Chart is set if one renders the document.
	Chart *Chart
	// These are in the order in which they apply.
	Generators []Generator
	Layers     []*Layer
	Patches    []*Patch
	Copies     []*Copy
	// Namesake is set if another origin declares the same kind and name, and
	// Repeated if this very one is included twice.
	Namesake, Repeated bool

	history []object.ID
}

// Generator is an entry of configMapGenerator or secretGenerator.
type Generator struct {
	workspace.Place
	Layer *Layer
	Args  types.GeneratorArgs
}

func newOrigin(id object.ID, at workspace.Place, fields object.Fields) *Origin {
	return &Origin{ID: id, Entering: id, Final: id, Document: at, Fields: fields, history: []object.ID{id}}
}

// Place returns the document or the first generator.
func (s *Origin) Place() workspace.Place {
	if s.Fields == nil && len(s.Generators) > 0 {
		return s.Generators[0].Place
	}
	return s.Document
}

func (s *Origin) rename(id object.ID) {
	if id != s.Final {
		s.Final, s.history = id, append(s.history, id)
	}
}

// HasHadName reports whether the object has a name at any point of the build.
func (s *Origin) HasHadName(name string) bool {
	return slices.ContainsFunc(s.history, func(id object.ID) bool { return id.Name == name })
}

func (s *Origin) wasNamed(name, namespace string) bool {
	return slices.ContainsFunc(s.history, func(id object.ID) bool {
		return id.Name == name && effective(id.Namespace) == effective(namespace)
	})
}

func effective(namespace string) string { return cmp.Or(namespace, "default") }

// trace gives each object its source: the one that should end with its name or,
// where something unforeseen renamed it, the nearest that is left.
func trace(r *Result) {
	byName := map[object.ID][]*Origin{}
	for _, origin := range r.Origins {
		byName[origin.Final.Anywhere()] = append(byName[origin.Final.Anywhere()], origin)
	}
	taken := map[*Origin]bool{}
	assign := func(o *Object, among []*Origin, score func(*Origin) int) {
		best := -1
		for _, origin := range among {
			if taken[origin] || origin.ID.Kind != o.ID.Kind || slices.ContainsFunc(origin.Patches, deletesAlone) {
				continue
			}
			if n := score(origin); n > best {
				o.Origin, best = origin, n
			}
		}
		taken[o.Origin] = true
	}
	for _, o := range r.Objects {
		id := o.ID.Anywhere()
		if o.Hashed = o.Hashed && len(byName[id]) == 0; o.Hashed {
			id.Name, _ = CutHash(id.Name)
		}
		assign(o, byName[id], func(origin *Origin) int {
			if origin.Final.Namespace == o.ID.Namespace {
				return 1
			}
			return 0
		})
	}
	for _, o := range r.Objects {
		if o.Origin != nil {
			continue
		}
		assign(o, r.Origins, func(origin *Origin) int {
			if strings.Contains(o.ID.Name, origin.ID.Name) {
				return len(origin.ID.Name)
			}
			return 0
		})
		if o.Origin == nil {
			o.Origin = newOrigin(o.ID, workspace.Place{}, nil)
		}
	}
	// Only the build tells which labels an object has.
	for _, o := range r.Objects {
		o.Origin.Patches = slices.DeleteFunc(o.Origin.Patches, func(p *Patch) bool { return !p.admits(o.Fields) && !p.admits(o.Origin.Fields) })
	}
	markShared(r.Origins)
}

// deletesAlone reports whether a patch is certain to remove the objects that it was taken to apply to.
func deletesAlone(p *Patch) bool { return p.Deletes() && p.sole }

// markShared notes the documents and patch files that serve more than one object.
func markShared(origins []*Origin) {
	type document struct {
		file     string
		position int
	}
	named, users, patched := map[object.ID][]*Origin{}, map[document]int{}, map[*Patch]int{}
	for _, origin := range origins {
		named[origin.ID.Anywhere()] = append(named[origin.ID.Anywhere()], origin)
		for _, p := range origin.Patches {
			users[document{p.Text.File, p.Position}]++
			patched[p]++
		}
	}
	for _, origin := range origins {
		for _, other := range named[origin.ID.Anywhere()] {
			if other != origin {
				origin.Namesake = true
				origin.Repeated = origin.Repeated || other.ID == origin.ID && other.Place().File == origin.Place().File
			}
		}
		for _, p := range origin.Patches {
			p.Broad = p.Broad || patched[p] > 1 || origin.Repeated && !p.Layer.Outer || p.Text.Path == nil && users[document{p.Text.File, p.Position}] > 1
		}
	}
}
