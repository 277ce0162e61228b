package chart

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
)

// link is what a probe has shown of how some values become a part of an object.
type link struct {
	kind  linkKind
	slots []slot
	// at has the keys and indexes of that part, and shown is its text with the slots' markers.
	at    []any
	shown string
}

type linkKind int

const (
	// inText is for scalars that are printed into a scalar.
	inText linkKind = iota
	// asIs is for a map or a list whose entries are copied into another.
	asIs
	// asItem is for a scalar, or each entry of a map, that makes an item of a list.
	asItem
)

// assignment gives slots new values, by their index in a link. A nil one is to go.
type assignment map[int]any

// solve returns the ways in which a link's slots may turn one value of its part into another.
func (l link) solve(have, want any) []assignment {
	switch {
	case l.kind == asIs:
		// A chart often has a stand-in for an empty value, and all of that must then be spelled out.
		return []assignment{{0: carry(l.slots[0].value, have, want)}, {0: want}}
	case l.kind == asItem:
		return l.solveItems(object.AsList(have), object.AsList(want))
	case want == nil:
		return []assignment{{0: nil}, {0: ""}}
	}
	return l.solveText(have, want)
}

// solveText changes as few slots as it can.
func (l link) solveText(have, want any) (found []assignment) {
	if s := l.slots[0]; strings.EqualFold(l.shown, s.marker()) && (s.value == nil || object.Equal(s.value, have)) {
		return []assignment{{0: want}}
	}
	var markers, present []string
	for _, s := range l.slots {
		markers, present = append(markers, s.marker()), append(present, strings.TrimSpace(textOf(s.value)))
	}
	// A template may quote a value, and not its marker.
	printed, matches := match(l.shown, markers, textOf(have))
	for i := range present {
		if !matches || unquoted(printed[i]) != present[i] {
			printed = present
			break
		}
	}
	assign := func(texts []string) {
		a := assignment{}
		for i, text := range texts {
			if text != printed[i] && printed[i] != present[i] {
				a[i] = typedLike(l.slots[i].value, unquoted(text))
			} else if text != printed[i] {
				a[i] = typedLike(l.slots[i].value, text)
			}
		}
		found = append(found, a)
	}
	for i := range markers {
		others := l.shown
		for j, marker := range markers {
			if j != i {
				others = strings.ReplaceAll(others, marker, printed[j])
			}
		}
		if texts, matches := match(others, markers[i:i+1], textOf(want)); matches {
			assign(slices.Concat(printed[:i], texts, printed[i+1:]))
		}
	}
	if texts, matches := match(l.shown, markers, textOf(want)); matches && len(found) == 0 {
		assign(texts)
	}
	if len(found) == 0 {
		return l.solveShorter(markers, have, want)
	}
	return found
}

// solveShorter empties the slot that a text ends with. Charts then leave out what sets it off, such as the @ of a digest.
func (l link) solveShorter(markers []string, have, want any) []assignment {
	places := regexp.MustCompile(strings.Join(markers, "|")).FindAllStringIndex(l.shown, -1)
	last := slices.IndexFunc(markers, func(marker string) bool { return strings.HasSuffix(l.shown, marker) })
	if len(places) < 2 || last < 0 || !l.slots[last].isFilled() {
		return nil
	}
	l.shown, l.slots = l.shown[:places[len(places)-2][1]], slices.Clone(l.slots)
	l.slots[last].value = ""
	found := l.solveText(have, want)
	for _, a := range found {
		a[last] = ""
	}
	return found
}

const separators = ":/@=, \n"

// markChange returns a text with a marker in place of the words in which another differs from it.
func markChange(text, other, marker string) string {
	var before, after string
	for i := range text {
		if !strings.ContainsRune(separators, rune(text[i])) {
			continue
		}
		if strings.HasPrefix(other, text[:i+1]) {
			before = text[:i+1]
		} else if after == "" && strings.HasSuffix(other, text[i:]) {
			after = text[i:]
		}
	}
	return before + marker + after
}

