package object

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Keep amends a write, so that it leaves as they are live the fields of some edits, oldest
// first. It returns the result, and the indexes of the edits that the write would have undone.
//
// Only a field that the write takes back to its value from before an edit is amended. An edit
// of which the write gives any field a third value is left to it, since half an edit may not be valid.
func (r *Rules) Keep(live, write *Object, edits [][]Delta) (_ *Object, kept []int) {
	read := r.read(write)
	k := &keeping{
		schema: live.Type.schema(), defaults: read.defaulter, live: live.Content(), write: write.Content(), roles: read.top,
		amended: write.Content(), rbac: live.ID.Group == "rbac.authorization.k8s.io",
	}
	for i, deltas := range edits {
		if !slices.ContainsFunc(deltas, k.overrides) && k.restoreAll(deltas) {
			kept = append(kept, i)
		}
	}
	if len(kept) == 0 {
		return write, nil
	}
	for _, structure := range distinct(k.undone, func(d Delta) (Path, bool) { return d.Path[:d.Depth-1], true }) {
		k.dropDefaults(structure)
	}
	amended := *write
	amended.content, amended.managedFields = rawJSON(encode(k.amended)), ownershipOf(write).with(ownershipOf(live), k.restored).encode()
	return &amended, kept
}

// keeping is a write that is being amended.
type keeping struct {
	rbac                 bool
	schema               *Schema
	defaults             defaulter
	live, write, amended Fields
	// roles are those of the write's fields.
	roles *field
	// restored are the paths that have been amended.
	restored []Path
	// undone are the deltas so far that the write is from before.
	undone []Delta
}

// isLive reports whether some content has a delta's unit as it is live.
func (k *keeping) isLive(d Delta, content Fields) bool {
	return bytes.Equal(valueAt(d.Path[:d.Unit], content), valueAt(d.Path[:d.Unit], k.live))
}

// overrides reports whether the write has a third value in a delta's field.
func (k *keeping) overrides(d Delta) bool {
	return !k.isLive(d, k.write) && !d.HeldBy(k.write) && !k.undoes(d)
}

// undoes reports whether the write has a field as it was before a delta, or before an earlier one that this builds on.
func (k *keeping) undoes(d Delta) bool {
	// An order builds on the items of its list. So does a leaf of an atomic value on the others, unless the write has changed one.
	buildsOn := func(e Delta) bool {
		return d.Touches(e) || e.Path.Overlaps(d.Path) && (d.Order || bytes.Equal(e.From, valueAt(e.Path, k.write)))
	}
	switch found, exists := d.Path[:d.Unit].Get(k.write); {
	case slices.ContainsFunc(k.undone, buildsOn), k.widens(d):
		return true
	case d.HeldBy(k.write):
		return false
	case exists && d.Unit == len(d.Path) && d.hasLeaves():
		from, to := d.values()
		_, clean := combine(from, to, found)
		return clean
	case d.From == nil:
		return (!exists || k.roles.at(d.Path[:d.Unit]).is(implied)) && k.hasRoomFor(d)
	}
	return d.reversed().HeldBy(k.write) || k.comesByDefault(d.Path)
}

// widens reports whether the write only appends to a delta's list, as a tool's replacer does to the rules and subjects of
// an RBAC object before it applies that. The union would bring back what was revoked, and says nothing of a commit.
func (k *keeping) widens(d Delta) bool {
	f := k.roles.at(d.Path)
	if !k.rbac || f == nil || !f.claims.all(func(c claim) bool { return c.tool != nil && c.manager == c.tool.Replacer }) {
		return false
	}
	found, _ := d.Path.Get(k.live)
	live := AsList(found)
	list, _ := f.list()
	return len(list) > len(live) && Equal(list[:len(live)], live)
}

// comesByDefault reports whether the write lacks a field that the server gives to it as it is amended so far.
func (k *keeping) comesByDefault(path Path) bool {
	present, exists := path.Resolve(k.write)
	if exists {
		return false
	}
	holder, _ := path[:len(present)].Get(k.amended)
	fields, isMap := holder.(Fields)
	return isMap && k.defaults.defaultOf(k.schema.at(path[:len(present)]), fields, path[len(present)].Key) != nil
}

