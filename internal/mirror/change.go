package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// change is the record of one object: the edits of it that are not applied yet.
// Everything else that the machine says of the object is derived from it.
type change struct {
	id         object.ID
	collection *collection
	edits      []*edit // oldest first
	// live is the last state that was seen, also of an object that has gone since.
	live *object.Object
	// listedAfter is a commit that had been applied when a list last gave that state, or an earlier one.
	listedAfter model.Revision
	repair      repair
}

// edit is one write on its way to Git, or one that a snapshot asks for.
type edit struct {
	// Edit gives up its deltas to fields, and its two states once it is pared.
	object.Edit
	change *change
	op     model.Op
	actor  model.Actor
	fields []field

	stage model.Stage
	// reason and problem are those of its last wait. They stay while it is tried again.
	reason  model.Reason
	problem model.Problem
	// told is the reason that a Waiting effect last gave.
	told model.Reason

	seq     uint64
	arrived time.Time
	// previous is the cursor from which a replay finds it, and follows the seq of the edit that came last before it.
	previous model.Position
	follows  uint64
	// from is the collection that delivered it. Its record may have moved to another since.
	from model.CollectionID
	// size counts against the byte limit. It is zero unless the edit is on its first way
	// to Git: one that has waited, or was dropped, is never dropped for time or room.
	size int64
	// window is shared by the edits of one commit. No commit has edits that differ in save.
	window uint64
	save   *save

	// inquiry is set for a deletion until it is known to be somebody's choice.
	inquiry *inquiry
	// rejectedAt is when the host first refused a push that had it.
	rejectedAt uint64
	// milestone follows a pushed edit to the cluster.
	milestone
	// contested is set if a commit that the record does not explain may have changed
	// its document. Once the edit is pushed, such a commit has the last word.
	contested bool
	// spared is set while a snapshot relies on it to write what it left out, and incomplete
	// if it has less than that. Another snapshot follows if it is incomplete, or is given up.
	spared, incomplete bool
	// restored is set if it came from the journal, and counted once it was reported as dropped.
	restored, counted bool
}

// stageEnded is that of an edit which the next review takes out of its record.
const stageEnded model.Stage = ""

func (t *target) change(c *collection, id object.ID) *change {
	if t.changes[id] == nil {
		t.changes[id] = &change{id: id}
	}
	ch := t.changes[id]
	ch.collection = c
	ch.touch()
	return ch
}

// touch has the record reviewed before the step ends.
func (ch *change) touch() { ch.collection.target.touched[ch] = true }

// add records an edit, which has no stage yet.
func (m *Machine) add(ch *change, op model.Op, actor model.Actor, made object.Edit) *edit {
	e := &edit{change: ch, actor: actor, seq: m.next(), arrived: m.now, previous: ch.collection.seen, from: ch.collection.id}
	e.setWrite(op, made)
	ch.edits = append(ch.edits, e)
	return e
}

func (e *edit) setWrite(op model.Op, made object.Edit) {
	e.Edit, e.op, e.fields = made, op, nil
	if op != model.Update {
		e.fields = append(e.fields, field{Delta: object.Existence(!e.deletes())})
	}
	for _, d := range made.Deltas {
		e.fields = append(e.fields, field{Delta: d})
	}
	if e.ID, e.Deltas = e.change.id, nil; e.deletes() {
		e.Before = nil
	}
}

// moveTo is the only way in which a stage changes. It takes the edit out of
// the hold or the queue; putting it into one is the caller's part.
func (m *Machine) moveTo(e *edit, stage model.Stage) {
	t, from := e.target(), e.stage
	switch from {
	case model.StageHeld:
		t.hold = without(t.hold, e)
	case model.StageQueued:
		m.queue.edits = without(m.queue.edits, e)
	}
	e.stage = stage
	e.change.touch()
	if e.onItsWay() {
		return
	}
	if (e.incomplete || e.spared) && !e.unpushed() {
		e.incomplete, e.spared = false, false
		e.change.collection.owe()
	}
	t.bytes, e.size = t.bytes-e.size, 0
	switch {
	case from == model.StagePushed || from == stageEnded:
	case m.ripe(e) || e.told != "" || e.approved() && from != model.StageWaiting:
		m.hurryJournal(t)
	case !e.arrived.After(t.journal.savedAt):
		m.touchJournal(t) // it was stored along with others
	}
}

func (m *Machine) end(e *edit) {
	m.moveTo(e, stageEnded)
	e.Before, e.After = nil, nil
}

