package folder

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/client-go/kubernetes/scheme"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/secret"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/patch"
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

	manifest *source.Manifest
}

// Destination is where a new value for some fields would be tried first.
type Destination struct {
	File string
	// What is the thing in the file, such as "document" or "images entry".
	What   string
	Fields []string
}

// Survey describes the folder with all that is planned.
func (f *Folder) Survey() (s Survey) {
	if f.broken != nil {
		return Survey{Faults: []model.Problem{*f.broken}}
	}
	for _, dir := range f.layout.charts {
		if !f.installs(dir) {
			s.Limits = append(s.Limits, chartProblem(dir))
		}
	}
	builtin := builtinKinds()
	for _, part := range f.sources() {
		found := part.Survey()
		s.Faults, s.Limits = append(s.Faults, found.Faults...), append(s.Limits, found.Limits...)
		for _, o := range found.Objects {
			s.add(o, f.target, builtin)
		}
	}
	slices.SortStableFunc(s.Objects, func(a, b SurveyedObject) int {
		return cmp.Or(a.ID.Compare(b.ID), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	for i := 1; i < len(s.Objects); i++ {
		if first, again := &s.Objects[i-1], &s.Objects[i]; first.ID == again.ID {
			problem := *source.Duplicate(first.manifest, again.manifest)
			problem.Object = again.ID
			s.Faults, first.Destinations, again.Destinations = append(s.Faults, problem), nil, nil
		}
	}
	for _, problems := range [][]model.Problem{s.Faults, s.Limits} {
		slices.SortStableFunc(problems, func(a, b model.Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	}
	return s
}

func (s *Survey) add(found source.Surveyed, target *source.Target, builtin kinds) {
	at := found.Blame(nil, cmp.Or(secret.Seal(found.ID, found.Built), found.Sealed))
	o := SurveyedObject{ID: found.ID, File: at.File, Line: at.Line, manifest: found.Manifest}
	o.ID.Namespace = cmp.Or(o.ID.Namespace, target.HomeNamespace())
	switch reason := misspelling(target, o.ID, builtin); {
	case reason != "":
		s.Faults = append(s.Faults, *found.Blame(nil, reason))
	case at.Reason != "":
		s.Limits = append(s.Limits, *at)
	case found.Destination != nil:
		o.Destinations = s.destinations(found)
	}
	s.Objects = append(s.Objects, o)
}

// destinations asks where each field of an object would go.
func (s *Survey) destinations(found source.Surveyed) (all []Destination) {
	patch.EachField(found.Built, func(field object.Path, value any) {
		if token, has := render.FirstToken(value); has && !found.Installed {
			s.Limits = append(s.Limits, *found.Blame(field, fmt.Sprintf("%s holds the token %s; an edit of it is refused if the token is substituted", field, token)))
		}
		file, what := found.Destination(field, value)
		i := slices.IndexFunc(all, func(d Destination) bool { return d.File == file && d.What == what })
		if i < 0 {
			i, all = len(all), append(all, Destination{File: file, What: what})
		}
		all[i].Fields = append(all[i].Fields, field.String())
	})
	if len(all) == 0 {
		file, what := found.Destination(object.Path{{Key: "metadata"}, {Key: "labels"}, {Key: "example"}}, nil)
		return []Destination{{File: file, What: what}}
	}
	slices.SortStableFunc(all, func(a, b Destination) int { return cmp.Compare(len(a.Fields), len(b.Fields)) })
	return all
}

// kinds has identities without a name, by their [source.Key].
type kinds map[object.ID]object.ID

func builtinKinds() kinds {
	all := kinds{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		if id := (object.ID{Group: gvk.Group, Kind: gvk.Kind}); gvk.Group != "extensions" { // no server has that group any more
			all[source.Key(id)] = id
		}
	}
	return all
}

// misspelling says what is wrong with a kind that is nearly one of Kubernetes' own.
func misspelling(target *source.Target, id object.ID, builtin kinds) string {
	declared := object.ID{Group: id.Group, Kind: id.Kind}
	if meant, found := builtin[source.Key(declared)]; found {
		return target.NearMiss(declared, meant)
	}
	return ""
}
