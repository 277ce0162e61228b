package object

import (
	"bytes"
	"slices"
)

// Author is who made an edit. The zero value means unknown.
type Author struct{ Name, Email string }

// Edit is one change to one object.
type Edit struct {
	ID ID
	// Before is nil for an object that is new, or new in scope. After is nil
	// for a deletion.
	Before, After *Object
	// ResourceVersion is that of the later state that is given.
	ResourceVersion string
	// Manager is the field manager who made the change, or "" where
	// managedFields do not tell.
	Manager string
	Author  Author
}

// Edit returns the edit between two consecutive states of an object; a nil one
// is the object's absence. It reports false when nothing that is mirrored
// changed. An object that stops being mirrored has not been deleted.
func (r *Rules) Edit(before, after *Object) (Edit, bool) {
	switch {
	case after == nil:
		if before == nil || !r.Mirrors(before) {
			return Edit{}, false
		}
		return Edit{ID: before.ID, Before: before, ResourceVersion: before.ResourceVersion}, true
	case before != nil && bytes.Equal(before.content, after.content), !r.Mirrors(after):
		return Edit{}, false
	}
	edit := Edit{ID: after.ID, After: after, ResourceVersion: after.ResourceVersion}
	if before == nil || !r.Mirrors(before) && !r.writtenByIgnored(before) {
		edit.Manager = soleManager(r.writers(after), func(*writer) bool { return true })
		return edit, true
	}
	was, is := r.read(before), r.read(after)
	moves := movesBetween(was.top, is.top, nil, is.at.schema)
	if len(moves) == 0 {
		return Edit{}, false
	}
	if r.Mirrors(before) {
		edit.Before = before
	}
	edit.Manager = managerOf(moves, was, is)
	return edit, true
}

// move is a mirrored field that differs between two states.
type move struct {
	path          Path
	before, after *field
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
			moves = append(moves, movesBetween(before.fields[key], after.fields[key], path.to(Step{Key: key}), s.property(key).schema)...)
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
	return []move{{path, before, after}}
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
		return []move{{path, before, after}}
	}
	for _, id := range keysOf(was.byID, is.byID) {
		item := is.byID[id]
		if item == nil {
			item = was.byID[id]
		}
		moves = append(moves, movesBetween(was.byID[id], is.byID[id], path.to(s.step(item.value)), s.item())...)
	}
	if reordered(was.order(), is.order()) {
		moves = append(moves, move{path, before, after})
	}
	return moves
}

// managerOf names the writer of some moves. One who sets a field owns it. One
// who only removes or reorders shows, if at all, by the time of their entry.
func managerOf(moves []move, before, after *reading) string {
	var set []claims
	for _, m := range moves {
		if m.after != nil && len(m.after.claims) > 0 && (m.before == nil || m.after.claims.all(claim.whole)) {
			set = append(set, m.after.claims)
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
		return ownsAll(w) && !slices.ContainsFunc(before.writers, func(old *writer) bool {
			return old.manager == w.manager && old.applies == w.applies && old.subresource == w.subresource && old.time == w.time
		})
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
