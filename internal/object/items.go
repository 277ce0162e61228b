package object

import "slices"

// Keys are the fields whose values are the identity of a list's item. The first is required.
// They come from the server's schema, from kustomize's, or from a guess.
type Keys []string

// Step returns the one that selects an item by those of the keys that it has.
func (k Keys) Step(item any) Step {
	step := Step{Item: []MergeKey{}}
	for i, key := range k {
		if value, found := AsMap(item)[key]; found || i == 0 {
			step.Item = append(step.Item, MergeKey{Name: key, Value: value})
		}
	}
	return step
}

// Index returns that of an item's namesake in a list, or -1.
func (k Keys) Index(list []any, item any) int { return k.Step(item).Index(list) }

// Identify reports whether the keys tell all the items of each list apart.
func (k Keys) Identify(lists ...[]any) bool {
	for _, list := range lists {
		for i, item := range list {
			if !k.has(item) || k.Index(list, item) != i {
				return false
			}
		}
	}
	return len(k) > 0
}

func (k Keys) has(item any) bool { return len(k) > 0 && dig(item, k[0]) != nil }

// Pair returns, for each item of a list as it is, its index in the list as it was, or -1 for a new one.
// Equal items are paired first, then namesakes, and then those without keys in their order.
func (k Keys) Pair(was, is []any) []int {
	from, taken := slices.Repeat([]int{-1}, len(is)), make([]bool, len(was))
	for _, alike := range []func(old, item any) bool{
		Equal,
		func(old, item any) bool { return k.has(item) && k.Step(item).selects(old) },
		func(old, _ any) bool { return !k.has(old) },
	} {
		for i, item := range is {
			for j := 0; j < len(was) && from[i] < 0; j++ {
				if !taken[j] && alike(was[j], item) {
					from[i], taken[j] = j, true
				}
			}
		}
	}
	return from
}

// Index returns that of the item which the step selects, or -1.
func (s Step) Index(list []any) int { return slices.IndexFunc(list, s.selects) }

// Keys returns those by which the step selects an item.
func (s Step) Keys() (keys Keys) {
	for _, key := range s.Item {
		keys = append(keys, key.Name)
	}
	return keys
}
