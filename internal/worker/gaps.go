package worker

import (
	"slices"
	"time"

	"backflow.dev/backflow/internal/model"
)

// gapSpread is how long after each other the streams of a target may find one gap.
const gapSpread = time.Minute

const (
	restoredNote = "The cluster has gone back in time, as after a restore of etcd. Git stays as it is: " +
		"an object that differs waits as Drift, and one that is gone keeps its document; see backflow pending"
	otherClusterNote = "The target reads another cluster than before. Edits of the earlier one that are not in Git wait as Conflict, " +
		"since a commit would deploy them here; see backflow pending"
	expiredNote = "The API server no longer has the history of a time in which the target was not watching. " +
		"Edits of that time arrive through a snapshot, without their authors, and deleted objects may keep their documents; " +
		"make again any edit that an applier has undone since"
)

// toldGap is the last break that was found in a target's history.
type toldGap struct {
	at time.Time
	// collections have found it.
	collections []model.CollectionID
}

// note reports whether a collection has found another gap.
func (g *toldGap) note(now time.Time, collection model.CollectionID) (news bool) {
	if news = now.Sub(g.at) > gapSpread || collection != "" && slices.Contains(g.collections, collection); news {
		*g = toldGap{at: now}
	}
	g.collections = append(g.collections, collection)
	return news
}

// reportGap tells of edits that no stream could bring, once for all the collections of a target.
func (w *worker) reportGap(in model.Input) {
	switch in := in.(type) {
	case model.Rewound:
		w.tellGap(in.Source, restoredNote)
	case model.Listed:
		if in.Gap {
			w.tellGap(in.Source, expiredNote)
		}
	case model.Fetched:
		for id, commits := range in.History {
			w.lookForRestore(id, commits)
		}
	}
}

// lookForRestore warns if the commits since a target's journal was saved hold resourceVersions that the cluster has yet
// to reach. That is the only sign of a restore if the journal was restored along with the cluster.
func (w *worker) lookForRestore(id model.TargetID, commits []model.Logged) {
	t := w.targets[id]
	if t == nil || t.journal.Since == "" {
		return
	}
	covered := map[model.CollectionID][]string{}
	for _, commit := range commits {
		for _, c := range commit.Covers {
			covered[c.Collection] = append(covered[c.Collection], c.Last)
		}
	}
	for collection, versions := range covered {
		if sub := t.subscriptions[collection]; sub != nil {
			go func() {
				if sub.IsBehind(w.ctx, versions) {
					_ = w.do(func() { w.tellGap(model.Source{Target: id}, restoredNote) }) // it fails only once the worker has stopped
				}
			}()
		}
	}
}

// tellGap reports a gap once. The source has no collection if the gap is of the whole target.
func (w *worker) tellGap(source model.Source, note string) {
	if t := w.targets[source.Target]; t != nil && t.gap.note(time.Now(), source.Collection) {
		t.metrics.HistoryGaps.Inc()
		t.log.Info(note)
		w.options.Observer.Warn(t.Name, t.UID, "HistoryGap", note)
	}
}
