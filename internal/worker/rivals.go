package worker

import (
	"maps"
	"slices"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// rivals are the live objects of a target that Helm or another applier than its own keeps.
type rivals struct {
	// live has their stamps, which are zero for what only Helm keeps.
	live map[model.CollectionID]map[object.ID]object.Applier
	// holdings are as of the last fetch or push.
	holdings
}

func (t *target) listRivals(in model.Listed) {
	t.rivals.live[in.Collection] = map[object.ID]object.Applier{}
	for _, o := range in.Contents.Objects {
		t.noteRival(in.Collection, o.ID, o)
	}
}

// noteRival takes nil for an object that has left the collection.
func (t *target) noteRival(c model.CollectionID, id object.ID, o *object.Object) {
	if live := t.rivals.live[c]; live != nil && o != nil && t.Folder.Applier.Rivals(o) {
		live[id] = t.rivalStamp(o)
	} else {
		delete(live, id)
	}
}

// unmirrored counts those of a collection that have no document.
func (r rivals) unmirrored(c model.CollectionID) (n int) {
	for id := range r.live[c] {
		if !r.documented[id] {
			n++
		}
	}
	return n
}

// stamps returns the appliers that have stamped the objects, and for each whether one of its objects has a document.
func (r rivals) stamps() map[object.Applier]bool {
	stamps := map[object.Applier]bool{}
	for _, live := range r.live {
		for id, stamp := range live {
			stamps[stamp] = stamps[stamp] || r.documented[id]
		}
	}
	delete(stamps, object.Applier{})
	return stamps
}

// ids includes documented ones that are gone, since a release that is installed again brings them back.
func (r rivals) ids() []object.ID {
	ids := slices.Collect(maps.Keys(r.documented))
	for _, live := range r.live {
		ids = slices.AppendSeq(ids, maps.Keys(live))
	}
	return ids
}

// holdings are what a folder has of its target's rivals.
type holdings struct {
	// documented are the objects that it has. The others are not mirrored.
	documented map[object.ID]bool
	// faults are those of its charts.
	faults []model.Problem
	// contents is nil unless the target is rendered, and the folder was built as its applier does.
	contents *folder.Contents
	// pathConflict is set while the target shares a file with an older one.
	pathConflict bool
}

func (w *writer) holdings(j *job) map[model.TargetID]holdings {
	found := map[model.TargetID]holdings{}
	for target, f := range w.folders {
		h := holdings{documented: map[object.ID]bool{}, faults: f.Faults(), pathConflict: w.pathConflict[target]}
		// A target that is yet to be set may have one of its releases.
		if j.targets[target].Rendered != nil && j.contexts[target] != nil && j.complete {
			h.contents = f.Contents()
		}
		for _, id := range j.rivals[target] {
			if f.HoldsLive(id) {
				h.documented[id] = true
			}
		}
		found[target] = h
	}
	return found
}

// noteHoldings runs off the loop.
func (w *worker) noteHoldings(found map[model.TargetID]holdings) {
	_ = w.do(func() { // a worker that has stopped has no status
		for id, h := range found {
			if t := w.targets[id]; t != nil {
				t.rivals.holdings = h
				w.peers.update(t.Name, func(p *peer) { p.documented, p.pathConflict = h.documented, h.pathConflict })
			}
		}
	})
}
