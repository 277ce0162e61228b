package mirror

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// maxShown bounds the changes in a status.
const maxShown = 50

// shownAs returns why the edit is not on the branch, or nothing if it is, or was discarded,
// or is a deletion that can only be confirmed if its collection returns.
func (e *edit) shownAs() model.Reason {
	switch {
	case !e.unpushed() || e.stage == model.StageDiscarded || e.stage == model.StageUnconfirmed && e.change.collection.departed():
		return ""
	case e.proposed():
		return model.ReasonInReview
	case e.reason != "" && !e.approved():
		return e.reason // also while it is tried again
	case e.stage == model.StageQueued:
		return model.ReasonUnpushed
	}
	return model.ReasonHeld
}

// sharing returns the edits that are shown together for a reason.
func (ch *change) sharing(reason model.Reason) []*edit {
	return slices.DeleteFunc(slices.Clone(ch.edits), func(e *edit) bool { return e.shownAs() != reason })
}

// groups returns the edits of each pending change: the waiting ones first, and then the oldest.
func (t *target) groups() (groups [][]*edit) {
	for _, ch := range t.changes {
		var seen []model.Reason
		for _, e := range ch.edits {
			if reason := e.shownAs(); reason != "" && !slices.Contains(seen, reason) {
				seen, groups = append(seen, reason), append(groups, ch.sharing(reason))
			}
		}
	}
	slices.SortFunc(groups, func(a, b []*edit) int {
		switch first, second := a[0].shownAs().Waits(), b[0].shownAs().Waits(); {
		case first == second:
			return cmp.Or(a[0].arrived.Compare(b[0].arrived), bySeq(a[0], b[0]))
		case first:
			return -1
		}
		return 1
	})
	return groups
}

func describe(edits []*edit) model.Change {
	first, last := edits[0], edits[len(edits)-1]
	c := model.Change{
		ID: idOf(edits), Object: first.ID, Op: last.op, Author: first.Author, Since: first.arrived, Reason: first.shownAs(), Problem: last.problem,
	}
	if last.proposed() {
		c.Problem, c.URL, c.Lapsed = model.Problem{}, last.proposal.URL, last.lapsed || last.op == model.Restate && last.ID.IsSecret()
	}
	objects := map[object.ID]bool{}
	for _, e := range edits {
		if objects[e.ID] = true; e.byController() {
			c.Manager = cmp.Or(c.Manager, e.Manager)
		}
		if e.Author != c.Author {
			c.Author = object.Author{}
		}
		c.Fields, c.Added = append(c.Fields, e.fieldNames()...), append(c.Added, e.addedNames()...)
	}
	c.Undone = !slices.ContainsFunc(edits, (*edit).isLive)
	for _, e := range edits {
		if e.op != model.Update {
			c.Op, c.Fields, c.Added = e.op, nil, nil
		}
	}
	c.Others = len(objects) - 1
	slices.Sort(c.Fields)
	slices.Sort(c.Added)
	c.Fields, c.Added = slices.Compact(c.Fields), slices.Compact(c.Added)
	return c
}

// fieldNames is empty for a whole object, and for a Secret, whose journal entry does not have them.
func (e *edit) fieldNames() (names []string) {
	if e.op == model.Update && !e.ID.IsSecret() {
		for _, f := range e.fields {
			names = append(names, f.Path[:f.Unit].String())
		}
	}
	return names
}

// addedNames returns those of the field names that came with the edit, and that the object still has.
func (e *edit) addedNames() (names []string) {
	for i, name := range e.fieldNames() {
		f := e.fields[i]
		stays := f.state == live
		if f.adds() && f.state == replaced && e.change.live != nil {
			_, stays = f.Path.Get(e.change.live.Content())
		}
		if f.adds() && stays {
			names = append(names, name)
		}
	}
	return names
}

func (f field) adds() bool { return len(f.Path) > 0 && f.From == nil && f.To != nil }

// idOf uses nothing that a restart changes.
func idOf(edits []*edit) string {
	hash := sha256.New()
	for _, e := range edits {
		version := e.ResourceVersion
		if e.byController() {
			version = "" // one that keeps writing could otherwise never be decided about
		}
		_, _ = fmt.Fprintf(hash, "%q %q %d %q %q %d\n", e.ID, version, e.arrived.Unix(), e.shownAs(), e.fieldNames(), e.round)
	}
	return hex.EncodeToString(hash.Sum(nil)[:5])
}

// Pending returns all of a target's changes that are not on the branch, however young.
func (m *Machine) Pending(id model.TargetID) (changes []model.Change) {
	if t := m.target(id); t != nil {
		for _, edits := range byWriter(t.groups()) {
			changes = append(changes, describe(edits))
		}
	}
	return changes
}

// shown leaves out the changes that will most likely be gone before anyone looks.
func (m *Machine) shown(t *target) [][]*edit {
	return slices.DeleteFunc(byWriter(t.groups()), func(edits []*edit) bool {
		return !slices.ContainsFunc(edits, func(e *edit) bool { return m.lingers(e) || e.told != "" || e.proposed() })
	})
}

func pendingOf(shown [][]*edit) (p model.Pending) {
	hash := sha256.New()
	for _, edits := range shown {
		if p.Counts == nil {
			p.Counts = map[model.Reason]int{}
		}
		c := describe(edits)
		if p.Counts[c.Reason]++; len(p.Changes) < maxShown {
			p.Changes = append(p.Changes, c)
		}
		if c.Reason.Waits() {
			hash.Write([]byte(c.ID))
			p.Digest = hex.EncodeToString(hash.Sum(nil)[:8])
		}
	}
	return p
}
