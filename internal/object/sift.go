package object

import "slices"

// Only returns the merge as it would be with just some of its changes. Doc is
// the document, of type t, that was merged.
func (m Merged) Only(t *Type, doc Fields, keep func(Change) bool) Merged {
	choices := make([]choice, len(m.Changes))
	for i, c := range m.Changes {
		choices[i] = choice{rest: c.Path, kept: keep(c)}
	}
	out, _ := sift(t.schema(), doc, m.Fields, choices).(Fields)
	return Merged{Fields: out, Changes: Diff(t, doc, out)}
}

// choice is whether to make a change, at a path below the value at hand.
type choice struct {
	rest Path
	kept bool
}

func choicesBelow(choices []choice, step Step) (below []choice) {
	for _, c := range choices {
		if len(c.rest) > 0 && c.rest[0].equal(step) {
			below = append(below, choice{rest: c.rest[1:], kept: c.kept})
		}
	}
	return below
}

// sift returns from, with those of its differences from to that are kept.
func sift(s *Schema, from, to any, choices []choice) any {
	switch {
	case !slices.ContainsFunc(choices, func(c choice) bool { return c.kept }):
		return from
	case !slices.ContainsFunc(choices, func(c choice) bool { return !c.kept }):
		return to
	}
	fromList, wasList := from.([]any)
	toList, isList := to.([]any)
	if wasList || isList {
		return siftItems(s, fromList, toList, choices)
	}
	fromMap, wasMap := from.(Fields)
	toMap, _ := to.(Fields)
	if !wasMap && s.isBuiltin() && s.isStruct() && s.typeName() != "meta.ObjectMeta" {
		return to // half of a probe or of a volume source would not be valid
	}
	out := Fields{}
	for _, key := range keysOf(fromMap, toMap) {
		if p := s.property(key); !wasMap && p.required {
			out[key] = toMap[key]
		} else {
			store(out, key, sift(p.schema, lookup(fromMap, key), lookup(toMap, key), choicesBelow(choices, Step{Key: key})))
		}
	}
	if len(out) == 0 && !s.isStruct() {
		return missing{}
	}
	return out
}

// siftItems takes lists with merge keys. Any other is one change, and is never split.
func siftItems(s *Schema, from, to []any, choices []choice) any {
	first, second := from, to
	if slices.ContainsFunc(choices, func(c choice) bool { return len(c.rest) == 0 && c.kept }) {
		first, second = to, from // the new order is kept
	}
	var steps []Step
	for _, item := range first {
		steps = append(steps, s.step(item))
	}
	next := 0
	for _, item := range second {
		if i := slices.IndexFunc(steps, s.step(item).equal); i >= 0 {
			next = i + 1
		} else {
			steps, next = slices.Insert(steps, next, s.step(item)), next+1
		}
	}
	itemOf := func(list []any, step Step) any {
		if i := slices.IndexFunc(list, step.selects); i >= 0 {
			return list[i]
		}
		return missing{}
	}
	var out []any
	for _, step := range steps {
		if item := sift(s.item(), itemOf(from, step), itemOf(to, step), choicesBelow(choices, step)); !isMissing(item) {
			out = append(out, item)
		}
	}
	if out == nil {
		return missing{}
	}
	return out
}

func (s Step) equal(other Step) bool { return s.Key == other.Key && s.identity() == other.identity() }

// Touches reports whether the merge, of a document of type t, changes any of
// what c does. The order of a list is a value apart from those of its items.
func (m Merged) Touches(t *Type, c Change) bool {
	return slices.ContainsFunc(m.Changes, func(own Change) bool {
		return own.Path.Equal(c.Path) || own.Path.Contains(c.Path) && !own.reorders(t) || c.Path.Contains(own.Path) && !c.reorders(t)
	})
}

// reorders reports whether the change is to the order of a list with merge keys.
func (c Change) reorders(t *Type) bool {
	s := t.schema().at(c.Path)
	from, wasList := c.Old.([]any)
	to, isList := c.New.([]any)
	_, wasKeyed := s.identities(from)
	_, isKeyed := s.identities(to)
	return wasList && isList && wasKeyed && isKeyed
}
