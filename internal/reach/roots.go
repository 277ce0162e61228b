package reach

import (
	"cmp"
	"path"
	"slices"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/source/kustomize"
)

// Roots returns, in order, the files with the roots of the clusters that get an edit of an applier's folder on a branch.
func (x *Index) Roots(branch applier.Branch, name, dir string) (roots []string, _ error) {
	if err := x.load(); err != nil {
		return nil, err
	}
	s := search{neighbours: x.neighbours, users: map[string][]applier.Declaration{}}
	var written []string
	for _, d := range x.declared {
		for _, f := range d.Folders {
			if f.URL != "" && !branch.Is(f.URL, f.Revision) {
				continue
			}
			takes := []string{f.Path}
			// Clusters may share a chart, and each have values of its own.
			if len(f.Writes) > 0 {
				if takes = f.Reads; d.Name == name && f.Path == dir {
					written = append(written, f.Writes[len(f.Writes)-1])
				}
			}
			for _, taken := range takes {
				s.users[taken] = append(s.users[taken], d)
			}
		}
	}
	if slices.Sort(written); written == nil {
		written = []string{dir}
	}
	for _, start := range written {
		if found := s.roots(start); len(found) > len(roots) {
			roots = found
		}
	}
	return roots, s.err
}

type search struct {
	neighbours *kustomize.Neighbours
	// users are the appliers that name each file or folder.
	users map[string][]applier.Declaration
	err   error
}

func (s *search) roots(start string) (roots []string) {
	for files, i := s.appliersOf(start), 0; i < len(files); i++ {
		above := slices.DeleteFunc(s.appliersOf(files[i]), func(file string) bool { return file == files[i] })
		if len(above) == 0 {
			roots = append(roots, files[i])
		}
		files = union(files, above...)
	}
	slices.Sort(roots)
	return roots
}

// appliersOf returns the files of those that take a file or a folder: by its name, through kustomizations, or with a folder that has none.
func (s *search) appliersOf(start string) (files []string) {
	for names, i := []string{start}, 0; i < len(names); i++ {
		includers, err := s.neighbours.Includers(names[i])
		s.err, names = cmp.Or(s.err, err), union(names, includers...)
		for name, depth := names[i], 0; ; depth++ {
			for _, u := range s.users[name] {
				if !u.Flat || depth == 0 || depth == 1 && path.Ext(names[i]) != "" {
					files = union(files, u.File)
				}
			}
			if name == "." || s.neighbours.Kustomizes(path.Dir(name)) {
				break
			}
			name = path.Dir(name)
		}
	}
	return files
}

func union(list []string, more ...string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
