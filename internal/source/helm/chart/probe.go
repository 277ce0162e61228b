package chart

import (
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/patch"
)

// prober renders with marked values, as often as it may.
type prober struct {
	*Render
	left int
}

// probe reports false if the chart does not render so, or the probes are used up.
func (p *prober) probe(slots []slot) ([]Object, bool) {
	if p.left--; p.left < 0 {
		return nil, false
	}
	all := object.AsMap(object.Copy(p.Values))
	for _, s := range slots {
		keys := s.path[:len(s.keys())]
		patch.Updated(all, keys, func(given any) any {
			// Maps merge with the chart's own, and a list takes the place of that.
			if list, isList := valueAt(p.raw.Effective, keys).([]any); isList && given == nil {
				given = mapLeaves(list, asRead)
			}
			return patch.Updated(given, s.path[len(keys):], s.marked)
		})
	}
	out, err := p.run(probing, all)
	if fault, isFault := errors.AsType[*render.Error](err); err != nil && (!isFault || fault.Stopped) {
		p.left = 0
	}
	return out.Objects, err == nil
}

// asRead gives a number the type that it has when Helm reads it from YAML.
func asRead(value any) any {
	if n, isInteger := value.(int64); isInteger {
		return float64(n)
	}
	return value
}

// twin finds an object in another render, where it may have another name. It returns nil if that cannot be told.
func (r *Render) twin(id object.ID, among []Object) object.Fields {
	if i := slices.IndexFunc(among, func(o Object) bool { return o.ID == id }); i >= 0 {
		return among[i].Fields
	}
	i := slices.IndexFunc(r.raw.Objects, func(o Object) bool { return o.ID == id })
	differs := func(o Object) bool { return o.Template != r.raw.Objects[i].Template || o.ID.Kind != id.Kind }
	was, is := slices.DeleteFunc(slices.Clone(r.raw.Objects), differs), slices.DeleteFunc(slices.Clone(among), differs)
	if len(was) != len(is) {
		return nil
	}
	return is[slices.IndexFunc(was, func(o Object) bool { return o.ID == id })].Fields
}

// counterpart follows into a probed object the keys and indexes of the unmarked one. Marks may have moved or renamed items.
func counterpart(probed, unmarked any, path []any) any {
	for _, step := range path {
		next := valueAt(unmarked, []any{step})
		if _, isKey := step.(string); !isKey && object.AsMap(next)["name"] != nil {
			if i := (object.Keys{"name"}).Index(object.AsList(probed), next); i >= 0 {
				step = i
			}
		}
		probed, unmarked = valueAt(probed, []any{step}), next
	}
	return probed
}

// view returns the texts of a probed object in which markers count. It reports false
// if something has changed them that left no marker, and so may hide others.
type view func(probed object.Fields) (texts []string, faithful bool)

// reveal yields the slots whose markers show in a view of an object, with that object. Those of always are marked too.
//
// It marks many at once. Since one may hide another, it goes on without those that it has seen,
// and halves a group that the chart rejects. The slots that are akin to the field are a group of their own.
// One of those that is rejected alone is yielded with no object, since only a real value can show what it does.
func (p *prober) reveal(id object.ID, slots, always []slot, see view) iter.Seq2[[]slot, object.Fields] {
	first := slices.IndexFunc(append(slices.Clip(slots), slot{}), func(s slot) bool { return s.likeness < akin })
	return func(yield func([]slot, object.Fields) bool) {
		for groups := [][]slot{slots[:first], slots[first:]}; len(groups) > 0 && p.left > 0; {
			group := groups[0]
			if groups = groups[1:]; len(group) == 0 {
				continue
			}
			var probed object.Fields
			if objects, rendered := p.probe(slices.Concat(always, group)); rendered {
				probed = p.twin(id, objects)
			}
			texts, faithful := see(probed)
			seen, rest := shownIn(group, texts...)
			switch {
			case len(seen) > 0:
				if groups = slices.Insert(groups, 0, rest); !yield(seen, probed) {
					return
				}
			case (probed == nil || !faithful) && len(group) > 1:
				groups = slices.Insert(groups, 0, group[:len(group)/2], group[len(group)/2:])
			case probed == nil && group[0].likeness >= akin && !yield(group, nil):
				return
			}
		}
	}
}

// shownIn parts slots by whether any of some texts has their marker.
func shownIn(slots []slot, texts ...string) (seen, rest []slot) {
	text := strings.ToLower(strings.Join(texts, " "))
	for _, s := range slots {
		if strings.Contains(text, s.marker()) {
			seen = append(seen, s)
		} else {
			rest = append(rest, s)
		}
	}
	return seen, rest
}

func jsonOf(value any) string {
	text, _ := json.Marshal(value) // it was read from JSON
	return string(text)
}

func only(slots []slot, test func(slot) bool) []slot {
	return slices.DeleteFunc(slices.Clone(slots), func(s slot) bool { return !test(s) })
}

// maxSurveyProbes bounds the renders of one [Render.Setters].
const maxSurveyProbes = 150

// Setter is a value that shows in a field.
type Setter struct {
	// Name is as --set spells it. Path ends at the list, if it is in one.
	Name string
	Path object.Path
}

// Setters returns a function that gives those of an object's field.
func (r *Render) Setters() func(object.ID, object.Path) []Setter {
	type sighting struct {
		slots   []slot
		objects []Object
	}
	var sightings []sighting
	p, slots := &prober{r, maxSurveyProbes}, only(slotsOf(r.raw.Effective), r.isPublic)
	groups := [][]slot{
		// To mark a switch that is off would turn it on.
		only(slots, func(s slot) bool { return s.isFilled() && s.value != false }),
		only(slots, func(s slot) bool { return object.IsHollow(s.value) }),
		only(slots, slot.isEmpty),
	}
	for ; len(groups) > 0 && p.left > 0; groups = groups[1:] {
		group := groups[0]
		objects, rendered := p.probe(group)
		if rendered {
			sightings = append(sightings, sighting{group, objects})
		}
		if len(group) > 1 && slices.ContainsFunc(r.Objects, func(o Object) bool { return !o.IsHook() && r.twin(o.ID, objects) == nil }) {
			groups = append(groups, group[:len(group)/2], group[len(group)/2:])
		}
	}
	unmarked := byID(r.raw.Objects)
	return func(id object.ID, field object.Path) (setters []Setter) {
		path, found := field.Resolve(unmarked[id])
		for _, s := range sightings {
			if !found {
				break
			}
			seen, _ := shownIn(s.slots, jsonOf(counterpart(r.twin(id, s.objects), unmarked[id], path)))
			for _, slot := range seen {
				if !slices.ContainsFunc(setters, func(known Setter) bool { return known.Name == slot.String() }) {
					setters = append(setters, Setter{slot.String(), slot.keys()})
				}
			}
		}
		return setters
	}
}

// isPublic reports whether a slot can be written without copying anything from a Secret. A list is written whole.
func (r *Render) isPublic(s slot) bool {
	if r.Public == nil {
		return true
	}
	path := s.path[:len(s.keys())]
	_, isMap := s.value.(object.Fields)
	return isMap && len(path) == len(s.path) || object.Equal(valueAt(r.Values, path), valueAt(r.Public, path))
}
