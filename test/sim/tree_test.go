package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

type document struct {
	exists bool
	fields fields
	// token stands in the first field, and a locked file takes no write at all.
	token, locked bool
	// foreignFields and foreignRemoval mark what someone else wrote last.
	foreignFields  [2]bool
	foreignRemoval bool
	// by has the versions of the writes to the cluster that its fields, or its
	// removal, were taken from. madeAt is that of the state that it was made from.
	by     [2]int
	madeAt int
}

// take writes one field of a live state.
func (d *document) take(s state, f int) {
	if !d.exists {
		d.madeAt, d.by = s.version, s.by
	}
	if d.fields[f] != s.fields[f] {
		d.by[f] = s.by[f]
	}
	d.fields[f], d.foreignFields[f] = s.fields[f], false
	d.exists, d.foreignRemoval = true, false
}

// tree is the content of one commit.
type tree struct {
	documents [numObjects]document
	// broken folders do not render, and missing ones do not exist.
	broken, missing [numTargets]bool
}

func problem(o thing, reason string) []model.Problem {
	return []model.Problem{{Object: o.id(), Reason: reason}}
}

// commit carries out the writes of one commit, as the folder side does.
func (t *tree) commit(c *cluster, commit model.Commit, p *past) []model.Verdict {
	verdicts := make([]model.Verdict, len(commit.Writes))
	before, withheld := *t, false
	for i, w := range commit.Writes {
		v, was := &verdicts[i], t.documents
		switch {
		case t.broken[tenantOf(w.Target)]:
			v.Diverged = []model.Problem{{Reason: "broken"}}
		case p != nil && w.Edit != nil && w.Edit.Before != nil && w.Edit.After != nil && !was[thingOf(w.Edit.ID)].exists:
			v.Refused = problem(thingOf(w.Edit.ID), "removed")
		case w.Edit != nil:
			v.Refused = t.edit(c, w.Edit)
		case w.Snapshot != nil && p != nil:
			t.snapshotApplied(c, p, slotOf(w.Collection), w.Snapshot, v)
			v.Changed, t.missing[tenantOf(w.Target)] = t.missing[tenantOf(w.Target)], false
		case w.Snapshot != nil:
			t.snapshot(c, slotOf(w.Collection), w.Snapshot, v)
			withheld = withheld || len(v.Diverged) > 0 && !commit.Isolate
		default:
			for _, id := range w.Sweep {
				v.Refused = append(v.Refused, t.edit(c, &object.Edit{ID: id})...)
			}
		}
		for o, d := range t.documents {
			v.Changed = v.Changed || d.exists != was[o].exists || d.fields != was[o].fields
		}
	}
	for i, w := range commit.Writes {
		if owner := tenantOf(w.Target); before.missing[owner] && !t.missing[owner] && p.prunesFrom(t, owner) {
			verdicts[i].Diverged, withheld = []model.Problem{{Reason: "would prune"}}, true
		}
	}
	if withheld {
		*t = before
		for i := range verdicts {
			verdicts[i].Changed = false
		}
	}
	return verdicts
}

func (t *tree) edit(c *cluster, e *object.Edit) (refused []model.Problem) {
	o := thingOf(e.ID)
	d := &t.documents[o]
	if d.locked {
		return problem(o, "locked")
	}
	if e.After == nil {
		*d = document{by: [2]int{number(e.ResourceVersion)}}
		return nil
	}
	after, written := c.fieldsOf(e.After), *d
	for f, value := range after {
		if e.Before == nil || !d.exists || c.fieldsOf(e.Before)[f] != value {
			written.take(c.stateOf(e.After), f)
		}
	}
	if e.Before == nil && written.fields != d.fields {
		written.madeAt = number(e.After.ResourceVersion)
	}
	if d.token && written.fields[0] != 0 {
		return problem(o, "token")
	}
	*d = written
	return nil
}

func (t *tree) snapshot(c *cluster, s slot, contents *model.Contents, v *model.Verdict) {
	for _, o := range s.things() {
		d, live := t.documents[o], listed(contents, o)
		switch {
		case live == nil:
			if d.exists && !slices.Contains(contents.Unmirrored, o.id()) {
				v.Absent = append(v.Absent, o.id())
			}
		case d.token && c.fieldsOf(live)[0] != 0:
			v.Diverged = append(v.Diverged, problem(o, "token")...)
		default:
			v.Refused = append(v.Refused, t.edit(c, &object.Edit{ID: live.ID, After: live})...)
		}
		if d.exists {
			v.Documents++
		}
	}
}

func listed(contents *model.Contents, o thing) *object.Object {
	for _, live := range contents.Objects {
		if thingOf(live.ID) == o {
			return live
		}
	}
	return nil
}

func exists(contents *model.Contents, o thing) bool {
	return listed(contents, o) != nil || slices.Contains(contents.Unmirrored, o.id())
}

// touched returns the targets whose folders differ from an earlier tree's,
// each with the documents that have gone.
func (t *tree) touched(earlier *tree) map[model.TargetID][]object.ID {
	if *t == *earlier {
		return nil
	}
	touched := map[model.TargetID][]object.ID{}
	for o := range thing(numObjects) {
		was, is, id := earlier.documents[o], t.documents[o], o.tenant().id()
		if was.exists && !is.exists {
			touched[id] = append(touched[id], o.id())
		} else if was != is || earlier.broken[o.tenant()] != t.broken[o.tenant()] || earlier.missing[o.tenant()] != t.missing[o.tenant()] {
			touched[id] = slices.Clip(touched[id])
		}
	}
	return touched
}