// solveItems adds and removes entries, or sets and clears a scalar, for the items that come and go.
func (l link) solveItems(have, want []any) []assignment {
	s := l.slots[0]
	entries, isMap := object.Copy(s.value).(object.Fields)
	value, markers := s.value, []string{s.marker()}
	if isMap {
		value, markers = entries, append(markers, s.entryMarker())
	}
	for i, item := range slices.Concat(have, want) {
		stays := func(list []any) bool {
			return slices.ContainsFunc(list, func(other any) bool { return object.Equal(item, other) })
		}
		texts, matches := match(l.shown, markers, jsonOf(item))
		for j := range texts {
			texts[j] = unquoted(`"` + texts[j] + `"`)
		}
		switch goes := i < len(have); {
		case !matches || stays(have) && stays(want):
		case isMap && goes:
			delete(entries, texts[0])
		case isMap:
			entries[texts[0]] = texts[1]
		case goes:
			value = ""
		default:
			value = typedLike(s.value, texts[0])
		}
	}
	return []assignment{{0: value}}
}

// match returns what stands in a text where a pattern has each marker.
func match(pattern string, markers []string, text string) ([]string, bool) {
	anything := `[^\n]*`
	if len(markers) == 1 {
		anything = `(?s:.*)`
	}
	var order []int
	expression := regexp.MustCompile(`(?i)`+strings.Join(markers, "|")).ReplaceAllStringFunc(regexp.QuoteMeta(pattern), func(marker string) string {
		order = append(order, slices.Index(markers, strings.ToLower(marker)))
		return "(" + anything + ")"
	})
	compiled, err := regexp.Compile(`^` + expression + `$`)
	if err != nil {
		return nil, false
	}
	groups := compiled.FindStringSubmatch(text)
	if groups == nil {
		return nil, false
	}
	texts := make([]string, len(markers))
	for i, marker := range order {
		texts[marker] = groups[i+1]
	}
	return texts, true
}

// unquoted returns text that is not in quotes as it is.
func unquoted(text string) string {
	var inner string
	if strings.IndexAny(text, `"'`) == 0 && yaml.Unmarshal([]byte(text), &inner) == nil {
		return inner
	}
	return text
}

// typedLike returns a text as a number or a switch if the present value is one. Otherwise it keeps the space around that value.
func typedLike(present any, text string) any {
	if old, isText := present.(string); isText || present == nil {
		if core := strings.TrimSpace(old); core != "" && core != old && text == strings.TrimSpace(text) {
			return strings.Replace(old, core, text, 1)
		}
		return text
	}
	var value any
	if json.Unmarshal([]byte(text), &value) == nil && value != nil && textOf(value) == text {
		return value
	}
	return text
}

// carry does to a written value what turns have into want. What a template adds to it stays out of it.
func carry(written, have, want any) any {
	if object.Equal(have, want) {
		return written
	}
	_, wasMap := have.(object.Fields)
	if fields, isMap := want.(object.Fields); isMap || wasMap && want == nil {
		out := maps.Clone(object.AsMap(written))
		maps.DeleteFunc(out, func(key string, _ any) bool { return object.AsMap(have)[key] != nil && fields[key] == nil })
		for key, value := range fields {
			if old := object.AsMap(have)[key]; !object.Equal(old, value) {
				out[key] = carry(out[key], old, value)
			}
		}
		return out
	}
	if _, isList := want.([]any); !isList && want != nil {
		return want
	}
	out, keys := []any{}, object.Keys{"name"}
	sources := keys.Pair(object.AsList(written), object.AsList(have))
	for i, was := range keys.Pair(object.AsList(have), object.AsList(want)) {
		switch item := itemAt(want, i); {
		case was < 0:
			out = append(out, item)
		case sources[was] >= 0:
			out = append(out, carry(itemAt(written, sources[was]), itemAt(have, was), item))
		}
	}
	return out
}
