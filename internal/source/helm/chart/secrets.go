package chart

import (
	"encoding/base64"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// conceal veils what Secrets give the objects. It finds that by a render with other values in their
// place. Where the chart rejects those, or renders an object only with the real ones, it goes by their words.
func (r *Render) conceal() error {
	twins, err := r.decoy(shifted, object.AsMap(decoyOf(r.Values, r.Public)))
	for i, o := range r.Objects {
		if twins[o.ID] != nil {
			r.Objects[i].Fields = object.AsMap(veilDifferences(o.Fields, twins[o.ID]))
			continue
		}
		// A patch needs the name, and no edit of such an object is written.
		r.Objects[i].Fields = veilLeaves(o.Fields, func(value any) bool { return value != o.ID.Name && tells(r.secrets, value) })
	}
	return err
}

// concealLookups veils what the objects may have from Secrets and ConfigMaps that the templates look up.
// If the chart rejects made-up ones, that is each text which is empty or may be made of parts.
func (r *Render) concealLookups() error {
	twins, err := r.decoy(finding, r.Values)
	for i, o := range r.Objects {
		if twins[o.ID] != nil {
			r.Objects[i].Fields = object.AsMap(veilDifferences(o.Fields, twins[o.ID]))
		} else if len(twins) == 0 {
			r.Objects[i].Fields = veilLeaves(o.Fields, func(value any) bool { return value == "" || strings.ContainsAny(textOf(value), " \n=@") })
		}
	}
	return err
}

func veilLeaves(fields object.Fields, test func(any) bool) object.Fields {
	return object.AsMap(mapLeaves(fields, func(value any) any {
		if test(value) {
			return render.Veiled
		}
		return value
	}))
}

// decoy returns no objects if the chart does not render so.
func (r *Render) decoy(m mode, values object.Fields) (map[object.ID]object.Fields, error) {
	out, err := r.run(m, values)
	if fault, isFault := errors.AsType[*render.Error](err); isFault && !fault.Stopped {
		err = nil
	}
	return byID(out.Objects), err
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
			if other := strings.Map(nextLike, v); other != v || v == "" {
				return other
			}
			return v + "0"
		case float64:
			return v + 1
		case int64:
			return v + 1
		}
		return value // a switch tells nothing, and would take whole objects along
	})
}

// nextLike changes each letter and digit, so that any part of a text differs, and YAML or a URL keeps its shape.
func nextLike(c rune) rune {
	switch {
	case c == 'z' || c == 'Z':
		return c - ('z' - 'a')
	case c == '9':
		return '0'
	case unicode.IsLetter(c) || unicode.IsDigit(c):
		return c + 1
	}
	return c
}

// minSecretLength is that below which a value turns up in other text by chance.
const minSecretLength = 4

// secretPart is what a template may cut out of a list, a URL or YAML that a value has as text.
var secretPart = regexp.MustCompile(`[^\s"':=,;@/?&{}\[\]]+`)

// privateWords returns each value that is not public, and its parts.
func (in Input) privateWords() (words []string) {
	if in.Public == nil {
		return nil
	}
	open := jsonOf([]any{in.Public, in.Name, in.Namespace})
	mapLeaves(in.Values, func(value any) any {
		text := strings.TrimSpace(textOf(value))
		for _, word := range append(secretPart.FindAllString(text, -1), text) {
			if _, isSwitch := value.(bool); !isSwitch && len(word) >= minSecretLength && !strings.Contains(open, strings.Trim(jsonOf(word), `"`)) {
				words = append(words, word)
			}
		}
		return nil
	})
	return words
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

// Reveals reports whether a commit with a change of an object would have a value from a Secret.
// One that the chart or its objects have in the open is none.
func (r *Render) Reveals(id object.ID, c object.Change) bool {
	return tells(r.secrets, id.Name) || slices.ContainsFunc(r.secrets, func(secret string) bool {
		one := []string{secret}
		return tells(one, []any{c.New, c.Path.String()}) && !slices.ContainsFunc(r.Objects, func(o Object) bool { return !tells(one, o.ID.Name) && tells(one, o.Fields) })
	})
}
