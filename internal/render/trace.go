package render

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
)

// Source is where an object comes from, and what it passes through. kustomize
// does not tell, so this is worked out from the files: it is a guide to where a
// value may be changed, and only another build can confirm it.
type Source struct {
	// ID is the identity that the source declares, Entering the one that it has
	// when the root starts to transform it, and Final the one it should end with.
	ID, Entering, Final object.ID
	// Document has no file, and Fields is nil, for an object that is only generated.
	Document Place
	Fields   object.Fields
	// These are in the order in which they apply.
	Generators []Generator
	Layers     []*Layer
	Patches    []*Patch
	Copies     []Copy
	// Namesake is set if another source declares the same kind and name, and
	// Repeated if this very one is included twice.
	Namesake, Repeated bool

	history []object.ID
	shape   shape
}

// Generator is an entry of configMapGenerator or secretGenerator.
type Generator struct {
	Place
	Layer *Layer
	Args  types.GeneratorArgs
}

func newSource(id object.ID, at Place, fields object.Fields) *Source {
	return &Source{ID: id, Entering: id, Final: id, Document: at, Fields: fields, history: []object.ID{id}}
}

// Origin returns the document or the first generator.
func (s *Source) Origin() Place {
	if s.Fields == nil && len(s.Generators) > 0 {
		return s.Generators[0].Place
	}
	return s.Document
}

func (s *Source) rename(id object.ID) {
	if id != s.Final {
		s.Final, s.history = id, append(s.history, id)
	}
}

// HasHadName reports whether the object has a name at any point of the build.
func (s *Source) HasHadName(name string) bool {
	return slices.ContainsFunc(s.history, func(id object.ID) bool { return id.Name == name })
}

func (s *Source) wasNamed(name, namespace string) bool {
	return slices.ContainsFunc(s.history, func(id object.ID) bool {
		return id.Name == name && effective(id.Namespace) == effective(namespace)
	})
}

func effective(namespace string) string { return cmp.Or(namespace, "default") }

func anywhere(id object.ID) object.ID {
	id.Namespace = ""
	return id
}

// trace gives each object its source: the one that should end with its name or,
// where something unforeseen renamed it, the nearest that is left.
func trace(r *Result) {
	markShared(r.Sources)
	byName := map[object.ID][]*Source{}
	for _, source := range r.Sources {
		byName[anywhere(source.Final)] = append(byName[anywhere(source.Final)], source)
	}
	taken := map[*Source]bool{}
	assign := func(o *Object, among []*Source, score func(*Source) int) {
		best := -1
		for _, source := range among {
			if taken[source] || source.ID.Kind != o.ID.Kind || slices.ContainsFunc(source.Patches, deletesAlone) {
				continue
			}
			if n := score(source); n > best {
				o.Source, best = source, n
			}
		}
		taken[o.Source] = true
	}
	for _, o := range r.Objects {
		id := anywhere(o.ID)
		if o.Hashed = o.Hashed && len(byName[id]) == 0; o.Hashed {
			id.Name, _ = CutHash(id.Name)
		}
		assign(o, byName[id], func(source *Source) int {
			if source.Final.Namespace == o.ID.Namespace {
				return 1
			}
			return 0
		})
	}
	for _, o := range r.Objects {
		if o.Source != nil {
			continue
		}
		assign(o, r.Sources, func(source *Source) int {
			if strings.Contains(o.ID.Name, source.ID.Name) {
				return len(source.ID.Name)
			}
			return 0
		})
		if o.Source == nil {
			o.Source = newSource(o.ID, Place{}, nil)
		}
	}
}

func deletesAlone(p *Patch) bool { return p.Deletes() && !p.Broad }

// markShared notes the documents and patch files that serve more than one object.
func markShared(sources []*Source) {
	type document struct {
		file     string
		position int
	}
	named, users := map[object.ID][]*Source{}, map[document]int{}
	for _, source := range sources {
		named[anywhere(source.ID)] = append(named[anywhere(source.ID)], source)
		for _, p := range source.Patches {
			users[document{p.Text.File, p.Position}]++
		}
	}
	for _, source := range sources {
		for _, other := range named[anywhere(source.ID)] {
			if other != source {
				source.Namesake = true
				source.Repeated = source.Repeated || other.ID == source.ID && other.Origin().File == source.Origin().File
			}
		}
		for _, p := range source.Patches {
			p.Broad = p.Broad || source.Repeated && !p.Layer.Outer || p.Text.Path == nil && users[document{p.Text.File, p.Position}] > 1
		}
	}
}
