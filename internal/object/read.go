package object

import (
	"cmp"
	"slices"
)

// reading is a live object with a role for each of its fields.
type reading struct {
	defaulter
	// writtenBack is set if the object is an applier that this tool writes back.
	writtenBack *Traits
	top         *field
	at          place
	writers     []*writer
	// tracked is true when a field that has no owner was written by no client.
	tracked bool
	// lastApplied is true when the object records its last client-side apply.
	lastApplied bool
	// autoscaled reports whether an autoscaler is known to target the object.
	autoscaled func() bool
}

// evidence is what is known about a field besides its value.
type evidence struct {
	place
	// path is the keys that lead to the field, as far as metadata.labels.name.
	path   string
	claims claims
	// applied is the field in the last client-side apply, or nil.
	applied any
	// standard is the field's default, or nil.
	standard any
	// moves is true when that default follows another field.
	moves bool
	// item is true for an item of a list.
	item bool
	// inserted is true in and below an item that has no owner.
	inserted bool
}

func (r *Rules) read(o *Object) *reading { return r.readAs(o, r.writers(o)) }

func (r *Rules) readAs(o *Object, writers []*writer) *reading {
	content := o.Content()
	rd := &reading{defaulter: defaulter{kind: o.ID.groupKind(), root: content}, writtenBack: o.tools().writingBack(o.ID), at: r.root(o), writers: writers}
	rd.autoscaled = func() bool { return r.autoscaled != nil && r.autoscaled(o.ID) }
	e := evidence{place: rd.at}
	for _, w := range rd.writers {
		e.claims = append(e.claims, claim{w, w.fields})
	}
	rd.tracked = e.claims.accountsForAll(o.Type, content)
	if record := text(content, "metadata", "annotations", lastAppliedAnnotation); record != "" {
		applied, err := compact([]byte(record))
		e.applied, rd.lastApplied = applied.decode(), err == nil
	}
	rd.top = &field{value: content, fields: rd.readMap(content, e)}
	return rd
}

func (rd *reading) readValue(value any, e evidence) *field {
	f := &field{value: value, claims: e.claims, excluded: e.excluded}
	if e.excluded || e.claims.ignored() && e.claims.all(claim.whole) && !isEmpty(value) {
		f.role = ignored
		rd.heed(f, e)
		return f
	}
	switch value := value.(type) {
	case Fields:
		f.fields = rd.readMap(value, e)
	case []any:
		f.items = rd.readList(value, e)
	}
	f.role = rd.roleOf(f, e)
	switch f.role {
	case ignored:
		rd.heed(f, e)
	case implied:
		f.stated = rd.stated(f, e)
	case chosen:
		f.leftover = e.moves && rd.unasked(e)
	}
	return f
}

// heed reads an ignored writer's value once more if it is needed, or may be mostly somebody else's.
// An atomic value may: whoever changes one leaf of it becomes the owner of all.
func (rd *reading) heed(f *field, e evidence) {
	if e.excluded || e.item || e.claims.all(func(c claim) bool { return c.subresource == "status" }) {
		return
	}
	var shared bool
	switch f.value.(type) {
	case []any:
		shared = f.opaque() && (e.schema == nil || !e.schema.itemized)
	case Fields:
		// A writer who made a map owns the map itself.
		existed := e.claims.all(func(c claim) bool { return c.set != nil && !c.set.itself })
		shared = f.opaque() && !e.granular() || existed && f.holds(func(child *field) bool { return child.heeded != nil })
	}
	if e.needed() || shared && !e.claims.all(func(c claim) bool { return isSystemManager(c.manager, c.subresource) }) {
		e.claims = e.claims.heeded()
		f.heeded = rd.readValue(f.value, e)
	}
}

func (rd *reading) readMap(m Fields, e evidence) map[string]*field {
	fields := make(map[string]*field, len(m))
	granular := !e.item && e.granular() || e.path == "" && !e.item
	for key, value := range m {
		// A custom kind may hold a null on purpose. From a Go type it is an unset field.
		if value == nil && (e.schema.isBuiltin() || rd.at.schema == nil || key == "creationTimestamp") {
			continue
		}
		child := evidence{
			place:    e.field(key),
			path:     e.below(key),
			claims:   e.claims.key(key, granular),
			applied:  dig(e.applied, key),
			standard: rd.defaultOf(e.schema, m, key),
			moves:    defaultMoves(e.schema, key),
			inserted: e.inserted,
		}
		switch {
		case child.path == "metadata.labels":
			child.standard = rd.defaultLabels()
		case fillsEachKey(e.parent, e.key):
			child.standard, child.moves = dig(e.standard, key), e.moves
		case dig(e.standard, key) != nil:
			child.moves = true // it came with the default of the whole map
		}
		child.excluded = child.excluded || rd.injected(key, child, e)
		fields[key] = rd.readValue(value, child)
	}
	if port := fields["nodePort"]; port.is(chosen) && isAllocated(e.field("nodePort"), port.value) {
		port.leftover = dig(e.applied, "nodePort") == nil && e.claims.holding("nodePort").all(claim.renumberedPort)
	}
	// A StatefulSet that states the type of its strategy is given no rollingUpdate.
	if rolling := fields["rollingUpdate"]; rolling.is(implied) && e.schema.typeName() == "apps.StatefulSetUpdateStrategy" {
		rolling.stated = rolling.stated || fields["type"].written()
	}
	return fields
}

