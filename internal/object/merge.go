package object

import (
	"errors"
	"maps"
	"slices"
)

// Merged is what a document should read as.
type Merged struct {
	// Fields may share its untouched parts with the document.
	Fields Fields
	// Changes are the differences from the document. None means no commit.
	Changes []Change
}

// Merge returns doc, a document as it stands in Git, with a live change written
// into it. It does not modify doc, and never touches the document's identity.
//
// With before, only the fields that differ between before and after are written,
// so that other changes in Git survive. With a nil before, the cluster wins for
// every mirrored field. Either way, what already means the live value keeps its
// spelling, and a default that the document omits stays omitted.
//
// It fails when the document is in another version than after, and the change
// does not plainly carry over, and when a new part of it would lack a field that it needs.
func (r *Rules) Merge(doc Fields, before, after *Object) (Merged, error) {
	if after == nil {
		return Merged{}, errors.New("a deleted object has no fields to merge")
	}
	r = r.forDocument(after, doc)
	was, is := &reading{}, r.read(after)
	if before != nil {
		if was = r.read(before); isWriteBack(was, is) {
			return Merged{Fields: doc}, nil
		}
	}
	if version := text(doc, "apiVersion"); version != "" && version != after.Type.APIVersion() {
		return acrossVersions(doc, after.Type, was, is)
	}
	merged := mergeDocument(doc, after.Type, was, is)
	if r.ignoresMore() && len(merged.Changes) > 0 {
		if path := lacking(doc, merged.Fields, is.top, is.at, nil); path != nil {
			return Merged{}, incomplete(path)
		}
	}
	return merged, nil
}

// Unwritten returns what an ignored manager had changed in the atomic values that an edit took from it.
// Doc has the edit. The editor now owns all of such a value, so a snapshot would take the rest for theirs.
func (r *Rules) Unwritten(doc Fields, e Edit) []Delta {
	var paths []Path
	for _, d := range e.Deltas {
		if !d.Taken {
			continue
		}
		rest, _ := r.Merge(doc, nil, e.After) // what cannot be merged, a snapshot cannot write either
		if slices.ContainsFunc(rest.Changes, func(c Change) bool { return c.Path.Overlaps(d.Path) }) {
			paths = append(paths, d.Path)
		}
	}
	if paths == nil {
		return nil
	}
	return e.After.DeltasAt(doc, paths)
}

// mergeDocument takes doc to be of type t. was.top is nil for a snapshot.
func mergeDocument(doc Fields, t *Type, was, is *reading) Merged {
	m := merger{snapshot: was.top == nil, defaults: &is.defaulter}
	if m.snapshot && is.hasController() {
		m.dropped = is.mayDrop
	}
	out := m.mergeFields(doc, was.top, is.top, is.at)
	merged := Merged{Fields: out, Changes: Diff(t, doc, out)}
	if !m.snapshot {
		for i := range merged.Changes {
			markForeign(&merged.Changes[i], was.top, was.at)
		}
	}
	return merged
}

// missing stands for the value of a field that a document does not have.
type missing struct{}

func isMissing(v any) bool { return v == missing{} }

func lookup(m Fields, key string) any {
	if v, ok := m[key]; ok {
		return v
	}
	return missing{}
}

func store(m Fields, key string, v any) {
	if isMissing(v) {
		delete(m, key)
	} else {
		m[key] = v
	}
}

// merger writes live fields into the values of a document.
type merger struct {
	// snapshot is true when there is no earlier state, and before is always nil.
	snapshot bool
	// defaults is nil when the merge only serves to compare.
	defaults *defaulter
	// leftovers is true when a snapshot must write those too.
	leftovers bool
	// dropped, if set, reports whether the live object may lack a value only because a controller wrote it back.
	dropped func(value any, at place) bool
}

// agrees reports whether a document's value already gives the live field.
func agrees(doc any, live *field, at place) bool {
	if live != nil && live.fields == nil && live.items == nil && live.is(chosen) && !isMissing(doc) {
		return at.schema.same(doc, live.value)
	}
	return Equal(doc, merger{snapshot: true}.merge(doc, nil, live, at))
}

// overwriting returns a merger for a value that is written as a whole.
func (m merger) overwriting() merger {
	m.snapshot = true
	return m
}

func (m merger) merge(doc any, before, after *field, at place) any {
	if before.opaque() && before.heeded != nil && !IsScalar(doc) {
		before = before.heeded // an edit of an atomic value is only the leaves that it changed
	}
	switch {
	case at.excluded || after.opaque(), !m.snapshot && unchanged(before, after, at.schema):
		return doc
	case after == nil:
		return m.remove(doc, before, at)
	case m.leavesToServer(doc, after, at):
		return doc
	case after.fields != nil:
		return m.mergeMap(doc, before, after, at)
	case after.items != nil:
		return m.mergeList(doc, before, after, at)
	case after.is(ignored):
		return doc
	case after.is(supplied):
		// The document's value goes only when it is a choice that has been given up.
		if before.is(chosen) || at.key == "clusterIP" && doc == "None" {
			return missing{}
		}
		return doc
	case at.schema.same(doc, after.value):
		return doc
	}
	return after.value
}

// unchanged reports whether an edit has nothing to write for a field. It has for
// a supplied value that became a choice, or else the next snapshot would.
func unchanged(before, after *field, s *Schema) bool {
	if before == nil || after == nil {
		return before == after
	}
	adopted := before.is(supplied) && after.is(chosen) && !after.leftover
	return !adopted && s.same(before.value, after.value)
}

