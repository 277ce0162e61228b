package object

// Op is what a Change does to a field.
type Op int

// The operations of a Change.
const (
	Add Op = iota
	Set
	Remove
)

// String returns "add", "set" or "remove".
func (op Op) String() string { return [...]string{"add", "set", "remove"}[op] }

// Change is one difference between two documents.
type Change struct {
	Path     Path
	Old, New any
	Op       Op
	// Foreign is true when Old was not what the cluster had before the edit, so
	// that the edit replaces somebody's change in Git. Was is what the cluster had.
	Foreign bool
	Was     any
}

// Diff returns the differences between two documents of type t, which may be
// nil. Values that are only spelled differently are no difference.
//
// Changes come in the order of their keys and items, and name single fields.
// But a list item or a structure that goes away is one change, as is a new item
// and any change to a list without merge keys. Items that change places add a
// Set of the whole list after the changes within it.
func Diff(t *Type, from, to Fields) []Change {
	var d differ
	d.maps(nil, t.schema(), from, to)
	return d.changes
}

type differ struct{ changes []Change }

func (d *differ) values(path Path, s *Schema, from, to any) {
	if s.same(from, to) {
		return
	}
	fromMap, wasMap := from.(Fields)
	toMap, isMap := to.(Fields)
	fromList, wasList := from.([]any)
	toList, isList := to.([]any)
	unset := isMissing(from) || from == nil // as in "labels:" with nothing below it
	switch {
	case wasMap && isMap,
		unset && len(toMap) > 0,
		isMissing(to) && len(fromMap) > 0 && s.isFreeForm(fromMap):
		d.maps(path, s, fromMap, toMap)
	case wasList && isList, unset && len(toList) > 0, isMissing(to) && len(fromList) > 0:
		if !d.items(path, s, fromList, toList) {
			d.record(path, from, to)
		}
	default:
		d.record(path, from, to)
	}
}

func (d *differ) maps(path Path, s *Schema, from, to Fields) {
	for _, key := range keysOf(from, to) {
		d.values(path.Below(Step{Key: key}), s.property(key).schema, lookup(from, key), lookup(to, key))
	}
}

// items compares two lists by their merge keys, and reports false if it cannot.
func (d *differ) items(path Path, s *Schema, from, to []any) bool {
	fromIDs, wasKeyed := s.identities(from)
	toIDs, isKeyed := s.identities(to)
	if !wasKeyed || !isKeyed {
		return false
	}
	was, is := positions(fromIDs), positions(toIDs)
	for i, id := range fromIDs {
		if j, ok := is[id]; ok {
			d.values(path.Below(s.step(from[i])), s.item(), from[i], to[j])
		} else {
			d.record(path.Below(s.step(from[i])), from[i], missing{})
		}
	}
	for j, id := range toIDs {
		if _, ok := was[id]; !ok {
			d.record(path.Below(s.step(to[j])), missing{}, to[j])
		}
	}
	if reordered(fromIDs, toIDs) {
		d.record(path, from, to)
	}
	return true
}

func (d *differ) record(path Path, from, to any) {
	c := Change{Path: path, Old: from, New: to, Op: Set}
	switch {
	case isMissing(from):
		c.Op, c.Old = Add, nil
	case isMissing(to):
		c.Op, c.New = Remove, nil
	}
	d.changes = append(d.changes, c)
}