// below extends the path for as long as a rule may care about it.
func (e evidence) below(key string) string {
	switch e.path {
	case "":
		return key
	case "metadata", "metadata.labels":
		return e.path + "." + key
	}
	return e.path
}

func (rd *reading) readList(list []any, e evidence) []*field {
	items := make([]*field, len(list))
	applied, _ := e.applied.([]any)
	schema := cmp.Or(e.schema, &Schema{})
	for i, value := range list {
		child := evidence{place: e.place.item(i, value), path: e.path, claims: e.claims.item(value, schema.itemized), moves: e.moves, item: true}
		child.inserted = len(child.claims) == 0
		if len(schema.mergeKeys) > 0 {
			if j := slices.IndexFunc(applied, schema.step(value).selects); j >= 0 {
				child.applied = applied[j]
			}
		} else if len(applied) == len(list) {
			child.applied = applied[i]
		}
		if name, ok := value.(string); ok && e.path == "metadata.finalizers" {
			child.excluded = child.excluded || !slices.Contains(applied, value) && rd.addedByController(name, child.claims)
		}
		items[i] = rd.readItem(value, child, schema.mergeKeys)
	}
	return items
}

// readItem makes sure that an item which is written is complete, and can be told
// from the others by its merge keys.
func (rd *reading) readItem(value any, e evidence, keys []string) *field {
	item := rd.readValue(value, e)
	if !item.is(chosen) {
		return item
	}
	for _, key := range keys {
		f := item.fields[key]
		if f == nil || f.is(implied) {
			continue
		}
		if f.takenOver() && item.entire == nil {
			e.claims = e.claims.heeded()
			item.entire = rd.readItem(value, e, keys)
		}
		f.role = chosen
	}
	return item
}

// roleOf judges a field whose children have been read.
func (rd *reading) roleOf(f *field, e evidence) role {
	holdsChoice := f.holds(func(child *field) bool { return child.is(chosen) })
	switch {
	case isAllocated(e.place, f.value) && !slices.ContainsFunc(e.claims, claim.wrote):
		f.items = nil
		return supplied
	case e.claims.ignored() && !holdsChoice:
		return ignored
	case holdsChoice && isEmpty(e.standard):
		return chosen
	case e.standard != nil && agrees(e.standard, f, e.place):
		return implied
	case holdsChoice:
		return chosen
	case !e.item && isHollow(f, e):
		return implied
	case rd.unowned(f, e), rd.padded(f, e):
		return supplied
	}
	return chosen
}

// isHollow reports whether a map or list that holds no choice says nothing by
// being there. An empty structure often does: emptyDir: {} is a volume.
func isHollow(f *field, e evidence) bool {
	if f.items != nil {
		return len(f.items) > 0 || e.schema.isBuiltin() && e.schema.item() != nil
	}
	return len(f.fields) > 0 && !e.schema.isStruct() || f.fields != nil && e.path == "metadata"
}

// unowned reports whether no client wrote a field.
func (rd *reading) unowned(f *field, e evidence) bool {
	switch {
	case !rd.tracked || len(e.claims) > 0 || e.moves:
		return false
	case rd.isReplicaCount(e.place):
		// A write through /scale may leave no owner.
		return false
	case f.fields != nil && !e.inserted:
		// Nor has a map once the fields that were applied to it are removed.
		return f.holds(func(child *field) bool { return child.is(supplied) })
	}
	// A Secret's data has no owner when it was applied as stringData.
	return rd.kind != "Secret" || e.path != "data"
}

// stated reports whether the author spelled out a value that is the default.
func (rd *reading) stated(f *field, e evidence) bool {
	if f.fields != nil && f.holds((*field).written) && (isEmpty(e.standard) || fillsEachKey(e.parent, e.key)) {
		return true
	}
	if e.standard == nil {
		return false
	}
	applier := slices.ContainsFunc(e.claims, func(c claim) bool { return c.applies && !c.ignored && c.set != nil })
	if applier && (!isEmptyMap(e.standard) || e.claims.all(claim.whole)) ||
		!e.takesDefault(e.applied) && !isEmptyMap(e.standard) && agrees(e.applied, f, e.place) {
		return true
	}
	// Tools that check manifests want these, and an empty selector is worth reading.
	return e.parent.isBuiltin() && (e.required || e.key == "podSelector")
}

// unasked reports whether it is known that no manifest held a field.
func (rd *reading) unasked(e evidence) bool {
	if len(e.claims) == 0 {
		return rd.tracked
	}
	return rd.lastApplied && e.applied == nil && e.claims.all(func(c claim) bool { return c.appliesClientSide() })
}
