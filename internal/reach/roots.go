package reach

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// Branch is one whose appliers may lead to a folder, in its own repository or in another.
type Branch struct {
	applier.Branch
	Map *Map
}

// Roots names, in order, the files with the roots of the clusters that may get an edit of an applier's folder on a branch.
// The parents are the other branches that the applier descends from. They never clear a folder that its own branch shows to be shared.
func Roots(own Branch, parents []Branch, name, dir string) (roots []string) {
	if len(parents) > 0 {
		if alone := Roots(own, nil, name, dir); len(alone) > 1 {
			return alone
		}
	}
	s := search{branches: append([]Branch{own}, parents...), users: map[int]*users{}, surelyAbove: map[place][]place{}}
	written, onlyValues := []string{}, false
	s.eachFolder(0, func(u user, f applier.Folder) {
		// Clusters may share a chart, and each have values of its own.
		if len(f.Writes) > 0 && mayMatch(u.Name, name) && mayMatch(f.Path, dir) {
			written, onlyValues = append(written, f.Writes[len(f.Writes)-1]), onlyValues || f.Path == dir
		}
	})
	if slices.Sort(written); !onlyValues {
		written = append(written, dir)
	}
	var most []place
	for _, start := range written {
		if found := s.roots(place{0, start}); len(found) > len(most) {
			most = found
		}
	}
	for _, root := range most {
		text := fmt.Sprintf("%q", root.name)
		if b := s.branches[root.branch]; root.branch > 0 {
			text += fmt.Sprintf(" (%s, branch %s)", b.URL.Repository(), b.Name)
		}
		roots = append(roots, text)
	}
	return roots
}

// place is a file or a folder of one of the branches of a search.
type place struct {
	branch int
	name   string
}

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.branch, q.branch), cmp.Compare(p.name, q.name))
}

type search struct {
	// branches begin with that of the folder.
	branches []Branch
	// users has those of each branch that the search has come to.
	users map[int]*users
	// surelyAbove has the answers so far.
	surelyAbove map[place][]place
}

// roots follows every applier that may take a file. Only one that surely does keeps it from being a root,
// or else one cluster's variable would hide the root of another. Of files that apply each other, the first is the root.
func (s *search) roots(start place) (roots []place) {
	files := s.above(start, false)
	for _, file := range files {
		above := s.above(file, true)
		hides := func(upper place) bool { return upper.compare(file) < 0 || !slices.Contains(s.above(upper, true), file) }
		if !slices.ContainsFunc(above, hides) && (above != nil || !s.isCopy(file, files)) {
			roots = append(roots, file)
		}
	}
	slices.SortFunc(roots, place.compare)
	return roots
}

// isCopy reports whether a later branch of the same repository has a file too. A branch begins as a copy of another, which would pass for a cluster.
func (s *search) isCopy(file place, files []place) bool {
	return slices.ContainsFunc(files, func(other place) bool {
		return other.name == file.name && other.branch > file.branch && s.branches[file.branch].URL.Repository() == s.branches[other.branch].URL.Repository()
	})
}

// above returns the files of the appliers that lead to a file or a folder.
func (s *search) above(start place, surely bool) (files []place) {
	if known, found := s.surelyAbove[start]; found && surely {
		return known
	}
	// A patched applier reaches fewer clusters than the others in its file, so it is followed by itself.
	type way struct {
		place
		patched *applier.Declaration
	}
	seen := map[way]bool{}
	for queue := s.appliersOf(start, nil, surely); len(queue) > 0; queue = queue[1:] {
		u := queue[0]
		next := way{place: place{u.branch, u.File}}
		// A parent's base for its tenants often has a path that each cluster replaces. A patched file is still applied, and so no root.
		var patches []patcher
		if !surely && u.branch > 0 {
			patches = s.branches[u.branch].Map.movers(u.Declaration)
		}
		if patches != nil {
			next.patched = u.Declaration
		}
		if !seen[next] {
			seen[next], files, queue = true, union(files, next.place), append(queue, s.appliersOf(next.place, patches, surely)...)
		}
	}
	if surely {
		s.surelyAbove[start] = files
	}
	return files
}

// appliersOf returns those that take a file or a folder: by its name, through kustomizations, or with a folder that has none.
// It takes no way that has one of some patches.
func (s *search) appliersOf(start place, patches []patcher, surely bool) (found []user) {
	if build.IsKustomization(start.name) {
		start.name = path.Dir(start.name)
	}
	m := s.branches[start.branch].Map
	for names, i := []string{start.name}, 0; i < len(names); i++ {
		if slices.Contains(patches, patcher{at: names[i]}) {
			continue
		}
		names = union(names, m.includers[names[i]]...)
		for name, depth := names[i], 0; ; depth++ {
			for _, u := range s.usersOf(place{start.branch, name}, surely) {
				patched := u.branch == start.branch && slices.Contains(patches, patcher{u.File, u.Name})
				if !patched && (!u.Flat || depth == 0 || depth == 1 && path.Ext(names[i]) != "") {
					found = append(found, u)
				}
			}
			if name == "." || m.kustomized[path.Dir(name)] {
				break
			}
			name = path.Dir(name)
		}
	}
	return found
}

func (s *search) usersOf(p place, surely bool) []user {
	all := s.usersIn(p.branch)
	if _, known := all.matching[p.name]; !known {
		all.matching[p.name] = all.match(p.name)
	}
	return slices.DeleteFunc(slices.Clone(all.matching[p.name]), func(u user) bool { return surely && u.doubtful })
}

func union[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
