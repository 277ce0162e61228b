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
	// release keeps the object on the applier's behalf, unless it is zero.
	release object.Applier
	// listedAfter is a commit that had been applied when a list last gave that state, or an earlier one.
	listedAfter model.Revision
	// remadeAt is when the applier last made the object, perhaps from an older commit.
	remadeAt uint64
	// mixedAt is when a write with other changes was last amended, unless the applier has written the object since.
	mixedAt uint64
	repair  repair
}

// edit is one write on its way to Git, or one that a snapshot asks for.
type edit struct {
	// Edit is the write itself. Its deltas are in fields, and dropStates lets go of Before and After.
	object.Edit
	change *change
	op     model.Op
	actor  model.Actor
	fields []field

	stage model.Stage
	// reason and problem say why it last waited. They stay while it is tried again.
	reason  model.Reason
	problem model.Problem
	// told is the reason that was last reported, so that each is reported once.
	told model.Reason
	// theirs is what an approval replaces in Git, as it was last found. round counts
	// how often that has changed, and so outdates an ID without telling anything of a value.
	theirs model.Digest
	round  int

	seq     uint64
	arrived time.Time
	// previous is the cursor from which a replay would find the edit again.
	previous model.Position
	// follows is the seq of the collection's edit before this one, or zero if some may have been missed between them.
	follows uint64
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
	membership
	// milestone follows a pushed edit to the cluster.
	milestone
	handover
	// keptFrom is the commit whose apply was last amended for its sake.
	keptFrom model.Revision
	// hidden is set if it was kept in a comparison, whose result the applier remembers.
	hidden bool
	// contested is set if a commit that no record explains may have changed the document without
	// the edit's author seeing it. Only then can the edit be in conflict with Git. Once the edit is
	// pushed and applied, such a commit has the last word, and the edit is no longer put back.
	contested bool
	// spared is set while a snapshot has left the edit's fields to it, or for a deletion if
	// Git may lack something that its object had. If the edit is then given up, Git lacks those fields, and another snapshot follows.
	spared bool
	// incomplete is set if the object has more in the edit's place than the record knows of.
	// Another snapshot then follows the edit, whatever becomes of it.
	incomplete bool
	// remade is set for a deletion and a creation that are taken together. They make a missing document. Of an
	// existing one they change what differs, as an update. If nothing does, the edit stays a creation.
	remade bool
	// rival is set for a deletion if Helm or another applier kept the object, and so may have taken it along.
	rival bool
	// journaled is set once a journal has had it, and restored if it came from one.
	journaled, restored bool
	// counted is set once it was reported as dropped.
	counted bool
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
	t := e.target()
	if e.setWrite(op, made); t.unexplained.aheadOf(ch.collection) || op == model.Delete && (t.applier == nil || ch.has((*edit).disputed)) {
		e.contest()
	}
	ch.edits = append(ch.edits, e)
	t.journal.recent = append(t.journal.recent, e)
	return e
}

// contest notes that a commit which no record explains may have changed the edit's document.
// For a deletion that is not pushed yet, only somebody else's commit counts.
func (e *edit) contest() {
	e.contested = e.contested || e.op != model.Delete || e.stage == model.StagePushed || e.change.collection.mayLackCommits(e.ID)
}

func (e *edit) setWrite(op model.Op, made object.Edit) {
	e.Edit, e.op, e.fields = made, op, nil
	if op != model.Update {
		e.fields = append(e.fields, field{Delta: object.Existence(!e.deletes())})
	}
	for _, d := range made.Deltas {
		e.fields = append(e.fields, field{Delta: d})
	}
	e.ID, e.Deltas = e.change.id, nil
}

