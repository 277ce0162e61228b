package chart

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// slot is a place in the values, which a probe marks to see where it shows in the objects.
type slot struct {
	// path has keys (string) and indexes (int).
	path []any
	// value is nil for one that is not set.
	value any
	id    int
	// likeness says how much its name has in common with the field's.
	likeness int
}

// slotsOf returns every map, list and scalar of some values.
func slotsOf(values object.Fields) (slots []slot) {
	var walk func(path []any, value any)
	walk = func(path []any, value any) {
		if len(path) > 0 {
			slots = append(slots, slot{path: path, value: value, id: len(slots)})
		}
		for _, key := range slices.Sorted(maps.Keys(object.AsMap(value))) {
			walk(append(slices.Clip(path), key), object.AsMap(value)[key])
		}
		for i, item := range object.AsList(value) {
			walk(append(slices.Clip(path), i), item)
		}
	}
	walk(nil, values)
	return slots
}

// String spells the path as --set does.
func (s slot) String() string {
	var text string
	for _, step := range s.path {
		if key, isKey := step.(string); isKey {
			text += "." + strings.ReplaceAll(key, ".", `\.`)
		} else {
			text += fmt.Sprintf("[%d]", step)
		}
	}
	return text[1:]
}

// keys returns the path up to the first list.
func (s slot) keys() (path object.Path) {
	for _, step := range s.path {
		key, isKey := step.(string)
		if !isKey {
			break
		}
		path = append(path, object.Step{Key: key})
	}
	return path
}

func (s slot) isEmpty() bool  { return s.value == nil || s.value == "" }
func (s slot) isFilled() bool { return object.IsScalar(s.value) && !s.isEmpty() }

// firstNumber begins the numbers that mark slots. They are valid ports, and a template prints them as they are.
const firstNumber = 41000

// marker is the text by which the slot shows. In a map, that is the new key.
func (s slot) marker() string {
	if _, err := strconv.ParseFloat(textOf(s.value), 64); err == nil {
		return strconv.Itoa(firstNumber + s.id)
	}
	return fmt.Sprintf("zq%dzq", s.id)
}

// entryMarker is the value of a map's new key.
func (s slot) entryMarker() string { return fmt.Sprintf("qz%dqz", s.id) }

// marked returns the slot's value with its marker in it.
func (s slot) marked(value any) any {
	switch v := s.value.(type) {
	case object.Fields:
		fields := object.AsMap(value)
		fields[s.marker()] = s.entryMarker()
		return fields
	case []any:
		// An item like the others is the least likely to upset a template.
		item := object.Copy(itemAt(v, len(v)-1))
		if item != nil && object.IsScalar(item) {
			return append(object.AsList(value), s.marker())
		}
		fields := object.AsMap(item)
		fields["name"] = s.marker()
		return append(object.AsList(value), fields)
	case float64, int64:
		return float64(firstNumber + s.id)
	}
	return s.marker()
}

// textOf returns a scalar as a template prints it, and nothing for any other value.
func textOf(value any) string {
	switch v := value.(type) {
	case nil, object.Fields, []any:
		return ""
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// valueAt follows keys and indexes, and returns nil where they lead nowhere.
func valueAt(value any, path []any) any {
	for _, step := range path {
		if key, isKey := step.(string); isKey {
			value = object.AsMap(value)[key]
		} else {
			value = itemAt(value, step.(int))
		}
	}
	return value
}

var word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

func wordsOf(parts ...any) map[string]bool {
	words := map[string]bool{}
	for _, w := range word.FindAllString(fmt.Sprintln(parts...), -1) {
		words[strings.TrimSuffix(strings.ToLower(w), "s")] = true
	}
	return words
}

// akin is the least likeness of a slot that shares a word with the field itself, and not only with its object.
// The field may have it in short, as args is for arguments.
const akin = 100

// rank sorts slots by how much their names have in common with a field of an object. It only orders the probes.
func rank(slots []slot, id object.ID, field object.Path) {
	parent, key := field.LastKeys()
	own, around := slices.Collect(maps.Keys(wordsOf(parent, key))), wordsOf(id.Kind, id.Name, field)
	for i, s := range slots {
		for w := range wordsOf(s.path...) {
			switch {
			case slices.ContainsFunc(own, func(short string) bool { return w == short || len(short) > 2 && strings.HasPrefix(w, short) }):
				slots[i].likeness += akin + 20
			case around[w]:
				slots[i].likeness += 10
			default:
				slots[i].likeness--
			}
		}
	}
	slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Compare(b.likeness, a.likeness) })
}
