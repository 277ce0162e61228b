package kustomize

import (
	"maps"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// Links has what each kustomization of a repository refers to, by file.
type Links map[string]build.Outline

// Links returns them as they are until the next move. The caller must not change them.
func (n *Neighbours) Links() (Links, error) {
	err := n.load()
	return n.outlines, err
}

// Equal reports whether the same kustomizations name the same paths.
func (l Links) Equal(other Links) bool {
	return maps.EqualFunc(l, other, func(a, b build.Outline) bool { return slices.Equal(a.Paths, b.Paths) })
}

// Way returns the kustomizations through which an applier builds a folder that lies beside its own, as with
// "../../apps/shop". Each comes before those that it includes. It is empty if the applier does not build the folder.
func (l Links) Way(c *render.Context, dir string) (way []string) {
	if c == nil || workspace.Overlap(c.Path, dir) || c.Tool.Kustomizes() == render.Never {
		return nil
	}
	leads := map[string]bool{}
	var follow func(file string) bool
	follow = func(file string) bool {
		if known, seen := leads[file]; seen || file == "" {
			return known
		}
		leads[file] = false // a cycle ends here
		for _, to := range l[file].Paths {
			// Of a folder whose subfolders are included one by one, each may have another applier.
			isPart := workspace.Within(dir, to) && (source.IsManifestName(to) || workspace.Within(path.Dir(file), dir))
			if to == dir || isPart || !workspace.Within(dir, to) && follow(l.fileIn(to)) {
				leads[file] = true
			}
		}
		if leads[file] {
			way = append(way, file)
		}
		return leads[file]
	}
	if top := l.fileIn(c.Path); top != "" {
		follow(top)
	} else if c.Tool.Kustomizes() == render.Always {
		for _, file := range l.topmost(c) {
			follow(file)
		}
	}
	slices.Reverse(way)
	return way
}

// fileIn returns a folder's kustomization, or "".
func (l Links) fileIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, found := l[path.Join(dir, name)]; found {
			return path.Join(dir, name)
		}
	}
	return ""
}

// topmost returns, in order, those that an applier lists in the kustomization that it makes up.
func (l Links) topmost(c *render.Context) (files []string) {
	for file := range l {
		listed := c.Covers(file)
		for dir := path.Dir(file); listed && dir != c.Path; {
			dir = path.Dir(dir)
			listed = l.fileIn(dir) == ""
		}
		if listed {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return files
}
