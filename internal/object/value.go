package object

import (
	"maps"
	"math"
	"slices"
)

// Fields is a document or an object as JSON values: map[string]any, []any,
// string, bool, int64, float64 and nil.
type Fields = map[string]any

// Equal reports whether two JSON values are deeply equal, with 1 equal to 1.0.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Fields:
		b, ok := b.(Fields)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	default:
		return canonical(a) == canonical(b)
	}
}

// canonical turns every whole number into an int64, so that == compares values.
func canonical(v any) any {
	switch n := v.(type) {
	case int:
		return int64(n)
	case float64:
		if n == math.Trunc(n) && n >= math.MinInt64 && n < math.MaxInt64 {
			return int64(n)
		}
	}
	return v
}

// dig returns the value under a chain of map keys, or nil.
func dig(v any, keys ...string) any {
	for _, key := range keys {
		m, _ := v.(Fields)
		v = m[key]
	}
	return v
}

// text returns the string under a chain of map keys, or "".
func text(v any, keys ...string) string {
	s, _ := dig(v, keys...).(string)
	return s
}

// IsScalar reports whether v is neither a map nor a list.
func IsScalar(v any) bool {
	switch v.(type) {
	case Fields, []any:
		return false
	}
	return true
}

// isEmpty reports whether v is null, or a map or list with nothing in it.
func isEmpty(v any) bool {
	switch v := v.(type) {
	case Fields:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil
}

// keysOf returns the keys of two maps, sorted and without repeats.
func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(make([]string, 0, len(a)+len(b)), maps.Keys(a))
	keys = slices.AppendSeq(keys, maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// isZero reports whether v is what Go calls a zero value.
func isZero(v any) bool { return isEmpty(v) || v == "" || v == false || Equal(v, 0) }

func isEmptyMap(v any) bool {
	m, ok := v.(Fields)
	return ok && len(m) == 0
}