// moveTo changes a stage. It takes the edit out of
// the hold or the queue; putting it into one is the caller's part.
func (m *Machine) moveTo(e *edit, stage model.Stage) {
	t, from := e.target(), e.stage
	switch from {
	case model.StageHeld:
		t.hold = without(t.hold, e)
	case model.StageSettling:
		t.settling = without(t.settling, e)
	case model.StageQueued:
		m.queue.edits = without(m.queue.edits, e)
	}
	e.stage, e.handover = stage, handover{}
	e.change.touch()
	if e.onItsWay() {
		return
	}
	if !e.proposed() {
		e.leaveProposal()
	}
	if (e.incomplete || e.spared) && !e.unpushed() {
		e.incomplete, e.spared = false, false
		e.change.collection.owe()
	}
	t.bytes, e.size = t.bytes-e.size, 0
	// The journal must not go on saying that the edit is on its way.
	switch {
	case from == model.StagePushed || from == stageEnded:
	case m.lingers(e) && e.journaled || e.told != "" || from == model.StageProposed || e.approved() && from != model.StageWaiting:
		m.hurryJournal(t)
	case e.journaled:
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

// creates reports whether the edit says all that its object is to have.
func (e *edit) creates() bool { return e.op == model.Create && !e.remade }

// onItsWay reports whether the edit will be pushed if nothing comes between.
func (e *edit) onItsWay() bool {
	return e.stage == model.StageStored || e.stage == model.StageHeld || e.stage == model.StageSettling || e.stage == model.StageQueued
}

// setAside reports whether the edit stays in its record, and is not going to Git.
func (e *edit) setAside() bool {
	return e.stage == model.StageWaiting || e.stage == model.StageDiscarded
}
func (e *edit) stored() bool   { return e.stage == model.StageStored }
func (e *edit) pushed() bool   { return e.stage == model.StagePushed }
func (e *edit) unpushed() bool { return e.stage != model.StagePushed && e.stage != stageEnded }

// wanted reports whether the cluster should be as the edit left it.
func (e *edit) wanted() bool { return e.stage != stageEnded && !e.setAside() }

// inQuestion reports whether the edit is a deletion that may yet turn out not to be a person's.
func (e *edit) inQuestion() bool { return e.inquiry != nil && e.wanted() }

// standsAsPersons reports whether the edit counts as what a person wants of the cluster.
// One that waits still does, unless it waits because nobody knows whose it is.
func (e *edit) standsAsPersons() bool {
	switch {
	case !e.byPerson() || e.inquiry != nil && e.inquiry.reading:
		return false
	case e.stage == model.StageWaiting:
		return !e.doubted() && !e.wasListed()
	}
	return e.wanted()
}

// wasListed reports whether the edit is a difference that a snapshot found, and no write that was seen.
func (e *edit) wasListed() bool { return e.ResourceVersion == "" && !e.deletes() }

// doubted reports whether the edit has waited because it may be no person's, or not meant for the folder.
func (e *edit) doubted() bool {
	return e.reason == model.ReasonUnknownWriter || e.reason == model.ReasonUnknownActor || e.reason == model.ReasonApplierMismatch
}

// disputed reports whether the edit was set aside, and Git may have a change of its own in that place.
func (e *edit) disputed() bool {
	listed := e.wasListed() && !e.byController()                   // the object may never have had what it replaces
	rejected := e.reason == model.ReasonRejected && e.theirs != "" // it may have been approved over one
	return e.setAside() && !e.deletes() && (e.reason == model.ReasonDrift || e.reason == model.ReasonConflict || listed || rejected)
}

// approved reports whether a person has ended its wait.
func (e *edit) approved() bool { return !e.setAside() && e.reason.NeedsApproval() }

// waitsAs reports whether the edit waits just now, for a given reason.
func (e *edit) waitsAs(reason model.Reason) bool {
	return e.stage == model.StageWaiting && e.reason == reason
}

// deletedSince reports whether a person has deleted the object after the edit, or made it anew.
func (e *edit) deletedSince() bool {
	return slices.ContainsFunc(e.later(), func(later *edit) bool { return later.standsAsPersons() && (later.deletes() || later.creates()) })
}

// leadsTo reports whether the edit's whole state, with the later updates that pass a test, is some other state.
func (e *edit) leadsTo(state *object.Object, test func(*edit) bool) bool {
	deltas := deltasOf(e.later(), test)
	return state != nil && (len(deltas) == 0 && e.After.SameContent(state) || e.After.With(deltas).SameContent(state.With(nil)))
}

// dropStates lets go of an update's two states. It is then written by laying its deltas on the live state.
func (e *edit) dropStates() {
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
	if e := ch.last((*edit).wanted); e != nil && e.deletes() && e.existence() != replaced {
		return e
	}
	return nil
}

// isGone reports whether the object is deleted, or people want it to be.
func (ch *change) isGone() bool {
	return ch.deletion() != nil || ch.has(func(e *edit) bool { return e.stage != stageEnded && e.deletes() && e.isLive() })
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
