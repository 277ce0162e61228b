package chart

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/patch"
)

const (
	// maxProbes bounds the renders that look for one field's values.
	maxProbes = 40
	// maxSwitches is how many are tried, since only a render shows what one does.
	maxSwitches = 4
)

// Edit is a field of one of the chart's objects that is to change. Something else may have changed the object after Helm.
type Edit struct {
	Object object.ID
	Field  object.Path
	// Before is the object as it is, and After as it should be.
	Before, After object.Fields
}

// Candidate is changes of values, in which a list is one value. To set nil is to write a null.
type Candidate []object.Change

// Candidates yields changes that may render an edit, best first. It probes only as far as it is asked, and proves nothing.
func (r *Render) Candidates(e Edit) iter.Seq[Candidate] {
	return func(yield func(Candidate) bool) {
		if s := r.newSearch(e, yield); s != nil {
			_ = s.tryKnown() && s.tryLeaves() && s.tryStructure() && s.tryEmbedded() && s.trySwitches()
		}
	}
}

// Nearest names the value that is most like a field by its name, or returns nothing.
func (r *Render) Nearest(id object.ID, field object.Path) string {
	slots := only(slotsOf(r.raw.Effective), r.isPublic)
	if rank(slots, id, field); len(slots) == 0 || slots[0].likeness < akin {
		return ""
	}
	return slots[0].String()
}

// search looks for the values of one field. Each of its steps reports false once no more candidates are wanted.
type search struct {
	prober
	id    object.ID
	slots []slot
	// unmarked is the object as Helm renders it.
	unmarked object.Fields
	// field is the edit's, or the list that it is an item of. at has its keys and indexes in the unmarked object.
	field         object.Path
	at            []any
	before, after object.Fields

	yield   func(Candidate) bool
	offered map[string]bool
}

// newSearch returns nil for a field that the chart has no part in.
func (r *Render) newSearch(e Edit, yield func(Candidate) bool) *search {
	s := &search{
		prober: prober{r, maxProbes}, id: e.Object, slots: only(slotsOf(r.raw.Effective), r.isPublic), unmarked: byID(r.raw.Objects)[e.Object],
		field: e.Field, before: e.Before, after: e.After, yield: yield, offered: map[string]bool{},
	}
	if s.unmarked == nil || len(s.field) == 0 {
		return nil
	}
	rank(s.slots, e.Object, e.Field)
	if last := len(s.field) - 1; s.field[last].Item != nil {
		s.field = s.field[:last]
	}
	s.at, _ = s.field.Resolve(s.unmarked)
	for _, step := range s.field[len(s.at):] {
		if step.Item != nil {
			return nil
		}
		s.at = append(s.at, step.Key)
	}
	return s
}

// sides returns what the edit has, and wants, at some keys and indexes that are on the field's path or below it.
func (s *search) sides(at []any) (have, want any) {
	depth := min(len(at), len(s.field))
	have, _ = s.field[:depth].Get(s.before)
	want, _ = s.field[:depth].Get(s.after)
	return valueAt(have, at[depth:]), valueAt(want, at[depth:])
}

func (s *search) key() string { return fmt.Sprint(s.id, s.field) }

func (s *search) tryKnown() bool {
	l, known := s.known[s.key()]
	if !known {
		return true
	}
	l.slots = slices.Clone(l.slots)
	for i, slot := range l.slots {
		// A slot's marker goes by its value, which has changed since.
		l.slots[i].value = valueAt(s.raw.Effective, slot.path)
		l.shown = strings.ReplaceAll(l.shown, slot.marker(), l.slots[i].marker())
	}
	return s.try(l)
}

// try offers what a link makes of the edit, and remembers the link if that is taken.
func (s *search) try(l link) bool {
	for _, a := range l.solve(s.sides(l.at)) {
		if !s.offer(l.slots, a) {
			s.known[s.key()] = l
			return false
		}
	}
	return true
}

