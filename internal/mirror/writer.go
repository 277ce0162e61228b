package mirror

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// A controller's write is no edit, and is recorded all the same, so that no snapshot writes it. That
// of a well-known one is discarded at once. A stranger's waits, since that may be a portal's.

// maxStrangers bounds the field managers that are remembered.
const maxStrangers = 256

func (e *edit) byController() bool { return e.actor == model.Controller || e.actor == model.Stranger }

func (m *Machine) setAsideWrite(ch *change, by model.Actor, write object.Edit) {
	t := ch.collection.target
	ch.collection.lastEdit = 0 // no trailer may span it
	// An applier may run under any account.
	if write.After == nil || write.Trace.Writer == object.ByEither {
		m.markOverwritten(ch, write)
	} else {
		ch.markTakenOver(write.After.Holds())
	}
	op := model.Delete
	if write.After != nil {
		op = opOf(write)
	}
	if e := ch.last(writtenBy(write.Author)); e != nil && e.op == model.Update && op == model.Update {
		m.absorb(e, write)
		return
	}
	if op != model.Update {
		m.forgetWriter(ch, write.Author)
	}
	e := m.add(ch, op, by, write)
	if e.reason = model.ReasonUnknownWriter; by == model.Stranger {
		t.noteStranger(e)
		m.wait(e, e.reason, model.Problem{})
	} else {
		m.discard(e)
		t.checks[e] = true
	}
}

func writtenBy(controller object.Author) func(*edit) bool {
	return func(e *edit) bool { return e.setAside() && e.byController() && e.Author.User == controller.User }
}

func (m *Machine) forgetWriter(ch *change, controller object.Author) {
	for _, e := range ch.edits {
		if writtenBy(controller)(e) {
			m.end(e)
		}
	}
}

// absorb makes a further update a part of the writer's last, so that one who keeps writing costs nothing and changes no ID.
func (m *Machine) absorb(e *edit, write object.Edit) {
	ch, names := e.change, e.fieldNames()
	ch.edits = append(without(ch.edits, e), e)
	e.seq, e.ResourceVersion, e.Manager = m.next(), write.ResourceVersion, cmp.Or(write.Manager, e.Manager)
	// It now comes after the edits that have replaced some of its fields, and an approval must not undo those.
	overruled := func(f field) bool { return f.replacedBy != 0 }
	if ch.collection.snapshot != nil && slices.ContainsFunc(e.fields, overruled) {
		m.requestSnapshot(ch.collection) // that one may have the values, and nothing would spare them
	}
	e.fields = slices.DeleteFunc(e.fields, overruled)
	for _, d := range write.Deltas {
		same := func(f field) bool { return f.state == live && d.Replaces(f.Delta) && f.Replaces(d) }
		if i := slices.IndexFunc(e.fields, same); i >= 0 {
			e.fields[i].To = d.To
		} else {
			e.fields = append(slices.DeleteFunc(e.fields, func(f field) bool { return d.Replaces(f.Delta) }), field{Delta: d})
		}
	}
	if e.After != nil {
		e.After = write.After
	}
	// A snapshot that is under way may have a value in between. After a gap, Git may lack the earlier value too.
	back := func(f field) bool { return f.wentBack() && ch.collection.snapshot == nil && !ch.collection.hasGap() }
	if e.fields = slices.DeleteFunc(e.fields, back); len(e.fields) == 0 {
		m.end(e)
	} else if !slices.Equal(names, e.fieldNames()) && (m.lingers(e) || e.told != "") {
		m.hurryJournal(e.target())
	}
	if ch.collection.snapshot != nil {
		m.reconsider(e)
	}
}

func (f field) wentBack() bool { return len(f.Path) > 0 && bytes.Equal(f.From, f.To) }

// followUnseen updates a controller's edit from a listed state. A value that changed while nobody watched is taken to be
// that controller's next write, unless another field manager has set it. That one is left to the snapshot.
func (m *Machine) followUnseen(e *edit, state *object.Object) {
	missed := func(f field) bool { return f.state == replaced && f.replacedBy == 0 && !f.Order }
	removed := false
	for i, f := range e.fields {
		if managers := state.Managers(f.Path); missed(f) && (len(managers) == 0 || e.Manager == "" || slices.Contains(managers, e.Manager)) {
			e.fields[i].To, e.fields[i].state = state.DeltasAt(nil, []object.Path{f.Path})[0].To, live
			removed = removed || e.fields[i].To == nil
		}
	}
	if slices.ContainsFunc(e.fields, missed) {
		m.forgetFields(e, missed)
	}
	if removed && e.actor == model.Stranger && e.stage == model.StageDiscarded {
		e.told = "" // a removal names no manager, and may be a person's
		m.wait(e, model.ReasonUnknownWriter, model.Problem{})
	}
}

func (t *target) noteStranger(e *edit) {
	if e.Manager != "" && len(t.strangers) < maxStrangers {
		t.strangers[e.Manager] = e.Author
	}
}

// reviewWriters ends the wait of writes whose writer the spec has come to name as an editor, or to ignore. An editor's
// deletion, or write that is no longer live, still needs a decision.
func (m *Machine) reviewWriters(t *target, editors []string) {
	maps.DeleteFunc(t.strangers, func(_ string, writer object.Author) bool { return actor.IsEditor(editors, writer.User) })
	for _, e := range t.edits(func(e *edit) bool { return e.waitsAs(model.ReasonUnknownWriter) }) {
		switch {
		case actor.IsEditor(editors, e.Author.User):
			if e.isLive() && !e.deletes() {
				m.approve(e)
			}
		case t.rules.IgnoresManager(e.Manager):
			m.end(e)
		}
	}
}

// byWriter makes one change of all that each stranger has written.
func byWriter(groups [][]*edit) (merged [][]*edit) {
	places := map[string]int{}
	for _, edits := range groups {
		if edits[0].shownAs() != model.ReasonUnknownWriter {
			merged = append(merged, edits)
			continue
		}
		for _, e := range edits {
			if _, placed := places[e.Author.User]; !placed {
				places[e.Author.User], merged = len(merged), append(merged, nil)
			}
			merged[places[e.Author.User]] = append(merged[places[e.Author.User]], e)
		}
	}
	for _, i := range places {
		// A further write changes an edit's seq, and must not change the order.
		slices.SortStableFunc(merged[i], func(a, b *edit) int { return a.ID.Compare(b.ID) })
	}
	return merged
}
