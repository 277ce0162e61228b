package kustomize

import (
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// withWrittenItems returns the edit of a list without keys, with each item that is the document's as it stands there. A JSON
// patch tests such items before its layer gives them labels or a namespace. It returns nil if no layer has changed one.
func (e *fieldEdit) withWrittenItems() *fieldEdit {
	list, _ := e.Path.Get(e.Document)
	written, variant, differs := object.AsList(list), *e, false
	if object.AsList(e.Old) == nil || object.AsList(e.New) == nil || e.Reorders() {
		return nil
	}
	variant.Spell = e.o.view.asDeclared(e.in.Origin.Layers)
	parent, key := e.Path.LastKeys()
	asWritten := func(rendered any) []any {
		items := object.AsList(object.Respell(rendered, parent, key, variant.Spell))
		for i, item := range items {
			if slices.ContainsFunc(written, func(w any) bool { return object.Equal(w, item) }) {
				continue
			}
			if j := slices.IndexFunc(written, func(w any) bool { return mayBecome(w, item, e.in.Origin.Layers) }); j >= 0 {
				items[i], differs = written[j], true
			}
		}
		return items
	}
	if variant.Old, variant.New = asWritten(e.Old), asWritten(e.New); !differs {
		return nil
	}
	return &variant
}

// mayBecome reports whether a rendered value differs from a written one only by what some layers give to every object.
func mayBecome(written, rendered any, layers []*build.Layer) bool {
	switch rendered := rendered.(type) {
	case []any:
		return slices.EqualFunc(object.AsList(written), rendered, func(w, r any) bool { return mayBecome(w, r, layers) })
	case object.Fields:
		for key := range object.AsMap(written) {
			if _, stays := rendered[key]; !stays {
				return false
			}
		}
		for key, value := range rendered {
			given := slices.ContainsFunc(layers, func(l *build.Layer) bool { return gives(l, key, value) })
			if !given && !mayBecome(object.AsMap(written)[key], value, layers) {
				return false
			}
		}
		return true
	}
	return object.Equal(written, rendered)
}

// gives reports whether a key and its value are a layer's namespace, or one of its labels.
func gives(l *build.Layer, key string, value any) bool {
	given := []string{l.Spec.CommonLabels[key]}
	for _, label := range l.Spec.Labels {
		given = append(given, label.Pairs[key])
	}
	if key == "namespace" {
		given = append(given, l.Spec.Namespace)
	}
	text, _ := value.(string)
	return text != "" && slices.Contains(given, text)
}
