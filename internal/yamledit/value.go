package yamledit

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// converter makes fresh JSON-like values of a parser's or a caller's, within
// MaxDepth. It keeps the first fault.
type converter struct {
	repair bool // replace invalid UTF-8, as kubectl does, instead of refusing it
	err    *Error
}

// normalize returns a caller's value in the types that reading gives.
func normalize(v any) (any, *Error) {
	var c converter
	out := c.convert(v, 0)
	return out, c.err
}

func (c *converter) convert(v any, depth int) any {
	switch {
	case c.err != nil:
		return nil
	case depth > MaxDepth:
		c.err = tooDeep()
		return nil
	}
	switch t := v.(type) {
	case string:
		if s := c.text(t); s != t {
			return s
		}
		return v
	case map[any]any:
		out := make(map[string]any, len(t))
		for k, child := range t {
			name, ok := keyName(k)
			if !ok {
				c.refuse("a key is null or out of range; quote it")
			}
			out[c.text(name)] = c.convert(child, depth+1)
		}
		if len(out) != len(t) {
			c.refuse("two keys of a map differ only in their type; remove one")
		}
		return out
	case map[string]any:
		return convertMap(c, t, depth)
	case map[string]string:
		return convertMap(c, t, depth)
	case []any:
		return convertList(c, t, depth)
	case []string:
		return convertList(c, t, depth)
	}
	return c.scalar(v)
}

func convertMap[V any](c *converter, m map[string]V, depth int) map[string]any {
	out := make(map[string]any, len(m))
	for k, child := range m {
		out[c.text(k)] = c.convert(child, depth+1)
	}
	return out
}

func convertList[V any](c *converter, list []V, depth int) []any {
	out := make([]any, len(list))
	for i, child := range list {
		out[i] = c.convert(child, depth+1)
	}
	return out
}

func (c *converter) text(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	if !c.repair {
		c.refuse("a string is not valid UTF-8; encode it as base64")
	}
	return string([]rune(s))
}

func (c *converter) scalar(v any) any {
	switch t := v.(type) {
	case nil, bool, int64:
		return v
	case int:
		return int64(t)
	case int32:
		return int64(t)
	case uint64:
		return c.scalar(json.Number(strconv.FormatUint(t, 10)))
	case json.Number:
		if i, err := t.Int64(); err == nil {
			return i
		}
		if f, err := t.Float64(); err == nil {
			return c.scalar(f)
		}
		c.refuse("a number is out of range; quote it")
	case float64:
		if math.IsInf(t, 0) || math.IsNaN(t) {
			c.refuse("a number is infinite or not a number, which JSON cannot hold; quote it")
		}
		// Going through the digits rounds as kubectl's trip through JSON does.
		if i, err := strconv.ParseInt(strconv.FormatFloat(t, 'f', -1, 64), 10, 64); err == nil {
			return i
		}
		return v
	default:
		c.refuse(fmt.Sprintf("a value of type %T cannot be written; convert it to JSON types", v))
	}
	return nil
}

func (c *converter) refuse(reason string) {
	if c.err == nil {
		c.err = &Error{Reason: reason}
	}
}

// keyName returns the string that kubectl makes of a key.
func keyName(key any) (string, bool) {
	switch k := key.(type) {
	case string:
		return k, true
	case bool, int, int64:
		return fmt.Sprint(k), true
	case float64:
		name := strconv.FormatFloat(k, 'g', -1, 32)
		return strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan").Replace(name), true
	}
	return "", false
}

// equal compares two normalized values.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	}
	return a == b
}

// holds reports whether m has key, with the value v.
func holds(m map[string]any, key string, v any) bool {
	got, ok := m[key]
	return ok && equal(got, v)
}

// size returns the number of entries of a collection, and 0 for a scalar.
func size(v any) int {
	switch v := v.(type) {
	case map[string]any:
		return len(v)
	case []any:
		return len(v)
	}
	return 0
}