// hasRoomFor reports whether the write still has what holds a delta's outermost value.
// A list or a free-form map goes with its last entry, and may come back with another.
func (k *keeping) hasRoomFor(d Delta) bool {
	holder := d.Path[:d.Depth-1]
	live, _ := holder.Get(k.live)
	if fields, isMap := live.(Fields); len(holder) > 0 && (!isMap || k.schema.at(holder).isFreeForm(fields)) {
		holder = holder[:len(holder)-1]
	}
	_, exists := holder.Get(k.write)
	return exists
}

// restoreAll reports whether that has changed the write.
func (k *keeping) restoreAll(deltas []Delta) bool {
	was := encode(k.amended)
	undone := slices.DeleteFunc(slices.Clone(deltas), func(d Delta) bool { return !k.undoes(d) })
	for _, d := range undone {
		k.restore(d)
	}
	for _, list := range distinct(deltas, Delta.list) {
		k.restoreOrder(list)
	}
	k.undone = append(k.undone, undone...)
	return !bytes.Equal(was, encode(k.amended))
}

func (k *keeping) restore(d Delta) {
	switch found, exists := d.Path.Get(k.amended); {
	case d.Order || k.isLive(d, k.amended):
		return
	case exists && d.Unit == len(d.Path) && d.hasLeaves() && !k.widens(d):
		from, to := d.values()
		both, _ := combine(from, to, found)
		d.To = encode(both)
	default:
		// A later edit may have made the server drop the structure around it.
		for d.Unit > 1 && d.Unit == d.Depth && k.schema.at(d.Path[:d.Unit-1]).isStruct() && valueAt(d.Path[:d.Unit-1], k.live) == nil {
			d.Unit, d.Depth = d.Unit-1, d.Depth-1
		}
		d.Path = d.Path[:d.Unit]
		d.To = valueAt(d.Path, k.live)
	}
	d.setIn(k.amended)
	k.restored = append(k.restored, d.Path)
}

// dropDefaults takes out of a structure the defaults that the live one does not have. They may have come with the
// value that was not kept, as rollingUpdate does with its strategy. The server fills in those that still apply.
func (k *keeping) dropDefaults(structure Path) {
	found, _ := structure.Get(k.amended)
	fields, _ := found.(Fields)
	live, _ := structure.Get(k.live)
	written, _ := structure.Get(k.write)
	for key, f := range k.roles.at(structure).children() {
		isDefault := f.is(implied) && k.defaults.defaultOf(k.schema.at(structure), written.(Fields), key) != nil
		other := dig(live, key)
		if isDefault && Equal(fields[key], f.value) && IsScalar(other) && !Equal(other, f.value) {
			delete(fields, key)
		}
	}
}

// restoreOrder undoes what an item's coming or going has done to the order of a list, which may be enough for a rollout.
func (k *keeping) restoreOrder(list Path) {
	live, _ := list.Get(k.live)
	Delta{Path: list, To: keysInOrder(live, k.schema.at(list)), Order: true}.setIn(k.amended)
}

// list returns the one that the delta reorders, or whose item it adds or removes.
func (d Delta) list() (Path, bool) {
	if d.Order {
		return d.Path, true
	}
	return d.Path[:d.Unit-1], d.Path[d.Unit-1].Item != nil
}

// distinct returns the paths that some deltas give, each once.
func distinct(deltas []Delta, pathOf func(Delta) (Path, bool)) map[string]Path {
	paths := map[string]Path{}
	for _, d := range deltas {
		if path, has := pathOf(d); has {
			paths[path.String()] = path
		}
	}
	return paths
}

// valueAt returns nil for a field that is absent.
func valueAt(path Path, content Fields) json.RawMessage {
	if value, exists := path.Get(content); exists {
		return encode(value)
	}
	return nil
}

// at describes the value at a path below s.
func (s *Schema) at(path Path) *Schema {
	for _, step := range path {
		if step.Item == nil {
			s = s.property(step.Key).schema
		} else {
			s = s.item()
		}
	}
	return s
}
