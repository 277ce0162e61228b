package folder

import (
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/secret"
)

// ObjectChange is what a plan does to one object's document, on balance.
type ObjectChange struct {
	ID object.ID
	// Op is Add for a new document, Set for an edited one, and Remove.
	Op object.Op
	// Fields are the changes within an edited document.
	Fields []object.Change
	// Replaced are the changes that overrode somebody's commit.
	Replaced []object.Change
}

// summary follows each document from its first change in a plan to its last.
type summary struct {
	order   []object.ID
	entries map[object.ID]*summaryEntry
}

type summaryEntry struct {
	t *object.Type
	// first is nil for a document that is new in this plan, whose content is
	// then not kept: a snapshot may bring very many.
	first, last object.Fields
	exists      bool
	replaced    []object.Change
	// concealed are the changes to a Secret's values.
	concealed []object.Change
}

// reserve gives a change its place in the order before it is written, since the sources write in a different order.
func (s *summary) reserve(c Change) {
	if c.Pending() && s.entries[c.ID] == nil {
		s.order = append(s.order, c.ID)
	}
}

// note takes a change that was written, and returns the fields that overrode somebody's commit.
func (s *summary) note(r readied, rules *object.Rules) (replaced []object.Change) {
	e := s.entries[r.ID]
	if e == nil {
		if e = (&summaryEntry{}); r.Found != nil {
			e.first = r.Found.Built
		}
		if s.entries == nil {
			s.entries = map[object.ID]*summaryEntry{}
		}
		s.entries[r.ID] = e
	}
	if e.exists = r.Live != nil; !e.exists {
		return nil
	}
	switch e.t = r.Live.Type; {
	case e.first == nil:
	case r.Found == nil:
		e.last = rules.Document(r.Live)
	default:
		e.last = r.want.Fields
	}
	fields := r.want.Changes
	if r.values != nil {
		for _, field := range r.values.Changes {
			e.concealed = append(slices.DeleteFunc(e.concealed, func(earlier object.Change) bool { return earlier.Path.Overlaps(field.Path) }), field)
		}
		fields = slices.Concat(r.values.Changes, fields)
	}
	for _, field := range fields {
		if field.Foreign {
			replaced = append(replaced, field)
		}
	}
	e.replaced = append(e.replaced, replaced...)
	return replaced
}

// Wrote reports whether the plan so far has changed an object's document.
func (f *Folder) Wrote(id object.ID) bool { return f.summary.entries[id] != nil }

// changes returns what the plan does to each document. It empties the summary, and so may be called only once.
func (s *summary) changes() []ObjectChange {
	changes := slices.Grow([]ObjectChange(nil), len(s.order))
	for _, id := range s.order {
		e := s.entries[id]
		delete(s.entries, id) // the order may have it again
		switch {
		case e == nil:
		case e.first == nil && e.exists:
			changes = append(changes, ObjectChange{ID: id, Op: object.Add})
		case e.first == nil:
		case !e.exists:
			changes = append(changes, ObjectChange{ID: id, Op: object.Remove})
		case id.IsSecret(): // it is encrypted anew, even if no field differs
			fields := slices.Concat(e.concealed, object.Diff(e.t, secret.WithData(e.first, nil), secret.WithData(e.last, nil)))
			changes = append(changes, ObjectChange{ID: id, Op: object.Set, Fields: fields, Replaced: e.replaced})
		default:
			if fields := object.Diff(e.t, e.first, e.last); len(fields) > 0 {
				changes = append(changes, ObjectChange{ID: id, Op: object.Set, Fields: fields, Replaced: e.replaced})
			}
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return changes
}
