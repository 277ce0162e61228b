package kustomize

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// replacement is the setter of a field that is copied from elsewhere. It lands
// by itself if its source is written at the same time.
func (e *fieldEdit) replacement(l *build.Layer, among prove.Extent) []setter {
	_, key := e.Path.LastKeys()
	if e.Op != object.Set || !slices.ContainsFunc(e.in.Origin.Copies, func(c *build.Copy) bool {
		return c.Layer == l && strings.HasSuffix(strings.TrimSuffix(c.Field, "]"), key) && e.mayBeAt(c.Field)
	}) {
		return nil
	}
	s := setter{file: e.o.view.Root().File, overrides: l, change: only()}
	if among.Fields > 1 {
		s.change = only(candidate{file: l.File, what: "replacement", broad: true, apply: func(*draft) {}})
	}
	return []setter{s}
}

// mayBeAt reports whether a replacement's field path has the same keys as the
// edit's, and selects no other item by name.
func (e *fieldEdit) mayBeAt(field string) bool {
	for _, step := range e.Path {
		if step.Item == nil {
			var found bool
			if _, field, found = strings.Cut(field, step.Key); !found {
				return false
			}
		} else if name, byName := strings.CutPrefix(field, ".[name="); byName && step.Item[0].Name == "name" {
			if name, _, _ = strings.Cut(name, "]"); name != step.Item[0].Value {
				return false
			}
		}
	}
	return true
}

// replicasEntry returns the index of the entry that scales an object, or -1.
func replicasEntry(l *build.Layer, s *build.Origin) int {
	if slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"}, s.ID.Kind) {
		for i, entry := range slices.Backward(l.Spec.Replicas) {
			if s.HasHadName(entry.Name) {
				return i
			}
		}
	}
	return -1
}

func (e *fieldEdit) replicasEntry(l *build.Layer) []setter {
	i := replicasEntry(l, e.in.Origin)
	if i < 0 || e.Path.String() != "spec.replicas" {
		return nil
	}
	at := l.ReplicasAt.At(i)
	if e.Op != object.Remove {
		at = at.At("count")
	}
	c := candidate{file: at.File, what: "replicas entry", apply: e.assign(at)}
	yields := func(int) bool { return object.Equal(l.Spec.Replicas[i].Count, e.New) }
	return []setter{{file: c.file, overrides: l, change: only(c), yields: yields}}
}

// pairs is the setter of a label or an annotation that a layer gives to every
// object. It can change only when they all do.
func (e *fieldEdit) pairs(l *build.Layer, among prove.Extent) []setter {
	parent, key := e.Path.LastKeys()
	var (
		at  workspace.Place
		old string
	)
	has := func(pairs map[string]string, place workspace.Place) {
		if value, found := pairs[key]; found {
			at, old = place.At(key), value
		}
	}
	switch parent {
	case "annotations":
		has(l.Spec.CommonAnnotations, l.At("commonAnnotations"))
	case "labels", "matchLabels", "selector":
		for i, label := range l.Spec.Labels {
			if e.Path[0].Key == "metadata" || label.IncludeSelectors || label.IncludeTemplates && parent == "labels" {
				has(label.Pairs, l.At("labels", i, "pairs"))
			}
		}
		has(l.Spec.CommonLabels, l.At("commonLabels"))
	}
	if at.Path == nil {
		return nil
	}
	s := setter{file: l.File, overrides: l, change: only(), yields: func(int) bool { return e.New == old }}
	labelled := 0
	for _, r := range e.o.view.list {
		if slices.Contains(r.Origin.Layers, l) {
			labelled++
		}
		if labelled > among.Objects {
			return []setter{s}
		}
	}
	s.change = only(candidate{file: l.File, what: "common " + parent, broad: labelled > 1 || !e.o.view.isWhole(), apply: e.assign(at)})
	return []setter{s}
}

// assign gives a place the field's new value, or takes it out with the field.
func (e *fieldEdit) assign(at workspace.Place) func(*draft) {
	if e.Op == object.Remove {
		return func(d *draft) { d.drop(at) }
	}
	return func(d *draft) { d.set(at, e.New) }
}
