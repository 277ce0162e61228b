package sim

import (
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// state is an object at one version.
type state struct {
	body
	// hidden objects are outside their collection's selector.
	hidden  bool
	version int
	// by has the version that last changed each part.
	by [numParts]int
	ownership
}

func (s state) mirrored() bool { return s.exists && !s.hidden }

// event is one write to the cluster.
type event struct {
	thing         thing
	before, after state
	author        object.Author
	// run is the applier's that made it, or nil for a person's.
	run *applyRun
	// base is the commit that the cluster had when it was made: the applied one, or without an applier the tip.
	base int
	// object is the state after it, once that has been decoded.
	object *object.Object
	history
}

func (e *event) version() int { return e.after.version }

func (e *event) String() string { return fmt.Sprintf("%v@%d", e.thing, e.version()) }

// previous returns the object's write before this one, or nil.
func (e *event) previous(c *cluster) *event { return c.events[e.before.version] }

// changes reports whether the write changed a part. A deletion changes only the object's existence.
func (e *event) changes(p part) bool {
	return e.before.at(p) != e.after.at(p) && (e.after.exists || p == existence)
}

// cluster is an API server. An event's index is its resourceVersion.
type cluster struct {
	// listedBy has, for each value of a field that a snapshot has proposed, the version of the write that gave it.
	listedBy [numObjects][existence][password + 1]int
	live     [numObjects]state
	events   []*event
	// eventsOf has each object's own events, oldest first.
	eventsOf [numObjects][]*event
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
	for p := range numParts {
		if c.live[o].at(p) != after.at(p) {
			after.by[p] = after.version
		}
	}
	e := &event{thing: o, before: c.live[o], after: after, author: author, run: run, base: w.remote.tip}
	c.events, c.eventsOf[o], c.live[o] = append(c.events, e), append(c.eventsOf[o], e), after
	if w.trace != nil {
		w.note("cluster: %v is %v, by an applier: %t", o, after, run != nil)
	}
	if a := w.applierOf(o.tenant()); a != nil {
		e.base, a.due = a.current, a.due || !a.flux()
		if a.run != nil && a.run.planned && !slices.Contains(a.run.writes, o) {
			e.base = a.run.commit // the run under way is past this object
		}
	}
	w.referee.wrote(e)
	if w.chance(85) {
		w.follow(o.slot())
	}
}

// at returns an object as it was at a version.
func (c *cluster) at(o thing, version int) state {
	for _, e := range slices.Backward(c.eventsOf[o]) {
		if e.version() <= version {
			return e.after
		}
	}
	return state{}
}

// lastDeletion returns the version of an object's last deletion up to a version, or zero.
func (c *cluster) lastDeletion(o thing, version int) int {
	for _, e := range slices.Backward(c.eventsOf[o]) {
		if e.version() <= version && !e.after.exists {
			return e.version()
		}
	}
	return 0
}

// eventOf returns the write that an edit stands for, or nil if there is none.
// What only a list showed has no version.
func (w *world) eventOf(id object.ID, version string, deletion bool) *event {
	v := number(version)
	if version == "" && deletion {
		v = w.referee.things[thingOf(id)].vanishedAt
	}
	if e := w.cluster.events[v]; e != nil && e.thing == thingOf(id) {
		return e
	}
	return nil
}

func (w *world) contents(s slot, version int) model.Contents {
	var contents model.Contents
	for _, o := range s.things() {
		if live := w.cluster.at(o, version); live.mirrored() {
			contents.Objects = append(contents.Objects, w.objectAt(live.version))
		} else if live.exists {
			contents.Unmirrored = append(contents.Unmirrored, o.id())
		}
	}
	return contents
}

// vanished returns the objects that were mirrored at a version and are now gone.
func (c *cluster) vanished(s slot, version int) []object.ID {
	var ids []object.ID
	for _, o := range s.things() {
		if c.at(o, version).mirrored() && !c.live[o].exists {
			ids = append(ids, o.id())
		}
	}
	return ids
}

func (w *world) compact() {
	w.cluster.compacted = w.cluster.version()
	w.note("cluster: history is compacted")
}

// read is a request to the API server that is under way.
type read struct {
	request model.Effect
	answer  model.Input
}

// advanceRead carries out one of the reads, or delivers its answer.
func (w *world) advanceRead() bool {
	if len(w.reads) == 0 {
		return false
	}
	i := w.rand.IntN(len(w.reads))
	if answer := w.reads[i].answer; answer != nil {
		w.reads = slices.Delete(w.reads, i, i+1)
		w.step(answer)
		return true
	}
	switch request := w.reads[i].request.(type) {
	case model.Confirm:
		w.reads[i].answer = w.confirm(request)
	case model.ReadVersion:
		w.reads[i].answer = w.readVersion(request)
	}
	return true
}

func (w *world) confirm(request model.Confirm) model.Confirmed {
	answer := model.Confirmed{Source: request.Source, Generation: request.Generation}
	for _, id := range request.Objects {
		switch live := w.cluster.live[thingOf(id)]; {
		case w.chance(w.readFaults):
			answer.Err = errInjected
		case live.exists:
			answer.Present = append(answer.Present, id)
		default:
			answer.Gone = append(answer.Gone, id)
			w.foundGone[thingOf(id)] = live.version
		}
	}
	return answer
}

func (w *world) readVersion(request model.ReadVersion) model.VersionRead {
	answer := model.VersionRead{Source: request.Source, Generation: request.Generation}
	if w.chance(w.readFaults) {
		answer.Err = errInjected
	} else {
		answer.Version = position(w.cluster.version()).Version
	}
	return answer
}