func (s *search) offer(slots []slot, a assignment) bool {
	changed := object.Copy(s.raw.Effective)
	for i, value := range a {
		path := slots[i].path
		if key, isKey := path[len(path)-1].(string); isKey && value == nil {
			delete(object.AsMap(valueAt(changed, path[:len(path)-1])), key)
		} else {
			changed = patch.Updated(changed, path, func(any) any { return value })
		}
	}
	var candidate Candidate
	for _, c := range object.Diff(nil, s.raw.Effective, object.AsMap(changed)) {
		var path []any
		for _, step := range c.Path {
			path = append(path, step.Key)
		}
		// What the chart has by default goes only with a null.
		if fallback := valueAt(s.raw.Defaults, path); c.Op == object.Remove && fallback != nil && fallback != "" && !object.IsHollow(fallback) {
			c.Op = object.Set
		}
		// A proof would take the text that stands for a veiled field for that field.
		if !s.isPublic(slot{path: path}) || render.CountVeiled(c.New) > 0 {
			return true
		}
		if c.Old != nil || c.New != nil {
			candidate = append(candidate, c)
		}
	}
	key := jsonOf(candidate)
	if len(candidate) == 0 || s.offered[key] {
		return true
	}
	s.offered[key] = true
	return s.yield(candidate)
}

// leaves returns where the scalars differ between two values, and reports false if their lists differ in length.
func leaves(at []any, have, want any) (found [][]any, alike bool) {
	switch {
	case object.Equal(have, want):
		return nil, true
	case object.IsScalar(have) && object.IsScalar(want):
		return [][]any{at}, true
	case len(object.AsList(have)) != len(object.AsList(want)) || have == nil || want == nil:
		return nil, false
	}
	var steps []any
	for i := range object.AsList(want) {
		steps = append(steps, i)
	}
	keys := maps.Clone(object.AsMap(have))
	maps.Copy(keys, object.AsMap(want))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		steps = append(steps, key)
	}
	for _, step := range steps {
		below, alike := leaves(append(slices.Clip(at), step), valueAt(have, []any{step}), valueAt(want, []any{step}))
		if found = append(found, below...); !alike {
			return nil, false
		}
	}
	return found, true
}

// tryLeaves is for scalars. Several in one list are offered together, each by its best link.
func (s *search) tryLeaves() bool {
	have, want := s.sides(s.at)
	all, _ := leaves(s.at, have, want)
	if len(all) == 1 {
		// A new key is more often the entry of a map than a value of its own.
		if have == nil && !s.tryStructure() {
			return false
		}
		for l := range s.textLinks(all[0]) {
			if !s.try(l) {
				return false
			}
		}
		return true
	}
	var slots []slot
	together := assignment{}
	for _, at := range all {
		for l := range s.textLinks(at) {
			if found := l.solve(s.sides(at)); len(found) > 0 {
				for i, value := range found[0] {
					together[len(slots)], slots = value, append(slots, l.slots[i])
				}
				break
			}
		}
	}
	return s.offer(slots, together)
}

// textLinks first looks among the values whose text is in the scalar, and then among the empty ones, for which it may be a default.
func (s *search) textLinks(at []any) iter.Seq[link] {
	old := textOf(valueAt(s.unmarked, at))
	textIn := func(probed object.Fields) string { return textOf(counterpart(probed, s.unmarked, at)) }
	expect := func(text string) view {
		return func(probed object.Fields) ([]string, bool) { return []string{textIn(probed)}, textIn(probed) == text }
	}
	guess := func(slots []slot) link {
		_, want := s.sides(at)
		return link{kind: inText, slots: slots, at: at, shown: markChange(old, textOf(want), slots[0].marker())}
	}
	return func(yield func(link) bool) {
		best := link{shown: old}
		printed := only(s.slots, func(slot slot) bool {
			return slot.isFilled() && strings.Contains(old, strings.TrimSpace(textOf(slot.value)))
		})
		for seen, probed := range s.reveal(s.id, printed, nil, expect(old)) {
			l := link{kind: inText, slots: seen, at: at, shown: textIn(probed)}
			if probed == nil {
				l = guess(seen)
			} else if best.slots == nil {
				best = l
			}
			if !yield(l) {
				return
			}
		}
		for seen, probed := range s.reveal(s.id, only(s.slots, slot.isEmpty), best.slots, expect(best.shown)) {
			if probed == nil {
				if !yield(guess(seen)) {
					return
				}
				continue
			}
			for _, empty := range seen {
				slots := append([]slot{empty}, best.slots...)
				if len(seen) > 1 {
					objects, _ := s.probe(slots)
					probed = s.twin(s.id, objects)
				}
				if slots, _ = shownIn(slots, textIn(probed)); len(slots) > 0 && !yield(link{kind: inText, slots: slots, at: at, shown: textIn(probed)}) {
					return
				}
			}
		}
	}
}

