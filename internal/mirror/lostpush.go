package mirror

import (
	"slices"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// maxLost bounds the pushes remembered as perhaps still on their way.
const maxLost = 16

// lostPush is a push whose answer was lost. A server may still complete it until
// the branch has moved.
type lostPush struct {
	*flight
	// overtaken has the collections whose later writes found nothing to change,
	// with the deletions among those. If the push lands after all, it undoes them.
	overtaken map[*collection]map[object.ID]string
}

// resolveLost settles a push whose answer was lost if the branch contains
// it, and puts the rest back in line.
func (m *Machine) resolveLost(in Fetched) {
	g := &m.git
	m.recall()
	if i := slices.IndexFunc(g.lost, func(d *lostPush) bool { return d.result.Head == in.Landed }); i >= 0 {
		m.land(g.lost[i].flight)
		for c, deletions := range g.lost[i].overtaken {
			if c.owe(); c.target.applier != nil {
				c.target.doubts++ // the snapshot may take what it undid for the applier's
			}
			for id, version := range deletions {
				c.remember(Deletion{Object: id, Version: version}, m.next())
			}
			c.target.cursor.hurry()
		}
	}
	g.lost = slices.DeleteFunc(g.lost, func(d *lostPush) bool { return d.base != in.Head })
}

// overtakeLost is for an accepted push, before it is settled. One that made
// no commit leaves the way open for the earlier ones.
func (m *Machine) overtakeLost(f *flight) {
	if f.result.Head != f.base {
		m.git.lost = nil
	}
	for _, d := range m.git.lost {
		for _, commit := range f.commits {
			for i, w := range commit.writes {
				d.overtake(w.collection, commit.Writes[i])
			}
		}
	}
}

func (d *lostPush) overtake(c *collection, w Write) {
	if d.overtaken == nil {
		d.overtaken = map[*collection]map[object.ID]string{}
	}
	if d.overtaken[c] == nil {
		d.overtaken[c] = map[object.ID]string{}
	}
	if w.Edit != nil && w.Edit.After == nil {
		d.overtaken[c][w.Edit.ID] = w.Edit.ResourceVersion
	}
	for _, id := range w.Sweep {
		if deleted := c.sweep.deleted[id]; deleted != nil {
			d.overtaken[c][id] = deleted.version
		}
	}
}
