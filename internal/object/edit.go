package object

import (
	"cmp"
	"slices"
)

// Author is who made an edit. The zero value means unknown.
type Author struct {
	Name, Email string
	// User is the name under which the API server knows them.
	User string
}

// Origin is what the review of a write tells, and the object does not.
type Origin struct {
	Author Author
	// Manager is empty if the client left that to its user agent, which a review does not have.
	Manager string
}

// Edit is one change to one object.
type Edit struct {
	ID ID
	// Before is nil for an object that is new, or new in scope. After is nil
	// for a deletion.
	Before, After *Object
	// ResourceVersion is that of the later state that is given.
	ResourceVersion string
	// Manager is the field manager who made the change, or "" where
	// neither managedFields nor a review tell.
	Manager string
	Author  Author
	// Deltas are the fields that it changed. A deletion has none.
	Deltas []Delta
	Trace  Trace
	// Ignored is set if an ignored manager made it. Such an edit only removes fields, and must
	// not be committed. Nothing in the object will show whose doing that was.
	Ignored bool
}

// From returns the edit with what its review has told. A removal leaves no manager's name in the object.
func (e Edit) From(o Origin) Edit {
	e.Author, e.Manager = o.Author, cmp.Or(e.Manager, o.Manager)
	if e.Trace.Released && e.Manager == helmManager {
		e.Trace.Writer, e.Trace.Helm = ByPerson, true
	}
	return e
}

// Edit returns the edit between two consecutive states of an object; a nil one
// is the object's absence. It reports false when nothing that is mirrored
// changed. An object that stops being mirrored has not been deleted.
func (r *Rules) Edit(before, after *Object) (Edit, bool) {
	switch {
	case before != nil && after != nil && before.SameContent(after):
		return Edit{}, false
	case before == nil || !r.Mirrors(before):
		if after == nil || !r.Mirrors(after) {
			return Edit{}, false
		}
		return r.Entry(before, after), true
	case after == nil:
		return Edit{ID: before.ID, Before: before, ResourceVersion: before.ResourceVersion}, true
	case !r.admits(after):
		return Edit{}, false
	}
	// To take the last field of one's own off an ignored manager's object is still an edit.
	edit := Edit{ID: after.ID, Before: before, After: after, ResourceVersion: after.ResourceVersion}
	was, is := r.read(before), r.read(after)
	moves := movesBetween(was.top, is.top, nil, is.at.schema)
	if len(moves) == 0 || isWriteBack(was, is) {
		return Edit{}, false
	}
	edit.Ignored = isByIgnored(moves, was, is)
	edit.Manager, edit.Deltas, edit.Trace = managerOf(moves, was, is), deltasOf(moves), r.traceMoves(moves, before, after, was, is)
	return edit, true
}

// Entry returns the edit of an object that is new, or with a state before, new in scope.
func (r *Rules) Entry(before, after *Object) Edit {
	if before != nil && before.pared {
		before = after // only its controller is known to have gone
	}
	is := r.read(after)
	edit := Edit{
		ID: after.ID, After: after, ResourceVersion: after.ResourceVersion,
		Manager: soleManager(is.writers, func(*writer) bool { return true }),
	}
	if before == nil {
		edit.Deltas = leaves(nil, Delta{}, is.top, is.at.schema, true)
		if r.applier.Wrote(after) {
			edit.Trace.Writer = ByApplier
		}
		return edit
	}
	was := r.read(before)
	moves := movesBetween(was.top, is.top, nil, is.at.schema)
	edit.Deltas, edit.Trace = deltasOf(moves), r.traceMoves(moves, before, after, was, is)
	edit.Trace.Entered = true
	return edit
}

// move is a mirrored field that differs between two states.
type move struct {
	path          Path
	before, after *field
	schema        *Schema
	// reorders is set if the items of a list with merge keys changed places.
	reorders bool
	// index is the place of an item that came or went.
	index int
}

