// Package plain is the source for the manifests that no kustomization lists.
// Each renders as itself, so an edit has one place, and parsing the result proves it.
package plain

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// Around is what the rest of the folder and of the repository have to do with loose files.
type Around interface {
	// IsLoose reports whether a file is in the folder, and in no other source's part of it.
	IsLoose(file string) bool
	// Use says what the folder's kustomizations want of a file.
	Use(file string) build.Use
	// IsListed reports whether a kustomization anywhere names a file, and would not build without it.
	IsListed(file string) bool
}

// Manifests is the loose manifests of a folder.
type Manifests struct {
	target *source.Target
	around Around
	index  *index
}

// Open indexes the loose ones of some files.
func Open(target *source.Target, around Around, entries []gitrepo.Entry) (*Manifests, error) {
	p := &Manifests{target: target, around: around, index: newIndex(target.Context)}
	for _, entry := range entries {
		if !around.IsLoose(entry.Path) {
			continue
		}
		if err := p.index.add(target.Work, entry); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Refresh implements [source.Source].
func (p *Manifests) Refresh(changed []string) (had []object.ID, err error) {
	for _, name := range changed {
		if !p.around.IsLoose(name) {
			continue
		}
		had = append(had, p.index.drop(name)...)
		entry, exists, err := workspace.Lookup(p.target.Work, name)
		if exists {
			err = p.index.add(p.target.Work, entry)
		}
		if err != nil {
			return nil, err
		}
	}
	return had, nil
}

// Files yields those that have documents.
func (p *Manifests) Files() iter.Seq[string] { return maps.Keys(p.index.files) }

// Objects implements [source.Source].
func (p *Manifests) Objects() []object.ID {
	ids := make([]object.ID, 0, len(p.index.documents))
	for _, documents := range p.index.documents {
		for _, d := range documents {
			ids = append(ids, d.id)
		}
	}
	return ids
}

// Holds implements [source.Source].
func (p *Manifests) Holds(id object.ID) bool { return len(p.documents(id)) > 0 }

// documents returns an object's documents in the order of their files.
func (p *Manifests) documents(id object.ID) (found []*document) {
	for _, d := range p.index.documents[source.Key(id)] {
		if p.target.Gives(d.id, id) && p.around.Use(d.file) != build.Support {
			found = append(found, d)
		}
	}
	slices.SortFunc(found, compareDocuments)
	return found
}

// Find implements [source.Source].
func (p *Manifests) Find(id object.ID, _ ...*object.Object) (*source.Manifest, *model.Problem) {
	found := p.documents(id)
	switch len(found) {
	case 0:
		for _, d := range p.index.documents[source.Key(id)] {
			if reason := p.target.NearMiss(d.id, id); reason != "" && p.around.Use(d.file) != build.Support {
				return nil, p.problem(id, d, nil, reason)
			}
		}
		return nil, nil
	case 1:
		return p.manifest(id, found[0])
	}
	return nil, source.Duplicate(p.outline(id, found[0], nil), p.outline(id, found[1], nil))
}

func (p *Manifests) manifest(id object.ID, d *document) (*source.Manifest, *model.Problem) {
	o, err := p.open(d)
	if err != nil {
		return nil, p.refusal(id, d, err)
	}
	fields := o.fields
	if o.reading != nil {
		fields = o.reading
	}
	return p.target.Finish(*p.outline(id, d, fields)), nil
}

// outline is a manifest that the applier has not finished. Its fields may be nil.
func (p *Manifests) outline(id object.ID, d *document, fields object.Fields) *source.Manifest {
	m := &source.Manifest{Source: p, At: d.place(), Own: true, Built: fields}
	m.Blame = func(field object.Path, reason string) *model.Problem {
		steps, _ := field.Resolve(fields)
		return p.problem(id, d, steps, reason)
	}
	if p.around.Use(d.file) == build.Resource {
		m.Sealed = sharedReason
	}
	return m
}

const (
	sharedReason  = "a kustomization builds another object from this file; give that one a file of its own"
	jsonnetReason = "it is Jsonnet, which Backflow neither runs nor writes, so objects that have no document may come from it; " +
		"make the change in Git, or keep manifests in a folder of their own"
)

// MayYield implements [source.Source].
func (p *Manifests) MayYield(live *object.Object) *source.Refusal {
	var first *document
	for d, template := range p.index.templates {
		if template.MayYield(live.ID) && (first == nil || compareDocuments(d, first) < 0) {
			first = d
		}
	}
	if first != nil {
		template := p.index.templates[first]
		return &source.Refusal{Problem: *p.problem(live.ID, first, nil, source.TokenReason(template.Field, template.Token)), Token: true}
	}
	if a := p.target.Applier; len(p.index.programs) > 0 && (a.IsZero() || a.Stamps(live)) {
		return source.Refuse(&model.Problem{Object: live.ID, File: slices.Min(slices.Collect(maps.Keys(p.index.programs))), Reason: jsonnetReason})
	}
	return nil
}

// Survey implements [source.Source].
func (p *Manifests) Survey() (s source.Survey) {
	for name := range p.index.programs {
		s.Limits = append(s.Limits, model.Problem{File: name, Reason: jsonnetReason})
	}
	for name := range p.target.Work.Names {
		if p.around.Use(name) == build.Support {
			continue
		}
		for _, d := range p.index.damaged[name] {
			s.Faults = append(s.Faults, *d.problem(object.ID{}, name))
		}
		for _, d := range p.index.files[name] {
			if m, problem := p.manifest(d.id, d); problem != nil {
				s.Faults = append(s.Faults, *problem)
			} else {
				s.Objects = append(s.Objects, source.Surveyed{ID: d.id, Manifest: m, Destination: func(object.Path, any) (string, string) { return name, "document" }})
			}
		}
	}
	return s
}

// problem points at a field of a document, given as keys and indexes.
func (p *Manifests) problem(id object.ID, d *document, field []any, reason string) *model.Problem {
	at := d.place()
	return &model.Problem{Object: id, File: at.File, Line: p.target.Work.Line(at.At(field...)), Reason: reason}
}

func (p *Manifests) refusal(id object.ID, d *document, err error) *model.Problem {
	problem := source.Problem(id, d.file, err)
	problem.Line = cmp.Or(problem.Line, p.target.Work.Line(d.place()))
	return problem
}
