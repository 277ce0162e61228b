package object

import "slices"

// AsMap returns an empty map for any other value.
func AsMap(value any) Fields {
	if m, isMap := value.(Fields); isMap {
		return m
	}
	return Fields{}
}

// AsList returns nil for any other value.
func AsList(value any) []any {
	list, _ := value.([]any)
	return list
}

// IsHollow reports whether a value is a map or a list with nothing in it.
func IsHollow(value any) bool { return value != nil && isEmpty(value) }

// Spelling rewrites a string, given its key and the key above that.
type Spelling func(text, parent, key string) string

// Verbatim is the spelling that changes nothing.
func Verbatim(text, _, _ string) string { return text }

// Respell returns a copy of a value, which stands under two keys, with each string rewritten.
func Respell(value any, parent, key string, spell Spelling) any {
	switch v := value.(type) {
	case string:
		return spell(v, parent, key)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = Respell(item, parent, key, spell)
		}
		return out
	case Fields:
		out := make(Fields, len(v))
		for name, item := range v {
			out[name] = Respell(item, key, name, spell)
		}
		return out
	}
	return value
}

// Copy returns a value that shares no map or list with the given one.
func Copy(value any) any { return Respell(value, "", "", Verbatim) }

// Any reports whether a value, or one within it, passes a test. That also gets the key
// which the value is under. The items of a list have the key of the list.
func Any(value any, key string, test func(key string, value any) bool) bool {
	switch v := value.(type) {
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return Any(item, key, test) }) || test(key, value)
	case Fields:
		for name, item := range v {
			if Any(item, name, test) {
				return true
			}
		}
	}
	return test(key, value)
}

// Each visits what Any would test, in no particular order.
func Each(value any, visit func(key string, value any)) {
	Any(value, "", func(key string, value any) bool { visit(key, value); return false })
}

// LastKeys returns the last two map keys of the path.
func (p Path) LastKeys() (parent, key string) {
	for _, step := range p {
		if step.Item == nil {
			parent, key = key, step.Key
		}
	}
	return parent, key
}

// Equal reports whether two paths lead to one field.
func (p Path) Equal(other Path) bool { return slices.EqualFunc(p, other, Step.equal) }
