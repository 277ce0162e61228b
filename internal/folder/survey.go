package folder

import (
	"cmp"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/source/kustomize/build"
	spatch "backflow.dev/backflow/internal/source/patch"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// Survey is what can be told about a folder without a cluster.
type Survey struct {
	// Objects are in the order of their identities.
	Objects []SurveyedObject
	// Faults are mistakes in the folder. Limits are the edits that would be
	// refused although nothing is wrong with it.
	Faults, Limits []model.Problem
}

// SurveyedObject is one object that a folder renders.
type SurveyedObject struct {
	ID object.ID
	// File and Line are where its document or generator is.
	File string
	Line int
	// Destinations is empty if every edit would be refused. The one with the most fields is last.
	Destinations []Destination

	builder string
}

// Destination is where a new value for some fields would be tried first.
type Destination struct {
	File string
	// What is the thing in the file, such as "document" or "images entry".
	What   string
	Fields []string
}

// Survey describes the folder with all that is planned.
func (f *Folder) Survey() Survey {
	var s Survey
	if f.broken != nil {
		return Survey{Faults: []model.Problem{*f.broken}}
	}
	for _, part := range f.stores() {
		part.survey(&s)
	}
	slices.SortStableFunc(s.Objects, func(a, b SurveyedObject) int {
		return cmp.Or(a.ID.Compare(b.ID), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	for i := 1; i < len(s.Objects); i++ {
		if first, again := &s.Objects[i-1], &s.Objects[i]; first.ID == again.ID {
			reason := againReason(origin{first.builder, first.File, first.Line}, origin{again.builder, again.File, again.Line})
			s.Faults = append(s.Faults, model.Problem{Object: again.ID, File: again.File, Line: again.Line, Reason: reason})
			first.Destinations, again.Destinations = nil, nil
		}
	}
	for _, problems := range [][]model.Problem{s.Faults, s.Limits} {
		slices.SortStableFunc(problems, func(a, b model.Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	}
	return s
}

// add describes an object, asking where each of its fields would go.
func (s *Survey) add(config *Config, id object.ID, m *manifest, where func(field object.Path, value any) way) {
	origin := m.blame(nil, m.sealed)
	if t, templated := render.TemplateOf(id); templated {
		origin.Reason = fmt.Sprintf("%s holds the token %s, so no live object can be matched to it; write the value out", t.Field, t.Token)
	}
	o := SurveyedObject{ID: id, File: origin.File, Line: origin.Line, builder: m.builder()}
	o.ID.Namespace = cmp.Or(id.Namespace, config.homeNamespace())
	if origin.Reason != "" {
		s.Objects, s.Limits = append(s.Objects, o), append(s.Limits, *origin)
		return
	}
	eachField(m.built, nil, m.built, func(field object.Path, value any) {
		if token, found := render.FirstToken(value); found {
			reason := fmt.Sprintf("%s holds the token %s; an edit of it is refused if the token is substituted", field, token)
			s.Limits = append(s.Limits, *m.blame(field, reason))
		}
		w := where(field, value)
		i := slices.IndexFunc(o.Destinations, func(d Destination) bool { return d.File == w.file && d.What == w.what })
		if i < 0 {
			i, o.Destinations = len(o.Destinations), append(o.Destinations, Destination{File: w.file, What: w.what})
		}
		o.Destinations[i].Fields = append(o.Destinations[i].Fields, field.String())
	})
	if len(o.Destinations) == 0 {
		w := where(object.Path{{Key: "metadata"}, {Key: "labels"}, {Key: "example"}}, nil)
		o.Destinations = []Destination{{File: w.file, What: w.what}}
	}
	slices.SortStableFunc(o.Destinations, func(a, b Destination) int { return cmp.Compare(len(a.Fields), len(b.Fields)) })
	s.Objects = append(s.Objects, o)
}

// eachField visits the fields that can be edited: all but identities and merge keys.
func eachField(manifest object.Fields, at object.Path, value any, visit func(object.Path, any)) {
	if fields, isMap := value.(object.Fields); isMap && len(fields) > 0 {
		for _, key := range sortedKeys(fields) {
			below := slices.Concat(at, object.Path{{Key: key}})
			isKey := len(at) > 0 && slices.ContainsFunc(at[len(at)-1].Item, func(k object.MergeKey) bool { return k.Name == key })
			if !isKey && !slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, below.String()) {
				eachField(manifest, below, fields[key], visit)
			}
		}
		return
	}
	if list := asList(value); len(list) > 0 {
		if keys := spatch.MergeKeys(manifest, at); isKeyed(list, keys) {
			for _, item := range list {
				eachField(manifest, slices.Concat(at, object.Path{stepTo(item, keys)}), item, visit)
			}
			return
		}
	}
	visit(at, value)
}

func (p *plain) survey(s *Survey) {
	for _, name := range sortedKeys(p.index.files) {
		if p.use(name) == build.Support {
			continue
		}
		for _, d := range p.index.damaged[name] {
			s.Faults = append(s.Faults, *d.problem(object.ID{}, name))
		}
		for _, d := range p.index.files[name].documents {
			if m, problem := p.manifest(d.id, d); problem != nil {
				s.Faults = append(s.Faults, *problem)
			} else {
				s.add(p.config, d.id, m, func(object.Path, any) way { return way{file: name, what: "document"} })
			}
		}
	}
}

func (o *overlay) survey(s *Survey) {
	var err error
	if o.readers, err = o.neighbours.readersOf(o.dir, o.view.Inputs); err != nil {
		s.Faults = append(s.Faults, model.Problem{File: o.dir, Reason: err.Error()})
		return
	}
	dependents := o.dependentViews()
	for _, r := range o.view.own {
		m := o.manifest(r.ID, r)
		for _, dir := range sortedKeys(dependents) {
			if slices.ContainsFunc(dependents[dir].list, func(other *rendered) bool { return other.Origin.ID == r.Origin.ID && !alike(other, r) }) {
				m.sealed = cmp.Or(m.sealed, dependentReason(dir))
			}
		}
		s.add(o.config, r.ID, m, func(field object.Path, value any) way { return o.firstWay(r, field, value) })
	}
}

// firstWay returns how a new value for this field alone would be written.
func (o *overlay) firstWay(r *rendered, field object.Path, value any) way {
	const other = "-other"
	e := &fieldEdit{Change: object.Change{Path: field, Op: object.Set, Old: value, New: other}, o: o, view: o.view, in: r, spell: verbatim}
	if text, isText := value.(string); isText {
		e.New = text + other
		if _, key := lastKeys(field); key == "image" {
			e.New = parseImage(text).name + ":" + other
		}
	}
	steps, _ := field.Resolve(r.fields)
	want := updated(respell(r.fields, "", "", verbatim), steps, func(any) any { return e.New })
	e.goal = &goal{key: r.key, want: asMap(want)}
	ways := e.ways(company{fields: 1, objects: 1})
	copied := slices.ContainsFunc(o.view.list, func(target *rendered) bool {
		return slices.ContainsFunc(target.Origin.Copies, func(c *build.Copy) bool { return c.Reads(r.Origin) && e.mayBeAt(c.From) })
	})
	if i := slices.IndexFunc(ways, func(w way) bool { return !w.broad && (w.last || !copied) }); i >= 0 {
		return ways[i]
	}
	return way{file: o.dir, what: "nowhere"}
}
