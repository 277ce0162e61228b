package sim

import (
	"strconv"

	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
)

// fields are an object's content. Zero in the first one spells a token.
type fields [2]uint8

// state is an object at one version.
type state struct {
	exists, selected bool
	fields           fields
	version          int
}

func (s state) mirrored() bool { return s.exists && s.selected }

type event struct {
	thing         thing
	before, after state
	author        object.Author
	object        *object.Object // the state after it
}

// cluster is an API server. An event's index is its resourceVersion.
type cluster struct {
	live   [numObjects]state
	events []event
	// compacted is the oldest version that a watch can start from.
	compacted int
}

func (c *cluster) version() int { return len(c.events) - 1 }

func (c *cluster) write(o thing, after state, author object.Author) {
	after.version = len(c.events)
	c.events = append(c.events, event{
		thing: o, before: c.live[o], after: after, author: author,
		object: &object.Object{ID: o.id(), ResourceVersion: strconv.Itoa(after.version)},
	})
	c.live[o] = after
}

func (c *cluster) fieldsOf(o *object.Object) fields {
	return c.events[number(o.ResourceVersion)].after.fields
}

// at returns the objects as they were at a version.
func (c *cluster) at(version int) [numObjects]state {
	states := c.live
	for v := c.version(); v > version; v-- {
		states[c.events[v].thing] = c.events[v].before
	}
	return states
}

// edit reports false for an event that a stream does not pass on.
func (c *cluster) edit(version int) (object.Edit, bool) {
	e := &c.events[version]
	edit := object.Edit{ID: e.thing.id(), ResourceVersion: e.object.ResourceVersion, Author: e.author}
	if e.before.mirrored() {
		edit.Before = c.events[e.before.version].object
	}
	if e.after.exists {
		edit.After = e.object
	}
	return edit, e.after.mirrored() || !e.after.exists && e.before.mirrored()
}

func (c *cluster) contents(s slot, version int) mirror.Contents {
	var contents mirror.Contents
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
	if w.cluster.version() == maxVersion {
		return
	}
	o := w.someThing()
	after := w.cluster.live[o]
	if after.exists {
		mutate(&after)
	} else {
		after = state{exists: true, selected: true, fields: w.someFields()}
	}
	var author object.Author
	if n := w.rand.IntN(w.authors); n > 0 {
		author.Name = [...]string{"alice", "bob"}[n-1]
	}
	w.cluster.write(o, after, author)
	if w.trace != nil {
		w.note("cluster: %v is %+v", o, w.cluster.live[o])
	}
	if w.chance(85) {
		w.follow(o.slot())
	}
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
	request mirror.Confirm
	answer  *mirror.Confirmed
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
	r.answer = &mirror.Confirmed{Source: r.request.Source, Generation: r.request.Generation}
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
