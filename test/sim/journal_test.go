package sim

import (
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
)

// savedJournal is a journal with what it was saved under.
type savedJournal struct {
	model.Journal
	fingerprint fingerprint
	// step counts the machine's inputs up to the request to save it.
	step int
	// leftOut are the entries for which there was no room.
	leftOut []model.Entry
}

// fingerprint changes with a target's branch and with its collections.
type fingerprint struct{ branch, collections int }

func (w *world) fingerprint(t tenant) fingerprint {
	return fingerprint{w.repoints, w.specs[t].revision}
}

// journalStore lags behind the requests to save.
type journalStore struct{ stored, asked *savedJournal }

func (w *world) saveJournal(e model.SaveJournal) {
	t := tenantOf(e.Target)
	saved := &savedJournal{Journal: cloneJournal(e.Journal), fingerprint: w.fingerprint(t), step: w.steps}
	if w.journals[t].asked = saved; w.crampedJournal {
		w.leaveOut(saved)
	}
}

// leaveOut does what a full journal does: it has no room for some creations and
// updates, nor then for what is pushed, and moves its cursors back to before them.
func (w *world) leaveOut(j *savedJournal) {
	j.Entries = slices.DeleteFunc(j.Entries, func(e model.Entry) bool {
		onItsWay := e.Stage == model.StageStored || e.Stage == model.StageHeld || e.Stage == model.StageQueued
		if !onItsWay || e.Proposal != "" || e.Op != model.Create && e.Op != model.Update || w.chance(70) {
			return false
		}
		if cursor, found := j.Cursors[e.Collection]; found && e.Previous.Version != "" && number(e.Previous.Version) < number(cursor.Version) {
			j.Cursors[e.Collection] = e.Previous
		}
		j.leftOut = append(j.leftOut, e)
		return true
	})
	if len(j.leftOut) > 0 {
		w.referee.reached["a journal is full"]++
		j.Entries, j.Since = slices.DeleteFunc(j.Entries, func(e model.Entry) bool { return e.Stage == model.StagePushed }), ""
	}
}

// storeJournal completes the last request to save, and reports false if there is none.
func (w *world) storeJournal(t tenant) bool {
	store := &w.journals[t]
	if store.asked == nil {
		return false
	}
	w.note("the journal of %s is stored", t.id())
	store.stored, store.asked = store.asked, nil
	w.referee.stored(store.stored)
	return true
}

// loadJournal keeps only the pending edits of a journal that was saved for another branch or other collections.
func (w *world) loadJournal(t tenant) model.Journal {
	stored := w.journals[t].stored
	if stored == nil {
		return model.Journal{}
	}
	journal := cloneJournal(stored.Journal)
	if stored.fingerprint != w.fingerprint(t) {
		for i := range journal.Proposals {
			journal.Proposals[i].Stale = true
		}
		return model.Journal{Proposals: journal.Proposals, Entries: slices.DeleteFunc(journal.Entries, func(e model.Entry) bool { return e.Stage == model.StagePushed })}
	}
	return journal
}

func cloneJournal(j model.Journal) model.Journal {
	j.Cursors, j.Prunable, j.Entries = maps.Clone(j.Cursors), slices.Clone(j.Prunable), slices.Clone(j.Entries)
	j.Agreements, j.Proposals = maps.Clone(j.Agreements), slices.Clone(j.Proposals)
	for i := range j.Entries {
		j.Entries[i].Deltas = slices.Clone(j.Entries[i].Deltas)
	}
	return j
}