// tryStructure looks for a map that is copied into one on the field's path, or for what makes the items of its list.
func (s *search) tryStructure() bool {
	if s.offered["structure"] {
		return true
	}
	s.offered["structure"] = true
	// Nothing says what an unset value is meant to be.
	shaped := func(empty any) (slots []slot) {
		for _, slot := range s.slots {
			if slot.value == nil && slot.likeness >= akin {
				slot.value = empty
			}
			if fmt.Sprintf("%T", slot.value) == fmt.Sprintf("%T", empty) {
				slots = append(slots, slot)
			}
		}
		return slots
	}
	rounds := [][]slot{shaped(object.Fields{})}
	if have, want := s.sides(s.at); len(object.AsList(have))+len(object.AsList(want)) > 0 {
		gone := jsonOf(have)
		rounds = [][]slot{shaped([]any{}), rounds[0], only(s.slots, func(slot slot) bool {
			return slot.isEmpty() || len(object.AsList(want)) < len(object.AsList(have)) && slot.isFilled() && strings.Contains(gone, jsonOf(textOf(slot.value)))
		})}
	}
	for _, slots := range rounds {
		for seen, probed := range s.reveal(s.id, slots, nil, s.entries) {
			for _, slot := range seen {
				if _, isList := slot.value.([]any); (isList || probed != nil) && !s.try(s.structureLink(slot, probed)) {
					return false
				}
			}
		}
	}
	return true
}

// entries is the view of the keys of each map on the field's path, and then of the items of its list.
func (s *search) entries(probed object.Fields) (texts []string, faithful bool) {
	for depth := range len(s.at) + 1 {
		texts = append(texts, jsonOf(slices.Collect(maps.Keys(object.AsMap(counterpart(probed, s.unmarked, s.at[:depth]))))))
	}
	for _, item := range object.AsList(counterpart(probed, s.unmarked, s.at)) {
		texts = append(texts, jsonOf(item))
	}
	return texts, true
}

func (s *search) structureLink(seen slot, probed object.Fields) link {
	if probed == nil {
		return link{kind: asIs, slots: []slot{seen}, at: s.at}
	}
	texts, _ := s.entries(probed)
	i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), seen.marker()) })
	l := link{kind: asIs, slots: []slot{seen}, at: s.at[:min(i, len(s.at))], shown: texts[i]}
	if _, isList := seen.value.([]any); i > len(s.at) && !isList {
		l.kind = asItem
	}
	return l
}

// tryEmbedded is for a text that is a map of the values, written as YAML or JSON.
func (s *search) tryEmbedded() bool {
	parsed := func(value any) (fields object.Fields) {
		text, _ := yaml.YAMLToJSON([]byte(textOf(value))) // other text is no map
		_ = utiljson.Unmarshal(text, &fields)
		return fields
	}
	have, want := s.sides(s.at)
	if was, is := parsed(have), parsed(want); was != nil && is != nil {
		for _, whole := range s.slots {
			if object.Equal(withoutNulls(object.Copy(whole.value)), was) && !s.offer([]slot{whole}, assignment{0: is}) {
				return false
			}
		}
	}
	return true
}

func (s *search) trySwitches() bool {
	switches := only(s.slots, func(slot slot) bool { _, isSwitch := slot.value.(bool); return isSwitch && slot.likeness >= akin })
	for _, one := range switches[:min(len(switches), maxSwitches)] {
		if !s.offer([]slot{one}, assignment{0: one.value == false}) {
			return false
		}
	}
	return true
}
