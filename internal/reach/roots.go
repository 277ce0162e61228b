package reach

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/reach/jsonnet"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// Branch is one whose appliers may lead to a folder, in its own repository or in another.
type Branch struct {
	applier.Branch
	Map *Map
	// Parent is set if the folder's applier is known to descend from it.
	Parent bool
}

// Roots names, in order, the files with the roots of the clusters that may get an edit of an applier's folder on a branch.
func Roots(own Branch, others []Branch, name, dir string) (roots []string) {
	s := search{branches: distinct(own, others), users: map[int]*users{}, surelyAbove: map[place][]place{}}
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

// distinct keeps all parents, and one branch of each other repository. Further ones mostly hold copies, which would pass for clusters.
func distinct(own Branch, others []Branch) []Branch {
	all := []Branch{own}
	for _, wanted := range []func(Branch) bool{
		func(b Branch) bool { return b.Parent }, func(b Branch) bool { return !b.Parent && !b.HeadIsElsewhere }, func(b Branch) bool { return !b.Parent },
	} {
		for _, b := range others {
			if wanted(b) && (b.Parent || !slices.ContainsFunc(all, b.sharesRepository)) {
				all = append(all, b)
			}
		}
	}
	return all
}

func (b Branch) sharesRepository(other Branch) bool {
	return b.URL.Repository() == other.URL.Repository()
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
		if (above != nil || !s.isPart(file) && !s.isCopy(file, files)) && !slices.ContainsFunc(above, func(other place) bool { return s.hides(other, file) }) {
			roots = append(roots, file)
		}
	}
	slices.SortFunc(roots, place.compare)
	return roots
}

func (s *search) isPart(file place) bool { return s.branches[file.branch].Map.parts[file.name] }

// isCopy reports whether a parent branch of a file's repository has it too.
func (s *search) isCopy(file place, files []place) bool {
	return slices.ContainsFunc(files, func(other place) bool {
		return other.name == file.name && other.branch > file.branch && s.branches[file.branch].sharesRepository(s.branches[other.branch])
	})
}

// hides reports whether a file that leads to another keeps that from being a root.
func (s *search) hides(upper, file place) bool {
	// A program seems to take the default of a setting too, which may be the folder of a cluster that manages itself.
	if jsonnet.IsSource(upper.name) && slices.Contains(s.above(file, true), file) {
		return s.above(upper, true) == nil && !s.isPart(upper)
	}
	return upper.compare(file) < 0 || !slices.Contains(s.above(upper, true), file)
}

// above returns the files of the appliers that lead to a file or a folder.
func (s *search) above(start place, surely bool) (files []place) {
	if known, found := s.surelyAbove[start]; found && surely {
		return known
	}
	type way struct {
		place
		patched *applier.Declaration
	}
	seen := map[way]bool{}
	for queue := s.appliersOf(start, nil, surely); len(queue) > 0; queue = queue[1:] {
		u := queue[0]
		next, patches := way{place: place{u.branch, u.File}}, s.branches[u.branch].Map.movers(u.Declaration)
		if surely {
			patches = nil // a patched file is still applied, and so no root
		} else if patches != nil {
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
