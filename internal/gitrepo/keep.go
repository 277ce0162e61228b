package gitrepo

import (
	"cmp"
	"maps"
	"slices"
)

// Keep frees what is no longer needed. These commits, the last fetched or
// pushed tip, and all commits between them and that tip stay readable; any
// other may go, unpushed ones too. Most calls do nothing: memory is reclaimed
// once it has grown by a quarter.
func (r *Repo) Keep(commits ...Hash) {
	const minGrowth = 256 << 10
	if s := r.store; s.bytes > s.liveBytes+s.liveBytes/4+minGrowth {
		s.retain(s.commits.between(r.tip, commits))
	}
}

// between returns tip, the anchors, and the commits that lead from one to the other.
func (g commitGraph) between(tip Hash, anchors []Hash) hashSet {
	history := g.ancestors(tip, nil)
	kept := hashSet{tip: true}
	for _, anchor := range anchors {
		if g[anchor] == nil {
			continue
		}
		kept[anchor] = true
		if history[anchor] {
			maps.Copy(kept, g.ancestors(tip, g.ancestors(anchor, nil)))
			continue
		}
		for id := range g.ancestors(anchor, history) {
			kept[id] = true
			for _, parent := range g.parents(id) {
				kept[parent] = true // the commit that unpushed ones were built on
			}
		}
	}
	return kept
}

// retain drops all but some commits and what they refer to.
func (s *store) retain(kept hashSet) {
	var commits []*commit
	for id := range kept {
		if c := s.commits[id]; c != nil {
			commits = append(commits, c)
		}
	}
	// In order of arrival, each tree is a short delta away from the last.
	slices.SortFunc(commits, func(a, b *commit) int { return cmp.Compare(a.sequence, b.sequence) })

	old, oldCommits, oldBytes := s.objects, s.commits, s.bytes
	s.objects, s.commits, s.bytes = objectSet{}, commitGraph{}, 0
	a := adopter{store: s, source: old}
	for _, c := range commits {
		if err := a.readopt(c); err != nil {
			// Only absurd nesting can fail here. Freeing nothing is safe.
			s.objects, s.commits, s.bytes = old, oldCommits, oldBytes
			break
		}
	}
	s.liveBytes = s.bytes
}

func (a *adopter) readopt(c *commit) error {
	// A commit made here lists what it adds to its parent, so its trees can stay closed.
	if len(c.parents) == 1 && a.store.commits[c.parents[0]] != nil {
		for _, item := range c.introduced {
			if o := item.object; o != c.object && a.store.objects[o.id] == nil {
				a.store.add(o)
			}
		}
	}
	if err := a.root(c.tree); err != nil {
		return err
	}
	a.store.addCommit(c)
	return nil
}