// leavesToServer reports whether the document has no value of its own for a
// field, and needs none.
func (m merger) leavesToServer(doc any, live *field, at place) bool {
	if m.snapshot && !isMissing(doc) && isZero(doc) && isAllocated(at, live.value) {
		// To apply a blank is to own the value that is allocated for it.
		return len(live.claims) == 0 || live.claims.all(func(c claim) bool { return c.applies })
	}
	return at.takesDefault(doc) && !isEmptyMap(doc) && (live.is(implied) || m.snapshot && live.leftover && !m.leftovers)
}

// remove merges the absence of a field.
func (m merger) remove(doc any, before *field, at place) any {
	if isMissing(doc) || at.leavesNoTrace(doc) && !before.written() || m.dropped != nil && m.dropped(doc, at) {
		return doc
	}
	// In a collection, what others added in Git and what is ignored both stay.
	var rest any
	switch doc := doc.(type) {
	case Fields:
		if at.schema.isFreeForm(doc) && !at.atomic {
			rest = m.mergeFields(doc, before, nil, at)
		}
	case []any:
		if items, ok := m.mergeItems(doc, before, nil, at); ok {
			rest = items
		}
	}
	if isEmpty(rest) {
		return missing{}
	}
	return rest
}

func (m merger) mergeMap(doc any, before, after *field, at place) any {
	fields, ok := doc.(Fields)
	if !ok {
		return m.addMap(doc, before, after, at)
	}
	out := m.mergeFields(fields, before, after, at)
	if len(out) == 0 && len(fields) > 0 && !after.written() {
		return missing{}
	}
	return out
}

// addMap merges a map that the document lacks.
func (m merger) addMap(doc any, before, after *field, at place) any {
	switch {
	case after.is(implied):
		return missing{}
	case !after.is(chosen):
		return doc
	case !before.is(chosen) || before.fields == nil:
		return after.intent()
	case !moved(before, after, at.schema):
		return doc
	case at.schema.isBuiltin() && at.schema.isStruct() && at.fallback == nil:
		// Git removed it. Half of a probe or of a volume source would not be valid.
		return after.intent()
	}
	out := m.mergeFields(nil, before, after, at)
	if len(out) == 0 {
		return doc
	}
	for key, child := range after.fields {
		if _, ok := out[key]; !ok && child.written() && at.schema.property(key).required {
			out[key] = child.intent()
		}
	}
	return out
}

func (m merger) mergeFields(doc Fields, before, after *field, at place) Fields {
	out := make(Fields, len(doc))
	maps.Copy(out, doc)
	was, is := before.children(), after.children()
	for key, value := range doc {
		translated := value == nil && is[key] != nil && saysOtherwise(at.schema, doc, key, is[key].value)
		if !translated && (was[key] != nil || !gatedOff(at.schema, after, key)) {
			store(out, key, m.merge(value, was[key], is[key], at.field(key)))
		}
	}
	for key, live := range is {
		if _, ok := doc[key]; !ok && !saysOtherwise(at.schema, doc, key, live.value) {
			store(out, key, m.merge(missing{}, was[key], live, at.field(key)))
		}
	}
	if m.defaults != nil && at.schema.typeName() != "" {
		m.pinDefaults(doc, out, is, at)
	}
	return out
}

// pinDefaults writes the fields whose default the merge has moved away from
// their live value, as a new image tag does to imagePullPolicy.
func (m merger) pinDefaults(doc, out Fields, live map[string]*field, at place) {
	pin := merger{snapshot: true, leftovers: true}
	for _, key := range slices.Sorted(maps.Keys(live)) {
		next, value := at.field(key), lookup(out, key)
		if !live[key].is(chosen) || !next.takesDefault(value) && !fillsEachKey(at.schema, key) {
			continue
		}
		if !Equal(m.defaults.defaultOf(at.schema, doc, key), m.defaults.defaultOf(at.schema, out, key)) {
			store(out, key, pin.merge(value, nil, live[key], next))
		}
	}
}

// markForeign notes whether a change replaces something else than the live value before.
func markForeign(c *Change, before *field, at place) {
	for _, step := range c.Path {
		if before.opaque() || before.is(implied) && c.Op == Add {
			return
		}
		values, items := before.list()
		if step.Item == nil {
			before, at = before.children()[step.Key], at.field(step.Key)
		} else if i := slices.IndexFunc(values, step.selects); i >= 0 {
			before, at = items[i], at.item(i, values[i])
		} else {
			before, at = nil, at.item(-1, c.Old)
		}
	}
	old, now := AsList(c.Old), AsList(c.New)
	oldIDs, wasKeyed := at.schema.identities(old)
	_, isKeyed := at.schema.identities(now)
	switch live, ok := before.keyed(at.schema); {
	case c.Op == Add:
		c.Foreign = !agrees(missing{}, before, at)
	case ok && wasKeyed && isKeyed && len(old) > 0 && len(now) > 0:
		c.Foreign = reordered(oldIDs, live.order()) // the change is to the order alone
	case len(old) > 0 && len(now) > 0 && before != nil && before.items != nil:
		c.Foreign = !agrees(old, before, at) && !keeps(merger{snapshot: true}.alignItems(old, before.items, at), old, now)
	default:
		c.Foreign = !agrees(c.Old, before, at)
	}
	if c.Foreign && before != nil {
		c.Was = before.intent()
	}
}
