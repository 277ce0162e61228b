package mirror

import (
	"maps"
	"slices"
	"time"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// These bound the window of an applier that does not move: its objects, and the edits of each.
const (
	maxClaims  = 4096
	maxIntents = 64
)

// applyWindow has the edits that the applier's commit does not contain: held,
// unpushed and pushed ones. An apply may undo any of them.
type applyWindow struct {
	claims map[object.ID]*claim
	// overwritten are the claims that the cluster does not meet.
	overwritten map[object.ID]*claim
	// changed claims wait for a review. All get one when the applier has moved on from reviewedAt.
	changed    []*claim
	reviewedAt point
	stale      bool
	// unlisted objects were seen to leave the folder or the inventory, and not yet the cluster.
	unlisted map[object.ID]bool
	// convicted objects were last seen in a deletion that was taken for a prune. If
	// it was a person's, the prune is still to come from a stream that lags.
	convicted map[object.ID]bool
	// retired objects were known at that time to be both deleted and out of the inventory.
	retired map[object.ID]time.Time
}

func newApplyWindow() applyWindow {
	return applyWindow{
		claims: map[object.ID]*claim{}, overwritten: map[object.ID]*claim{},
		unlisted: map[object.ID]bool{}, convicted: map[object.ID]bool{}, retired: map[object.ID]time.Time{},
	}
}

// claim is what people want of one object.
type claim struct {
	id         object.ID
	collection *collection
	intents    []*intent // oldest first
	present    bool
	// version is that of its last change, whoever made it.
	version string
	// suspects counts its deletions that may yet prove to be the applier's.
	suspects int

	// overwrittenAt is when it was last overwritten. repaired is set once a
	// repair asked after that has succeeded; its writes have until patientUntil to show.
	overwrittenAt uint64
	repaired      bool
	patientUntil  time.Time
	repairs       int
}

// intent is one edit in the window. Its methods take a nil one.
type intent struct {
	claim *claim
	seq   uint64
	// time is the API server's.
	time             time.Time
	values           []wanted
	creates, deletes bool
	// exposed is set for a new object that an older commit would prune. early is set if the
	// applier wrote it before it was in Git: an older commit has it, so a later one may prune it.
	exposed, early bool

	// landed is set once Git has the edit, and placed once at says since when.
	landed, placed bool
	at             point
	// contested is set if an apply may rightly leave it undone, as after a foreign commit.
	contested bool
}

type wanted struct {
	object.Value
	// lost is set while the applier has it undone, and restored once that has put it back.
	lost, restored bool
}

func (w *applyWindow) claim(c *collection, id object.ID) *claim {
	if w.claims[id] == nil {
		w.claims[id] = &claim{id: id, present: true}
	}
	w.claims[id].collection = c
	return w.claims[id]
}

func (c *claim) touch() {
	if t := c.collection.target; t.window.claims[c.id] == c {
		t.window.changed = append(t.window.changed, c)
	}
}

func (c *claim) deleted() bool {
	return c != nil && len(c.intents) > 0 && c.intents[len(c.intents)-1].deletes
}

// creation returns the intent that created the object, or nil.
func (c *claim) creation() *intent {
	if c != nil && len(c.intents) > 0 && c.intents[0].creates {
		return c.intents[0]
	}
	return nil
}

func (i *intent) undone() bool {
	switch c := i.claim; {
	case c.suspects > 0:
		return false
	case i.deletes:
		return c.present
	default:
		return !c.present || slices.ContainsFunc(i.values, func(w wanted) bool { return w.lost })
	}
}

func (c *claim) undone() bool { return slices.ContainsFunc(c.intents, (*intent).undone) }

// disputes reports whether the object's live state may not be what people made of it.
// A creation does not say which fields it left out, so any apply may have added one.
func (t *target) disputes(id object.ID, live *object.Object) bool {
	c := t.window.claims[id]
	if c == nil || live != nil && !t.applier.id.Wrote(live) {
		return false
	}
	made := c.creation()
	return c.suspects > 0 || c.undone() || live != nil && (c.deleted() || made != nil && !made.landed)
}

// prunable returns the objects that an apply may take away, even if a person makes them anew.
func (w *applyWindow) prunable() map[object.ID]bool {
	ids := map[object.ID]bool{}
	maps.Copy(ids, w.unlisted)
	for id, c := range w.claims {
		if made := c.creation(); c.deleted() || made != nil && (made.exposed || made.early) {
			ids[id] = true
		}
	}
	return ids
}

// enter records a person's edit, which replaces what earlier ones wanted of the same fields.
func (c *claim) enter(e *entry) *intent {
	edit := e.edit
	i := &intent{claim: c, seq: e.seq, time: edit.Trace.Time, creates: edit.Before == nil, deletes: e.deletion()}
	fields := map[string]bool{}
	for _, v := range edit.Trace.Values {
		i.values, fields[v.Path.String()] = append(i.values, wanted{Value: v}), true
	}
	if i.creates || i.deletes {
		c.intents = nil
	} else if len(c.intents) > 0 {
		holds := edit.After.Holds()
		c.intents = slices.DeleteFunc(c.intents, func(old *intent) bool {
			old.values = slices.DeleteFunc(old.values, func(w wanted) bool { return fields[w.Path.String()] || !w.lost && !holds(w.Value) })
			return len(old.values) == 0 && !old.creates
		})
	}
	c.version = edit.ResourceVersion
	c.intents, c.present, c.repairs = append(c.intents, i), !i.deletes, 0
	c.touch()
	return i
}

// confront compares a write of the applier with what people want, and reports whether it undid any of that.
func (c *claim) confront(edit object.Edit) (undid bool) {
	held, holds := edit.Before.Holds(), edit.After.Holds()
	if made := c.creation(); made != nil && !made.landed {
		made.early = true
	}
	for _, i := range c.intents {
		for n := range i.values {
			switch w := &i.values[n]; {
			case holds(w.Value):
				w.lost, w.restored = false, w.restored || w.lost
			case edit.Before == nil || held(w.Value):
				w.lost, undid = true, true
			}
		}
	}
	c.present = true
	c.touch()
	return undid || c.deleted()
}

// land is for an edit that is no longer retained.
func (i *intent) land() {
	if i != nil {
		i.landed, i.claim.repaired = true, false
		i.claim.touch()
	}
}

// forfeit is for an edit that will never reach Git, so that no apply can put it back.
func (i *intent) forfeit() {
	if i != nil {
		i.claim.intents = slices.DeleteFunc(i.claim.intents, func(other *intent) bool { return other == i })
	}
}

// contest is for an edit that an apply may rightly leave undone.
func (i *intent) contest() {
	if i != nil {
		i.contested = true
	}
}

// contest is for a foreign commit in the folder, which has the last word on what was pushed before it.
func (w *applyWindow) contest(removed []object.ID) {
	for _, c := range w.claims {
		for _, i := range c.intents {
			i.contested = i.contested || i.landed
		}
	}
	for _, id := range removed {
		if c := w.claims[id]; c != nil {
			c.intents = slices.DeleteFunc(c.intents, func(i *intent) bool { return i.landed && !i.deletes })
		}
	}
	w.stale = true
}

// contestOverwritten is for a snapshot or a sweep that changed the folder. It may
// have taken for a person's what the window holds against the applier.
func (c *collection) contestOverwritten() {
	for _, claim := range c.target.window.claims {
		if claim.collection != c || claim.suspects == 0 && !claim.undone() {
			continue
		}
		for _, i := range claim.intents {
			i.contested = i.contested || i.landed
		}
		claim.touch()
	}
}

// forgetLanded is for a branch that may have lost them. The snapshots that follow take their place.
func (w *applyWindow) forgetLanded() {
	for _, c := range w.claims {
		c.intents = slices.DeleteFunc(c.intents, func(i *intent) bool { return i.landed })
	}
	w.stale = true
}

// reviewWindow lets go of the edits that are applied and live.
func (m *Machine) reviewWindow(t *target) {
	w := &t.window
	if t.applier == nil {
		return
	}
	review := w.changed
	if w.stale || w.reviewedAt != t.applier.applied.at {
		review = nil
		for _, c := range w.claims {
			review = append(review, c)
		}
	}
	w.changed, w.reviewedAt, w.stale = nil, t.applier.applied.at, false
	for _, c := range review {
		c.review(t.applier)
		if len(w.claims) > maxClaims || len(c.intents) > maxIntents {
			c.shed(t.applier)
		}
		if delete(w.overwritten, c.id); c.undone() {
			w.overwritten[c.id] = c
		} else if len(c.intents) == 0 && c.suspects == 0 {
			delete(w.claims, c.id)
		}
	}
}

func (c *claim) review(a *applier) {
	// A stream that is catching up has yet to tell what older applies did.
	behind := c.collection.awaiting && c.collection.err == nil
	c.intents = slices.DeleteFunc(c.intents, func(i *intent) bool {
		if i.landed && !i.placed && a.sure {
			i.placed, i.at = true, a.changedAt
		}
		i.at = min(i.at, a.changedAt)
		applied := i.placed && a.applied.onBranch && i.at <= a.applied.at
		return applied && !behind && c.suspects == 0 && (i.contested || !i.undone())
	})
}

// shed lets go of the edits that are in Git and live. As after a snapshot, any
// write of the applier may have undone them, and is followed by a catch-up.
func (c *claim) shed(a *applier) {
	c.intents = slices.DeleteFunc(c.intents, func(i *intent) bool {
		spare := i.placed && c.suspects == 0 && !i.undone()
		if spare {
			a.snapshotAt = max(a.snapshotAt, i.at)
		}
		return spare
	})
}

// measureWindow compares a snapshot with what people want, for the writes that a gap in the stream hid.
func (m *Machine) measureWindow(c *collection, contents Contents) {
	t := c.target
	if len(t.window.claims) == 0 {
		return
	}
	t.window.stale = true
	listed := index(contents)
	for id, claim := range t.window.claims {
		state, exists := listed[id]
		if state != nil && state.ResourceVersion != claim.version {
			c.gapAt = m.counter
		}
		switch {
		case claim.collection.id != c.id:
		case claim.suspects > 0:
			if claim.present = exists; state != nil && state.ResourceVersion != claim.version && !t.applier.id.Wrote(state) {
				// A person has made it anew, which the snapshot will put in Git.
				claim.intents = []*intent{{claim: claim, seq: m.counter + 1, creates: true, exposed: true, landed: true}}
			}
		case state == nil && exists, !exists && !claim.deleted() && claim.present, exists && claim.deleted() && !t.applier.id.Wrote(state):
			claim.intents = nil // it has left the scope, or a person had the last word
		case exists:
			was := claim.undone()
			if claim.measure(t.applier.id, state); !was && claim.undone() {
				claim.overwrittenAt, claim.repaired = m.counter, false
			}
		default:
			claim.present = false
		}
	}
}

func (c *claim) measure(a object.Applier, state *object.Object) {
	holds, has := state.Holds(), func(path object.Path) bool { return !state.Holds()(object.Value{Path: path}) }
	c.present = true
	for _, i := range c.intents {
		var kept []wanted
		for _, w := range i.values {
			undone := !holds(w.Value)
			switch {
			case !undone:
			case has(w.Path):
				w.lost = a.Owns(state, w.Path)
			default:
				w.lost = w.lost || a.Wrote(state) && a.MayHaveWritten(state, i.time)
			}
			if w.lost = w.lost && undone; w.lost || !undone {
				kept = append(kept, w)
			}
		}
		i.values = kept
	}
}
