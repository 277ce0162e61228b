package sim

import (
	"strconv"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// fields are an object's content. Zero in the first one spells a token.
type fields [2]uint8

// state is an object at one version.
type state struct {
	exists, selected bool
	fields           fields
	version          int
	// by has the version that last changed each field.
	by [len(fields{})]int
	ownership
}

func (s state) mirrored() bool { return s.exists && s.selected }

type event struct {
	thing         thing
	before, after state
	author        object.Author
	object        *object.Object // the state after it
	// run is the applier's that made it, or nil.
	run *applyRun
	// overtaken is set if it reached the machine after a reading of a later commit as applied.
	overtaken bool
	delivered bool
}

// cluster is an API server. An event's index is its resourceVersion.
type cluster struct {
	live   [numObjects]state
	events []*event
	// compacted is the oldest version that a watch can start from.
	compacted int
}

func (c *cluster) version() int { return len(c.events) - 1 }

// record makes one write.
func (w *world) record(o thing, after state, author object.Author, run *applyRun) {
	c := &w.cluster
	if after.version = len(c.events); after.version > maxVersion {
		violate("the cluster does not come to rest")
	}
	for f, value := range after.fields {
		if !c.live[o].exists || c.live[o].fields[f] != value {
			after.by[f] = after.version
		}
	}
	e := &event{
		thing: o, before: c.live[o], after: after, author: author, run: run,
		object: &object.Object{ID: o.id(), ResourceVersion: strconv.Itoa(after.version)},
	}
	c.events, c.live[o] = append(c.events, e), after
	if w.trace != nil {
		w.note("cluster: %v is %v, by an applier: %t", o, after, run != nil)
	}
	if a := w.applierOf(o.tenant()); a != nil {
		e.object, a.due = a.decode(o, after), a.due || !a.flux()
		w.referee.written(e)
	}
	if w.chance(85) {
		w.follow(o.slot())
	}
}

func (c *cluster) stateOf(o *object.Object) state   { return c.events[number(o.ResourceVersion)].after }
func (c *cluster) fieldsOf(o *object.Object) fields { return c.stateOf(o).fields }

// lastDeletion returns zero if the object was never deleted.
func (c *cluster) lastDeletion(o thing) int {
	for v := c.version(); v > 1; v-- {
		if e := c.events[v]; e.thing == o && !e.after.exists {
			return v
		}
	}
	return 0
}

// at returns the objects as they were at a version.
func (c *cluster) at(version int) [numObjects]state {
	states := c.live
	for v := c.version(); v > version; v-- {
		states[c.events[v].thing] = c.events[v].before
	}
	return states
}

// edit reports false for an event that a stream does not pass on. A blind
// stream does not know the state that it began from.
func (w *world) edit(version int, blind bool) (object.Edit, bool) {
	c := &w.cluster
	e := c.events[version]
	edit := object.Edit{ID: e.thing.id(), ResourceVersion: e.object.ResourceVersion, Author: e.author}
	if version <= w.startedAt {
		edit.Author = object.Author{} // the webhook of this process did not see the write
	}
	if e.before.mirrored() && (!blind || !e.after.exists) {
		edit.Before = c.events[e.before.version].object
	}
	if e.after.exists {
		edit.After = e.object
	}
	if a := w.applierOf(e.thing.tenant()); a != nil {
		traced, changed := a.rules.Edit(edit.Before, edit.After)
		edit.Trace = traced.Trace
		return edit, changed
	}
	return edit, e.after.mirrored() || !e.after.exists && e.before.mirrored()
}

func (c *cluster) contents(s slot, version int) model.Contents {
	var contents model.Contents
	states := c.at(version)
	for _, o := range s.things() {
		if states[o].mirrored() {
			contents.Objects = append(contents.Objects, c.events[states[o].version].object)
		} else if states[o].exists {
			contents.Unmirrored = append(contents.Unmirrored, o.id())
		}
	}
	return contents
}

// vanished returns the objects that were mirrored at a version and are now gone.
func (c *cluster) vanished(s slot, version int) []object.ID {
	var ids []object.ID
	states := c.at(version)
	for _, o := range s.things() {
		if states[o].mirrored() && !c.live[o].exists {
			ids = append(ids, o.id())
		}
	}
	return ids
}

// change makes one write to a random object. Values are few, so that edits
// often undo each other.
func (w *world) change(mutate func(*state)) {
	if w.cluster.version() >= lastEdit {
		return
	}
	o := w.someThing()
	after := w.cluster.live[o]
	switch {
	case len(w.appliers) > 0:
		after = w.changeApplied(o, mutate)
	case after.exists:
		mutate(&after)
	default:
		after = state{exists: true, selected: true, fields: w.someFields()}
	}
	w.record(o, after, w.someAuthor(), nil)
}

// someAuthor is unknown in a schedule with appliers and no names, and now and then in one without appliers.
func (w *world) someAuthor() object.Author {
	n := w.rand.IntN(w.authors)
	if !w.named && (n == 0 || len(w.appliers) > 0) {
		return object.Author{}
	}
	name := [...]string{"carol", "alice", "bob"}[n]
	return object.Author{Name: name, User: name}
}

func (w *world) editObject() {
	w.change(func(s *state) {
		f := w.rand.IntN(len(s.fields))
		s.fields[f] = (s.fields[f] + 1 + uint8(w.rand.IntN(2))) % 3
	})
}

func (w *world) deleteObject()  { w.change(func(s *state) { s.exists = false }) }
func (w *world) relabelObject() { w.change(func(s *state) { s.selected = !s.selected }) }

func (w *world) compact() {
	w.cluster.compacted = w.cluster.version()
	w.note("cluster: history is compacted")
}

// read is a direct read under way.
type read struct {
	request model.Confirm
	answer  *model.Confirmed
}

// advanceRead carries out one of the reads, or delivers its answer.
func (w *world) advanceRead() bool {
	if len(w.reads) == 0 {
		return false
	}
	i := w.rand.IntN(len(w.reads))
	r := &w.reads[i]
	if answer := r.answer; answer != nil {
		w.reads = append(w.reads[:i], w.reads[i+1:]...)
		w.step(*answer)
		return true
	}
	r.answer = &model.Confirmed{Source: r.request.Source, Generation: r.request.Generation}
	for _, id := range r.request.Objects {
		switch {
		case w.chance(w.readFaults):
			r.answer.Err = errInjected
		case w.cluster.live[thingOf(id)].exists:
			r.answer.Present = append(r.answer.Present, id)
		default:
			r.answer.Gone = append(r.answer.Gone, id)
		}
	}
	return true
}
