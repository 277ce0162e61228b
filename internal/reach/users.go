package reach

import (
	"maps"
	"path"
	"slices"

	"backflow.dev/backflow/internal/applier"
)

// user is an applier that takes something of a branch, with the branch that declares it.
type user struct {
	branch int
	*applier.Declaration
	// doubtful is set if it only may take that.
	doubtful bool
}

// users are the appliers that name each file or folder of a branch. Patterns are those names that stand for several.
type users struct {
	byName   map[string][]user
	patterns []string
	// matching has the results of match so far.
	matching map[string][]user
}

func (all *users) match(name string) []user {
	found, candidates := slices.Clone(all.byName[name]), all.patterns
	if isPattern(name) {
		candidates = slices.Collect(maps.Keys(all.byName))
	}
	for _, taken := range candidates {
		if mayMatch(taken, name) {
			unknown := isUnknown(taken)
			for _, u := range all.byName[taken] {
				u.doubtful = u.doubtful || unknown
				found = append(found, u)
			}
		}
	}
	return found
}

func (s *search) usersIn(branch int) *users {
	if s.users[branch] == nil {
		all := &users{byName: map[string][]user{}, matching: map[string][]user{}}
		s.eachFolder(branch, func(u user, f applier.Folder) {
			takes := []string{path.Join(".", f.Path)}
			if len(f.Writes) > 0 {
				takes = f.Reads
			}
			for _, taken := range takes {
				if all.byName[taken] == nil && isPattern(taken) {
					all.patterns = append(all.patterns, taken)
				}
				all.byName[taken] = union(all.byName[taken], u)
			}
		})
		s.users[branch] = all
	}
	return s.users[branch]
}

// eachFolder visits the folders that may be in one branch, whichever declares their appliers.
func (s *search) eachFolder(in int, visit func(user, applier.Folder)) {
	to, repository := s.branches[in], s.branches[in].URL.Repository()
	mayBeBranch := func(revision string) bool { return isUnknown(revision) || to.IsNamed(revision) }
	for i, from := range s.branches {
		m := from.Map
		// A patch that has some applier follow the branch may be meant for any.
		moved := slices.ContainsFunc(m.revisions, mayBeBranch)
		// What names no repository, as a patch or a template, may be meant for any that its branch is known to lead to.
		related := i == in || in == 0 || len(m.urls[repository]) > 0
		for j := range m.declared {
			d := &m.declared[j]
			for _, f := range d.Folders {
				spelled := slices.Contains(m.urls[repository], f.URL)
				mayBe := spelled || f.URL == "" && related || isUnknown(f.URL) && (related || !isUnknown(f.Path))
				if mayBe && (f.URL == "" || moved || mayBeBranch(f.Revision)) {
					// The top of a repository has every cluster's root, which a guess must not hide.
					visit(user{i, d, i != in && path.Join(".", f.Path) == "." && (!spelled || m.movers(d) != nil)}, f)
				}
			}
		}
	}
}
