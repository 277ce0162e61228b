package folder

import (
	"maps"
	"slices"

	"backflow.dev/backflow/internal/object"
)

// respell returns a copy of a value with each string rewritten.
func respell(value any, parent, key string, spell spelling) any {
	switch v := value.(type) {
	case string:
		return spell(v, parent, key)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = respell(item, parent, key, spell)
		}
		return out
	case object.Fields:
		out := make(object.Fields, len(v))
		for name, item := range v {
			out[name] = respell(item, key, name, spell)
		}
		return out
	}
	return value
}

func verbatim(text, _, _ string) string { return text }

// eachLeaf visits every scalar with the key that it is under.
func eachLeaf(value any, key string, visit func(value any, key string)) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			eachLeaf(item, key, visit)
		}
	case object.Fields:
		for name, item := range v {
			eachLeaf(item, name, visit)
		}
	default:
		visit(value, key)
	}
}

func isHollow(value any) bool {
	switch v := value.(type) {
	case []any:
		return len(v) == 0
	case object.Fields:
		return len(v) == 0
	}
	return false
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// asMap returns an empty map for any other value.
func asMap(value any) object.Fields {
	if m, isMap := value.(object.Fields); isMap {
		return m
	}
	return object.Fields{}
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

// indexOf returns that of the item which a step selects, or -1.
func indexOf(list []any, step object.Step) int {
	steps, found := object.Path{{Key: "list"}, step}.Resolve(object.Fields{"list": list})
	if !found {
		return -1
	}
	return steps[1].(int)
}

// stepTo returns the step that selects an item by those of the keys that it has.
func stepTo(item any, keys []string) object.Step {
	step := object.Step{Item: []object.MergeKey{}}
	for i, key := range keys {
		if value, found := asMap(item)[key]; found || i == 0 {
			step.Item = append(step.Item, object.MergeKey{Name: key, Value: value})
		}
	}
	return step
}

func keysOf(step object.Step) (keys []string) {
	for _, key := range step.Item {
		keys = append(keys, key.Name)
	}
	return keys
}

// isKeyed reports whether the keys tell all the items of a list apart.
func isKeyed(list []any, keys []string) bool {
	for i, item := range list {
		if len(keys) == 0 || asMap(item)[keys[0]] == nil || indexOf(list, stepTo(item, keys)) != i {
			return false
		}
	}
	return len(keys) > 0
}

func sameStep(a, b object.Step) bool {
	return a.Key == b.Key && slices.EqualFunc(a.Item, b.Item, func(x, y object.MergeKey) bool {
		return x.Name == y.Name && object.Equal(x.Value, y.Value)
	})
}

// overlap reports whether one path leads through the other.
func overlap(a, b object.Path) bool {
	n := min(len(a), len(b))
	return slices.EqualFunc(a[:n], b[:n], sameStep)
}

// lastKeys returns the last two map keys of a path.
func lastKeys(path object.Path) (parent, key string) {
	for _, step := range path {
		if step.Item == nil {
			parent, key = key, step.Key
		}
	}
	return parent, key
}
