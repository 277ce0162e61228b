package render

import (
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// restorer undoes a substitution in an object that has changed since. Each
// method takes a written value, what that renders as, and what is wanted of it.
type restorer struct {
	*Substitution
	// conflict is the first token that would be lost.
	conflict *Conflict
}

func (r *restorer) value(written, have, want any, at object.Path) any {
	if object.Equal(have, want) || object.Equal(written, want) && r.hasToken(written) {
		return written
	}
	switch w := written.(type) {
	case object.Fields:
		if h, wanted, alike := both[object.Fields](have, want); alike {
			return r.fields(w, h, wanted, at)
		}
	case []any:
		if h, wanted, alike := both[[]any](have, want); alike && len(h) == len(w) {
			return r.items(w, h, wanted, at)
		}
	case string:
		if _, wanted, alike := both[string](have, want); alike {
			return r.text(w, wanted, at)
		}
	}
	r.discard(written, at)
	return escaped(want)
}

func both[T any](a, b any) (x, y T, alike bool) {
	x, first := a.(T)
	y, second := b.(T)
	return x, y, first && second
}

func (r *restorer) fields(written, have, want object.Fields, at object.Path) object.Fields {
	out, rest := object.Fields{}, maps.Clone(want)
	for _, key := range slices.Sorted(maps.Keys(written)) {
		below := slices.Concat(at, object.Path{{Key: key}})
		name, _ := r.expand(key) // the whole object has been
		if value, wanted := rest[name]; wanted {
			out[key] = r.value(written[key], have[name], value, below)
		} else {
			r.discard([]any{key, written[key]}, below)
		}
		delete(rest, name)
	}
	for key, value := range rest {
		out[escape(key)] = escaped(value)
	}
	return out
}

func (r *restorer) items(written, have, want []any, at object.Path) []any {
	out, from := escaped(want).([]any), object.Keys{"name"}.Pair(have, want)
	for i, j := range from {
		if j >= 0 {
			out[i] = r.value(written[j], have[j], want[i], itemPath(at, written[j]))
		}
	}
	for j, item := range written {
		if !slices.Contains(from, j) {
			r.discard(item, itemPath(at, item))
		}
	}
	return out
}

func itemPath(list object.Path, item any) object.Path {
	if object.AsMap(item)["name"] == nil {
		return list
	}
	return list.Below(object.Keys{"name"}.Step(item))
}

// text keeps each token whose value still stands between the same two
// characters, as often as it did. One that is literal in want becomes text.
func (r *restorer) text(written, want string, at object.Path) string {
	have, err := r.expand(written)
	if err != nil { // a token that is valid only as YAML escapes it
		r.discard(written, at)
		return escape(want)
	}
	var out strings.Builder
	offset, done := 0, 0
	for _, p := range split(written) {
		value, _ := r.expand(p.text)
		start := offset
		if offset += len(value); !p.token {
			continue
		}
		// With the padding, an anchor's index is that of its value in the text.
		anchor := padded(have)[start : offset+2]
		was, is := indexes(padded(have), anchor), indexes(padded(want), anchor)
		n := slices.Index(was, start)
		switch {
		case strings.Count(want, p.text) > strings.Count(have, p.text) && (value == "" || len(is) != len(was)):
		case len(is) != len(was) || is[n] < done:
			r.discard(p.text, at)
		default:
			// A dollar just before the token must not escape it.
			out.WriteString(strings.TrimSuffix(escape(want[done:is[n]]+"{"), "{") + p.text)
			done = is[n] + len(value)
		}
	}
	return keepSpelling(written, out.String()+escape(want[done:]))
}

func padded(text string) string { return "\n" + text + "\n" }

func indexes(text, part string) (found []int) {
	for i := range len(text) {
		if strings.HasPrefix(text[i:], part) {
			found = append(found, i)
		}
	}
	return found
}

// keepSpelling puts back the unchanged lines that escape more dollars than they need to.
func keepSpelling(written, text string) string {
	spellings := map[string]string{}
	for line := range strings.SplitSeq(written, "\n") {
		if !slices.ContainsFunc(split(line), func(p piece) bool { return p.token }) {
			spellings[escape(unescape(line))] = line
		}
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if spelling, found := spellings[line]; found {
			lines[i] = spelling
		}
	}
	return strings.Join(lines, "\n")
}

// discard notes that a written value goes, which it may not if it has a token.
func (r *restorer) discard(written any, at object.Path) {
	switch w := written.(type) {
	case object.Fields:
		r.fields(w, nil, nil, at)
	case []any:
		for _, item := range w {
			r.discard(item, itemPath(at, item))
		}
	case string:
		for _, p := range split(w) {
			if p.token && r.conflict == nil {
				_, known, _ := r.evaluate(p.text)
				r.conflict = &Conflict{Field: at, Token: p.text, Known: known}
			}
		}
	}
}

func (r *restorer) hasToken(written any) bool {
	probe := restorer{Substitution: r.Substitution}
	probe.discard(written, nil)
	return probe.conflict != nil
}

// escaped returns a copy of a value that a substitution turns into the value.
func escaped(value any) any {
	switch v := value.(type) {
	case string:
		return escape(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = escaped(item)
		}
		return out
	case object.Fields:
		out := make(object.Fields, len(v))
		for key, item := range v {
			out[escape(key)] = escaped(item)
		}
		return out
	}
	return value
}
