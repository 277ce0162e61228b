package chart

import (
	"encoding/base64"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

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

// concealer returns a function that veils what Secrets give an object, or returns nil if they give it its name.
// It finds that by a render with other values in their place, or, if the chart rejects those, by their text.
func (r *Render) concealer() (func(object.ID, object.Fields) object.Fields, error) {
	if r.Public == nil {
		return func(_ object.ID, fields object.Fields) object.Fields { return fields }, nil
	}
	decoy, err := r.run(shifted, object.AsMap(decoyOf(r.Values, r.Public)))
	if fault, isFault := errors.AsType[*render.Error](err); isFault && !fault.Stopped {
		secrets := secretsIn(r.Values, r.Public)
		return func(_ object.ID, fields object.Fields) object.Fields {
			return object.AsMap(mapLeaves(fields, func(value any) any {
				if tells(secrets, value) {
					return render.Veiled
				}
				return value
			}))
		}, nil
	}
	twins := byID(decoy.Objects)
	return func(id object.ID, fields object.Fields) object.Fields {
		if twins[id] == nil {
			return nil
		}
		return object.AsMap(veilDifferences(fields, twins[id]))
	}, err
}

// decoyOf returns values in which each that is not public is another of its kind.
func decoyOf(values, public any) any {
	if object.Equal(values, public) {
		return values
	}
	if fields, isMap := values.(object.Fields); isMap {
		out := maps.Clone(fields)
		for key, below := range fields {
			out[key] = decoyOf(below, object.AsMap(public)[key])
		}
		return out
	}
	if list := object.AsList(values); len(list) > 0 && len(list) == len(object.AsList(public)) {
		out := slices.Clone(list)
		for i, item := range list {
			out[i] = decoyOf(item, itemAt(public, i))
		}
		return out
	}
	return mapLeaves(values, func(value any) any {
		switch v := value.(type) {
		case string:
			return v + strings.Repeat("0", min(len(v), 1))
		case float64:
			return v + 1
		case int64:
			return v + 1
		}
		return value // a switch tells nothing, and would take whole objects along
	})
}

// minSecretLength is that below which a value turns up in other text by chance.
const minSecretLength = 4

// secretsIn returns the text of each value that is not public.
func secretsIn(values, public object.Fields) (secrets []string) {
	known := map[string]bool{}
	mapLeaves(public, func(value any) any { known[textOf(value)] = true; return nil })
	mapLeaves(values, func(value any) any {
		if _, isSwitch := value.(bool); !isSwitch && !known[textOf(value)] && len(textOf(value)) >= minSecretLength {
			secrets = append(secrets, strings.TrimSpace(textOf(value)))
		}
		return nil
	})
	return secrets
}

// tells reports whether any key or scalar of a value has one of some secrets.
func tells(secrets []string, value any) bool {
	return object.Any(value, "", func(key string, value any) bool {
		text := key + " " + textOf(value)
		return slices.ContainsFunc(secrets, func(secret string) bool {
			return strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret)))
		})
	})
}

// Reveals reports whether a change would copy a value from a Secret. One that the chart or its objects have in the open is none.
func (r *Render) Reveals(c object.Change) bool {
	return r.Public != nil && slices.ContainsFunc(secretsIn(r.Values, r.Public), func(secret string) bool {
		open := []string{secret}
		return tells(open, []any{c.New, c.Path.String()}) && !tells(open, r.raw.Defaults) &&
			!slices.ContainsFunc(r.Objects, func(o Object) bool { return tells(open, o.Fields) })
	})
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
