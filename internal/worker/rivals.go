package worker

import (
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// rivals are the live objects of a target that Helm or another applier than its own keeps.
type rivals struct {
	// live has their stamps, which are zero for what only Helm keeps.
	live map[model.CollectionID]map[object.ID]object.Applier
	// documented are those that the folder had after the last fetch or push. The others are not mirrored.
	documented map[object.ID]bool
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

// stamps tells, for each that there is, whether it is on an object that has a document.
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

// documented returns those of a job's rivals that their target's folder has.
func (w *writer) documented(j job) map[model.TargetID]map[object.ID]bool {
	found := map[model.TargetID]map[object.ID]bool{}
	for target, ids := range j.rivals {
		f := w.folders[target]
		if f == nil || len(ids) == 0 {
			continue
		}
		found[target] = map[object.ID]bool{}
		for _, id := range ids {
			if f.Accounts(id) {
				found[target][id] = true
			}
		}
	}
	return found
}

// noteDocumented runs off the loop.
func (w *worker) noteDocumented(found map[model.TargetID]map[object.ID]bool) {
	if len(found) == 0 {
		return
	}
	_ = w.do(func() { // a worker that has stopped has no status
		for id, documented := range found {
			if t := w.targets[id]; t != nil {
				t.rivals.documented = documented
				w.shareDocumented(t.Name, documented)
			}
		}
	})
}