func without(edits []*edit, e *edit) []*edit {
	switch i := slices.Index(edits, e); {
	case i < 0:
		return edits
	case i == 0:
		edits[0] = nil
		return edits[1:]
	default:
		return slices.Delete(edits, i, i+1)
	}
}

func (e *edit) target() *target { return e.change.collection.target }
func (e *edit) deletes() bool   { return e.op == model.Delete || e.op == model.Sweep }

// onItsWay reports whether the edit will be pushed if nothing comes between.
func (e *edit) onItsWay() bool {
	return e.stage == model.StageStored || e.stage == model.StageHeld || e.stage == model.StageQueued
}

func (e *edit) setAside() bool {
	return e.stage == model.StageWaiting || e.stage == model.StageDiscarded
}
func (e *edit) stored() bool   { return e.stage == model.StageStored }
func (e *edit) unpushed() bool { return e.stage != model.StagePushed && e.stage != stageEnded }

// wanted reports whether the cluster should be as the edit left it.
func (e *edit) wanted() bool { return e.stage != stageEnded && !e.setAside() }

func (e *edit) inQuestion() bool { return e.inquiry != nil && e.wanted() }

// isPersons reports whether the edit stands as a person's word on the cluster.
func (e *edit) isPersons() bool {
	return e.stage != stageEnded && e.byPerson() && (e.inquiry == nil || !e.inquiry.reading) &&
		(!e.setAside() || e.stage == model.StageWaiting && !e.doubted() && e.reason != model.ReasonDrift)
}

func (e *edit) doubted() bool {
	return e.reason == model.ReasonUnknownActor || e.reason == model.ReasonApplierMismatch
}

// approved reports whether a person has ended its wait.
func (e *edit) approved() bool {
	return !e.setAside() && e.reason != "" && e.reason != model.ReasonRefused && e.reason != model.ReasonRejected
}

// outlived reports whether a person has deleted the object since, or made it anew.
func (e *edit) outlived() bool {
	return slices.ContainsFunc(e.later(), func(later *edit) bool {
		return later.isPersons() && later.op != model.Update
	})
}

// leadsTo reports whether the edit's whole state, with the later updates that pass a test, is some other state.
func (e *edit) leadsTo(state *object.Object, test func(*edit) bool) bool {
	deltas := deltasOf(e.later(), test)
	return state != nil && (len(deltas) == 0 && e.After.SameContent(state) || e.After.With(deltas).SameContent(state.With(nil)))
}

// pare lets go of an update's two states. It is then written by laying its deltas on the live state.
func (e *edit) pare() {
	if e.op == model.Update {
		e.Before, e.After = nil, nil
	}
}

// earlier and later return the record's edits on either side of this one.
func (e *edit) earlier() []*edit { return e.change.edits[:e.position()] }
func (e *edit) later() []*edit   { return e.change.edits[min(e.position()+1, len(e.change.edits)):] }

func (e *edit) position() int {
	i, _ := slices.BinarySearchFunc(e.change.edits, e, bySeq)
	return i
}

func bySeq(a, b *edit) int { return cmp.Compare(a.seq, b.seq) }

func (ch *change) has(test func(*edit) bool) bool { return slices.ContainsFunc(ch.edits, test) }

// first returns the oldest edit that passes a test, or nil.
func (ch *change) first(test func(*edit) bool) *edit {
	if i := slices.IndexFunc(ch.edits, test); i >= 0 {
		return ch.edits[i]
	}
	return nil
}

// last returns the newest edit that passes a test, or nil.
func (ch *change) last(test func(*edit) bool) *edit {
	for _, e := range slices.Backward(ch.edits) {
		if test(e) {
			return e
		}
	}
	return nil
}

// deletion returns the edit by which people want the object gone, or nil.
func (ch *change) deletion() *edit {
	if e := ch.last((*edit).wanted); e != nil && e.deletes() {
		return e
	}
	return nil
}

// undone is false during an inquiry, since a repair could bring back what a person has deleted.
func (ch *change) undone() bool {
	return ch.has((*edit).undone) && !ch.has((*edit).inQuestion)
}

// edits returns those of the target that pass a test, oldest first.
func (t *target) edits(test func(*edit) bool) (edits []*edit) {
	for _, ch := range t.changes {
		for _, e := range ch.edits {
			if test(e) {
				edits = append(edits, e)
			}
		}
	}
	slices.SortFunc(edits, bySeq)
	return edits
}

func sortedIDs[V any](set map[object.ID]V) []object.ID {
	if len(set) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(set), object.ID.Compare)
}

// notAfter is false for versions that cannot be compared.
func notAfter(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order <= 0
}

func older(a, b string) bool { return a != b && notAfter(a, b) }
