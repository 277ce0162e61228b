package reach

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/reach/jsonnet"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// Roots returns, in order, the files with the roots of the clusters that may get an edit of an applier's folder on a branch.
func (x *Index) Roots(branch applier.Branch, name, dir string) (roots []string, _ error) {
	if err := x.load(); err != nil {
		return nil, err
	}
	s := search{neighbours: x.neighbours, parts: x.programs.parts, users: map[string][]applier.Declaration{}, direct: map[question][]string{}, all: map[question][]string{}}
	written, onlyValues := []string{}, false
	mayBeBranch := func(revision string) bool { return isUnknown(revision) || branch.IsNamed(revision) }
	// A patch that has some applier follow the branch may be meant for any.
	moved := slices.ContainsFunc(x.declared, func(d applier.Declaration) bool { return slices.ContainsFunc(d.Revisions, mayBeBranch) })
	for _, d := range x.declared {
		for _, f := range d.Folders {
			inRepository := isUnknown(f.URL) || applier.Repository(f.URL) == branch.URL.Repository()
			if f.URL != "" && (!inRepository || !moved && !mayBeBranch(f.Revision)) {
				continue
			}
			takes := []string{path.Join(".", f.Path)}
			// Clusters may share a chart, and each have values of its own.
			if len(f.Writes) > 0 {
				if takes = f.Reads; mayMatch(d.Name, name) && mayMatch(f.Path, dir) {
					written, onlyValues = append(written, f.Writes[len(f.Writes)-1]), onlyValues || f.Path == dir
				}
			}
			for _, taken := range takes {
				if s.users[taken] == nil && isPattern(taken) {
					s.patterns = append(s.patterns, taken)
				}
				s.users[taken] = append(s.users[taken], d)
			}
		}
	}
	if slices.Sort(written); !onlyValues {
		written = append(written, dir)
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
	// users are the appliers that name each file or folder. Patterns are those names that stand for several.
	users    map[string][]applier.Declaration
	patterns []string
	// parts are files of Jsonnet that count only where something applies them, since others import them.
	parts map[string]bool
	// direct and all have the answers of appliersOf and above so far.
	direct, all map[question][]string
	err         error
}

type question struct {
	start  string
	surely bool
}

// roots follows every applier that may take a file. Only one that surely does keeps it from being a root,
// or else one cluster's variable would hide the root of another. Of files that apply each other, the first is the root.
func (s *search) roots(start string) (roots []string) {
	for _, file := range s.above(start, false) {
		above := s.above(file, true)
		if (above != nil || !s.parts[file]) && !slices.ContainsFunc(above, func(upper string) bool { return s.hides(upper, file) }) {
			roots = append(roots, file)
		}
	}
	slices.Sort(roots)
	return roots
}

// hides reports whether a file that leads to another keeps that from being a root.
func (s *search) hides(upper, file string) bool {
	// A program seems to take the default of a setting too, which may be the folder of a cluster that manages itself.
	if jsonnet.IsSource(upper) && slices.Contains(s.above(file, true), file) {
		return s.above(upper, true) == nil && !s.parts[upper]
	}
	return upper < file || !slices.Contains(s.above(upper, true), file)
}

// above returns the files of the appliers that lead to a file or a folder.
func (s *search) above(start string, surely bool) []string {
	files, known := s.all[question{start, surely}]
	if known {
		return files
	}
	files = slices.Clone(s.appliersOf(start, surely))
	for i := 0; i < len(files); i++ {
		files = union(files, s.appliersOf(files[i], surely)...)
	}
	s.all[question{start, surely}] = files
	return files
}

// appliersOf returns the files of those that take a file or a folder: by its name, through kustomizations, or with a folder that has none.
func (s *search) appliersOf(start string, surely bool) []string {
	asked := question{start, surely}
	files, known := s.direct[asked]
	if known {
		return files
	}
	if build.IsKustomization(start) {
		start = path.Dir(start)
	}
	for names, i := []string{start}, 0; i < len(names); i++ {
		includers, err := s.neighbours.Includers(names[i])
		s.err, names = cmp.Or(s.err, err), union(names, includers...)
		for name, depth := names[i], 0; ; depth++ {
			for _, u := range s.usersOf(name, surely) {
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
	s.direct[asked] = files
	return files
}

func (s *search) usersOf(name string, surely bool) []applier.Declaration {
	users, candidates := slices.Clip(s.users[name]), s.patterns
	if isPattern(name) {
		candidates = slices.Collect(maps.Keys(s.users))
	}
	for _, taken := range candidates {
		if (!surely || !isUnknown(taken)) && mayMatch(taken, name) {
			users = append(users, s.users[taken]...)
		}
	}
	return users
}

func union(list []string, more ...string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
