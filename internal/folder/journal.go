package folder

import (
	"slices"

	"backflow.dev/backflow/internal/object"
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

// journal follows each document from its first change in a plan to its last.
type journal struct {
	order   []object.ID
	entries map[object.ID]*journalEntry
}

type journalEntry struct {
	t *object.Type
	// first is nil for a document that is new in this plan, whose content is
	// then not kept: a snapshot may bring very many.
	first, last object.Fields
	exists      bool
	replaced    []object.Change
	// concealed are the changes to a Secret's values.
	concealed []object.Change
}

func (j *journal) entry(id object.ID, before object.Fields) *journalEntry {
	if j.entries[id] == nil {
		if j.entries == nil {
			j.entries = map[object.ID]*journalEntry{}
		}
		j.order, j.entries[id] = append(j.order, id), &journalEntry{first: before}
	}
	return j.entries[id]
}

func (e *journalEntry) set(t *object.Type, fields object.Fields) {
	e.t, e.exists = t, true
	if e.first != nil {
		e.last = fields
	}
}

func (j *journal) created(live *object.Object, rules *object.Rules) {
	e := j.entry(live.ID, nil)
	if e.exists = true; e.first != nil {
		e.set(live.Type, rules.Document(live))
	}
}

// updated returns the changes that overrode somebody's commit.
func (j *journal) updated(live *object.Object, before object.Fields, merged object.Merged) []object.Change {
	e := j.entry(live.ID, before)
	e.set(live.Type, merged.Fields)
	known := len(e.replaced)
	for _, c := range merged.Changes {
		if c.Foreign {
			e.replaced = append(e.replaced, c)
		}
	}
	return e.replaced[known:]
}

// encrypted notes the changes to a Secret's values, and returns those that overrode somebody's commit.
func (j *journal) encrypted(c *change) (replaced []object.Change) {
	if c.secret == nil {
		return nil
	}
	e := j.entry(c.id, c.found.built)
	for _, field := range c.secret.changes {
		e.concealed = append(slices.DeleteFunc(e.concealed, func(earlier object.Change) bool { return overlap(earlier.Path, field.Path) }), field)
		if field.Foreign {
			replaced = append(replaced, field)
		}
	}
	e.replaced = append(e.replaced, replaced...)
	return replaced
}

func (j *journal) removed(id object.ID, before object.Fields) {
	j.entry(id, before).exists = false
}

func (j *journal) summary() []ObjectChange {
	var changes []ObjectChange
	for _, id := range j.order {
		switch e := j.entries[id]; {
		case e.first == nil && e.exists:
			changes = append(changes, ObjectChange{ID: id, Op: object.Add})
		case e.first == nil:
		case !e.exists:
			changes = append(changes, ObjectChange{ID: id, Op: object.Remove})
		case id.IsSecret(): // it is encrypted anew, even if no field differs
			fields := slices.Concat(e.concealed, object.Diff(e.t, withData(e.first, nil), withData(e.last, nil)))
			changes = append(changes, ObjectChange{ID: id, Op: object.Set, Fields: fields, Replaced: e.replaced})
		default:
			if fields := object.Diff(e.t, e.first, e.last); len(fields) > 0 {
				changes = append(changes, ObjectChange{ID: id, Op: object.Set, Fields: fields, Replaced: e.replaced})
			}
		}
	}
	return changes
}
