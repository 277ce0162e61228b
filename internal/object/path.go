package object

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Path leads from the root of a document to one field.
type Path []Step

// Step is a map key or, when Item is set, a list item.
type Step struct {
	Key  string
	Item []MergeKey
}

// MergeKey is one of the fields that identify a list item.
type MergeKey struct {
	Name  string
	Value any
	// Default is true when an item that omits the field has this value too.
	Default bool
}

var plainKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// String returns the path in the form that ignore.fields takes, such as
// spec.containers[name=web].image or metadata.labels["example.com/tier"].
func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		switch {
		case step.Item != nil:
			b.WriteString("[" + step.selector() + "]")
		case !plainKey.MatchString(step.Key):
			b.WriteString("[" + strconv.Quote(step.Key) + "]")
		case i > 0:
			b.WriteString("." + step.Key)
		default:
			b.WriteString(step.Key)
		}
	}
	return b.String()
}

var plainValue = regexp.MustCompile(`^[A-Za-z0-9_./:-]+$`)

// selector spells an item's keys, leaving out those that have their default.
func (s Step) selector() string {
	var parts []string
	for _, key := range s.Item {
		if key.Default && len(s.Item) > 1 {
			continue
		}
		value := fmt.Sprint(key.Value)
		if !plainValue.MatchString(value) {
			value = strconv.Quote(value)
		}
		parts = append(parts, key.Name+"="+value)
	}
	return strings.Join(parts, ",")
}

// Resolve returns the map keys (string) and list indexes (int) that lead to
// the path's field in doc. When doc lacks the field, it returns those of the
// steps that doc has, and false.
func (p Path) Resolve(doc Fields) ([]any, bool) {
	concrete, _, ok := p.walk(doc)
	return concrete, ok
}

// Get returns the value of the path's field in doc, and whether doc has it.
func (p Path) Get(doc Fields) (any, bool) {
	_, value, ok := p.walk(doc)
	return value, ok
}

func (p Path) walk(value any) (concrete []any, found any, ok bool) {
	for _, step := range p {
		if step.Item == nil {
			m, _ := value.(Fields)
			if value, ok = m[step.Key]; !ok {
				return concrete, nil, false
			}
			concrete = append(concrete, step.Key)
			continue
		}
		list, _ := value.([]any)
		i := slices.IndexFunc(list, step.selects)
		if i < 0 {
			return concrete, nil, false
		}
		concrete, value = append(concrete, i), list[i]
	}
	return concrete, value, true
}

func (s Step) selects(item any) bool {
	for _, key := range s.Item {
		value := dig(item, key.Name)
		omitted := value == nil || value == ""
		if !Equal(value, key.Value) && (!omitted || !key.Default) {
			return false
		}
	}
	return true
}

// Overlaps reports whether one of two paths leads through the other.
func (p Path) Overlaps(other Path) bool {
	n := min(len(p), len(other))
	return slices.EqualFunc(p[:n], other[:n], Step.equal)
}

// Contains reports whether the other path is this one, or lies inside it.
func (p Path) Contains(other Path) bool { return len(p) <= len(other) && p.Overlaps(other) }

// keys returns the least item that the step selects.
func (s Step) keys() Fields {
	keys := Fields{}
	for _, key := range s.Item {
		keys[key.Name] = key.Value
	}
	return keys
}

// Below returns a new path that is one step longer.
func (p Path) Below(step Step) Path { return append(slices.Clip(p), step) }

// identity is the same for two steps exactly when they select the same item.
func (s Step) identity() string {
	var id []byte
	for _, key := range s.Item {
		id = fmt.Appendf(id, "%#v,", canonical(key.Value))
	}
	return string(id)
}
