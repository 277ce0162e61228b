package chart

import (
	"maps"
	"regexp"
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// moved stands for a Secret's part that other values have changed. No wanted object has it, so no proof passes with it.
const moved = render.Veiled + " and moved"

// veilDifferences returns a value with each part veiled that another render has otherwise.
func veilDifferences(value, other any) any {
	if object.Equal(value, other) {
		return value
	}
	switch v := value.(type) {
	case object.Fields:
		out := maps.Clone(v)
		for key, below := range v {
			out[key] = veilDifferences(below, object.AsMap(other)[key])
		}
		return out
	case []any:
		out := slices.Clone(v)
		for i, twin := range (object.Keys{"name"}).Pair(object.AsList(other), v) {
			out[i] = veilDifferences(v[i], itemAt(other, twin))
		}
		return out
	}
	return render.Veiled
}

// veilLike veils in a value what an earlier render has veiled. Steady and shown are that render's.
func veilLike(value, steady, shown any) any {
	switch {
	case shown == render.Veiled && (steady == render.Veiled || object.Equal(value, steady)):
		return render.Veiled
	case shown == render.Veiled:
		return moved
	}
	switch v := value.(type) {
	case object.Fields:
		out := maps.Clone(v)
		for key, below := range v {
			out[key] = veilLike(below, object.AsMap(steady)[key], object.AsMap(shown)[key])
		}
		// A checksum may cover a Secret's values and others, and follows those.
		for key, annotation := range object.AsMap(v["annotations"]) {
			if veiled := object.AsMap(out["annotations"]); veiled[key] == moved && isDigest(annotation) {
				veiled[key] = render.Veiled
			}
		}
		return out
	case []any:
		out := slices.Clone(v)
		for i, twin := range (object.Keys{"name"}).Pair(object.AsList(steady), v) {
			out[i] = veilLike(v[i], itemAt(steady, twin), itemAt(shown, twin))
		}
		return out
	}
	return value
}

// itemAt returns nil for an index that the list does not have.
func itemAt(list any, i int) any {
	if items := object.AsList(list); i >= 0 && i < len(items) {
		return items[i]
	}
	return nil
}

var digest = regexp.MustCompile(`^(?:\w+:)?[0-9a-f]{8,}$`)

func isDigest(value any) bool { return digest.MatchString(textOf(value)) }

// Follows reports whether a difference between a render and what is wanted of it is no fault of some edited fields:
// a checksum that has changed with them, or an empty map or list that has come or gone.
func Follows(difference object.Change, edited []object.Change) bool {
	parent, _ := difference.Path.LastKeys()
	isEmpty := func(value any) bool { return value == nil || object.IsHollow(value) }
	if isEmpty(difference.Old) && isEmpty(difference.New) {
		return !slices.ContainsFunc(edited, func(c object.Change) bool { return c.Path.Equal(difference.Path) && isEmpty(c.Old) && isEmpty(c.New) })
	}
	// An edited annotation may have the look of a checksum, as a commit's hash does.
	return parent == "annotations" && isDigest(difference.Old) && isDigest(difference.New) && !slices.ContainsFunc(edited, func(c object.Change) bool {
		return object.Equal(c.New, difference.New) || object.Equal(c.New, difference.Old)
	})
}
