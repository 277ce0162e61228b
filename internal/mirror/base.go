package mirror

import (
	"cmp"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// A snapshot compares three things: the cluster, the tip, and the base, which is the commit at
// which the two last agreed. The base follows the tip while every commit is an edit of the target.
// After any other it stays behind, until snapshots have found nothing of Git's left outstanding.

// maxSinceBase is how many commits may gather after a base before snapshots try to move it. Only so many can be read.
const maxSinceBase = 40

type base struct {
	// revision is empty while it is the tip. commits counts those since, or since the last try to move it.
	revision model.Revision
	commits  int
	// foreign is set if one of them may be somebody else's.
	foreign bool
}

// pinBase keeps the base from following the tip past a commit that the cluster may never have had. Before is the commit
// before that one.
func (t *target) pinBase(before model.Revision, foreign bool) {
	t.base.revision, t.base.foreign = cmp.Or(t.base.revision, before), t.base.foreign || foreign
	t.base.commits++
	for _, c := range t.allCollections() {
		if c.behind = true; t.base.revision == "" && c.agreement == model.Agreed {
			c.agreement = model.AgreementLost
		}
	}
}

// forgetBase drops the base, which says nothing once the branch, the folder or the cluster is a different one.
func (t *target) forgetBase(agreement model.Agreement) {
	t.base, t.began = base{}, ""
	for _, c := range t.allCollections() {
		c.agreement, c.behind, c.unproven = agreement, false, nil
	}
	for _, e := range t.edits((*edit).deletes) {
		e.contested = true
	}
}

func (t *target) allCollections() []*collection {
	return slices.AppendSeq(slices.Clone(t.collections), maps.Values(t.away))
}

// noteUnproven remembers the fields that a pushed snapshot left to an edit or to a person. It has not
// compared those with other people's commits, which the base is about to move past.
func (c *collection) noteUnproven(w model.Write, states map[object.ID]*object.Object, v model.Verdict) {
	unsure := c.agreement != model.Agreed || c.behind && c.target.base.foreign
	first := c.agreement == model.AgreementUnknown || c.agreement == model.AgreementNew
	next := model.Unproven{}
	if v.Outstanding || len(v.Diverged) > 0 { // it may have skipped further fields, so the earlier ones stay unproven
		maps.Copy(next, c.unproven)
	}
	note := func(id object.ID, path object.Path, unproven bool) {
		covers := func(noted object.Path) bool { return noted.Contains(path) }
		if (unproven || c.unproven.Has(id, path)) && !slices.ContainsFunc(next[id], covers) {
			next[id] = append(slices.Clip(next[id]), path)
		}
	}
	for _, id := range v.Unproven {
		// An absence that was seen to come about is not that of a backup.
		ch := c.target.changes[id]
		note(id, nil, unsure || ch == nil || !ch.has(func(e *edit) bool { return e.op == model.Delete }))
	}
	for _, d := range v.Doubts {
		if len(d.Deltas) == 0 {
			note(d.Problem.Object, nil, d.Reason == model.ReasonDrift)
		}
		for _, delta := range d.Deltas {
			note(d.Problem.Object, delta.Path, d.Reason == model.ReasonDrift)
		}
	}
	for _, p := range v.Refused {
		// In a first snapshot the cluster wins, unless an applier may have filled it from an older commit.
		live := states[p.Object]
		note(p.Object, nil, unsure && (!first || live != nil && live.ManagedBy() != ""))
	}
	for id, spare := range w.Spared {
		for _, path := range spare.Fields {
			note(id, path, unsure)
		}
	}
	c.unproven = next
}

// prove takes the fields of a pushed edit out of the unproven ones, as far as the edit is still live.
func (c *collection) prove(e *edit) {
	if len(c.unproven[e.ID]) == 0 || e.op == model.Restate || e.op == model.Create && e.remade {
		return
	}
	var notLive []object.Path
	if !e.deletes() {
		notLive = slices.Concat(e.notLive())
	}
	c.unproven[e.ID] = slices.DeleteFunc(slices.Clone(c.unproven[e.ID]), func(path object.Path) bool {
		return !slices.ContainsFunc(notLive, path.Overlaps) && slices.ContainsFunc(e.fields, func(f field) bool { return f.Path.Contains(path) })
	})
}

// noteAgreement records whether a collection agrees with Git after its snapshot was pushed, and lets the base follow the
// tip again once all do. Applied is the commit that the applier had applied before the snapshot.
func (m *Machine) noteAgreement(c *collection, v model.Verdict, applied model.Revision) {
	t := c.target
	if t.mismatched() || c.owed {
		return
	}
	if c.behind = v.Outstanding || len(v.Diverged) > 0; c.behind {
		t.base.revision, t.base.foreign = cmp.Or(t.base.revision, applied), true
	}
	switch {
	case len(v.Diverged) > 0, len(t.edits(func(e *edit) bool { return e.change.collection == c && e.mayYetRestate() })) > 0:
		// Some objects were not looked at.
	// What is outstanding must show from the base on, which may be later than the applied commit.
	case !v.Outstanding || t.base.revision != "" && (t.applier == nil || t.base.revision == applied):
		c.agreement = model.Agreed
	case c.agreement != model.Agreed:
		c.agreement = model.AgreementLost
	}
	if v.Outstanding && t.applier.trailsOthers() {
		t.base.commits = maxSinceBase // what outlasts the apply is drift
	}
	if !t.has(func(c *collection) bool { return c.behind }) {
		t.base = base{}
		for _, away := range t.away {
			if away.behind {
				away.agreement, away.behind = model.AgreementLost, false
			}
		}
	}
}

func (e *edit) mayYetRestate() bool {
	return e.op == model.Restate && (e.onItsWay() || e.proposed() || e.waitsAs(model.ReasonRejected))
}

// reviewBase has snapshots move a base that is far behind, once the applier has caught up.
// They wait for queued edits, behind whose push they would keep the gate closed.
func (m *Machine) reviewBase(t *target) {
	t.began = cmp.Or(t.began, m.git.head)
	if t.base.revision != "" && t.base.commits >= maxSinceBase && t.unexplained == nil && !t.applier.trailsOthers() && !m.hasQueued(t, anyEdit) {
		t.base.commits = 0
		for _, c := range t.collections {
			c.owed = c.owed || c.behind
		}
	}
}

// mayLackCommits reports whether an object may never have had something that other people have committed.
// Without an applier or a base, that is for the next snapshot to say.
func (c *collection) mayLackCommits(id object.ID) bool {
	t := c.target
	return c.unproven.Has(id, nil) || c.behind && t.base.foreign || t.applier != nil && c.agreement != model.Agreed || t.applier.trailsOthers()
}

// trailsOthers reports whether an applier, which may be nil, has yet to apply somebody else's commit.
func (a *applier) trailsOthers() bool { return a != nil && a.applied.at < a.foreignAt }

// agreed returns the agreement that the folder may go by. An applier that follows
// something else has made the cluster what it is.
func (c *collection) agreed() model.Agreement {
	if c.target.mismatched() {
		return model.AgreementLost
	}
	return c.agreement
}

// rewound handles a cluster that was restored from a backup. Its versions cannot be compared with the earlier ones, and
// what it now lacks was not undone by any person.
func (m *Machine) rewound(in model.Rewound) {
	c := m.watched(in.Source)
	if c == nil {
		return
	}
	t := c.target
	c.agreement, c.awaiting, c.snapshot = model.AgreementLost, true, nil
	c.seen, c.journaled, c.replaying, c.replayedTo, c.lastEdit = model.Position{}, model.Position{}, false, "", 0
	c.marks.ahead, c.marks.id, c.marks.read, c.marks.opened = nil, 0, 0, m.next()
	for _, e := range t.edits(func(e *edit) bool { return e.change.collection == c && e.ResourceVersion != "" }) {
		e.ResourceVersion, e.previous, e.follows = model.LostVersion, model.Position{}, 0
	}
	m.noteUnknownPast(t, m.counter)
	m.hurryJournal(t)
}
