package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
)

// Contains reports whether commit is tip or one of its ancestors; the zero
// commit is an ancestor of all. If the history at hand does not tell, more is
// fetched, down to 10,000 commits below the branch's head or as far as the limits allow: what is not found
// by then is not contained. A commit that was found can be read.
func (r *Repo) Contains(ctx context.Context, tip, commit Hash) (bool, error) {
	if commit.IsZero() || tip.IsZero() {
		return commit.IsZero(), nil
	}
	var found bool
	err := r.search(ctx, func(g commitGraph) (sure bool) {
		found, sure = g.contains(tip, commit)
		return sure
	})
	return found && err == nil, err
}

// LogEntry is one commit of a history.
type LogEntry struct {
	// Parent is the first one, or zero. It can be read, unless the log was cut short there.
	Commit, Parent Hash
	// Author is a name, and Committer an email address.
	Author, Committer string
	Message           string
}

// Log returns at most limit commits that are reachable from tip and not from
// since, newest first and none before its children. since may be zero, unknown
// or no ancestor. History is fetched as for Contains.
func (r *Repo) Log(ctx context.Context, tip, since Hash, limit int) ([]LogEntry, error) {
	if tip.IsZero() || tip == since || limit <= 0 {
		return nil, nil
	}
	var commits []*commit
	err := r.search(ctx, func(g commitGraph) (sure bool) {
		commits, sure = g.log(tip, since, limit)
		return sure
	})
	if err != nil {
		return nil, err
	}
	var entries []LogEntry
	for _, c := range commits {
		entry := LogEntry{Commit: c.id, Author: c.author, Committer: c.committer, Message: string(c.message)}
		if len(c.parents) > 0 {
			entry.Parent = c.parents[0]
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// search deepens the history until ask is sure, or there is no more to be had.
// History that is too large to hold, as with a huge file that was removed again, is none.
func (r *Repo) search(ctx context.Context, ask func(commitGraph) (sure bool)) error {
	const firstDepth, growth = 16, 8
	held, tooDeep := 0, r.limits.searchDepth+1
	for !ask(r.store.commits) && held+1 < tooDeep {
		depth := min(max(firstDepth, held*growth), r.limits.searchDepth)
		if depth >= tooDeep {
			depth = (held + tooDeep) / 2
		}
		switch complete, err := r.deepen(ctx, depth); {
		case errors.Is(err, errTooLarge):
			tooDeep = depth
		case err != nil:
			return err
		case complete:
			held = tooDeep
		default:
			held = depth
		}
	}
	return nil
}

// commitGraph is a part of a history: some parents are missing from it.
type commitGraph map[Hash]*commit

type hashSet map[Hash]bool

func (g commitGraph) parents(id Hash) []Hash {
	if c := g[id]; c != nil {
		return c.parents
	}
	return nil
}

// ancestors returns from and what it reaches without entering stop. That
// includes the missing parents at which the walk ends.
func (g commitGraph) ancestors(from Hash, stop hashSet) hashSet {
	seen := hashSet{}
	for next := []Hash{from}; len(next) > 0; {
		id := next[len(next)-1]
		next = next[:len(next)-1]
		if !id.IsZero() && !seen[id] && !stop[id] {
			seen[id] = true
			next = append(next, g.parents(id)...)
		}
	}
	return seen
}

func (g commitGraph) holdsAll(ids hashSet) bool {
	for id := range ids {
		if g[id] == nil {
			return false
		}
	}
	return true
}

// depth returns how many generations below from the graph reaches, from included.
func (g commitGraph) depth(from Hash) int {
	depth, seen := 0, hashSet{}
	for level := []Hash{from}; ; depth++ {
		var next []Hash
		before := len(seen)
		for _, id := range level {
			if g[id] != nil && !seen[id] {
				seen[id] = true
				next = append(next, g.parents(id)...)
			}
		}
		if len(seen) == before {
			return depth
		}
		level = next
	}
}

func (g commitGraph) contains(tip, commit Hash) (found, sure bool) {
	// No path to commit leads through one of its own ancestors.
	older := g.ancestors(commit, nil)
	delete(older, commit)
	reached := g.ancestors(tip, older)
	if reached[commit] {
		return true, g[commit] != nil
	}
	return false, g.holdsAll(reached)
}

// log lists commits for Log, and reports whether they are sure to be those, with their first parents at hand.
func (g commitGraph) log(tip, since Hash, limit int) (commits []*commit, sure bool) {
	excluded := g.ancestors(since, nil)
	wanted := g.ancestors(tip, excluded)
	children := map[Hash]int{}
	for id := range wanted {
		for _, parent := range g.parents(id) {
			children[parent]++
		}
	}
	if !wanted[tip] || g[tip] == nil {
		return nil, !wanted[tip]
	}
	sure = true
	straight, oldest := true, int64(math.MaxInt64)
	for ready := []*commit{g[tip]}; len(ready) > 0 && len(commits) < limit; {
		c := slices.MaxFunc(ready, func(a, b *commit) int { return cmp.Compare(a.time, b.time) })
		ready = slices.DeleteFunc(ready, func(other *commit) bool { return other == c })
		commits = append(commits, c)
		straight, oldest = straight && len(c.parents) == 1, min(oldest, c.time)
		for i, parent := range c.parents {
			children[parent]--
			switch {
			case g[parent] == nil:
				sure = sure && (len(commits) == limit || i > 0 && !wanted[parent])
			case !wanted[parent]:
			case children[parent] == 0:
				ready = append(ready, g[parent])
			}
		}
	}
	// Past a merge, a listed commit may be an ancestor of since by a path that
	// is missing. Like git, trust that no ancestor is newer than its descendants.
	return commits, sure && (straight || oldest > g.horizon(excluded))
}

// horizon returns the time of the newest of these commits that lacks a parent.
func (g commitGraph) horizon(ids hashSet) int64 {
	newest := int64(math.MinInt64)
	for id := range ids {
		if slices.ContainsFunc(g.parents(id), func(parent Hash) bool { return g[parent] == nil }) {
			newest = max(newest, g[id].time)
		}
	}
	return newest
}