// setters returns the owners of the value that the move set, if it set one.
func (m move) setters() claims {
	if m.after != nil && (m.before == nil || m.after.claims.all(claim.whole)) {
		return m.after.claims
	}
	return nil
}

func moved(before, after *field, s *Schema) bool { return len(movesBetween(before, after, nil, s)) > 0 }

func movesBetween(before, after *field, path Path, s *Schema) []move {
	var differs bool
	switch {
	case before == nil || after == nil:
		// Nothing records who removed a field, and a snapshot would remove it too.
		differs = before.is(chosen) || after.is(chosen) || before.takenOver()
	case after.opaque() || s.same(before.value, after.value):
	case before.fields != nil && after.fields != nil:
		var moves []move
		for _, key := range keysOf(before.fields, after.fields) {
			moves = append(moves, movesBetween(before.fields[key], after.fields[key], path.Below(Step{Key: key}), s.property(key).schema)...)
		}
		return moves
	case before.items != nil && after.items != nil:
		return listMoves(before, after, path, s)
	case after.is(supplied):
		differs = before.is(chosen)
	default:
		differs = !after.is(ignored)
	}
	if !differs {
		return nil
	}
	return []move{{path: path, before: before, after: after, schema: s}}
}

func listMoves(before, after *field, path Path, s *Schema) (moves []move) {
	was, wasKeyed := before.keyed(s)
	is, isKeyed := after.keyed(s)
	if !wasKeyed || !isKeyed {
		unchosen := func(f *field) bool { return !f.is(chosen) }
		old, now := slices.DeleteFunc(slices.Clone(before.items), unchosen), slices.DeleteFunc(slices.Clone(after.items), unchosen)
		if slices.EqualFunc(old, now, func(a, b *field) bool { return !moved(a, b, s.item()) }) {
			return nil
		}
		return []move{{path: path, before: before, after: after, schema: s}}
	}
	// Items go from the last to the first and come from the first to the last, so
	// that each index is right when the deltas are made in order, or undone in reverse.
	ids := slices.DeleteFunc(slices.Clone(was.ids), func(id string) bool { return is.byID[id] != nil })
	slices.Reverse(ids)
	for _, id := range append(ids, is.ids...) {
		list := is
		if is.byID[id] == nil {
			list = was
		}
		within := movesBetween(was.byID[id], is.byID[id], path.Below(s.step(list.byID[id].value)), s.item())
		if len(within) > 0 && (was.byID[id] == nil || is.byID[id] == nil) {
			within[0].index = slices.Index(list.ids, id)
		}
		moves = append(moves, within...)
	}
	if reordered(was.order(), is.order()) {
		moves = append(moves, move{path: path, before: before, after: after, schema: s, reorders: true})
	}
	return moves
}

// managerOf names the writer of some moves. One who sets a field owns it. One
// who only removes or reorders shows, if at all, by the time of their entry.
func managerOf(moves []move, before, after *reading) string {
	var set []claims
	for _, m := range moves {
		if owners := m.setters(); len(owners) > 0 {
			set = append(set, owners)
		}
	}
	ownsAll := func(w *writer) bool {
		return !slices.ContainsFunc(set, func(cs claims) bool {
			return !slices.ContainsFunc(cs, func(c claim) bool { return c.writer == w })
		})
	}
	if manager := soleManager(after.writers, ownsAll); manager != "" && len(set) > 0 {
		return manager
	}
	return soleManager(after.writers, func(w *writer) bool {
		return ownsAll(w) && !slices.ContainsFunc(before.writers, w.sameEntry)
	})
}

// soleManager returns the one name that the mirrored writers who pass have, or "".
func soleManager(writers []*writer, test func(*writer) bool) string {
	manager := ""
	for _, w := range writers {
		if w.ignored || !test(w) {
			continue
		}
		if manager != "" && manager != w.manager {
			return ""
		}
		manager = w.manager
	}
	return manager
}
