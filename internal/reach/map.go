package reach

import (
	"maps"
	"path"
	"slices"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/source/kustomize"
)

// Map is what one commit says of appliers. It never changes, so any goroutine may read it.
type Map struct {
	declared []applier.Declaration
	// revisions are those that patches have appliers follow, and urls the spellings of each repository that is named.
	revisions []string
	urls      map[string][]string
	// includers has the folders of the kustomizations that name each path. Kustomized has all such folders.
	includers  map[string][]string
	kustomized map[string]bool
	// patches are those that replace the path of an applier, by its name.
	patches map[string][]patch
}

// Map returns the same one until a move changes what it says.
func (x *Index) Map() (*Map, error) {
	if err := x.load(); err != nil {
		return nil, err
	} else if x.current != nil {
		return x.current, nil
	}
	links, err := x.neighbours.Links()
	if err != nil {
		return nil, err
	}
	x.current = newMap(x.declared, links, slices.Concat(slices.Collect(maps.Values(x.patches))...))
	return x.current, nil
}

func newMap(declared []applier.Declaration, links kustomize.Links, patches []patch) *Map {
	m := &Map{declared: declared, urls: map[string][]string{}, includers: map[string][]string{}, kustomized: map[string]bool{}, patches: map[string][]patch{}}
	for file, outline := range links {
		m.kustomized[path.Dir(file)] = true
		for _, to := range outline.Paths {
			m.includers[to] = append(m.includers[to], path.Dir(file))
		}
	}
	byFile, urls := map[string][]applier.Declaration{}, map[string]bool{}
	for _, d := range declared {
		m.revisions, byFile[d.File] = union(m.revisions, d.Revisions...), append(byFile[d.File], d)
		for _, f := range d.Folders {
			urls[f.URL] = true
		}
	}
	for url := range urls {
		repository := applier.Repository(url)
		m.urls[repository] = append(m.urls[repository], url)
	}
	for _, p := range patches {
		m.addPatch(p, byFile)
	}
	return m
}
